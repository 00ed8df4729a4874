"""Finds the header, and the first row of data, among the first rows of a text file or a sheet."""

import functools
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfknn._internal.frames import comparable
from tfknn._internal.text import clean
from tfknn.data.tables import cells
from tfknn.data.tables.table import Table
from tfknn.errors import InputError

HEAD_ROWS = 40
BLANK = " \t\r\n\N{NO-BREAK SPACE}-"
_HEAD_COLUMNS = 200
_BATCH_CELLS = 2**19


class Row(NamedTuple):
    """A row that is not blank, and the line on which it starts, counted from 1."""

    line: int
    cells: list[str]


class Hints(NamedTuple):
    """What is known of a file's header before it is read.

    Attributes:
        names: a row that has one of these words is the header.
        texts: the names of columns whose spelling will matter.
        likely: whether a first row of words above other words may be a header.
        columns: a row that has all of these, be they numbers, is the header.
    """

    names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    likely: bool = True
    columns: tuple[str, ...] = ()


class Layout:
    """Where a table's data is.

    Attributes:
        header: the names of the columns, if the file gives them.
        head: the first rows of data.
        width: how many cells a row has.
        columns: the cells of `head`, by column.
    """

    def __init__(self, path: Path, rows: Iterable[Row], hints: Hints) -> None:
        self._path = path
        first = [
            Row(line, [cell.strip() for cell in row])
            for line, row in itertools.islice(rows, HEAD_ROWS)
        ]
        if not first:
            raise InputError(f"{path} is empty")
        start, has_header = _start(first, hints)
        self._title_end = first[start].line if start else None
        self.head = first[start + has_header :]
        if not self.head:
            raise InputError(f"{path} has no rows of data")
        self.width = statistics.mode(len(row.cells) for row in self.head)
        whole = (row.cells for row in self.head if len(row.cells) == self.width)
        self.columns = list(zip(*whole, strict=True))
        self.header = self._names(first[start]) if has_header else None

    def table(self, data: pa.Table, lines: np.ndarray) -> Table:
        """The table of these cells."""
        note = f"Skipped the title above line {self._title_end} of {self._path.name}."
        return Table(self._path, data, self.header, lines, notes=(note,) if self._title_end else ())

    def collect(self, rows: Iterable[Row]) -> Table:
        """The table of the file's `rows`, all of which must have the same length."""
        body = (self._checked(row) for row in rows if row.line >= self.head[0].line)
        lines: list[int] = []
        batches = []
        while batch := list(itertools.islice(body, 1 + _BATCH_CELLS // self.width)):
            lines += (row.line for row in batch)
            flat = pa.array([cell or None for row in batch for cell in row.cells], pa.string())
            starts = np.arange(len(batch)) * self.width
            batches.append(pa.table({str(at): flat.take(starts + at) for at in range(self.width)}))
        return self.table(pa.concat_tables(batches), np.array(lines))

    def _checked(self, row: Row) -> Row:
        if len(row.cells) < self.width or "".join(row.cells[self.width :]).strip():
            raise InputError(
                f"{self._path}, line {row.line} has {len(row.cells)} cells where the other rows "
                f"have {self.width}; fix or delete that line"
            )
        return row if len(row.cells) == self.width else Row(row.line, row.cells[: self.width])

    def _names(self, header: Row) -> list[str]:
        names = list(map(clean, header.cells))
        # numpy.savetxt writes its header as a comment.
        if names[0] == "#" and len(names) > self.width:
            del names[0]
        names[0] = names[0].removeprefix("# ")
        unnamed = sum(any(column) for column in self.columns[len(names) :])
        # R's write.table gives the first column, of row names, no cell in the header.
        if unnamed and len(names) == self.width - 1 and _are_row_names(self.columns[0]):
            return ["", *names]
        if unnamed or any(names[self.width :]):
            raise InputError(
                f"{self._path}: the header on line {header.line} has {len(names)} cells and the "
                f"rows below have {self.width}; give each column one name"
            )
        return (names + [""] * self.width)[: self.width]


def without_blanks(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows that have more in them than spaces and dashes."""
    return (row for row in rows if any(cell.strip(BLANK) for cell in row.cells))


def _start(rows: list[Row], hints: Hints) -> tuple[int, bool]:
    """Which row is the table's first, below any title, and whether that row is a header."""
    # The later rows are the likeliest to be data.
    width = statistics.mode(len(row.cells) for row in reversed(rows))
    usual = statistics.mode(_filled(row) for row in reversed(rows))
    full = [at for at, row in enumerate(rows) if _filled(row) > usual / 2]
    full = [at for at in full if not _is_comment(rows[at], width)] or full
    known = {comparable(name) for name in hints.names if not _is_number(name)}
    for at in full:
        row = rows[at].cells
        found = known.intersection(map(comparable, row))
        later = (other.cells for other in rows[at + 1 :] if other.cells != row)
        has_all = hints.columns and set(row).issuperset(hints.columns)
        if has_all or (found and all(map(found.isdisjoint, later))):
            return at, True
        if any(map(_is_number, row)):
            break
    below = [row.cells for row in rows[full[0] + 1 :] if len(row.cells) == width]
    if _is_header(rows[full[0]].cells, below, hints.likely):
        return full[0], True
    # With no header, a row with few cells filled may be an example with missing values.
    return next(at for at, row in enumerate(rows) if at in full or not _is_title(row, width)), False


def _are_row_names(column: tuple[str, ...]) -> bool:
    return len(set(column)) == len(column) and all(c.isdecimal() or _is_word(c) for c in column)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_comment(row: Row, width: int) -> bool:
    return row.cells[0].startswith("#") and len(row.cells) not in (width, width + 1)


def _is_title(row: Row, width: int) -> bool:
    if len(row.cells) == width:
        return _filled(row) == 1 and _is_word(row.cells[0])
    return any(map(_is_word, row.cells))


def _is_header(first: list[str], below: list[list[str]], likely: bool) -> bool:
    columns = list(zip(first[:_HEAD_COLUMNS], zip(*below, strict=True), strict=False))
    over_numbers = [
        cell for cell, column in columns if cell and sum(map(_is_number, column)) >= len(column) / 2
    ]
    if not over_numbers:
        # A name, unlike a category, does not come again in its column.
        repeats = any(cell in column for cell, column in columns if cell)
        return likely and not repeats and not any(map(_is_number, first))
    if 2 * sum(map(_is_word, over_numbers)) >= len(over_numbers):
        return True
    # Columns may be named by numbers: pandas counts from 0, others give years or wavelengths.
    counted = len(over_numbers) > 2 and over_numbers == list(map(str, range(len(over_numbers))))
    fewest = 10 if first[0] or not all(row[0] for row in below) else 3  # Less above row names.
    return counted or (_rises(first, fewest) and not any(_rises(row, fewest) for row in below))


def _rises(row: list[str], fewest: int) -> bool:
    """Whether a row's numbers go up from left to right, and are too many to do so by chance."""
    values = [float(cell.translate(cells.SPELLINGS)) for cell in row if _is_number(cell)]
    return len(values) >= fewest and all(left < right for left, right in itertools.pairwise(values))


@functools.lru_cache(1024)
def _is_number(cell: str) -> bool:
    return re.match(cells.NUMBER, cell) is not None


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and cell.lower() not in cells.NOT_WORDS
