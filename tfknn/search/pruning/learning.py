"""Learns, from a sample of placed rows, the projections that the bounds use."""

import numpy as np
import tensorflow as tf

_GROUPING_PAIRS = 2048


def without_outliers(sample: tf.Tensor) -> tf.Tensor:
    """The rows that are not far longer than most."""
    sizes = tf.math.reduce_euclidean_norm(sample, axis=1).numpy()
    return tf.gather(sample, np.flatnonzero(sizes <= 30 * np.quantile(sizes, 0.9)))


def squared_distances(queries: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Rough `[queries, rows]` squared distances."""
    ours, theirs = (tf.math.reduce_euclidean_norm(each, axis=1) ** 2 for each in (queries, rows))
    return ours[:, None] + tf.matmul(-2 * queries, rows, transpose_b=True) + theirs


def principal_axes(sample: tf.Tensor, width: int, rounds: int = 2) -> tf.Tensor:
    """`[columns, width]` orthonormal axes, near the directions of most variance, best first.

    This is randomised PCA (Halko, Martinsson and Tropp, 2011).
    """
    centred = sample - tf.reduce_mean(sample, axis=0)
    centred = tf.math.divide_no_nan(centred, tf.reduce_max(tf.abs(centred)))
    width = min(width, sample.shape[1])
    axes = np.random.default_rng(0).standard_normal((sample.shape[1], width))
    for _ in range(rounds):
        along = tf.matmul(centred, axes.astype(np.float32))
        turned = tf.cast(tf.matmul(centred, along, transpose_a=True), tf.float64)
        axes = tf.linalg.qr(turned).q.numpy()
    along = tf.matmul(centred, axes.astype(np.float32))
    turn = tf.linalg.eigh(tf.cast(tf.matmul(along, along, transpose_a=True), tf.float64))[1]
    return tf.cast(tf.matmul(axes, turn[:, ::-1]), tf.float32)


class Grouping:
    """Finds groups of columns that differ the same way, or the opposite way, between near rows.

    With the right signs, such differences do not cancel when a group is summed. This is k-means on
    their directions.
    """

    def __init__(self, sample: tf.Tensor) -> None:
        some = sample[:_GROUPING_PAIRS]
        distances = squared_distances(some, sample)
        nearest = tf.argmin(tf.linalg.set_diag(distances, tf.fill([len(some)], np.inf)), axis=1)
        self._differences = tf.transpose(some - tf.gather(sample, nearest))
        self._directions = tf.math.l2_normalize(self._differences, axis=1)
        self._weights = tf.norm(self._differences, ord=1, axis=1).numpy()
        self._likeness, self._starts = np.zeros(len(self._weights)), list[int]()

    def groups(self, count: int) -> tf.Tensor:
        """`[columns, groups]`, with a single 1 or -1 in each row."""
        if len(self._weights) <= count:
            return tf.eye(len(self._weights))
        directions = np.asarray(memoryview(self._directions))
        # Start from the columns that differ most and are least like those already taken.
        while len(self._starts) < count:
            self._starts.append(start := int(np.argmax(self._weights * (1 - self._likeness))))
            likeness = np.einsum("cp,p->c", directions, directions[start])
            self._likeness = np.maximum(self._likeness, np.abs(likeness))
        centres = tf.gather(self._directions, self._starts[:count])
        for _ in range(4):
            likeness = tf.matmul(self._directions, centres, transpose_b=True)
            signs = tf.where(likeness < 0, -1.0, 1.0)
            groups = tf.one_hot(tf.argmax(tf.abs(likeness), axis=1), count) * signs
            sums = tf.matmul(groups, self._differences, transpose_a=True)
            centres = tf.math.l2_normalize(sums, axis=1)
        return groups
