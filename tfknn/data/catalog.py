"""Image classification sets from the catalogue of tensorflow-datasets (tfds)."""

import dataclasses
import difflib
import functools
import importlib
from pathlib import Path

import psutil
import tensorflow_datasets as tfds

from tfknn.data import download, idx, records, tfds_internals
from tfknn.data.source import Options, Source, safe_name
from tfknn.errors import InputError

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def read(name: str, options: Options) -> Source:
    """The data set of that name, which is downloaded and prepared on first use."""
    builder = _builder(name, options.data_dir)
    image_key, label_key = _keys(builder)
    shape = _shape(builder, image_key, options.image_size)
    try:
        if not builder.is_prepared():
            download.prepare(builder, options.manual_dir)
    except download.DownloadFailed:
        if builder.name != "fashion_mnist" or not DEBIAN_FASHION_MNIST.is_dir():
            raise
        source = _debian_copy()
    else:
        source = _prepared(builder, shape)
    # Some sets, such as CIFAR, learn their class names only while they are prepared.
    names = enumerate(builder.info.features[label_key].names)
    class_names: dict[int | str, str] = {at: text for at, text in names if text != str(at)}
    return dataclasses.replace(source, name=safe_name(name), class_names=class_names, public=True)


def _builder(name: str, data_dir: str | None) -> tfds.core.DatasetBuilder:
    # tfds.builder would look for an unknown name on the network.
    base = name.partition("/")[0].partition(":")[0]
    try:
        builder_class = _builder_class(base)
    except (tfds.core.DatasetNotFoundError, ValueError) as error:
        known = ["sample", *tfds.list_builders(with_community_datasets=False)]
        close = difflib.get_close_matches(base.lower(), known, n=1, cutoff=0.75)
        raise InputError(
            f"`dataset={name}` is no file, folder or tensorflow-datasets name; "
            + (f"did you mean {close[0]}?" if close else "give a path, mnist or fashion_mnist")
        ) from error
    try:
        return builder_class(data_dir=data_dir, **tfds_internals.builder_arguments(name))
    except (ValueError, TypeError, AssertionError) as error:
        raise InputError(f"`dataset={name}`: {' '.join(str(error).split())}") from error


def _builder_class(name: str) -> type[tfds.core.DatasetBuilder]:
    # `builder_cls` first imports every kind of data set, which takes much longer.
    family = vars(importlib.import_module("tensorflow_datasets.image_classification"))
    for each in list(family.values()):
        # Some members are stand-ins, which `isinstance` would make import their modules.
        if issubclass(type(each), type) and getattr(each, "name", None) == name:
            return each
    return tfds.builder_cls(name)


def _keys(builder: tfds.core.DatasetBuilder) -> tuple[str, str]:
    """The names of the image and of the label among a record's features."""
    features = builder.info.features
    keys = builder.info.supervised_keys or ("image", "label")
    kinds = (tfds.features.Image, tfds.features.ClassLabel)
    if len(keys) != 2 or not all(
        isinstance(key, str) and key in features and isinstance(features[key], kind)
        for key, kind in zip(keys, kinds, strict=True)
    ):
        raise InputError(
            f"{builder.name} is not an image classification set; "
            "save its examples as a CSV or .npz file and give that as `dataset`"
        )
    return keys


def _shape(
    builder: tfds.core.DatasetBuilder, image_key: str, size: tuple[int, int] | None
) -> tuple[int, int, int]:
    height, width, channels = builder.info.features[image_key].shape
    height, width = size or (height, width)
    if height is None or width is None:
        raise InputError(
            f"the images of {builder.name} differ in size; give them one with `image_size`"
        )
    return height, width, channels or 3


def _debian_copy() -> Source:
    note = f"The download failed, so this is Debian's full copy, from {DEBIAN_FASHION_MNIST}."
    return dataclasses.replace(idx.read_folder(DEBIAN_FASHION_MNIST), notes=(note,))


def _prepared(builder: tfds.core.DatasetBuilder, shape: tuple[int, int, int]) -> Source:
    splits = builder.info.splits
    if "train" not in splits:
        raise InputError(f"{builder.name} has no train split, only {', '.join(splits)}")
    if builder.info.dataset_size > psutil.virtual_memory().total:
        raise InputError(f"{builder.name} takes {builder.info.dataset_size}, more than the memory")
    read_split = functools.partial(records.read, builder, keys=_keys(builder), shape=shape)
    train = read_split("train")
    for split in ("test", "validation"):
        if split in splits and (test := read_split(split)).labels is not None:
            notes = () if split == "test" else (f"The {split} split is the test part.",)
            return Source(builder.name, train, test, notes=notes)
    return Source(builder.name, train)
