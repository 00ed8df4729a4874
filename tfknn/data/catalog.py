"""Image classification sets from the catalogue of tensorflow-datasets (tfds)."""

import dataclasses
import difflib
from pathlib import Path

import numpy as np
import psutil
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import hashing, naming, registered
from tensorflow_datasets.image_classification import mnist

from tfknn._internal.batches import iterate
from tfknn.data import download, idx
from tfknn.data.part import Part, batch_rows
from tfknn.data.source import Options, Source, safe_name
from tfknn.errors import InputError

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
_RECORDS_PER_BATCH = 4096
_DECODING_THREADS = 8


def read(name: str, options: Options) -> Source:
    """The data set of that name, which is downloaded and prepared on first use."""
    builder = _builder(name, options.data_dir)
    image_key, label_key = _keys(builder)
    shape = _shape(builder, image_key, options.image_size)
    names = enumerate(builder.info.features[label_key].names)
    class_names: dict[int | str, str] = {at: text for at, text in names if text != str(at)}
    try:
        if not builder.is_prepared():
            download.prepare(builder, options.manual_dir)
    except download.DownloadFailed:
        if builder.name != "fashion_mnist" or not DEBIAN_FASHION_MNIST.is_dir():
            raise
        source = _debian_copy()
    else:
        source = _prepared(builder, shape)
    return dataclasses.replace(source, name=safe_name(name), class_names=class_names, public=True)


def _builder(name: str, data_dir: str | None) -> tfds.core.DatasetBuilder:
    # tfds.builder would look for an unknown name on the network.
    base = name.partition("/")[0].partition(":")[0]
    try:
        builder_class = registered.imported_builder_cls(base)
    except registered.DatasetNotFoundError as error:
        known = ["sample", *tfds.list_builders(with_community_datasets=False)]
        close = difflib.get_close_matches(base.lower(), known, n=1, cutoff=0.75)
        raise InputError(
            f"--dataset={name} is no file, folder or tensorflow-datasets name; "
            + (f"did you mean {close[0]}?" if close else "give a path, mnist or fashion_mnist")
        ) from error
    try:
        return builder_class(data_dir=data_dir, **naming.parse_builder_name_kwargs(name)[1])
    except (ValueError, TypeError, AssertionError) as error:
        raise InputError(f"--dataset={name}: {' '.join(str(error).split())}") from error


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
            "save its examples as a CSV or .npz file and pass that as --dataset"
        )
    return keys


def _shape(
    builder: tfds.core.DatasetBuilder, image_key: str, size: tuple[int, int] | None
) -> tuple[int, int, int]:
    height, width, channels = builder.info.features[image_key].shape
    height, width = size or (height, width)
    if height is None or width is None:
        raise InputError(
            f"the images of {builder.name} differ in size; pass --image_size to give them one"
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
    train = _part(builder, "train", shape)
    for split in ("test", "validation"):
        if split in splits and (test := _part(builder, split, shape)).labels is not None:
            notes = () if split == "test" else (f"The {split} split is the test part.",)
            return Source(builder.name, train, test, notes=notes)
    return Source(builder.name, train)


def _part(builder: tfds.core.DatasetBuilder, split: str, shape: tuple[int, int, int]) -> Part:
    encoded, labels = _records(builder, split)
    records = _file_order(builder, split, len(labels))
    image = builder.info.features[_keys(builder)[0]]
    dtype = np.dtype(image.np_dtype)

    def decode(record: tf.Tensor) -> tf.Tensor:
        pixels = image.decode_example(record)
        if tuple(image.shape) == shape:
            return pixels
        resized = tf.image.resize(pixels, shape[:2], antialias=True)
        resized = tf.round(resized) if dtype.kind == "u" else resized
        return tf.ensure_shape(tf.saturate_cast(resized, dtype), shape)

    def decode_batch(batch: tf.Tensor) -> tf.Tensor:
        # A loop in the graph costs less for each small image than a step of tf.data does.
        images = tf.map_fn(decode, batch, fn_output_signature=tf.as_dtype(dtype))
        return tf.transpose(images, (0, 2, 1, 3)) if idx.is_emnist(builder.name) else images

    def stream(wanted: np.ndarray) -> tf.data.Dataset:
        images = tf.data.Dataset.from_tensor_slices(tf.gather(encoded, records[wanted]))
        return images.batch(batch_rows(shape, dtype)).map(decode_batch, _DECODING_THREADS)

    # Competitions withhold their test labels, which tfds then gives as -1.
    known = None if (labels < 0).any() else labels[records]
    return Part(known, np.arange(len(labels), dtype=np.int64), shape, dtype, stream)


def _records(builder: tfds.core.DatasetBuilder, split: str) -> tuple[tf.Tensor, np.ndarray]:
    """The still compressed images and the labels, parsed in batches: tfds does one at a time."""
    image_key, label_key = _keys(builder)
    features = {
        image_key: tf.io.FixedLenFeature((), tf.string),
        label_key: tf.io.FixedLenFeature((), tf.int64),
    }
    files = [str(path) for path in builder.info.splits[split].filepaths]
    try:
        records = tf.data.TFRecordDataset(files).batch(_RECORDS_PER_BATCH)
        batches = [tf.io.parse_example(batch, features) for batch in iterate(records)]
    except (tf.errors.DataLossError, tf.errors.NotFoundError):
        batches = []
    if sum(len(batch[label_key]) for batch in batches) != builder.info.splits[split].num_examples:
        raise InputError(
            f"{builder.data_dir} is damaged or holds no TFRecord files; "
            "delete that folder, or pass another --data_dir"
        )
    images, labels = (tf.concat([batch[key] for batch in batches], 0) for key in features)
    return images, labels.numpy()


def _file_order(builder: tfds.core.DatasetBuilder, split: str, rows: int) -> np.ndarray:
    """Which record holds each row of the published file."""
    if not isinstance(builder, mnist.MNIST):
        return np.arange(rows)
    # tfds writes records sorted by a hash of their key, and this family's key is the row number.
    return np.argsort(sorted(range(rows), key=hashing.Hasher(split).hash_key))
