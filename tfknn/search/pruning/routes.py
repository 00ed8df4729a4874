"""Chooses the tiles that a batch's queries visit, and how large batches and rounds are.

Where boxes rule tiles out, each query first visits its nearest tiles, its *homes*. They give it a
threshold, and it then visits the tiles within that. Otherwise all the queries visit all the tiles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn.search.pruning.int16 import LARGE_BATCH, USUAL_BATCH, padded_size
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiles import NEVER, Tiles
from tfknn.search.pruning.visits import Visits

# Past 32 MB the allocator takes fresh pages for each buffer, which costs more than its use.
_ROUND_SCORES = 8_000_000
# With boxes, a compiled kernel's round for one query is shorter by this factor.
_SHORTEST_ROUND = 64
# A query has this many homes, and more for a large k.
_HOMES = 4
# Skipping tiles must save this many multiply-adds of a batch to be worth its second round.
_LEAST_WORK_TO_SKIP = 2**26
# Scoring even one query costs as much as this many, for the tiles must be read from memory.
_LEAST_QUERIES = 6
# Reading a tile for a group costs as much as scoring it for this many queries.
_READING_QUERIES = 64
# The numbers of groups that are tried for the tile with the most queries.
_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 32)


def batch_size(tiles: Tiles, in_runs: bool, queries: Any, k: Any, columns: Any) -> tf.Tensor:
    """How many of a core's queries to search at once. More fill the groups, but take memory."""
    size = _ROUND_SCORES // tf.size(tiles.rows)
    if tiles.boxes:
        skips = (size < USUAL_BATCH) | (_saving(tiles, in_runs, queries) > 0)
        size = tf.where(skips, 2**22 // tf.size(tiles.copies), size)
    size = tf.minimum(size, tf.minimum(2**16 // k, 2**21 // columns))
    return tf.clip_by_value(size // USUAL_BATCH * USUAL_BATCH, USUAL_BATCH, LARGE_BATCH)


def round_scores(tiles: Tiles, in_runs: bool, queries: Any) -> Any:
    """How many scores a round takes. A compiled kernel pads even a short round to this."""
    if tiles.boxes is None or in_runs:
        return _ROUND_SCORES
    return _ROUND_SCORES // _SHORTEST_ROUND * tf.minimum(padded_size(queries), _SHORTEST_ROUND // 2)


def one_round_suits(tiles: Tiles, slots: Any) -> Any:
    """Whether one query can score so many slots in a round, and would gain little by skipping."""
    return slots <= _ROUND_SCORES // (_SHORTEST_ROUND if tiles.boxes else 2)


class Route:
    """One batch's visits.

    Args:
        space, tiles: the filter's.
        in_runs: whether its kernel scores runs of tiles.
        probe: that kernel, made ready for the batch.
        coordinates: gives the queries'.
    """

    def __init__(
        self,
        space: Space,
        tiles: Tiles,
        in_runs: bool,
        probe: Any,
        coordinates: Callable[[], tf.Tensor],
    ) -> None:
        self._space, self._tiles, self._in_runs = space, tiles, in_runs
        self._probe, self._coordinates = probe, coordinates
        self._count, self._width = tf.unstack(tf.shape(probe.summary.points), 2)
        self._k, self._homes = tf.constant(NEVER), tf.constant([[False]])

    def first(self, k: tf.Tensor) -> tuple[Visits, tf.Tensor]:
        """The visits to begin with for k neighbours, and whether no others can be needed."""
        tiles, self._k = self._tiles, k
        if tiles.boxes is None:
            return self.to_all(k), tf.constant(True)

        def to_homes() -> tuple[Visits, tf.Tensor]:
            usable = tiles.copies < k
            closeness = tf.where(usable, tiles.closeness(self._coordinates()), -float("inf"))
            count = tf.minimum(_HOMES + 16 * k // tf.shape(tiles.rows)[1], tf.size(usable))
            least = tf.nn.top_k(closeness, count).values[:, -1:]
            homes = tf.transpose((closeness >= least) & usable)
            return self._to_some(homes), homes

        skips = self._skipping_pays()
        first, self._homes = tf.cond(skips, to_homes, lambda: (self.to_all(k), self._homes))
        return first, ~skips

    def within(self, limits: tf.Tensor) -> Visits:
        """The visits to tiles that can hold a row within a query's limit.

        After `first`, they leave out its visits, and the copies that its k cannot reach.
        """
        tiles = self._tiles
        if tiles.boxes is None:
            return self.to_all(self._k)
        near = tiles.boxes.reach(self._space, self._coordinates(), limits)
        return self._to_some(near & (tiles.copies < self._k)[:, None] & ~self._homes)

    def to_all(self, k: tf.Tensor) -> Visits:
        """The visits of every query to every run that can hold one of k neighbours."""
        usable = tf.reduce_any(tf.reshape(self._tiles.copies < k, [-1, self._tiles.span]), axis=1)
        length = self._tiles.span * tf.shape(self._tiles.rows)[1]
        size, each_round = self._probe.shape(self._count, length)
        starts = tf.cast(tf.where(usable)[:, 0], tf.int32) * length
        return Visits.by_all(starts, length, self._count, size, each_round)

    def _to_some(self, wanted: tf.Tensor) -> Visits:
        # A larger group has more empty places, and smaller ones read their tile more often.
        counts = tf.reduce_sum(tf.cast(wanted, tf.int32), axis=1)
        sizes = ceil_div(tf.maximum(tf.reduce_max(counts), 1), tf.constant(_SPLITS))
        costs = tf.reduce_sum(ceil_div(counts, sizes[:, None]), axis=1) * (sizes + _READING_QUERIES)
        length = tf.shape(self._tiles.rows)[1]
        size, each_round = self._probe.shape(sizes[tf.argmin(costs)], length)
        return Visits.by_some(wanted, length, size, each_round)

    def _skipping_pays(self) -> tf.Tensor:
        slots = tf.size(self._tiles.rows)
        # In the order of the tiles, a first round of several would give poor thresholds.
        several_rounds = (
            slots > round_scores(self._tiles, self._in_runs, self._count) // self._count
        )
        factors = [tf.maximum(self._count, _LEAST_QUERIES), slots, self._width + 16]
        work = tf.reduce_prod(tf.cast(factors, tf.float32))
        saved = work * _saving(self._tiles, self._in_runs, self._count)
        return several_rounds | (saved > _LEAST_WORK_TO_SKIP)


class FixedRoute(NamedTuple):
    """As `Route`, for visits that are known from the start."""

    visits: Visits

    def first(self, k: tf.Tensor) -> tuple[Visits, tf.Tensor]:
        """As `Route.first`."""
        return self.visits, tf.constant(True)

    def within(self, limits: tf.Tensor) -> Visits:
        """As `Route.within`."""
        return self.visits


def _saving(tiles: Tiles, in_runs: bool, queries: Any) -> tf.Tensor:
    """The share of the kernel's time that skipping tiles saves a batch. It may be negative."""
    # Few queries leave their groups half empty, and tiles must be copied out of their runs.
    waste = (200 if in_runs else 64) / (tf.cast(queries, tf.float32) + 64)
    return 1 - tiles.share - tf.minimum(3 * tiles.share, 1) * waste
