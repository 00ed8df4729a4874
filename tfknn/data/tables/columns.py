"""Decides which columns of a table are labels, which are features, and which are left aside."""

import collections
import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfknn.data.source import Options
from tfknn.data.tables.layout import Layout, is_text, key
from tfknn.errors import InputError

DEFAULT_LABEL = "label"
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|index|idx|imageid)|.*[a-z](Id|ID)")
_SAVED_INDEX = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


class Columns:
    """The columns of a table, found by name or by their number, counted from 1."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        header = layout.header or [""] * layout.width
        self.names = [name or f"column {at + 1}" for at, name in enumerate(header)]
        self.unnamed = [at for at, name in enumerate(header) if not name]
        self._places = collections.defaultdict(list)
        for at, name in enumerate(self.names):
            self._places[key(name)].append(at)

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case unless the case tells two apart."""
        places = self._places.get(key(name), [])
        if len(places) > 1:
            places = [at for at in places if self.names[at] == name]
            if len(places) != 1:
                raise InputError(
                    f"{self._layout.path} has several columns named {name}; rename one"
                )
        return places[0] if places else None

    def chosen(self, names: Iterable[str], flag: str | None = None) -> list[int]:
        """The columns that the user named or numbered. With a `flag`, each one must exist."""
        places = []
        for name in names:
            place = self.find(name)
            if place is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
                place = int(name) - 1
            if place is not None:
                places.append(place)
            elif flag:
                raise InputError(
                    f"{self._layout.path} has no column {name!r}; "
                    f"set {flag} to a name or number among {listed(self.names)}"
                )
        return places

    def saved_index(self) -> list[int]:
        """The leading columns in which pandas or R saved their row names."""
        header = self._layout.header or []
        named = (at for at, name in enumerate(header) if not _SAVED_INDEX.fullmatch(name))
        return list(range(next(named, 0)))

    def with_text(self, among: Iterable[int]) -> list[int]:
        """Those columns whose first rows are mostly words."""
        rows = [row.cells for row in self._layout.head if len(row.cells) == len(self.names)]
        return [at for at in among if 2 * sum(is_text(row[at]) for row in rows) > len(rows)]

    def headerless_label(self, among: Sequence[int]) -> int:
        """The label of a table without a header: its one column of words, or else its first."""
        words = self.with_text(among)
        return words[0] if len(words) == 1 else among[0]


def label_names(options: Options) -> list[str]:
    """The label columns that the user asked for; several only for regression."""
    if not options.label_column:
        return []
    if options.task != "regress":
        return [options.label_column.strip()]
    return [name.strip() for name in options.label_column.split(",")]


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def numbers_the_rows(values: np.ndarray) -> bool:
    """Whether a column holds different whole numbers that rise or, in any order, leave few gaps."""
    # The first few values clear nearly every real feature, which keeps wide tables quick.
    for some in (values[:32], values):
        if len(some) < 10 or len(np.unique(some)) < len(some) or (some % 1).any():
            return False
    span = float(values.max()) - float(values.min())
    if len(values) < 30:
        return span < len(values)
    return span < 2 * len(values) or bool((values[1:] > values[:-1]).all())


def listed(names: Sequence[str]) -> str:
    """Names for a message; of many, the first few and the last."""
    return ", ".join(names if len(names) <= 12 else [*names[:5], "...", names[-1]])
