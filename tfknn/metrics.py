"""The distances. Every distance that a search reports is computed here.

A metric needs only `between`. With `lower_bound` as well, a search can skip most rows.
"""

import abc
import dataclasses
import math
from typing import ClassVar

import tensorflow as tf

from tfknn import config
from tfknn._internal.values import SMALLEST
from tfknn.errors import InputError

# Scaling to unit length leaves parallel rows up to this cosine distance apart.
_PARALLEL = 1e-28


@dataclasses.dataclass(frozen=True)
class LowerBound:
    """Says that a row within a distance of a query is within a radius of it in a simple space.

    Attributes:
        space: "l1" or "l2" for those distances, with categories as one-hot columns, or "dot"
            for minus the dot product.
        unit_length: whether rows are first scaled to unit length.
        factor, exponent, slack: the radius is `factor * distance**exponent + slack`.
    """

    space: str
    unit_length: bool = False
    factor: float = 1.0
    exponent: float = 1.0
    slack: float = 0.0

    def radii(self, distances: tf.Tensor) -> tf.Tensor:
        """The radius for each distance."""
        raised = distances if self.exponent == 1 else tf.maximum(distances, 0) ** self.exponent
        return self.factor * raised + self.slack


@dataclasses.dataclass(frozen=True)
class Metric(abc.ABC):
    """A distance between rows.

    Attributes:
        p: the power of the Minkowski metric.
        categories: how many of the last columns hold category codes. They count as one-hot
            columns would, and a negative code equals no other.
    """

    p: float = 2.0
    categories: int = 0

    takes_categories: ClassVar[bool] = True
    # Whether the distance of whole numbers comes from whole terms, of the differences' `power`.
    whole_terms: ClassVar[bool] = False
    # Values nearer to zero than this, but for zero itself, cannot be ranked exactly.
    smallest: ClassVar[float] = SMALLEST

    @abc.abstractmethod
    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        """The float64 distances of `[..., columns]` prepared queries and examples, broadcast."""

    def prepare(self, queries: tf.Tensor, examples: tf.DType) -> tf.Tensor:
        """Queries in the type of their sums: for pixels the fastest exact one, or else float64."""
        columns, pixels = queries.shape[-1], queries.dtype == examples == tf.uint8
        if pixels and columns and self.whole_terms and not self.categories:
            for dtype, limit in [(tf.float32, 2**24), (tf.int32, 2**31)]:
                if columns * 255**self.power < limit:
                    return tf.cast(queries, dtype)
        return tf.cast(queries, tf.float64)

    def lower_bound(self, columns: int) -> LowerBound | None:
        """What a filter may assume of rows of this width. With None, every row is compared."""
        return None

    @property
    def power(self) -> float:
        """The exponent with which a column's scale enters its term of the sum."""
        return 1

    def offsets(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        """`[queries, k, columns]` examples less their `[queries, columns]` queries, in float64."""
        return self.differences(tf.expand_dims(tf.cast(queries, tf.float64), 1), examples)

    def differences(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        """The examples less the queries. Where categories differ, it is the size of a mismatch."""
        differences = tf.subtract(tf.cast(examples, queries.dtype), queries)
        if not self.categories:
            return differences
        first = -self.categories
        unequal = (differences[..., first:] != 0) | (queries[..., first:] < 0)
        mismatches = tf.cast(unequal, tf.float64) * self._mismatch
        return tf.concat([differences[..., :first], mismatches], axis=-1)

    @property
    def _mismatch(self) -> float:
        return 2 ** (1 / self.power)  # Two one-hot columns differ by 1 each.


class L1(Metric):
    """The sum of absolute differences: the Manhattan distance."""

    whole_terms = True

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        differences = self.differences(queries, examples)
        return _rounded(tf.reduce_sum(tf.abs(differences), axis=-1))

    def lower_bound(self, columns: int) -> LowerBound:
        return LowerBound("l1")


class L2(Metric):
    """The Euclidean distance."""

    whole_terms = True

    @property
    def power(self) -> float:
        return 2

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        differences = self.differences(queries, examples)
        if queries.dtype == tf.float64:
            return _lengths(differences)
        return tf.sqrt(_rounded(tf.reduce_sum(tf.square(differences), axis=-1)))

    def lower_bound(self, columns: int) -> LowerBound:
        return LowerBound("l2")


class Cosine(Metric):
    """One less the cosine of the angle. A row of zeros is at distance 1 from every row."""

    takes_categories = False

    @property
    def power(self) -> float:
        return 2

    def prepare(self, queries: tf.Tensor, examples: tf.DType) -> tf.Tensor:
        return unit_rows(queries, zeros=math.nan)

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        # Half the squared distance of unit vectors keeps its precision at small angles.
        examples = unit_rows(examples, zeros=math.nan)
        halves = tf.reduce_sum(tf.math.squared_difference(examples, queries), axis=-1) / 2
        halves *= tf.cast(halves >= _PARALLEL, tf.float64)
        return _rounded(tf.where(tf.math.is_nan(halves), tf.ones([], tf.float64), halves))

    def lower_bound(self, columns: int) -> LowerBound:
        return LowerBound("l2", True, factor=2**0.5, exponent=0.5, slack=4 * _PARALLEL**0.5)

    def offsets(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        return super().offsets(unit_rows(queries), unit_rows(examples)) * 0.5**0.5


class Dot(Metric):
    """Minus the dot product, so that the largest product is the nearest."""

    takes_categories = False
    smallest = 1e-140  # Products of smaller values would underflow.

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        products = tf.cast(examples, tf.float64) * queries
        totals = tf.reduce_sum(products, axis=-1)
        return _rounded(tf.where(totals == 0, tf.zeros([], tf.float64), -totals))

    def lower_bound(self, columns: int) -> LowerBound:
        return LowerBound("dot")


class Chebyshev(Metric):
    """The largest absolute difference."""

    whole_terms = True
    _mismatch = 1.0

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        differences = self.differences(queries, examples)
        return _rounded(tf.reduce_max(tf.abs(differences), axis=-1))


class Hamming(Metric):
    """The share of the columns that differ."""

    whole_terms = True
    _mismatch = 1.0

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        differences = self.differences(queries, examples)
        return tf.reduce_mean(tf.cast(differences != 0, tf.float64), axis=-1)


class Minkowski(Metric):
    """The p-th root of the sum of the absolute differences' p-th powers."""

    @property
    def power(self) -> float:
        return self.p

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        sizes = tf.abs(self.differences(queries, examples))
        # Powers of shares of the largest difference neither overflow nor all vanish.
        largest = tf.reduce_max(sizes, axis=-1, keepdims=True)
        total = tf.reduce_sum(_power(tf.math.divide_no_nan(sizes, largest), self.p), axis=-1)
        return _rounded(largest[..., 0] * _power(total, 1 / self.p))

    def lower_bound(self, columns: int) -> LowerBound:
        # Hölder's inequality, over the most one-hot columns that can differ.
        return LowerBound("l2", factor=(columns + self.categories) ** max(0.5 - 1 / self.p, 0))


def create(name: str, p: float = 2.0, categories: int = 0) -> Metric:
    """The metric of this name.

    Args:
        name: a key of `config.METRICS`.
        p, categories: see `Metric`.

    Returns:
        The metric. For Minkowski's with a p of 1 or 2, that is L1 or L2.

    Raises:
        InputError: for an unknown name, or an option that the metric does not take.
    """
    p = config.ModelConfig(metric=name, p=p).p
    kind = config.lookup("metric", name, config.METRICS)
    if categories and not kind.takes_categories:
        raise InputError(
            f"`metric={name}` cannot compare categories; use `metric=l1` or `metric=l2`, or "
            "leave out the text columns"
        )
    if kind is Minkowski and p in (1, 2):
        return (L1 if p == 1 else L2)(categories=categories)
    return kind(p, categories)


def unit_rows(rows: tf.Tensor, zeros: float = 0.0) -> tf.Tensor:
    """`[..., columns]` rows at unit length, in float64. A row of zeros is multiplied by `zeros`."""
    wide = tf.cast(rows, tf.float64)
    if rows.dtype == tf.float64:
        lengths = _lengths(wide, rounded=False)[..., None]
    else:
        lengths = tf.math.reduce_euclidean_norm(wide, axis=-1, keepdims=True)
    return wide * tf.where(lengths > 0, 1 / lengths, tf.constant(zeros, tf.float64))


def _lengths(rows: tf.Tensor, rounded: bool = True) -> tf.Tensor:
    """The Euclidean lengths of float64 rows, even where their squares would underflow."""

    def plain(rows: tf.Tensor) -> tf.Tensor:
        squares = tf.reduce_sum(tf.square(rows), axis=-1)
        return tf.sqrt(_rounded(squares) if rounded else squares)

    lengths = plain(rows)
    tiny = lengths < 2.0**-400
    up, down = (tf.constant(2.0**exponent, tf.float64) for exponent in (600, -600))
    return tf.cond(
        tf.reduce_any(tiny),
        lambda: tf.where(tiny, plain(rows * up) * down, lengths),
        lambda: lengths,
    )


def _power(values: tf.Tensor, exponent: float) -> tf.Tensor:
    """`tf.pow` rounds differently past the last whole SIMD vector, so no value is left there."""
    count = tf.size(values)
    powers = tf.pad(tf.reshape(values, [-1]), [[0, -count % 64]]) ** exponent
    return tf.reshape(powers[:count], tf.shape(values))


def _rounded(sums: tf.Tensor) -> tf.Tensor:
    """Sums in float64. Inexact ones keep 41 bits, so that equal sums tie in whatever order."""
    if sums.dtype != tf.float64:
        return tf.cast(sums, tf.float64)
    bits = tf.bitcast(sums, tf.int64)
    return tf.bitcast(tf.bitwise.bitwise_and(bits + 2**11, -(2**12)), tf.float64)
