"""The kernel for squared L2 that XLA compiles, for processors that multiply int8 far faster."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import map_chunks
from tfknn.search.pruning import products
from tfknn.search.pruning.bounds import Summary, projection_error
from tfknn.search.pruning.int16 import pad, padded_size, with_last
from tfknn.search.pruning.scores import PADDING, Scores
from tfknn.search.pruning.visits import Visits


class Int8Products(NamedTuple):
    """The score is at least that of `FloatProducts`. Each point has a unit of its own."""

    rotation: tf.Tensor  # [width, width], random, to even out the ranges of the components
    codes: tf.Tensor | None = None  # [runs, rows, width]
    terms: tf.Tensor | None = None  # [runs, 4, rows]: unit, length, error and offset

    @property
    def takes_runs(self) -> bool:
        """As `FloatProducts.takes_runs`."""
        return True

    @property
    def takes_groups(self) -> bool:
        """As `FloatProducts.takes_groups`."""
        return False

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """As `FloatProducts.encode`."""
        codes, *terms = self.quantise(points)
        terms = tf.stack([*terms, products.offsets(points, bonuses)], axis=1)
        return tf.reshape(codes, [len(codes), 1, -1]), terms  # A run's codes lie end to end.

    def holding(self, tiles: int, codes: tf.Tensor, terms: tf.Tensor) -> "Int8Products":
        """As `FloatProducts.holding`."""
        codes = tf.reshape(codes, [len(codes), -1, len(self.rotation)])
        return Int8Products(self.rotation, codes, terms)

    def without(self, gone: np.ndarray) -> "Int8Products":
        """As `FloatProducts.without`."""
        slots = gone.reshape(tf.shape(self.terms)[0], -1)
        return self._replace(terms=with_last(self.terms, slots, PADDING))

    def probe(self, queries: Summary, most_scores: int) -> "Int8Probe":
        """As `FloatProducts.probe`."""
        return Int8Probe(self, queries)

    def quantise(self, points: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The codes of `[..., width]` points, with their units, lengths and rounding errors."""
        turned = tf.matmul(points, self.rotation)
        units = tf.maximum(tf.reduce_max(tf.abs(turned), axis=-1) / 127, 2.0**-60)
        codes = tf.math.rint(turned / units[..., None])
        lengths = tf.math.reduce_euclidean_norm(points, axis=-1)
        errors = tf.math.reduce_euclidean_norm(turned - codes * units[..., None], axis=-1)
        errors += 2 * projection_error(self.rotation) * lengths
        return tf.cast(codes, tf.int8), units, lengths + errors, errors


class Int8Probe:
    """As `products.FloatProbe`, for queries that all make the same visits."""

    def __init__(self, kernel: Int8Products, queries: Summary) -> None:
        self._rows: tuple[tf.Tensor, tf.Tensor] = kernel.codes, kernel.terms
        self.summary, self._sizes = products.after_expanding(queries)
        self._group = padded_size(tf.size(self._sizes))
        size = tf.maximum(self._group, 2)  # XLA takes three times as long over a single row.
        codes, *terms = (pad(part, size) for part in kernel.quantise(queries.points))
        self._codes, self._terms = codes, 2 * tf.stack(terms)[..., None]

    def shape(self, wish: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `FloatProbe.shape`."""
        return self._group, tf.constant(1)

    def score(self, visits: Visits) -> Scores:
        """The scores for visits to whole runs."""
        runs = visits.starts // visits.length

        def of_run(one: slice) -> tf.Tensor:
            rows = (part[runs[one.start]] for part in self._rows)
            return _scores(*rows, self._codes, self._terms)[: self._group][None]

        scores = tf.cond(
            tf.size(runs) == 1,  # Joining would copy the scores.
            lambda: of_run(slice(0, 1)),
            lambda: map_chunks(of_run, tf.size(runs), 1, tf.float32),
        )
        # A peak must be one of its block's scores to the last bit, and XLA may compute them twice.
        return Scores(visits, scores)

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `FloatProbe.floors`."""
        return self._sizes - limits


@tf.function(jit_compile=True, autograph=False)
def _scores(
    codes: tf.Tensor, terms: tf.Tensor, queries: tf.Tensor, doubled: tf.Tensor
) -> tf.Tensor:
    """Rounding changes a dot product by at most each one's error times the other's length."""
    query_units, query_lengths, query_errors = tf.unstack(doubled, 3)
    units, lengths, errors, offsets = tf.unstack(terms, 4)
    dots = tf.cast(tf.matmul(queries, codes, transpose_b=True, output_type=tf.int32), tf.float32)
    return dots * query_units * units + query_errors * lengths + query_lengths * errors + offsets
