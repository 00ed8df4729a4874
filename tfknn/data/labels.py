"""Gives labels the type that the task needs."""

import re

import numpy as np

from tfknn.errors import InputError

# A leading zero, as in the postcode 01234, makes a name: as a number it would come back changed.
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,18})")


def from_text(texts: np.ndarray) -> np.ndarray:
    """Integers if every text spells a different one, else the texts themselves."""
    names, places = np.unique(texts, return_inverse=True)
    if all(map(_is_integer, names)) and len(set(map(int, names))) == len(names):
        return names.astype(np.int64)[places]
    return texts


def for_task(labels: np.ndarray, task: str | None, where: str) -> np.ndarray:
    """Classes as int64 or str, [rows]; regression targets as float64, [rows] or [rows, targets]."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.dtype.kind == "S":
        labels = np.strings.decode(labels, "utf-8", "replace")
    if labels.dtype.kind not in "biufU" or labels.ndim > 2:
        raise InputError(
            f"{where}: labels must be numbers or text, one for each example; "
            f"got {labels.dtype} of shape {labels.shape}"
        )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        number = np.argwhere(~np.isfinite(labels))[0, 0]
        raise InputError(f"{where}: the label of example {number} is not finite; mend or drop it")
    return _targets(labels, where) if task == "regress" else _classes(labels, where)


def like(labels: np.ndarray, training: np.ndarray, where: str) -> np.ndarray:
    """Test labels in the type of the training labels, so that the two can be compared."""
    if labels.shape[1:] != training.shape[1:]:
        raise InputError(
            f"{where} has {labels[0].size} targets for each example, "
            f"but the training data has {training[0].size}"
        )
    if training.dtype.kind == "U":
        return labels.astype(str)
    if labels.dtype.kind == "U" and (words := [one for one in labels if not _is_integer(one)]):
        raise InputError(
            f"{where} has the label {str(words[0])!r}, but the training labels are integers; "
            "use the same labels in both"
        )
    return labels.astype(training.dtype)


def _is_integer(text: str) -> bool:
    return _INTEGER.fullmatch(text) is not None and abs(int(text)) < 2**63


def _targets(labels: np.ndarray, where: str) -> np.ndarray:
    if labels.dtype.kind == "U":
        raise InputError(
            f"{where}: --task=regress needs numbers as labels; got {str(labels.flat[0])!r}"
        )
    return labels.astype(np.float64)


def _classes(labels: np.ndarray, where: str) -> np.ndarray:
    if labels.ndim == 2:
        raise InputError(
            f"{where} has {labels.shape[1]} labels for each example; give one class each "
            "(not one-hot rows), or pass --task=regress for several targets"
        )
    if labels.dtype.kind == "U":
        return labels
    if labels.dtype.kind == "f" and (odd := labels[labels % 1 != 0]).size:
        raise InputError(
            f"{where}: the label {odd[0]} is not a whole number, so it is no class; "
            "pass --task=regress to predict quantities"
        )
    if not -(2**63) <= labels.min().item() <= labels.max().item() < 2**63:
        raise InputError(f"{where}: a label is too large for a 64-bit integer; save them as text")
    return labels.astype(np.int64)
