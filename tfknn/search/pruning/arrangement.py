"""Sorts the examples into tiles of similar rows."""

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_in_threads
from tfknn._internal.memory import require_memory
from tfknn.search.pruning import products
from tfknn.search.pruning.bounds import Bound
from tfknn.search.pruning.fitting import Trial
from tfknn.search.pruning.scores import BLOCK
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiles import NEVER, Boxes, Tiles
from tfknn.search.selection import NO_ROW

_TILE_ROWS = 15 * BLOCK  # A power of two would slow the matmul.
_CHUNK_ELEMENTS = 2**21
# Past this many, copies of a row go to the last tiles, which only a larger k reads.
_COPIES_IN_PLACE = 8
# Boxes are kept if a single query needs no more than this share of the tiles.
_MOST_TILES_NEEDED = 0.65
# The most tiles in a run. Without boxes, each run is a fair sample of the rows.
_RUN_TILES = 128
# Sorting more rows than this into blocks takes longer than it saves.
_MOST_FINELY_SORTED = 2**18


class Arrangement:
    """An order of `[rows, columns]` examples, by their coordinates under a bound.

    Attributes:
        bonuses: `[rows]`, if the space has any.
        chunk_tiles: how many tiles of examples to place at a time.
        share: of the tiles, that a typical query cannot skip by their boxes.
    """

    def __init__(self, trial: Trial, bound: Bound, examples: np.ndarray) -> None:
        self.space, self.bound, self.examples = trial.space, bound, examples
        count, columns = examples.shape
        self._size = size = ceil_div(count, ceil_div(count, _TILE_ROWS) * BLOCK) * BLOCK
        self.chunk_tiles = max(_CHUNK_ELEMENTS // (size * columns), 1)

        def locate(start: int) -> tuple[tf.Tensor, tf.Tensor | None]:
            rows = tf.constant(examples[start : start + self.chunk_tiles * size])
            return bound.coordinates(self.space.place(rows)), _bonuses(self.space, bound, rows)

        located = map_in_threads(locate, range(0, count, self.chunk_tiles * size))
        coordinates, bonuses = zip(*located, strict=True)
        self._coordinates = np.concatenate(coordinates)
        self.bonuses = None if bonuses[0] is None else np.concatenate(bonuses)

        self._copies = copies = _earlier_copies(examples, self._coordinates)
        self._common = np.flatnonzero(copies < _COPIES_IN_PLACE)
        spare = np.flatnonzero(copies >= _COPIES_IN_PLACE)
        self._spare = spare[np.argsort(copies[spare], kind="stable")]
        self._sorted = _similar_together(self._coordinates, self._common, size, size)
        rows, _ = _in_tiles(size, 1, self._sorted, self._spare)
        self.share = trial.share_needed(bound, self._boxes(rows))

    def tiles(self, in_runs: bool, skips: bool, finely: bool) -> tuple[Tiles, np.ndarray]:
        """The tiles, and their rows with each padding slot filled by a copy of a real one.

        Args:
            in_runs: whether the kernel scores runs of tiles.
            skips: whether it lets each query skip tiles of its own.
            finely: whether similar rows should share blocks too.
        """
        size, common = self._size, self._common
        run = ceil_div(len(common), size * ceil_div(len(common), size * _RUN_TILES))
        skips = skips and self.share <= _MOST_TILES_NEEDED
        leaf = BLOCK if finely and len(self.examples) <= _MOST_FINELY_SORTED else size
        order, each = (
            (self._sorted, size)
            if skips
            else (np.random.default_rng(0).permutation(common), run * size)
        )
        parts = (order[start : start + each] for start in range(0, len(order), each))
        order = np.concatenate([_similar_together(self._coordinates, p, size, leaf) for p in parts])
        span = run if in_runs else 1
        rows, real = _in_tiles(size, span, order, self._spare)
        means = self._coordinates[rows[: None if skips else _RUN_TILES, ::8]].mean(axis=1)
        tiles = Tiles(
            tf.constant(np.where(real, rows, NO_ROW), tf.int32),
            tf.constant(span),
            tf.constant(np.where(real, self._copies[rows], NEVER).min(axis=1), tf.int32),
            tf.constant(means.T),
            self._boxes(rows) if skips else None,
            tf.constant(self.share),
        )
        return tiles, rows

    def _boxes(self, rows: np.ndarray) -> Boxes:
        across = np.ascontiguousarray(self._coordinates[rows].transpose(2, 0, 1))
        low, high = (tf.constant(corner[..., None]) for corner in (across.min(2), across.max(2)))
        if self.bonuses is None:
            return Boxes(low, high, None)
        return Boxes(low, high, tf.constant(self.bonuses[rows].max(axis=1, keepdims=True)))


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
