"""What every file format gives: raw columns, their names, and the line of each row."""

import collections
import dataclasses
import functools
import re
import shlex
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from tfknn._internal.frames import comparable
from tfknn._internal.text import listed
from tfknn.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file that are not blank. A column is given by its place, from 0.

    Attributes:
        path: the file.
        data: the cells, as text or as the numbers that the reader parsed.
        header: the names of the columns, if the file gives them.
        lines: [rows], where each row starts in the file, from 1.
        unit: what `lines` counts.
        notes: sentences for the user about what was read.
        label: the column that the file's format takes as the label.
        sparse: whether a column that the file does not mention is all zeros.
        delimiter: what separates the cells of a text file.
        categories: the columns that the file declares as categories.
        reread: gives the text of a column, on some lines, if the reader parsed it as numbers.
    """

    path: Path
    data: pa.Table
    header: list[str] | None
    lines: np.ndarray
    unit: str = "line"
    notes: tuple[str, ...] = ()
    label: int | None = None
    sparse: bool = False
    delimiter: str | None = None
    categories: Collection[int] = ()
    reread: Callable[[int, np.ndarray], pa.ChunkedArray] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def names(self) -> list[str]:
        """The name of each column; one that has none is "column 1" and so on."""
        header = self.header or [""] * self.data.num_columns
        return [name or name_by_place(at) for at, name in enumerate(header)]

    def as_written(self, column: int) -> pa.ChunkedArray:
        """A column as the file has it. As a number, 007 would lose its zeros."""
        cells = self.data[column]
        if self.reread and pa.types.is_primitive(cells.type):
            return self.reread(column, self.lines)
        return cells

    def others(self, taken: Iterable[int]) -> list[int]:
        """The columns that are not `taken`."""
        return sorted(set(range(len(self.names))).difference(taken))

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case and spacing unless these tell two apart."""
        places = self._places.get(comparable(name).replace(" ", ""), [])
        if len(places) > 1:
            places = [at for at in places if self.names[at] == name]
            if len(places) != 1:
                raise InputError(f"{self.path} has several columns named {name}; rename one")
        return places[0] if places else None

    def chosen(self, names: Iterable[str | None], option: str | None = None) -> list[int]:
        """The columns that the user named or numbered. With an `option`, each one must exist."""
        places = []
        for name in filter(None, names):
            place = self.find(name)
            if place is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
                place = int(name) - 1
            if place is not None:
                places.append(place)
            elif option:
                raise InputError(
                    f"{self.path} has no column {name!r}; "
                    f"set `{option}` to a name or number among {listed(self.names)}"
                )
        return places

    def option(self, option: str, columns: Iterable[int]) -> str:
        """An option that chooses these columns, ready to paste into a shell."""
        value = ",".join(map(self._reference, columns))
        return f"`{option}={shlex.quote(value)}`"

    def fault(self, row: int, column: int, cause: str) -> str:
        """A sentence about one cell. In `cause`, `{cell}` stands for its text."""
        cell = repr(str(self.as_written(column)[row].as_py()).strip()[:40])
        where = f"{self.unit} {self.lines[row]}, column {self._reference(column)}"
        return f"{where}: {cause.format(cell=cell)}"

    def refuse(self, problems: Iterable[str]) -> None:
        """Raises one error for all the problems, if there are any."""
        if len(found := list(problems)) > 1:
            shown = found if len(found) <= 12 else [*found[:10], "...", found[-1]]
            raise InputError("\n  - ".join([f"{self.path} has {len(found)} problems:", *shown]))
        if found:
            raise InputError(f"{self.path}: {found[0]}")

    def filter(self, rows: np.ndarray) -> Self:
        """The table with only the rows that are True in `rows`."""
        return dataclasses.replace(self, data=self.data.filter(rows), lines=self.lines[rows])

    def _reference(self, column: int) -> str:
        name = self.header[column] if self.header else ""
        is_plain = re.fullmatch(r'[^,`"]+', name) and self.names.count(name) == 1
        return name if is_plain else str(column + 1)

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = collections.defaultdict(list)
        for at, name in enumerate(self.names):
            places[comparable(name).replace(" ", "")].append(at)
        return places


def name_by_place(column: int) -> str:
    """The name of a column that has none."""
    return f"column {column + 1}"
