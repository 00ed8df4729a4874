"""Users' labels, ids and categories as NumPy arrays."""

import numbers
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfknn.errors import InputError

# A NumPy str array gives every item the room of the longest.
_LONGEST_FIXED_WIDTH = 64


def clean(text: str) -> str:
    """Text without differences that cannot be seen: Unicode normal form and the kind of space."""
    visible = text.replace("\N{ZERO WIDTH SPACE}", "").replace("\N{BYTE ORDER MARK}", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def listed(names: Sequence[str]) -> str:
    """Names for a message; of many, the first few and the last."""
    return ", ".join(names if len(names) <= 12 else [*names[:5], "...", names[-1]])


def as_text(values: Any) -> np.ndarray:
    """An array of str or bytes as str: of dtype U if all are short, and else of dtype object."""
    array = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
    if array.dtype.kind == "U" and array.dtype.itemsize <= 4 * _LONGEST_FIXED_WIDTH:
        return array
    items = [x.decode() if isinstance(x, bytes) else x for x in array.ravel().tolist()]
    short = max(map(len, items), default=0) <= _LONGEST_FIXED_WIDTH
    return np.array(items, str if short else object).reshape(array.shape)


def is_text(array: np.ndarray) -> bool:
    """Whether an array holds text rather than numbers."""
    return array.dtype.kind in "UOST"


def to_numpy(values: Any) -> np.ndarray:
    """A tensor's values, with str in place of TensorFlow's bytes."""
    array = np.asarray(values)
    return as_text(array) if array.dtype == object else array


def integers_or_text(given: Any, name: str, advice: str = "") -> np.ndarray:
    """`[rows]` labels or ids as int64 or text. `advice` ends the message about a fraction."""
    # NumPy would turn a list of numbers and words into words.
    values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{name} must have shape [rows], and not be one-hot; got {values.shape}")
    if values.dtype == object:
        items = values.tolist()
        text = bool(items) and isinstance(items[0], str | bytes)
        kind = str | bytes if text else numbers.Real | np.bool_
        if not all(issubclass(found, kind) for found in set(map(type, items))):
            row = next(row for row, item in enumerate(items) if not isinstance(item, kind))
            raise InputError(
                f"{name} must be all integers or all text; row {row} is {items[row]!r}"
            )
        values = values if text else np.array(items)
        if not text and values.dtype == object:
            raise InputError(f"{name} must fit in 64 bits; give larger ones as text")
    if is_text(values):
        try:
            values = as_text(values)
            "".join(values.tolist()).encode()
        except UnicodeError as error:
            raise InputError(f"{name} must be valid UTF-8 text: {error}") from None
        return values
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be 64-bit integers or text; got {values.dtype}")
    if (missing := np.flatnonzero(values != values)).size:
        raise InputError(f"{name} must not be missing, but row {missing[0]} is; leave that row out")
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if (wrong := np.flatnonzero(whole != values)).size:
        raise InputError(
            f"{name} must be integers or text, but row {wrong[0]} is {values[wrong[0]]}{advice}"
        )
    return whole


def check_same_kind(new: np.ndarray, old: np.ndarray, name: str) -> None:
    """Refuses text where there were integers, and integers where there was text."""
    if len(new) and is_text(new) != is_text(old):
        raise InputError(
            f"the model's {name} are like {old[:1].tolist()[0]!r}, and these are like "
            f"{new[:1].tolist()[0]!r}; give both as integers or both as text"
        )


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values, and each value's int32 position among them."""
    if not is_text(values):
        distinct, positions = np.unique(values, return_inverse=True)
        return distinct, positions.astype(np.int32)
    items = values.tolist()  # A dict is many times as fast as sorting all the texts.
    numbers = {item: number for number, item in enumerate(sorted(set(items)))}
    return as_text(list(numbers)), np.fromiter(map(numbers.__getitem__, items), np.int32)


def unify(texts: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """Gives texts that look the same one spelling: that in `known`, or else the first."""
    old = dict.fromkeys([] if known is None else known.tolist())
    items = texts.tolist()
    spellings = {clean(item): item for item in old}
    changes = {
        item: spelling
        for item in dict.fromkeys(items)
        if item not in old and (spelling := spellings.setdefault(clean(item), item)) != item
    }
    return as_text([changes.get(item, item) for item in items]) if changes else texts
