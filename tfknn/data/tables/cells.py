"""Turns a table's raw columns into numbers or text, with nulls where values are missing."""

import concurrent.futures
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn.data.tables import texts
from tfknn.data.tables.table import Table

NUMBER = "^[+\N{MINUS SIGN}-]?" r"([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
SPELLINGS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-"})
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")

# Among words, these may be categories.
_MISSING_NUMBERS = (*(text.lower() for text in MISSING), "-", "--", ".", "none")
_LONG_TABLE_ROWS = 100_000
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
        values: numbers, dates, or a dictionary of categories.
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
        self._written: dict[int, pa.DictionaryArray] = {}
        self._inferred: dict[int, Column] = {}

    def written(self, at: int) -> pa.DictionaryArray:
        """The trimmed text of each cell."""
        if at not in self._written:
            self._written[at] = texts.encoded(self.table.as_written(at))
        return self._written[at]

    def words(self, at: int, missing: Collection[str] = MISSING) -> pa.DictionaryArray:
        """The column as classes or categories."""
        return texts.cleaned(self.written(at), missing)

    def categories(self, at: int) -> Column:
        """The column as categories, whatever it holds."""
        return Column(pa.chunked_array([self.words(at)]))

    def inferred(self, at: int) -> Column:
        """The column as numbers if it is meant to hold them, and else as categories or dates."""
        if at not in self._inferred:
            self._inferred[at] = self._infer(at)
        return self._inferred[at]

    def infer_all(self, columns: Iterable[int]) -> None:
        """Converts the columns of a long table ahead of time, on all cores."""
        if len(self.table) >= _LONG_TABLE_ROWS:
            with concurrent.futures.ThreadPoolExecutor(pa.cpu_count()) as pool:
                list(pool.map(self.inferred, columns))

    def numbers(self, at: int) -> Column:
        """The column as numbers. A cell that holds none is a fault."""
        return self._plain_numbers(at) or self._spelled_numbers(at)

    def padding(self) -> list[int]:
        """The columns with no name and no content that spreadsheets leave."""
        table = self.table
        unnamed = [at for at in table.others([]) if not (table.header and table.header[at])]
        blank = [at for at in unnamed if not is_numeric(table.data[at])]
        blank = [at for at in blank if not str(table.data[at][0].as_py() or "").strip()]
        return [at for at in blank if self.words(at, [""]).null_count == len(table)]

    def faults(self, columns: Mapping[int, Column]) -> dict[int, str]:
        """Each column's first bad cell, or number whose comma or point may separate thousands."""
        faults = {at: column.fault for at, column in columns.items() if column.fault}
        numbers = [at for at in columns if is_numeric(columns[at].values) and at not in faults]
        if commas := [at for at in numbers if columns[at].has_commas]:
            if self._may_be_thousands(commas, ","):
                faults |= self._faults(commas, ",", "the comma in {cell} may mark thousands")
            else:
                cause = "{cell} has a point, where other numbers have a comma"
                faults |= self._faults(numbers, r"\d\.|\.\d", cause)
        # Where semicolons separate cells, 2.506 above 946 is likely to mean 2506.
        elif self.table.delimiter == ";" and self._may_be_thousands(numbers, "."):
            mixed = [at for at in numbers if self._first(at, r"^-?\d+$") is not None]
            faults |= self._faults(mixed, r"\d\.", "the point in {cell} may mark thousands")
        return faults

    def refuse_other_rows(self, categories: Collection[int] = ()) -> None:
        """Stops at a second header, or a closing total. Among `categories`, Average is a value."""
        table, last = self.table, len(self.table) - 1
        if table.header and table.header[-1] and pa.types.is_string(table.data[-1].type):
            row = pc.index(table.data[-1], table.header[-1]).as_py()
            if row >= 0 and table.data[0][row].as_py() == table.header[0]:
                table.refuse([f"{table.unit} {table.lines[row]} repeats the header; delete it"])
        for at, column in enumerate(table.data.columns if last else ()):
            word = _SUMMARY.fullmatch(str(column[last].as_py()).strip())
            if not word or (word["mean"] and at in categories):
                continue
            if self._first(at, f"^{word[0]}$") == last:
                table.refuse([table.fault(last, at, "{cell} sums the table up; delete that row")])

    def _infer(self, at: int) -> Column:
        raw = self.table.data[at]
        if pa.types.is_temporal(raw.type):
            return Column(raw)
        if pa.types.is_nested(raw.type):
            cause = "the cell holds several values; give each its own column"
            return self.categories(at)._replace(fault=self.table.fault(0, at, cause))
        if at in self.table.categories:
            return self.categories(at)
        if column := self._plain_numbers(at):
            return column
        words = self.words(at)
        return Column(pa.chunked_array([words])) if _are_words(words) else self._spelled_numbers(at)

    def _plain_numbers(self, at: int) -> Column | None:
        """The column, if Arrow can read all its cells as numbers."""
        raw = self.table.data[at]
        if pa.types.is_uint8(raw.type):
            return Column(raw)
        try:
            # Each cell that fails is slow, so a few cells go first.
            raw[:50].cast(pa.float64(), safe=False)
            return self._checked(at, raw.cast(pa.float64(), safe=False))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return None

    def _spelled_numbers(self, at: int) -> Column:
        words = self.words(at)
        spelled = pc.utf8_lower(words.dictionary)
        spelled = pc.coalesce(pc.index_in(spelled, pa.array(_TRUTH)).cast(pa.string()), spelled)
        is_number = pc.match_substring_regex(spelled, NUMBER)
        plain = pc.if_else(is_number, spelled, None)
        for typed, meant in SPELLINGS.items():
            plain = pc.replace_substring(plain, chr(typed), meant)
        values = pa.chunked_array([plain.cast(pa.float64()).take(words.indices)])
        is_valid = pc.or_(is_number, pc.is_in(spelled, pa.array(_MISSING_NUMBERS)))
        if (row := texts.first_row(words, ~np.asarray(is_valid))) is not None:
            advice = _PLAIN if re.match(_FORMATTED, words[row].as_py()) else "fix or empty it"
            return Column(values, self.table.fault(row, at, f"{{cell}} is not a number; {advice}"))
        return self._checked(at, values)._replace(has_commas=bool(texts.matches(words, ",").any()))

    def _checked(self, at: int, values: pa.ChunkedArray) -> Column:
        """The column, with a fault if float64 does not hold a value as it was written."""
        # A quick test, which NaN fails too.
        if pc.sum(pc.abs(values), min_count=0).as_py() < 2**53:
            return Column(values)
        sizes = np.abs(values.to_numpy())
        values = pc.if_else(pc.is_finite(values), values, None)
        for row in np.flatnonzero(sizes >= 2**53).tolist():
            digits = self.written(at)[row].as_py().lstrip("+-")
            if np.isinf(sizes[row]):
                cause = "{cell} is not a finite number; fix or empty it"
            elif digits.isdecimal() and int(digits) != int(sizes[row]):
                cause = "{cell} is above 2^53 and would be rounded; subtract an offset"
            else:
                continue
            return Column(values, self.table.fault(row, at, cause))
        return Column(values)

    def _may_be_thousands(self, among: Iterable[int], mark: str) -> bool:
        pattern = f"^[^{mark}]*$|{_MAYBE_THOUSANDS}"
        return all(texts.matches(self.written(at), pattern).all() for at in among)

    def _first(self, at: int, pattern: str) -> int | None:
        return texts.first_row(self.written(at), texts.matches(self.written(at), pattern))

    def _faults(self, among: Iterable[int], pattern: str, cause: str) -> dict[int, str]:
        rows = ((at, row) for at in among if (row := self._first(at, pattern)) is not None)
        return {at: self.table.fault(row, at, f"{cause}; {_PLAIN}") for at, row in rows}


def is_numeric(values: pa.ChunkedArray) -> bool:
    """Whether a column holds numbers."""
    return pa.types.is_floating(values.type) or pa.types.is_integer(values.type)


def sample_rows(count: int) -> np.ndarray:
    """Enough rows, from the whole of a table, to tell what a column holds."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, 2000), replace=False))


def _are_words(column: pa.DictionaryArray) -> bool:
    """Whether cells are words or codes such as 2, 4, more, rather than numbers with typos."""
    present = column.drop_null() if column.null_count else column
    cells = pc.utf8_lower(present.take(sample_rows(len(present))).dictionary_decode())
    cells = cells.filter(pc.invert(pc.is_in(cells, pa.array(_MISSING_NUMBERS))))
    is_number = pc.match_substring_regex(cells, f"{NUMBER}|{_FORMATTED}|^(true|false)$")
    words = cells.filter(pc.invert(is_number))
    if len(words) > len(cells) / 2:
        return True
    are_strays = len(words) < max(3, len(cells) / 100)
    return not are_strays and len(cells.unique()) <= 6 * len(words.unique())
