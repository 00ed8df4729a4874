"""The exact nearest-neighbour index."""

import numbers
from typing import Any

import tensorflow as tf

from tfknn._internal.batches import Data
from tfknn._internal.examples import Examples, require
from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import ceil_div, map_chunks_on_all_cores
from tfknn.errors import InputError, check_choice
from tfknn.metrics import METRICS, Metric
from tfknn.search.batch import Batch, Store
from tfknn.search.fitting import fit
from tfknn.search.selection import NO_ROW, Neighbors
from tfknn.search.tiles import build_tiles

_BATCH_SIZE = 128
# Up to this many queries are searched as one batch, which saves starting a pipeline.
_FEW_QUERIES = 8
# The bounds allow for float32 rounding, and a GPU's matmul may round far more than that.
_DEVICE = "/CPU:0"


class Index(tf.Module):
    """Finds the k nearest examples exactly, ordered by (distance, training index).

    >>> index = Index([[0, 0], [3, 4], [1, 1]], metric="l2")
    >>> distances, indices = index.search([[3, 0]], k=2)
    >>> indices.numpy()
    array([[2, 0]], dtype=int32)

    Args:
        examples: `[rows, ...]` numbers, as an array, a tensor or a `tf.data.Dataset`.
        metric: "l1", "l2" or "cosine".
    """

    def __init__(self, examples: Data, metric: str = "l1") -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        self.metric = metric
        self.examples = examples if isinstance(examples, Examples) else Examples(examples)
        with tf.device(_DEVICE):
            values = self.examples.values.value()
            frame, bounds = fit(METRICS[metric], values)
            tiles = None if bounds is None else build_tiles(METRICS[metric], values, frame, bounds)
            store = Store(self.examples.values, frame, bounds, tiles)
            self._variables = [_as_variable(p) for p in tf.nest.flatten(store) if p is not None]
            held = self._read(store)
        self._held = lambda: held  # A function keeps tf.Module from wrapping the named tuples.

    @property
    def size(self) -> int:
        """The number of examples."""
        return self.examples.count

    def search(self, queries: Data, k: int | tf.Tensor = 5) -> Neighbors:
        """The distances and training indices of each query's neighbours, both `[queries, k]`."""
        k = check_k(k, self.size)
        return self.examples.map_queries(lambda checked: self.search_checked(checked, k), queries)

    def search_checked(self, queries: tf.Tensor, k: int | tf.Tensor) -> Neighbors:
        """As `search`, for queries from `Examples.check` and a k from `check_k`."""
        metric = METRICS[self.metric]
        exact_dtype = metric.exact_dtype(queries.dtype, self.examples.columns)
        # A traced graph reads the variables, or else it would take the data in as constants.
        store = self._held() if tf.executing_eagerly() else self._read(self._held())
        arguments = (metric, exact_dtype, store, queries, tf.convert_to_tensor(k))
        if tf.executing_eagerly():
            return (_many_batches if len(queries) > _FEW_QUERIES else _one_batch)(*arguments)
        many = tf.shape(queries)[0] > _FEW_QUERIES
        return tf.cond(many, lambda: _many_batches(*arguments), lambda: _one_batch(*arguments))

    def gather(self, indices: tf.Tensor) -> tf.Tensor:
        """The examples at `[...]` training indices, as `[..., columns]`."""
        return tf.gather(self.examples.values.value(), indices)

    def _read(self, layout: Store) -> Store:
        """The variables' values, which are not copies. Only a store's last members are absent."""
        values = (variable.value() for variable in self._variables)
        return tf.nest.map_structure(lambda _: next(values, None), layout)


def check_k(k: Any, rows: int, name: str = "k") -> Any:
    """Refuses a k that is not a whole number from 1 to `rows`."""
    rule = f"{name} must be from 1 to {rows}, the number of examples; got "
    if tf.is_tensor(k) and k.dtype.is_integer and not k.shape.rank:
        return require((k >= 1) & (k <= rows), rule, k, of=tf.cast(k, tf.int32))
    if not isinstance(k, numbers.Integral) or isinstance(k, bool):
        raise InputError(f"{name} must be a whole number; got {k!r}")
    if not 1 <= int(k) <= rows:
        raise InputError(f"{rule}{k}")
    return int(k)


@shared_graph
def _one_batch(
    metric: Metric, exact_dtype: tf.DType, store: Store, queries: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    with tf.device(_DEVICE):
        distances, indices = Batch(metric, exact_dtype, store, queries, k).search()
        require(tf.reduce_all(indices != NO_ROW), "tfknn has a bug: a bound lost a neighbour")
        return Neighbors(metric.reported(distances), indices)


@shared_graph
def _many_batches(
    metric: Metric, exact_dtype: tf.DType, store: Store, queries: tf.Tensor, k: tf.Tensor
) -> Neighbors:
    total = tf.shape(queries)[0]
    size = ceil_div(total, 2 * ceil_div(total, 2 * _BATCH_SIZE))
    with tf.device(_DEVICE):
        return map_chunks_on_all_cores(
            lambda piece: _one_batch(metric, exact_dtype, store, queries[piece], k), total, size
        )


def _as_variable(part: tf.Tensor | tf.Variable) -> tf.Variable:
    return part if isinstance(part, tf.Variable) else tf.Variable(part, trainable=False)
