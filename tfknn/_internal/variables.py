"""Large arrays that become tensors and variables without being copied."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

_ALIGNMENT = 64  # TensorFlow's kernels assume it.


def blank_array(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array to fill and then give to `as_tensor`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def as_tensor(array: np.ndarray) -> tf.Tensor:
    """A tensor that shares the memory of a `blank_array`, which must not change afterwards."""
    with tf.init_scope():
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())


def as_variable(value: Any) -> tf.Variable:
    """A plain variable on the CPU that shares a tensor's memory, even in a strategy's scope.

    Its sizes are left open, for TensorFlow keeps a kernel for every shape that a variable has had.
    """
    with tf.init_scope(), tf.device("/CPU:0"):
        value = tf.convert_to_tensor(value)
        variable = ResourceVariable(value, trainable=False, shape=[None] * value.shape.rank)
    variable.eager_value = value
    return variable


def read(variable: tf.Variable) -> tf.Tensor:
    """The value of an `as_variable`. Only a graph need run an op for it, which takes 20 µs."""
    return variable.eager_value if tf.executing_eagerly() else variable.value()
