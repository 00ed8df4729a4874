"""Fits the frame and the bounds to a sample of the examples. A poor fit costs only time."""

import numpy as np
import tensorflow as tf

from tfknn.search.pruning.bounds import Bounds, Frame, L1Bounds, L2Bounds, WholeRows, unary_codes
from tfknn.search.pruning.space import Metric

_FEWEST_ROWS = 2048  # For fewer, a scan is quicker than the fit.
_SAMPLE_ROWS = 4096
_SAMPLE_ELEMENTS = 2**24
_POINT_WIDTHS = (16, 32, 64, 128, 192)
_L2_SKETCH_WIDTH = 224
_COSINE_SKETCH_WIDTH = 320  # Its exact distances cost more, so a tighter bound pays.
_COLUMNS_PER_GROUP = 6
_GROUP_COUNTS = (48, 256)
_INTERVALS = 8
_TRIAL_QUERIES = 64

# Rough costs in matmul multiply-adds: of one element of a scan, and of a gathered pair.
_SCAN_COST = 8
_GATHER_COST = 24
_PAIR_COST = 1000


def fit(metric: Metric, examples: tf.Tensor) -> tuple[Frame, Bounds | None]:
    """The frame for `[rows, columns]` examples, and the bounds likely to search them fastest."""
    row_count, columns = examples.shape
    size = min(row_count, _SAMPLE_ROWS, max(_SAMPLE_ELEMENTS // columns, 256))
    sample = tf.gather(examples, np.random.default_rng(0).choice(row_count, size, replace=False))
    frame = _fit_frame(metric, sample[:128])
    if row_count < _FEWEST_ROWS:
        return frame, None
    sample = _without_outliers(frame.place(metric, sample))
    choices = _l1_choices(sample) if metric.power == 1 else _l2_choices(metric, sample)
    return frame, _cheapest(metric, sample, choices)


def _fit_frame(metric: Metric, sample: tf.Tensor) -> Frame:
    rows = metric.prepare(sample, tf.float64).numpy()
    centre = np.sort(rows, axis=0)[len(rows) // 2]
    reaches = np.abs(rows - centre).max(axis=1)
    spread = np.median(reaches[reaches > 0]) if reaches.any() else 1.0
    exponent = 0 if 2**-16 < spread < 2**16 else np.clip(-np.frexp(spread)[1], -500, 500)
    single = sample.dtype != tf.float64 and not metric.unit_length
    dtype = tf.float32 if single and not exponent and np.abs(centre).max() < 2**60 else tf.float64
    return Frame(tf.constant(centre, dtype), tf.constant(2.0**exponent, tf.float64))


def _without_outliers(sample: tf.Tensor) -> tf.Tensor:
    sizes = tf.norm(sample, axis=1).numpy()
    return tf.gather(sample, np.flatnonzero(sizes <= 30 * np.quantile(sizes, 0.9)))


def _l2_choices(metric: Metric, sample: tf.Tensor) -> list[Bounds]:
    widths = [width for width in _POINT_WIDTHS if 2 * width <= sample.shape[1]]
    if not widths:
        return []
    basis = _principal_axes(
        sample, _COSINE_SKETCH_WIDTH if metric.unit_length else _L2_SKETCH_WIDTH
    )
    return [L2Bounds(basis, tf.constant(width - 3)) for width in widths]


def _l1_choices(sample: tf.Tensor) -> list[Bounds]:
    groups = _column_groups(sample)
    sketches = tf.matmul(sample, groups)
    low, high = np.sort(sketches, axis=0)[[len(sample) // 500, -1 - len(sample) // 500]]
    edges = np.linspace(low, high, _INTERVALS + 1, dtype=np.float32)
    edges = tf.constant(np.maximum.accumulate(edges))
    middles = tf.reduce_mean(tf.minimum(tf.maximum(sketches[:, None], edges[:-1]), edges[1:]), 0)
    basis = _principal_axes(unary_codes(sketches, edges, middles), _POINT_WIDTHS[-1])
    widths = sorted({min(width - 2, basis.shape[1]) for width in _POINT_WIDTHS})
    return [L1Bounds(groups, edges, middles, basis[:, :width]) for width in widths]


def _principal_axes(sample: tf.Tensor, width: int) -> tf.Tensor:
    """`[columns, width]` orthonormal axes, near the directions of most variance, best first."""
    centred = sample - tf.reduce_mean(sample, axis=0)
    centred = tf.math.divide_no_nan(centred, tf.reduce_max(tf.abs(centred)))
    width = min(width, sample.shape[1])
    axes = np.random.default_rng(0).standard_normal((sample.shape[1], width))
    for _ in range(3):
        along = tf.matmul(centred, axes.astype(np.float32))
        axes = np.linalg.qr(tf.matmul(centred, along, transpose_a=True).numpy().astype(float)).Q
    along = tf.matmul(centred, axes.astype(np.float32))
    turn = np.linalg.eigh(tf.matmul(along, along, transpose_a=True).numpy().astype(float))[1]
    return tf.constant(axes @ turn[:, ::-1], tf.float32)


def _column_groups(sample: tf.Tensor) -> tf.Tensor:
    """`[columns, groups]`: groups of columns that differ the same way between near rows.

    Such differences do not cancel when a group is summed. This is k-means on their directions.
    """
    columns = sample.shape[1]
    count = int(np.clip(columns // _COLUMNS_PER_GROUP, *_GROUP_COUNTS))
    if columns <= count:
        return tf.eye(columns)
    some = sample[: len(sample) // 2]
    nearest = tf.argmin(_squared_distances(some, sample), axis=1)
    differences = tf.transpose(some - tf.gather(sample, nearest))
    directions = tf.math.l2_normalize(differences, axis=1)
    # Start from the columns that differ most and are least like those already taken.
    weights, array = tf.norm(differences, ord=1, axis=1).numpy(), directions[:, :512].numpy()
    array /= np.linalg.norm(array, axis=1, keepdims=True) + 1e-30
    likeness, starts = np.zeros(columns), []
    for _ in range(count):
        starts.append(np.argmax(weights * (1 - likeness)))
        likeness = np.maximum(likeness, array @ array[starts[-1]])
    centres = tf.gather(directions, starts)
    for _ in range(4):
        groups = tf.one_hot(tf.argmax(tf.matmul(directions, centres, transpose_b=True), 1), count)
        centres = tf.math.l2_normalize(tf.matmul(groups, differences, transpose_a=True), axis=1)
    return groups


def _cheapest(metric: Metric, sample: tf.Tensor, choices: list[Bounds]) -> Bounds | None:
    """Tries each choice with a few of the sample's rows as queries, against no projection."""
    columns = sample.shape[1]
    best: Bounds | None
    best, least = (None, columns * _SCAN_COST) if metric.power == 1 else (WholeRows(), columns)
    if not choices:
        return best
    sample = sample[: _SAMPLE_ROWS // 2]

    def distances(rows: tf.Tensor) -> np.ndarray:
        if metric.power == 2:
            return _squared_distances(rows[:_TRIAL_QUERIES], rows).numpy()
        trials = tf.unstack(rows[:_TRIAL_QUERIES, None])
        found = np.concatenate([metric.between(query, rows[None]) for query in trials])
        np.fill_diagonal(found, np.inf)
        return found

    thresholds = distances(sample).min(axis=1, keepdims=True)
    verified = np.mean(distances(choices[0].summarise(sample).sketches) < thresholds)
    for bounds in choices:
        sketches, points, _, _ = bounds.summarise(sample)
        survivors = np.mean(_squared_distances(points[:_TRIAL_QUERIES], points) < thresholds)
        cost = points.shape[1] + survivors * (_PAIR_COST + sketches.shape[1] * _GATHER_COST)
        cost += min(survivors, verified) * columns * _GATHER_COST
        if cost < least:
            best, least = bounds, cost
    return best


def _squared_distances(first: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Rough `[first, rows]` distances from the first rows to all; infinite from a row to itself."""
    sizes = tf.reduce_sum(tf.square(rows), axis=1)
    found = sizes[: len(first), None] + tf.matmul(-2 * first, rows, transpose_b=True) + sizes
    return tf.linalg.set_diag(found, tf.fill([len(first)], np.inf))
