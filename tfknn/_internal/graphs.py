"""Graphs that are traced once and shared by every model, since a trace takes up to a second."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfknn.errors import InputError

_tracing = threading.RLock()


def refuse_forked_child() -> None:
    """Raises in a process that was forked from one that had used tfknn, where ops would hang."""
    if _first_process() != os.getpid():
        raise InputError(
            "TensorFlow cannot run in a forked child, for its threads stay in the parent; start "
            'processes with multiprocessing.get_context("spawn"), or fork before using tfknn'
        )


@functools.cache
def _first_process() -> int:
    return os.getpid()


def shared_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `tf.function`, but tensors of any size share a trace, and a call costs far less.

    Arguments are positional. Those that are not tensors, or nests of them, must be hashable.
    """
    graphs: dict[tuple[Any, ...], Any] = {}

    def trace(arguments: tuple[Any, ...]) -> Any:
        template = tf.nest.map_structure(_any_size, arguments)
        leaves = tf.nest.flatten(template)

        def flat(*tensors: tf.Tensor) -> Any:
            given = iter(tensors)
            filled = [next(given) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in leaves]
            return function(*tf.nest.pack_sequence_as(template, filled))

        flat.__name__ = function.__name__
        specs = [leaf for leaf in leaves if isinstance(leaf, tf.TensorSpec)]
        return tf.function(flat, autograph=False).get_concrete_function(*specs)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        leaves = tf.nest.flatten(arguments)
        key = tuple((x.dtype, *_open_shape(x)) if isinstance(x, tf.Tensor) else x for x in leaves)
        if key not in graphs:
            with _tracing:
                graphs[key] = graphs[key] if key in graphs else trace(arguments)
        graph, tensors = graphs[key], [x for x in leaves if isinstance(x, tf.Tensor)]
        if not tf.executing_eagerly():
            return graph(*tensors)
        # Matching the tensors to the signature again would take as long as a search.
        outputs = graph.inference_fn.call_flat(*tensors)
        return tf.nest.pack_sequence_as(graph.structured_outputs, outputs)

    return call


def _any_size(leaf: Any) -> Any:
    if not isinstance(leaf, tf.Tensor):
        return leaf
    return tf.TensorSpec(_open_shape(leaf), leaf.dtype)


def _open_shape(tensor: tf.Tensor) -> list[int | None]:
    """All sizes are left open but the width of pixels, which decides the type of their sums."""
    shape = tensor.shape
    if tensor.dtype == tf.uint8 and len(shape) == 2:
        return [None, shape[1]]
    return [None] * len(shape)
