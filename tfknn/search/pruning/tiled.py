"""The filter that holds the examples' summaries in tiles.

`start` gives its *pass* for a batch of queries, which the pipeline takes through the tiles.
"""

from typing import NamedTuple

import tensorflow as tf

from tfknn.search.exhaustive import of_pairs
from tfknn.search.pruning import bounds, pixels, products
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.int16 import Int16Differences
from tfknn.search.pruning.scores import Scores
from tfknn.search.pruning.space import Space

Kernel = products.FloatProducts | Int16Differences | Int8Products

# With fewer multiply-adds than this in a batch, skipping tiles saves less than it costs.
_LEAST_WORK_TO_SKIP = 2**26
# Scoring even one query costs as much as this many, for the tiles must be read from memory.
_LEAST_QUERIES = 6
# Past 32 MB the allocator takes fresh pages for each buffer, which costs more than its use.
_ROUND_SCORES = 8_000_000


class Boxes(NamedTuple):
    """The box that holds each tile's coordinates."""

    low: tf.Tensor  # [coordinates, 1, tiles]
    high: tf.Tensor
    bonuses: tf.Tensor | None  # [tiles], the largest

    def gaps(self, space: Space, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]` distances that no row of a tile is nearer than."""
        across = tf.transpose(coordinates)[:, :, None]
        gaps = space.total(across - tf.minimum(tf.maximum(across, self.low), self.high), axis=0)
        return gaps if self.bonuses is None else gaps - self.bonuses


class Tiled(NamedTuple):
    """A space, a bound and a kernel, with what they made of the examples."""

    space: Space
    bound: bounds.Bound
    kernel: Kernel
    rows: tf.Tensor  # [tiles, slots], the training index in each slot, or NO_ROW
    copies: tf.Tensor  # [tiles]: each row of a tile equals at least this many earlier rows
    means: tf.Tensor  # [coordinates, tiles]; without boxes, of the first tiles only
    boxes: Boxes | None  # Only where they rule most tiles out.
    sketches: tf.Tensor | None  # [tiles * slots, sketch width]
    bonuses: tf.Tensor | None  # [tiles * slots]
    refines_pixels: bool  # Whether survivors' whole rows are compared by a compiled kernel.

    def start(self, examples: tf.Tensor, queries: tf.Tensor) -> "TiledPass":
        """The pass for a batch of `[queries, columns]`."""
        return TiledPass(self, examples, queries)

    def homes(self, queries: tf.Tensor) -> tf.Tensor:
        """Each query's nearest tile. Queries with near homes need much the same tiles."""
        coordinates = self.bound.coordinates(self.space.place_queries(queries))
        return tf.nn.top_k(self.closeness(coordinates)).indices[:, 0]

    def closeness(self, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]`, higher for the tiles whose means are nearer."""
        return tf.matmul(2 * coordinates, self.means) - tf.reduce_sum(tf.square(self.means), 0)

    @property
    def most_scores(self) -> int:
        """How many scores a round takes. With boxes, short rounds let more tiles be skipped."""
        return _ROUND_SCORES // (4 if self.boxes else 1)


class TiledPass:
    """One batch's way through a `Tiled` filter.

    Attributes:
        refines: whether `refine` has a tighter bound than the scores.
        spare_seeds: how many seeds to take beyond k; more, the looser the scores are.
        most_tiles: how many tiles a round takes.
        most_survivors: past this many for a query, a scan would be quicker than verifying them.
    """

    def __init__(self, stored: Tiled, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._stored, self._examples, self._queries = stored, examples, queries
        self._placed = stored.space.place_queries(queries)
        self._probe = stored.kernel.probe(stored.bound.summarise(self._placed), stored.most_scores)
        self._whole_pixels = stored.refines_pixels and queries.dtype == tf.uint8
        self.refines = self._whole_pixels or stored.sketches is not None
        loosest = isinstance(stored.bound, bounds.UnaryCodes)
        self.spare_seeds = 32 if loosest else 10 if self.refines else 2
        self.most_tiles = self._probe.most_tiles
        self.most_survivors = tf.size(stored.rows) // (10 if stored.space.squared else 2)

    def plan(self, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The tiles that can hold one of k neighbours, best first, and how many to begin with."""
        boxes, rows = self._stored.boxes, self._stored.rows
        span = getattr(self._stored.kernel, "span", 1)  # A run is taken whole.
        needed = tf.reduce_any(tf.reshape(self._stored.copies < k, [-1, span]), axis=1)
        tiles = tf.cast(tf.where(needed), tf.int32) * span + tf.range(span)
        tiles = tf.reshape(tiles, [-1])
        if boxes is None:
            return tiles, self.most_tiles
        queries, width = tf.unstack(tf.shape(self._probe.summary.points, tf.int64), 2)
        work = tf.maximum(queries, _LEAST_QUERIES) * tf.size(rows, tf.int64) * (width + 16)

        def nearest_first() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            coordinates = self._stored.bound.coordinates(self._placed)
            closeness = tf.gather(self._stored.closeness(coordinates), tiles, axis=1)
            behind = tf.reduce_min(tf.reduce_max(closeness, 1, keepdims=True) - closeness, 0)
            homes = tf.reduce_sum(tf.cast(behind == 0, tf.int32))
            first = tf.minimum(2 * homes + 2 + 16 * k // tf.shape(rows)[1], self.most_tiles)
            gaps = boxes.gaps(self._stored.space, coordinates)
            return tf.gather(tiles, tf.argsort(behind)), first, gaps

        def in_order() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            return tiles, self.most_tiles, tf.fill([1, tf.shape(rows)[0]], -float("inf"))

        *plan, self._gaps = tf.cond(work > _LEAST_WORK_TO_SKIP, nearest_first, in_order)
        return plan[0], plan[1]

    def limits(self, thresholds: tf.Tensor) -> tf.Tensor:
        """How far summaries can be from a query's, if their rows are within its threshold."""
        summary = self._probe.summary
        return self._stored.space.limits(self._queries, thresholds) * summary.growth + summary.slack

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """The least that a row within a query's limit scores."""
        return self._probe.floors(limits)

    def needed(self, tiles: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
        """Those of `tiles` that can hold a row within the limit of some query."""
        if self._stored.boxes is None:
            return tiles
        near = tf.reduce_any(self._gaps <= limits[:, None], axis=0)
        return tf.gather(tiles, tf.where(tf.gather(near, tiles))[:, 0])

    def score(self, tiles: tf.Tensor) -> tuple[Scores, tf.Tensor]:
        """The scores of some tiles, and the training index in each of their slots."""
        return self._probe.score(tiles), tf.reshape(tf.gather(self._stored.rows, tiles), [-1])

    def refine(
        self, tiles: tf.Tensor, rows: tf.Tensor, queries: tf.Tensor, slots: tf.Tensor
    ) -> tf.Tensor:
        """Tighter bounds of some pairs, to compare with the same limits."""
        stored, size = self._stored, tf.shape(self._stored.rows)[1]
        places = tf.gather(tf.reshape(tiles[:, None] * size + tf.range(size), [-1]), slots)
        if self._whole_pixels:
            rows = tf.minimum(tf.gather(rows, slots), tf.shape(self._examples)[0] - 1)
            found = pixels.distances(stored.space, (self._queries, queries), (self._examples, rows))
        else:
            found = of_pairs(
                lambda ours, theirs: stored.space.total(tf.reshape(theirs, tf.shape(ours)) - ours),
                (self._probe.summary.sketches, queries),
                (stored.sketches, places),
                tf.float32,
            )
        return found if stored.bonuses is None else found - tf.gather(stored.bonuses, places)
