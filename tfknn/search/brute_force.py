"""Nearest neighbours as in the tutorial: the distance to every example, then `top_k`.

Small sets are searched by this alone. On large ones a filter rules rows out first, and
`distances` measures those that are left.
"""

import tensorflow as tf

from tfknn.metrics import Metric
from tfknn.search.selection import Neighbors


def distances(metric: Metric, queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
    """From prepared `[queries, columns]` to `[queries or 1, rows, columns]`: `[queries, rows]`.

    For L1, `between` is `tf.reduce_sum(tf.abs(tf.subtract(examples, queries)), axis=-1)`.
    """
    return metric.between(tf.expand_dims(queries, 1), examples)


def search(metric: Metric, queries: tf.Tensor, examples: tf.Tensor, k: tf.Tensor) -> Neighbors:
    """The k nearest of `[rows, columns]` examples for each of the prepared queries."""
    found = distances(metric, queries, tf.expand_dims(examples, 0))
    closeness, indices = tf.nn.top_k(-found, k)  # Of equal values, it takes the lowest index.
    return Neighbors(-closeness, indices)
