"""Picks brute force or a filter, from the data and the amount of work."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import metrics
from tfknn._internal.examples import Examples
from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import join, map_chunks_on_all_cores
from tfknn.search import brute_force, exhaustive
from tfknn.search.pruning import batch, fitting, space, tiles
from tfknn.search.selection import Neighbors, Pairs

_brute_force = shared_graph(brute_force.search)
_exhaustive = shared_graph(exhaustive.search)
_within = shared_graph(exhaustive.within)


class Planner:
    """The searches of one set of examples."""

    def __init__(self, metric: metrics.Metric, examples: Examples) -> None:
        self._metric, self._examples = metric, examples
        self._space = space.METRICS.get(type(metric).__name__.lower())
        self._store: Any = None
        self._lock = threading.Lock()

    def prepare(self, queries: int | None, k: int) -> None:
        """Builds the filter that this many queries repay."""
        work = (queries or 2**30) * self._examples.count * self._examples.columns
        with self._lock:
            if work > 2**29 and self._space and not self._metric.categories and not self._store:
                rows = self._examples.tensor
                frame, bounds = fitting.fit(self._space, rows)
                built = bounds is not None and tiles.build_tiles(self._space, rows, frame, bounds)
                self._store = batch.Store(rows, frame, bounds, built or None)

    def inherit(self, other: "Planner", removed: np.ndarray) -> None:
        """Takes over the filters of examples that differ by some rows."""

    def search(self, queries: tf.Tensor, k: int) -> Neighbors:
        """The neighbours, found eagerly."""
        rows = self._examples
        if len(queries) * rows.count * rows.columns <= 2**20:
            return _brute_force(self._metric, queries, rows.tensor, tf.constant(k))
        self.prepare(len(queries), k)
        steps = [queries[start : start + 1024] for start in range(0, len(queries), 1024)]
        if self._store is None:
            return join([_exhaustive(self._metric, q, rows.tensor, tf.constant(k)) for q in steps])
        dtype = self._space.exact_dtype(queries.dtype, rows.columns)
        return join([_filtered(self._space, dtype, self._store, q, tf.constant(k)) for q in steps])

    def within(self, queries: tf.Tensor, radius: float) -> Iterator[Pairs]:
        """The pairs within a radius, some at a time."""
        for start in range(0, max(len(queries), 1), 16):
            some, limit = queries[start : start + 16], tf.constant(radius, tf.float64)
            pairs = _within(self._metric, some, self._examples.tensor, limit)
            yield pairs._replace(queries=pairs.queries + start)

    def traced_variables(self) -> list[tf.Variable]:
        """The variables that `trace` reads."""
        return [self._examples.values]

    def trace(self, queries: tf.Tensor, k: tf.Tensor) -> Neighbors:
        """The neighbours, in the graph that is being traced."""
        rows = tf.ensure_shape(self._examples.values.value(), [None, self._examples.columns])
        return _exhaustive(self._metric, queries, rows, k)


@shared_graph
def _filtered(metric: Any, dtype: Any, store: Any, queries: tf.Tensor, k: tf.Tensor) -> Neighbors:
    def search(chunk: slice) -> Neighbors:
        distances, indices = batch.Batch(metric, dtype, store, queries[chunk], k).search()
        return Neighbors(metric.reported(distances), indices)

    return map_chunks_on_all_cores(search, tf.shape(queries)[0], 128)
