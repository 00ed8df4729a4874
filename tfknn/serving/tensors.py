"""Converts between JSON values and arrays, as TensorFlow Serving spells them."""

import base64
import itertools
import json
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from tfknn.errors import InputError

# Each parsed list costs some 30 times its text. This admits 10,000 images of shape [28, 28, 1].
MAX_CONTAINERS = 10_000_000
MAX_RANK = 16


def parse(body: bytes) -> Any:
    """The value of a JSON text, in which bare NaN and Infinity are numbers."""
    if len(body) > MAX_CONTAINERS and body.count(b"[") + body.count(b"{") > MAX_CONTAINERS:
        raise InputError(f"the JSON has over {MAX_CONTAINERS:,} lists and objects; send flat rows")
    try:
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:
            if b"NaN" not in body and b"Infinity" not in body:
                raise
            return json.loads(body)  # Several times slower, but it knows these words.
    except (ValueError, RecursionError) as error:
        raise InputError(f"JSON Parse error: {error}") from None


def is_base64(value: Any) -> bool:
    """Whether a JSON value is the object that stands for a binary string."""
    return isinstance(value, dict) and value.keys() == {"b64"}


def to_array(value: Any, name: str, dtype: np.dtype, nullable: bool = False) -> np.ndarray:
    """Nested lists as an array. Strings are bytes, in an array of objects.

    If `nullable`, each of null, NaN and "" is a missing value, among numbers and among strings.
    """
    shape = _shape(value, name)
    rows = [value if shape else [value]]
    for size in shape[:-1]:
        _check_lists(rows, size, name)
        rows = list(itertools.chain.from_iterable(rows))
    width = shape[-1] if shape else 1
    _check_lists(rows, width, name)
    if nullable and dtype.kind in "fO":
        missing = "" if dtype.kind == "O" else math.nan
        rows = [[missing if x is None or x == "" or x != x else x for x in row] for row in rows]
    if dtype.kind == "b" and {type(item) for row in rows for item in row} != {bool}:
        raise InputError(f"{name} must hold only true and false, without quotes")
    if dtype.kind == "O":
        strings = [_to_bytes(item, name) for row in rows for item in row]
        return np.array(strings, object).reshape(shape)
    # Packing is several times as fast as np.array, and takes neither "1" nor null for a number.
    try:
        pack = struct.Struct(f"{width}{dtype.char}").pack
        return np.frombuffer(b"".join(itertools.starmap(pack, rows)), dtype).reshape(shape)
    except (struct.error, OverflowError):
        raise InputError(f"{name} must hold only {dtype.name} numbers, without quotes") from None


def from_array(array: np.ndarray, name: str) -> Any:
    """An output in a form that orjson writes: the array itself if it can, else nested lists."""
    convert: Callable[[Any], Any]
    if array.dtype.kind == "O":
        convert = _to_base64 if name.endswith("_bytes") else _to_text
    elif array.dtype.kind == "f" and not np.isfinite(array).all():
        convert = _to_bare_number
    else:
        return array if array.ndim else array[()]
    return np.asarray(np.frompyfunc(convert, 1, 1)(array)).tolist()


def _shape(value: Any, name: str) -> tuple[int, ...]:
    """The shape that the first element at each depth promises."""
    shape: list[int] = []
    while isinstance(value, list):
        if not value:
            raise InputError(f"{name} holds an empty list; send at least one example")
        if len(shape) == MAX_RANK:
            raise InputError(f"{name} is nested more than {MAX_RANK} lists deep")
        shape.append(len(value))
        value = value[0]
    return tuple(shape)


def _check_lists(rows: list[Any], size: int, name: str) -> None:
    if set(map(type, rows)) != {list} or set(map(len, rows)) != {size}:
        raise InputError(f"{name} is ragged: each list beside the first must hold {size} values")


def _to_bytes(item: Any, name: str) -> bytes:
    try:
        return base64.b64decode(item["b64"], validate=True) if is_base64(item) else item.encode()
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f'{name} must hold strings, in quotes, or {{"b64": ...}} with valid base64'
        ) from None


def _to_text(item: bytes) -> str:
    return item.decode(errors="replace")


def _to_base64(item: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(item).decode()}


def _to_bare_number(item: float) -> orjson.Fragment:
    return orjson.Fragment(json.dumps(item))
