"""The filter that needs no build: it computes a float32 distance to every example as it goes."""

from typing import NamedTuple

import tensorflow as tf

from tfknn._internal.loops import map_chunks
from tfknn.search.exhaustive import CHUNK_ELEMENTS
from tfknn.search.pruning import bounds, products
from tfknn.search.pruning.routes import FixedRoute
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores
from tfknn.search.pruning.space import Space, row_lengths
from tfknn.search.pruning.visits import Visits
from tfknn.search.selection import NO_ROW

_TILE_ELEMENTS = 2**20
_TILE_ROWS = 2**13


class Scan(NamedTuple):
    """It has the methods of `tiled.Tiled` that the pipeline uses."""

    space: Space

    def start(self, examples: tf.Tensor, queries: tf.Tensor) -> "ScanPass":
        """As `Tiled.start`."""
        return ScanPass(self.space, examples, queries)


class ScanPass:
    """As `TiledPass`. Each tile is a run of the examples."""

    refines = False
    spare_seeds = 0

    def __init__(self, space: Space, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._space, self._examples, self._lengths = space, examples, row_lengths(queries)
        placed = space.place_queries(queries)
        if space.squared:
            summary = bounds.WholeRows().summarise(placed)
            self._summary, self._sizes = products.after_expanding(summary)
        else:
            self._summary, self._sizes = bounds.GroupSums(None, placed).summarise(placed), 0
        size = tf.minimum(_TILE_ELEMENTS // tf.shape(placed)[1], _TILE_ROWS)
        self._size = (size // (2 * BLOCK) * 2 + 1) * BLOCK  # A power of two would slow the matmul.
        starts, count = tf.range(0, tf.shape(examples)[0], self._size), tf.shape(queries)[0]
        self.route = FixedRoute(Visits.by_all(starts, self._size, count, count, tf.constant(1)))

    def limits(self, thresholds: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.limits`."""
        summary = self._summary
        return self._space.limits(self._lengths, thresholds) * summary.growth + summary.slack

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.floors`."""
        return self._sizes - limits

    def hopeless(self, survivors: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.hopeless`."""
        return tf.zeros_like(survivors, tf.bool)

    def rows(self, slots: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.rows`."""
        return tf.where(slots < tf.shape(self._examples)[0], slots, NO_ROW)

    def score(self, some: Visits) -> Scores:
        """As `TiledPass.score`."""
        start = some.starts[0]
        examples = self._examples[start : start + self._size]
        count, placed = tf.shape(examples)[0], self._space.place(examples)
        if self._space.squared:
            bonuses = products.with_growth(self._space.bonuses(examples), self._summary)
            offsets = -tf.square(tf.math.reduce_euclidean_norm(placed, axis=1))
            scores = tf.matmul(2 * self._summary.points, placed, transpose_b=True)
            scores += offsets if bonuses is None else offsets + bonuses
        else:
            scores = -self._l1_distances(placed)
        scores = tf.pad(scores, [[0, 0], [0, -count % BLOCK]], constant_values=PADDING)
        return Scores(some, scores[None])

    def _l1_distances(self, placed: tf.Tensor) -> tf.Tensor:
        queries = self._summary.points

        def against(rows: slice) -> tf.Tensor:
            some = placed[rows]
            each = tf.maximum(CHUNK_ELEMENTS // tf.size(some), 1)

            def of_queries(chunk: slice) -> tf.Tensor:
                return self._space.total(some - queries[chunk, None])

            return tf.transpose(map_chunks(of_queries, tf.shape(queries)[0], each, tf.float32))

        size = tf.maximum(CHUNK_ELEMENTS // tf.shape(placed)[1], 1)
        return tf.transpose(map_chunks(against, tf.shape(placed)[0], size, tf.float32))
