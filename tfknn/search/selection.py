"""Picks the k smallest by (distance, training index). Every merge of results goes through here."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import while_loop

# Fills a place that no example has taken yet. Its distance is infinite.
NO_ROW = tf.int32.max
# Pairs are merged in a table of about this many places at most.
_MERGE_PLACES = 2**16


class Neighbors(NamedTuple):
    """Distances and training indices, both `[queries, k]`, nearest first."""

    distances: tf.Tensor
    indices: tf.Tensor


class Pairs(NamedTuple):
    """Some pairs of a query and an example, in any order. Each member is `[pairs]`."""

    queries: tf.Tensor
    rows: tf.Tensor
    distances: tf.Tensor


def true_places(mask: tf.Tensor) -> list[tf.Tensor]:
    """The coordinates at which `mask` is true, one vector for each axis."""
    return tf.unstack(tf.cast(tf.where(mask), tf.int32), mask.shape.rank, axis=1)


def no_neighbors(queries: tf.Tensor, k: tf.Tensor) -> Neighbors:
    """`[queries, k]` places that any example beats."""
    far = tf.constant(float("inf"), tf.float64)
    return Neighbors(tf.fill([queries, k], far), tf.fill([queries, k], NO_ROW))


def nearest(candidates: Neighbors, k: tf.Tensor) -> Neighbors:
    """The k nearest of `[queries, candidates]` given in any order."""
    # top_k breaks ties by position, so the positions must first follow the training index.
    negated, by_index = tf.nn.top_k(-candidates.indices, tf.shape(candidates.indices)[1])
    closeness, places = tf.nn.top_k(-tf.gather(candidates.distances, by_index, batch_dims=1), k)
    return Neighbors(-closeness, -tf.gather(negated, places, batch_dims=1))


def merge(best: Neighbors, others: Neighbors) -> Neighbors:
    """Adds `[queries, any]` other rows to `best`."""
    joined = (tf.concat(parts, axis=1) for parts in zip(best, others, strict=True))
    return nearest(Neighbors(*joined), tf.shape(best.indices)[1])


def merge_pairs(best: Neighbors, pairs: Pairs) -> Neighbors:
    """Adds pairs of queries and other rows to `best`."""

    def nearer(best: Neighbors, pairs: Pairs, chosen: Any = True) -> Pairs:
        last_distance, last_row = (tf.gather(part[:, -1], pairs.queries) for part in best)
        tied_but_earlier = (pairs.distances == last_distance) & (pairs.rows < last_row)
        return Pairs(*keep(((pairs.distances < last_distance) | tied_but_earlier) & chosen, *pairs))

    def merge_some(best: Neighbors, pairs: Pairs) -> tuple[Neighbors, Pairs]:
        order = tf.argsort(pairs.queries)
        pairs = Pairs(*(tf.gather(part, order) for part in pairs))
        queries, lines, counts = tf.unique_with_counts(pairs.queries)
        ranks = tf.range(tf.size(lines)) - tf.gather(tf.cumsum(counts, exclusive=True), lines)
        widest = tf.maximum(_MERGE_PLACES // tf.size(queries), tf.shape(best.indices)[1])
        width = tf.minimum(tf.reduce_max(counts), widest)
        places = tf.stack([lines, tf.minimum(ranks, width)], axis=1)  # The last place is dropped.
        blank = zip(
            no_neighbors(tf.size(queries), width + 1), (pairs.distances, pairs.rows), strict=True
        )
        others = (tf.tensor_scatter_nd_update(b, places, new)[:, :-1] for b, new in blank)
        better = merge(Neighbors(*(tf.gather(part, queries) for part in best)), Neighbors(*others))
        best = updated(best, queries[:, None], better)
        return best, nearer(best, pairs, ranks >= width)

    start = (best, nearer(best, pairs))
    return while_loop(lambda _, pairs: tf.size(pairs.rows) > 0, merge_some, start)[0]


def updated(found: Neighbors, queries: tf.Tensor, others: Neighbors) -> Neighbors:
    """`found`, with other neighbours for the queries with these `[some, 1]` numbers."""
    parts = zip(found, others, strict=True)
    return Neighbors(*(tf.tensor_scatter_nd_update(old, queries, new) for old, new in parts))


def keep(mask: tf.Tensor, *parts: tf.Tensor) -> list[tf.Tensor]:
    """The entries of some vectors at which `mask` is true."""
    places = tf.where(mask)[:, 0]
    return [tf.gather(part, places) for part in parts]


def by_query(pairs: Pairs, queries: int) -> Neighbors:
    """Distinct pairs as `[queries, None]` RaggedTensors, nearest first."""
    query_indices, rows, distances = (part.numpy() for part in pairs)
    order = np.lexsort((rows, distances, query_indices))
    counts = np.bincount(query_indices, minlength=queries)
    ragged = (
        tf.RaggedTensor.from_row_lengths(x[order], counts, validate=False)
        for x in (distances, rows)
    )
    return Neighbors(*ragged)
