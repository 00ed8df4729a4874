"""Pictures sorted into one folder for each class."""

from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from tfknn import pictures
from tfknn._internal.text import as_text
from tfknn.data import labels
from tfknn.data.part import Part
from tfknn.data.source import Source, name_of
from tfknn.errors import InputError

_TRAIN_FOLDERS = ("train", "training")
_TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")


def read(folder: Path, size: tuple[int, int] | None, channels: int | None = None) -> Source:
    """The class folders in `folder`, or in its train/ and test/.

    Args:
        folder: where they are.
        size: the height and width to bring every picture to; without it they must all agree.
        channels: 1 or 3; by default 1 if every training picture is grey.
    """
    inside = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    train_folder = next((inside[name] for name in _TRAIN_FOLDERS if name in inside), None)
    test_folder = next((inside[name] for name in _TEST_FOLDERS if name in inside), None)
    # A class may be called "train" too, but then its pictures lie directly in it.
    if train_folder is None or not any(path.is_dir() for path in train_folder.glob("[!.]*")):
        train_folder, test_folder = folder, None
    train, notes = _part(folder, train_folder, size, channels)
    test = None
    if test_folder:
        test, test_notes = _part(folder, test_folder, size, train.shape[2])
        notes += [*test_notes, f"{test_folder} is the test part."]
    return Source(name_of(folder), train, test, notes=tuple(notes))


def _part(
    root: Path, folder: Path, size: tuple[int, int] | None, channels: int | None
) -> tuple[Part, list[str]]:
    """The pictures in `folder`, whose ids are their paths from `root`, and notes on them."""
    found = pictures.picture_files(folder)
    if not found:
        raise InputError(
            f"{folder} holds no IDX files and no pictures; put the pictures of each class into a "
            "folder of its own, or give the path of a CSV or .npz file"
        )
    files = [file for file in found if file.parent != folder]
    ids = as_text([file.relative_to(root).as_posix() for file in files or found])
    if not files:
        return Part.from_arrays(_pixels(found, size, channels), ids=ids), []
    classes = labels.from_text([file.relative_to(folder).parts[0] for file in files])
    loose = len(found) - len(files)
    notes = [f"Skipped the pictures in no class folder of {folder}: {loose}."] if loose else []
    return Part.from_arrays(_pixels(files, size, channels), classes, ids), notes


def _pixels(files: list[Path], size: tuple[int, int] | None, channels: int | None) -> np.ndarray:
    """[files, height, width, channels] of uint8."""
    height, width = size or _open(files[0]).size[::-1]
    if (need := len(files) * height * width * (channels or 3)) > psutil.virtual_memory().total:
        raise InputError(
            f"{len(files):,} pictures of {height}x{width}, as {files[0]}, need "
            f"{need / 1e9:.1f} GB, more than the memory; pass a smaller `image_size`"
        )
    pixels = np.empty((len(files), height, width, channels or 1), np.uint8)
    for at, file in enumerate(files):
        image = _open(file)
        if image.size != (width, height):
            if size is None:
                raise InputError(
                    f"{file} is {image.height}x{image.width} but {files[0]} is {height}x{width}; "
                    "pass `image_size` to bring all pictures to one size"
                )
            image = image.resize((width, height), Image.Resampling.LANCZOS)
        values = np.atleast_3d(np.asarray(image.convert("L") if channels == 1 else image))
        # Grey pictures are often saved as RGB: only real colour widens the array.
        if pixels.shape[3] == 1 and (values != values[..., :1]).any():
            pixels = pixels.repeat(3, axis=3)
        pixels[at] = values[..., : pixels.shape[3]]
    return pixels


def _open(file: Path) -> Image.Image:
    return pictures.flatten(pictures.open_picture(file))
