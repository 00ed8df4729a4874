"""The search of a batch of queries through any filter: filter, threshold, verify, select.

The tiles are taken a round at a time:

1. Filter: a kernel scores every row of the round's tiles, by a lower bound of its distance.
2. Threshold: brute force measures the best-scored rows, the *seeds*. The k-th distance so far is
   a threshold that no neighbour is beyond.
3. Verify: brute force measures the other rows whose bounds are within it, the *survivors*.
4. Select: the k nearest so far are kept, and tiles that lie beyond every threshold are dropped.
"""

import functools
from typing import Any

import tensorflow as tf

from tfknn.metrics import Metric
from tfknn.search import brute_force
from tfknn.search.exhaustive import of_pairs
from tfknn.search.pruning.scan import Scan
from tfknn.search.pruning.scores import PADDING
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.selection import NO_ROW, Neighbors, Pairs, keep, merge, merge_pairs, no_neighbors

Filter = Tiled | Scan

_INFINITY = float("inf")
# The bounds allow for float32 rounding, and a GPU's matmul may round far more than that.
_DEVICE = "/CPU:0"


def search(
    metric: Metric, filter: Filter, examples: tf.Tensor, queries: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    """The exact neighbours. A query that the filter prunes too little for gets NO_ROW instead."""
    with tf.device(_DEVICE):
        return _Batch(metric, filter, examples, queries).search(k)


def within(
    metric: Metric,
    filter: Filter,
    examples: tf.Tensor,
    queries: tf.Tensor,
    radius: tf.Tensor,
    most: tf.Tensor,
) -> Pairs:
    """The pairs that are at most `radius` apart. It stops early if there are more than `most`."""
    with tf.device(_DEVICE):
        return _Batch(metric, filter, examples, queries).within(radius, most)


class _Batch:
    def __init__(
        self, metric: Metric, filter: Filter, examples: tf.Tensor, queries: tf.Tensor
    ) -> None:
        self._metric, self._examples = metric, examples
        self._queries = metric.prepare(queries, examples.dtype)
        self._size = tf.shape(queries)[0]
        self._pass: Any = filter.start(examples, queries)

    def search(self, k: tf.Tensor) -> Neighbors:
        seed_count = self._pass.spare_seeds + k + k // 2
        most = self._pass.most_survivors

        def search_round(
            pending: tf.Tensor, count: tf.Tensor, best: Neighbors, limits: tf.Tensor, seen: Any
        ) -> tuple[Any, ...]:
            tiles = tf.sort(pending[:count])
            scores, rows = self._pass.score(tiles)
            floors = self._floors(limits)

            def with_seeds() -> tuple[Any, ...]:
                seed_scores, slots = scores.highest(seed_count)
                seeds = tf.where(seed_scores >= floors[:, None], tf.gather(rows, slots), NO_ROW)
                refine = (
                    functools.partial(self._pass.refine, tiles, rows)
                    if self._pass.refines
                    else None
                )
                better, tighter = self._with_seeds(best, limits, refine, slots, seeds)
                return better, tighter, seed_scores[:, -1], slots[:, -1]

            def without_seeds() -> tuple[Any, ...]:
                return best, limits, tf.fill([self._size], _INFINITY), tf.fill([self._size], -1)

            def many_pass() -> tf.Tensor:
                passing = tf.reduce_sum(tf.cast(scores.blocks_at_least(floors), tf.float32))
                return passing > tf.cast(2 * seed_count * self._size, tf.float32)

            unbounded = tf.reduce_max(limits) == _INFINITY
            loose = tf.cond(unbounded, lambda: unbounded, many_pass)
            best, limits, last_score, last_slot = tf.cond(loose, with_seeds, without_seeds)

            def with_survivors() -> tuple[Any, ...]:
                queries, slots = scores.at_least(floors)
                counts, open_limits = seen, limits
                if most is not None:
                    counts += tf.math.unsorted_segment_sum(
                        tf.ones_like(queries), queries, self._size
                    )
                    hopeless = counts > most + 16 * seed_count
                    open_limits = tf.where(hopeless, -_INFINITY, limits)
                    queries, slots = tf.cond(
                        tf.reduce_any(hopeless),
                        lambda: keep(~tf.gather(hopeless, queries), queries, slots),
                        lambda: [queries, slots],
                    )
                queries, slots = self._refined(tiles, rows, queries, slots, limits)
                found, last = scores.of(queries, slots), tf.gather(last_score, queries)
                new = (found < last) | ((found == last) & (slots > tf.gather(last_slot, queries)))
                pairs = self._verify(queries, tf.where(new, tf.gather(rows, slots), NO_ROW))
                better = merge_pairs(best, pairs)
                tighter = tf.minimum(open_limits, self._pass.limits(better.distances[:, -1]))
                return better, tighter, counts

            # Where even the last seed is under the floor, so are all the other rows.
            floors = self._floors(limits)
            floors = tf.where(last_score >= floors, floors, _INFINITY)
            any_left = tf.reduce_any(scores.blocks_at_least(floors))
            best, limits, seen = tf.cond(any_left, with_survivors, lambda: (best, limits, seen))
            pending = self._pass.needed(pending[count:], limits)
            return pending, self._pass.most_tiles, best, limits, seen

        no_limits, none_seen = tf.fill([self._size], _INFINITY), tf.zeros([self._size], tf.int32)
        start = (*self._pass.plan(k), no_neighbors(self._size, k), no_limits, none_seen)
        _, _, best, limits, _ = _while_tiles_remain(search_round, start)
        return best._replace(indices=tf.where(limits[:, None] == -_INFINITY, NO_ROW, best.indices))

    def within(self, radius: tf.Tensor, most: tf.Tensor) -> Pairs:
        limits = self._pass.limits(tf.fill([self._size], radius))
        floors, count = self._floors(limits), self._pass.most_tiles

        def search_round(pending: tf.Tensor, found: Pairs) -> tuple[Any, ...]:
            tiles = tf.sort(pending[:count])
            scores, rows = self._pass.score(tiles)
            queries, slots = scores.at_least(floors)
            queries, slots = self._refined(tiles, rows, queries, slots, limits)
            pairs = self._verify(queries, tf.gather(rows, slots))
            pairs = Pairs(*keep(pairs.distances <= radius, *pairs))
            found = Pairs(*(tf.concat(parts, 0) for parts in zip(found, pairs, strict=True)))
            return pending[tf.where(tf.size(found.rows) > most, tf.size(pending), count) :], found

        tiles, _ = self._pass.plan(tf.shape(self._examples)[0])
        none = Pairs(*(tf.zeros([0], dtype) for dtype in (tf.int32, tf.int32, tf.float64)))
        return _while_tiles_remain(search_round, (self._pass.needed(tiles, limits), none))[1]

    def _with_seeds(
        self,
        best: Neighbors,
        limits: tf.Tensor,
        refine: Any,
        slots: tf.Tensor,
        seeds: tf.Tensor,
    ) -> tuple[Neighbors, tf.Tensor]:
        """The neighbours and the limits, once `[queries, count]` more rows are taken in."""

        def taking(chosen: Any, best: Neighbors, limits: tf.Tensor) -> tuple[Neighbors, tf.Tensor]:
            rows = tf.where(chosen, seeds, NO_ROW)
            far = no_neighbors(self._size, tf.shape(rows)[1]).distances
            best = merge(best, Neighbors(_of_lists(self._measure, far, rows, rows != NO_ROW), rows))
            return best, tf.minimum(limits, self._pass.limits(best.distances[:, -1]))

        if refine is None:
            return taking(True, best, limits)
        # Those with the best tighter bounds go first, and then rule most of the others out.
        refined = _of_lists(refine, tf.fill(tf.shape(seeds), _INFINITY), slots, seeds != NO_ROW)
        few = tf.minimum(tf.shape(best.indices)[1], tf.shape(seeds)[1])
        first = refined <= tf.minimum(-tf.nn.top_k(-refined, few).values[:, -1], limits)[:, None]
        best, limits = taking(first, best, limits)
        rest = ~first & (refined <= limits[:, None])
        return tf.cond(
            tf.reduce_any(rest), lambda: taking(rest, best, limits), lambda: (best, limits)
        )

    def _floors(self, limits: tf.Tensor) -> tf.Tensor:
        return tf.maximum(self._pass.floors(limits), PADDING / 2)

    def _refined(
        self,
        tiles: tf.Tensor,
        rows: tf.Tensor,
        queries: tf.Tensor,
        slots: tf.Tensor,
        limits: tf.Tensor,
    ) -> list[tf.Tensor]:
        """The queries and slots of those pairs that no tighter bound rules out."""
        if not self._pass.refines:
            return [queries, slots]
        near = self._pass.refine(tiles, rows, queries, slots) <= tf.gather(limits, queries)
        return keep(near, queries, slots)

    def _verify(self, queries: tf.Tensor, rows: tf.Tensor) -> Pairs:
        """The true distances of those pairs that have a row."""
        queries, rows = keep(rows != NO_ROW, queries, rows)
        return Pairs(queries, rows, self._measure(queries, rows))

    def _measure(self, queries: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        measure = functools.partial(brute_force.distances, self._metric)
        return of_pairs(measure, (self._queries, queries), (self._examples, rows), tf.float64)


def _of_lists(of_pairs: Any, blank: tf.Tensor, lists: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Applies a function of pairs to `[queries, count]` lists, where `mask` is true."""
    places = tf.where(mask)
    found = of_pairs(tf.cast(places[:, 0], tf.int32), tf.gather_nd(lists, places))
    return tf.tensor_scatter_nd_update(blank, places, found)


def _while_tiles_remain(step: Any, start: tuple[Any, ...]) -> Any:
    """Repeats `step` on a state whose first member is the tiles that are left."""
    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None] * part.shape.rank), start)
    return tf.while_loop(
        lambda tiles, *_: tf.size(tiles) > 0, step, start, shapes, parallel_iterations=1
    )
