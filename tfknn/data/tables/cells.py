"""Parses the body of a table, and turns its columns into numbers or text."""

import itertools
import math
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfknn.data.tables.layout import MAX_LINE_CHARACTERS, NUMBER, SPELLINGS, Layout, not_utf8
from tfknn.errors import InputError

_PIXEL_TEXTS = frozenset(map(str, range(256)))
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?"
_MEND_MARKS = "save the numbers with one decimal mark and no thousands separators"


def is_square_image(columns: int) -> bool:
    """Whether so many columns could be the pixels of a square picture, 8x8 or larger."""
    return columns >= 64 and math.isqrt(columns) ** 2 == columns


class Cells:
    """The rows of a table that are not blank. Columns are given by their place, from 0."""

    def __init__(self, layout: Layout, text_columns: Collection[int] = ()) -> None:
        """Reads the file. `text_columns` keep their spelling even if they hold numbers."""
        self._layout = layout
        self._columns = _without_blank_rows(_parse(layout, text_columns), layout)

    def __len__(self) -> int:
        return len(self._columns[0])

    def is_empty(self, column: int) -> bool:
        return self._columns[column].null_count == len(self)

    def texts(self, column: int) -> np.ndarray:
        """[rows] of str; an empty cell is ""."""
        return self._strings(column).fill_null("").to_numpy().astype(str)

    def numbers(self, columns: Sequence[int], mend: str) -> list[np.ndarray]:
        """The finite values of each column. `mend` ends the message about a cell that has none."""
        for column in columns:
            if self._is_text(column):
                self._check_spelling(column, mend)
            if self._columns[column].null_count:
                row = pc.index(self._columns[column].is_null(), True).as_py()
                raise self.fault(row, column, "the cell is empty", mend)
        self._check_decimal_marks(columns)
        return [self._finite(column, mend) for column in columns]

    def fault(self, row: int, column: int, cause: str, mend: str) -> InputError:
        """An error about one cell. `{cell}` stands for its text, `{column}` for its column."""
        layout = self._layout
        line, cells = next(itertools.islice(layout.data_rows(), row, None))
        name = (layout.header and layout.header[column]) or str(column + 1)
        message = f"{cause}; {mend}".format(cell=repr(cells[column][:40]), column=name)
        return InputError(f"{layout.path}, line {line}, column {name}: {message}")

    def _is_text(self, column: int) -> bool:
        return pa.types.is_string(self._columns[column].type)

    def _strings(self, column: int) -> pa.ChunkedArray:
        return self._columns[column].cast(pa.string())

    def _first_unlike(self, column: int, pattern: str) -> int | None:
        row = pc.index(pc.match_substring_regex(self._strings(column), pattern), False).as_py()
        return None if row < 0 else row

    def _finite(self, column: int, mend: str) -> np.ndarray:
        cells = self._columns[column]
        if self._is_text(column):
            for typed, plain in SPELLINGS.items():
                cells = pc.replace_substring(cells, typed, plain)
            cells = cells.cast(pa.float64())
        values = cells.to_numpy()
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            raise self.fault(int(finite.argmin()), column, "{cell} is not a finite number", mend)
        return values

    def _check_spelling(self, column: int, mend: str) -> None:
        if (row := self._first_unlike(column, f"^{NUMBER}$")) is not None:
            grouped = re.fullmatch(_GROUPED, self._columns[column][row].as_py())
            raise self.fault(
                row, column, "{cell} is not a number", _MEND_MARKS if grouped else mend
            )

    def _check_decimal_marks(self, columns: Sequence[int]) -> None:
        """Refuses a comma or a point that may separate thousands."""
        commas = {
            column: row
            for column in columns
            if self._is_text(column) and (row := self._first_unlike(column, "^[^,]*$")) is not None
        }
        if not commas:
            self._check_points(columns)
            return
        if all(self._first_unlike(at, f"^[^,]*$|{_MAYBE_THOUSANDS}") is None for at in commas):
            column, row = commas.popitem()
            cause = "the comma in {cell} may mark decimals or thousands"
            raise self.fault(row, column, cause, _MEND_MARKS)
        for column in columns:
            if (point := self._first_unlike(column, r"^[^.]*$")) is not None:
                cause = "{cell} has a point, where other numbers have a comma"
                raise self.fault(point, column, cause, _MEND_MARKS)

    def _check_points(self, columns: Sequence[int]) -> None:
        """Where semicolons separate cells, 2.506 above 946 is likely to mean 2506."""
        if self._layout.delimiter != ";":
            return
        head = {column: [row.cells[column] for row in self._layout.head] for column in columns}
        points = [(at, cell) for at, cells in head.items() for cell in cells if "." in cell]
        if all(re.match(_MAYBE_THOUSANDS, cell) for _, cell in points):
            for column, cell in points:
                if any("." not in other for other in head[column]):
                    cause = "the point in {cell} may mark decimals or thousands"
                    mend = "save the table without thousands separators, with commas between cells"
                    raise self.fault(head[column].index(cell), column, cause, mend)


def _parse(layout: Layout, text_columns: Collection[int]) -> pa.Table:
    types = {str(column): pa.string() for column in text_columns}
    # Told that pixels are bytes, Arrow is faster and needs an eighth of the memory.
    if pixels := {str(column): pa.uint8() for column in _pixel_columns(layout)}:
        try:
            return _read(layout, pixels | types)
        except pa.ArrowInvalid:
            pass  # A later row is unlike the first ones: the general reading will say how.
    try:
        return _read(layout, types)
    except pa.ArrowInvalid as error:
        for line, cells in layout.data_rows():
            if len(cells) != layout.width:
                raise InputError(
                    f"{layout.path}, line {line} has {len(cells)} cells where the other rows have "
                    f"{layout.width}; mend or delete that line"
                ) from error
        raise InputError(f"{layout.path}: {' '.join(str(error).split())[:200]}") from error


def _pixel_columns(layout: Layout) -> list[int]:
    columns = zip(*(row.cells for row in layout.head), strict=False)
    pixels = [at for at, cells in enumerate(columns) if _PIXEL_TEXTS.issuperset(cells)]
    # Leave room for a label and an index that look like pixels in the first rows only.
    return pixels[2:] if len(pixels) >= 64 else []


def _read(layout: Layout, types: dict[str, pa.DataType]) -> pa.Table:
    def skip_if_blank(row: pa.csv.InvalidRow) -> str:
        return "error" if row.text.replace(layout.delimiter, "").strip(' \t"') else "skip"

    return pa.csv.read_csv(
        layout.path,
        pa.csv.ReadOptions(
            skip_rows=layout.head[0].line - 1,
            column_names=[str(column) for column in range(layout.width)],
            block_size=MAX_LINE_CHARACTERS,
        ),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )


def _without_blank_rows(table: pa.Table, layout: Layout) -> list[pa.ChunkedArray]:
    columns = [_tidy(column, layout) for column in table.columns]
    if not all(column.null_count for column in columns):
        return columns
    filled = np.any([column.is_valid().to_numpy() for column in columns], axis=0)
    return [column.filter(filled) for column in columns]


def _tidy(column: pa.ChunkedArray, layout: Layout) -> pa.ChunkedArray:
    """Numbers and truth values as they are; all else as trimmed text, or null if none is left."""
    if pa.types.is_binary(column.type):
        raise not_utf8(layout.path)
    if pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type):
        return column
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)
