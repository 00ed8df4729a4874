"""Small pictures of examples, to embed in a page."""

import base64
import io

import numpy as np
from PIL import Image

from tfknn._internal.pixels import are_images, image_shape

_SIDE = 128
# Up to this many values, a PNG keeps every pixel and is no larger than a photo's JPEG.
_MOST_EXACT_VALUES = 6000

# The values that are shown as black and as white.
Levels = tuple[float, float]


def thumbnail(example: np.ndarray, levels: Levels = (0, 255)) -> str:
    """A `data:` URL of a few kilobytes for an example that has an `image_shape`."""
    pixels = _to_pixels(example, levels).reshape(image_shape(example.shape) or example.shape)
    image, file = Image.fromarray(pixels.squeeze()), io.BytesIO()
    kind = "png" if pixels.size <= _MOST_EXACT_VALUES else "jpeg"
    image.thumbnail((_SIDE, _SIDE))
    image.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def picture_levels(examples: np.ndarray) -> Levels | None:
    """The range of `[rows, ...]` examples that are images on any scale, as 0 to 1; else None."""
    levels = float(examples.min()), float(examples.max())
    shape = image_shape(examples.shape[1:])
    if shape is None or levels[0] == levels[1] or not are_images(_to_pixels(examples, levels)):
        return None
    if examples.ndim > 2:
        return levels
    # A spectrum is smooth too, but only an image's values grow alike again one whole row on.
    flat, width = examples.astype(np.float64), shape[1]
    below, across = (np.abs(flat[:, n:] - flat[:, :-n]).mean() for n in (width, width // 2))
    return levels if below < across else None


def _to_pixels(values: np.ndarray, levels: Levels) -> np.ndarray:
    black, white = levels
    scaled = (values.astype(np.float64) - black) / (white - black)
    return np.rint(255 * scaled.clip(0, 1)).astype(np.uint8)
