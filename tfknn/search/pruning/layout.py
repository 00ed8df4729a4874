"""Stores the examples' summaries, tile by tile, in the form that a kernel reads."""

import math

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_in_threads
from tfknn._internal.memory import require_memory
from tfknn._internal.variables import as_tensor, blank_array
from tfknn.search.pruning import products
from tfknn.search.pruning.arrangement import Arrangement
from tfknn.search.pruning.scores import PADDING
from tfknn.search.pruning.tiled import Kernel, Tiled
from tfknn.search.pruning.tiles import NEVER
from tfknn.search.selection import NO_ROW


def build(arranged: Arrangement, kernel: Kernel, refines_pixels: bool) -> Tiled:
    """The filter. See `Tiled` for `refines_pixels`."""
    space, bound, examples, each = (
        arranged.space,
        arranged.bound,
        arranged.examples,
        arranged.chunk_tiles,
    )
    has_sketches = bound.summarise(space.place(tf.constant(examples[:1]))).sketches is not None
    # A loose bound leaves many survivors, which are quicker to find if they share blocks.
    tiles, rows = arranged.tiles(kernel.takes_runs, kernel.takes_groups, finely=has_sketches)
    bonuses = None if arranged.bonuses is None else arranged.bonuses[rows]
    offsets = np.where(tiles.rows == NO_ROW, PADDING, np.float32(0) if bonuses is None else bonuses)

    def encode(start: int) -> list[tf.Tensor]:
        some = rows[start : start + each]
        summary = bound.summarise(space.place(tf.constant(examples[some.ravel()])))
        points = tf.reshape(summary.points, [*some.shape, -1])
        parts = kernel.encode(points, tf.constant(offsets[start : start + each]))
        if summary.sketches is None:
            return [*parts]
        return [*parts, tf.reshape(summary.sketches, [*some.shape, -1])]

    shapes = [((_round_up(len(rows)), *part.shape[1:]), part.dtype) for part in encode(0)]
    require_memory(sum(math.prod(shape) * dtype.size for shape, dtype in shapes), "the index")
    arrays = [blank_array(shape, dtype.as_numpy_dtype) for shape, dtype in shapes]

    def store(start: int) -> None:
        for array, part in zip(arrays, encode(start), strict=True):
            array[start : start + len(part)] = memoryview(part)

    list(map_in_threads(store, range(0, len(rows), each)))
    for array in arrays:
        array[len(rows) :] = 0
    if kernel.takes_runs:
        for at in range(len(arrays) - has_sketches):
            arrays[at] = products.in_runs(arrays[at][: len(rows)], int(tiles.span))
    parts = [as_tensor(array) for array in arrays]
    sketches = None
    if has_sketches:
        sketches = tf.reshape(parts[-1], [-1, parts.pop().shape[-1]])
    return Tiled(
        space,
        bound,
        kernel.holding(len(rows), *parts),
        tiles,
        sketches,
        None if bonuses is None else tf.constant(bonuses.ravel()),
        _lengths(examples, rows) if refines_pixels and space.angular else None,
        refines_pixels,
    )


def without(stored: Tiled, removed: np.ndarray) -> Tiled:
    """The filter for its examples less the rows with these ascending numbers."""
    tiles, rows = stored.tiles, stored.tiles.rows.numpy()
    earlier = np.searchsorted(removed, rows)
    gone = (rows == NO_ROW) | (np.append(removed, -1)[earlier] == rows)
    rows = tf.constant(np.where(gone, NO_ROW, rows - earlier), tf.int32)
    copies = tf.where(gone.all(axis=1), NEVER, tiles.copies - len(removed))
    tiles = tiles._replace(rows=rows, copies=copies)
    return stored._replace(kernel=stored.kernel.without(gone), tiles=tiles)


def _lengths(pixels: np.ndarray, rows: np.ndarray) -> tf.Tensor:
    return tf.constant(np.sqrt(np.einsum("rc,rc->r", pixels, pixels, dtype=np.int32))[rows.ravel()])


def _round_up(tiles: int) -> int:
    """A slightly larger count with three significant bits, so that sets share compiled kernels."""
    unit = 2 ** max(tiles.bit_length() - 3, 0)
    return ceil_div(tiles, unit) * unit
