"""Finds the few high scores among very many, by looking at blocks of them first."""

import tensorflow as tf

from tfknn._internal.loops import ceil_div

BLOCK = 32
# Similar rows are stored together, so a good block is taken to hold this many good slots.
_PER_BLOCK = 4
# The score of a slot that only fills up the last block. No real score or floor is as low.
PADDING = -(2.0**126)


class Scores:
    """`[queries, slots]` float32 scores, where higher is nearer and slots fill whole blocks."""

    def __init__(self, scores: tf.Tensor) -> None:
        self._queries = tf.shape(scores)[0]
        self._blocks_each = tf.shape(scores)[1] // BLOCK
        self._blocks = tf.reshape(scores, [-1, BLOCK])
        peaks = tf.reduce_max(self._blocks, axis=1)
        self._peaks = tf.reshape(peaks, [self._queries, self._blocks_each])

    def promising(self, count: tf.Tensor) -> tf.Tensor:
        """`[queries, count]` slots with high scores, though not surely the highest."""
        searched = tf.minimum(ceil_div(count, _PER_BLOCK) + 1, self._blocks_each)
        blocks = tf.nn.top_k(self._peaks, searched, sorted=False).indices
        first_blocks = tf.range(self._queries)[:, None] * self._blocks_each
        scores = tf.gather(self._blocks, blocks + first_blocks)
        scores = tf.reshape(scores, [self._queries, searched * BLOCK])
        places = tf.nn.top_k(scores, count, sorted=False).indices
        return tf.gather(blocks, places // BLOCK, batch_dims=1) * BLOCK + places % BLOCK

    def at_least(self, floors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The (query, slot) pairs that reach `[queries]` floors.

        They come block by block, so that queries which need the same rows find them in the cache.
        """
        floors = tf.maximum(floors, PADDING / 2)[:, None]
        blocks, owners = true_places(tf.transpose(self._peaks >= floors))
        scores = tf.gather(self._blocks, owners * self._blocks_each + blocks)
        hits, lanes = true_places(scores >= tf.gather(floors, owners))
        return tf.gather(owners, hits), tf.gather(blocks * BLOCK, hits) + lanes


def true_places(mask: tf.Tensor) -> list[tf.Tensor]:
    """The coordinates at which `mask` is true, one vector for each axis."""
    return tf.unstack(tf.cast(tf.where(mask), tf.int32), mask.shape.rank, axis=1)
