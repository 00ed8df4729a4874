"""Small operations on planes: arrays of shape [height, width]."""

import numpy as np
import scipy  # Loads `ndimage` on first use, so that commands without pictures do not wait for it.
from PIL import Image


def border(plane: np.ndarray) -> np.ndarray:
    """The outermost values, as one list."""
    return np.concatenate([plane[0], plane[-1], plane[1:-1, 0], plane[1:-1, -1]])


def quantile(values: np.ndarray, share: float) -> float:
    """`np.quantile` with the method "lower", at a tenth of its overhead."""
    index = int(share * (values.size - 1))
    return float(np.partition(values, index, axis=None)[index])


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """The smallest box that holds all that is set in a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def resize(plane: np.ndarray, shape: tuple[int, ...], method: Image.Resampling) -> np.ndarray:
    """The plane as float32 of another shape."""
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(list(shape[::-1]), method))


def fit(plane: np.ndarray, box: tuple[int, ...], method: Image.Resampling) -> np.ndarray:
    """The plane at the largest size that fits in `box` with its proportions kept."""
    scale = min(box[0] / plane.shape[0], box[1] / plane.shape[1])
    return resize(plane, tuple(max(1, round(side * scale)) for side in plane.shape), method)


def paste(plane: np.ndarray, shape: tuple[int, ...], corner: np.ndarray) -> np.ndarray:
    """The plane on black of `shape`, with its top left as near to `corner` as keeps it whole."""
    top, left = np.rint(corner).astype(int).clip(0, np.subtract(shape, plane.shape))
    frame = np.zeros(shape, np.float32)
    frame[top : top + plane.shape[0], left : left + plane.shape[1]] = plane
    return frame


def dilate(plane: np.ndarray, radius: int, axis: int | None = None) -> np.ndarray:
    """Grey dilation: the greatest value within `radius`, along one axis or along both."""
    return scipy.ndimage.maximum_filter(plane, 2 * radius + 1, axes=axis)


def close(plane: np.ndarray, radius: int, axis: int | None = None) -> np.ndarray:
    """Grey closing: fills dips of up to twice `radius`, along one axis or along both."""
    return scipy.ndimage.minimum_filter(dilate(plane, radius, axis), 2 * radius + 1, axes=axis)


def connected_components(mask: np.ndarray) -> np.ndarray:
    """Numbers the 8-connected components of a mask from 1. The background is 0."""
    return scipy.ndimage.label(mask, np.ones((3, 3)))[0]
