"""Finds the few high scores among very many, by looking at blocks of them first."""

from collections.abc import Callable

import tensorflow as tf

from tfknn.search.pruning.visits import Visits
from tfknn.search.selection import true_places

BLOCK = 32
# The score of a slot that only fills up a tile. No real score or floor is as low.
PADDING = -(2.0**126)


class Scores:
    """A kernel's scores for some visits, where higher is nearer.

    Args:
        visits: those that were scored.
        scores: `[groups, size, slots]`, which may go on past the groups of `visits`.
        peaks: `[groups, size, blocks]` in float32, the highest score of each block of slots.
    """

    def __init__(self, visits: Visits, scores: tf.Tensor, peaks: tf.Tensor | None = None) -> None:
        self._visits, self._blocks = visits, tf.reshape(scores, [-1, BLOCK])
        groups, self._size, slots = tf.unstack(tf.shape(scores), 3)
        self._each = slots // BLOCK
        if peaks is None:
            peaks = tf.reduce_max(self._blocks, axis=1)
            peaks = tf.reshape(peaks, [groups, self._size, self._each])
        self._peaks = peaks

    def blocks_at_least(self, floors: tf.Tensor) -> tf.Tensor:
        """`[some, 3]`: the group, block and member wherever a peak reaches its query's floor.

        They come block by block, so that queries which need the same rows find them in the cache.
        """
        floors = tf.pad(floors, [[0, 1]], constant_values=float("inf"))
        passing = self._peaks >= tf.gather(floors, self._visits.queries)[..., None]
        return tf.cast(tf.where(tf.transpose(passing, [0, 2, 1])), tf.int32)

    def highest(self, queries: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each query's best scores and their slots, `[queries, count]`. Ties go to lower slots.

        A query with fewer scores gets `PADDING` for the rest.
        """
        visits = self._visits.by_query(queries)
        peaks = tf.reshape(self._peaks, [-1, self._each])
        peaks = tf.gather(tf.pad(peaks, [[0, 1], [0, 0]], constant_values=PADDING), visits)
        peaks = tf.reshape(peaks, [queries, -1])
        searched = tf.minimum(count, tf.shape(peaks)[1])
        blocks = -tf.nn.top_k(-tf.nn.top_k(peaks, searched, sorted=False).indices, searched).values
        peaks, turns = tf.gather(peaks, blocks, batch_dims=1), blocks // self._each
        visits = tf.gather(visits, turns, batch_dims=1)
        visits, blocks = tf.where(peaks > PADDING, visits, 0), blocks - turns * self._each
        scores = tf.reshape(
            tf.minimum(self._gather(visits, blocks), peaks[..., None]), [queries, -1]
        )
        # top_k is far quicker if the scores that cannot be among the best are all the same.
        least = tf.where(searched == count, tf.reduce_min(peaks, 1, keepdims=True), PADDING)
        scores = tf.where(scores >= least, scores, PADDING)
        scores, places = tf.nn.top_k(scores, tf.minimum(count, searched * BLOCK))
        starts = tf.gather(self._visits.starts, visits // self._size) + blocks * BLOCK
        return scores, tf.gather(starts, places // BLOCK, batch_dims=1) + places % BLOCK

    def peak(self, rank: tf.Tensor) -> tf.Tensor:
        """`[1]`: a score that this many blocks reach, or all of them."""
        peaks = tf.reshape(self._peaks, [1, -1])
        rank = tf.minimum(rank, tf.size(peaks))
        return tf.raw_ops.NthElement(input=peaks, n=rank - 1, reverse=True)

    def at_least(
        self, floors: tf.Tensor, passing: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, Callable[[], tf.Tensor]]:
        """The queries and slots of the pairs that reach their floors, and a call for their scores.

        `passing` is `blocks_at_least(floors)`, where that is known.
        """
        passing = self.blocks_at_least(floors) if passing is None else passing
        groups, blocks, members = tf.unstack(passing, 3, axis=1)
        visits = groups * self._size + members
        queries = tf.gather(tf.reshape(self._visits.queries, [-1]), visits)
        scores = self._gather(visits, blocks)
        hits, lanes = true_places(scores >= tf.gather(floors, queries)[:, None])
        slots = tf.gather(tf.gather(self._visits.starts, groups) + blocks * BLOCK, hits) + lanes
        flat = tf.reshape(scores, [-1])
        return tf.gather(queries, hits), slots, lambda: tf.gather(flat, hits * BLOCK + lanes)

    def _gather(self, visits: tf.Tensor, blocks: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self._blocks, visits * self._each + blocks), tf.float32)
