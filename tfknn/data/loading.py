"""Picks the reader for a data set, and makes its test part comparable with its training part."""

import dataclasses
import re
from pathlib import Path

from tfknn._internal.files import file_errors
from tfknn.data import arrays, folders, idx, labels, sample, tables
from tfknn.data.part import Part, same_layout
from tfknn.data.source import Options, Source
from tfknn.errors import InputError

_TFDS_NAME = re.compile(r"[\w-]+(/[\w-]+(\.\d+)*)?(:[\d.*]+)?")


def load(dataset: str, options: Options) -> Source:
    """Reads `sample`, a tensorflow-datasets name, or the file or folder at a path."""
    with file_errors(dataset):
        source = _read(dataset, options)
    if source.train.labels is None:
        raise InputError(
            f"{dataset} has no labels; put pictures into one folder for each class, "
            "or give an .npz file its y_train"
        )
    if options.image_size and source.train.shape[:2] != tuple(options.image_size):
        raise InputError(
            f"--image_size resizes only class folders and tensorflow-datasets sets, and the "
            f"examples of {dataset} have the shape {source.train.shape}; leave the flag out"
        )
    train = _for_task(source.train, options.task, dataset)
    test, notes = source.test, source.notes
    if options.test_data:
        with file_errors(options.test_data):
            other = _read_path(Path(options.test_data).expanduser(), options, training=source)
        test, notes = other.test or other.train, notes + other.notes
    if test is not None:
        where = options.test_data or dataset
        test = _like(_for_task(test, options.task, where), train, where)
    return dataclasses.replace(source, train=train, test=test, notes=notes)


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
        raise InputError("--dataset is empty; give sample, a tensorflow-datasets name or a path")
    return _read_path(path, options)


def _read_path(path: Path, options: Options, training: Source | None = None) -> Source:
    if path.is_dir():
        if idx.holds_idx(path):
            return idx.read_folder(path)
        shape = training.train.shape if training else ()
        return folders.read(
            path, options.image_size, shape[2] if shape[2:] in [(1,), (3,)] else None
        )
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if path.suffix.lower() == ".npz":
        return arrays.read_npz(path)
    if path.suffix.lower() in tables.SUFFIXES:
        if training:
            return tables.read_test(path, training, options)
        return tables.read_training(path, options)
    if idx.is_idx_name(path):
        raise InputError(f"{path} is one file of an IDX data set; give its folder, {path.parent}")
    raise InputError(
        f"{path} is of no kind that can be read; give a .csv, .tsv or .npz file, "
        "a folder of IDX files or a folder of class folders"
    )


def _for_task(part: Part, task: str | None, where: str) -> Part:
    if part.labels is None:
        return part
    return dataclasses.replace(part, labels=labels.for_task(part.labels, task, where))


def _like(test: Part, train: Part, where: str) -> Part:
    if not same_layout(test.shape, train.shape):
        raise InputError(
            f"{where}: the test examples have the shape {test.shape} and the training examples "
            f"{train.shape}; give both one shape (for pictures, with --image_size)"
        )
    if test.labels is not None and train.labels is not None:
        test = dataclasses.replace(test, labels=labels.like(test.labels, train.labels, where))
    return test.reshape(train.shape)
