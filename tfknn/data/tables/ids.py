"""Finds the columns that name a table's rows, and reads them."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn.data.tables import texts
from tfknn.data.tables.cells import Cells, is_numeric
from tfknn.data.tables.table import Table

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|index|idx|imageid)|.*[a-z](Id|ID)")
_NUMBER_NAME = re.compile(r"(?i)(.*[ _.-])?(code|number|no|nr|key)\.?")
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|rownames|__index_level_\d+__")
_FRACTION = re.compile(r"\s*-?\d*[.,]\d*[1-9]\d*\s*")
# Fewer rows than this may be distinct, or in order, by chance.
FEW_ROWS = 10
MANY_ROWS = 30


def named(table: Table, among: Sequence[int]) -> list[int]:
    """The columns that are named as ids, and after them those where pandas or R saved an index."""
    if (header := table.header) is None:
        return []
    index = [at for at in among if _INDEX_NAME.fullmatch(header[at])]
    return [at for at in among if _ID_NAME.fullmatch(header[at])] + [
        at for at in index if header[at] or not any(header[:at])
    ]


def find(cells: Cells, among: Sequence[int]) -> tuple[list[int], list[int]]:
    """The columns that plainly are ids, the best first, and those that may be."""
    table = cells.table
    is_plain = {
        at: not any(_FRACTION.fullmatch(str(cell)) for cell in table.data[at][:50].to_pylist())
        for at in named(table, among)
    }
    rest = [at for at in among if at not in is_plain]
    # A sole feature that counts up is the x of a curve.
    for at in rest if len(table) >= FEW_ROWS and len(rest) > 1 else ():
        values = cells.inferred(at).values
        if at == among[0] and _names_the_rows(cells, at):
            is_plain[at] = True
        elif _counts_the_rows(values):
            numbers = values.to_numpy()
            is_plain[at] = numbers.min() in (0, 1) and (at == rest[0] or _rises(numbers))
    return [at for at in is_plain if is_plain[at]], [at for at in is_plain if not is_plain[at]]


def look_like(cells: Cells, at: int) -> bool:
    """Whether a column that should hold ids does look like them."""
    counts = len(cells.table) >= FEW_ROWS and _counts_the_rows(cells.inferred(at).values)
    return counts or _names_the_rows(cells, at)


def read(cells: Cells, at: int) -> np.ndarray:
    """A column's ids as written: integers if all are spelled as such, and else text."""
    raw = cells.table.as_written(at)
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        written = pc.ascii_trim_whitespace(raw.cast(pa.string()))
        written[:50].cast(pa.int64())  # Text fails sooner here.
        integers = written.cast(pa.int64())
        odd = written.filter(pc.less(written, "1"))  # Only these can be like 007, 0x10 or -0.
        if not raw.null_count and odd.cast(pa.int64()).cast(pa.string()).equals(odd):
            return integers.to_numpy()
    return texts.to_numpy(cells.written(at))


def are_distinct(ids: np.ndarray) -> bool:
    """Whether every row has an id of its own."""
    if ids.dtype.kind == "i":
        return _rises(ids) or _rises(np.sort(ids))
    return len({"", *ids.tolist()}) > len(ids)


def _names_the_rows(cells: Cells, at: int) -> bool:
    """Whether a first column holds short names or long serial numbers that seldom repeat."""
    values, header = cells.inferred(at).values, cells.table.header
    if is_numeric(values):
        numbers = values.to_numpy()
        serial = _NUMBER_NAME.fullmatch(header[at]) if header else np.median(numbers) >= 10**5
        fits = bool(serial) and not (numbers % 1).any()
    else:
        fits = pa.types.is_dictionary(values.type)
        fits = fits and not texts.matches(cells.written(at), "(?s).{65}").any()
    return fits and len(cells.written(at).dictionary) >= 0.9 * len(values)


def _counts_the_rows(values: pa.ChunkedArray) -> bool:
    """Whether a column holds distinct whole numbers that rise or, in any order, leave few gaps."""
    if not is_numeric(values) or values.null_count:
        return False
    # The first few values clear nearly every real feature, which keeps wide tables quick.
    for some in (values[:32], values):
        if len(some.unique()) < len(some) or ((numbers := some.to_numpy()) % 1).any():
            return False
    span = float(numbers.max()) - float(numbers.min())
    if len(numbers) < MANY_ROWS:
        return span < len(numbers)
    return span < 2 * len(numbers) or _rises(numbers)


def _rises(numbers: np.ndarray) -> bool:
    return bool((numbers[1:] > numbers[:-1]).all())
