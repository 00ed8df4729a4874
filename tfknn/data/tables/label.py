"""Finds a table's label column, where one clearly is it, and reads it."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfknn._internal import pixels
from tfknn.data import labels
from tfknn.data.source import Options
from tfknn.data.tables import ids, texts
from tfknn.data.tables.cells import MISSING, NUMBER, Cells, is_numeric, sample_rows
from tfknn.data.tables.table import Table, key, listed
from tfknn.errors import InputError

DEFAULT_NAME = "label"
_NAME = re.compile(r"(class ?|target )?(labels?|target|outcome)|target (class|variable)")
# Features have these names too: a ticket's class, a point's y.
_WEAK_NAME = re.compile(r"class(es)?|class ?name|y")
_FEATURE_NAME = re.compile(r"sex|gender|country|state|region|city|month|day")
_QUANTITY_NAME = re.compile(r".*(price|\bvalue|cost|salary|sales|profit|revenue|charges)")


class _Profile(NamedTuple):
    """What a sample of a column holds.

    Attributes:
        size: how many distinct values it has.
        words: whether it is text that repeats, as classes do.
        codes: whether it is a few small whole numbers that repeat, as classes are.
    """

    size: int
    words: bool
    codes: bool


def asked_for(options: Options) -> list[str]:
    """The label columns that the user named; several only for regression."""
    name = options.label_column or ""
    names = name.split(",") if options.task == "regress" else [name]
    return [name.strip() for name in names if name]


def by_name(table: Table, among: Sequence[int]) -> list[int]:
    """The columns whose name alone says that they are the label."""
    if (exact := table.find(DEFAULT_NAME)) is not None and exact in among:
        return [exact]
    return [at for at in among if _NAME.fullmatch(key(table.names[at]))]


class Finder:
    """Looks for the label among some columns of a table."""

    def __init__(self, cells: Cells, among: Sequence[int], task: str | None) -> None:
        self._cells, self._table, self._all = cells, cells.table, among
        self._regress = task == "regress"
        self._profile = functools.cache(
            functools.partial(_measure, cells, sample_rows(len(cells.table)))
        )

    def clear(self) -> int | None:
        """The column that clearly is the label, if there is one."""
        if named := by_name(self._table, self._all):
            return _only(named)
        weak = self._named(_WEAK_NAME)
        if self._table.label in self._all:
            return weak[0] if len(weak) == 1 and weak != self._named("y") else self._table.label
        if len(self._among) < 2:
            return None
        if weak:
            return weak[0] if len(weak) == 1 and self._fits_its_name(weak[0]) else None
        if self._regress:
            return None
        if self._table.header is None and (beside := self._beside_pixels()) is not None:
            return beside
        if words := [at for at in self._among if self._profile(at).words]:
            return words[0] if len(words) == 1 and not self._has_rival(words[0]) else None
        codes = [at for at in self._among if self._profile(at).codes]
        return _only(codes) if self._table.header is None and _only(codes) in self._ends else None

    def _beside_pixels(self) -> int | None:
        """The first or last column, if it varies as a label does and the others are images."""
        columns = [self._cells.inferred(at).values for at in self._among]
        if not pixels.image_shape([len(columns) - 1]) or not all(map(is_numeric, columns)):
            return None
        rows = np.array([column[:200].to_numpy() for column in columns]).T
        found = []
        for end in (0, -1):
            values, counts = np.unique(columns[end].to_numpy(), return_counts=True)
            # The corner of an image is nearly always blank, or else it has many shades.
            varies = counts.max() <= 0.9 * counts.sum() and values.max() < 100
            if varies and pixels.are_images(np.delete(rows, end, axis=1)):
                found.append(self._among[end])
        return _only(found)

    def advice(self) -> str:
        """A sentence that lists the likely label columns as options."""
        flag = [at for at in self._ends[1:] if self._is_flag(at) and not self._regress]
        names = self._named(_NAME) + flag + self._named(_QUANTITY_NAME)
        classes = [at for at in self._among if self._is_classes(at) and not self._regress]
        classes.sort(key=lambda at: (at not in self._ends, self._profile(at).size))
        likely = list(dict.fromkeys([*names, *self._ends[1:], *classes]))
        likely.sort(key=lambda at: self._cells.inferred(at).values.null_count > 0)
        choices = list(itertools.islice(filter(None, map(self._choice, likely)), 5))
        table = self._table
        among = f"one of {listed(table.names)}" if table.header else "its number, from 1"
        ending = ". Likely ones:" if choices else ""
        advice = f"no column clearly is the label; set `label_column` to {among}{ending}"
        return "\n    ".join([advice, *choices])

    @functools.cached_property
    def _among(self) -> list[int]:
        """The columns that are no ids. One such as `class_id`, which repeats, may be the label."""
        plain, _ = ids.find(self._cells, self._all)
        return [at for at in self._all if at not in plain or self._is_classes(at)]

    @functools.cached_property
    def _sizes(self) -> np.ndarray:
        return np.array([self._profile(at).size for at in self._among])

    @property
    def _ends(self) -> list[int]:
        return self._among[:1] + self._among[-1:]

    def _named(self, pattern: str | re.Pattern[str]) -> list[int]:
        return [at for at in self._all if re.fullmatch(pattern, key(self._table.names[at]))]

    def _is_classes(self, at: int) -> bool:
        return self._profile(at).words or self._profile(at).codes

    def _is_flag(self, at: int) -> bool:
        return self._profile(at).codes and self._profile(at).size == 2

    def _fits_its_name(self, at: int) -> bool:
        if at in self._named("y"):
            return at in self._ends and (self._regress or self._is_classes(at))
        return at in self._ends or not any(map(self._is_classes, self._ends))

    def _has_rival(self, words: int) -> bool:
        """Whether another column is as likely to be the label as the one column of words."""
        first, last = self._ends
        if self._named(_QUANTITY_NAME) or words in self._named(_FEATURE_NAME):
            return True
        if words == last:
            return bool(self._table.header) and self._is_flag(first)
        return any(map(self._stands_out, self._among if self._table.header else self._ends))

    def _stands_out(self, at: int) -> bool:
        """Whether a column holds few whole numbers, unlike most of the others."""
        count, _, codes = self._profile(at)
        if not codes:
            return False
        alike = np.sum((self._sizes > count * 2 / 3) & (self._sizes < count * 3 / 2))
        return bool(alike <= max(1, 0.6 * len(self._among)))

    def _choice(self, at: int) -> str | None:
        values = self._cells.inferred(at).values.drop_null()
        distinct = values.unique()
        option = self._table.option("label_column", [at])
        if len(distinct) < 2:
            return None
        if not is_numeric(values):
            if self._regress or not self._profile(at).words:
                return None
        elif not self._regress and labels.are_quantities(values.to_numpy()):
            option += " `task=regress`"
        shown = [f"{one:g}" if is_numeric(values) else one[:20] for one in distinct[:3].to_pylist()]
        more = ", ..." if len(distinct) > 3 else ""
        return f"{option}  ({len(distinct):,} values: {', '.join(shown)}{more})"


def _measure(cells: Cells, rows: np.ndarray, at: int) -> _Profile:
    values = cells.inferred(at).values.take(rows).drop_null()
    size, count = max(len(values.unique()), 1), len(values)
    if not is_numeric(values):
        repeats = size > 1 and (size <= count / 2 or count < 10)
        return _Profile(size, repeats and pa.types.is_dictionary(values.type), False)
    numbers = values.to_numpy()
    few = 1 < size <= min(2 * math.sqrt(count), 0.7 * count)
    return _Profile(size, False, few and np.abs(numbers).max() < 100 and not (numbers % 1).any())


def present(cells: Cells, columns: Sequence[int], literal: bool = False) -> np.ndarray:
    """[rows]: whether a row has its label. If `literal`, only an empty cell is a missing one."""
    found = []
    for at in columns:
        # Among numbers, "none" and "-" are gaps; among words they are classes.
        values, fault, _ = cells.inferred(at)
        if literal or fault or not is_numeric(values) or values.null_count == len(values):
            values = cells.words(at, [""] if literal else MISSING)
        found.append(np.asarray(values.is_valid()))
    return np.all(found, axis=0)


def read(cells: Cells, columns: Sequence[int], task: str | None, words: bool = False) -> np.ndarray:
    """[rows] of classes, which are text if `words`; for regression [rows, targets] of numbers."""
    if task != "regress" and len(columns) == 1:
        classes = cells.words(columns[0], [""])
        if words or not texts.matches(classes, NUMBER).all():
            return texts.to_numpy(classes)
        if texts.matches(classes, r"^[+-]?\d+$").all():
            return labels.from_text(classes.dictionary.to_pylist())[classes.indices.to_numpy()]
    numbers = {at: cells.numbers(at) for at in columns}
    faults = [column.fault for column in numbers.values() if column.fault]
    # The decimal mark of the features tells that of the labels.
    if any(column.has_commas for column in numbers.values()) or cells.table.delimiter == ";":
        every = {at: cells.inferred(at) for at in cells.table.others([])}
        every = {at: one for at, one in every.items() if is_numeric(one.values)} | numbers
        faults += [fault for at, fault in cells.decimal_faults(every) if at in numbers]
    if faults:
        raise InputError(f"{cells.table.path}, {faults[0]}")
    return np.stack([column.values.to_numpy() for column in numbers.values()], axis=1)


def _only(columns: Sequence[int]) -> int | None:
    return columns[0] if len(columns) == 1 else None
