"""The training or test part of a data set: labels in memory, examples streamed on demand."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from tfknn.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa
    import tensorflow as tf

_BATCH_BYTES = 4 << 20


def batch_rows(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """How many examples make a batch of a few megabytes."""
    return max(1, _BATCH_BYTES // (math.prod(shape) * dtype.itemsize))


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    """Examples in their file's order.

    Attributes:
        labels: [rows] of int64 or str; for regression [rows] or [rows, targets] of float64;
            None if the file has no labels.
        numbers: [rows], each example's place in its file, counted from 0 and ascending.
        shape: of one example.
        dtype: of the examples.
        stream: gives the batches of the examples that have the given numbers.
        ids: [rows] of integers or text that name the examples; None if `numbers` do.
        id_column: the column of this file that gave the ids; None if they are lines or paths.
        table: the feature columns, if the file is a table that does not hold pixels.
    """

    labels: np.ndarray | None
    numbers: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    stream: Callable[[np.ndarray], tf.data.Dataset] = dataclasses.field(repr=False)
    ids: np.ndarray | None = None
    id_column: str | None = None
    table: pa.Table | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def from_arrays(
        cls, examples: np.ndarray, labels: np.ndarray | None = None, ids: np.ndarray | None = None
    ) -> Part:
        """A part over `examples`, [rows, ...], which are not copied."""
        part = cls.from_fetch(examples.__getitem__, len(examples), labels)
        return dataclasses.replace(part, ids=ids)

    @classmethod
    def from_table(
        cls, table: pa.Table, labels: np.ndarray | None = None, ids: np.ndarray | None = None
    ) -> Part:
        """A part over a table's feature columns. It has `examples` only if all hold numbers."""
        part = cls.from_arrays(np.empty((len(table), table.num_columns, 0)), labels, ids)
        return dataclasses.replace(
            part,
            shape=(table.num_columns,),
            stream=lambda wanted: cls.from_arrays(_as_numbers(table)).stream(wanted),
            table=table,
        )

    @classmethod
    def from_fetch(
        cls, fetch: Callable[[np.ndarray], np.ndarray], rows: int, labels: np.ndarray | None
    ) -> Part:
        """A part whose examples come a batch at a time from `fetch(numbers)`."""
        numbers = np.arange(rows, dtype=np.int64)
        nothing = fetch(numbers[:0])
        shape, dtype = nothing.shape[1:], nothing.dtype

        def stream(wanted: np.ndarray) -> tf.data.Dataset:
            import tensorflow as tf  # Late, so that a bad file is refused without waiting for it.

            step = batch_rows(shape, dtype)

            def batch(start: tf.Tensor) -> tf.Tensor:
                read = tf.numpy_function(lambda at: fetch(wanted[at : at + step]), [start], dtype)
                return tf.ensure_shape(read, (None, *shape))

            # Not from_generator: it changes a malloc setting for good, and searches then take
            # several times as long.
            return tf.data.Dataset.range(0, len(wanted), step).map(batch)

        return cls(labels, numbers, shape, dtype, stream)

    def __len__(self) -> int:
        return len(self.numbers)

    def inputs(self) -> pa.Table | tf.data.Dataset:
        """What to hand to a model: the table if there is one, else `examples()`."""
        return self.examples() if self.table is None else self.table

    def examples(self) -> tf.data.Dataset:
        """The examples alone, in order, as batches of [None, *shape]."""
        return self.stream(self.numbers)

    def to_array(self) -> np.ndarray:
        """All the examples at once, [rows, *shape]."""
        from tfknn._internal.batches import iterate

        nothing = np.empty((0, *self.shape), self.dtype)
        return np.concatenate([nothing, *iterate(self.examples())])

    def take(self, size: int, seed: int | None = None) -> Part:
        """The first `size` examples or, with a seed, as many drawn at random, in file order."""
        if not 1 <= size <= len(self):
            raise InputError(
                f"cannot take {size:,} examples from {len(self):,}: "
                f"give a `train_size` or `test_size` from 1 to {len(self):,}"
            )
        if seed is None:
            return self._select(slice(size))
        if seed < 0:
            raise InputError(f"`sample_seed` must be 0 or more; got {seed}")
        drawn = np.random.default_rng(seed).choice(len(self), size, replace=False)
        return self._select(np.sort(drawn))

    def shard(self, index: int, count: int) -> Part:
        """Run number `index` of `count` consecutive runs, whose sizes differ by one at most."""
        if not 0 <= index < count:
            raise InputError(f"a shard's index must be from 0 to {count - 1}; got {index}")
        return self._select(slice(len(self) * index // count, len(self) * (index + 1) // count))

    def reshape(self, shape: tuple[int, ...]) -> Part:
        """The same values, with each example laid out as `shape`."""
        if shape == self.shape:
            return self

        def stream(wanted: np.ndarray) -> tf.data.Dataset:
            import tensorflow as tf

            return self.stream(wanted).map(lambda batch: tf.reshape(batch, (-1, *shape)))

        return dataclasses.replace(self, shape=shape, stream=stream, table=None)

    def _select(self, rows: slice | np.ndarray) -> Part:
        table = self.table
        if table is not None:
            table = table[rows] if isinstance(rows, slice) else table.take(rows)
        return dataclasses.replace(
            self,
            labels=None if self.labels is None else self.labels[rows],
            numbers=self.numbers[rows],
            ids=None if self.ids is None else self.ids[rows],
            table=table,
        )


def _as_numbers(table: pa.Table) -> np.ndarray:
    """[rows, columns] of float64, with NaN for a missing value."""
    import pyarrow as pa

    for field in table.schema:
        if not (pa.types.is_integer(field.type) or pa.types.is_floating(field.type)):
            raise InputError(
                f"the column {field.name} does not hold numbers, so the table is no array; "
                "use the part's inputs()"
            )
    return np.array([column.to_numpy() for column in table.columns], np.float64).T


def same_layout(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two shapes hold the same values in the same order, as (784,) and (28, 28, 1) do."""
    axes = [[size for size in shape if size != 1] for shape in (first, second)]
    one_is_flat = min(map(len, axes)) <= 1
    return axes[0] == axes[1] or (one_is_flat and math.prod(first) == math.prod(second))
