"""Reads the user's files for a model that is already built."""

import dataclasses
from pathlib import Path

import numpy as np

from tfknn import data, pictures
from tfknn.commands.arguments import Arguments
from tfknn.data import idx, labels
from tfknn.data.part import same_layout
from tfknn.errors import InputError
from tfknn.model import Model, picture_convention


def read_rows(path: Path, model: Model, arguments: Arguments) -> data.Part:
    """A table, whose columns are matched with the model's by name, or an .npy or IDX file."""
    metadata = model.metadata
    return data.read_queries(
        path,
        model.examples.shape,
        metadata.columns,
        metadata.target,
        _options(model, arguments),
        categories=model.table.categories if model.table else (),
        id_column=metadata.id_column,
    )


def read_picture(path: Path, model: Model, convention: str | None) -> np.ndarray:
    """A picture as one example, framed as the model's examples are."""
    picture = pictures.open_picture(path)
    if convention is None:
        raise InputError("this model's examples are not pictures of 0 to 255; give a table or .npy")
    return pictures.to_example(picture, model.examples.shape, convention)


def read_labelled(name: str, model: Model, arguments: Arguments, prefer_test: bool) -> data.Part:
    """Labelled examples in the model's form, from anything that can be a data set.

    Args:
        name: a path, `sample` or a tensorflow-datasets name.
        model: the model that they are for.
        arguments: the command line.
        prefer_test: whether to take the test part of data that has two.

    Returns:
        The examples. Pictures are framed as `predict` frames them.

    Raises:
        InputError: if they cannot be read, have no labels, or do not fit the model.
    """
    path, shape = Path(name).expanduser(), model.examples.shape
    if path.is_file() and path.suffix.lower() != ".npz":
        part = read_rows(path, model, arguments) if data.is_query_file(path) else None
        if part is None or part.labels is None:
            raise InputError(
                f"{name} does not give every example a label; give a table with the column "
                f"{', '.join(model.metadata.target) or 'label'} filled in, an .npz file, or "
                "pictures in one folder for each class"
            )
    else:
        are_pictures = path.is_dir() and not idx.holds_idx(path)
        # Pictures may differ in size, and are framed below.
        options = dataclasses.replace(
            _options(model, arguments),
            image_size=(1, 1) if are_pictures else arguments.data_options().image_size,
        )
        source = data.load(name, options)
        part = source.test if prefer_test and source.test else source.train
        if are_pictures:
            part = _framed(path, part, model, arguments)
        elif same_layout(part.shape, shape):
            part = part.reshape(shape)
    if part.labels is None:
        return part
    found = labels.like(labels.for_task(part.labels, model.task, name), model.labels, name)
    return dataclasses.replace(part, labels=found)


def test_part_for(model: Model, arguments: Arguments) -> data.Part | None:
    """What the flags give to score an export on; None for leave-one-out."""
    if not (name := arguments.test_data or (arguments.given("dataset") and arguments.dataset)):
        return None
    part = read_labelled(name, model, arguments, prefer_test=True)
    # A data set of one part may be the one that was exported, whose rows would find themselves.
    return None if not arguments.test_data and _is_training_set(part, model) else part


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


def _options(model: Model, arguments: Arguments) -> data.Options:
    return dataclasses.replace(arguments.data_options(), task=model.task, test_data=None)
