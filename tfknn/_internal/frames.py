"""Takes the columns out of a DataFrame, an Arrow table, a dict of columns or a list of dicts."""

import contextlib
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn._internal import text
from tfknn.errors import InputError

# A leading zero, as in the postcode 01234, makes a name.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")

_FEWEST_FREE_TEXTS = 20


class TextColumn(NamedTuple):
    """A column as its distinct cleaned values, and each row's position among them.

    A missing cell has the value "".
    """

    values: list[str]
    positions: np.ndarray

    def counts(self) -> dict[str, int]:
        """How many cells hold each value. Missing ones are left out."""
        counts = np.bincount(self.positions, minlength=len(self.values)).tolist()
        return {value: n for value, n in zip(self.values, counts, strict=True) if value and n}


def is_table(data: Any) -> bool:
    """Whether the columns of `data` have names."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    if not hasattr(type(data), "columns"):
        return isinstance(data, Mapping)
    # pandas numbers the columns of a plain array. A label may have been taken off the front.
    keys = _keys(data)
    numbered = any(keys == list(range(first, first + len(keys))) for first in (0, 1))
    return not (numbered and all(dtype.kind in "biuf" for dtype in getattr(data, "dtypes", ())))


def column_names(table: Any) -> list[str]:
    """The names of a table's columns, as text."""
    return [str(key) for key in _keys(table)]


def columns(table: Any, names: Sequence[str] | None = None) -> dict[str, pa.ChunkedArray]:
    """The columns with these names, or all. Letter case counts only where it tells two apart."""
    keys, have = _keys(table), column_names(table)
    wanted = have if names is None else names
    places: dict[str, list[int]] = {}
    for place, name in enumerate(have):
        places.setdefault(comparable(name), []).append(place)
    if missing := [name for name in wanted if comparable(name) not in places]:
        raise InputError(
            f"the table has no column {text.listed(missing)}; it needs the training data's columns "
            f"(it has {text.listed(have)})"
        )
    found = {}
    for name in wanted:
        alike = places[comparable(name)]
        alike = alike if len(alike) == 1 else [place for place in alike if have[place] == name]
        if len(alike) != 1:
            raise InputError(f"the table has several columns named {name}; rename one")
        found[name] = _column(table, keys[alike[0]])
    if len({len(column) for column in found.values()}) > 1:
        raise InputError("the table's columns must all have the same length")
    return found


def as_array(table: Any, names: Sequence[str]) -> np.ndarray:
    """`[rows, columns]` of a table's named numeric columns or, given no names, of all in order."""
    if not names and not hasattr(table, "columns"):
        raise InputError("the examples' columns have no names, so give an array and not a dict")
    found = columns(table, names or None)
    return np.array([as_numbers(cells, name) for name, cells in found.items()]).T


def holds_numbers(column: pa.ChunkedArray) -> bool:
    """Whether a column's type is a number, a truth value or a duration."""
    kind = column.type
    is_real = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return is_real or pa.types.is_boolean(kind) or pa.types.is_duration(kind)


def is_free_text(distinct: int, cells: int) -> bool:
    """Whether text with so many distinct values in so many cells is too varied to be categories."""
    return distinct >= _FEWEST_FREE_TEXTS and distinct > cells / 2


def is_number(value: str) -> bool:
    """Whether a text spells a number."""
    return _NUMBER.fullmatch(value) is not None


def as_numbers(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """`[rows]` numbers, in which a missing one is NaN."""
    if not holds_numbers(column):
        values, positions = as_text(column, name)
        if words := [place for place, value in enumerate(values) if value and not is_number(value)]:
            row = int(np.isin(positions, words).argmax())
            raise InputError(
                f"column {name} must hold numbers, but row {row} is {values[positions[row]]!r}; "
                "fix that cell, or if the values are names make the column categorical"
            )
        return np.array([float(value or "nan") for value in values])[positions]
    if pa.types.is_duration(column.type):
        return column.to_numpy() / np.timedelta64(1, "s")
    if pa.types.is_integer(column.type):
        if max(abs(end.as_py() or 0) for end in pc.min_max(column).values()) > 2**53:
            raise InputError(
                f"column {name} has integers above 2^53, which cannot be compared exactly; "
                "subtract a common origin, or leave the column out"
            )
    elif not pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
    numbers = column.to_numpy()
    if numbers.dtype.kind == "f" and (infinite := np.isinf(numbers)).any():
        raise InputError(f"column {name} must be finite, but row {infinite.argmax()} is not")
    return numbers


def as_text(column: pa.ChunkedArray, name: str) -> TextColumn:
    """A column as text, without the differences that cannot be seen."""
    try:
        encoded = column.dictionary_encode().unify_dictionaries().combine_chunks()
        spellings = encoded.dictionary.cast(pa.large_string()).to_pylist()
    except pa.ArrowException:
        raise InputError(f"column {name} must hold numbers or text; got {column.type}") from None
    distinct = {"": 0}
    places = [distinct.setdefault(text.clean(s or ""), len(distinct)) for s in spellings]
    indices = encoded.indices.cast(pa.int32()).fill_null(len(places)).to_numpy()
    return TextColumn(list(distinct), np.array([*places, 0], np.int32)[indices])


def _keys(table: Any) -> list[Any]:
    if isinstance(table, list | tuple):
        return list(table[0])
    if isinstance(table, pa.Table | pa.RecordBatch):
        return table.column_names
    return list(table if isinstance(table, Mapping) else table.columns)


def _column(table: Any, key: Any) -> pa.ChunkedArray:
    try:
        cells = [row[key] for row in table] if isinstance(table, list | tuple) else table[key]
        if isinstance(cells, pa.Array | pa.ChunkedArray) or hasattr(cells, "to_arrow"):
            return pa.chunked_array(cells)
        if isinstance(cells, str | bytes):
            raise TypeError("it is one value, and not a list of them")
        array = _to_arrow(cells.numpy() if hasattr(cells, "numpy") else cells)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    except KeyError:
        raise InputError(f"a row lacks the column {key}; give None for a missing value") from None
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"cannot read column {key}: {error}") from None


def _to_arrow(cells: Any) -> Any:
    """What Arrow has no plain type for, such as mixed cells or `pd.cut`'s intervals, is text."""
    cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        array = pa.array(cells, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    missing = cells.isna() if hasattr(cells, "isna") else [c is None or c != c for c in cells]
    return pa.array([str(cell) for cell in cells], mask=np.asarray(missing, bool))


@functools.lru_cache(4096)
def comparable(name: str) -> str:
    """A column's name, without the differences that people do not mean."""
    return text.clean(name.replace("_", " ")).casefold()
