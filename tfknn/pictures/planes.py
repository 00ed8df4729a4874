"""Small operations on planes: arrays of shape [height, width]."""

import numpy as np
from PIL import Image


def border(plane: np.ndarray) -> np.ndarray:
    """The outermost values, as one list."""
    return np.concatenate([plane[0], plane[-1], plane[1:-1, 0], plane[1:-1, -1]])


def rank(values: np.ndarray, share: float) -> float:
    """The value that `share` of the values lie below: np.quantile at a tenth of its overhead."""
    place = int(share * (values.size - 1))
    return float(np.partition(values, place, axis=None)[place])


def bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """The smallest box that holds all that is set in a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def centre_of_mass(plane: np.ndarray) -> np.ndarray:
    """The (row, column) on which a plane with some ink would balance."""
    rows, columns = plane.sum(axis=1), plane.sum(axis=0)
    return np.array([rows @ np.arange(len(rows)), columns @ np.arange(len(columns))]) / rows.sum()


def resize(plane: np.ndarray, shape: tuple[int, ...], method: Image.Resampling) -> np.ndarray:
    """The plane as float32 of another shape."""
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(list(shape[::-1]), method))


def fit(plane: np.ndarray, box: tuple[int, ...], method: Image.Resampling) -> np.ndarray:
    """The plane at the largest size that fits in `box` with its proportions kept."""
    scale = min(box[0] / plane.shape[0], box[1] / plane.shape[1])
    return resize(plane, tuple(max(1, round(side * scale)) for side in plane.shape), method)


def place(plane: np.ndarray, shape: tuple[int, ...], corner: np.ndarray) -> np.ndarray:
    """The plane on black of `shape`, with its top left as near to `corner` as keeps it whole."""
    top, left = np.rint(corner).astype(int).clip(0, np.subtract(shape, plane.shape))
    frame = np.zeros(shape, np.float32)
    frame[top : top + plane.shape[0], left : left + plane.shape[1]] = plane
    return frame


def dilate_down(plane: np.ndarray, radius: int) -> np.ndarray:
    """The greatest value within `radius` rows of each place."""
    plane, reach = plane.copy(), 0
    while reach < radius:  # The reach doubles, so a wide window costs little more than a narrow.
        step = min(reach + 1, radius - reach)
        before = plane.copy()
        np.maximum(plane[step:], before[:-step], out=plane[step:])
        np.maximum(plane[:-step], before[step:], out=plane[:-step])
        reach += step
    return plane


def close_down(plane: np.ndarray, radius: int) -> np.ndarray:
    """The plane with dips of up to twice `radius` rows filled in."""
    return -dilate_down(-dilate_down(plane, radius), radius)


def dilate(plane: np.ndarray, radius: int) -> np.ndarray:
    """The greatest value in the square of `radius` round each place."""
    return dilate_down(dilate_down(plane.T, radius).T, radius)


def label_regions(mask: np.ndarray) -> np.ndarray:
    """Numbers the connected regions of a mask from 0: one number for each of `mask.nonzero()`."""
    # With a blank column after each row, every neighbour is a fixed step away in the flat array.
    stride = mask.shape[1] + 1
    rows, columns = mask.nonzero()
    places = rows * stride + columns
    pixel_at = np.full((len(mask) + 2) * stride, -1)
    pixel_at[places] = roots = np.arange(len(places))
    neighbours = pixel_at[places[:, None] + [1, stride - 1, stride, stride + 1]]
    first, second = (neighbours >= 0).nonzero()[0], neighbours[neighbours >= 0]
    while len(first):
        roots[np.maximum(first, second)] = np.minimum(first, second)
        while ((jumped := roots[roots]) != roots).any():
            roots = jumped
        first, second = roots[first], roots[second]
        first, second = first[first != second], second[first != second]
    return (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]
