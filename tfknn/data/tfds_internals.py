"""All that tfknn relies on in tensorflow-datasets beyond its public API."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import naming
from tensorflow_datasets.core.download import download_manager, downloader, extractor

ChecksumError = download_manager.NonMatchingChecksumError


def builder_arguments(name: str) -> dict[str, Any]:
    """The config and version in a name such as `emnist/digits:3.1.0`."""
    return naming.parse_builder_name_kwargs(name)[1]


def file_order(builder: tfds.core.DatasetBuilder, split: str, rows: int) -> np.ndarray:
    """Which record holds each row of the published file."""
    if not isinstance(builder, tfds.builder_cls("mnist")):
        return np.arange(rows)
    # Records are sorted by a hash of their key, and the MNIST family's key is the row number.
    keys = (f"{split}{row}".encode() for row in range(rows))
    digests = [hashlib.md5(key, usedforsecurity=False).digest() for key in keys]
    return np.argsort(sorted(range(rows), key=digests.__getitem__))


@contextlib.contextmanager
def download_limits(
    retries: int, timeout: float, refuse: Callable[[str], NoReturn] | None
) -> Iterator[None]:
    """Sets what tfds has no options for, until the block ends.

    Args:
        retries: how often a failed download is tried again.
        timeout: the seconds to wait for a silent host.
        refuse: if given, is called with each URL in place of its download.
    """
    # When one file fails, tfds's threads carry on with the others. With pools of our own we can
    # wait for them before their folder is deleted: downloads first, as they start extractions.
    unpacker, fetcher = extractor._Extractor(), downloader._Downloader()
    replacements = [
        (downloader, "MAX_RETRIES", retries),
        (downloader, "_open_url", functools.partial(downloader._open_url, timeout=timeout)),
        (downloader, "get_downloader", lambda **_: fetcher),
        (extractor, "get_extractor", lambda: unpacker),
    ]
    if refuse:
        replacements.append((fetcher, "download", lambda url, *_, **__: refuse(url)))
    with contextlib.ExitStack() as stack:
        for holder, name, value in replacements:
            stack.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, value)
        with unpacker._executor, fetcher._executor:
            yield
