"""Steps for images. They learn nothing from the training set."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfknn._internal.pixels import image_shape
from tfknn.errors import InputError
from tfknn.features.step import Step, Training

_STEEPEST_SLANT = 1.0
_USUAL_WIDTH = 0.65  # Of upright ink, against its height.
_POOLING_WIDTH = 0.55  # The Gaussian's sigma, in strides.
_CONTRAST_WIDTH = 2.0  # The same, in pixels.
_CONTRAST_FLOOR = 0.3


class _ImageStep(Step):
    def fit(self, training: Training) -> dict[str, np.ndarray]:
        if image_shape(self.shape) is None:
            raise InputError(
                f"`deskew` and `gradient_stride` need images; the examples have shape {self.shape}"
            )
        return {}

    def _as_images(self, rows: tf.Tensor) -> tf.Tensor:
        """`[images, height, width, channels]`."""
        return tf.reshape(rows, [-1, *(image_shape(self.shape) or ())])


class Deskew(_ImageStep):
    """Deskewing by second moments, as in LeCun and others (1998)."""

    def __call__(self, rows: tf.Tensor, fitted: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return tf.reshape(deskew(self._as_images(rows)), tf.shape(rows))


class OrientedGradients(_ImageStep):
    """Histograms of oriented gradients (HOG; Dalal and Triggs, 2005), with Gaussian pooling."""

    def __call__(self, rows: tf.Tensor, fitted: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return gradients(self._as_images(rows), self.setting)


def deskew(images: tf.Tensor) -> tf.Tensor:
    """Stands each image's ink upright in the middle, and takes its width halfway to the usual."""
    _, height, width, _ = images.shape
    mass = tf.reduce_sum(tf.abs(images), axis=3)
    mass = tf.math.divide_no_nan(mass, tf.reduce_sum(mass, [1, 2], keepdims=True))

    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(mass * values, [1, 2], keepdims=True)

    rows = tf.range(height, dtype=tf.float64)[:, None]
    columns = tf.range(width, dtype=tf.float64)
    middle = mean(columns)
    down, across = rows - mean(rows), columns - middle
    tallness = mean(down * down) + 1e-6
    slant = tf.clip_by_value(mean(down * across) / tallness, -_STEEPEST_SLANT, _STEEPEST_SLANT)
    wideness = tf.sqrt(mean(tf.square(across - slant * down)) / tallness + 1e-6)
    step = tf.sqrt(wideness / _USUAL_WIDTH)
    sources = middle + step * (columns - (width - 1) / 2) + slant * down
    # Interpolate within each row. Two blank columns on either side stand for all that is outside.
    sources = tf.clip_by_value(sources, -1, width) + 2
    padded = tf.pad(images, [[0, 0], [0, 0], [2, 2], [0, 0]])
    left = tf.floor(sources)
    before, after = (tf.gather(padded, tf.cast(left, tf.int32) + n, batch_dims=2) for n in (0, 1))
    return before + (after - before) * (sources - left)[..., None]


def gradients(images: tf.Tensor, stride: int) -> tf.Tensor:
    """`[images, features]` of unit length: the gradient in 8 directions, pooled on a grid."""
    _, height, width, channels = images.shape
    # With the images on the last axis, a filter is two large matmuls.
    planes = tf.reshape(tf.transpose(images, [1, 2, 3, 0]), [height, width, -1])
    planes = tf.pad(planes, [[1, 1], [1, 1], [0, 0]])
    across, down = planes[:, 2:] - planes[:, :-2], planes[2:] - planes[:-2]
    across = across[:-2] + 2 * across[1:-1] + across[2:]  # Sobel's filter.
    down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]

    # Faint edges count for more where there are no strong ones near.
    strength = tf.sqrt(tf.square(across) + tf.square(down))
    nearby = _blur(strength, 1, _CONTRAST_WIDTH)
    gain = tf.math.reciprocal_no_nan(nearby + _CONTRAST_FLOOR * tf.reduce_max(nearby, [0, 1]))
    across, down = across * gain, down * gain

    # A gradient is the sum of one part along an axis and one along a diagonal.
    amounts = [
        across - tf.abs(down),
        -across - tf.abs(down),
        down - tf.abs(across),
        -down - tf.abs(across),
        *(2**0.5 * tf.minimum(x, y) for x in (across, -across) for y in (down, -down)),
    ]
    pooled = tf.stack([_blur(tf.nn.relu(a), stride, _POOLING_WIDTH * stride) for a in amounts])
    columns = gradient_columns((height, width, channels), stride)
    return tf.math.l2_normalize(tf.transpose(tf.reshape(tf.sqrt(pooled), [columns, -1])), axis=1)


def gradient_columns(shape: tuple[int, int, int], stride: int) -> int:
    """How many features `gradients` gives for an image of (height, width, channels)."""
    height, width, channels = shape
    return 8 * len(_grid(height, stride)) * len(_grid(width, stride)) * channels


def _blur(planes: tf.Tensor, stride: int, sigma: float) -> tf.Tensor:
    """Gaussian means of `[height, width, planes]` round every point of a grid."""
    height, width, _ = planes.shape
    vertical, horizontal = (_gaussian(size, stride, sigma) for size in (height, width))
    flat = tf.matmul(vertical, tf.reshape(planes, [height, -1]))
    return tf.matmul(horizontal, tf.reshape(flat, [len(vertical), width, tf.shape(planes)[2]]))


def _gaussian(size: int, stride: int, sigma: float) -> np.ndarray:
    distances = np.abs(_grid(size, stride)[:, None] - np.arange(size)) / sigma
    return np.exp(-(distances**2) / 2) * (distances < 5) / (sigma * np.sqrt(2 * np.pi))


def _grid(size: int, stride: int) -> np.ndarray:
    count = max(size // stride, 1)
    return (size - 1) / 2 + stride * (np.arange(count) - (count - 1) / 2)
