"""Says which queries are to be scored against which tiles.

A *slot* is a place for a row in a filter, counted through its tiles in order. A *visit* is one
query's scores for some consecutive slots. The queries that visit the same slots go in *groups*,
each of which is one small matmul.
"""

from typing import NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn.search.selection import true_places


class Visits(NamedTuple):
    """Groups of visits, in the order of their slots."""

    starts: tf.Tensor  # [groups], the first slot
    queries: tf.Tensor  # [groups, size]; an empty place holds the number after the last query's
    period: tf.Tensor  # the places from one of a query's visits to its next; 0 if that varies
    length: tf.Tensor  # the slots in a visit
    each_round: tf.Tensor  # how many groups are scored at a time

    @classmethod
    def by_all(
        cls,
        starts: tf.Tensor,
        length: tf.Tensor,
        count: tf.Tensor,
        size: tf.Tensor,
        each_round: tf.Tensor,
    ) -> "Visits":
        """The visits of all of `count` queries to all the starts, in groups of `size`."""
        each = ceil_div(count, size)
        queries = tf.reshape(tf.minimum(tf.range(each * size), count), [each, size])
        repeated = tf.reshape(tf.tile(starts[:, None], [1, each]), [-1])
        queries = tf.tile(queries, [tf.size(starts), 1])
        return cls(repeated, queries, each * size, length, each_round)

    @classmethod
    def by_some(
        cls, wanted: tf.Tensor, length: tf.Tensor, size: tf.Tensor, each_round: tf.Tensor
    ) -> "Visits":
        """The visits that are true in `[tiles, queries]`, in groups of `size`."""
        tiles, queries = true_places(wanted)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(tiles), tiles, tf.shape(wanted)[0])
        groups = ceil_div(counts, size)
        empty_before = tf.cumsum(groups * size - counts, exclusive=True)
        places = tf.range(tf.size(tiles)) + tf.gather(empty_before, tiles)
        ends = tf.cumsum(groups)
        empty = tf.fill([ends[-1] * size], tf.shape(wanted)[1])
        queries = tf.tensor_scatter_nd_update(empty, places[:, None], queries)
        starts = tf.searchsorted(ends, tf.range(ends[-1]), side="right") * length
        return cls(starts, tf.reshape(queries, [-1, size]), tf.constant(0), length, each_round)

    def split(self) -> tuple["Visits", "Visits"]:
        """The next round, and the rest."""
        first, rest = (
            self._replace(starts=self.starts[some], queries=self.queries[some])
            for some in (slice(self.each_round), slice(self.each_round, None))
        )
        return first, rest

    def by_query(self, count: tf.Tensor) -> tf.Tensor:
        """`[count, most]` places of each query's visits, filled up with the one after the last."""
        queries, end = tf.reshape(self.queries, [-1]), tf.size(self.queries)

        def regular() -> tf.Tensor:
            firsts = (tf.range(count) - queries[0]) % self.period
            return tf.minimum(firsts[:, None] + tf.range(0, end, self.period), end)

        def by_sorting() -> tf.Tensor:
            places = true_places(queries < count)[0]
            places = tf.gather(places, tf.argsort(tf.gather(queries, places), stable=True))
            owners = tf.gather(queries, places)
            turns = tf.range(tf.size(owners)) - tf.searchsorted(owners, owners)
            none = tf.fill([count, tf.reduce_max(turns) + 1], end)
            return tf.tensor_scatter_nd_update(none, tf.stack([owners, turns], axis=1), places)

        return tf.cond(self.period > 0, regular, by_sorting)
