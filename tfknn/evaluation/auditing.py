"""Finds duplicates and likely wrong labels, from one search of the distinct rows."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfknn._internal import text
from tfknn._internal.batches import Data, holds_pairs, labelled_batches
from tfknn._internal.examples import Examples
from tfknn._internal.memory import require_memory
from tfknn.config import whole_number
from tfknn.errors import InputError
from tfknn.evaluation import duplicates, leave_one_out, suspects, trials
from tfknn.evaluation.duplicates import Groups
from tfknn.evaluation.findings import Audit, Duplicates, Suspect
from tfknn.evaluation.trials import Progress
from tfknn.features.pipeline import steps_using_labels
from tfknn.model import Classifier, Model, inputs
from tfknn.model.base import check_label_count

_DEFAULT_K = 10
_NEAR_SHARE = 0.2  # Of the typical distance to the nearest unequal row.
_SUSPECT_SHARE = 0.05
_FEWEST_SUSPECTS = 20
_BYTES_PER_NEIGHBOR = 100


class _Part(NamedTuple):
    """The ids and labels of the training set or the test set. A test set may have no labels."""

    ids: np.ndarray
    labels: np.ndarray | None

    def describe(self, rows: np.ndarray) -> tuple[list[int], list[Any], list[Any]]:
        labels = [] if self.labels is None else self.labels[rows].tolist()
        return rows.tolist(), self.ids[rows].tolist(), labels


def audit(
    model: Model,
    examples: Data = None,
    labels: Data = None,
    *,
    ids: Any = None,
    k: int | None = None,
    near_distance: float | None = None,
    max_suspects: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Lists duplicates, and the rows whose neighbours most disagree with their labels.

    >>> rows = [[0.0], [1.0], [2.0], [3.0], [8.0], [9.0], [9.0]]
    >>> found = audit(Classifier(rows, [0, 1, 0, 0, 1, 1, 1], ids=list("abcdefg")), k=2)
    >>> found.duplicates[0].ids, found.suspects[0].id
    (['f', 'g'], 'b')

    Args:
        model: gives the training set, and the distance. Cosine stands in for `dot`.
        examples, labels, ids: a test set, which is compared with the training set.
        k: how many neighbours judge a label. By default 10.
        near_distance: rows at most this far apart are near duplicates. By default, a fifth of the
            median distance from a training row to its nearest unequal one.
        max_suspects: how many to list. By default 5% of the rows, and at least 20.
        progress: is told how many more rows have been searched.

    Returns:
        The `duplicates` and the `suspects`.

    Raises:
        InputError: if an option is out of range, or the test set does not fit the model.
    """
    size = model.examples.count
    k = _checked_k(k, size, near_distance, max_suspects)
    if model.metric == "dot":  # A row need not be nearest to itself.
        model = model.replace(config=dataclasses.replace(model.config, metric="cosine"), index=None)
    everything, test = _with_test_set(model, examples, labels, ids)
    train = _Part(model.ids, model.labels)
    require_memory(everything.count * k * _BYTES_PER_NEIGHBOR, "an audit", "use a smaller `k`")

    # Each set of equal rows is searched once, and is one row to find, however large it is.
    equal = duplicates.equal_rows(everything.array())
    copies, firsts = Groups.by_key(equal.of_row[:size]), equal.firsts
    distinct = leave_one_out.subset(model, copies.firsts)
    distances, others = _search(distinct, everything, firsts, k, progress)
    nearest = distances[firsts < size, 0]
    typical = float(np.median(nearest)) if len(nearest) > 1 else 0.0
    if near_distance is None:
        near_distance = float(f"{_NEAR_SHARE * typical:.3g}")
    groups = [
        *_describe(duplicates.exact(equal, size), True, train, test),
        *_describe(duplicates.near(equal, distances, others, near_distance), False, train, test),
    ]

    if steps_using_labels(model.config) and len(nearest) > 1:  # They have learnt the wrong ones.
        order, searches = leave_one_out.search(
            distinct, np.arange(len(nearest)), _width(distinct, k)
        )
        others[: len(nearest), : _width(distinct, k)] = _joined(searches, None)[1][order]
    neighbors = _neighbor_rows(copies, equal.of_row, others, k)
    trained = _suspects(model, train, neighbors[:size], max_suspects)
    tested = None if test.labels is None else _suspects(model, test, neighbors[size:], max_suspects)
    return Audit(groups, trained, tested, near_distance, typical, k, model, everything)


def _checked_k(k: Any, size: int, near_distance: Any, max_suspects: Any) -> int:
    if max_suspects is not None:
        whole_number(1)("max_suspects", max_suspects)
    if near_distance is not None and not (
        isinstance(near_distance, numbers.Real) and 0 <= float(near_distance) < math.inf
    ):
        raise InputError(f"`near_distance` must be a number, 0 or more; got {near_distance!r}")
    k = max(min(_DEFAULT_K, size - 1), 1) if k is None else whole_number(1)("k", k)
    leave_one_out.check_k(k, size)
    return k


def _with_test_set(model: Model, examples: Data, labels: Data, ids: Any) -> tuple[Examples, _Part]:
    """The training rows and then the test rows, and the test set's ids and labels."""
    if examples is None:
        if labels is not None or ids is not None:
            raise InputError("labels or ids were given without their examples")
        return model.examples, _Part(np.arange(0), None)
    labelled = labels is not None or holds_pairs(examples)
    examples, batches = labelled_batches(examples, labels) if labelled else (examples, [])
    both = model.examples.joined(inputs.encode(examples, model.table, model.metadata.columns))
    count = both.count - model.examples.count
    if labelled:
        check_label_count(labels := model.labels_like(batches), count)
    ids = np.arange(count) if ids is None else text.integers_or_text(ids, "ids")
    if len(ids) != count:
        raise InputError(f"there are {count} examples but {len(ids)} ids")
    return both, _Part(ids, labels if count else None)


def _width(distinct: Model, k: int) -> int:
    return min(k, distinct.index.size - 1)


def _search(
    distinct: Model, everything: Examples, firsts: np.ndarray, k: int, progress: Progress | None
) -> tuple[np.ndarray, np.ndarray]:
    """From each distinct row to the nearest other distinct training rows.

    Where there are too few of those, the last column is left infinitely far.
    """
    size = distinct.index.size
    distances = np.full((len(firsts), min(k, size)), np.inf)
    others = np.zeros(distances.shape, np.int32)
    if width := _width(distinct, k):
        searches = leave_one_out.search_as_fitted(distinct, np.arange(size), width)
        distances[:size, :width], others[:size, :width] = _joined(searches, progress)
    if len(unseen := firsts[size:]):
        queries = Examples(everything.chunks(unseen), False)
        searches = trials.search(distinct, queries, queries.count, min(k, size))
        distances[size:], others[size:] = _joined(searches, progress)
    if progress:
        progress(everything.count - len(firsts) + (size == 1))
    return distances, others


def _joined(
    searches: Iterable[leave_one_out.Search], progress: Progress | None
) -> list[np.ndarray]:
    found = []
    for _, points, neighbors in searches:
        found.append(neighbors)
        if progress:
            progress(len(points))
    return [np.concatenate(parts) for parts in zip(*found, strict=True)]


def _neighbor_rows(copies: Groups, of_row: np.ndarray, others: np.ndarray, k: int) -> np.ndarray:
    """Each row's k nearest training rows but itself: its copies, and then those of `others`."""
    distinct, size = len(copies.sizes), len(copies.of_row)
    with_itself = copies.expand(np.column_stack([np.arange(distinct), others[:distinct]]), k + 1)
    lists = np.concatenate([with_itself[:, :k], copies.expand(others[distinct:], k)])[of_row]
    lists[:size] = leave_one_out.without_itself(np.arange(size), with_itself[copies.of_row])[0]
    return lists


def _describe(
    found: Iterator[tuple[np.ndarray, float]], exact: bool, train: _Part, test: _Part
) -> list[Duplicates]:
    groups, size = [], len(train.ids)
    for rows, distance in found:
        split = rows.searchsorted(size)
        trained, tested = train.describe(rows[:split]), test.describe(rows[split:] - size)
        labels = trained[2] + tested[2]
        conflicting = labels.count(labels[0]) < len(labels)
        groups.append(Duplicates(exact, distance, conflicting, *trained, *tested))
    return sorted(
        groups, key=lambda group: (not group.test_rows, not group.conflicting, group.distance)
    )


def _suspects(model: Model, part: _Part, neighbors: np.ndarray, most: int | None) -> list[Suspect]:
    assert part.labels is not None
    rank = suspects.by_classes if isinstance(model, Classifier) else suspects.by_targets
    order, disagreement, suggested = rank(part.labels, model.labels, neighbors)
    rows = order[: most or max(math.ceil(_SUSPECT_SHARE * len(neighbors)), _FEWEST_SUSPECTS)]
    columns = (suggested[rows], disagreement[rows], neighbors[rows], model.ids[neighbors[rows]])
    listed = (*part.describe(rows), *(column.tolist() for column in columns))
    return [Suspect(*each) for each in zip(*listed, strict=True)]
