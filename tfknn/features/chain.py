"""Chains the chosen transforms into one graph."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfknn._internal.examples import Examples
from tfknn._internal.loops import map_chunks_on_all_cores
from tfknn._internal.pixels import image_shape
from tfknn.errors import InputError
from tfknn.features import images, linear
from tfknn.options import FeatureOptions

_PIECE_ELEMENTS = 2**16


class Features(tf.Module):
    """Maps `[rows, columns]` to float32 `[rows, features]`, in float64 with one rounding."""

    def __init__(
        self, options: FeatureOptions, shape: tuple[int, ...], maps: Sequence[linear.Linear] = ()
    ) -> None:
        super().__init__()
        self.options, self.maps = options, list(maps)
        self._image_shape = image_shape(shape) or ()
        self._columns = int(np.prod(shape))
        if not self._image_shape and (needy := options.chosen("deskew", "gradient_stride")):
            raise InputError(f"{needy[0]} needs images; the examples have shape {shape}")
        self._graph = tf.function(self._apply_in_pieces, autograph=False)

    @classmethod
    def fit(
        cls,
        options: FeatureOptions,
        examples: Examples,
        classes: np.ndarray,
        power: int,
        rows: np.ndarray | None = None,
    ) -> "Features":
        """Fits each linear map to the output of all before it, on these rows or on all."""
        features = cls(options, examples.shape)
        class_count = int(classes.max()) + 1
        classes = classes if rows is None else classes[rows]

        def passes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            start = 0
            for piece in examples.chunks(rows):
                yield features.precise(piece).numpy(), classes[start : start + len(piece)]
                start += len(piece)

        fitters = {
            "standardize": lambda: linear.standardizer(passes),
            "entropy_weights": lambda: linear.entropy_weights(passes, class_count, power),
            "components": lambda: linear.projection(passes, class_count, options.components),
        }
        for name in options.fitted:
            features = cls(options, examples.shape, [*features.maps, fitters[name]()])
        return features

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.precise(rows), tf.float32)

    def precise(self, rows: tf.Tensor) -> tf.Tensor:
        """The features before they are rounded."""
        rows = tf.reshape(rows, [-1, self._columns])
        spec = tf.TensorSpec([None, self._columns], rows.dtype)
        return self._graph.get_concrete_function(spec)(rows)

    def _apply_in_pieces(self, rows: tf.Tensor) -> tf.Tensor:
        size = max(_PIECE_ELEMENTS // self._columns, 1)
        with tf.device("/CPU:0"):
            return map_chunks_on_all_cores(lambda s: self._apply(rows[s]), tf.shape(rows)[0], size)

    def _apply(self, rows: tf.Tensor) -> tf.Tensor:
        rows = tf.cast(rows, tf.float64)
        if self.options.deskew:
            upright = images.deskew(tf.reshape(rows, [-1, *self._image_shape]))
            rows = tf.reshape(upright, [-1, self._columns])
        if stride := self.options.gradient_stride:
            rows = images.gradients(tf.reshape(rows, [-1, *self._image_shape]), stride)
        for linear_map in self.maps:
            rows = linear_map(rows)
        return rows
