"""What an export stores, and how `load` rebuilds a model from it.

An export's checkpoint holds `settings`, which is JSON, and `arrays`, by name. `load` reads those
alone and builds the index again, so that an old export gets today's search.
"""

import contextlib
import json
import os
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal import text
from tfknn._internal.examples import Examples
from tfknn._internal.ids import Ids
from tfknn._internal.variables import as_variable
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features import Columns, Features
from tfknn.model import Classifier, Metadata, Model, Regressor, picture_convention
from tfknn.model.parts import Parts
from tfknn.saved_model.versions import versions
from tfknn.search import Index

# To change the format, raise this, add a migration and add a fixture. A new option needs none of
# that: an export that lacks it gets its default.
FORMAT_VERSION = 2
INDEX_TASK = "search"

Settings = dict[str, Any]
# Gives a stored array by its name.
Read = Callable[[str], np.ndarray]

_INDEX_OPTIONS = ("metric", "p", "categories", "columns")
_MODELS: dict[str, type[Model]] = {kind.task: kind for kind in (Classifier, Regressor)}


def load(model_dir: str | os.PathLike[str]) -> Any:
    """Reads an export of any format.

    Args:
        model_dir: a version's folder, or a folder of versions, of which the newest is read.

    Returns:
        The `Classifier`, `Regressor` or `Index` that was exported.

    Raises:
        InputError: if the folder holds no export, a damaged one, or one of a later release.
    """
    path = pathlib.Path(model_dir).expanduser()
    if not (path / "saved_model.pb").exists():
        if not (found := versions(path)):
            raise InputError(f"{path} holds no exported model; write one with the export command")
        path = found[max(found)]
    with _explained(path):
        if (opened := _open(path)) is None:
            raise InputError("tfknn did not export this model; open it with tf.saved_model.load")
        return rebuild(*opened)


def read_settings(path: str | os.PathLike[str]) -> Settings | None:
    """The settings of one version, in today's format; None if tfknn did not write it."""
    with _explained(pathlib.Path(path)):
        opened = _open(pathlib.Path(path))
    return opened and opened[0]


def settings_of(source: Model | Index) -> Settings:
    """The settings to store. The `describe` signature shows them, so they hold no user data."""
    examples = source.examples
    ids = source.identities if isinstance(source, Index) else source.parts.ids
    common = {
        "format_version": FORMAT_VERSION,
        "rows": examples.count,
        "input_shape": list(examples.shape),
        "pixels": examples.pixels,
        "has_ids": ids.given,
        "next_id": ids.next_number,
    }
    if isinstance(source, Index):
        options = {name: getattr(source, name) for name in _INDEX_OPTIONS}
        return common | options | {"task": INDEX_TASK, "k": min(ModelConfig.k, source.size)}
    names = dict(source.metadata.class_names)
    if isinstance(source, Classifier):
        names = {label: str(label) for label in source.classes.tolist()} | names
    fitted = source.features.fitted if source.features else {}
    return {
        **common,
        **vars(source.config),
        **vars(source.metadata),
        "task": source.task,
        "convention": picture_convention(source),
        "class_names": list(names.items()),
        "text_columns": list(source.table.categories) if source.table else [],
        "steps": {step: list(arrays) for step, arrays in fitted.items()},
        "feature_dtype": source.features and source.features.dtype,
        "has_table": bool(source.table and source.table.fills),
    }


def arrays_of(source: Model | Index) -> dict[str, np.ndarray]:
    """The arrays to store, by name."""
    arrays = {"examples": source.examples.array(), "ids": source.ids}
    if isinstance(source, Model):
        arrays["labels"] = source.labels
        for step, fitted in (source.features.fitted if source.features else {}).items():
            arrays |= {f"{step}-{name}": array for name, array in fitted.items()}
        if table := source.table:
            described = json.dumps([table.categories, table.fills, table.notes])
            arrays["table"] = np.array(described, object)
    return arrays


def checkpoint_of(source: Model | Index) -> tf.Module:
    """A module with the variables that `load` reads."""
    root = tf.Module()
    root.settings = as_variable(np.array(json.dumps(settings_of(source)), object))
    root.arrays = {
        name: source.examples.values if name == "examples" else as_variable(array)
        for name, array in arrays_of(source).items()
    }
    return root


def rebuild(settings: Settings, read: Read) -> Model | Index:
    """The model or the index that has these settings and arrays."""
    _refuse_newer(settings)
    rows = settings["rows"]
    examples = Examples(
        read("examples").reshape(rows, *settings["input_shape"]), settings["pixels"]
    )
    values = read("ids") if settings["has_ids"] else np.arange(rows)
    ids = Ids(values, settings["has_ids"], settings["next_id"])
    if settings["task"] == INDEX_TASK:
        options = {name: settings[name] for name in _INDEX_OPTIONS}
        return Index(examples, ids=ids, **options)
    config, metadata = ModelConfig.from_names(settings), Metadata.from_names(settings)
    table = None
    if settings["has_table"]:
        categories, fills, notes = json.loads(read("table").item())
        categories = {name: tuple(values) for name, values in categories.items()}
        table = Columns(metadata.columns, categories, fills, tuple(notes))
    fitted = {
        step: {name: read(f"{step}-{name}") for name in names}
        for step, names in settings["steps"].items()
    }
    layout = (config, examples.shape, len(settings["text_columns"]))
    features = Features(*layout, fitted, settings["feature_dtype"]) if fitted else None
    parts = Parts(config, metadata, table, examples, read("labels"), ids, features)
    return _MODELS[settings["task"]].from_parts(parts)


def _open(path: pathlib.Path) -> tuple[Settings, Read] | None:
    reader = tf.train.load_checkpoint(str(path / "variables" / "variables"))

    def variable(name: str) -> np.ndarray:
        value = reader.get_tensor(f"{name}/.ATTRIBUTES/VARIABLE_VALUE")
        return text.to_numpy(np.array(value, object) if isinstance(value, bytes) else value)

    if not reader.has_tensor("settings/.ATTRIBUTES/VARIABLE_VALUE"):
        return None
    stored = variable("settings")
    if stored.shape or '"format_version"' not in str(stored):
        return None
    settings = json.loads(stored.item())
    _refuse_newer(settings)
    if settings["format_version"] == 1:
        return _from_format_1(settings, variable)
    return settings, lambda name: variable(f"arrays/{name}")


def _refuse_newer(settings: Settings) -> None:
    if (version := settings["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"this export has format {version}, and this tfknn reads up to {FORMAT_VERSION}; "
            "upgrade tfknn"
        )


def _from_format_1(settings: Settings, variable: Read) -> tuple[Settings, Read]:
    """Format 1 had no ids and no text columns, and stored its linear steps by position."""
    linear = [name for name in ("standardize", "entropy_weights", "components") if settings[name]]
    steps: dict[str, list[str]] = {n: [] for n in ("deskew", "gradient_stride") if settings[n]}
    places = {"examples": "examples", "labels": "labels"}
    for number, step in enumerate(linear):
        steps[step] = ["offset", "factor"]
        places |= {f"{step}-{name}": f"{name}s/{number}" for name in steps[step]}
    added = {"has_ids": False, "next_id": settings["rows"], "has_table": False, "text_columns": []}
    added |= {"steps": steps, "feature_dtype": "float32"}
    return settings | added, lambda name: variable(places[name])


@contextlib.contextmanager
def _explained(path: pathlib.Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (tf.errors.OpError, ValueError, LookupError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a tfknn export: {error}") from error
