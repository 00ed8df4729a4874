"""Graph loops that work through a long range in pieces, so that memory stays bounded."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

# Takes a slice of the range and gives a tensor, or a tuple of them, with one row for each place.
PieceFunction = Callable[[slice], Any]


def ceil_div(total: Any, size: Any) -> Any:
    """How many pieces of `size` cover `total`."""
    return (total + size - 1) // size


def map_chunks(function: PieceFunction, total: tf.Tensor, size: Any, dtype: tf.DType) -> tf.Tensor:
    """Joins the results of `function` over `range(total)`, taken `size` places at a time."""
    if tf.executing_eagerly():
        total, size = int(total), int(size)
        if total <= size:
            return function(slice(None))
        return tf.concat([function(_piece(n, size)) for n in range(ceil_div(total, size))], 0)
    count = _count(total, size)

    def step(number: tf.Tensor, results: tf.TensorArray) -> tuple[Any, ...]:
        return number + 1, results.write(number, function(_piece(number, size)))

    start = (0, tf.TensorArray(dtype, count, infer_shape=False))
    _, results = tf.while_loop(lambda number, _: number < count, step, start, parallel_iterations=1)
    return results.concat()


def map_chunks_on_all_cores(function: PieceFunction, total: tf.Tensor, size: Any) -> Any:
    """As `map_chunks`, with one piece on each core.

    TensorFlow would rather split every op among the cores, which costs more than these short ops
    take. A tf.data map is the one stock way to ask for the opposite from inside a graph.
    """
    count = tf.cast(_count(total, size), tf.int64)
    pieces = tf.data.Dataset.range(count, output_type=tf.int32).map(
        lambda number: function(_piece(number, size)), num_parallel_calls=tf.data.AUTOTUNE
    )
    specs = tf.nest.flatten(pieces.element_spec)
    # tf.data.Options has this setting too, but `get_single_element` does not apply it.
    one_thread_each = tf.raw_ops.MaxIntraOpParallelismDataset(
        input_dataset=tf.data.experimental.to_variant(pieces),
        max_intra_op_parallelism=1,
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
    )
    pieces = tf.data.experimental.from_variant(one_thread_each, pieces.element_spec)

    def join(padded: tf.Tensor) -> tf.Tensor:
        return tf.reshape(padded, tf.concat([[-1], tf.shape(padded)[2:]], 0))[:total]

    return tf.nest.map_structure(join, pieces.padded_batch(count).get_single_element())


def _piece(number: Any, size: Any) -> slice:
    return slice(number * size, (number + 1) * size)


def _count(total: Any, size: Any) -> tf.Tensor:
    return tf.maximum(ceil_div(total, size), 1)  # An empty range still gives a shaped result.
