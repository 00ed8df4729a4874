"""Where a filter keeps each row, and what tells a query which tiles it can skip."""

from typing import NamedTuple

import tensorflow as tf

from tfknn._internal.loops import map_chunks
from tfknn.search.exhaustive import CHUNK_ELEMENTS
from tfknn.search.pruning.space import Space

# The `copies` of a tile that holds only padding, which no k reaches.
NEVER = 2**30


class Boxes(NamedTuple):
    """The box that holds each tile's coordinates."""

    low: tf.Tensor  # [coordinates, tiles, 1]
    high: tf.Tensor
    bonuses: tf.Tensor | None  # [tiles, 1], the largest

    def reach(self, space: Space, coordinates: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
        """`[tiles, queries]`: whether a box comes within a query's limit."""
        across = tf.transpose(coordinates)[:, None]

        def of_tiles(some: slice) -> tf.Tensor:
            nearest = tf.minimum(tf.maximum(across, self.low[:, some]), self.high[:, some])
            gaps = space.total(nearest - across, axis=0)
            return (gaps if self.bonuses is None else gaps - self.bonuses[some]) <= limits

        size = CHUNK_ELEMENTS // tf.size(across) + 1
        return map_chunks(of_tiles, tf.shape(self.low)[1], size, tf.bool)


class Tiles(NamedTuple):
    """The examples' numbers, in tiles of similar rows."""

    rows: tf.Tensor  # [tiles, slots], the training index in each slot, or NO_ROW
    span: tf.Tensor  # the tiles in a run, which a kernel scores at once if all are visited
    copies: tf.Tensor  # [tiles]: each row of a tile equals at least this many earlier rows
    means: tf.Tensor  # [coordinates, tiles]; without boxes, of the first tiles only
    boxes: Boxes | None  # Only where they rule many tiles out.
    share: tf.Tensor  # of the tiles, that a typical query cannot skip

    def closeness(self, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]`, higher for the tiles whose means are nearer."""
        return tf.matmul(2 * coordinates, self.means) - tf.reduce_sum(tf.square(self.means), 0)
