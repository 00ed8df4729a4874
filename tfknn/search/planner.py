"""Picks brute force, a scan or a stored filter, from the data and the amount of work.

A filter is built once the searches so far, with those known to be coming, would take longer without
it than its build does. So a few queries never wait for a build, and a stream of them gets one.
"""

import collections
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.examples import Examples
from tfknn._internal.variables import as_variable
from tfknn.metrics import Metric
from tfknn.search import running, tracing
from tfknn.search.pruning import building, layout
from tfknn.search.pruning.int16 import BATCH_SIZES, LARGE_BATCH, USUAL_BATCH
from tfknn.search.pruning.scan import Scan
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.selection import Neighbors, Pairs, merge, no_neighbors

# Rough seconds of one core. Only their ratios matter, and only to within a factor of two or so.
_FLOAT32_ELEMENT = 1.2e-9
_FLOAT64_ELEMENT = 3e-9
_BRUTE_FORCE_PAIR = 3e-8
_MATMUL_ELEMENT = 3e-11
_FILTER_CALL = 1e-3
_TRACE = 0.7
_COMPILE = 0.5
_BUILD = 0.05
_BUILD_ELEMENT = 1.5e-8

_FEWEST_ROWS = 64
# An export of fewer rows than this scans them.
_FEWEST_TRACED_ROWS = 2048
# The bounds' allowance for rounding assumes sums of no more terms than this.
_MOST_COLUMNS = 2**17

# Graphs are shared, so all the indexes of a kind help to repay a trace. These are the seconds that
# each kind has spent without a scan, and those kinds that have built a filter.
_spent_unscanned: dict[Any, float] = collections.defaultdict(float)
_built: set[Any] = set()


class Planner:
    """The searches of one set of examples. It is safe to use from several threads."""

    def __init__(self, metric: Metric, examples: Examples) -> None:
        self._metric, self._examples = metric, examples
        self._bound = metric.lower_bound(examples.columns)
        if examples.count < _FEWEST_ROWS or examples.columns > _MOST_COLUMNS:
            self._bound = None
        self._lock = threading.RLock()
        self._stored: Tiled | None = None
        self._added: Planner | None = None  # For the rows after those that `_stored` holds.
        self._fitted = False  # Whether `_stored` was built for these very examples.
        self._spent = 0.0  # The seconds that such a filter would have saved.
        pixel_columns = examples.columns if examples.values.dtype == tf.uint8 else None
        self._kind = (metric, examples.values.dtype, pixel_columns)

    def prepare(self, queries: int | None, k: int) -> None:
        """Builds the filter that this many queries would repay. See `Index.prepare`."""
        if queries is not None:
            self._plan(queries, k)
            return
        self._build(k)
        # The least batch of each size that the filter is compiled for.
        largest = int(self._stored.batch_size(LARGE_BATCH, k)) if self._stored else 0
        sizes = [size + 1 for size in (0, *BATCH_SIZES) if size < largest]
        rows = self._examples.read(np.arange(USUAL_BATCH + 1) % self._examples.count)
        checked = self._examples.check(rows)
        for some in [checked] if self._examples.pixels else [checked, tf.cast(checked, tf.float64)]:
            for size in sizes:
                running.search_batch(
                    self._metric, self._stored, self._examples.tensor, some[:size], k
                )
            for size in (1, 2):
                self.search(some[:size], k)

    def inherit(self, other: "Planner", removed: np.ndarray) -> None:
        """Takes over the filter of examples that had these rows too, or lacked our last rows."""
        with other._lock:
            stored, held, self._spent = other._stored, other._held, other._spent
        if stored is None or self._bound is None:
            return
        held -= int(np.searchsorted(removed, held))
        if 2 * held >= max(self._examples.count, int(tf.size(stored.tiles.rows)) // 2):
            self._stored = layout.without(stored, removed) if len(removed) else stored
            if held < self._examples.count:
                added = Examples(self._examples.array()[held:], pixels=False)
                self._added = Planner(self._metric, added)

    def search(self, queries: tf.Tensor, k: int) -> Neighbors:
        """The neighbours, found eagerly."""
        metric, examples, count = self._metric, self._examples.tensor, queries.shape[0]
        if not count:
            return no_neighbors(0, k)
        if self._brute_force_seconds(count) < _FILTER_CALL:
            return running.in_one_chunk(
                metric, examples.dtype, self._widened, queries, tf.constant(k)
            )
        stored, added = self._plan(count, k)
        if stored is None or k > self._examples.count - (added._examples.count if added else 0):
            return self._unfiltered(queries, k)
        found = running.search(metric, stored, examples, queries, k)
        if added:
            first = self._examples.count - added._examples.count
            later = added.search(queries, min(k, added._examples.count))
            self._spent += added._unfiltered_seconds(count)
            missing = found.indices[:, -1:] == running.NO_ROW
            found = merge(found, later._replace(indices=later.indices + first))
            found = found._replace(indices=tf.where(missing, running.NO_ROW, found.indices))
        return running.or_else(found, queries, lambda some: self._unfiltered(some, k))

    def within(self, queries: tf.Tensor, radius: float, most: int) -> Iterator[Pairs]:
        """The pairs within a radius, some at a time. See `running.within`."""
        stored, added = self._plan(queries.shape[0], 5)
        filter = stored or self._scan_for(queries.shape[0])
        yield from running.within(
            self._metric, filter, self._examples.tensor, queries, radius, most
        )
        if added:
            first = self._examples.count - added._examples.count
            for pairs in added.within(queries, radius, most):
                yield pairs._replace(rows=pairs.rows + first)

    def traced_variables(self) -> list[tf.Variable]:
        """The variables that `trace` reads."""
        leaves = tf.nest.flatten(self._portable)
        return [self._examples.values, *(x for x in leaves if isinstance(x, tf.Variable))]

    def trace(self, queries: tf.Tensor, k: tf.Tensor) -> Neighbors:
        """The neighbours, in the graph that is being traced."""
        # A graph reads the variables, or else it would take the data in as constants.
        filter = _map_leaves(tf.Variable, lambda variable: variable.value(), self._portable)
        examples = tf.ensure_shape(self._examples.values.value(), [None, self._examples.columns])
        queries = tf.ensure_shape(queries, [None, self._examples.columns])
        return tracing.search(self._metric, filter, examples, queries, k)

    @property
    def _held(self) -> int:
        return self._examples.count - (self._added._examples.count if self._added else 0)

    @functools.cached_property
    def _widened(self) -> tf.Tensor:
        """The examples of a small set as floats. Casting pixels takes a third of its search."""
        examples = self._examples.tensor
        return tf.cast(examples, tf.float32) if examples.dtype == tf.uint8 else examples

    @functools.cached_property
    def _space(self) -> Space:
        assert self._bound
        return Space.fit(self._bound, self._metric.categories, self._examples.array())

    @functools.cached_property
    def _portable(self) -> Any:
        """The filter for traced graphs, with variables in place of its tensors."""
        if self._bound is None:
            return None
        with tf.init_scope():
            stored = None
            if self._examples.count >= _FEWEST_TRACED_ROWS:
                stored = building.build(self._space, self._examples.array(), 5, compiled=False)
            return _map_leaves(tf.Tensor, as_variable, stored or Scan(self._space))

    def _plan(self, count: int, k: int) -> tuple[Tiled | None, "Planner | None"]:
        """The stored filter for a search, if it is to use one, and the planner of added rows."""
        if self._bound is None or self._brute_force_seconds(count) < _FILTER_CALL:
            return None, None
        if 8 * k > self._examples.count:  # Little could be skipped.
            return None, None
        with self._lock:
            coming = 0 if self._stored else self._unfiltered_seconds(count)
            if not self._fitted and self._spent + coming > self._build_seconds():
                self._build(k)
            return self._stored, self._added

    def _build(self, k: int) -> None:
        with self._lock:
            if not self._fitted and self._bound:
                self._stored = building.build(self._space, self._examples.array(), k, compiled=True)
                self._added, self._fitted, self._spent = None, True, 0.0
                _built.add(self._kind)

    def _unfiltered(self, queries: tf.Tensor, k: int) -> Neighbors:
        scan = self._scan_for(queries.shape[0]) if 8 * k <= self._examples.count else None
        found = running.search(self._metric, scan, self._examples.tensor, queries, k)
        return running.lost_none(found) if scan else found

    def _scan_for(self, count: int) -> Scan | None:
        """The scan, unless brute force will do for this many queries. It counts their cost."""
        seconds = self._brute_force_seconds(count)
        if self._bound is None or seconds < _FILTER_CALL:
            return None
        scan_seconds = self._unfiltered_seconds(count)
        _spent_unscanned[self._kind] += max(seconds - scan_seconds, 0)
        scans = scan_seconds < seconds and _spent_unscanned[self._kind] > _TRACE
        self._spent += scan_seconds if scans else seconds
        return Scan(self._space) if scans else None

    def _brute_force_seconds(self, count: int) -> float:
        whole = self._examples.values.dtype == tf.uint8 and self._metric.whole_terms
        each = self._examples.columns * (_FLOAT32_ELEMENT if whole else _FLOAT64_ELEMENT)
        return count * self._examples.count * (each + _BRUTE_FORCE_PAIR)

    def _unfiltered_seconds(self, count: int) -> float:
        """Those of a scan, which reads the examples once for each batch."""
        squared = self._bound is not None and self._bound.space != "l1"
        each = _MATMUL_ELEMENT if squared else _FLOAT32_ELEMENT * 0.7
        pairs = count * self._examples.count * (self._examples.columns * each + each * 32)
        batches = 1 + count // USUAL_BATCH
        return pairs + (self._brute_force_seconds(1) / 2 + _FILTER_CALL) * batches

    def _build_seconds(self) -> float:
        compiles = self._bound is not None and self._bound.space == "l1"
        elements = self._examples.count * (self._examples.columns + 16)
        traces = self._kind not in _built
        return _BUILD + _TRACE * traces + _COMPILE * compiles + elements * _BUILD_ELEMENT


def _map_leaves(kind: type, function: Any, nest: Any) -> Any:
    return tf.nest.map_structure(lambda x: function(x) if isinstance(x, kind) else x, nest)
