"""Recognises how a training set frames its images, and frames a picture in the same way."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfknn._internal.pixels import are_images, image_shape
from tfknn.errors import InputError, check_choice
from tfknn.pictures import digits, objects, paper
from tfknn.pictures.files import flatten

_ON_WHITE = "_on_white"
CONVENTIONS = (
    *(framing + ground for framing in ("digit", "object", "drawing") for ground in ("", _ON_WHITE)),
    "photo",
)
# Images on a smaller scale, such as the 0 to 16 of scikit-learn's digits, match no picture file.
_LEAST_WHITE = 64


def infer_convention(images: np.ndarray) -> str | None:
    """Recognises how training images are framed.

    Args:
        images: `[rows, *example_shape]`; a few hundred rows are enough.

    Returns:
        One of `CONVENTIONS`, or None if no picture can be compared with these examples.
    """
    if not are_images(images) or images.max() < _LEAST_WHITE:
        return None
    images = images.astype(np.uint8).reshape(-1, *_checked_shape(images.shape[1:]))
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
    """Frames a picture as the training images are, unless it has their size and form already.

    Args:
        image: from `open_picture`.
        example_shape: the shape of one training example.
        convention: one of `CONVENTIONS`.

    Returns:
        A uint8 array of `example_shape`.

    Raises:
        InputError: if the picture is blank, or the examples are not images.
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
