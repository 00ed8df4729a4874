"""The one test of whether examples are images."""

import math
from collections.abc import Sequence

import numpy as np

# Below this, a square number of columns is more likely a table: iris has four.
_LEAST_SIDE = 8
# Counts, flags and scores seldom reach the upper half of a picture's scale.
_LEAST_BRIGHTEST = 128
# In a picture, a pixel is at least this much more like the one below it than like any other.
_SMOOTHNESS = 0.8
_SAMPLE_ELEMENTS = 2**18


def image_shape(example_shape: Sequence[int]) -> tuple[int, int, int] | None:
    """The (height, width, channels) of examples that can be images, such as (784,); else None."""
    match [int(size) for size in example_shape]:
        case [count] if math.isqrt(count) ** 2 == count:
            height, width, channels = math.isqrt(count), math.isqrt(count), 1
        case [height, width]:
            channels = 1
        case [height, width, 1 | 3 as channels]:
            pass
        case _:
            return None
    return (height, width, channels) if min(height, width) >= _LEAST_SIDE else None


def are_images(examples: np.ndarray) -> bool:
    """Whether `[rows, ...]` examples are images with whole pixel values from 0 to 255.

    A flat row must also look like a picture, since a table may have 64 or 100 columns by chance.
    """
    shape = image_shape(examples.shape[1:])
    if shape is None or not len(examples):
        return False
    if examples.dtype != np.uint8:
        with np.errstate(invalid="ignore"):
            if not np.array_equal(examples.astype(np.uint8), examples):
                return False
    sample = examples[:: -(-examples.size // _SAMPLE_ELEMENTS)].astype(np.float32)
    if examples.ndim > 2:
        return True
    if sample.max() < _LEAST_BRIGHTEST:
        return False
    width = shape[1]
    below = np.abs(sample[:, width:] - sample[:, :-width]).mean()
    others = sample[:, np.random.default_rng(0).permutation(sample.shape[1])]
    return bool(below < _SMOOTHNESS * np.abs(sample - others).mean())
