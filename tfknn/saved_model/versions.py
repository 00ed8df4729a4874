"""The numbered versions in a model's folder. A new one appears whole or not at all."""

import errno
import os
import pathlib
import shutil
import uuid
from collections.abc import Callable

import tensorflow as tf

from tfknn.errors import InputError


def versions(model_dir: str | os.PathLike[str]) -> dict[int, pathlib.Path]:
    """The folder of each version of a model, oldest first. `00000123` is version 123."""
    names = sorted(os.listdir(model_dir)) if os.path.isdir(model_dir) else []
    found = {int(n): pathlib.Path(model_dir, n) for n in names if n.isascii() and n.isdigit()}
    return dict(sorted(found.items()))


def save_next_version(
    write: Callable[[pathlib.Path], None], model_dir: str | os.PathLike[str]
) -> pathlib.Path:
    """Has `write` fill a hidden folder and renames it, so that no server sees half a version."""
    base = pathlib.Path(model_dir).expanduser()
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is one version of a model; export to {base.parent}")
    partial = base / f".partial-{uuid.uuid4().hex}"
    try:
        partial.mkdir(parents=True)
        write(partial)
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
