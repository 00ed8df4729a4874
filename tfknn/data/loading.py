"""Picks the reader for a data set, and makes its test part comparable with its training part."""

import dataclasses
from pathlib import Path

from tfknn.data import idx, labels, sample
from tfknn.data.part import Part, same_layout
from tfknn.data.source import Options, Source
from tfknn.errors import InputError


def load(dataset: str, options: Options) -> Source:
    """Reads `sample`, a tensorflow-datasets name, or the file or folder at a path."""
    source = _read(dataset, options)
    train = _for_task(source.train, options.task, dataset)
    test = source.test
    if test is not None:
        test = _like(_for_task(test, options.task, dataset), train, dataset)
    return dataclasses.replace(source, train=train, test=test)


def _read(dataset: str, options: Options) -> Source:
    if dataset == "sample":
        return sample.read()
    if Path(dataset).is_dir():
        return idx.read_folder(Path(dataset))
    from tfknn.data import catalog

    return catalog.read(dataset, options)


def _for_task(part: Part, task: str, where: str) -> Part:
    if part.labels is None:
        return part
    return dataclasses.replace(part, labels=labels.for_task(part.labels, task, where))


def _like(test: Part, train: Part, where: str) -> Part:
    if not same_layout(test.shape, train.shape):
        raise InputError(f"{where}: test shape {test.shape}, training shape {train.shape}")
    return test.reshape(train.shape)
