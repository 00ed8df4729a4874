"""The fields in which a person enters a row, and the reading of what was entered."""

import collections
import csv
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tfknn._internal import text
from tfknn.data.tables.cells import MISSING
from tfknn.errors import InputError

Row = dict[str, float | str]

# Beyond these, a row is pasted whole.
_MOST_UNNAMED_FIELDS = 30
_MOST_FIELDS = 2000
# A column with more categories is typed, with suggestions.
_MOST_LISTED = 100
_MOST_SUGGESTED = 20
# In private data a rarer value, such as a name, could tell of one person.
_FEWEST_ROWS_IF_PRIVATE = 3


class Form:
    """A model's columns, as fields.

    Args:
        names: the columns' names, if they have any.
        count: the number of columns.
        categories: the values of each text column.
        sample: the values of the text columns in some training rows.
        nullable: whether the model fills missing values.
        private: whether the training rows must stay hidden.
    """

    def __init__(
        self,
        names: Sequence[str],
        count: int,
        categories: Mapping[str, Sequence[str]],
        sample: Mapping[str, Sequence[str]],
        nullable: bool,
        private: bool,
    ) -> None:
        self.names = list(names) or [f"column {number + 1}" for number in range(count)]
        self._named = bool(names)
        self._nullable, self._private = nullable, private
        self._categories = {name: frozenset(values) for name, values in categories.items()}
        self._offered = {n: _offered(v, sample[n], private) for n, v in categories.items()}

    def describe(self) -> dict[str, Any]:
        """What the page builds its form from."""
        count = len(self.names)
        has_fields = count <= (_MOST_FIELDS if self._named else _MOST_UNNAMED_FIELDS)
        fields = [self._field(name) for name in self.names] if has_fields else []
        return {"fields": fields, "count": count, "named": self._named, "nullable": self._nullable}

    def suggestions(self, column: str, typed: str) -> list[str]:
        """A few categories that hold the typed text: first those that equal it or begin with it."""
        wanted = text.clean(typed).casefold()
        found = [value for value in self._offered.get(column, ()) if wanted in value.casefold()]
        found.sort(key=lambda v: (v.casefold() != wanted, not v.casefold().startswith(wanted)))
        return found[:_MOST_SUGGESTED]

    def read(self, entered: Any) -> Row:
        """The row in `{"values": {name: text}}` or `{"text": line}`. NaN and "" are missing."""
        match entered:
            case {"text": str(line)}:
                cells = self._split(line)
            case {"values": dict(cells)} if all(isinstance(cell, str) for cell in cells.values()):
                if cells.keys() != set(self.names):
                    raise InputError("the model's columns have changed; enter the row again")
            case _:
                raise InputError('the body must hold "text" or "values"')
        row = {name: self._value(name, text.clean(cells[name])) for name in self.names}
        if all(map(is_missing, row.values())):
            raise InputError("enter at least one value")
        return row

    def notes(self, row: Row) -> list[str]:
        """Sentences about the values that the model could not use as they are."""
        missing = [name for name, value in row.items() if is_missing(value)]
        notes = [f"Filled from the training rows: {text.listed(missing)}."] if missing else []
        # Of private data this would say which values it holds.
        for name, known in {} if self._private else self._categories.items():
            if row[name] and row[name] not in known:
                notes.append(f"No training row has “{row[name]}” as its {name}.")
        return notes

    def _field(self, name: str) -> dict[str, Any]:
        field: dict[str, Any] = {"name": name, "is_text": name in self._categories}
        if (
            field["is_text"]
            and len(self._categories[name]) == len(self._offered[name]) <= _MOST_LISTED
        ):
            field["categories"] = sorted(self._offered[name])
        return field

    def _split(self, pasted: str) -> dict[str, str]:
        lines = [line for line in pasted.splitlines() if line.strip()]
        if self._named and lines and set(self.names) <= set(header := _cells(lines[0])):
            if len(lines) != 2:
                raise InputError(f"paste one row under the header; got {len(lines) - 1}")
            names, cells = header, _cells(lines[1])
        else:
            # An array that NumPy or JSON printed has brackets, and may fill several lines.
            line = " ".join(lines)
            brackets = str.maketrans("", "", "" if self._categories else "[]")
            names, cells = self.names, _cells(line.translate(brackets))
        if len(cells) != len(names):
            advice = "; or paste the header line too" if self._named and names is self.names else ""
            raise InputError(
                f"expected {len(names):,} values ({text.listed(names)}), but got {len(cells):,}"
                + advice
            )
        return dict(zip(names, cells, strict=True))

    def _value(self, name: str, cell: str) -> float | str:
        missing = self._nullable and cell in MISSING
        if name in self._categories:
            return "" if missing and cell not in self._categories[name] else cell
        if missing:
            return math.nan
        try:
            if math.isfinite(number := float(cell)):
                return number
        except ValueError:
            pass
        advice = "; write it as 1234.5, and use one kind of separator" if {*", "} & {*cell} else ""
        raise InputError(f"{name} must be a number, but is “{cell[:40]}”{advice}")


def is_missing(value: float | str) -> bool:
    """Whether a value of a row stands for none."""
    return not value if isinstance(value, str) else math.isnan(value)


def _offered(values: Sequence[str], sample: Sequence[str], private: bool) -> list[str]:
    """The categories that the page may show, commonest first."""
    counts = collections.Counter(sample)
    if private:
        few = len(values) <= _MOST_LISTED
        values = [value for value in values if few and counts[value] >= _FEWEST_ROWS_IF_PRIVATE]
    return sorted(values, key=lambda value: -counts[value])


def _cells(line: str) -> list[str]:
    """A line split at one kind of separator, so that "85,5 3" is never three numbers."""
    unquoted = "".join(line.split('"')[::2])
    separator = next((mark for mark in "\t;," if mark in unquoted), " ")
    line = line.strip() if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"the row cannot be read: {error}") from None
    return [text.clean(cell) for cell in cells]
