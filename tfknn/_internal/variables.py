"""Large variables that are filled in place, so that their data is never held twice."""

from typing import Any

import tensorflow as tf


def blank_variable(shape: list[int], dtype: tf.DType) -> tf.Variable:
    """A variable for `write_rows` to fill."""
    with tf.device("/CPU:0"):
        return tf.Variable(tf.raw_ops.Empty(shape=shape, dtype=dtype, init=False), trainable=False)


def write_rows(variable: tf.Variable, start: int, rows: Any) -> None:
    """As `variable[start : start + len(rows)].assign(rows)`, which would copy the variable."""
    tf.raw_ops.ResourceStridedSliceAssign(
        ref=variable.handle, begin=[start], end=[start + len(rows)], strides=[1], value=rows
    )
    # After a partial write or a gather, TensorFlow copies the whole variable on every read.
    tf.raw_ops.DisableCopyOnRead(resource=variable.handle)
