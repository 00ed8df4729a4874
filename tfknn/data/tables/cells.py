"""Turns a table's raw columns into numbers or text, with nulls where values are missing."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn._internal.text import as_text, clean
from tfknn.data.tables.table import Table

NUMBER = "^[+\N{MINUS SIGN}-]?" r"([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
SPELLINGS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-"})
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")

# Among words, these may be categories.
_MISSING_NUMBERS = (*(text.lower() for text in MISSING), "-", "--", ".", "none")
_TRUTH = ("false", "true")
NOT_WORDS = (*_MISSING_NUMBERS, *_TRUTH, "inf", "-inf")

_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_AMOUNT = r"(\d{1,3}([.,' ]\d{3})+|\d+)([.,]\d+)?"
_FORMATTED = rf"^[(+-]?[$€£¥₹]? ?-?{_AMOUNT} ?[%$€£]?\)?$"
_PLAIN = "save plain numbers, with one decimal mark and no thousands separators or units"
_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|(?P<mean>mean|average)):?")


class Column(NamedTuple):
    """A column's values.

    Attributes:
        values: numbers, strings or dates.
        fault: what is wrong with its first bad cell, if it has one.
        has_commas: whether its numbers were written with decimal commas.
    """

    values: pa.ChunkedArray
    fault: str | None = None
    has_commas: bool = False


class Cells:
    """The columns of a table, each converted when it is first asked for."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._inferred: dict[int, Column] = {}

    def written(self, at: int) -> pa.ChunkedArray:
        """The trimmed text of each cell."""
        raw = self.table.data[at]
        if pa.types.is_nested(raw.type) or "binary" in str(raw.type):
            return pa.chunked_array([pa.nulls(len(raw), pa.string())])
        return pc.utf8_trim_whitespace(raw.cast(pa.string()))

    def texts(self, at: int, missing: Collection[str] = MISSING) -> pa.ChunkedArray:
        """The column as categories."""
        texts = _without(self.written(at), missing)
        distinct = texts.unique()
        odd = distinct.filter(pc.match_substring_regex(distinct, "[^ -~]|  "))
        if not len(odd):
            return texts
        cleaned = pa.array([clean(text) or None for text in odd.to_pylist()], pa.string())
        return pc.if_else(pc.is_in(texts, odd), cleaned.take(pc.index_in(texts, odd)), texts)

    def inferred(self, at: int) -> Column:
        """The column as numbers if it is meant to hold them, and else as text or dates."""
        if at not in self._inferred:
            self._inferred[at] = self._infer(at)
        return self._inferred[at]

    def numbers(self, at: int) -> Column:
        """The column as numbers. A cell that holds none is a fault."""
        raw = self.table.data[at]
        if pa.types.is_uint8(raw.type):
            return Column(raw)
        values = _floats(raw)
        if values is None:
            values = _floats(_without(self.written(at), MISSING))
        return self._spelled_numbers(at) if values is None else self._checked(at, values)

    def decimal_faults(self, columns: dict[int, Column]) -> Iterator[tuple[int, str]]:
        """The columns of numbers in which a comma or a point may separate thousands."""
        if commas := [at for at, column in columns.items() if column.has_commas]:
            if self._may_be_thousands(commas, ","):
                cause = "the comma in {cell} may mark thousands"
                yield from self._faults(commas, ",", cause)
            else:
                cause = "{cell} has a point, where other numbers have a comma"
                yield from self._faults(list(columns), r"\d\.|\.\d", cause)
        # Where semicolons separate cells, 2.506 above 946 is likely to mean 2506.
        elif self.table.delimiter == ";" and self._may_be_thousands(columns, "."):
            mixed = [at for at in columns if self._first(at, r"^-?\d+$") is not None]
            yield from self._faults(mixed, r"\d\.", "the point in {cell} may mark thousands")

    def summary_fault(self, categories: Collection[int] = ()) -> str | None:
        """A fault if the last row sums the others up. Among `categories`, Average is a value."""
        last = len(self.table) - 1
        for at, field in enumerate(self.table.data.schema if last else ()):
            cell = self.table.data[at][last].as_py() if field.type == pa.string() else None
            word = _SUMMARY.fullmatch((cell or "").strip())
            if not word or (word["mean"] and at in categories):
                continue
            if pc.index(self.written(at), word[0]).as_py() == last:
                return self.table.fault(last, at, "{cell} sums the table up; delete that row")
        return None

    def _infer(self, at: int) -> Column:
        raw = self.table.data[at]
        if pa.types.is_temporal(raw.type) or pa.types.is_uint8(raw.type):
            return Column(raw)
        if pa.types.is_nested(raw.type):
            cause = "the cell holds several values; give each its own column"
            return Column(self.written(at), self.table.fault(0, at, cause))
        if pa.types.is_dictionary(raw.type):
            return Column(self.texts(at))
        if (values := _floats(raw)) is not None:
            return self._checked(at, values)
        return Column(self.texts(at)) if _are_words(self._sample(at)) else self.numbers(at)

    def _sample(self, at: int) -> list[str]:
        """Some of the cells that hold a value."""
        present = _without(self.written(at), MISSING).drop_null()
        texts = map(clean, present.take(sample_rows(len(present))).to_pylist())
        return [text for text in texts if text.lower() not in _MISSING_NUMBERS]

    def _spelled_numbers(self, at: int) -> Column:
        texts = _without(pc.utf8_lower(self.texts(at)), _MISSING_NUMBERS)
        truth = pc.index_in(texts, pa.array(_TRUTH)).cast(pa.string())
        texts = pc.coalesce(truth, texts)
        valid = pc.match_substring_regex(texts, NUMBER)
        plain = pc.if_else(valid, texts, None)
        for typed, meant in SPELLINGS.items():
            plain = pc.replace_substring(plain, chr(typed), meant)
        values = plain.cast(pa.float64())
        if (row := _first_true(pc.invert(valid))) is not None:
            advice = _PLAIN if re.match(_FORMATTED, texts[row].as_py()) else "fix or empty it"
            return Column(values, self.table.fault(row, at, f"{{cell}} is not a number; {advice}"))
        return self._checked(at, values)._replace(has_commas=self._first(at, ",") is not None)

    def _checked(self, at: int, values: pa.ChunkedArray) -> Column:
        """The column, with a fault if float64 does not hold a value as it was written."""
        sizes = np.abs(values.to_numpy())
        if np.isnan(sizes).sum() > values.null_count:
            values = pc.if_else(pc.is_nan(values), None, values)
        large = np.flatnonzero(sizes >= 2**53)
        for row, text in zip(
            large, self.written(at).take(large) if large.size else (), strict=True
        ):
            digits = text.as_py().lstrip("+-")
            if np.isinf(sizes[row]):
                cause = "{cell} is not a finite number; fix or empty it"
            elif digits.isdecimal() and int(digits) != int(sizes[row]):
                cause = "{cell} is above 2^53 and would be rounded; subtract an offset"
            else:
                continue
            return Column(values, self.table.fault(int(row), at, cause))
        return Column(values)

    def _may_be_thousands(self, among: Collection[int], mark: str) -> bool:
        pattern = f"^[^{mark}]*$|{_MAYBE_THOUSANDS}"
        return all(self._first(at, pattern, False) is None for at in among)

    def _first(self, at: int, pattern: str, matches: bool = True) -> int | None:
        return _first_true(pc.equal(pc.match_substring_regex(self.written(at), pattern), matches))

    def _faults(self, among: Sequence[int], pattern: str, cause: str) -> Iterator[tuple[int, str]]:
        for at in among:
            if (row := self._first(at, pattern)) is not None:
                yield at, self.table.fault(row, at, f"{cause}; {_PLAIN}")


def is_numeric(values: pa.ChunkedArray) -> bool:
    """Whether a converted column holds numbers."""
    return pa.types.is_floating(values.type) or pa.types.is_integer(values.type)


def to_text_array(texts: pa.ChunkedArray) -> np.ndarray:
    """Strings with no nulls as a NumPy array."""
    encoded = texts.combine_chunks().dictionary_encode()
    return as_text(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]


def sample_rows(count: int) -> np.ndarray:
    """Enough rows, from the whole of a table, to tell what a column holds."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, 2000), replace=False))


def _are_words(texts: list[str]) -> bool:
    """Whether cells are words or codes such as 2, 4, more, rather than numbers with typos."""
    is_number = re.compile(f"{NUMBER}|{_FORMATTED}|(?i:true|false)$").match
    words = [text for text in texts if not is_number(text)]
    if len(words) > len(texts) / 2:
        return True
    are_strays = len(words) < max(3, len(texts) / 100)
    return not are_strays and len(set(texts)) <= 6 * len(set(words))


def _floats(raw: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        # Each cell that fails is slow, so a few cells go first.
        raw[:50].cast(pa.float64(), safe=False)
        return raw.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _without(texts: pa.ChunkedArray, missing: Collection[str]) -> pa.ChunkedArray:
    is_missing = pc.is_in(texts, pa.array(missing, texts.type))
    return pc.if_else(is_missing, None, texts) if pc.any(is_missing).as_py() else texts


def _first_true(mask: pa.ChunkedArray) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row
