"""Lays the examples' summaries out in tiles."""

import math

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_in_threads
from tfknn._internal.memory import require_memory
from tfknn._internal.variables import as_tensor, blank_array
from tfknn.search.pruning import products
from tfknn.search.pruning.bounds import Bound
from tfknn.search.pruning.fitting import Trial
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.scores import BLOCK, PADDING
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiled import Boxes, Kernel, Tiled
from tfknn.search.selection import NO_ROW

_TILE_ROWS = 15 * BLOCK  # A power of two would slow the matmul.
_CHUNK_ELEMENTS = 2**21
# Past this many, copies of a row go to the last tiles, which only a larger k reads.
_COPIES_IN_PLACE = 8
# Boxes are kept if a single query needs less than this share of the tiles.
_MOST_TILES_NEEDED = 0.65
# Without boxes, rows are dealt into groups of about a round, each of them a fair sample.
_GROUP_TILES = 128
# Sorting more rows than this into blocks takes longer than it saves.
_MOST_FINELY_SORTED = 2**18


def build(space: Space, bound: Bound, kernel: Kernel, examples: np.ndarray, trial: Trial) -> Tiled:
    """The filter for `[rows, columns]` examples."""
    count, columns = examples.shape
    size = ceil_div(count, ceil_div(count, _TILE_ROWS) * BLOCK) * BLOCK
    tiles_each = max(_CHUNK_ELEMENTS // (size * columns), 1)

    def locate(start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = tf.constant(examples[start : start + tiles_each * size])
        bonuses = _bonuses(space, bound, rows)
        coordinates = bound.coordinates(space.place(rows)).numpy()
        return coordinates, np.zeros(len(rows), np.float32) if bonuses is None else bonuses.numpy()

    located = map_in_threads(locate, range(0, count, tiles_each * size))
    coordinates, bonuses = map(np.concatenate, zip(*located, strict=True))
    copies = _earlier_copies(examples, coordinates)
    common, spare = (np.flatnonzero((copies < _COPIES_IN_PLACE) == it) for it in (True, False))
    spare = spare[np.argsort(copies[spare], kind="stable")]

    has_sketches = bound.summarise(trial.queries).sketches is not None
    has_bonuses = space.bonuses(tf.constant(examples[:1])) is not None
    # A loose bound leaves many survivors, which are quicker to find if they share blocks.
    leaf = BLOCK if has_sketches and count <= _MOST_FINELY_SORTED else size
    group = ceil_div(len(common), size * ceil_div(len(common), size * _GROUP_TILES))
    span = group if kernel.takes_runs else 1
    rows, real = _in_tiles(size, span, _similar_together(coordinates, common, size, leaf), spare)
    boxes: Boxes | None = _boxes(coordinates[rows], bonuses[rows] if has_bonuses else None)
    share = trial.share_needed(bound, boxes)
    boxes = boxes._replace(share=tf.constant(share))
    if share > _MOST_TILES_NEEDED or isinstance(kernel, Int8Products):
        boxes = None
        shuffled, each = np.random.default_rng(0).permutation(common), group * size
        groups = (shuffled[start : start + each] for start in range(0, len(common), each))
        ordered = np.concatenate(
            [_similar_together(coordinates, some, size, leaf) for some in groups]
        )
        rows, real = _in_tiles(size, span, ordered, spare)
    means = tf.constant(coordinates[rows[: None if boxes else _GROUP_TILES, ::8]].mean(axis=1).T)

    def encode(start: int) -> list[tf.Tensor]:
        some = slice(start, start + tiles_each)
        summary = bound.summarise(space.place(tf.constant(examples[rows[some].ravel()])))
        points = tf.reshape(summary.points, [*rows[some].shape, -1])
        parts = kernel.encode(
            points, tf.constant(np.where(real[some], bonuses[rows[some]], PADDING))
        )
        if summary.sketches is None:
            return [*parts]
        return [*parts, tf.reshape(summary.sketches, [*rows[some].shape, -1])]

    shapes = [((_round_up(len(rows)), *part.shape[1:]), part.dtype) for part in encode(0)]
    require_memory(sum(math.prod(shape) * dtype.size for shape, dtype in shapes), "the index")
    arrays = [blank_array(shape, dtype.as_numpy_dtype) for shape, dtype in shapes]

    def store(start: int) -> None:
        for array, part in zip(arrays, encode(start), strict=True):
            array[start : start + len(part)] = memoryview(part)

    list(map_in_threads(store, range(0, len(rows), tiles_each)))
    for array in arrays:
        array[len(rows) :] = 0
    if kernel.takes_runs:
        for at in range(len(arrays) - has_sketches):
            arrays[at] = products.in_runs(arrays[at][: len(rows)], span)
    parts = [as_tensor(array) for array in arrays]
    sketches = None
    if has_sketches:
        sketches = tf.reshape(parts[-1], [-1, parts.pop().shape[-1]])
    return Tiled(
        space,
        bound,
        kernel.holding(len(rows), *parts),
        tf.constant(np.where(real, rows, NO_ROW), tf.int32),
        tf.constant(span),
        tf.constant(np.where(real, copies[rows], 2**30).min(axis=1), tf.int32),
        means,
        boxes,
        sketches,
        tf.constant(bonuses[rows].ravel()) if has_bonuses else None,
        _lengths(examples, rows) if trial.refines_pixels and space.angular else None,
        trial.refines_pixels,
    )


def without(stored: Tiled, removed: np.ndarray) -> Tiled:
    """The filter for its examples less the rows with these ascending numbers."""
    rows = stored.rows.numpy()
    earlier = np.searchsorted(removed, rows)
    gone = (rows == NO_ROW) | (np.append(removed, -1)[earlier] == rows)
    rows = tf.constant(np.where(gone, NO_ROW, rows - earlier), tf.int32)
    return stored._replace(rows=rows, copies=stored.copies - len(removed))


def _lengths(pixels: np.ndarray, rows: np.ndarray) -> tf.Tensor:
    return tf.constant(np.sqrt(np.einsum("rc,rc->r", pixels, pixels, dtype=np.int32))[rows.ravel()])


def _bonuses(space: Space, bound: Bound, rows: tf.Tensor) -> tf.Tensor | None:
    if (bonuses := space.bonuses(rows)) is None:
        return None
    return products.with_growth(
        bonuses, products.after_expanding(bound.summarise(space.place(rows[:1])))[0]
    )


def _in_tiles(size: int, span: int, *runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[tiles, size]` rows, each list padded to whole spans of tiles, and which are no padding."""
    runs = tuple(run for run in runs if len(run))
    rows = [np.pad(run, (0, -len(run) % (size * span)), mode="edge") for run in runs]
    real = [np.arange(len(padded)) < len(run) for padded, run in zip(rows, runs, strict=True)]
    return np.concatenate(rows).reshape(-1, size), np.concatenate(real).reshape(-1, size)


def _boxes(coordinates: np.ndarray, bonuses: np.ndarray | None) -> Boxes:
    """From `[tiles, rows, coordinates]` and `[tiles, rows]`."""
    across = np.ascontiguousarray(coordinates.transpose(2, 0, 1))
    low, high = (tf.constant(corner[..., None]) for corner in (across.min(2), across.max(2)))
    largest = None if bonuses is None else tf.constant(bonuses.max(axis=1, keepdims=True))
    return Boxes(low, high, largest)


def _similar_together(
    coordinates: np.ndarray, rows: np.ndarray, tile: int, leaf: int
) -> np.ndarray:
    """Some rows in the order of a k-d tree's leaves, each of which holds `leaf` of them."""
    nodes = [order := rows.copy()]
    while nodes:
        node = nodes.pop()
        if len(node) > leaf:
            widest = coordinates[node[:: len(node) // 64 + 1]].var(axis=0, dtype=float).argmax()
            unit = tile if len(node) > tile else leaf
            half = ceil_div(len(node), unit) // 2 * unit
            node[:] = node[np.argpartition(coordinates[node, widest], half)]
            nodes += [node[:half], node[half:]]
    return order


def _earlier_copies(examples: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """For each row, a number of earlier rows that equal it. It may be too low, but not too high."""
    keys = coordinates @ np.random.default_rng(0).standard_normal(coordinates.shape[1])
    copies, ordered = np.zeros(len(keys), np.int64), np.sort(keys)
    common = ordered[_COPIES_IN_PLACE:][ordered[_COPIES_IN_PLACE:] == ordered[:-_COPIES_IN_PLACE]]
    suspects = np.flatnonzero(np.isin(keys, common))
    require_memory(2 * len(suspects) * examples[0].nbytes, "the index")
    as_bytes = examples[suspects].view(f"V{examples[0].nbytes}")[:, 0]
    order = np.argsort(as_bytes, kind="stable")
    as_bytes, places = as_bytes[order], np.arange(len(order))
    starts = np.append(True, as_bytes[1:] != as_bytes[:-1])
    copies[suspects[order]] = places - np.maximum.accumulate(places * starts)
    return copies


def _round_up(tiles: int) -> int:
    """A slightly larger count with three significant bits, so that sets share compiled kernels."""
    unit = 2 ** max(tiles.bit_length() - 3, 0)
    return ceil_div(tiles, unit) * unit
