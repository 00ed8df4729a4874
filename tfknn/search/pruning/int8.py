"""The kernel for squared L2 that XLA compiles, for processors that multiply int8 far faster."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn.search.pruning import products
from tfknn.search.pruning.bounds import Summary, projection_error
from tfknn.search.pruning.int16 import pad, padded_size, with_last
from tfknn.search.pruning.scores import PADDING, Scores
from tfknn.search.pruning.visits import Visits


class Int8Products(NamedTuple):
    """The score is at least that of `FloatProducts`. Each point has a unit of its own."""

    rotation: tf.Tensor  # [width, width], random, to even out the ranges of the components
    codes: tf.Tensor | None = None  # [width, tiles, rows]
    terms: tf.Tensor | None = None  # [tiles, 4, rows]: unit, length, error and offset

    @property
    def takes_runs(self) -> bool:
        """As `FloatProducts.takes_runs`."""
        return False

    @property
    def takes_groups(self) -> bool:
        """As `FloatProducts.takes_groups`."""
        return False

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """As `FloatProducts.encode`."""
        codes, *terms = self.quantise(points)
        terms = tf.stack([*terms, products.offsets(points, bonuses)], axis=1)
        return codes, terms

    def holding(self, tiles: int, codes: tf.Tensor, terms: tf.Tensor) -> "Int8Products":
        """As `FloatProducts.holding`."""
        return Int8Products(self.rotation, tf.transpose(codes, [2, 0, 1]), terms)

    def without(self, gone: np.ndarray) -> "Int8Products":
        """As `FloatProducts.without`."""
        return self._replace(terms=with_last(self.terms, gone, PADDING))

    def probe(self, queries: Summary, most_scores: int) -> "Int8Probe":
        """As `FloatProducts.probe`."""
        return Int8Probe(self, queries, most_scores)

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

    def __init__(self, kernel: Int8Products, queries: Summary, most_scores: int) -> None:
        self._kernel = kernel
        self.summary, self._sizes = products.after_expanding(queries)
        size, (tiles, _, rows) = (
            padded_size(tf.size(self._sizes)),
            tf.unstack(tf.shape(kernel.terms), 3),
        )
        # Every round is padded to one size, so the rounds are made equal. Each needs two buffers.
        self._most = ceil_div(tiles, ceil_div(tiles, ceil_div(most_scores, 2 * size * rows)))
        codes, *terms = (pad(part, size) for part in kernel.quantise(queries.points))
        self._codes, self._terms = codes, 2 * tf.stack(terms)[..., None]

    def shape(self, wish: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `FloatProbe.shape`."""
        return tf.shape(self._codes)[0], self._most

    def score(self, visits: Visits) -> Scores:
        """As `FloatProbe.score`."""
        tiles = pad(visits.starts // visits.length, self._most)
        codes = tf.gather(self._kernel.codes, tiles, axis=1)
        scores = _scores(codes, tf.gather(self._kernel.terms, tiles), self._codes, self._terms)
        # A peak must be one of its block's scores to the last bit, and XLA may compute them twice.
        return Scores(visits, scores[: tf.size(visits.starts)])

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `FloatProbe.floors`."""
        return self._sizes - limits


@tf.function(jit_compile=True, autograph=False)
def _scores(
    codes: tf.Tensor, terms: tf.Tensor, queries: tf.Tensor, doubled: tf.Tensor
) -> tf.Tensor:
    """Rounding changes a dot product by at most each one's error times the other's length."""
    query_units, query_lengths, query_errors = tf.unstack(doubled, 3)
    units, lengths, errors, offsets = tf.split(terms, 4, axis=1)
    rows = tf.reshape(codes, [tf.shape(codes)[0], -1])
    dots = tf.cast(tf.matmul(queries, rows, output_type=tf.int32), tf.float32)
    dots = tf.transpose(tf.reshape(dots, [-1, *tf.unstack(tf.shape(codes)[1:], 2)]), [1, 0, 2])
    return dots * query_units * units + query_errors * lengths + query_lengths * errors + offsets
