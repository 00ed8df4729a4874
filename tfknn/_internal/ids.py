"""The identities of the examples, which outlast their row numbers."""

import collections
import dataclasses
from typing import Any, Self

import numpy as np

from tfknn._internal import text
from tfknn.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Ids:
    """One distinct id for each row.

    Attributes:
        values: `[rows]` integers or text.
        given: whether they say more than the row numbers do.
        next_number: the id of the next row that is added without one. No id is used twice.
    """

    values: np.ndarray
    given: bool
    next_number: int

    @classmethod
    def of(cls, ids: Any, count: int) -> Self:
        """The checked ids of `count` rows; their row numbers if `ids` is None."""
        if ids is None:
            return cls(np.arange(count, dtype=np.int64), False, count)
        values = _checked(ids, count)
        return cls(values, True, _past(values, count))

    def extended(self, ids: Any, count: int) -> Self:
        """These ids and those of `count` new rows, which are numbered on if `ids` is None."""
        if ids is None:
            new = np.arange(self.next_number, self.next_number + count)
            new = new.astype(str) if text.is_text(self.values) else new
        else:
            new = _checked(ids, count)
            text.check_same_kind(new, self.values, "ids")
        if taken := set(new.tolist()).intersection(self.values.tolist()):
            raise InputError(
                f"the id {min(taken)!r} is already in use; remove it first, or give other ids"
            )
        values = np.concatenate([self.values, new]) if count else self.values
        return type(self)(
            values, self.given or ids is not None, _past(new, self.next_number + count)
        )

    def rows_of(self, ids: Any) -> np.ndarray:
        """The ascending row numbers of some ids, or of one. Each must exist."""
        listed = [ids] if np.isscalar(ids) else list(ids) if isinstance(ids, set) else ids
        wanted = _read(listed)
        text.check_same_kind(wanted, self.values, "ids")
        distinct = set(wanted.tolist())
        found = np.fromiter(map(distinct.__contains__, self.values.tolist()), bool)
        if missing := distinct.difference(self.values[found].tolist()):
            raise InputError(f"no example has the id {min(missing)!r}; nothing was removed")
        return np.flatnonzero(found)

    def without(self, rows: np.ndarray) -> Self:
        """The ids that are left when these rows are removed. One at least must be."""
        if len(rows) == len(self.values):
            raise InputError("that would remove every example")
        values = np.delete(self.values, rows)
        return type(self)(values, self.given or len(rows) > 0, self.next_number)


def _read(ids: Any) -> np.ndarray:
    first = np.asarray(ids[:1] if isinstance(ids, list | tuple) else ids)
    if first.dtype == bool:
        raise InputError("ids must not be truth values; for a mask, give `model.ids[mask]`")
    return text.integers_or_text(ids, "ids")


def _checked(ids: Any, count: int) -> np.ndarray:
    values = np.array(_read(ids))
    if len(values) != count:
        raise InputError(f"there are {count} examples but {len(values)} ids")
    items = values.tolist()
    if len(set(items)) < count:
        repeated, times = collections.Counter(items).most_common(1)[0]
        raise InputError(f"ids must be distinct, but {repeated!r} is there {times} times")
    return values


def _past(values: np.ndarray, least: int) -> int:
    """A number above all the ids that are numbers, and at least `least`."""
    if text.is_text(values):
        numbered = (int(id_) for id_ in values.tolist() if id_.isdecimal() and len(id_) < 19)
        return max(least, max(numbered, default=-1) + 1)
    return max(least, int(values.max(initial=-1)) + 1)
