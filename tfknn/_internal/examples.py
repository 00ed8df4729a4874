"""Takes in the training examples, and holds queries to their form."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal import values
from tfknn._internal.batches import Data, batches
from tfknn._internal.graphs import refuse_forked_child
from tfknn._internal.loops import join
from tfknn._internal.memory import require_memory
from tfknn._internal.pixels import are_images
from tfknn._internal.values import require
from tfknn._internal.variables import as_tensor, as_variable, blank_array
from tfknn.errors import InputError

__all__ = ["Examples", "require"]

_INTAKE_ELEMENTS = 2**20


class Examples(tf.Module):
    """Training examples as one `[rows, columns]` variable of the narrowest type that holds them.

    Attributes:
        values: uint8, float32 or float64.
        tensor: the same memory, for eager code.
        shape: of one example, as it was given.
        pixels: whether queries must be whole numbers from 0 to 255. Unless it is given,
            this follows from the type of the data.
    """

    def __init__(self, data: Data, pixels: bool | None = None) -> None:
        refuse_forked_child()
        super().__init__()
        chunks, given = _read(data)
        first = chunks[0]
        self._hold(chunks)
        if pixels is None and self.values.dtype == tf.uint8:
            sample = self.array()[:: -(-self.count // len(first))].reshape(-1, *self.shape)
            pixels = given == np.uint8 or (given.kind in "iu" and are_images(sample))
        self.pixels = bool(pixels and self.values.dtype == tf.uint8)

    def _hold(self, chunks: list[np.ndarray]) -> None:
        """Copies checked chunks into the variable, and lets go of each once it is copied."""
        self.shape = chunks[0].shape[1:]
        self.columns = math.prod(self.shape)
        self.count = end = sum(map(len, chunks))
        dtype = np.result_type(*{chunk.dtype for chunk in chunks})
        array = blank_array((self.count, *self.shape), dtype)
        while chunks:
            chunk = chunks.pop()
            array[end - len(chunk) : end] = chunk
            end -= len(chunk)
        self.tensor = as_tensor(array.reshape(self.count, self.columns))
        self.values = as_variable(self.tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        return Examples, (self.array().reshape(-1, *self.shape), self.pixels)

    def array(self) -> np.ndarray:
        """All the rows, `[rows, columns]`, as a read-only view."""
        return np.asarray(memoryview(self.tensor))

    def read(self, rows: Any) -> np.ndarray:
        """A copy of the rows with these numbers, `[rows, *shape]`."""
        return self.array().take(np.asarray(rows, np.intp), axis=0).reshape(-1, *self.shape)

    def chunks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Batches of the rows with these numbers, or of all."""
        rows = np.arange(self.count) if rows is None else rows
        size = max(2 * _INTAKE_ELEMENTS // self.columns, 1)
        return (self.read(rows[start : start + size]) for start in range(0, len(rows), size))

    def joined(self, more: Data) -> "Examples":
        """These examples and then more, which must be of the form of queries."""
        checked = (self.check(batch, "examples").numpy() for batch in batches(more, "examples"))
        return self._of(
            [self.array(), *(values.narrowest(batch) for batch in checked if len(batch))]
        )

    def without(self, rows: np.ndarray) -> "Examples":
        """These examples but for the rows with these ascending numbers."""
        starts, ends = np.append(0, np.add(rows, 1)), np.append(rows, self.count)
        array = self.array()
        return self._of([array[a:b] for a, b in zip(starts, ends, strict=True) if a < b])

    def _of(self, chunks: list[np.ndarray]) -> "Examples":
        refuse_forked_child()
        require_memory(sum(chunk.nbytes for chunk in chunks), "holding the examples")
        other = Examples.__new__(Examples)
        tf.Module.__init__(other)
        other.pixels = self.pixels
        other._hold([chunk.reshape(-1, *self.shape) for chunk in chunks])
        return other

    def map_queries(self, function: Callable[[tf.Tensor], Any], queries: Data) -> Any:
        """Applies `function` to checked batches of the queries, and joins its results."""
        if not tf.executing_eagerly():
            return function(self.check(tf.convert_to_tensor(queries)))
        return join([function(self.check(batch)) for batch in batches(queries, "queries")])

    def check(self, queries: Any, name: str = "queries") -> tf.Tensor:
        """Refuses bad queries. Gives `[queries, columns]`: uint8 for pixels, or else float64."""
        if not tf.executing_eagerly():
            return self._check_traced(self._flatten(queries, name))
        refuse_forked_child()
        queries = np.asarray(queries)
        if queries.shape == (0,):
            queries = queries.reshape(0, self.columns)
        queries = self._flatten(queries, name)
        if (
            self.values.dtype == tf.uint8
            and (narrow := values.exactly(queries, np.uint8)) is not None
        ):
            return tf.convert_to_tensor(narrow)
        if self.pixels:
            return values.as_pixels(tf.convert_to_tensor(queries.astype(np.float64)))
        values.check(queries, name)
        return tf.convert_to_tensor(queries.astype(np.float64, copy=False))

    def _check_traced(self, queries: tf.Tensor) -> tf.Tensor:
        if queries.dtype == tf.uint8 and self.values.dtype == tf.uint8:
            return queries
        if self.pixels:
            return values.as_pixels(queries)
        return values.checked_in_graph(queries)

    def _flatten(self, queries: Any, name: str) -> Any:
        """Takes a batch in the examples' shape or flat; axes of length one do not matter."""
        axes = [size for size in self.shape if size != 1]
        if tf.executing_eagerly():
            got = list(queries.shape)
            given = [size for size in got[1:] if size != 1]
            fits = len(got) > 1 and given in (axes, [self.columns])
        else:
            got = tf.shape(queries)
            given = tf.gather(got[1:], tf.where(got[1:] != 1)[:, 0])
            fits = (tf.size(got) > 1) & (_same(given, axes) | _same(given, [self.columns]))
        shapes = dict.fromkeys([", ".join(map(str, self.shape)), str(self.columns)])
        expected = " or ".join(f"[batch, {shape}]" for shape in shapes)
        queries = require(fits, f"{name} must have shape {expected}; got ", got, of=queries)
        if isinstance(queries, np.ndarray):
            return queries.reshape(-1, self.columns)
        return tf.reshape(queries, [-1, self.columns])


def _read(data: Data) -> tuple[list[np.ndarray], np.dtype]:
    """The checked batches of `data`, each in its narrowest type, and the type that they came in."""
    chunks: list[np.ndarray] = []
    given = set()
    held = 0
    for batch in batches(data, "examples", _INTAKE_ELEMENTS):
        if batch.ndim < 2 or 0 in batch.shape[1:]:
            raise InputError(f"examples must have shape [rows, columns, ...]; got {batch.shape}")
        if chunks and batch.shape[1:] != chunks[0].shape[1:]:
            shapes = f"{chunks[0].shape[1:]} and {batch.shape[1:]}"
            raise InputError(f"examples must all have one shape; got {shapes}")
        given.add(batch.dtype)
        values.check(batch, "examples", first_row=sum(map(len, chunks)))
        chunks.append(chunk := values.narrowest(batch))
        held += chunk.nbytes
        if len(chunks) % 16 == 1:
            expected = chunk[:1].nbytes * _row_count(data)
            require_memory(max(held, expected), "holding the examples")
    if not held:
        raise InputError("there are no examples")
    return chunks, np.result_type(*given)


def _row_count(data: Data) -> int:
    """The number of rows or, where it is not known before they are read, less."""
    if isinstance(data, tf.data.Dataset):
        return int(data.cardinality())
    return 0 if isinstance(data, Iterator) else len(data)


def _same(sizes: tf.Tensor, expected: list[int]) -> tf.Tensor:
    padded = tf.pad(sizes, [[0, len(expected)]])[: len(expected)]
    return (tf.size(sizes) == len(expected)) & tf.reduce_all(
        padded == tf.constant(expected, tf.int32)
    )
