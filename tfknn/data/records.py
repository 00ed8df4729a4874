"""One split of a prepared tensorflow-datasets set, as a `Part`."""

import contextlib
import math
import os
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from tfknn._internal.atomic import replacing
from tfknn._internal.batches import iterate
from tfknn.data import idx, tfds_internals
from tfknn.data.part import Part, batch_rows
from tfknn.errors import InputError

# Decoding small images takes longer than searching them, so up to this much is kept decoded.
_MOST_CACHED_BYTES = 256 << 20
_RECORDS_PER_BATCH = 4096
_DECODING_THREADS = 8


def read(
    builder: tfds.core.DatasetBuilder, split: str, keys: tuple[str, str], shape: tuple[int, ...]
) -> Part:
    """The split's images and labels, in the order of the published files.

    Args:
        builder: a prepared data set.
        split: the name of one of its splits.
        keys: the names of the image and of the label among a record's features.
        shape: the `(height, width, channels)` to give the images.

    Returns:
        The part, without labels if the publisher withholds them.

    Raises:
        InputError: if the records are damaged.
    """
    image, info = builder.info.features[keys[0]], builder.info.splits[split]
    size = info.num_examples * math.prod(shape) * np.dtype(image.np_dtype).itemsize
    if tuple(image.shape) != shape or size > _MOST_CACHED_BYTES:
        return _decoding(builder, split, keys, shape)
    cache = Path(builder.data_dir, f"tfknn-{split}.npz")
    stamp = _stamp(info)
    with contextlib.suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):  # noqa: SIM117
        with np.load(cache) as saved:
            if saved["stamp"] == stamp:
                return Part.from_arrays(saved["images"], saved["labels"])
    part = _decoding(builder, split, keys, shape)
    if part.labels is None or not os.access(builder.data_dir, os.W_OK):
        return part
    images = part.to_array()
    with contextlib.suppress(OSError), replacing(cache) as file:
        np.savez(file, images=images, labels=part.labels, stamp=stamp)
    return Part.from_arrays(images, part.labels)


def _stamp(split: tfds.core.SplitInfo) -> str:
    """Changes whenever the split's files do."""
    found = (os.stat(path) for path in split.filepaths if os.path.exists(path))
    return str([(file.st_size, file.st_mtime_ns) for file in found])


def _decoding(
    builder: tfds.core.DatasetBuilder, split: str, keys: tuple[str, str], shape: tuple[int, ...]
) -> Part:
    """A part that holds the compressed images, and decodes those that are asked for."""
    encoded, labels = _parse(builder, split, *keys)
    records = tfds_internals.file_order(builder, split, len(labels))
    image = builder.info.features[keys[0]]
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


def _parse(
    builder: tfds.core.DatasetBuilder, split: str, image_key: str, label_key: str
) -> tuple[tf.Tensor, np.ndarray]:
    """The still compressed images and the labels, parsed in batches: tfds does one at a time."""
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
            "delete that folder, or give another `data_dir`"
        )
    images, labels = (tf.concat([batch[key] for batch in batches], 0) for key in features)
    return images, labels.numpy()
