"""Picks the k smallest by (distance, training index). Every merge of results goes through here."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

# Fills a place that no example has taken yet. Its distance is infinite.
NO_ROW = tf.int32.max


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


def merge_pairs(
    best: Neighbors, owners: tf.Tensor, rows: tf.Tensor, distances: tf.Tensor
) -> Neighbors:
    """Adds `[pairs]` of (query, training row) to `best`."""
    queries, k = tf.unstack(tf.shape(best.indices), 2)
    order = tf.argsort(owners)
    owners, rows, distances = (tf.gather(part, order) for part in (owners, rows, distances))
    counts = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, queries)
    ranks = tf.range(tf.size(owners)) - tf.gather(tf.cumsum(counts, exclusive=True), owners)
    places = tf.stack([owners, ranks], axis=1)
    blank = no_neighbors(queries, tf.maximum(tf.reduce_max(counts), 0))
    joined = [
        tf.concat([old, tf.tensor_scatter_nd_update(empty, places, new)], axis=1)
        for old, empty, new in zip(best, blank, (distances, rows), strict=True)
    ]
    return nearest(Neighbors(*joined), k)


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
