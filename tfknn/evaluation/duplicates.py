"""Groups rows that are equal, or nearly so. Rows are numbered through the training and test set."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


class Groups(NamedTuple):
    """A partition of rows. Groups are numbered in the order of their first rows.

    Attributes:
        of_row: `[rows]` group numbers.
        members: `[rows]` row numbers, group after group.
        starts, sizes: `[groups]`, where each group is in `members`.
    """

    of_row: np.ndarray
    members: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def by_key(cls, keys: np.ndarray) -> Self:
        """The groups of equal `[rows]` keys."""
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        of_row = np.argsort(np.argsort(firsts))[inverse]
        sizes = np.bincount(of_row)
        return cls(of_row, np.argsort(of_row, kind="stable"), np.cumsum(sizes) - sizes, sizes)

    @property
    def firsts(self) -> np.ndarray:
        """Each group's first row."""
        return self.members[self.starts]

    def rows_of(self, group: int | np.integer) -> np.ndarray:
        """One group's rows."""
        return self.members[self.starts[group] :][: self.sizes[group]]

    def expand(self, groups: np.ndarray, count: int) -> np.ndarray:
        """The first `count` rows of each list in `[lists, groups]`, which must have that many."""
        ends = np.minimum(np.cumsum(self.sizes[groups], axis=1), count)
        taken = np.diff(ends, axis=1, prepend=0)
        origins = np.repeat(self.starts[groups] - (ends - taken), taken.ravel())
        return self.members[origins.reshape(-1, count) + np.arange(count)]


def equal_rows(rows: np.ndarray) -> Groups:
    """The groups of equal rows among `[rows, columns]` numbers, found by sorting."""
    rows = rows + rows.dtype.type(0)  # Turns -0.0 into 0.0, as the bytes are compared.
    return Groups.by_key(rows.view(f"V{rows[0].nbytes}")[:, 0])


def exact(equal: Groups, train_size: int) -> Iterator[tuple[np.ndarray, float]]:
    """The rows of each group of equal rows that has a training row, and its distance of 0."""
    for group in np.flatnonzero((equal.sizes > 1) & (equal.firsts < train_size)):
        yield equal.rows_of(group), 0.0


def near(
    equal: Groups, distances: np.ndarray, others: np.ndarray, near_distance: float
) -> Iterator[tuple[np.ndarray, float]]:
    """The connected components of the links that are at most `near_distance` long.

    Args:
        equal: the groups of equal rows.
        distances, others: `[groups, links]`, from each of those groups to others.
        near_distance: the longest link that counts.

    Yields:
        A component's rows, and the farthest that any of them is from its nearest other one.
    """
    count = len(equal.sizes)
    sources, places = np.nonzero(distances <= near_distance)
    targets, lengths = others[sources, places], distances[sources, places]
    links = sparse.coo_array((np.ones(len(sources)), (sources, targets)), (count, count))
    components = Groups.by_key(csgraph.connected_components(links, directed=False)[1][equal.of_row])
    nearest = np.full(count, np.inf)
    for ends in (sources, targets):
        np.minimum.at(nearest, ends, lengths)
    farthest = np.maximum.reduceat(nearest[equal.of_row[components.members]], components.starts)
    for component in np.flatnonzero(np.isfinite(farthest)):
        yield components.rows_of(component), float(farthest[component])
