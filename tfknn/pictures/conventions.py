"""Recognises how a training set frames its images, and frames a picture in the same way."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfknn.errors import InputError, check_choice
from tfknn.pictures import digits, objects, paper
from tfknn.pictures.files import flatten

_ON_WHITE = "_on_white"
CONVENTIONS = (
    *(framing + ground for framing in ("digit", "object", "drawing") for ground in ("", _ON_WHITE)),
    "photo",
)

# Below this, a square number of columns is more likely a table: iris has four.
_LEAST_SIDE = 8


def image_shape(example_shape: Sequence[int]) -> tuple[int, int, int] | None:
    """The (height, width, channels) of examples that can be images, such as (784,); else None."""
    match [int(size) for size in example_shape]:
        case [count] if math.isqrt(count) ** 2 == count:
            height, width, channels = math.isqrt(count), math.isqrt(count), 1
        case [height, width]:
            channels = 1
        case [height, width, 1 | 3 as channels]:
            pass
        case _:
            return None
    return (height, width, channels) if min(height, width) >= _LEAST_SIDE else None


def infer_convention(images: np.ndarray) -> str | None:
    """The convention that uint8 images [rows, *example_shape] follow; None for other data."""
    shape = image_shape(images.shape[1:])
    # Counts and flags, such as the 0 to 16 of scikit-learn's digits, are not on a picture's scale.
    if shape is None or images.max(initial=0) < 64:
        return None
    images = images.reshape(-1, *shape)
    if (images != images[..., :1]).any():
        return "photo"
    for ground, greys in (("", images[..., 0]), (_ON_WHITE, 255 - images[..., 0])):
        if np.mean([_has_dark_ground(grey) for grey in greys]) < 0.95:
            continue
        if np.mean([digits.is_digit(grey) for grey in greys]) > 0.9:
            return "digit" + ground
        if np.mean([objects.is_object(grey) for grey in greys]) > 0.9:
            return "object" + ground
        return "drawing" + ground
    return "photo"


def to_example(image: Image.Image, example_shape: Sequence[int], convention: str) -> np.ndarray:
    """An image from `open_picture` as a uint8 array of `example_shape` that follows `convention`.

    An image that already has the size and the form of the training images is left as it is.
    """
    check_choice("convention", convention, CONVENTIONS)
    height, width, channels = _checked_shape(example_shape)
    image = flatten(image)
    if convention == "photo":
        pixels = _stretch(image.convert("L" if channels == 1 else "RGB"), (height, width))
    else:
        grey = _frame(image, (height, width), convention)
        pixels = np.repeat(grey[..., None], channels, axis=2)
    return pixels.reshape(example_shape)


def to_png(example: np.ndarray) -> bytes:
    """An example of pixels from 0 to 255, flat or in image shape, as a PNG file."""
    pixels = example.astype(np.uint8).reshape(_checked_shape(example.shape))
    file = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(file, "PNG")
    return file.getvalue()


def _checked_shape(example_shape: Sequence[int]) -> tuple[int, int, int]:
    shape = image_shape(example_shape)
    if shape is None:
        raise InputError(
            f"examples of shape {tuple(example_shape)} are not images; give numbers, not a picture"
        )
    return shape


def _frame(image: Image.Image, shape: tuple[int, int], convention: str) -> np.ndarray:
    framing = convention.removesuffix(_ON_WHITE)
    # Exclusive or with 255 swaps light and dark, so that the work is always done light on black.
    swap = np.uint8(0 if framing == convention else 255)
    if image.size == shape[::-1]:
        grey = np.asarray(image.convert("L")) ^ swap
        if grey.min() == grey.max():
            raise paper.blank_picture()
        if digits.is_digit(grey) if framing == "digit" else _has_dark_ground(grey):
            return grey ^ swap
    convert = {"digit": digits.to_digit, "object": objects.to_object, "drawing": _to_drawing}
    return np.rint(convert[framing](image, shape)).clip(0, 255).astype(np.uint8) ^ swap


def _to_drawing(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    """The whole picture, with no change but its size and, if need be, its polarity."""
    grey = _stretch(image.convert("L"), shape)
    if grey.min() == grey.max():
        raise paper.blank_picture()
    return grey if _has_dark_ground(grey) else 255 - grey


def _stretch(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    return np.array(image.resize(shape[::-1], Image.Resampling.LANCZOS))


def _has_dark_ground(grey: np.ndarray) -> bool:
    """Judges by the corners, since an object may cover most of the border."""
    corners = np.sort(grey[[0, 0, -1, -1], [0, -1, 0, -1]])
    return bool(corners[1] < (int(grey.min()) + int(grey.max())) / 2)
