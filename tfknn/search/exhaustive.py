"""Runs brute force a chunk at a time, so that its memory is bounded whatever the sizes."""

from collections.abc import Callable

import tensorflow as tf

from tfknn._internal.loops import map_chunks
from tfknn.metrics import Metric
from tfknn.search import brute_force
from tfknn.search.selection import Neighbors, Pairs, nearest, true_places

# Elementwise ops are fastest on chunks that stay in a core's cache.
CHUNK_ELEMENTS = 2**17


def search(metric: Metric, queries: tf.Tensor, examples: tf.Tensor, k: tf.Tensor) -> Neighbors:
    """As `brute_force.search`, for queries that are not yet prepared."""
    rows, queries = tf.shape(examples)[0], metric.prepare(queries, examples.dtype)
    chunk_rows = tf.maximum(CHUNK_ELEMENTS // tf.shape(examples)[1], 4 * k)

    def of_queries(some: slice) -> Neighbors:
        def of_rows(chunk: slice) -> Neighbors:
            start = tf.maximum(tf.minimum(chunk.start, rows - k), 0)  # The last one needs k too.
            found = brute_force.search(metric, queries[some], examples[start : chunk.stop], k)
            indices = found.indices + start
            repeated = indices < chunk.start
            far = tf.constant(float("inf"), tf.float64)
            return Neighbors(*map(tf.transpose, (tf.where(repeated, far, found[0]), indices)))

        return nearest(Neighbors(*map(tf.transpose, map_chunks(of_rows, rows, chunk_rows))), k)

    chunk_elements = tf.minimum(chunk_rows, rows) * tf.shape(examples)[1]
    return map_chunks(of_queries, tf.shape(queries)[0], _at_least_1(chunk_elements))


def within(metric: Metric, queries: tf.Tensor, examples: tf.Tensor, radius: tf.Tensor) -> Pairs:
    """Every pair of a query and an example that are at most `radius` apart."""
    chunk_rows, queries = _at_least_1(tf.size(queries)), metric.prepare(queries, examples.dtype)

    def of_rows(chunk: slice) -> Pairs:
        found = brute_force.distances(metric, queries, examples[chunk][None])
        near = found <= radius
        query_indices, rows = true_places(near)
        return Pairs(query_indices, rows + chunk.start, tf.boolean_mask(found, near))

    return map_chunks(of_rows, tf.shape(examples)[0], chunk_rows)


def of_pairs(
    measure: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    queries: tuple[tf.Tensor, tf.Tensor],
    examples: tuple[tf.Tensor, tf.Tensor],
    dtype: tf.DType,
) -> tf.Tensor:
    """Measures some pairs of rows. Each side is a table and `[pairs]` row numbers in it.

    `measure` takes `[pairs, columns]` and `[pairs, 1, columns]`, as `brute_force.distances` does.
    """

    def of_chunk(chunk: slice) -> tf.Tensor:
        ours = tf.gather(queries[0], queries[1][chunk])
        with tf.control_dependencies([ours]):  # Else another core takes one of the two gathers.
            theirs = tf.gather(examples[0], examples[1][chunk, None])
        return tf.reshape(measure(ours, theirs), [-1])

    size = 2 * _at_least_1(tf.shape(examples[0])[1])  # Gathers gain little from the cache.
    return map_chunks(of_chunk, tf.size(examples[1]), size, dtype)


def _at_least_1(elements_each: tf.Tensor) -> tf.Tensor:
    return tf.maximum(CHUNK_ELEMENTS // tf.maximum(elements_each, 1), 1)
