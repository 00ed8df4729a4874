"""NumPy's .npz and .npy files. Nothing is ever unpickled."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfknn.data.labels import cleaned
from tfknn.data.part import Part
from tfknn.data.source import Source, name_of
from tfknn.errors import InputError


def read_npz(path: Path) -> Source:
    """Keras's `x_train`, `y_train`, `x_test` and `y_test`. A lone pair is the training part."""
    with _explained(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        keys = {key.lower(): key for key in archive.files}
        pairs = [
            (archive[keys[f"x{end}"]], archive[keys[f"y{end}"]] if f"y{end}" in keys else None, end)
            for end in ("_train" if "x_train" in keys else "", "_test")
            if f"x{end}" in keys
        ]
    if not pairs:
        raise InputError(
            f"{path} holds {', '.join(keys.values()) or 'no arrays'}; "
            "name the arrays x_train and y_train, and x_test and y_test if there is a test part"
        )
    parts = [_part(path, *pair) for pair in pairs]
    return Source(name_of(path), parts[0], parts[1] if len(parts) == 2 else None)


def read_npy(path: Path) -> np.ndarray:
    """The array of numbers in a .npy file."""
    with _explained(path), path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    return _numbers(array, str(path))


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"cannot read {path} ({error}); "
            "save it again with NumPy, as arrays of numbers or str and not of Python objects"
        ) from error


def _numbers(array: np.ndarray, where: str) -> np.ndarray:
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"{where} must hold numbers; got {array.dtype} of shape {array.shape}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _part(path: Path, examples: np.ndarray, labels: np.ndarray | None, end: str) -> Part:
    examples = _numbers(np.asarray(examples), f"{path}: x{end}")
    if examples.ndim < 2:
        examples = examples.reshape(-1, 1)
    if labels is not None and np.shape(labels)[:1] != (len(examples),):
        raise InputError(
            f"{path}: x{end} has {len(examples):,} examples but y{end} has the shape "
            f"{np.shape(labels)}; give one label for each example"
        )
    if labels is not None and labels.dtype.kind == "S":
        labels = np.strings.decode(labels, "utf-8", "replace")
    if labels is not None and labels.dtype.kind == "U":
        labels = cleaned(labels.ravel().tolist()).reshape(labels.shape)
    return Part.from_arrays(examples, labels)
