"""Fashion-MNIST's form: a light object on black, centred, whose longer side fills the frame."""

import numpy as np
from PIL import Image

from tfknn.pictures import paper, planes

# The least difference from the backdrop, in levels of 255, that counts as the object.
_LEAST_CONTRAST = 10


def is_object(plane: np.ndarray) -> bool:
    """Whether a uint8 plane has this form: something that spans a truly black ground."""
    mask = plane > _LEAST_CONTRAST
    if mask.all() or not mask.any():
        return False
    return bool(np.divide(plane[planes.bounding_box(mask)].shape, plane.shape).max() > 0.9)


def to_object(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    """The object in front of a plain backdrop as a plane of `shape`, from 0 to 255."""
    colours = np.atleast_3d(np.asarray(paper.reduced(image), np.float32))
    contrast = np.abs(colours - _backdrop(colours)).mean(axis=2)
    mask = contrast > max(_LEAST_CONTRAST, 7 * planes.quantile(planes.border(contrast), 0.5))
    if not mask.any():
        raise paper.blank_picture()
    components = planes.connected_components(mask)[mask]
    areas = np.bincount(components)
    mask[mask] = areas[components] > 0.05 * areas.max()
    cut_out = (contrast * planes.dilate(mask, 1))[planes.bounding_box(mask)]
    fitted = planes.fit(cut_out, shape, Image.Resampling.LANCZOS)
    corner = np.subtract(shape, fitted.shape) / 2
    return planes.paste(fitted * (255 / fitted.max()), shape, corner)


def _backdrop(colours: np.ndarray) -> np.ndarray:
    """An even gradient of colour through the border, fitted to where the object leaves it free."""
    rows, columns = np.indices(colours.shape[:2], np.float32)
    terms = np.stack([np.ones_like(rows), rows, columns], axis=-1)
    border_terms, border = planes.border(terms), planes.border(colours)
    fitted = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    for _ in range(3):
        residuals = np.abs(border - fitted).sum(axis=1)
        free = residuals <= 2 * planes.quantile(residuals, 0.4)
        gradient = np.linalg.lstsq(border_terms[free], border[free])[0]
        fitted = border_terms @ gradient
    return terms @ gradient
