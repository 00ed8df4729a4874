"""Finds the few high scores among very many, by looking at blocks of them first."""

import tensorflow as tf

from tfknn.search.selection import true_places

BLOCK = 32
# The score of a slot that only fills up a tile. No real score or floor is as low.
PADDING = -(2.0**126)


class Scores:
    """A kernel's scores for some tiles, where higher is nearer.

    A *slot* is a place in those tiles, counted through them in order.

    Args:
        scores: `[tiles, queries, rows]`, which may go on past the tiles and queries of `peaks`.
        peaks: `[tiles, queries, blocks]` in float32, the highest score of each block of rows.
    """

    def __init__(self, scores: tf.Tensor, peaks: tf.Tensor | None = None) -> None:
        tiles, self._stride, rows = tf.unstack(tf.shape(scores), 3)
        self._blocks, self._each = tf.reshape(scores, [-1, BLOCK]), rows // BLOCK
        if peaks is None:
            peaks = tf.reduce_max(self._blocks, axis=1)
            peaks = tf.reshape(peaks, [tiles, self._stride, self._each])
        self._peaks = peaks

    def blocks_at_least(self, floors: tf.Tensor) -> tf.Tensor:
        """`[tiles, queries, blocks]`: whether any score of a block reaches its query's floor."""
        return self._peaks >= floors[:, None]

    def highest(self, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each query's best scores and their slots, `[queries, count]`. Ties go to lower slots."""
        queries = tf.shape(self._peaks)[1]
        peaks = tf.reshape(tf.transpose(self._peaks, [1, 0, 2]), [queries, -1])
        searched = tf.minimum(count, tf.shape(peaks)[1])
        peaks, blocks = tf.nn.top_k(peaks, searched, sorted=False)
        blocks = -tf.nn.top_k(-blocks, searched).values
        tiles = blocks // self._each
        scores = self._gather(tiles, tf.range(queries)[:, None], blocks - tiles * self._each)
        # top_k is far quicker if the scores that cannot be among the best are all the same.
        least = tf.where(searched == count, tf.reduce_min(peaks, 1, keepdims=True), PADDING)
        scores = tf.reshape(scores, [queries, -1])
        scores = tf.where(scores >= least, scores, PADDING)
        scores, places = tf.nn.top_k(scores, tf.minimum(count, searched * BLOCK))
        return scores, tf.gather(blocks, places // BLOCK, batch_dims=1) * BLOCK + places % BLOCK

    def at_least(self, floors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The queries and slots of the pairs that reach `[queries]` floors.

        They come block by block, so that queries which need the same rows find them in the cache.
        """
        tiles, blocks, queries = true_places(tf.transpose(self.blocks_at_least(floors), [0, 2, 1]))
        scores = self._gather(tiles, queries, blocks)
        hits, lanes = true_places(scores >= tf.gather(floors, queries)[:, None])
        slots = tf.gather((tiles * self._each + blocks) * BLOCK, hits) + lanes
        return tf.gather(queries, hits), slots

    def of(self, queries: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """The scores of some pairs."""
        rows = self._each * BLOCK
        places = (slots // rows * self._stride + queries) * rows + slots % rows
        return tf.cast(tf.gather(tf.reshape(self._blocks, [-1]), places), tf.float32)

    def _gather(self, tiles: tf.Tensor, queries: tf.Tensor, blocks: tf.Tensor) -> tf.Tensor:
        places = (tiles * self._stride + queries) * self._each + blocks
        return tf.cast(tf.gather(self._blocks, places), tf.float32)
