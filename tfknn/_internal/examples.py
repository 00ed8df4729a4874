"""Takes in the training examples, and holds queries to their form."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.batches import Data, batches
from tfknn._internal.memory import require_memory
from tfknn._internal.variables import blank_variable, write_rows
from tfknn.errors import InputError

# Squares of larger values could overflow float64.
_LARGEST = 1e150
_INTAKE_ELEMENTS = 2**20
_SMALLEST_FLAT_IMAGE = 64


def require(condition: Any, *message: Any, of: Any = None) -> Any:
    """Raises `InputError` now or, while a graph is traced, makes the graph fail when it runs.

    Gives back the tensor `of`, such that no op that uses it can run before the check.
    """
    if tf.executing_eagerly():
        if not condition:
            raise InputError("".join(str(m.numpy() if tf.is_tensor(m) else m) for m in message))
        return of
    text = tf.strings.format("{}" * len(message), [tf.convert_to_tensor(m) for m in message])
    check = tf.debugging.Assert(condition, [tf.strings.regex_replace(text, '"', "")])
    with tf.control_dependencies([check]):
        return None if of is None else tf.identity(of)


class Examples(tf.Module):
    """Training examples as one `[rows, columns]` variable of the narrowest type that holds them.

    Attributes:
        values: uint8, float32 or float64.
        shape: of one example, as it was given.
        pixels: whether queries must be whole numbers from 0 to 255. Unless it is given,
            this follows from the type of the data.
    """

    def __init__(self, data: Data, pixels: bool | None = None) -> None:
        super().__init__()
        pieces, given = _read(data)
        self.shape = pieces[0].shape[1:]
        self.columns = math.prod(self.shape)
        self.count = sum(map(len, pieces))
        dtype = np.result_type(*{piece.dtype for piece in pieces})
        pixels = _declares_pixels(given, self.shape) if pixels is None else pixels
        self.pixels = bool(pixels and dtype == np.uint8)
        self.values = blank_variable([self.count, self.columns], tf.as_dtype(dtype))
        end = self.count
        while pieces:  # Each piece is let go once it is copied.
            piece = pieces.pop().reshape(-1, self.columns)
            end -= len(piece)
            write_rows(self.values, end, piece.astype(dtype, copy=False))

    def read(self, rows: Any) -> np.ndarray:
        """A copy of the rows with these numbers, `[rows, *shape]`."""
        return tf.gather(self.values.value(), rows).numpy().reshape(-1, *self.shape)

    def chunks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Batches of the rows with these numbers, or of all."""
        rows = np.arange(self.count) if rows is None else rows
        size = max(2 * _INTAKE_ELEMENTS // self.columns, 1)
        return (self.read(rows[start : start + size]) for start in range(0, len(rows), size))

    def map_queries(self, function: Callable[[tf.Tensor], Any], queries: Data) -> Any:
        """Applies `function` to checked batches of the queries, and joins its results."""
        if not tf.executing_eagerly():
            return function(self.check(tf.convert_to_tensor(queries)))
        results = [function(self.check(batch)) for batch in batches(queries, "queries")]
        if len(results) == 1:
            return results[0]
        return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *results)

    def check(self, queries: Any) -> tf.Tensor:
        """Refuses bad queries. Gives `[queries, columns]`: uint8 for pixels, or else float64."""
        if tf.executing_eagerly():
            if queries.shape == (0,):
                queries = queries.reshape(0, self.columns)
            if self.values.dtype == tf.uint8:
                queries = _narrowest(queries)
        queries = self._flatten(queries)
        if queries.dtype == tf.uint8 and self.values.dtype == tf.uint8:
            return queries
        if self.pixels:
            return _as_pixels(queries)
        queries = tf.cast(queries, tf.float64)
        finite = tf.reduce_all(tf.abs(queries) <= _LARGEST)
        return require(finite, _not_finite("queries"), of=queries)

    def _flatten(self, queries: Any) -> tf.Tensor:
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
        queries = require(fits, f"queries must have shape {expected}; got ", got, of=queries)
        if isinstance(queries, np.ndarray):
            return tf.convert_to_tensor(queries.reshape(-1, self.columns))
        return tf.reshape(queries, [-1, self.columns])


def _read(data: Data) -> tuple[list[np.ndarray], np.dtype]:
    """The checked batches of `data`, each in its narrowest type, and the type that they came in."""
    pieces: list[np.ndarray] = []
    given = set()
    held = 0
    for batch in batches(data, "examples", _INTAKE_ELEMENTS):
        if batch.ndim < 2 or 0 in batch.shape[1:]:
            raise InputError(f"examples must have shape [rows, columns, ...]; got {batch.shape}")
        if pieces and batch.shape[1:] != pieces[0].shape[1:]:
            shapes = f"{pieces[0].shape[1:]} and {batch.shape[1:]}"
            raise InputError(f"examples must all have one shape; got {shapes}")
        given.add(batch.dtype)
        pieces.append(piece := _narrowest(batch))
        if piece.dtype != np.uint8 and not float(np.abs(piece).max()) <= _LARGEST:
            bad = ~(np.abs(piece.reshape(len(piece), -1), dtype=np.float64) <= _LARGEST)
            row = sum(map(len, pieces[:-1])) + bad.any(axis=1).argmax()
            raise InputError(f"{_not_finite('examples')}, but row {row} is not")
        held += piece.nbytes
        if len(pieces) % 16 == 1:
            expected = piece[:1].nbytes * _row_count(data)
            require_memory(max(held, expected), "holding the examples")
    if not held:
        raise InputError("there are no examples")
    return pieces, np.result_type(*given)


def _row_count(data: Data) -> int:
    """The number of rows or, where it is not known before they are read, less."""
    if isinstance(data, tf.data.Dataset):
        return int(data.cardinality())
    return 0 if isinstance(data, Iterator) else len(data)


def _narrowest(batch: np.ndarray) -> np.ndarray:
    for dtype in (np.uint8, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = batch.astype(dtype, copy=False)
        if narrow is batch or np.array_equal(narrow, batch):
            return narrow
    return batch.astype(np.float64, copy=False)


def _declares_pixels(given: np.dtype, shape: tuple[int, ...]) -> bool:
    """uint8 does, and so do other integers in the shape of an image or of a table of pixels."""
    columns = math.prod(shape)
    like_image = len(shape) > 1 or math.isqrt(columns) ** 2 == columns >= _SMALLEST_FLAT_IMAGE
    return given == np.uint8 or (given.kind in "iu" and like_image)


def _as_pixels(queries: tf.Tensor) -> tf.Tensor:
    pixels = tf.cast(tf.clip_by_value(queries, 0, 255), tf.uint8)
    wrong = tf.cast(pixels, queries.dtype) != queries
    first_wrong = tf.reduce_sum(tf.gather_nd(queries, tf.where(wrong)[:1]))
    return require(
        ~tf.reduce_any(wrong),
        "this model takes pixels as whole numbers from 0 to 255, not NaN and not scaled to 0..1 "
        "(multiply those by 255 and round); got ",
        first_wrong,
        of=pixels,
    )


def _not_finite(name: str) -> str:
    return f"{name} must be finite (no NaN or infinity) and at most {_LARGEST} in size"


def _same(sizes: tf.Tensor, expected: list[int]) -> tf.Tensor:
    padded = tf.pad(sizes, [[0, len(expected)]])[: len(expected)]
    return (tf.size(sizes) == len(expected)) & tf.reduce_all(
        padded == tf.constant(expected, tf.int32)
    )
