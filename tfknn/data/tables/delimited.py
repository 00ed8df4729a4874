"""CSV and its kin. Arrow reads a regular file; Python's slower `csv` module reads any other."""

import csv
import dataclasses
import functools
import io
import itertools
import mmap
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfknn._internal.frames import comparable
from tfknn.data.tables.cells import MISSING, is_numeric
from tfknn.data.tables.layout import BLANK, HEAD_ROWS, Hints, Layout, Row, without_blanks
from tfknn.data.tables.table import Table
from tfknn.errors import InputError

# A file's bytes. A large file is mapped into memory, which saves copying it.
Content = bytes | mmap.mmap

MAX_LINE_CHARACTERS = 4 * 10**6

# The comma comes late because it is also a decimal mark, and equal evidence goes to the earlier.
_DELIMITERS = "\t;|,"
_PLAIN_NUMBERS = re.compile(r"([-+]?+(\d++\.?+\d*+|\.\d++)([eE][-+]?+\d++)?+\n)++")
_BYTES = frozenset(map(str, range(256)))


def read(path: Path, text: Content, hints: Hints) -> Table:
    """The table in UTF-8 `text`."""
    head = "".join(itertools.islice(_lines(path, text), HEAD_ROWS))
    declared = re.match(r'\s*"?sep=([\t -~])"?[,;\t]*[\r\n]', head, re.IGNORECASE)
    delimiter = declared[1] if declared else _delimiter(head)
    rows = itertools.islice(without_blanks(_rows(path, text, delimiter)), bool(declared), None)
    layout = Layout(path, rows, hints)
    # Arrow takes a quotation mark that follows padding as part of the cell.
    padded = re.search(re.escape(delimiter) + ' +"', head)
    table = None if padded else _read_regular(text, delimiter, layout, hints)
    if table is None:
        table = layout.collect(without_blanks(_rows(path, text, delimiter, layout.width)))
    return dataclasses.replace(table, delimiter=delimiter)


def _delimiter(head: str) -> str:
    """What separates the cells. A space stands for any run of spaces and tabs."""
    lines = [line for line in re.sub(r'"[^"]*"', "_", head).splitlines() if line.strip()]

    def agreeing_lines(delimiter: str) -> int:
        counts = [line.count(delimiter) for line in reversed(lines)] or [0]
        usual = statistics.mode(counts)
        return counts.count(usual) if usual else 0

    best = max(_DELIMITERS, key=agreeing_lines)
    aligned = sum(bool(re.search(r"\d  +-?\d", line)) for line in lines) > len(lines) / 2
    widths = {len(line.split()) for line in lines[len(lines) // 2 :]}
    is_spaced = len(widths) == 1 and widths != {1}
    if agreeing_lines(best):
        return " " if aligned and is_spaced else best
    return " " if is_spaced or agreeing_lines(" ") else ","


def _lines(path: Path, text: Content) -> Iterator[str]:
    file = io.TextIOWrapper(pa.BufferReader(text), "utf-8-sig", newline="")
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters; "
                "put each example on its own line, or save them as .npz"
            )
        yield line


def _rows(path: Path, text: Content, delimiter: str, width: int | None = None) -> Iterator[Row]:
    lines = _lines(path, text)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # The reader gives back the closing blank line unless a quotation mark is still open.
    reader = csv.reader(itertools.chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    row = Row(0, [])
    line = 1
    try:
        for following in reader:
            yield row
            # Columns that are aligned by tabs have several tabs after a short cell.
            padded = delimiter == "\t" and width and len(following) > width
            filled = list(filter(None, following)) if padded else following
            row = Row(line, filled if len(filled) == width else following)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quotation mark left open?") from error
    if row.cells:
        raise InputError(f"{path}, line {row.line}: a quotation mark is left open; close it")


def _read_regular(text: Content, delimiter: str, layout: Layout, hints: Hints) -> Table | None:
    """The table, if all rows but the empty ones have the same length."""
    first_line, quoted = layout.head[0].line, text.find(b'"') >= 0
    is_ascii = np.frombuffer(text, np.uint8).max() < 128  # Far quicker than checking each cell.
    # A block should fit the cache, and yet hold many rows.
    block = int(np.clip(2500 * layout.width, 2**20, 4 * MAX_LINE_CHARACTERS))

    @functools.cache
    def parse(types: tuple[pa.DataType, ...]) -> pa.Table:
        names = list(map(str, range(layout.width)))
        return pa.csv.read_csv(
            pa.BufferReader(text),
            pa.csv.ReadOptions(skip_rows=first_line - 1, column_names=names, block_size=block),
            pa.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pa.csv.ConvertOptions(
                check_utf8=not is_ascii,
                column_types=dict(zip(names, types, strict=True)),
                null_values=[*MISSING, *(f" {marker}" for marker in MISSING)],
            ),
        )

    def reread(column: int, wanted: np.ndarray) -> pa.ChunkedArray:
        return parse(as_text)[column].take(np.searchsorted(lines, wanted))

    as_text = (pa.string(),) * layout.width
    for types in (_likely_types(text, layout, hints), as_text):
        try:
            data = parse(types)
        except pa.ArrowInvalid:
            continue  # A later row is unlike the first ones.
        lines = np.arange(first_line, first_line + len(data))
        if quoted:
            texts = (column for column in data.columns if not is_numeric(column))
            breaks = np.sum([pc.count_substring(one, "\n").to_numpy() for one in texts], axis=0)
            if breaks[-1]:
                return None  # The last cell may have swallowed rows, after an open quotation mark.
            lines += np.cumsum(breaks) - breaks
        blank = _blank_rows(data)
        table = dataclasses.replace(layout.table(data, lines), reread=reread)
        return table.filter(~blank) if blank.any() else table
    return None


def _likely_types(text: Content, layout: Layout, hints: Hints) -> tuple[pa.DataType, ...]:
    """The types that the first rows suggest. They only save time and memory."""
    columns = list(map(set, layout.columns))
    # Told that pixels are bytes, Arrow is twice as fast. It would read 0x10 as 16, though.
    body = text.find(b"\n")
    as_bytes = layout.width > 64 and text.find(b"x", body) < 0 and text.find(b"X", body) < 0
    as_bytes = as_bytes and all(column <= _BYTES for column in columns[2:-1])
    named = set(map(comparable, hints.texts))

    def likely(at: int) -> pa.DataType:
        # Labels and ids, whose spelling matters, are mostly at the ends.
        is_spelled = at in (0, 1, layout.width - 1)
        is_spelled |= bool(layout.header and comparable(layout.header[at]) in named)
        if is_spelled or as_bytes:
            return pa.string() if is_spelled else pa.uint8()
        values = "\n".join(columns[at].difference(MISSING))
        return pa.float64() if _PLAIN_NUMBERS.fullmatch(values + "\n") else pa.string()

    return tuple(map(likely, range(layout.width)))


def _blank_rows(data: pa.Table) -> np.ndarray:
    blank = np.ones(len(data), bool)
    # Numbers come first, as they are the quickest to check.
    for column in sorted(data.columns, key=lambda column: not is_numeric(column)):
        empty = (
            column.is_null() if is_numeric(column) else pc.equal(pc.utf8_trim(column, BLANK), "")
        )
        blank &= empty.to_numpy()
        if not blank.any():
            break
    return blank
