"""Linear steps, which are fitted to the training rows in closed form."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError
from tfknn.features.step import Step, Training

_ENTROPY_BINS = 8
_WIDEST_PROJECTED = 8192
_WHITENING = 0.5  # 1 would make the spread within a class the same in all directions.
_DISCRIMINANT_SHARE = 0.4  # Their total variance, against that of the components.


class _Linear(Step):
    """Subtracts an `offset`, then multiplies by a `factor`: a scale for each column or a matrix."""

    def __call__(self, rows: tf.Tensor, fitted: Mapping[str, tf.Tensor]) -> tf.Tensor:
        centred, factor = rows - fitted["offset"], fitted["factor"]
        return centred * factor if factor.shape.rank == 1 else centred @ factor


class Standardize(_Linear):
    """Gives each column mean 0 and variance 1. A constant column keeps its scale."""

    elementwise = True

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        origin = next(training.chunks())[0][0]  # From here, a constant column's mean is exact.
        mean = origin + _mean_of(training, lambda values: values - origin)
        # In units of a power of two near the range, squares cannot underflow.
        unit = np.ldexp(1.0, np.frexp(_range(training)[1])[1])
        deviation = unit * np.sqrt(_mean_of(training, lambda values: ((values - mean) / unit) ** 2))
        varies = deviation > np.maximum(1e-14 * np.abs(mean), np.finfo(float).tiny)
        return {"offset": mean, "factor": 1 / np.where(varies, deviation, 1)}


class EntropyWeights(_Linear):
    """Weights each column's term of the distance by its mutual information with the class."""

    uses_labels = True
    elementwise = True

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        low, span = _range(training)
        if not len(low):
            raise InputError("`entropy_weights` weights numeric columns, and there are none")
        counts = np.zeros((len(low), _ENTROPY_BINS, training.class_count))
        for values, classes in training.chunks():
            bins = ((values - low) * (_ENTROPY_BINS / np.where(span > 0, span, 1))).astype(np.int64)
            cells = np.arange(len(low)) * _ENTROPY_BINS + np.minimum(bins, _ENTROPY_BINS - 1)
            cells = cells * training.class_count + classes[:, None]
            counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
        gain = _entropy(counts.sum(1)) + _entropy(counts.sum(2)) - _entropy(counts)
        gain = np.where(gain > 1e-12, gain, 0)
        weights = gain / gain.mean() if gain.any() else np.ones_like(gain)
        return {"offset": np.zeros_like(low), "factor": weights ** (1 / training.power)}


class Projection(_Linear):
    """PCA, partly whitened within classes, with the directions of LDA (Fisher, 1936) appended."""

    uses_labels = True

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        components = self.setting
        mean, total, between = _covariances(training, components)
        axes = np.linalg.eigh(total)[1][:, ::-1][:, :components]
        total, between = axes.T @ total @ axes, axes.T @ between @ axes
        spreads, rotation = np.linalg.eigh(total - between)
        spreads = np.maximum(spreads, 1e-4 * np.trace(total) / components + 1e-200)
        whitening = rotation / np.sqrt(spreads)
        discriminants = np.linalg.eigh(whitening.T @ between @ whitening)[1][:, ::-1]

        def with_variance(directions: np.ndarray, variance: float) -> np.ndarray:
            now = np.sum(directions * (total @ directions))
            return directions * np.sqrt(variance / now) if now > 0 else directions

        lda = whitening @ discriminants[:, : training.class_count - 1]
        pca = rotation / spreads ** (_WHITENING / 2)
        directions = np.hstack([with_variance(pca, 1), with_variance(lda, _DISCRIMINANT_SHARE)])
        return {"offset": mean, "factor": axes @ directions}


def _covariances(training: Training, components: int) -> tuple[np.ndarray, ...]:
    """The mean, the covariance of the rows, and that of their classes' means."""
    # Near enough to the mean to keep the sums accurate.
    origin = next(training.chunks())[0].mean(axis=0)
    columns, class_count = len(origin), training.class_count
    if not components <= columns <= _WIDEST_PROJECTED:
        raise InputError(
            f"`components` needs from {components} to {_WIDEST_PROJECTED} numeric columns to "
            f"project; got {columns}"
        )
    products, sums = np.zeros((columns, columns)), np.zeros((class_count, columns))
    counts = np.zeros(class_count)
    for values, classes in training.chunks():
        values = values - origin
        products += values.T @ values
        sums += tf.math.unsorted_segment_sum(values, classes, class_count).numpy()
        counts += np.bincount(classes, minlength=class_count)
    mean = sums.sum(axis=0) / counts.sum()
    between = (sums.T / np.maximum(counts, 1)) @ sums
    return origin + mean, *(m / counts.sum() - np.outer(mean, mean) for m in (products, between))


def _range(training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least value, and how far its greatest is from that."""
    lows, highs = zip(*((v.min(0), v.max(0)) for v, _ in training.chunks()), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0) - np.min(lows, axis=0)


def _mean_of(training: Training, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    count, total = 0, np.zeros(())
    for values, _ in training.chunks():
        count, total = count + len(values), total + function(values).sum(axis=0)
    return total / count


def _entropy(counts: np.ndarray) -> np.ndarray:
    """The entropy of each column's `[columns, ...]` counts."""
    shares = counts.reshape(len(counts), -1) / counts[0].sum()
    return -np.sum(shares * np.log(np.where(shares > 0, shares, 1)), axis=1)
