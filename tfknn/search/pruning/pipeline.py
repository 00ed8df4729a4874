"""The search of a batch of queries through any filter: filter, threshold, verify, select.

The visits are taken a round at a time:

1. Filter: a kernel scores every row that the round visits, by a lower bound of its distance.
2. Threshold: brute force measures the best-scored rows, the *seeds*. The k-th distance so far is
   a threshold that no neighbour is beyond.
3. Verify: brute force measures the other rows whose bounds are within it, the *survivors*.
4. Select: the k nearest so far are kept. A query visits no tile that lies beyond its threshold.
"""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.loops import while_loop
from tfknn.metrics import Metric
from tfknn.search import brute_force
from tfknn.search.exhaustive import of_pairs
from tfknn.search.pruning.scan import Scan
from tfknn.search.pruning.scores import PADDING, Scores
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.pruning.visits import Visits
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


def search_one(
    metric: Metric, filter: Tiled, examples: tf.Tensor, query: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    """As `search` for a batch of one, in far fewer ops. It needs `routes.one_round_suits`."""
    with tf.device(_DEVICE):
        return _Batch(metric, filter, examples, query).search_one(k)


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


class _Found(NamedTuple):
    """What a batch's rounds have found so far."""

    best: Neighbors
    limits: tf.Tensor  # [queries], on the bounds of nearer rows; minus infinity for one given up
    survivors: tf.Tensor  # [queries], how many it has had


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

        def search_round(pending: Visits, complete: tf.Tensor, found: _Found) -> tuple[Any, ...]:
            visits, pending = pending.split()
            found = self._with_round(found, self._pass.score(visits), seed_count)
            pending, complete = tf.cond(
                complete | (tf.size(pending.starts) > 0),
                lambda: (pending, complete),
                lambda: (self._pass.route.within(found.limits), tf.constant(True)),
            )
            return pending, complete, found

        no_limits, none_seen = tf.fill([self._size], _INFINITY), tf.zeros([self._size], tf.int32)
        start = (
            *self._pass.route.first(k),
            _Found(no_neighbors(self._size, k), no_limits, none_seen),
        )
        best, limits, _ = _while_visits_remain(search_round, start)[-1]
        return best._replace(indices=tf.where(limits[:, None] == -_INFINITY, NO_ROW, best.indices))

    def search_one(self, k: tf.Tensor) -> Neighbors:
        visits = self._pass.route.to_all(k)
        scores = self._pass.score(visits)

        def nearest_of(pairs: Pairs) -> Neighbors:
            return merge(no_neighbors(1, k), Neighbors(pairs.distances[None], pairs.rows[None]))

        seeds = scores.at_least(scores.peak(self._pass.spare_seeds + 2 * k))[:2]
        limits = self._pass.limits(nearest_of(self._measured(*seeds)).distances[:, -1])
        # The seeds are among the survivors. Measuring them again costs less than leaving them out.
        queries, slots, _ = scores.at_least(self._floors(limits))
        return nearest_of(self._verify(queries, slots, limits))

    def within(self, radius: tf.Tensor, most: tf.Tensor) -> Pairs:
        limits = self._pass.limits(tf.fill([self._size], radius))
        floors = self._floors(limits)

        def search_round(pending: Visits, found: Pairs) -> tuple[Any, ...]:
            visits, pending = pending.split()
            queries, slots, _ = self._pass.score(visits).at_least(floors)
            pairs = self._verify(queries, slots, limits)
            pairs = Pairs(*keep(pairs.distances <= radius, *pairs))
            found = Pairs(*(tf.concat(parts, 0) for parts in zip(found, pairs, strict=True)))
            wanted = tf.where(tf.size(found.rows) > most, 0, tf.size(pending.starts))
            return pending._replace(starts=pending.starts[:wanted]), found

        none = Pairs(*(tf.zeros([0], dtype) for dtype in (tf.int32, tf.int32, tf.float64)))
        return _while_visits_remain(search_round, (self._pass.route.within(limits), none))[1]

    def _with_round(self, found: _Found, scores: Scores, seed_count: tf.Tensor) -> _Found:
        """Takes a round's seeds in, if so many rows pass that they pay, and then its survivors."""
        floors, unbounded = self._floors(found.limits), tf.reduce_max(found.limits) == _INFINITY
        passing = tf.cond(
            unbounded, lambda: tf.zeros([0, 3], tf.int32), lambda: scores.blocks_at_least(floors)
        )
        seeded = unbounded | (tf.shape(passing)[0] > 2 * seed_count * self._size)

        def with_seeds() -> tuple[Any, ...]:
            highest, slots = scores.highest(self._size, seed_count)
            best, limits = self._with_seeds(found.best, found.limits, highest, slots)
            # Where even the last seed is under the floor, so are all the other rows.
            last, higher = highest[:, -1], self._floors(limits)
            higher = tf.where(last >= higher, higher, _INFINITY)
            return best, limits, higher, scores.blocks_at_least(higher), last, slots[:, -1]

        def without_seeds() -> tuple[Any, ...]:
            no_last = tf.fill([self._size], _INFINITY), tf.fill([self._size], -1)
            return found.best, found.limits, floors, passing, *no_last

        best, limits, floors, passing, last_score, last_slot = tf.cond(
            seeded, with_seeds, without_seeds
        )

        def with_survivors() -> _Found:
            queries, slots, their_scores = scores.at_least(floors, passing)
            survivors = found.survivors + tf.math.bincount(queries, minlength=self._size)
            hopeless = self._pass.hopeless(survivors)

            def the_rest() -> list[tf.Tensor]:
                ours, last = their_scores(), tf.gather(last_score, queries)
                later = (ours < last) | ((ours == last) & (slots > tf.gather(last_slot, queries)))
                return keep(later & ~tf.gather(hopeless, queries), queries, slots)

            left = tf.cond(seeded | tf.reduce_any(hopeless), the_rest, lambda: [queries, slots])
            better = merge_pairs(best, self._verify(left[0], left[1], limits))
            tighter = self._tightened(limits, better)
            return _Found(better, tf.where(hopeless, -_INFINITY, tighter), survivors)

        return tf.cond(
            tf.size(passing) > 0, with_survivors, lambda: _Found(best, limits, found.survivors)
        )

    def _with_seeds(
        self, best: Neighbors, limits: tf.Tensor, scores: tf.Tensor, slots: tf.Tensor
    ) -> tuple[Neighbors, tf.Tensor]:
        """The neighbours and the limits, once `[queries, count]` seeds are taken in."""
        seeds = tf.where(scores >= self._floors(limits)[:, None], self._pass.rows(slots), NO_ROW)

        def taking(chosen: Any, best: Neighbors, limits: tf.Tensor) -> tuple[Neighbors, tf.Tensor]:
            rows = tf.where(chosen, seeds, NO_ROW)
            far = no_neighbors(self._size, tf.shape(rows)[1]).distances
            best = merge(best, Neighbors(_of_lists(self._measure, far, rows, rows != NO_ROW), rows))
            return best, self._tightened(limits, best)

        if not self._pass.refines:
            return taking(True, best, limits)
        # Those with the best tighter bounds go first, and then rule most of the others out.
        far = tf.fill(tf.shape(seeds), _INFINITY)
        refined = _of_lists(self._pass.refine, far, slots, seeds != NO_ROW)
        few = tf.minimum(tf.shape(best.indices)[1], tf.shape(seeds)[1])
        first = refined <= tf.minimum(-tf.nn.top_k(-refined, few).values[:, -1], limits)[:, None]
        best, limits = taking(first, best, limits)
        rest = ~first & (refined <= limits[:, None])
        return tf.cond(
            tf.reduce_any(rest), lambda: taking(rest, best, limits), lambda: (best, limits)
        )

    def _tightened(self, limits: tf.Tensor, best: Neighbors) -> tf.Tensor:
        return tf.minimum(limits, self._pass.limits(best.distances[:, -1]))

    def _floors(self, limits: tf.Tensor) -> tf.Tensor:
        return tf.maximum(self._pass.floors(limits), PADDING / 2)

    def _verify(self, queries: tf.Tensor, slots: tf.Tensor, limits: tf.Tensor) -> Pairs:
        """The true distances of those pairs that no tighter bound rules out."""
        if self._pass.refines:
            near = self._pass.refine(queries, slots) <= tf.gather(limits, queries)
            queries, slots = keep(near, queries, slots)
        return self._measured(queries, slots)

    def _measured(self, queries: tf.Tensor, slots: tf.Tensor) -> Pairs:
        rows = self._pass.rows(slots)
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


def _while_visits_remain(step: Any, start: tuple[Any, ...]) -> Any:
    """Repeats `step` on a state whose first member is the visits that are left."""
    return while_loop(lambda visits, *_: tf.size(visits.starts) > 0, step, start)
