"""Writes a module and its signatures as the next version of a SavedModel, whole or not at all."""

import errno
import os
import pathlib
import shutil
import uuid
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfknn.errors import InputError


def versions(model_dir: str | os.PathLike[str]) -> list[int]:
    """The version numbers in a model's folder, oldest first."""
    names = os.listdir(model_dir) if os.path.isdir(model_dir) else []
    return sorted(int(name) for name in names if name.isascii() and name.isdigit())


def save_next_version(
    module: tf.Module, signatures: Mapping[str, Any], model_dir: str | os.PathLike[str]
) -> pathlib.Path:
    """Saves to a hidden folder and renames it, so that no server ever sees half a version."""
    base = pathlib.Path(model_dir).expanduser()
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is one version of a model; export to {base.parent}")
    partial = base / f".partial-{uuid.uuid4().hex}"
    try:
        partial.mkdir(parents=True)
        tf.saved_model.save(module, str(partial), signatures=signatures)
        for path in [*partial.rglob("*"), partial]:
            _flush(path)
        path = _claim_next_version(partial, base)
        _flush(base)
        return path
    except (OSError, tf.errors.OpError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message.splitlines()[0]
        raise InputError(f"cannot export to {base}: {cause}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _claim_next_version(partial: pathlib.Path, base: pathlib.Path) -> pathlib.Path:
    while True:
        path = base / str(max(versions(base), default=0) + 1)
        try:
            return partial.rename(path)
        except OSError as error:  # Another export may just have taken this number.
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise


def _flush(path: pathlib.Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, or flush a file opened for reading.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
