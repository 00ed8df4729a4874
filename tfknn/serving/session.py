"""Runs any SavedModel's graph in a Session, as TensorFlow Serving does.

`tf.saved_model.load` would rename inputs that are not Python identifiers.
"""

import contextlib
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfknn.errors import InputError
from tfknn.serving.signature import DEFAULT, Arrays, Signature

SignatureDefs = dict[str, Any]


def read_signature_defs(path: pathlib.Path) -> SignatureDefs:
    """The SignatureDef protos of the graph that is tagged for serving."""
    saved = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    for graph in saved.meta_graphs:
        if list(graph.meta_info_def.tags) == [tf.saved_model.SERVING]:
            # Copies, since a part of a proto would keep the whole graph in memory.
            return {
                name: type(definition).FromString(definition.SerializeToString())
                for name, definition in sorted(graph.signature_def.items())
                if not name.startswith("__")
            }
    raise InputError(f'it has no graph with the tag "{tf.saved_model.SERVING}"')


def load_signatures(path: pathlib.Path, definitions: SignatureDefs) -> dict[str, Signature]:
    """Loads the graph, and gives those of its signatures whose tensors are all dense."""
    dense = {
        name: definition
        for name, definition in definitions.items()
        if all(info.name for info in [*definition.inputs.values(), *definition.outputs.values()])
    }
    if not dense:
        raise InputError("it has no signatures, or only ones with sparse or ragged tensors")
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        # Inputs of any shape replace the graph's own, whose shapes Python would enforce.
        placeholders = {
            info.name: tf.compat.v1.placeholder(info.dtype, name="tfknn_input")
            for definition in dense.values()
            for info in definition.inputs.values()
        }
        tf.compat.v1.saved_model.load(
            session, [tf.saved_model.SERVING], str(path), input_map=placeholders
        )
    signatures = {name: _signature(session, placeholders, dense[name]) for name in dense}
    if DEFAULT in signatures:
        _warm_up(signatures[DEFAULT], dense[DEFAULT])
    return signatures


def _warm_up(signature: Signature, definition: Any) -> None:
    """Has TensorFlow optimise the graph now, which it does even if zeros are not valid input."""
    zeros = {}
    for name, dtype in signature.dtypes.items():
        shape = [
            1 if dim.size < 0 else dim.size for dim in definition.inputs[name].tensor_shape.dim
        ]
        zeros[name] = np.full(shape, b"" if dtype.kind == "O" else 0, dtype)
    with contextlib.suppress(InputError, tf.errors.OpError):
        signature(zeros)


def _signature(session: Any, placeholders: Mapping[str, Any], definition: Any) -> Signature:
    infos = dict(sorted(definition.inputs.items()))
    feeds = {name: placeholders[info.name] for name, info in infos.items()}
    shapes = {name: tf.TensorShape(info.tensor_shape) for name, info in infos.items()}
    fetches = {name: placeholders.get(i.name, i.name) for name, i in definition.outputs.items()}

    def run(inputs: Arrays) -> Arrays:
        return session.run(fetches, {feeds[name]: array for name, array in inputs.items()})

    def call(inputs: Arrays) -> Arrays:
        declared = {name: _reshaped(inputs[name], shapes[name], name) for name in inputs}
        # Serving hands over the inputs as they came, and their shapes decide the answer's.
        try:
            return run(inputs)
        except tf.errors.InvalidArgumentError:
            if all(declared[name].shape == inputs[name].shape for name in inputs):
                raise
            return run(declared)

    return Signature(call, {name: np.dtype(f.dtype.as_numpy_dtype) for name, f in feeds.items()})


def _reshaped(array: np.ndarray, shape: tf.TensorShape, name: str) -> np.ndarray:
    """The array in its declared shape, from which it may differ by final axes of length one."""
    if shape.rank is None:
        return array
    lacking, surplus = shape.as_list()[array.ndim :], array.shape[shape.rank :]
    sizes = (*array.shape[: shape.rank], *lacking)
    if any(size != 1 for size in (*lacking, *surplus)) or not shape.is_compatible_with(sizes):
        raise InputError(f"{name} must have shape {shape}; got {array.shape}")
    return array.reshape(sizes)
