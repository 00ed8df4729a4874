"""Ranks rows by how much their neighbours disagree with their labels."""

from typing import NamedTuple

import numpy as np

from tfknn._internal import text


class Ranking(NamedTuple):
    """The rows with any disagreement, most first.

    Attributes:
        order: their positions among the rows that were judged.
        disagreement, suggested: for each of the rows that were judged.
    """

    order: np.ndarray
    disagreement: np.ndarray
    suggested: np.ndarray


def by_classes(labels: np.ndarray, train_labels: np.ndarray, neighbors: np.ndarray) -> Ranking:
    """Disagreement is the share of the `[rows, k]` neighbours that have another label.

    The most common such label is suggested. Of equal rows, that with more votes for it is first.
    """
    classes, numbers = text.factorize(np.concatenate([labels, train_labels]))
    own, theirs = numbers[: len(labels), None], numbers[len(labels) :][neighbors]
    rows = np.arange(len(labels))
    pairs = rows[:, None] * len(classes) + theirs
    _, inverse, counts = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    votes = counts[inverse].reshape(theirs.shape) * (theirs != own)
    disagreement = np.mean(theirs != own, axis=1)
    order = np.lexsort((-votes.max(axis=1), -disagreement))[: np.count_nonzero(disagreement)]
    return Ranking(order, disagreement, classes[theirs[rows, votes.argmax(axis=1)]])


def by_targets(targets: np.ndarray, train_targets: np.ndarray, neighbors: np.ndarray) -> Ranking:
    """Disagreement is the gap to the neighbours' median, in standard deviations of the target.

    That median is suggested. Unlike a mean, it keeps one wild value from accusing those near it.
    """
    suggested = np.median(train_targets[neighbors], axis=1)
    spread = np.std(train_targets, axis=0)
    gaps = np.abs(targets - suggested) / np.where(spread > 0, spread, 1)
    disagreement = gaps.reshape(len(gaps), -1).max(axis=1)
    order = np.argsort(-disagreement, kind="stable")[: np.count_nonzero(disagreement)]
    return Ranking(order, disagreement, suggested)
