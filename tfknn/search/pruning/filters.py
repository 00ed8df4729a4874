"""The two filters: one that reads stored tiles, and a scan that needs no build.

`start` gives a filter's *pass* for a batch of queries, which the pipeline takes through the tiles.
"""

from typing import NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_chunks
from tfknn.search.exhaustive import CHUNK_ELEMENTS, of_pairs
from tfknn.search.pruning import bounds, pixels, products
from tfknn.search.pruning.integers import Int8Products, Int16Differences
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores
from tfknn.search.pruning.space import Space
from tfknn.search.selection import NO_ROW

Kernel = products.FloatProducts | Int16Differences | Int8Products

# With fewer multiply-adds than this in a batch, skipping tiles saves less than it costs.
_LEAST_WORK_TO_SKIP = 2**26
# Scoring even one query costs as much as this many, for the tiles must be read from memory.
_LEAST_QUERIES = 6
_SCAN_ELEMENTS = 2**20
_SCAN_ROWS = 2**13


class Boxes(NamedTuple):
    """The box that holds each tile's coordinates."""

    low: tf.Tensor  # [coordinates, 1, tiles]
    high: tf.Tensor
    means: tf.Tensor  # [coordinates, tiles]
    bonuses: tf.Tensor | None  # [tiles], the largest

    def gaps(self, space: Space, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]` distances that no row of a tile is nearer than."""
        across = tf.transpose(coordinates)[:, :, None]
        gaps = space.total(across - tf.minimum(tf.maximum(across, self.low), self.high), axis=0)
        return gaps if self.bonuses is None else gaps - self.bonuses

    def closeness(self, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]`, higher for the tiles whose means are nearer."""
        return tf.matmul(2 * coordinates, self.means) - tf.reduce_sum(tf.square(self.means), 0)


class Tiled(NamedTuple):
    """A filter that holds the examples' summaries in tiles."""

    space: Space
    bound: bounds.Bound
    kernel: Kernel
    rows: tf.Tensor  # [tiles, slots], the training index in each slot, or NO_ROW
    copies: tf.Tensor  # [tiles]: each row of a tile equals at least this many earlier rows
    boxes: Boxes | None  # Only where they rule tiles out; similar rows are then stored together.
    sketches: tf.Tensor | None  # [tiles * slots, sketch width]
    bonuses: tf.Tensor | None  # [tiles * slots]
    refines_pixels: bool  # Whether survivors' whole rows are compared by a compiled kernel.

    def start(self, examples: tf.Tensor, queries: tf.Tensor) -> "TiledPass":
        """The pass for a batch of `[queries, columns]`."""
        return TiledPass(self, examples, queries)

    def homes(self, queries: tf.Tensor) -> tf.Tensor:
        """Each query's nearest tile. Queries with near homes need much the same tiles."""
        assert self.boxes
        coordinates = self.bound.coordinates(self.space.place_queries(queries))
        return tf.nn.top_k(self.boxes.closeness(coordinates)).indices[:, 0]


class TiledPass:
    """One batch's way through a `Tiled` filter.

    Attributes:
        most_tiles: how many tiles a round takes.
        most_survivors: past this many for a query, a scan would be quicker than verifying them.
    """

    def __init__(self, stored: Tiled, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._stored, self._examples, self._queries = stored, examples, queries
        self._placed = stored.space.place_queries(queries)
        self._probe = stored.kernel.probe(stored.bound.summarise(self._placed))
        self.most_tiles = self._probe.most_tiles
        self.most_survivors = tf.size(stored.rows) // (10 if stored.space.squared else 2)

    def plan(self, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The tiles that can hold one of k neighbours, best first, and how many to begin with."""
        boxes, rows = self._stored.boxes, self._stored.rows
        tiles = tf.cast(tf.where(self._stored.copies < k)[:, 0], tf.int32)
        if boxes is None:
            return tiles, self.most_tiles
        queries, width = tf.unstack(tf.shape(self._probe.summary.points, tf.int64), 2)
        work = tf.maximum(queries, _LEAST_QUERIES) * tf.size(rows, tf.int64) * (width + 16)

        def nearest_first() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            coordinates = self._stored.bound.coordinates(self._placed)
            closeness = tf.gather(boxes.closeness(coordinates), tiles, axis=1)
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
        self,
        tiles: tf.Tensor,
        queries: tf.Tensor,
        slots: tf.Tensor,
        rows: tf.Tensor,
        limits: tf.Tensor,
    ) -> tf.Tensor | None:
        """Whether a tighter bound of some pairs is within the limits too; None if there is none."""
        stored, size = self._stored, tf.shape(self._stored.rows)[1]
        slots = tf.gather(tiles, slots // size) * size + slots % size
        if stored.refines_pixels and self._queries.dtype == tf.uint8:
            distances = pixels.distances(
                stored.space, (self._queries, queries), (self._examples, rows)
            )
        elif stored.sketches is not None:
            distances = of_pairs(
                lambda ours, theirs: stored.space.total(theirs[:, 0] - ours),
                (self._probe.summary.sketches, queries),
                (stored.sketches, slots),
                tf.float32,
            )
        else:
            return None
        if stored.bonuses is not None:
            distances -= tf.gather(stored.bonuses, slots)
        return distances <= tf.gather(limits, queries)


class Scan(NamedTuple):
    """A filter that computes a float32 distance to every example, as it goes."""

    space: Space

    def start(self, examples: tf.Tensor, queries: tf.Tensor) -> "ScanPass":
        """As `Tiled.start`."""
        return ScanPass(self.space, examples, queries)


class ScanPass:
    """As `TiledPass`. Each tile is a run of the examples."""

    most_tiles = 1
    most_survivors = None

    def __init__(self, space: Space, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._space, self._examples, self._queries = space, examples, queries
        placed = space.place_queries(queries)
        if space.squared:
            summary = bounds.WholeRows().summarise(placed)
            self._summary, self._sizes = products.after_expanding(summary)
        else:
            self._summary, self._sizes = bounds.GroupSums(None, placed).summarise(placed), 0
        size = tf.minimum(_SCAN_ELEMENTS // tf.shape(placed)[1], _SCAN_ROWS)
        self._size = (size // (2 * BLOCK) * 2 + 1) * BLOCK  # A power of two would slow the matmul.

    def plan(self, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `TiledPass.plan`."""
        return tf.range(ceil_div(tf.shape(self._examples)[0], self._size)), tf.constant(1)

    def limits(self, thresholds: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.limits`."""
        summary = self._summary
        return self._space.limits(self._queries, thresholds) * summary.growth + summary.slack

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.floors`."""
        return self._sizes - limits

    def needed(self, tiles: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
        """As `TiledPass.needed`."""
        return tiles

    def score(self, tiles: tf.Tensor) -> tuple[Scores, tf.Tensor]:
        """As `TiledPass.score`."""
        start = tiles[0] * self._size
        examples = self._examples[start : start + self._size]
        count, placed = tf.shape(examples)[0], self._space.place(examples)
        if self._space.squared:
            bonuses = with_growth(self._space.bonuses(examples), self._summary)
            offsets = -tf.square(tf.math.reduce_euclidean_norm(placed, axis=1))
            scores = tf.matmul(2 * self._summary.points, placed, transpose_b=True)
            scores += offsets if bonuses is None else offsets + bonuses
        else:
            scores = -self._l1_distances(placed)
        padding = [0, -count % BLOCK]
        scores = tf.pad(scores, [[0, 0], padding], constant_values=PADDING)
        rows = tf.pad(tf.range(count) + start, [padding], constant_values=NO_ROW)
        return Scores(scores[None]), rows

    def refine(self, *_: tf.Tensor) -> None:
        """As `TiledPass.refine`."""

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


def with_growth(bonuses: tf.Tensor | None, expanded: bounds.Summary) -> tf.Tensor | None:
    """Bonuses that allow for rounding as the limits do, and for that of adding them to a score."""
    if bonuses is None:
        return None
    return bonuses * (expanded.growth + 2 * bounds.sum_error(tf.shape(expanded.points)[-1]))
