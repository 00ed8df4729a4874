"""Rebuilds a model from an export's variables, so that old exports get today's search."""

import dataclasses
import json
import os
import pathlib
from typing import Any

import tensorflow as tf

from tfknn._internal.examples import Examples
from tfknn.errors import InputError
from tfknn.features import Features
from tfknn.features.linear import Linear
from tfknn.model.classifier import Classifier
from tfknn.model.regressor import Regressor
from tfknn.model.saving import FORMAT_VERSION
from tfknn.options import FeatureOptions
from tfknn.saved_model.versions import versions


def load(model_dir: str | os.PathLike[str]) -> Classifier | Regressor:
    """The model in a version's folder, or the newest one in a folder of versions."""
    path = pathlib.Path(model_dir).expanduser()
    if not (path / "saved_model.pb").exists():
        if not (found := versions(path)):
            raise InputError(f"{path} holds no exported model; write one with `export`")
        path /= str(found[-1])
    try:
        reader = tf.train.load_checkpoint(str(path / "variables" / "variables"))
        return _rebuild(lambda name: reader.get_tensor(f"{name}/.ATTRIBUTES/VARIABLE_VALUE"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a tfknn export: {error}") from error


def _rebuild(read: Any) -> Classifier | Regressor:
    options = json.loads(read("settings"))
    if (version := options.pop("format_version")) > FORMAT_VERSION:
        raise InputError(
            f"this export has format {version}, and this tfknn reads up to {FORMAT_VERSION}; "
            "upgrade tfknn"
        )
    task, rows, shape, pixels = map(options.pop, ("task", "rows", "input_shape", "pixels"))
    examples = Examples(read("examples").reshape(rows, *shape), pixels)
    chosen = FeatureOptions(*(options[field.name] for field in dataclasses.fields(FeatureOptions)))
    maps = [
        Linear(read(f"offsets/{number}"), read(f"factors/{number}"))
        for number in range(len(chosen.fitted))
    ]
    model_type = Classifier if task == Classifier.task else Regressor
    fitted = Features(chosen, examples.shape, maps)
    return model_type(examples, read("labels"), fitted=fitted, **options)
