"""What an audit finds."""

import dataclasses
from typing import Any, NamedTuple

from tfknn._internal.examples import Examples
from tfknn.model import Model


class Duplicates(NamedTuple):
    """A group of rows that are equal, or nearly so. One at least is a training row.

    Attributes:
        exact: whether all are equal.
        distance: the farthest that any row is from its nearest unequal one in the group.
        conflicting: whether their labels differ.
        rows, ids, labels: of the training rows.
        test_rows, test_ids, test_labels: of the test rows.
    """

    exact: bool
    distance: float
    conflicting: bool
    rows: list[int]
    ids: list[Any]
    labels: list[Any]
    test_rows: list[int]
    test_ids: list[Any]
    test_labels: list[Any]


class Suspect(NamedTuple):
    """A row whose neighbours disagree with its label.

    Attributes:
        row, id, label: its own.
        suggested: the neighbours' most common other label, or the median of their targets.
        disagreement: the share of them with another label, or the gap to that median in standard
            deviations of the target.
        neighbor_rows, neighbor_ids: those training rows, nearest first.
    """

    row: int
    id: Any
    label: Any
    suggested: Any
    disagreement: float
    neighbor_rows: list[int]
    neighbor_ids: list[Any]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The outcome of `audit`.

    Attributes:
        duplicates: the exact groups, then the near ones. Of each, those with test rows come
            first, and then the conflicting ones.
        suspects, test_suspects: training rows and test rows, the most suspect first. The
            latter is None without a test set that has labels.
        near_distance: the distance up to which rows are near duplicates.
        typical_distance: the median distance from a training row to its nearest unequal one.
        k: how many neighbours judged each label.
        model: the model whose distances these are.
        examples: the training rows and then the test rows, as numbers.
    """

    duplicates: list[Duplicates]
    suspects: list[Suspect]
    test_suspects: list[Suspect] | None
    near_distance: float
    typical_distance: float
    k: int
    model: Model
    examples: Examples

    def counts(self, exact: bool) -> dict[str, int]:
        """How many exact or near groups there are, how many conflict, and the rows in them."""
        groups = [group for group in self.duplicates if group.exact == exact]
        return {
            "groups": len(groups),
            "conflicting": sum(group.conflicting for group in groups),
            "train_rows": sum(len(group.rows) for group in groups),
            "test_rows": sum(len(group.test_rows) for group in groups),
        }

    def __repr__(self) -> str:
        return f"Audit({len(self.duplicates):,} duplicates, {len(self.suspects):,} suspects)"
