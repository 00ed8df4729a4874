"""The files that commands write: checked before the work, and then written whole or not at all."""

import csv
import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfknn import pictures
from tfknn._internal.atomic import replacing
from tfknn._internal.files import file_errors
from tfknn.commands.arguments import Arguments
from tfknn.data import idx
from tfknn.errors import InputError

# Each column of a table, with its name.
Columns = list[tuple[str, Sequence[Any]]]

# The flags that name a file to write, and those that name a folder to write in.
_FILES = ("output", "report", "save_flags")
_FOLDERS = ("save_pictures", "log_dir")
# How the files that commands write begin. A run may replace such a file beside the data.
_RESULT = re.compile(
    rb'example,label|source,row|finding,|# .*tfknn|(?s:.*)"generator" content="tfknn'
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check(arguments: Arguments) -> None:
    """Refuses outputs that cannot be written, or that would overwrite what the run uses."""
    taken: dict[Path, str] = {}
    for name in _FILES:
        if not (given := getattr(arguments, name)):
            continue
        path = _resolved(given)
        check_not_read(arguments, name, path)
        if _is_stream(given):
            continue
        if (other := taken.setdefault(path, name)) != name:
            raise InputError(f"--{name} would overwrite --{other}; give each a file of its own")
        with file_errors(given):
            if path.is_dir() or given.endswith(os.sep) or not path.parent.is_dir():
                raise InputError(f"--{name} must name a file in a folder that exists; got {given}")
            if path.exists() and not os.access(path, os.W_OK):
                raise InputError(f"--{name} cannot be written: {given} is read-only")
        check_folder(name, path.parent)
    for name in _FOLDERS:
        if given := getattr(arguments, name):
            check_folder(name, given)
    if arguments.save_pictures and os.path.isdir(dataset := _resolved(arguments.dataset)):
        inside = _resolved(arguments.save_pictures).is_relative_to(dataset)
        if inside and not any(map(idx.is_idx_name, dataset.iterdir())):
            raise InputError(
                "the files of --save_pictures would become training examples; name a folder "
                "outside --dataset"
            )


def check_folder(flag: str, folder: str | Path) -> None:
    """Refuses a folder that cannot be made, or in which no file can be."""
    path = _resolved(folder)
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"--{flag} cannot be written in {existing}: {error.strerror}") from None


def check_not_read(arguments: Arguments, flag: str, *paths: Path) -> None:
    """Refuses to replace a file that the run reads under any name, or one in data or an export."""
    existing = [_resolved(path) for path in paths if os.path.isfile(path)]
    if not existing:
        return
    data = [_resolved(name) for name in _data_paths(arguments)]
    stores = (arguments.model_dir, arguments.manual_dir, arguments.data_dir or _tfds_store())
    folders = [*data, *(_resolved(store) for store in stores if store)]
    files = [*arguments.flag_files, *(file for path in data for file in _files_read(path))]
    read = {_identity(file) for file in files if os.path.isfile(file)}
    for path in existing:
        if _identity(path) in read:
            reason = "which this run uses"
        elif any((folder / "saved_model.pb").exists() for folder in path.parents):
            reason = "which is part of an export"
        elif any(map(path.is_relative_to, folders)):
            reason = "which is in a folder that this run reads"
        else:
            continue
        if _identity(path) in read or not (_is_stream(path) or _is_result(path)):
            raise InputError(f"--{flag} would overwrite {path}, {reason}; name another")


def write(path: str | Path, content: str | bytes) -> None:
    """Replaces a file with `content`. A failure leaves the old file as it was."""
    encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with file_errors(path):
        if stream := _standard_stream(path):
            stream.flush()
            stream.buffer.write(encoded)
        elif _is_stream(path):
            Path(os.path.expanduser(path)).write_bytes(encoded)
        else:
            with replacing(Path(os.path.expanduser(path))) as file:
                file.write(encoded)


def write_csv(path: str, columns: Columns) -> None:
    """Writes named columns as a table in which no text can become a spreadsheet formula."""
    table = io.StringIO()
    cells = (_defused([name, *values]) for name, values in columns)
    csv.writer(table).writerows(zip(*cells, strict=True))
    write(path, table.getvalue())


def spread(name: str, values: np.ndarray, targets: Sequence[str] = ()) -> Columns:
    """The column for `[rows]` values, or one for each target of `[rows, targets]` values."""
    columns = values.reshape(len(values), -1).T.tolist()
    if len(columns) == 1:
        return [(name, columns[0])]
    suffixes = targets if len(targets) == len(columns) else range(1, len(columns) + 1)
    return [(f"{name}_{suffix}", cells) for suffix, cells in zip(suffixes, columns, strict=True)]


def _defused(cells: list[Any]) -> list[Any]:
    texts = {cell for cell in cells if isinstance(cell, str)} - {"+", "-"}  # A sign is no formula.
    quoted = {text: f"'{text}" for text in texts if text.lstrip(" ").startswith(_FORMULA_STARTS)}
    return [quoted.get(cell, cell) for cell in cells] if quoted else cells


def _is_result(path: Path) -> bool:
    with file_errors(path), path.open("rb") as file:
        return _RESULT.match(file.read(400)) is not None


def _data_paths(arguments: Arguments) -> list[str]:
    dataset = None if arguments.dataset == "sample" else arguments.dataset
    return [name for name in (dataset, arguments.test_data, *arguments.operands) if name]


def _tfds_store() -> str:
    return os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")


def _files_read(path: Path) -> Iterator[Path]:
    """The file at `path`, or a folder's data files, which may be links to files elsewhere."""
    yield path
    if os.path.isdir(path) and os.access(path, os.R_OK):
        yield from filter(idx.is_idx_name, path.iterdir())
        yield from pictures.picture_files(path)


def _is_stream(path: str | Path) -> bool:
    """Whether `path` is written where it is: a terminal, a pipe, a device or our own stdout."""
    path = os.path.expanduser(path)
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or _standard_stream(path) is not None


def _standard_stream(path: str | Path) -> Any:
    for stream in (sys.stdout, sys.stderr):
        try:
            if os.path.samestat(os.stat(os.path.expanduser(path)), os.fstat(stream.fileno())):
                return stream
        except OSError:  # No such file, or a stream that is no file.
            continue
    return None


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
