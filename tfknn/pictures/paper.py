"""Tells ink from the paper under it, whatever the polarity, tone and lighting."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter

from tfknn.errors import InputError
from tfknn.pictures import planes

# Larger pictures are reduced first, which also averages their noise away.
_WORKING_SIDE = 384
# Marks fainter than this, in grey levels of 255, are taken for the grain of the paper.
_LEAST_CONTRAST = 8


def blank_picture() -> InputError:
    """The error for a picture in which nothing stands out from the ground."""
    return InputError("the picture is blank: nothing stands out from its background")


def reduced(image: Image.Image) -> Image.Image:
    """The image at no more than the working size."""
    return image.reduce(-(-max(image.size) // _WORKING_SIDE))


def ink_on_paper(image: Image.Image) -> np.ndarray:
    """How far each pixel of a grey image stands out from the paper: float32, 0 for bare paper."""
    image = reduced(image)
    tones = np.asarray(image, np.float32)
    ground = planes.rank(planes.border(tones), 0.5)
    # A drawing program's ground is one exact tone, so its strokes may be of any width.
    is_drawn = ground in (0, 255) and (tones == ground).mean() > 0.3
    ink = np.abs(tones - ground) if is_drawn else _photographed_ink(image)
    if ink.max() < _LEAST_CONTRAST:
        raise blank_picture()
    return ink


def has_light_ink(image: Image.Image) -> bool:
    """Whether the marks in a grey image are lighter than their surroundings, as chalk is."""
    tones = np.asarray(image, np.float32)
    coarse = np.pad(np.asarray(image.resize((20, 20), Image.Resampling.BOX)), 6, mode="edge")
    windows = sliding_window_view(coarse, (13, 13)).reshape(20, 20, -1)
    usual = planes.resize(np.sort(windows)[..., 13 * 13 // 2], tones.shape, Image.Resampling.BILINEAR)
    # A mark is both narrow and unusual: the hole of a 0 is only narrow, a sheet's corner unusual.
    dark = np.minimum(_paper(tones), usual) - tones
    light = tones - np.maximum(-_paper(-tones), usual)
    dark_weight, light_weight = (np.square(marks.clip(0)).sum() for marks in (dark, light))
    return bool(light_weight > 1.5 * dark_weight)


def _photographed_ink(image: Image.Image) -> np.ndarray:
    image = image.filter(ImageFilter.GaussianBlur(max(image.size) / _WORKING_SIDE))
    tones = np.asarray(image, np.float32)
    if has_light_ink(image):
        ink = tones + _paper(-tones)
    else:
        # Shade dims ink and paper by the same factor.
        paper = _paper(tones) + _LEAST_CONTRAST
        ink = (paper - _LEAST_CONTRAST - tones) * planes.rank(paper, 0.5) / paper
        ink = np.minimum(ink, 2 * (paper - _LEAST_CONTRAST - tones))
    usual = planes.rank(ink, 0.5)
    grain = usual - planes.rank(ink, 0.16)
    if ink.max() < usual + 7 * grain:
        raise blank_picture()
    return (ink - usual - 2 * grain).clip(0)


def _paper(tones: np.ndarray) -> np.ndarray:
    """The tones with narrow dark marks filled in. Shadows and the table round a sheet remain."""
    radius = max(tones.shape) // 8 + 1
    padded = np.pad(tones, radius, mode="edge")
    closed = -planes.dilate(-planes.dilate(padded, radius), radius)
    return closed[radius:-radius, radius:-radius]
