"""Lays out the examples' summaries for the bounded search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn._internal.memory import require_memory
from tfknn._internal.variables import as_tensor, blank_array
from tfknn.search.pruning.bounds import Bounds, Frame, as_targets
from tfknn.search.pruning.scores import BLOCK, PADDING
from tfknn.search.pruning.space import Metric

# A batch's scores for one tile stay under the size at which the allocator returns memory to the
# system, and pays for fresh pages each time.
_TILE_ROWS = 64_000
_TILE_ELEMENTS = 2**25
_PIECE_ELEMENTS = 2**21
_SORTED_AXES = 12
# This many coordinates of a point can be scored alone.
SHORT_WIDTH = 63


class Tiles(NamedTuple):
    """The examples' summaries. Each tile is a fair sample of them, with similar rows together."""

    rows: tf.Tensor  # [tiles, slots], the training index in each slot
    sketches: tf.Tensor  # [tiles, slots, sketch width]
    targets: tf.Tensor  # [tiles, point width + 2, slots], as `in_two_parts` lays them out


def in_two_parts(form: Callable[[tf.Tensor], tf.Tensor], points: tf.Tensor) -> tf.Tensor:
    """Probes or targets whose first part gives a looser bound, from less memory."""
    return tf.concat([form(points[:, :SHORT_WIDTH]), form(points[:, SHORT_WIDTH:])], axis=1)


def build_tiles(metric: Metric, examples: tf.Tensor, frame: Frame, bounds: Bounds) -> Tiles:
    """Summarises `[rows, columns]` examples, one tile at a time, into variables."""
    row_count, columns = examples.shape

    def summarise(rows: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        summary = bounds.summarise(frame.place(metric, tf.gather(examples, rows)))
        return summary.sketches, in_two_parts(as_targets, summary.points)

    sketch_width, target_width = (part.shape[1] for part in summarise(np.arange(1)))
    require_memory(row_count * 4 * (1 + sketch_width + target_width), "the index")
    most_rows = np.clip(_TILE_ELEMENTS // target_width, 32 * BLOCK, _TILE_ROWS)
    count = ceil_div(row_count, int(most_rows))
    slots = ceil_div(row_count, count * BLOCK) * BLOCK
    tiles = Tiles(
        blank_array([count, slots], np.int32),
        blank_array([count, slots, sketch_width], np.float32),
        blank_array([count, target_width, slots], np.float32),
    )
    short = min(SHORT_WIDTH, target_width - 2)
    padding = (tf.zeros([1, sketch_width]), PADDING * tf.one_hot([short], target_width))
    for tile in range(count):
        rows = np.arange(tile, row_count, count, dtype=np.int32)
        pieces = np.array_split(rows, min(ceil_div(len(rows) * columns, _PIECE_ELEMENTS), slots))
        parts = zip(*map(summarise, pieces), padding, strict=True)
        sketches, targets = (tf.concat(part, 0) for part in parts)
        order = _similar_together(targets[:-1, : min(_SORTED_AXES, short)].numpy())
        order = np.pad(order, (0, slots - len(rows)), constant_values=len(rows))
        tiles.rows[tile] = np.append(rows, rows[0])[None, order][0]
        tiles.sketches[tile] = tf.gather(sketches, order[None])[0]
        tiles.targets[tile] = tf.transpose(tf.gather(targets, order))[None][0]
    return Tiles(*map(as_tensor, tiles))


def _similar_together(points: np.ndarray) -> np.ndarray:
    """The order of a k-d tree's leaves, each of which is one block."""
    order = np.arange(len(points))
    edges = np.array([0, ceil_div(len(points), BLOCK)])
    while np.diff(edges).max() > 1:
        sizes = np.diff(np.minimum(edges * BLOCK, len(points)))
        # A node's widest axis, judged from a few of its rows.
        picks = edges[:-1, None] * BLOCK + sizes[:, None] * np.arange(BLOCK) // BLOCK
        widest = points[order[picks]].var(axis=1).argmax(axis=1)
        values = points[order, np.repeat(widest, sizes)].astype(np.float64)
        nodes = np.repeat(np.arange(len(sizes)), sizes)
        order = order[np.argsort(nodes * (np.ptp(values) * 2 + 1e-30) + values)]
        edges = np.union1d(edges, (edges[:-1] + edges[1:]) // 2)
    return order
