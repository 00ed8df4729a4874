"""Finds picture files and opens them upright, with 8 bits for each channel."""

import os
import pathlib
import re
import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from tfknn.errors import InputError

# Above the 108 megapixels of the largest common phone cameras.
MAX_PIXELS = 120_000_000
# JPEG's own limit. Pillow's memory grows with the longer side too, however thin the picture.
MAX_SIDE = 65_535

# Pillow reads many more, some of them (EPS) by running another program.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_FORMAT_NAMES = "PNG, JPEG, GIF, BMP, TIFF, WebP, AVIF or PGM/PPM"
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|gif|bmp|tiff?|webp|avif|p[bgpn]m)$", re.IGNORECASE)
# Folders of thumbnails and resource forks, whose files are named like the real pictures.
_LITTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})


def picture_files(folder: str | os.PathLike[str]) -> list[pathlib.Path]:
    """The pictures at any depth below `folder`, sorted, without hidden files and system litter."""
    found: list[pathlib.Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_is_visible, folders)
        visible = filter(_is_visible, names)
        found.extend(pathlib.Path(parent, name) for name in visible if _SUFFIX.search(name))
    return sorted(found)


def open_picture(file: str | os.PathLike[str] | BinaryIO) -> Image.Image:
    """Reads a picture.

    Args:
        file: a path or a binary file.

    Returns:
        The image, upright, in mode L, LA, RGB or RGBA.

    Raises:
        InputError: if the file is missing, damaged, too large or in an unknown format.
    """
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else "the picture"
    too_large = (
        f"{name} has more than {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side; scale it down"
    )
    try:
        # Pillow warns of odd metadata, and of sizes that are within our own limit.
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height <= MAX_PIXELS and max(image.size) <= MAX_SIDE:
                ImageOps.exif_transpose(image, in_place=True)
                return _eight_bit(image)
    except Image.DecompressionBombError:
        pass
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not in a known format; save it as {_FORMAT_NAMES}") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error
    raise InputError(too_large)


def flatten(image: Image.Image) -> Image.Image:
    """Resolves transparency against white, or black where the ink is light. Gives mode L or RGB."""
    if image.mode in ("L", "RGB"):
        return image
    opaque, alpha = image.convert(image.mode.removesuffix("A")), image.getchannel("A")
    tones = np.array(opaque.convert("L").histogram(mask=alpha))
    # Only one-tone ink can vanish into the ground; white paper with writing on it cannot.
    light_ink = tones.any() and tones[:128].sum() < 0.005 * tones.sum()
    ground = Image.new(opaque.mode, image.size, "black" if light_ink else "white")
    ground.paste(opaque, mask=alpha)
    return ground


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit scan white.
        values = np.nan_to_num(np.asarray(image, np.float32))
        full_scale = 65535 if values.max() > 255 else 255
        if image.mode == "F" and values.max() <= 1:
            full_scale = 1
        return Image.fromarray(np.rint(values * (255 / full_scale)).clip(0, 255).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return image.convert(mode + "A" if image.has_transparency_data else mode)
