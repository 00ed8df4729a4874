"""Gives labels the type that the task needs."""

import re
from collections.abc import Sequence

import numpy as np

from tfknn._internal import text
from tfknn.errors import InputError

# A leading zero, as in the postcode 01234, makes a name: as a number it would come back changed.
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,18})")
_MOST_CLASSES = 100
_MOST_NUMBERED_CLASSES = 1000
_MOST_RARE_CLASSES = 20


def from_text(texts: Sequence[str]) -> np.ndarray:
    """Integers if every text spells a different one, else the `cleaned` texts."""
    labels = cleaned(texts)
    names = set(labels.tolist())
    if all(map(_is_integer, names)) and len(set(map(int, names))) == len(names):
        return labels.astype(np.int64)
    return labels


def cleaned(texts: Sequence[str]) -> np.ndarray:
    """Labels as an array in which those that look the same are the same."""
    names = {name: text.clean(name) for name in set(texts)}
    return text.as_text([names[name] for name in texts])


def for_task(labels: np.ndarray, task: str | None, where: str) -> np.ndarray:
    """Classes as int64 or text, [rows]; quantities as float64, [rows] or [rows, targets]."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.dtype.kind not in "biufUO" or labels.ndim > 2:
        raise InputError(
            f"{where}: labels must be numbers or text, one for each example; "
            f"got {labels.dtype} of shape {labels.shape}"
        )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        number = np.argwhere(~np.isfinite(labels))[0, 0]
        raise InputError(f"{where}: the label of example {number} is not finite; fix or drop it")
    return _targets(labels, where) if task == "regress" else _classes(labels, where)


def are_quantities(labels: np.ndarray) -> bool:
    """Whether numbers have fractions, or too many values to be classes."""
    values = np.unique(labels)
    if (values % 1).any():
        return True
    # Classes are usually numbered from 0 or 1 without gaps.
    if len(values) and values[0] in (0, 1) and values[-1] - values[0] < len(values):
        most = min(_MOST_NUMBERED_CLASSES, len(labels) / 2)
    else:
        most = min(_MOST_CLASSES, len(labels) / 10)
    return len(values) > max(_MOST_RARE_CLASSES, most)


def refuse_quantities(labels: np.ndarray, where: str) -> None:
    """Stops at whole numbers, such as prices, that are unlikely to be classes."""
    if not text.is_text(labels) and are_quantities(labels):
        raise InputError(
            f"{where}: the labels have {len(np.unique(labels)):,} values in {len(labels):,} "
            f"examples, from {labels.min()} to {labels.max()}, so they look like quantities; "
            "pass `task=regress`, or `task=classify` if each value is a class"
        )


def refuse_all_unknown(labels: np.ndarray, training: np.ndarray, where: str) -> None:
    """Stops at test classes that are all spelled otherwise than in training, as with `yes.`."""
    found = set(labels.tolist()) if text.is_text(labels) else set()
    if len(found) > 1 and found.isdisjoint(training.tolist()):
        raise InputError(
            f"{where} has labels such as {str(labels[0])!r} and none of the training data's, "
            f"such as {str(training[0])!r}; spell them alike in both"
        )


def task_of(labels: np.ndarray) -> str:
    """The task that `for_task` typed these labels for."""
    return "regress" if labels.dtype.kind == "f" else "classify"


def like(labels: np.ndarray, training: np.ndarray, where: str) -> np.ndarray:
    """Test labels in the type of the training labels, so that the two can be compared."""
    if labels.shape[1:] != training.shape[1:]:
        raise InputError(
            f"{where} has {labels[0].size} targets for each example, "
            f"but the training data has {training[0].size}"
        )
    if text.is_text(training):
        return labels if text.is_text(labels) else text.as_text(labels.astype(str))
    if text.is_text(labels) and (words := [one for one in labels if not _is_integer(one)]):
        raise InputError(
            f"{where} has the label {str(words[0])!r}, but the training labels are integers; "
            "use the same labels in both"
        )
    return labels.astype(training.dtype)


def _is_integer(name: str) -> bool:
    return _INTEGER.fullmatch(name) is not None and abs(int(name)) < 2**63


def _targets(labels: np.ndarray, where: str) -> np.ndarray:
    if text.is_text(labels):
        raise InputError(
            f"{where}: `task=regress` needs numbers as labels; got {str(labels.flat[0])!r}"
        )
    targets = labels.astype(np.float64)
    if labels.dtype.kind in "iu":
        large = labels[np.abs(targets) >= 2**53].tolist()
        if rounded := [value for value in large if float(value) != value]:
            raise InputError(
                f"{where}: the label {rounded[0]} is above 2^53 and would be rounded; "
                "subtract an offset"
            )
    return targets


def _classes(labels: np.ndarray, where: str) -> np.ndarray:
    if labels.ndim == 2:
        raise InputError(
            f"{where} has {labels.shape[1]} labels for each example; give one class each "
            "(not one-hot rows), or pass `task=regress` for several targets"
        )
    if text.is_text(labels):
        return labels
    if labels.dtype.kind == "f" and (odd := labels[labels % 1 != 0]).size:
        raise InputError(
            f"{where}: the label {odd[0]} is not a whole number, so it is no class; "
            "pass `task=regress` to predict quantities"
        )
    if not -(2**63) <= labels.min().item() <= labels.max().item() < 2**63:
        raise InputError(f"{where}: a label is too large for a 64-bit integer; save them as text")
    return labels.astype(np.int64)
