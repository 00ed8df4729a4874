"""The exact nearest-neighbour index."""

import functools
import importlib
import math
import numbers
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import metrics
from tfknn._internal import frames, values
from tfknn._internal.batches import Data, batches
from tfknn._internal.examples import Examples, require
from tfknn._internal.graphs import refuse_forked_child
from tfknn._internal.ids import Ids
from tfknn._internal.loops import join
from tfknn._internal.memory import require_memory
from tfknn.errors import InputError
from tfknn.search.planner import Planner
from tfknn.search.selection import Neighbors, by_query

# The most neighbours that one call of `within` gives, over all its queries.
MOST_WITHIN = 50_000_000
# A distance and an index, held twice while the batches are joined.
_BYTES_PER_NEIGHBOR = 24


class Index(tf.Module):
    """Finds the k nearest examples exactly, ordered by (distance, training index).

    >>> index = Index([[0, 0], [3, 4], [1, 1]], metric="l2")
    >>> distances, indices = index.search([[3, 0]], k=2)
    >>> indices.numpy()
    array([[2, 0]], dtype=int32)

    Args:
        examples: `[rows, ...]` numbers, as an array, a tensor or a `tf.data.Dataset`.
        metric: "l1", "l2", "cosine", "dot", "chebyshev", "hamming" or "minkowski".
        p: the power of the Minkowski metric.
        ids: a distinct integer or string for each row; by default the row numbers.
        categories: how many of the last columns hold category codes, which are whole numbers.
            They count as one-hot columns would.
        columns: the columns' names, by which tables of queries are matched; by default those of
            the examples, if they are a table.

    Raises:
        InputError: for a bad option, or examples that cannot be ranked exactly.
    """

    def __init__(
        self,
        examples: Data,
        metric: str = "l1",
        *,
        p: float = 2.0,
        ids: Any = None,
        categories: int = 0,
        columns: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.distance = metrics.create(metric, p, categories)
        self.metric, self.p, self.categories = metric, float(p), categories
        named = frames.is_table(examples) and not columns
        self.columns = tuple(frames.column_names(examples) if named else columns)
        examples = self._by_name(examples)
        self.examples = examples if isinstance(examples, Examples) else Examples(examples)
        if not isinstance(categories, numbers.Integral) or not (
            0 <= categories <= self.examples.columns
        ):
            raise InputError(
                f"`categories` must be from 0 to {self.examples.columns}, the number of columns; "
                f"got {categories!r}"
            )
        self._rankable(self.examples.tensor, "examples")
        self.identities: Ids = ids if isinstance(ids, Ids) else Ids.of(ids, self.size)
        self._planner: Planner = Planner(self.distance, self.examples)

    @property
    def size(self) -> int:
        """The number of examples."""
        return self.examples.count

    @property
    def ids(self) -> np.ndarray:
        """Each example's id, so that `index.ids[indices]` names the neighbours."""
        return self.identities.values

    @tf.autograph.experimental.do_not_convert
    def search(self, queries: Data, k: int | tf.Tensor = 5) -> Neighbors:
        """Finds each query's neighbours. This also works inside a `tf.function`.

        Args:
            queries: `[queries, ...]` numbers, in the examples' shape or flat.
            k: how many neighbours.

        Returns:
            Their distances and training indices, both `[queries, k]`, nearest first.

        Raises:
            InputError: for bad queries or a bad k, or an answer that would not fit in memory.
        """
        k, queries = check_k(k, self.size), self._by_name(queries)
        if tf.executing_eagerly() and (shape := getattr(queries, "shape", ())):
            self.prepare(shape[0], int(k))
        return self.examples.map_queries(lambda checked: self.search_checked(checked, k), queries)

    def search_checked(self, queries: tf.Tensor, k: int | tf.Tensor) -> Neighbors:
        """As `search`, for queries from `Examples.check` and a k from `check_k`."""
        queries = self._rankable(queries, "queries")
        if tf.executing_eagerly():
            refuse_forked_child()
            _require_room(queries.shape[0], int(k))
            return self._planner.search(queries, int(k))
        self.traced_variables()
        found = self._planner.trace(queries, tf.convert_to_tensor(k))
        shape = [queries.shape[0], tf.get_static_value(k)]
        return Neighbors(*(tf.ensure_shape(part, shape) for part in found))

    def within(self, queries: Data, radius: float) -> Neighbors:
        """Finds every example that is at most `radius` from each query.

        Args:
            queries: as for `search`.
            radius: a distance as `search` reports it.

        Returns:
            Distances and training indices as `[queries, None]` RaggedTensors, nearest first.

        Raises:
            InputError: for bad queries or a bad radius, inside a `tf.function`, or if there are
                more than 50,000,000 neighbours in all.
        """
        if isinstance(radius, bool) or not isinstance(radius, numbers.Real) or math.isnan(radius):
            raise InputError(f"`radius` must be a number; got {radius!r}")
        if not tf.executing_eagerly():
            raise InputError("`within` cannot be traced; call it outside the tf.function")
        parts, total = [], 0
        for batch in batches(self._by_name(queries), "queries"):
            checked, found = self._rankable(self.examples.check(batch), "queries"), []
            for pairs in self._planner.within(checked, float(radius), MOST_WITHIN):
                found.append(pairs)
                total += len(pairs.rows)
                if total > MOST_WITHIN:
                    raise InputError(
                        f"more than {MOST_WITHIN:,} neighbours lie within {radius}; use a smaller "
                        "`radius`, or fewer queries at a time"
                    )
            require_memory(3 * total * _BYTES_PER_NEIGHBOR, "the answer", "use a smaller `radius`")
            parts.append(by_query(join(found), len(checked)))
        return join(parts)

    def prepare(self, queries: int | None = None, k: int = 5) -> None:
        """Says how much work is coming, so that the filter which suits it is built now.

        Without this, a filter is built once the searches so far would have repaid it.

        Args:
            queries: how many in all. None stands for a server's endless stream: the fastest
                filter is built, and compiled for batches of every size.
            k: how many neighbours they will ask for.

        Raises:
            InputError: if the filter, or the answer for that many queries, would not fit in memory.
        """
        refuse_forked_child()
        _require_room(queries or 0, k)
        self._planner.prepare(queries, min(k, self.size))

    def add(self, examples: Data, ids: Any = None) -> "Index":
        """Makes a new index with more examples after these. This one stays as it is.

        Args:
            examples: the new rows, in the form of queries.
            ids: their ids; by default, numbers that no row has had.

        Returns:
            The new index. It reuses this one's filter.

        Raises:
            InputError: for bad examples, or an id that is in use.
        """
        joined = self.examples.joined(self._by_name(examples))
        other = self._constructor()(
            joined, ids=self.identities.extended(ids, joined.count - self.size)
        )
        other._planner.inherit(self._planner, removed=np.arange(0))
        return other

    def remove(self, ids: Any) -> "Index":
        """Makes a new index without some examples. This one stays as it is.

        Args:
            ids: the ids of the rows to leave out, or one id.

        Returns:
            The new index, in which the other rows keep their order and ids, and are numbered from
            0 again. It reuses this one's filter.

        Raises:
            InputError: if no row has one of the ids, or no row would be left.
        """
        rows = self.identities.rows_of(ids)
        identities = self.identities.without(rows)
        other = self._constructor()(self.examples.without(rows), ids=identities)
        other._planner.inherit(self._planner, removed=rows)
        return other

    def export(self, folder: str | os.PathLike[str]) -> str:
        """Writes the next version of a SavedModel in `folder`, and gives its path."""
        return importlib.import_module("tfknn.saved_model").export(self, folder)

    def gather(self, indices: Any) -> tf.Tensor:
        """The examples at `[...]` training indices, as `[..., columns]`."""
        if tf.executing_eagerly():
            return tf.gather(self.examples.tensor, indices)
        rows = tf.ensure_shape(self.examples.values.value(), [None, self.examples.columns])
        return tf.gather(rows, indices)

    def traced_variables(self) -> list[tf.Variable]:
        """Builds the filter that a traced search uses, and lists the variables that it reads."""
        self._traced = self._planner.traced_variables()  # So that a tf.Module tracks them.
        return list(self._traced)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(self._constructor(), ids=self.identities), (self.examples,)

    def _constructor(self) -> Any:
        names = ("metric", "p", "categories", "columns")
        return functools.partial(Index, **{name: getattr(self, name) for name in names})

    def _by_name(self, rows: Data) -> Data:
        return frames.as_array(rows, self.columns) if frames.is_table(rows) else rows

    def _rankable(self, rows: tf.Tensor, name: str) -> tf.Tensor:
        if self.distance.smallest == values.SMALLEST:  # `Examples` has checked that.
            return rows
        return values.require_no_smaller(rows, self.distance.smallest, name)


def check_k(k: Any, rows: int, name: str = "k") -> Any:
    """Refuses a k that is not a whole number from 1 to `rows`."""
    rule = f"{name} must be from 1 to {rows}, the number of examples; got "
    if not isinstance(k, int) and tf.is_tensor(k) and k.dtype.is_integer and not k.shape.rank:
        return require((k >= 1) & (k <= rows), rule, k, of=tf.cast(k, tf.int32))
    if not isinstance(k, numbers.Integral) or isinstance(k, bool):
        raise InputError(f"{name} must be a whole number; got {k!r}")
    if not 1 <= int(k) <= rows:
        raise InputError(f"{rule}{k}")
    return int(k)


def _require_room(queries: int, k: int) -> None:
    purpose = f"an answer of {k:,} neighbours for each of {queries:,} queries"
    require_memory(queries * k * _BYTES_PER_NEIGHBOR, purpose, "use a smaller `k` or fewer queries")
