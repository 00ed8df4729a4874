"""Loops that work through a long range in chunks, so that memory stays bounded."""

import collections
import concurrent.futures
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

# Takes a slice of the range and gives a tensor, or a tuple of them, with one row for each place.
ChunkFunction = Callable[[slice], Any]


def ceil_div(total: Any, size: Any) -> Any:
    """How many chunks of `size` cover `total`."""
    return (total + size - 1) // size


def map_chunks(function: ChunkFunction, total: tf.Tensor, size: Any, dtype: Any = None) -> Any:
    """Joins the results of `function` over `range(total)`, taken `size` places at a time.

    Giving the results' `dtype`, or a tuple of them, saves tracing `function` a second time.
    """
    if tf.executing_eagerly():
        total, size = int(total), int(size)
        parts = [function(_chunk(n, size)) for n in range(max(ceil_div(total, size), 1))]
        return join(parts)
    count = _count(total, size)
    if dtype is None:
        traced = tf.function(lambda n: function(_chunk(n, size)), autograph=False)
        graph = traced.get_concrete_function(tf.TensorSpec([], tf.int32))
        dtype = graph.output_dtypes
    else:
        graph = lambda number: function(_chunk(number, size))  # noqa: E731
    shapes: list[tf.TensorShape] = []

    def step(number: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[Any, ...]:
        parts = tf.nest.flatten(graph(number))
        shapes[:] = [tf.TensorShape([None]).concatenate(part.shape[1:]) for part in parts]
        return number + 1, [a.write(number, part) for a, part in zip(arrays, parts, strict=True)]

    empty = [tf.TensorArray(each, count, infer_shape=False) for each in tf.nest.flatten(dtype)]
    _, arrays = tf.while_loop(lambda n, _: n < count, step, (0, empty), parallel_iterations=1)
    joined = [tf.ensure_shape(a.concat(), shape) for a, shape in zip(arrays, shapes, strict=True)]
    return tf.nest.pack_sequence_as(dtype, joined)


def while_loop(condition: Any, step: Any, start: tuple[Any, ...]) -> Any:
    """As `tf.while_loop`, one step at a time, on tensors whose sizes may change."""
    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None] * part.shape.rank), start)
    return tf.while_loop(condition, step, start, shapes, parallel_iterations=1)


def map_in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """As `map`, eagerly, with one item on each core. An exception cancels those not begun."""
    items = list(items)
    if len(items) < 2:
        yield from map(function, items)
        return
    with concurrent.futures.ThreadPoolExecutor(cores(), "tfknn") as pool:
        running: collections.deque[concurrent.futures.Future[Any]] = collections.deque()
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 4 * cores():
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def join(parts: list[Any]) -> Any:
    """Joins tensors, or like nests of them, along their first axis."""
    if len(parts) == 1:
        return parts[0]
    return tf.nest.map_structure(lambda *tensors: tf.concat(tensors, 0), *parts)


def map_chunks_on_all_cores(function: ChunkFunction, total: tf.Tensor, size: Any) -> Any:
    """As `map_chunks`, with one chunk on each core.

    TensorFlow would rather split every op among the cores, which costs more than these short ops
    take. A tf.data map is the one stock way to ask for the opposite from inside a graph.
    """
    count = tf.cast(_count(total, size), tf.int64)
    chunks = tf.data.Dataset.range(count, output_type=tf.int32).map(
        lambda number: function(_chunk(number, size)), num_parallel_calls=tf.data.AUTOTUNE
    )
    specs = tf.nest.flatten(chunks.element_spec)
    # tf.data.Options has this setting too, but `get_single_element` does not apply it.
    one_thread_each = tf.raw_ops.MaxIntraOpParallelismDataset(
        input_dataset=tf.data.experimental.to_variant(chunks),
        max_intra_op_parallelism=1,
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
    )
    chunks = tf.data.experimental.from_variant(one_thread_each, chunks.element_spec)

    def unpad(padded: tf.Tensor) -> tf.Tensor:
        return tf.reshape(padded, tf.concat([[-1], tf.shape(padded)[2:]], 0))[:total]

    return tf.nest.map_structure(unpad, chunks.padded_batch(count).get_single_element())


def _chunk(number: Any, size: Any) -> slice:
    return slice(number * size, (number + 1) * size)


def _count(total: Any, size: Any) -> tf.Tensor:
    return tf.maximum(ceil_div(total, size), 1)  # An empty range still gives a shaped result.
