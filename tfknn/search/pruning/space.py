"""Places rows where the filters work: float32 numbers near the origin, with no categories."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfknn.metrics import LowerBound, unit_rows

ROUNDOFF = 2.0**-24
_UNDERFLOW = 2.0**-100
# Clipping never widens a difference, and it keeps the squares of outliers inside float32.
_FARTHEST = 2.0**40
# Categories past this many share one-hot columns, which can only bring rows nearer.
_MOST_BUCKETS = 32
_SAMPLE_ROWS = 128


class OneHot(NamedTuple):
    """Turns the last columns' category codes into columns in which a mismatch counts 2."""

    buckets: tf.Tensor  # [categories]
    sources: tf.Tensor  # [width], the category column that each new column reads
    plus: tf.Tensor  # [width], the bucket for which it is 1
    minus: tf.Tensor  # [width], the bucket for which it is -1

    @classmethod
    def fit(cls, codes: np.ndarray, signed: bool) -> "OneHot":
        """Under L1, 1 and -1 are 2 apart as well, so `signed` columns hold two buckets each."""
        buckets = np.clip(codes.max(axis=0), 0, _MOST_BUCKETS - 1).astype(np.int32) + 1
        widths = (buckets + 1) // 2 if signed else buckets
        sources = np.repeat(np.arange(len(widths)), widths)
        plus = np.concatenate([np.arange(width) for width in widths])
        parts = (buckets, sources, plus, plus + widths[sources])
        return cls(*(tf.constant(part, tf.int32) for part in parts))

    def expand(self, rows: tf.Tensor) -> tf.Tensor:
        """float64 rows with their category columns replaced."""
        first = tf.shape(rows)[1] - tf.size(self.buckets)
        codes = tf.cast(tf.clip_by_value(rows[:, first:], 0, 2**30), tf.int32) % self.buckets
        codes = tf.gather(codes, self.sources, axis=1)
        ones = tf.cast(codes == self.plus, tf.float64) - tf.cast(codes == self.minus, tf.float64)
        return tf.concat([rows[:, :first], ones], axis=1)


class Space(NamedTuple):
    """The space of a metric's lower bound, moved to the data and scaled by a power of two.

    Distances here are L1 or *squared* L2. Dot products use the latter: -2 q.x is |q - x|² less
    |q|², which goes into the query's limit, and less |x|², which is the row's *bonus*.
    """

    bound: LowerBound
    one_hot: OneHot | None
    centre: tf.Tensor  # [columns]; float32 only if the scale is 1
    scale: tf.Tensor  # float64
    length: tf.Tensor  # of a typical row; a query's length does not change its best dot products

    @classmethod
    def fit(cls, bound: LowerBound, categories: int, examples: np.ndarray) -> "Space":
        """The space for `[rows, columns]` examples."""
        signed = bound.space == "l1"
        one_hot = OneHot.fit(examples[:, -categories:], signed) if categories else None
        picks = np.random.default_rng(0).integers(len(examples), size=_SAMPLE_ROWS)
        plain = not (one_hot or bound.unit_length) and examples.dtype != np.float64
        rows = _embed(bound, one_hot, tf.constant(examples[picks], tf.float64)).numpy()
        centre = np.sort(rows, axis=0)[len(rows) // 2]
        spread = _typical(np.abs(rows - centre).max(axis=1))
        exponent = 0 if 2**-16 < spread < 2**16 else np.clip(-np.frexp(spread)[1], -1000, 1000)
        single = plain and not exponent and np.abs(centre).max() < 2**60
        centre = tf.constant(centre, tf.float32 if single else tf.float64)
        scalars = (2.0**exponent, _typical(np.linalg.norm(rows, axis=1)))
        return cls(bound, one_hot, centre, *(tf.constant(each, tf.float64) for each in scalars))

    @property
    def squared(self) -> bool:
        """Whether distances here are squared L2, rather than L1."""
        return self.bound.space != "l1"

    def place(self, rows: tf.Tensor) -> tf.Tensor:
        """`[rows, columns]` examples as float32 in this space."""
        dtype = tf.float64 if rows.dtype == tf.float64 else self.centre.dtype
        with_type = rows if self.bound.unit_length else tf.cast(rows, dtype)
        placed = _embed(self.bound, self.one_hot, with_type) - tf.cast(self.centre, dtype)
        if dtype == tf.float64:
            placed = tf.cast(placed * self.scale, tf.float32)
        if rows.dtype == tf.uint8:
            return placed
        return tf.maximum(tf.minimum(placed, _FARTHEST), -_FARTHEST)

    def place_queries(self, queries: tf.Tensor) -> tf.Tensor:
        """As `place`, for queries."""
        return self.place(unit_rows(queries) * self.length if self.is_dot else queries)

    def bonuses(self, rows: tf.Tensor) -> tf.Tensor | None:
        """What to take off the distances of `[rows, columns]` examples, if anything."""
        if not self.is_dot:
            return None
        return tf.cast(tf.square(row_lengths(rows) * self.scale), tf.float32)

    def limits(self, lengths: tf.Tensor, thresholds: tf.Tensor) -> tf.Tensor:
        """The distances here, less bonuses, of rows at the metric's `[queries]` thresholds.

        `lengths` are those of the queries, from `row_lengths`.
        """
        radii = self.bound.radii(thresholds) * self.scale
        if self.is_dot:
            length = self.length * self.scale
            shares = tf.where(lengths > 0, radii / lengths, tf.constant(np.inf, tf.float64))
            limits = tf.maximum(length * (length + 2 * shares), -(2.0**120))
            limits += 4 * ROUNDOFF * tf.square(length)
        else:
            limits = tf.square(radii) if self.squared else radii
        return tf.cast(limits + 4 * ROUNDOFF * tf.abs(limits) + _UNDERFLOW, tf.float32)

    def total(self, differences: tf.Tensor, axis: int = -1) -> tf.Tensor:
        """The distances here, from differences."""
        return tf.reduce_sum(tf.square(differences) if self.squared else tf.abs(differences), axis)

    @property
    def angular(self) -> bool:
        """Whether some rows are scaled to one length when they are placed."""
        return self.bound.unit_length or self.is_dot

    @property
    def is_dot(self) -> bool:
        """Whether this is the space of dot products."""
        return self.bound.space == "dot"


def row_lengths(rows: tf.Tensor) -> tf.Tensor:
    """The Euclidean lengths of `[rows, columns]`, in float64."""
    return tf.math.reduce_euclidean_norm(tf.cast(rows, tf.float64), axis=1)


def _embed(bound: LowerBound, one_hot: OneHot | None, rows: tf.Tensor) -> tf.Tensor:
    rows = one_hot.expand(rows) if one_hot else rows
    return unit_rows(rows) if bound.unit_length else rows


def _typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
