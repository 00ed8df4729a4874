"""Finds the columns that name a table's rows, and reads them."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn.data.tables.cells import Cells, is_numeric, to_text_array
from tfknn.data.tables.table import Table

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|index|idx|imageid)|.*[a-z](Id|ID)")
_NUMBER_NAME = re.compile(r"(?i)(.*[ _.-])?(code|number|no|nr|key)\.?")
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|rownames|__index_level_\d+__")
# Fewer rows than this may be distinct, or in order, by chance.
_FEW_ROWS = 10
_MANY_ROWS = 30


def named(table: Table, among: Sequence[int]) -> list[int]:
    """The columns that are named as ids, and after them those where pandas or R saved an index."""
    header = table.header
    if header is None:
        return []
    index = [at for at in among if _INDEX_NAME.fullmatch(header[at])]
    return [at for at in among if _ID_NAME.fullmatch(header[at])] + [
        at for at in index if header[at] or not any(header[:at])
    ]


def find(cells: Cells, among: Sequence[int]) -> tuple[list[int], list[int]]:
    """The columns that plainly are ids, the best first, and those that may be."""
    table = cells.table
    plain = named(table, among)
    doubtful: list[int] = []
    rest = [at for at in among if at not in plain]
    for at in rest if len(table) >= _FEW_ROWS else ():
        if at == among[0] and _names_the_rows(cells, at):
            plain.append(at)
        elif (start := _counts_from(cells.inferred(at).values)) is not None:
            (plain if start in (0, 1) else doubtful).append(at)
    return plain, doubtful


def read(cells: Cells, at: int) -> np.ndarray:
    """A column's ids as written: integers if all are spelled as such, and else text."""
    texts = cells.written(at).fill_null("")
    if pc.all(pc.match_substring_regex(texts, r"^(0|-?[1-9]\d*)$")).as_py():
        with contextlib.suppress(pa.ArrowInvalid):  # Past 64 bits.
            return texts.cast(pa.int64()).to_numpy()
    return to_text_array(texts)


def are_distinct(cells: Cells, at: int) -> bool:
    """Whether every row has an id of its own in that column."""
    distinct = cells.written(at).fill_null("").unique()
    return len(distinct) == len(cells.table) and pc.index(distinct, "").as_py() < 0


def _names_the_rows(cells: Cells, at: int) -> bool:
    """Whether a first column holds short names or long serial numbers that seldom repeat."""
    values = cells.inferred(at).values
    if pa.types.is_string(values.type):
        fits = pc.max(pc.utf8_length(values)).as_py() in range(65)
    elif is_numeric(values):
        numbers, header = values.to_numpy(), cells.table.header
        serial = _NUMBER_NAME.fullmatch(header[at]) if header else np.median(numbers) >= 10**5
        fits = bool(serial) and not (numbers % 1).any()
    else:
        return False
    return fits and len(cells.written(at).unique()) >= 0.9 * len(values)


def _counts_from(values: pa.ChunkedArray) -> float | None:
    """The least of a column's distinct whole numbers, if they rise or leave few gaps."""
    if not is_numeric(values) or values.null_count:
        return None
    # The first few values clear nearly every real feature, which keeps wide tables quick.
    for some in (values[:32], values):
        if len(some.unique()) < len(some) or ((numbers := some.to_numpy()) % 1).any():
            return None
    least, span = float(numbers.min()), float(numbers.max()) - float(numbers.min())
    if len(numbers) < _MANY_ROWS:
        return least if span < len(numbers) else None
    return least if span < 2 * len(numbers) or (numbers[1:] > numbers[:-1]).all() else None
