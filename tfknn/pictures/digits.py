"""MNIST's form: light ink on black, fitted in 20/28 of the frame and centred by its mass."""

import numpy as np
import scipy
from PIL import Image

from tfknn.pictures import clutter, paper, planes

_BOX_SHARE = 20 / 28
# Strokes are redrawn in a box of this side, and widened to this width.
_DRAWING_SIDE = 80
_STROKE_WIDTH = 9


def is_digit(plane: np.ndarray) -> bool:
    """Whether a uint8 plane already has this form, with the leeway that MNIST itself takes."""
    if not plane.any():
        return False
    box_share = np.divide(plane[planes.bounding_box(plane > 0)].shape, plane.shape).max()
    offset = np.divide(scipy.ndimage.center_of_mass(plane), plane.shape) - 0.5
    return bool(0.55 < box_share < 0.76 and np.abs(offset).max() < 0.04)


def to_digit(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    """The character in a picture as a plane of `shape`, from 0 to 255."""
    ink = clutter.isolate_character(paper.ink_on_paper(image.convert("L")))
    strokes = _widen(_enlarge(ink))
    box = tuple(max(1, round(side * _BOX_SHARE)) for side in shape)
    digit = planes.fit(
        strokes[planes.bounding_box(strokes > 0.3 * strokes.max())], box, Image.Resampling.HAMMING
    )
    # A symmetric character lies half way between two pixels; rounding noise must not pick one.
    corner = np.divide(shape, 2) - np.round(scipy.ndimage.center_of_mass(digit), 3)
    return planes.paste(digit * (255 / digit.max()), shape, corner)


def _enlarge(ink: np.ndarray) -> np.ndarray:
    """Solid strokes at the drawing size."""
    # A hairline would fade away as it is scaled down.
    ink = planes.dilate(np.pad(ink, 2), round(max(ink.shape) / _DRAWING_SIDE / 2))
    side = round(_DRAWING_SIDE * max(ink.shape) / (max(ink.shape) - 4))
    ink = planes.fit(ink, (side, side), Image.Resampling.BICUBIC)
    return clutter.solidify(ink / min(1, ink.max()))


def _widen(strokes: np.ndarray) -> np.ndarray:
    """Brings thin strokes up to the width of MNIST's pens."""
    strokes = np.pad(strokes, _STROKE_WIDTH)
    outline = np.hypot(np.diff(strokes, axis=0)[:, 1:], np.diff(strokes, axis=1)[1:]).sum()
    width = 2 * strokes.sum() / outline
    for step in range(round((_STROKE_WIDTH - width) / 2)):
        # Crosses and squares in turn add up to a nearly round pen.
        if step % 2:
            strokes = planes.dilate(strokes, 1)
        else:
            strokes = np.maximum(
                planes.dilate(strokes, 1, axis=0), planes.dilate(strokes, 1, axis=1)
            )
    return strokes
