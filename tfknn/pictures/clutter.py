"""Removes what is ink but not the character: ruled lines, specks and marks at the edge."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from tfknn.pictures import planes

# Shares of the full strength of the ink: where a stroke begins, and where it is solid.
_FAINT, _SOLID = 0.25, 0.55
_STEEPEST_RULE = 0.15
_SAMPLES_ALONG_RULE = 24


def isolate_character(ink: np.ndarray) -> np.ndarray:
    """The character alone, cut to its box, from 0 for paper to about 1 for solid ink."""
    ink = _without_rules(ink)
    ink = ink / _strength(ink)
    character = _main_marks(ink)
    # Measured again, since clutter may have been darker than the character.
    ink = ink * planes.dilate(character, 1)
    ink = ink / _strength(ink)
    return ink[planes.bounding_box(ink > _FAINT)]


def solidify(ink: np.ndarray) -> np.ndarray:
    """Evens out the pressure of the pen: faint ink becomes 0 and the rest nearly 1."""
    return ((ink - _FAINT) / (_SOLID - _FAINT)).clip(0, 1)


def _strength(ink: np.ndarray) -> float:
    """The level of a typical full stroke, little moved by a few darker pixels."""
    return planes.quantile(ink[ink > _FAINT * ink.max()], 0.8)


def _without_rules(ink: np.ndarray) -> np.ndarray:
    across, down = _rules(ink), _rules(ink.T).T
    if not (across.any() or down.any()):
        return ink
    rules = across + down
    rest = np.where(ink > 1.4 * rules, ink, 0)
    strokes = rest > _FAINT * ink.max()
    if not strokes.any():  # The only line is the character: a 1.
        return ink
    fills_frame = max(strokes[planes.bounding_box(strokes)].shape) > 0.75 * max(ink.shape)
    as_dark = np.maximum(across, down).max() > 0.8 * _strength(rest)
    removed = (ink - rest > _FAINT * ink.max()).sum()
    if fills_frame and as_dark and removed < 1.5 * strokes.sum():  # The bar of a cropped 7.
        return ink
    # Rejoin the strokes that crossed a line.
    radius = max(ink.shape) // 40 + 2
    closed = np.maximum(planes.close(rest, radius, axis=0), planes.close(rest, radius, axis=1))
    return np.minimum(ink, closed)


def _rules(ink: np.ndarray) -> np.ndarray:
    """The ink of nearly level lines that run the whole width of the picture."""
    height, width = ink.shape
    rules = np.zeros_like(ink)
    faintest = 0.1 * ink.max()
    thin = ink + planes.close(-ink, max(height, width) // 50 + 1, axis=0)
    if (thin.max(axis=0) > faintest).mean() < 0.5:
        return rules
    reach = round(_STEEPEST_RULE * width / 2)
    drops = np.rint(np.arange(-reach, reach + 1)[:, None] * np.linspace(-1, 1, width)).astype(int)
    rows = np.arange(height)[:, None]
    columns = np.linspace(0, width - 1, _SAMPLES_ALONG_RULE).astype(int)

    def along_lines(plane: np.ndarray) -> np.ndarray:
        """[slopes, height, samples]: the values along every line, in ascending order."""
        padded = np.pad(planes.dilate(plane[:, columns], 1, axis=0), [(reach, reach), (0, 0)])
        shifted = sliding_window_view(padded, height, axis=0)
        lines = shifted[reach + drops[:, columns], np.arange(len(columns))]
        return np.sort(lines.swapaxes(1, 2))

    # A rule is inked nearly all the way, and thin but for where the character lies on it.
    levels = along_lines(thin)[..., _SAMPLES_ALONG_RULE // 2]
    if levels.max() <= faintest:
        return rules
    is_rule = np.minimum(levels, along_lines(ink)[..., _SAMPLES_ALONG_RULE // 8]) > faintest
    levels *= is_rule
    for slope in np.flatnonzero(is_rule.any(axis=1)):
        np.maximum(rules, np.pad(levels[slope], reach)[reach + rows - drops[slope]], out=rules)
    return rules


def _main_marks(ink: np.ndarray) -> np.ndarray:
    """A mask of the mark with the most ink, and of the fair-sized marks that belong to it."""
    mask = ink > _FAINT
    components = planes.connected_components(mask)
    marks = components[mask] - 1
    weights = np.bincount(marks, ink[mask].clip(0, 1) ** 2)
    boxes = scipy.ndimage.find_objects(components)
    starts = np.array([(rows.start, columns.start) for rows, columns in boxes])
    ends = np.array([(rows.stop, columns.stop) for rows, columns in boxes])
    # What the edge cuts is more likely a neighbour, a finger or a shadow.
    weights[((starts == 0) | (ends == ink.shape)).any(axis=1)] *= 0.2
    chosen = np.arange(len(weights)) == weights.argmax()
    while True:
        start, end = starts[chosen].min(axis=0), ends[chosen].max(axis=0)
        gaps = np.maximum(starts - end, start - ends).max(axis=1).clip(0) / (end - start).max()
        # The farther off a mark is, the more it must weigh.
        belongs = (gaps < 0.6) & (weights > (0.03 + 0.4 * gaps) * weights.max())
        if not (belongs & ~chosen).any():
            break
        chosen |= belongs
    mask[mask] = chosen[marks]
    return mask
