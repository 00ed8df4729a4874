"""Reads the user's files for a model that is already built."""

import dataclasses
import shlex
from pathlib import Path

import numpy as np

from tfknn import data, pictures
from tfknn._internal.pixels import image_shape
from tfknn.commands.arguments import Arguments
from tfknn.data import idx
from tfknn.errors import InputError
from tfknn.model import Model, picture_convention


def read_rows(path: Path, model: Model, arguments: Arguments) -> data.Part:
    """A table, whose columns are matched with the model's by name, or an .npy or IDX file."""
    return data.read_queries(path, _schema(model), _options(model, arguments))


def read_picture(path: Path, model: Model, convention: str | None) -> np.ndarray:
    """A picture as one example, framed as the model's examples are."""
    picture = pictures.open_picture(path)
    if convention is None:
        raise InputError("this model's examples are not pictures of 0 to 255; give a table or .npy")
    return pictures.to_example(picture, model.examples.shape, convention)


def read_labelled(name: str, model: Model, arguments: Arguments) -> data.Source:
    """A table, an .npz file, an IDX folder or class folders, with labels like the model's.

    Pictures are framed as `predict` frames them.
    """
    path, options, schema = Path(name).expanduser(), _options(model, arguments), _schema(model)
    size = image_shape(schema.shape)
    if not (size and path.is_dir()) or idx.holds_idx(path):
        return data.read_labelled(path, schema, model.labels, options)
    options = dataclasses.replace(options, image_size=size[:2])
    source = data.read_labelled(path, data.Schema(size), model.labels, options)
    test = source.test and _framed(path, source.test, model, arguments)
    return dataclasses.replace(
        source, train=_framed(path, source.train, model, arguments), test=test
    )


def test_part_for(model: Model, arguments: Arguments) -> tuple[data.Part | None, tuple[str, ...]]:
    """What the flags give to score an export on, or None for leave-one-out; and notes on it."""
    if not (name := arguments.test_data or (arguments.given("dataset") and arguments.dataset)):
        return None, ()
    if arguments.test_data or (name != "sample" and Path(name).expanduser().exists()):
        source = read_labelled(name, model, arguments)
    else:
        source = data.load(name, _options(model, arguments))
    if source.test or arguments.test_data:
        return source.test or source.train, source.notes
    if _is_training_set(source.train, model):
        return None, ()
    # The export may hold some of these rows, which would then find themselves.
    raise InputError(
        f"{name} has no test part; if the export holds none of its rows, give it as "
        f"`test_data={shlex.quote(name)}`, or else leave out `dataset` for leave-one-out"
    )


def _is_training_set(part: data.Part, model: Model) -> bool:
    if part.labels is None or not np.array_equal(part.labels, model.labels):
        return False
    points = model.map_points(lambda points: points, part.inputs())
    return np.array_equal(points, model.index.gather(np.arange(len(part))))


def _framed(folder: Path, part: data.Part, model: Model, arguments: Arguments) -> data.Part:
    convention = arguments.convention or picture_convention(model)
    examples = []
    for path in (folder / name for name in np.asarray(part.ids).tolist()):
        try:
            examples.append(read_picture(path, model, convention))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return data.Part.from_arrays(np.array(examples), part.labels, part.ids)


def _schema(model: Model) -> data.Schema:
    names, categories = model.metadata, model.table.categories if model.table else ()
    return data.Schema(
        model.examples.shape,
        names.columns,
        names.target,
        names.id_column,
        categories,
        bool(model.table),
    )


def _options(model: Model, arguments: Arguments) -> data.Options:
    return dataclasses.replace(arguments.data_options(), task=model.task, test_data=None)
