"""Writes the requests that TensorFlow Serving replays before it serves a version."""

import pathlib
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfknn.saved_model.signatures import Signature

# A search takes one path for a few rows and another for many.
_BATCH_SIZES = (1, 32)


def write(path: pathlib.Path, signatures: Mapping[str, Signature], columns: int) -> None:
    """Adds the warm-up file to the version at `path`, for examples of so many columns."""
    (folder := path / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for name, signature in signatures.items():
            for rows in _BATCH_SIZES if signature.inputs else ():
                writer.write(_prediction_log(name, signature.sample(rows, columns)))


def _prediction_log(signature: str, inputs: Mapping[str, np.ndarray]) -> bytes:
    """A `PredictionLog` of tensorflow_serving/apis, whose package pins an older TensorFlow."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, array in inputs.items():
        tensor = tf.make_tensor_proto(array).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field: its tag, its length in groups of 7 bits, its content."""
    length = [len(content) >> shift & 127 for shift in range(0, len(content).bit_length() or 1, 7)]
    return bytes([number << 3 | 2, *(group | 128 for group in length[:-1]), length[-1]]) + content
