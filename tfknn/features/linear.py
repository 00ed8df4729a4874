"""Linear maps that are fitted to the training rows in closed form."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError

# Starts a new pass over batches of `[rows, columns]` values and their `[rows]` class numbers.
Passes = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]

_ENTROPY_BINS = 8
_WIDEST_PROJECTED = 8192
_WHITENING = 0.5  # 1 would make the spread within a class the same in all directions.
_DISCRIMINANT_SHARE = 0.4  # Their total variance, against that of the components.


class Linear(tf.Module):
    """Subtracts an offset, then multiplies by a scale for each column or by a matrix."""

    def __init__(self, offset: np.ndarray, factor: np.ndarray) -> None:
        super().__init__()
        self.offset = tf.Variable(offset, dtype=tf.float64, trainable=False)
        self.factor = tf.Variable(factor, dtype=tf.float64, trainable=False)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        centred = rows - self.offset
        return centred * self.factor if self.factor.shape.rank == 1 else centred @ self.factor


def standardizer(passes: Passes) -> Linear:
    """Gives each column mean 0 and variance 1. A constant column keeps its scale."""
    origin = next(passes())[0][0]  # Measured from here, a constant column's mean is exact.
    mean = origin + _mean_of(passes, lambda values: values - origin)
    deviation = np.sqrt(_mean_of(passes, lambda values: (values - mean) ** 2))
    return Linear(mean, 1 / np.where(deviation > 1e-14 * np.abs(mean), deviation, 1))


def entropy_weights(passes: Passes, class_count: int, power: int) -> Linear:
    """Weights each column's term of the distance by its mutual information with the class."""
    lows, highs = zip(*((values.min(0), values.max(0)) for values, _ in passes()), strict=True)
    low, span = np.min(lows, axis=0), np.max(highs, axis=0) - np.min(lows, axis=0)
    counts = np.zeros((len(low), _ENTROPY_BINS, class_count))
    for values, classes in passes():
        bins = ((values - low) * (_ENTROPY_BINS / np.where(span > 0, span, 1))).astype(np.int64)
        cells = np.arange(len(low)) * _ENTROPY_BINS + np.minimum(bins, _ENTROPY_BINS - 1)
        cells = cells * class_count + classes[:, None]
        counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
    gain = _entropy(counts.sum(1)) + _entropy(counts.sum(2)) - _entropy(counts)
    gain = np.where(gain > 1e-12, gain, 0)
    weights = gain / gain.mean() if gain.any() else np.ones_like(gain)
    return Linear(np.zeros_like(low), weights ** (1 / power))


def projection(passes: Passes, class_count: int, components: int) -> Linear:
    """Principal components, partly whitened within classes, then Fisher's discriminants."""
    mean, total, between = _covariances(passes, class_count, components)
    axes = np.linalg.eigh(total)[1][:, ::-1][:, :components]
    total, between = axes.T @ total @ axes, axes.T @ between @ axes
    spreads, turn = np.linalg.eigh(total - between)
    spreads = np.maximum(spreads, 1e-4 * np.trace(total) / components + 1e-200)
    white = turn / np.sqrt(spreads)
    separating = np.linalg.eigh(white.T @ between @ white)[1][:, ::-1][:, : class_count - 1]

    def with_variance(directions: np.ndarray, variance: float) -> np.ndarray:
        now = np.sum(directions * (total @ directions))
        return directions * np.sqrt(variance / now) if now > 0 else directions

    parts = [
        with_variance(turn / spreads ** (_WHITENING / 2), 1),
        with_variance(white @ separating, _DISCRIMINANT_SHARE),
    ]
    return Linear(mean, axes @ np.hstack(parts))


def _covariances(passes: Passes, class_count: int, components: int) -> tuple[np.ndarray, ...]:
    """The mean, the covariance of the rows, and that of their classes' means."""
    origin = next(passes())[0].mean(axis=0)  # Near enough to the mean to keep the sums accurate.
    columns = len(origin)
    if not components <= columns <= _WIDEST_PROJECTED:
        raise InputError(
            f"components needs from {components} to {_WIDEST_PROJECTED} columns to project; "
            f"got {columns}"
        )
    products, sums = np.zeros((columns, columns)), np.zeros((class_count, columns))
    counts = np.zeros(class_count)
    for values, classes in passes():
        values = values - origin
        products += values.T @ values
        sums += tf.math.unsorted_segment_sum(values, classes, class_count).numpy()
        counts += np.bincount(classes, minlength=class_count)
    mean = sums.sum(axis=0) / counts.sum()
    between = (sums.T / np.maximum(counts, 1)) @ sums
    return origin + mean, *(m / counts.sum() - np.outer(mean, mean) for m in (products, between))


def _mean_of(passes: Passes, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    count, total = 0, np.zeros(())
    for values, _ in passes():
        count, total = count + len(values), total + function(values).sum(axis=0)
    return total / count


def _entropy(counts: np.ndarray) -> np.ndarray:
    """The entropy of each column's `[columns, ...]` counts."""
    shares = counts.reshape(len(counts), -1) / counts[0].sum()
    return -np.sum(shares * np.log(np.where(shares > 0, shares, 1)), axis=1)
