"""The search as a graph of stock ops, for a `tf.function` or an export."""

import tensorflow as tf

from tfknn._internal.graphs import not_inlined, shared_graph
from tfknn._internal.loops import ceil_div, map_chunks, map_chunks_on_all_cores
from tfknn.metrics import Metric
from tfknn.search import running
from tfknn.search.pruning.int16 import USUAL_BATCH
from tfknn.search.pruning.pipeline import Filter
from tfknn.search.pruning.routes import one_round_suits
from tfknn.search.pruning.scan import Scan
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.selection import Neighbors

# Up to this many differences, brute force needs no chunks.
_ONE_CHUNK = 2**19
# Up to this many queries are one batch, which saves starting a tf.data map.
_FEW_QUERIES = 8


@shared_graph
def search(
    metric: Metric, filter: Filter | None, examples: tf.Tensor, queries: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    """The neighbours. The filter must be one that needs no XLA."""
    count = tf.shape(queries)[0]

    def of_batch(batch: tf.Tensor) -> Neighbors:
        def scan(some: tf.Tensor) -> Neighbors:
            assert filter
            found = running.search_batch(metric, Scan(filter.space), examples, some, k)
            return running.lost_none(found)

        if isinstance(filter, Scan):
            return scan(batch)
        found = running.search_batch(metric, filter, examples, batch, k)
        return running.or_else(found, batch, scan) if filter else found

    def in_batches() -> Neighbors:
        largest = filter.batch_size(count // 2, k) if isinstance(filter, Tiled) else USUAL_BATCH
        size = ceil_div(count, 2 * ceil_div(count, 2 * largest))
        with tf.device("/CPU:0"):
            order = _order(filter, queries, size)
            found = map_chunks_on_all_cores(
                lambda chunk: of_batch(tf.gather(queries, order[chunk])), count, size
            )
        return Neighbors(*(tf.gather(part, tf.math.invert_permutation(order)) for part in found))

    def several() -> Neighbors:
        return tf.cond(count > _FEW_QUERIES, in_batches, lambda: not_inlined(of_batch)(queries))

    def by_filter() -> Neighbors:
        if not isinstance(filter, Tiled):
            return several()
        alone = (count == 1) & one_round_suits(filter.tiles, tf.size(filter.tiles.rows))
        return tf.cond(
            alone, lambda: running.search_one(metric, filter, examples, queries, k), several
        )

    def in_one_chunk() -> Neighbors:
        # With no queries even a large set counts as small, and k of its rows give the empty answer.
        some = examples[: tf.where(count > 0, _ONE_CHUNK, k)]
        return running.in_one_chunk(metric, examples.dtype, some, queries, k)

    small = tf.cast(count, tf.int64) * tf.size(examples, tf.int64) <= _ONE_CHUNK
    return tf.cond(small, in_one_chunk, by_filter)


def _order(filter: Filter | None, queries: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    """The queries' numbers, with near ones together unless that would leave a core idle."""
    count = tf.shape(queries)[0]
    if not isinstance(filter, Tiled):
        return tf.range(count)

    def by_home() -> tf.Tensor:
        return tf.argsort(
            map_chunks(lambda some: filter.homes(queries[some]), count, 512, tf.int32)
        )

    return tf.cond(count > 2 * batch, by_home, lambda: tf.range(count))
