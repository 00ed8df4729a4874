"""Traces a model's signatures and writes them, with its variables, as a SavedModel."""

import collections
import keyword
import os
import pathlib
import re
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfknn.model import Model
from tfknn.saved_model import format, signatures, versions, warmup
from tfknn.search import Index


def export(source: Model | Index, model_dir: str | os.PathLike[str]) -> str:
    """Writes the next version of a model or an index in `model_dir`, and gives its path."""
    root, found = format.checkpoint_of(source), signatures.of(source)
    own = [variable for signature in found.values() for variable in signature.variables]
    root.graph_variables = [*source.traced_variables(), *own]
    traced = {name: _trace(signature) for name, signature in found.items()}

    def write(path: pathlib.Path) -> None:
        tf.saved_model.save(root, str(path), signatures=traced)
        _restore_input_names(path, found)
        warmup.write(path, found, source.examples.columns)

    return str(versions.save_next_version(write, model_dir))


def python_names(names: Collection[str]) -> dict[str, str]:
    """A distinct identifier for each input's name: a loaded signature takes keyword arguments."""
    counts = collections.Counter(name.lower() for name in names)

    def is_plain(name: str) -> bool:
        reserved = keyword.iskeyword(name) or keyword.iskeyword(name.lower())
        fits = re.fullmatch(r"(?ai)(?!(self|input_\d+)$)[a-z]\w*", name)
        return bool(fits) and not reserved and counts[name.lower()] == 1

    return {name: name if is_plain(name) else f"input_{n}" for n, name in enumerate(names, 1)}


def _trace(signature: signatures.Signature) -> Any:
    identifiers = python_names(signature.inputs)
    specs = [tf.TensorSpec.from_spec(signature.inputs[n], identifiers[n]) for n in identifiers]

    def function(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return signature.function(dict(zip(identifiers, tensors, strict=True)))

    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _restore_input_names(path: pathlib.Path, found: Mapping[str, signatures.Signature]) -> None:
    """Gives servers the columns' own names, where TensorFlow wrote lower-case identifiers."""
    changed = {
        key: names
        for key, signature in found.items()
        if (names := {new.lower(): old for old, new in python_names(signature.inputs).items()})
        and list(names) != list(names.values())
    }
    if not changed:
        return
    file = path / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    for key, names in changed.items():
        inputs = saved.meta_graphs[0].signature_def[key].inputs
        infos = {
            names[identifier.lower()]: info.SerializeToString()
            for identifier, info in inputs.items()
        }
        inputs.clear()
        for name, info in infos.items():
            inputs[name].ParseFromString(info)
    file.write_bytes(saved.SerializeToString(deterministic=True))
    (path / "fingerprint.pb").unlink(missing_ok=True)  # Optional, and now out of date.
