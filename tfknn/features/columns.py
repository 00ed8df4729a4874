"""Turns a table's named columns into rows of numbers: the numeric ones, then category codes."""

import dataclasses
import decimal
import functools
import math
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfknn._internal import frames, text
from tfknn._internal.values import require
from tfknn._internal.variables import as_variable, read
from tfknn.errors import InputError

_CHUNK_ELEMENTS = 2**20
# The code of a category that no training row has. It equals no example's code.
UNSEEN = -1


@dataclasses.dataclass(frozen=True, eq=False)
class Columns:
    """The columns of a table that a model uses. `column_kinds.fit_columns` chooses them.

    Attributes:
        names: the columns, in the user's order.
        categories: the values of each text column. A value's code is its position.
        fills: what stands in for each column's missing values: a number, or a category.
            A column that has no fill refuses missing values.
        notes: sentences for the user about what was done with which column.
    """

    names: tuple[str, ...]
    categories: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    fills: Mapping[str, float | str] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers."""
        return [name for name in self.names if name not in self.categories]

    def encode(self, table: Any) -> Iterator[np.ndarray]:
        """At least one batch of float64 `[rows, columns]` for a table. Columns go by name."""
        columns = frames.columns(table, self.names)
        encoded = [frames.as_numbers(columns[name], name) for name in self.numeric]
        for name, codes in self._codes.items():
            values, positions = self._as_categories(columns[name], name)
            encoded.append(np.array([codes.get(value, UNSEEN) for value in values])[positions])
        size = max(_CHUNK_ELEMENTS // len(encoded), 1)
        fills = np.pad(self._numeric_fills, (0, len(self.categories)))
        for start in range(0, max(len(encoded[0]), 1), size):
            rows = np.array([column[start : start + size] for column in encoded], np.float64).T
            yield np.ascontiguousarray(np.where(np.isnan(rows), fills, rows))

    def encode_tensors(self, table: Mapping[str, Any]) -> tf.Tensor:
        """As `encode`, in the graph, for `[batch]` tensors. NaN and "" are missing."""
        if missing := [name for name in self.names if name not in table]:
            raise InputError(f"the table has no column {text.listed(missing)}")
        numbers = [tf.cast(table[name], tf.float64) for name in self.numeric]
        texts = [tf.convert_to_tensor(table[name], tf.string) for name in self.categories]
        sizes = tf.stack([tf.size(column) for column in numbers + texts])
        rule = "each column must have one value for each row; got lengths "
        rows = require(tf.reduce_all(sizes == sizes[0]), rule, sizes, of=sizes[0])

        def stack(columns: list[tf.Tensor]) -> tf.Tensor:
            return tf.stack([tf.reshape(column, [rows]) for column in columns], axis=1)

        parts = [self.fill(stack(numbers))] if numbers else []
        if texts:
            codes = _look_up(stack(texts), *(part.value() for part in self.variables[1:]))
            parts.append(tf.cast(codes, tf.float64))
        return tf.concat(parts, axis=1)

    def fill(self, numbers: tf.Tensor) -> tf.Tensor:
        """Rows of the numeric columns, in any shape, as float64 with the fills in place of NaN."""
        fills, numbers = read(self.variables[0]), tf.cast(numbers, tf.float64)
        repeated = tf.gather(fills, tf.range(tf.size(numbers)) % tf.size(fills))
        return tf.where(tf.math.is_nan(numbers), tf.reshape(repeated, tf.shape(numbers)), numbers)

    def decode(self, examples: np.ndarray) -> dict[str, list[Any]]:
        """Encoded rows as a list of values for each column. An unseen category is None."""
        encoded = dict(zip([*self.numeric, *self.categories], examples.T.tolist(), strict=True))
        for name, values in self.categories.items():
            encoded[name] = [None if c == UNSEEN else values[int(c)] for c in encoded[name]]
        return {name: encoded[name] for name in self.names}

    def extended(self, table: Any) -> Self:
        """The same step, which also knows the categories in `table`. Old codes stay."""
        if not (self.categories and frames.is_table(table)):
            return self
        categories = {}
        for name, cells in frames.columns(table, list(self.categories)).items():
            new = self._as_categories(cells, name).counts()
            categories[name] = tuple(dict.fromkeys([*self.categories[name], *new]))
        return dataclasses.replace(self, categories=categories)

    def restricted(self, examples: np.ndarray) -> tuple[Self, np.ndarray]:
        """The step with only the categories that these encoded rows have, and the rows for it."""
        categories, fills, recoded = {}, dict(self.fills), examples.astype(np.float64)
        for place, (name, values) in enumerate(self.categories.items(), len(self.numeric)):
            used, codes, counts = np.unique(
                examples[:, place], return_inverse=True, return_counts=True
            )
            categories[name], recoded[:, place] = tuple(values[int(code)] for code in used), codes
            if fills[name] not in categories[name]:
                fills[name] = categories[name][counts.argmax()]
        return dataclasses.replace(self, categories=categories, fills=fills), recoded

    @functools.cached_property
    def variables(self) -> list[tf.Variable]:
        """What a graph reads: the numeric fills and then any lookup table."""
        lookup = self._lookup_table() if self.categories else ()
        return [as_variable(array) for array in (self._numeric_fills, *lookup)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.names, self.categories, self.fills, self.notes)

    @functools.cached_property
    def _numeric_fills(self) -> np.ndarray:
        return np.array([self.fills.get(name, math.nan) for name in self.numeric], np.float64)

    @functools.cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        """The code of each value of each text column. "" has that of the fill."""
        return {
            name: {value: code for code, value in enumerate(values)}
            | {"": values.index(self.fills[name])}
            for name, values in self.categories.items()
        }

    def _as_categories(self, cells: Any, name: str) -> frames.TextColumn:
        """A column as text. Numbers take the spelling of their category: 2139 that of "02139"."""
        column = frames.as_text(cells, name)
        if not frames.holds_numbers(cells):
            return column
        spellings = {_value_of(category): category for category in self.categories[name]}
        known = self._codes[name]
        return column._replace(
            values=[v if v in known else spellings.get(_value_of(v), v) for v in column.values]
        )

    def _lookup_table(self) -> tuple[np.ndarray, ...]:
        """Hashes, keys and codes, sorted by hash. Plain variables need no table initialiser."""
        codes = {
            f"{number}:{spelling}": code
            for number, column in enumerate(self._codes.values())
            for value, code in column.items()
            # No stock op normalises Unicode, so both forms are keys.
            for spelling in (value, unicodedata.normalize("NFD", value))
        }
        keys = np.array(list(codes), object)
        hashes = _hash(tf.constant(keys)).numpy()
        order = np.argsort(hashes)
        return hashes[order], keys[order], np.array(list(codes.values()), np.int32)[order]


def _value_of(spelling: str) -> decimal.Decimal | str:
    if frames.is_number(spelling) or spelling.isdecimal():
        return decimal.Decimal(spelling)
    return spelling.lower()


def _look_up(texts: tf.Tensor, hashes: tf.Tensor, keys: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
    """The codes of `[rows, text columns]`."""
    # This is `text.clean` in stock ops.
    visible = tf.strings.regex_replace(texts, r"[\x{200B}\x{FEFF}]", "")
    spaced = tf.strings.regex_replace(visible, r"[\s\p{Z}\x0B\x1C-\x1F\x{85}]+", " ")
    numbers = tf.strings.as_string(tf.range(tf.shape(texts)[1]))
    wanted = tf.reshape(numbers + ":" + tf.strings.strip(spaced), [-1])
    places = tf.minimum(tf.searchsorted(hashes, _hash(wanted)), tf.size(keys) - 1)
    found = tf.where(tf.gather(keys, places) == wanted, tf.gather(codes, places), UNSEEN)
    return tf.reshape(found, tf.shape(texts))


def _hash(keys: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(keys, 2**63 - 1)
