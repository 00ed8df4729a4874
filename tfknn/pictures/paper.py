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
    ink = np.abs(tones - np.bincount(planes.border(tones).astype(int)).argmax())
    # A drawing program's ground is one exact tone, so its strokes may be of any width.
    bare, faint = np.mean(ink == 0), np.mean((ink > 0) & (ink < ink.max() / 2))
    if bare < max(0.15, faint) or _covers_middle(ink > ink.max() / 4):
        ink = _photographed_ink(image)
    if ink.max() < _LEAST_CONTRAST:
        raise blank_picture()
    return ink


def _covers_middle(mask: np.ndarray) -> bool:
    """Whether the middle is one solid area: a sheet in a plain surround, not a character."""
    height, width = mask.shape
    if min(height, width) <= max(height, width, 8) / 2:  # A tight crop of a 1 is solid too.
        return False
    return bool(mask[height // 4 : -height // 4, width // 4 : -width // 4].mean() > 0.9)


def _photographed_ink(image: Image.Image) -> np.ndarray:
    image = image.filter(ImageFilter.GaussianBlur(max(image.size) / _WORKING_SIDE))
    tones = np.asarray(image, np.float32)
    radius = max(tones.shape) // 8 + 1
    paper = _fill(tones, radius)
    if _is_chalk(tones, paper, radius):
        return _above_grain(tones + _fill(-tones, radius))
    # Shade dims ink and paper by the same factor. What is far darker is the table.
    light = (paper + 1) / (planes.quantile(paper, 0.9) + 1)
    sheet = light > 0.33
    ink = np.zeros_like(tones)
    ink[sheet] = _above_grain(((paper - tones) / light)[sheet])
    return ink[planes.bounding_box(sheet)]


def _is_chalk(tones: np.ndarray, paper: np.ndarray, radius: int) -> bool:
    """Whether light marks on a dark ground outweigh dark marks on a light one."""
    # The hole of a chalk 0 is narrow and dark too, but no darker than most of what is near it.
    dark = np.minimum(paper, _local_median(tones)) - tones
    # Chalk is well lighter than every broad area, which the corner of a sheet on a table is not.
    lightest_area = -_fill(-_fill(tones, radius // 4), radius).min()
    light = tones - 1.2 * lightest_area
    return bool((light.clip(0) ** 3).sum() > (dark.clip(0) ** 3).sum())


def _above_grain(ink: np.ndarray) -> np.ndarray:
    # Low quantiles, since ink may cover half of a tight crop.
    bare = planes.quantile(ink, 0.3)
    grain = bare - planes.quantile(ink, 0.05)
    if ink.max() < bare + 7 * grain:
        raise blank_picture()
    return (ink - bare - 2 * grain).clip(0)


def _local_median(tones: np.ndarray) -> np.ndarray:
    """The median of a wide window round each pixel, worked out on a coarse grid."""
    coarse = np.pad(planes.resize(tones, (20, 20), Image.Resampling.BOX), 6, mode="edge")
    windows = np.sort(sliding_window_view(coarse, (13, 13)).reshape(20, 20, -1))
    return planes.resize(windows[..., 13 * 13 // 2], tones.shape, Image.Resampling.BILINEAR)


def _fill(tones: np.ndarray, radius: int) -> np.ndarray:
    """The tones with narrow dark marks filled in. Shadows and the table round a sheet remain."""
    padded = np.pad(tones, radius, mode="edge")
    closed = planes.close(padded, radius)
    return closed[radius:, radius:][: len(tones), : tones.shape[1]]
