"""Refuses numbers that cannot be ranked exactly, and holds the rest in types that lose nothing."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError

# Squares of larger values could overflow float64.
_LARGEST = 1e150
# Differences of smaller values could be subnormal, and TensorFlow takes those for zero.
SMALLEST = 1e-290
_LARGEST_INTEGER = 2**53
_TOO_LONG = (
    "whole numbers must be below 2^53 in size, or float64 would round them; subtract a common "
    "offset, or convert them to floats if rounding does no harm"
)
_LEAST_NORMAL_FLOAT32 = float(np.finfo(np.float32).tiny)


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


def check(batch: np.ndarray, name: str, first_row: int = 0) -> None:
    """Refuses `[rows, ...]` numbers that float64 would change, or cannot take differences of."""

    def refuse(bad: np.ndarray, rule: str) -> None:
        if bad.any():
            row = first_row + bad.reshape(len(batch), -1).any(axis=1).argmax()
            raise InputError(f"{rule}; see row {row} of the {name}")

    if not batch.size or (batch.dtype.kind != "f" and batch.itemsize < 8):
        return
    low, high = float(batch.min()), float(batch.max())
    if batch.dtype.kind != "f":
        if max(-low, high) >= _LARGEST_INTEGER:
            refuse(np.abs(batch.astype(np.float64)) >= _LARGEST_INTEGER, _TOO_LONG)
        return
    if not -_LARGEST <= low <= high <= _LARGEST:
        refuse(~(np.abs(batch) <= np.float64(_LARGEST)), _not_finite(name))
    if batch.itemsize >= 8:
        refuse(_nearer_zero(batch, SMALLEST), _too_small(name, SMALLEST))
    if batch.itemsize > 8:
        refuse(batch.astype(np.float64) != batch, "float64 would round these; convert them first")


def checked_in_graph(queries: tf.Tensor) -> tf.Tensor:
    """As `check`, while a graph is traced. Gives the queries in float64."""
    wide = tf.cast(queries, tf.float64)
    if queries.dtype.is_integer:
        return require(tf.reduce_all(tf.abs(wide) < _LARGEST_INTEGER), _TOO_LONG, of=wide)
    wide = require(tf.reduce_all(tf.abs(wide) <= _LARGEST), _not_finite("queries"), of=wide)
    if queries.dtype != tf.float32:
        return require_no_smaller(wide, SMALLEST, "queries")
    # The cast takes subnormal numbers for zero, so those are read from their bits.
    bits = tf.bitcast(queries, tf.int32)
    steps = tf.cast(tf.bitwise.bitwise_and(bits, 2**23 - 1) * tf.sign(bits), tf.float64)
    return tf.where(tf.abs(wide) < _LEAST_NORMAL_FLOAT32, steps * 2.0**-149, wide)


def require_no_smaller(rows: tf.Tensor, smallest: float, name: str) -> tf.Tensor:
    """Gives back `rows`, unless a value other than 0 is nearer to zero than `smallest`."""
    if rows.dtype != tf.float64:
        return rows
    sizes = tf.bitwise.bitwise_and(tf.bitcast(rows, tf.int64), tf.int64.max)
    tiny = (sizes > 0) & (sizes < np.float64(smallest).view(np.int64))
    return require(~tf.reduce_any(tiny), _too_small(name, smallest), of=rows)


def narrowest(batch: np.ndarray) -> np.ndarray:
    """Checked numbers as uint8, float32 or float64: the first that TensorFlow reads unchanged."""
    if (narrow := exactly(batch, np.uint8)) is not None:
        return narrow
    narrow = exactly(batch, np.float32)
    if narrow is None or _nearer_zero(narrow, _LEAST_NORMAL_FLOAT32).any():
        return batch.astype(np.float64, copy=False)
    return narrow


def exactly(batch: np.ndarray, dtype: type) -> np.ndarray | None:
    """`batch` in another type; None if that would change a value."""
    if batch.dtype == dtype:
        return batch
    with np.errstate(invalid="ignore", over="ignore", under="ignore"):
        if not np.array_equal(batch[:1].astype(dtype), batch[:1]):  # This mostly settles it.
            return None
        converted: np.ndarray = batch.astype(dtype)
    return converted if np.array_equal(converted, batch) else None


def as_pixels(queries: tf.Tensor) -> tf.Tensor:
    """Queries as uint8. They must be whole numbers from 0 to 255."""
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


def _too_small(name: str, smallest: float) -> str:
    return f"{name} must be 0 or at least {smallest} in size; scale them up, or round them to 0"


def _nearer_zero(batch: np.ndarray, smallest: float) -> np.ndarray:
    return (batch < smallest) & (batch > -smallest) & (batch != 0)
