"""Learns from the first rows of a table how it is laid out."""

import csv
import dataclasses
import itertools
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from tfknn.errors import InputError

MAX_FILE_BYTES = 4 * 10**9
MAX_LINE_CHARACTERS = 4 * 10**6
NUMBER = "[+\N{MINUS SIGN}-]?" r"(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
MISSING = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none")
SPELLINGS = {",": ".", "\N{MINUS SIGN}": "-"}

_HEAD_ROWS = 40
# The comma comes late because it is also a decimal mark, and equal evidence goes to the earlier.
_DELIMITERS = "\t;|,"


class Row(NamedTuple):
    """A row that is not blank, and the line on which it starts, counted from 1."""

    line: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a table's data is.

    Attributes:
        path: the file.
        delimiter: what separates the cells.
        header: the names of the columns, if the file gives them.
        head: the first rows of data.
        width: how many cells a row has.
        notes: what was skipped, for the user.
    """

    path: Path
    delimiter: str
    header: list[str] | None
    head: list[Row]
    width: int
    notes: tuple[str, ...]

    def data_rows(self) -> Iterator[Row]:
        """All the rows of data. This is slow: it serves to say on which line a fault is."""
        return (row for row in _rows(self.path, self.delimiter) if row.line >= self.head[0].line)


def key(name: str) -> str:
    """A column's name, without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell) is not None


def is_text(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in (*MISSING, "true", "false", "inf", "-inf")


def not_utf8(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")


def find_layout(path: Path, known_names: Collection[str]) -> Layout:
    """The layout of a table. A row that has one of `known_names` is taken for the header."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is {size / 1e9:.1f} GB and the limit for a table is "
            f"{MAX_FILE_BYTES / 1e9:g} GB; save it as .npz or IDX files"
        )
    delimiter, declared = _delimiter(path)
    rows = list(itertools.islice(_rows(path, delimiter), int(declared), _HEAD_ROWS))
    if not rows:
        raise InputError(f"{path} is empty")
    # The later rows are the likeliest to be data.
    width = statistics.mode(len(row.cells) for row in reversed(rows))
    start, has_header = _start(rows, width, {key(name) for name in known_names})
    head = rows[start + has_header :]
    if not head:
        raise InputError(f"{path} has no rows of data")
    header = None
    if has_header:
        width = statistics.mode(len(row.cells) for row in head)
        header = _names(path, rows[start], width)
    skipped = f"Skipped the title above line {rows[start].line} of {path.name}."
    return Layout(path, delimiter, header, head, width, (skipped,) if start else ())


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters; "
                        "put each example on its own line, or save them as .npz"
                    )
                yield line
    except UnicodeDecodeError as error:
        raise not_utf8(path) from error


def _rows(path: Path, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(_lines(path), delimiter=delimiter)
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quotation mark left open?") from error


def _delimiter(path: Path) -> tuple[str, bool]:
    """What separates the cells, and whether the first line says so, as Excel's `sep=;` does."""
    text = "".join(itertools.islice(_lines(path), _HEAD_ROWS))
    if declared := re.match(r'\s*"?sep=([\t -~])"?[,;\t]*[\r\n]', text, re.IGNORECASE):
        return declared[1], True
    lines = [line for line in re.sub(r'"[^"]*"', "_", text).splitlines() if line.strip()]

    def agreeing_lines(delimiter: str) -> int:
        counts = [line.count(delimiter) for line in reversed(lines)] or [0]
        usual = statistics.mode(counts)
        return counts.count(usual) if usual else 0

    best = max(_DELIMITERS, key=agreeing_lines)
    if agreeing_lines(best):
        return best, False
    return " " if agreeing_lines(" ") else ",", False


def _start(rows: list[Row], width: int, known: set[str]) -> tuple[int, bool]:
    """Which row is the table's first, below any title, and whether that row is a header."""
    usual = statistics.mode(_filled(row) for row in reversed(rows))
    for at, row in enumerate(rows):
        names = (key(cell) for cell in row.cells if not is_number(cell))
        if known.intersection(names) and _filled(row) >= usual - 1 and _filled(row) > usual / 2:
            return at, True
        if sum(map(is_number, row.cells)) > usual / 2:
            break
    start = next(at for at, row in enumerate(rows) if not _is_title(row, usual))
    below = [row.cells for row in rows[start + 1 :] if len(row.cells) == width]
    return start, _is_header(rows[start].cells, below)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_title(row: Row, usual: int) -> bool:
    return _filled(row) <= usual / 2 and is_text(next(filter(None, row.cells)))


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    if not below:
        return not any(map(is_number, cells))
    over_numbers = [
        cell
        for cell, column in zip(cells, zip(*below, strict=True), strict=False)
        if cell and sum(map(is_number, column)) >= len(column) / 2
    ]
    if 2 * sum(map(is_text, over_numbers)) >= len(over_numbers):
        return any(map(is_text, cells))
    # Columns may be named by numbers: pandas counts from 0, others give years or wavelengths.
    counted = len(over_numbers) > 2 and over_numbers == list(map(str, range(len(over_numbers))))
    return counted or (_rises(cells) and not any(map(_rises, below)))


def _rises(cells: list[str]) -> bool:
    """Whether a row's numbers go up from left to right, and are too many to do so by chance."""
    values = [float(cell.translate(str.maketrans(SPELLINGS))) for cell in cells if is_number(cell)]
    return len(values) >= 10 and all(left < right for left, right in itertools.pairwise(values))


def _names(path: Path, header: Row, width: int) -> list[str]:
    # numpy.savetxt writes its header as a comment.
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    if any(names[width:]):
        raise InputError(
            f"{path}: the header on line {header.line} has {len(names)} cells and the rows below "
            f"have {width}; give each column one name"
        )
    return [" ".join(name.split()) for name in names[:width]] + [""] * (width - len(names))
