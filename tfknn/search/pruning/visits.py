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

    def split(self) -> tuple["Visits", "Visits"]:
        """The next round, and the rest."""
        first, rest = slice(self.each_round), slice(self.each_round, None)
        return tuple(Visits(self.starts[s], self.queries[s], *self[2:]) for s in (first, rest))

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


def by_all(starts: tf.Tensor, count: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The starts, queries and period with which all of `count` queries visit all the starts."""
    each = ceil_div(count, size)
    queries = tf.reshape(tf.minimum(tf.range(each * size), count), [each, size])
    repeated = tf.reshape(tf.tile(starts[:, None], [1, each]), [-1])
    return repeated, tf.tile(queries, [tf.size(starts), 1]), each * size


def by_some(wanted: tf.Tensor, length: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """As `by_all`, for the `[tiles, queries]` that are true."""
    tiles, queries = true_places(wanted)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(tiles), tiles, tf.shape(wanted)[0])
    groups = ceil_div(counts, size)
    empty_before = tf.cumsum(groups * size - counts, exclusive=True)
    places = tf.range(tf.size(tiles)) + tf.gather(empty_before, tiles)
    ends = tf.cumsum(groups)
    empty = tf.fill([ends[-1] * size], tf.shape(wanted)[1])
    queries = tf.tensor_scatter_nd_update(empty, places[:, None], queries)
    starts = tf.searchsorted(ends, tf.range(ends[-1]), side="right") * length
    return starts, tf.reshape(queries, [-1, size]), tf.constant(0)
