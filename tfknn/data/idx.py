"""MNIST's own format: a folder of IDX files, gzipped or not."""

import contextlib
import dataclasses
import gzip
import io
import math
import os
import re
import struct
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from tfknn.data.part import Part
from tfknn.data.source import Source, name_of
from tfknn.errors import InputError

_NAME = re.compile(
    r"(?P<prefix>(?!\.).*?)(?P<split>train|t10k|test)[-_.](?P<kind>images|labels)"
    r"[-_.]idx\d[-_.](?:ubyte|int)(?:\.gz)?",
    re.IGNORECASE,
)
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"
_FIX = "download it again"


class IdxFile:
    """One IDX file, checked whole on opening and then read a few rows at a time."""

    def __init__(self, path: Path) -> None:
        try:
            with _open(path) as file:
                self._dtype, self.shape = _header(file, path)
                promised = math.prod(self.shape) * self._dtype.itemsize
                packed = isinstance(file, gzip.GzipFile)
                self._offset = 0 if packed else file.tell()
                # One byte more than the header promises is enough to tell that a file is too long.
                self._file = _unpacked(file, promised + 1) if packed else path.open("rb")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is cut off or damaged ({error}); {_FIX}") from error
        weakref.finalize(self, self._file.close)
        held = self._file.seek(0, os.SEEK_END) - self._offset
        if held != promised:
            fault, amount = ("cut off", f"{held:,}") if held < promised else ("too long", "more")
            raise InputError(
                f"{path} is {fault}: its header promises {promised:,} bytes of data and it holds "
                f"{amount}; {_FIX}"
            )
        if not promised:
            raise InputError(f"{path} holds no examples")

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        # A mapping that lasts for one call keeps the file out of the process's memory.
        mapped = np.memmap(self._file, self._dtype, "r", self._offset, self.shape)
        return np.array(mapped[rows], self._dtype.newbyteorder("="))


@dataclasses.dataclass(frozen=True)
class Images:
    """An IDX file of examples. Images come upright, as [rows, height, width, 1]."""

    file: IdxFile
    transposed: bool

    @classmethod
    def open(cls, path: Path) -> "Images":
        file = IdxFile(path)
        if len(file.shape) < 2:
            raise InputError(f"{path} holds labels, not images; give the images file")
        return cls(file, transposed=is_emnist(path.name))

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        images = self.file[rows]
        if images.ndim != 3:
            return images
        return (images.swapaxes(1, 2) if self.transposed else images)[..., None]


def is_emnist(name: str) -> bool:
    """EMNIST stores its images column by column."""
    return name.lower().startswith("emnist")


def is_idx_name(path: Path) -> bool:
    """Whether a file is named as IDX files are."""
    return bool(re.search(r"([-_.]idx\d?([-_.]int)?|ubyte)(\.gz)?$", path.name, re.I))


def holds_idx(folder: Path) -> bool:
    """Whether `folder` has a file of an IDX data set."""
    return any(_NAME.fullmatch(path.name) for path in folder.iterdir())


def read_folder(folder: Path) -> Source:
    """The training and test files of a folder. A lone pair is the training part."""
    files = _find(folder)
    parts = [_part(pair) for split in ("train", "test") if (pair := files.get(split))]
    notes = []
    if "train" not in files:
        notes.append(f"{folder} holds only the test files of its data set.")
    if any(is_emnist(pair["images"].name) for pair in files.values()):
        notes.append("EMNIST stores its images transposed; they were turned upright.")
    test = parts[1] if len(parts) == 2 else None
    return Source(name_of(folder), parts[0], test, notes=tuple(notes))


def _find(folder: Path) -> dict[str, dict[str, Path]]:
    """The files of a folder, by split and then by kind."""
    files: dict[str, dict[str, Path]] = {}
    prefixes = set()
    for path in sorted(folder.iterdir()):
        if not (match := _NAME.fullmatch(path.name)):
            continue
        prefixes.add(match["prefix"].lower())
        # Some unzip tools put each file into a folder of its own name.
        inside = sorted(path.iterdir()) if path.is_dir() else [path]
        if file := next((file for file in inside if _NAME.fullmatch(file.name)), None):
            split = "train" if match["split"].lower() == "train" else "test"
            files.setdefault(split, {}).setdefault(match["kind"].lower(), file)
    if len(prefixes) > 1:
        listed = ", ".join(f"{prefix}train-*" for prefix in sorted(prefixes))
        raise InputError(f"{folder} holds several data sets ({listed}); give each its own folder")
    if not files:
        raise InputError(f"{folder} has folders with IDX names but no IDX files in them")
    for pair in files.values():
        for kind in {"images", "labels"} - pair.keys():
            (present,) = pair.values()
            raise InputError(f"{present} has no {kind} file beside it; add that file to {folder}")
    return files


def _part(pair: dict[str, Path]) -> Part:
    images, labels = Images.open(pair["images"]), IdxFile(pair["labels"])
    if len(labels.shape) > 2:
        raise InputError(f"{pair['labels']} holds images, not labels; {_FIX}")
    rows = images.file.shape[0]
    if rows != labels.shape[0]:
        raise InputError(
            f"{pair['images']} has {rows:,} images but {pair['labels']} has "
            f"{labels.shape[0]:,} labels; take both from the same data set"
        )
    return Part.from_fetch(images.__getitem__, rows, labels[:])


def _open(path: Path) -> io.BufferedIOBase:
    """The file's plain bytes. Its content says if it is gzipped: browsers unpack and keep `.gz`."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP_MAGIC
    return gzip.open(path) if packed else path.open("rb")


def _unpacked(packed: io.BufferedIOBase, limit: int) -> IO[bytes]:
    """Up to `limit` more bytes, in a nameless file. This finds any damage before the search."""
    with contextlib.ExitStack() as on_failure:
        plain = on_failure.enter_context(tempfile.TemporaryFile())
        while chunk := packed.read(min(limit - plain.tell(), 1 << 20)):
            plain.write(chunk)
        on_failure.pop_all()
    return plain


def _header(file: io.BufferedIOBase, path: Path) -> tuple[np.dtype, tuple[int, ...]]:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or not 0 < magic[3] <= 4:
        start = (magic + file.read(60)).strip()
        cause = f"it starts with {start[:24]!r}" if start else "it is empty"
        if start.startswith(b"<"):
            cause = "it is a saved web page"
        raise InputError(f"{path} is not an IDX file: {cause}; {_FIX}")
    sizes = file.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise InputError(f"{path} is cut off inside its header; {_FIX}")
    return np.dtype(_DTYPES[magic[2]]), struct.unpack(f">{magic[3]}I", sizes)
