"""Picks the reader for a data set, and makes its test part comparable with its training part."""

import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tfknn._internal import text
from tfknn._internal.files import file_errors
from tfknn.data import arrays, folders, idx, labels, sample, tables
from tfknn.data.part import Part, same_layout
from tfknn.data.source import Options, Schema, Source
from tfknn.errors import InputError

_TFDS_NAME = re.compile(r"[\w-]+(/[\w-]+(\.\d+)*)?(:[\d.*]+)?")


def load(dataset: str, options: Options) -> Source:
    """Reads a data set.

    Args:
        dataset: `sample`, a tensorflow-datasets name, or the path of a file or folder.
        options: how to read it.

    Returns:
        Its training part, its test part if it has one, and notes on what was read.

    Raises:
        InputError: if the data cannot be read, or can be read in more than one way.
    """
    with file_errors(dataset):
        source = _read(dataset, options)
    if source.train.labels is None:
        raise InputError(
            f"{dataset} has no labels; put pictures into one folder for each class, "
            "or give an .npz file its y_train"
        )
    if options.image_size and source.train.shape[:2] != tuple(options.image_size):
        raise InputError(
            f"`image_size` resizes only class folders and tensorflow-datasets sets, and the "
            f"examples of {dataset} have the shape {source.train.shape}; leave it out"
        )
    known = labels.for_task(source.train.labels, options.task, dataset)
    # The names of class folders are classes, whatever numbers they are.
    if options.task is None and not (source.class_names or Path(dataset).expanduser().is_dir()):
        labels.refuse_quantities(known, dataset)
    source = dataclasses.replace(source, train=dataclasses.replace(source.train, labels=known))
    schema, test, notes = Schema.of(source), source.test, source.notes
    if options.test_data:
        other = _read_like(options.test_data, schema, known, options)
        test, notes = other.test or other.train, notes + other.notes
    if test is not None:
        where = options.test_data or dataset
        test = _like(test, schema, known, where)
        if test.labels is not None:
            labels.refuse_all_unknown(test.labels, known, where)
    return dataclasses.replace(source, test=test, notes=notes)


def read_labelled(path: str | Path, schema: Schema, like: np.ndarray, options: Options) -> Source:
    """Reads more labelled examples for a model, to score it or to add to it.

    Args:
        path: a table, an .npz file, a folder of IDX files or a folder of class folders.
        schema: that of the model's training data.
        like: the model's labels, whose type these labels get.
        options: how to read the path.

    Returns:
        The examples that have a label. `test` is None unless the path holds two parts.

    Raises:
        InputError: if the data cannot be read, has no labels, or does not fit the model.
    """
    source = _read_like(path, schema, like, options)
    if source.train.labels is None:
        column = f" in a column {', '.join(schema.target)}" if schema.target else ""
        raise InputError(f"{path} has no labels{column}; give each example its label")
    train = _like(source.train, schema, like, str(path))
    test = source.test and _like(source.test, schema, like, str(path))
    return dataclasses.replace(source, train=train, test=test)


def _read(dataset: str, options: Options) -> Source:
    if dataset == "sample":
        return sample.read()
    path = Path(dataset).expanduser()
    # Inside tfds's own store, `mnist` is also the name of a folder.
    in_store = path.is_dir() and any(path.glob("*.*.*/dataset_info.json"))
    if _TFDS_NAME.fullmatch(dataset) and (in_store or not path.exists()):
        from tfknn.data import catalog  # Late, as it loads TensorFlow and tfds.

        return catalog.read(dataset, options)
    if not dataset:
        raise InputError("`dataset` is empty; give sample, a tensorflow-datasets name or a path")
    return _read_path(path, options, tables.read_training)


def _read_like(path: str | Path, schema: Schema, like: np.ndarray, options: Options) -> Source:
    options = dataclasses.replace(options, task=labels.task_of(like))
    read_table = functools.partial(tables.read_test, schema=schema, words=text.is_text(like))
    channels = schema.shape[2] if schema.shape[2:] in [(1,), (3,)] else None
    with file_errors(path):
        return _read_path(Path(path).expanduser(), options, read_table, channels)


def _read_path(
    path: Path, options: Options, read_table: Callable[..., Source], channels: int | None = None
) -> Source:
    if path.is_dir():
        if idx.holds_idx(path):
            return idx.read_folder(path)
        return folders.read(path, options.image_size, channels)
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if path.suffix.lower() == ".npz":
        return arrays.read_npz(path)
    if idx.is_idx_name(path):
        raise InputError(f"{path} is one file of an IDX data set; give its folder, {path.parent}")
    if not tables.is_table_file(path):
        raise InputError(
            f"{path} is of no kind that can be read; give a table, an .npz file, "
            "a folder of IDX files or a folder of class folders"
        )
    return read_table(path, options=options)


def _like(part: Part, schema: Schema, like: np.ndarray, where: str) -> Part:
    """The part with the shape of the training examples and the type of their labels."""
    if part.labels is not None:
        typed = labels.for_task(part.labels, labels.task_of(like), where)
        part = dataclasses.replace(part, labels=labels.like(typed, like, where))
    if part.table is not None:
        return part
    if not same_layout(part.shape, schema.shape):
        raise InputError(
            f"{where}: these examples have the shape {part.shape} and the training examples "
            f"{schema.shape}; give both one shape (for pictures, with `image_size`)"
        )
    return part.reshape(schema.shape)
