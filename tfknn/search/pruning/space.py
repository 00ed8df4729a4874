"""The distances. Every distance that a search reports is computed here."""

import dataclasses
import math

import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Metric:
    """A sum over columns of absolute differences raised to `power`.

    Cosine distance is half the squared L2 distance between rows scaled to unit length.
    """

    name: str
    power: int
    unit_length: bool = False

    def total(self, differences: tf.Tensor) -> tf.Tensor:
        """Sums `[..., columns]` differences into `[...]` distances. L2 is still squared."""
        terms = tf.abs(differences) if self.power == 1 else tf.square(differences)
        return tf.reduce_sum(terms, axis=-1)

    def between(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        """`[queries, columns]` against `[queries or 1, rows, columns]` gives `[queries, rows]`."""
        return self.total(tf.subtract(examples, tf.expand_dims(queries, 1)))

    def prepare(self, rows: tf.Tensor, dtype: tf.DType, zero_rows: float = 0.0) -> tf.Tensor:
        """Rows in the form that `between` compares.

        Under cosine a row of zeros has no direction, and is filled with `zero_rows`: 0 or NaN.
        """
        rows = tf.cast(rows, dtype)
        if not self.unit_length:
            return rows
        lengths = tf.math.reduce_euclidean_norm(rows, axis=-1, keepdims=True)
        return rows * tf.where(lengths > 0, 0.5**0.5 / lengths, tf.constant(zero_rows, dtype))

    def exact(self, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
        """As `between`, from queries prepared with NaN and stored examples to float64 distances."""
        examples = self.prepare(examples, queries.dtype, math.nan)
        distances = tf.cast(self.between(queries, examples), tf.float64)
        if self.unit_length:
            distances *= tf.cast(distances >= _PARALLEL, tf.float64)
            distances = tf.where(tf.math.is_nan(distances), tf.ones([], tf.float64), distances)
        return _drop_rounding_noise(distances) if queries.dtype == tf.float64 else distances

    def widened(self, distances: tf.Tensor) -> tf.Tensor:
        """The most that rows at these `exact` distances can differ by, if prepared anew."""
        return tf.square(tf.sqrt(distances) + 2 * _PARALLEL**0.5) if self.unit_length else distances

    def reported(self, distances: tf.Tensor) -> tf.Tensor:
        """Distances as users see them: L2 ranks by its square, and is reported as the root."""
        return tf.sqrt(distances) if self.name == "l2" else distances

    def exact_dtype(self, queries: tf.DType, columns: int) -> tf.DType:
        """The fastest type that sums pixels exactly; float64 for all other data."""
        if queries != tf.uint8 or self.unit_length:
            return tf.float64
        largest = columns * 255**self.power
        return tf.float32 if largest < 2**24 else tf.int32 if largest < 2**31 else tf.float64


METRICS = {
    name: Metric(name, power=1 if name == "l1" else 2, unit_length=name == "cosine")
    for name in ("l1", "l2", "cosine")
}

# Scaling to unit length leaves parallel rows up to this far apart.
_PARALLEL = 1e-28


def _drop_rounding_noise(distances: tf.Tensor) -> tf.Tensor:
    """Rounds to 41 bits, so that equal distances tie however their sums were ordered."""
    bits = tf.bitcast(distances, tf.int64)
    return tf.bitcast(tf.bitwise.bitwise_and(bits + 2**11, -(2**12)), tf.float64)
