"""Runs a search over any number of queries, eagerly, with a batch on each core."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import (
    ceil_div,
    cores,
    join,
    map_in_threads,
)
from tfknn._internal.values import require
from tfknn.metrics import Metric
from tfknn.search import brute_force, exhaustive
from tfknn.search.pruning import pipeline
from tfknn.search.pruning.int16 import BATCH_SIZES, USUAL_BATCH
from tfknn.search.pruning.pipeline import Filter
from tfknn.search.pruning.routes import one_round_suits
from tfknn.search.pruning.scan import Scan
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.selection import NO_ROW, Neighbors, Pairs, updated

# Up to this many queries are one batch, which saves starting threads.
_FEW_QUERIES = BATCH_SIZES[1]
# Ctrl-C waits for the call that is running, so one call takes at most about this many differences.
_CALL_ELEMENTS = 2**29
_BUG = "tfknn has a bug: a bound lost a neighbour"

_exhaustive = shared_graph(exhaustive.search)
_exhaustive_within = shared_graph(exhaustive.within)
_filtered = shared_graph(pipeline.search)
search_one = shared_graph(pipeline.search_one)
_filtered_within = shared_graph(pipeline.within)


@shared_graph
def in_one_chunk(
    metric: Metric, stored: tf.DType, examples: tf.Tensor, queries: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    """Plain brute force. The examples may have been widened from the type they are `stored` in."""
    return brute_force.search(metric, metric.prepare(queries, stored), examples, k)


def search(
    metric: Metric, filter: Filter | None, examples: tf.Tensor, queries: tf.Tensor, k: int
) -> Neighbors:
    """The neighbours, found eagerly by a filter or by brute force. See `pipeline.search`."""
    count = queries.shape[0]
    of_batch = functools.partial(search_batch, metric, filter, examples, k=k)
    batches = _batches(filter, examples, queries, k)
    if len(batches) == 1:
        return of_batch(queries)
    rows = np.asarray(memoryview(queries))
    found = Neighbors(np.empty((count, k)), np.empty((count, k), np.int32))

    def fill(batch: np.ndarray) -> None:
        for whole, part in zip(found, of_batch(tf.constant(rows[batch])), strict=True):
            whole[batch] = memoryview(part)

    list(map_in_threads(fill, batches))
    return Neighbors(*map(tf.constant, found))


def search_batch(
    metric: Metric, filter: Filter | None, examples: tf.Tensor, queries: tf.Tensor, k: Any
) -> Neighbors:
    """As `search`, for one batch."""
    if filter is None:
        return _exhaustive(metric, queries, examples, tf.convert_to_tensor(k))
    alone = (
        queries.shape[0] == 1
        and isinstance(filter, Tiled)
        and one_round_suits(filter.tiles, math.prod(filter.tiles.rows.shape))
    )
    graph = search_one if alone else _filtered
    return graph(metric, filter, examples, queries, tf.convert_to_tensor(k))


def within(
    metric: Metric,
    filter: Filter | None,
    examples: tf.Tensor,
    queries: tf.Tensor,
    radius: float,
    most: int,
) -> Iterator[Pairs]:
    """The pairs within a radius, a batch at a time. A batch stops soon after `most` of them."""
    limit = tf.constant(radius, tf.float64)

    def of_batch(batch: np.ndarray) -> Pairs:
        some = tf.gather(queries, batch)
        if filter is None:
            pairs = _exhaustive_within(metric, some, examples, limit)
        else:
            pairs = _filtered_within(metric, filter, examples, some, limit, tf.constant(most))
        return pairs._replace(queries=tf.gather(batch.astype(np.int32), pairs.queries))

    largest = max(most // examples.shape[0], 1)
    return map_in_threads(of_batch, _batches(filter, examples, queries, 1, largest))


def or_else(
    found: Neighbors, queries: tf.Tensor, other_search: Callable[[tf.Tensor], Neighbors]
) -> Neighbors:
    """`found`, with another search's neighbours for the queries that a filter gave up on."""

    def complete() -> Neighbors:
        missing = tf.where(found.indices[:, -1] == NO_ROW)
        return updated(found, missing, other_search(tf.gather(queries, missing[:, 0])))

    if tf.executing_eagerly():
        return complete() if NO_ROW in np.asarray(memoryview(found.indices)) else found
    return tf.cond(tf.reduce_max(found.indices) == NO_ROW, complete, lambda: found)


def lost_none(found: Neighbors) -> Neighbors:
    """Gives back a scan's neighbours, having checked that there are k for each query."""
    return found._replace(indices=require(tf.reduce_max(found[1]) != NO_ROW, _BUG, of=found[1]))


def _batches(
    filter: Filter | None, examples: tf.Tensor, queries: tf.Tensor, k: int, largest: int = 1024
) -> list[np.ndarray]:
    """The queries' numbers in batches: as many for each core, and with near queries together.

    `largest` limits the batches of brute force, which has no rounds.
    """
    count, size, threads = queries.shape[0], examples.shape[0] * examples.shape[1], cores()
    if filter is None:
        largest = min(largest, max(_CALL_ELEMENTS // size, 1))
    elif isinstance(filter, Scan) and not filter.space.squared:
        largest = min(USUAL_BATCH, max(_CALL_ELEMENTS // size, 4))
    elif count <= _FEW_QUERIES:
        return [np.arange(count)]
    else:
        threads = min(threads, ceil_div(count, _FEW_QUERIES))  # Each batch reads all the rows.
        largest = USUAL_BATCH
        if isinstance(filter, Tiled):
            largest = int(filter.batch_size(count // threads, k))
    parts = min(threads * ceil_div(count, threads * largest), count)
    # Near queries share tiles and, on a set too large for the cache, survivors.
    if (
        parts > threads
        and isinstance(filter, Tiled)
        and (filter.tiles.boxes or largest == USUAL_BATCH)
    ):
        chunks = map_in_threads(
            lambda at: filter.homes(queries[at : at + 512]), range(0, count, 512)
        )
        return np.array_split(np.argsort(join(list(chunks)), kind="stable"), parts)
    return np.array_split(np.arange(count), max(parts, 1))
