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

    Arguments are positional. Those that are not tensors, or tuples of them, must be hashable.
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
        kinds: list[Any] = []
        tensors: list[tf.Tensor] = []
        _describe(arguments, kinds, tensors)
        if (graph := graphs.get(key := tuple(kinds))) is None:
            with _tracing:
                graph = graphs[key] = graphs.get(key) or trace(arguments)
        if not tf.executing_eagerly():
            return graph(*tensors)
        # Matching the tensors to the signature again would take as long as a search.
        outputs = graph.inference_fn.call_flat(*tensors)
        return tf.nest.pack_sequence_as(graph.structured_outputs, outputs)

    return call


def not_inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `tf.function`, but it stays a call, so only a run that reaches it waits for Grappler."""
    # A Session, as in TensorFlow Serving, optimises every function at once, except tf.data's.
    attributes = {"_noinline": True, "_tf_data_function": True}
    return tf.function(function, autograph=False, experimental_attributes=attributes)


def _describe(nest: Any, kinds: list[Any], tensors: list[tf.Tensor]) -> None:
    """Lists what decides the trace, and the tensors in the order of `tf.nest.flatten`."""
    for member in nest:
        if isinstance(member, tf.Tensor):
            kinds.append((member.dtype.as_datatype_enum, *_open_shape(member)))
            tensors.append(member)
        elif isinstance(member, tuple | list):
            kinds.append((type(member), len(member)))
            _describe(member, kinds, tensors)
        elif isinstance(member, dict):
            _describe(sorted(member.items()), kinds, tensors)
        else:
            kinds.append(member)


def _any_size(leaf: Any) -> Any:
    return tf.TensorSpec(_open_shape(leaf), leaf.dtype) if isinstance(leaf, tf.Tensor) else leaf


def _open_shape(tensor: tf.Tensor) -> tuple[int | None, ...]:
    """All sizes are left open but the width of pixels, which decides the type of their sums."""
    rank = tensor.shape.rank
    return (None, tensor.shape[1]) if rank == 2 and tensor.dtype is tf.uint8 else (None,) * rank
