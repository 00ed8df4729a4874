"""Finds a table's label column, where one clearly is it, and reads it."""

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tfknn._internal import pixels
from tfknn._internal.frames import comparable
from tfknn._internal.text import listed
from tfknn.data import labels
from tfknn.data.source import Options
from tfknn.data.tables import ids, texts
from tfknn.data.tables.cells import MISSING, NUMBER, Cells, Column, is_numeric, sample_rows
from tfknn.data.tables.table import Table

DEFAULT_NAME = "label"
_NAME = r"(class ?|target )?(labels?|target|outcome)|target (class|variable)"
# A feature may have this name too: a ticket's class.
_CLASS_NAME = r"class(es)?|class ?name"
# These two never choose a label. They only stop the one column of words from being taken.
_FEATURE_NAME = r"sex|gender|country|state|region|city|month|day"
_QUANTITY_NAME = r".*(price|\bvalue|cost|salary|sales|profit|revenue|charges)"


def asked_for(options: Options) -> list[str]:
    """The label columns that the user named; several only for regression."""
    name = options.label_column or ""
    names = name.split(",") if options.task == "regress" else [name]
    return [name.strip() for name in names if name]


def by_name(table: Table, among: Sequence[int]) -> list[int]:
    """The columns whose name alone says that they are the label."""
    if (exact := table.find(DEFAULT_NAME)) is not None and exact in among:
        return [exact]
    return _named(table, among, _NAME)


class Finder:
    """Looks for the label among some columns of a table."""

    def __init__(self, cells: Cells, among: Sequence[int], task: str | None) -> None:
        self._cells, self._table, self._all = cells, cells.table, among
        self._regress = task == "regress"
        self._named = functools.partial(_named, cells.table, among)
        rows = sample_rows(len(cells.table))
        self._sample = functools.cache(lambda at: cells.inferred(at).values.take(rows).drop_null())

    def clear(self) -> int | None:
        """The column that clearly is the label, if there is one."""
        if named := by_name(self._table, self._all):
            return _only(named)
        named = self._named(_CLASS_NAME)
        if self._table.label in self._all:
            return named[0] if len(named) == 1 else self._table.label
        if len(self._among) < 2:
            return None
        ends = [self._among[0], self._among[-1]]
        if named:
            fits = named[0] in ends or not any(map(self._is_classes, ends))
            return _only(named) if fits else None
        if self._named("y") == ends[1:] and not self._named("x"):
            return ends[1]
        if self._regress:
            return None
        if self._table.header is None and (beside := self._beside_pixels()) is not None:
            return beside
        if words := list(filter(self._is_words, self._among)):
            return words[0] if len(words) == 1 and not self._has_rival(words[0]) else None
        codes = _only(list(filter(self._is_codes, self._among)))
        return codes if self._table.header is None and codes in ends else None

    def advice(self) -> str:
        """A sentence that lists the likely label columns as options."""
        first, last = self._among[:1], self._among[-1:]
        classes = sorted(filter(self._is_classes, self._among), key=self._size)
        ends = last + [at for at in first if self._regress or at in classes]
        codes = [at for at in ends if self._is_codes(at) and (at in last or self._size(at) == 2)]
        likely = self._named(_NAME) + ([] if self._regress else codes)
        likely += self._named(_QUANTITY_NAME) + ends + ([] if self._regress else classes)
        likely.sort(key=lambda at: self._cells.inferred(at).values.null_count > 0)
        choices = list(itertools.islice(filter(None, map(self._choice, dict.fromkeys(likely))), 5))
        among = f"one of {listed(self._table.names)}" if self._table.header else "its number"
        ending = ". Likely ones:" if choices else ""
        advice = f"no column clearly is the label; set `label_column` to {among}{ending}"
        return "\n    ".join([advice, *choices])

    @functools.cached_property
    def _among(self) -> list[int]:
        """The columns that are no ids. One such as `class_id`, which repeats, may be the label."""
        plain, _ = ids.find(self._cells, self._all)
        return [at for at in self._all if at not in plain or self._is_classes(at)]

    def _size(self, at: int) -> int:
        return len(self._sample(at).unique())

    def _is_whole(self, at: int) -> bool:
        return is_numeric(self._sample(at)) and not (self._sample(at).to_numpy() % 1).any()

    def _is_words(self, at: int) -> bool:
        """Whether a column is text that repeats."""
        values = self._sample(at)
        most = len(values) if len(values) < 10 else len(values) / 2
        return pa.types.is_dictionary(values.type) and 1 < self._size(at) <= most

    def _is_codes(self, at: int) -> bool:
        """Whether a column is a few small whole numbers that repeat."""
        values = self._sample(at)
        few = 1 < self._size(at) <= min(2 * math.sqrt(len(values)), 0.7 * len(values))
        return few and self._is_whole(at) and np.abs(values.to_numpy()).max() < 100

    def _is_classes(self, at: int) -> bool:
        return self._is_words(at) or self._is_codes(at)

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

    def _has_rival(self, words: int) -> bool:
        """Whether another column is as likely to be the label as the one column of words."""
        first, last, header = self._among[0], self._among[-1], self._table.header
        if self._named(_QUANTITY_NAME) or words in self._named(_FEATURE_NAME):
            return True
        if words == last:
            return bool(header) and self._is_codes(first) and self._size(first) == 2
        others = [at for at in self._among if at != words]
        sizes = list(map(self._size, others))
        # Where all the others are on one scale, none stands out.
        if len(others) > 2 and all(map(self._is_whole, others)) and max(sizes) <= 2 * min(sizes):
            return not all(map(self._is_codes, others))
        # A few rows are whole numbers by chance.
        counts = self._is_whole(last) and sizes[-1] > 1 and len(self._table) >= ids.FEW_ROWS
        return counts or any(map(self._is_codes, others if header else [first, last]))

    def _choice(self, at: int) -> str | None:
        values = self._cells.inferred(at).values.drop_null()
        distinct, numeric = values.unique(), is_numeric(values)
        if len(distinct) < 2 or not (numeric or (self._is_words(at) and not self._regress)):
            return None
        option = self._table.option("label_column", [at])
        if numeric and not self._regress and labels.are_quantities(values.to_numpy()):
            option += " `task=regress`"
        shown = [f"{one:g}" if numeric else one[:20] for one in distinct[:3].to_pylist()]
        more = ", ..." if len(distinct) > 3 else ""
        return f"{option}  ({len(distinct):,} values: {', '.join(shown)}{more})"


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


def read(
    cells: Cells,
    columns: Sequence[int],
    features: Mapping[int, Column],
    task: str | None,
    words: bool = False,
) -> np.ndarray:
    """[rows] of classes, which are text if `words`; for regression [rows, targets] of numbers."""
    if task != "regress" and len(columns) == 1:
        classes = cells.words(columns[0], [""])
        if words or not texts.matches(classes, NUMBER).all():
            return texts.to_numpy(classes)
        if texts.matches(classes, r"^[+-]?\d+$").all():
            return labels.from_text(classes.dictionary.to_pylist())[classes.indices.to_numpy()]
    numbers = {at: cells.numbers(at) for at in columns}
    # The decimal mark of the features tells that of the labels.
    cells.table.refuse(cells.faults({**features, **numbers}).values())
    return np.stack([column.values.to_numpy() for column in numbers.values()], axis=1)


def _named(table: Table, among: Sequence[int], pattern: str) -> list[int]:
    return [at for at in among if re.fullmatch(pattern, comparable(table.names[at]))]


def _only(columns: Sequence[int]) -> int | None:
    return columns[0] if len(columns) == 1 else None
