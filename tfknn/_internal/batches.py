"""Turns arrays, tensors and datasets into a stream of NumPy batches of a bounded size."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError

# An array, a tensor, a tf.data.Dataset, or an iterator over batches.
Data = Any

_BATCH_ELEMENTS = 2**23


def batches(data: Data, name: str, elements: int = _BATCH_ELEMENTS) -> Iterator[np.ndarray]:
    """At least one batch of numbers. Of a dataset of pairs, these are the first members."""
    if isinstance(data, tf.data.Dataset):
        data = _batched(data, name, elements)
        spec = data.element_spec[0] if holds_pairs(data) else data.element_spec
        empty = True
        for batch in iterate(data):
            empty = False
            yield _as_numbers(batch[0] if holds_pairs(data) else batch, name)
        if empty:
            yield np.zeros([size or 0 for size in spec.shape], spec.dtype.as_numpy_dtype)
    elif isinstance(data, Iterator):
        yield from (_as_numbers(batch, name) for batch in data)
    else:
        array = _as_numbers(data, name)
        size = _rows_each(array.shape[1:], elements)
        if array.ndim < 2 or len(array) <= size:
            yield array
        else:
            yield from (array[start : start + size] for start in range(0, len(array), size))


def rechunk(arrays: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows in arrays of `size` rows, but for the last."""
    held: list[np.ndarray] = []
    room = size
    for array in arrays:
        while len(array):
            held.append(array[:room])
            array, room = array[room:], room - len(held[-1])
            if not room:
                yield held[0] if len(held) == 1 else np.concatenate(held)
                held, room = [], size
    if held:
        yield np.concatenate(held)


def iterate(dataset: tf.data.Dataset) -> Iterator[Any]:
    """A dataset's elements as NumPy arrays."""
    options = tf.data.Options()
    # tf.data's autotuner sleeps for longer each time, and the end of a pass may wait for it.
    options.autotune.enabled = False
    return dataset.with_options(options).as_numpy_iterator()


def holds_pairs(data: Data) -> bool:
    """Whether `data` is a dataset of (example, label) pairs."""
    spec = data.element_spec if isinstance(data, tf.data.Dataset) else None
    return isinstance(spec, tuple) and len(spec) == 2


def labelled_batches(examples: Data, labels: Data) -> tuple[Data, list[Any]]:
    """The examples, and a list that holds the labels' batches once the examples have been read.

    A dataset of pairs is read once only, for it may come in another order each time.
    """
    if labels is not None:
        if isinstance(labels, tf.data.Dataset):
            return examples, list(iterate(_batched(labels, "labels", _BATCH_ELEMENTS)))
        return examples, [labels]
    if not holds_pairs(examples):
        raise InputError("give labels, or a tf.data.Dataset of (example, label) pairs")
    seen: list[Any] = []

    def split() -> Iterator[np.ndarray]:
        for batch, its_labels in iterate(_batched(examples, "examples", _BATCH_ELEMENTS)):
            seen.append(its_labels)
            yield batch

    return split(), seen


def _batched(dataset: tf.data.Dataset, name: str, elements: int) -> tf.data.Dataset:
    spec = dataset.element_spec[0] if holds_pairs(dataset) else dataset.element_spec
    if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
        raise InputError(
            f"a dataset of {name} must give dense tensors of a known rank, or pairs of them "
            f"(as_supervised=True in tfds); got {dataset.element_spec}"
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"the dataset of {name} never ends; remove its repeat()")
    if spec.shape.rank == 0 or spec.shape[0] is not None:
        return dataset.batch(_rows_each(spec.shape, elements))
    if spec.shape[1:].is_fully_defined():
        return dataset.rebatch(_rows_each(spec.shape[1:], elements))
    return dataset


def _rows_each(shape: Any, elements: int) -> int:
    return max(elements // max(math.prod(size or 1 for size in shape), 128), 1)


def _as_numbers(data: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(data):
        raise InputError(f"{name} must have no masked values; fill them, or give a DataFrame")
    try:
        array = np.asarray(data)
        if array.dtype.kind in "OV":  # Mixed table columns, or bfloat16.
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in rows of one shape: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers; got {array.dtype}")
    return array
