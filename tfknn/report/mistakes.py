"""Ranks the wrong predictions, and explains the worst by their neighbours."""

import collections
from typing import Any, NamedTuple

import numpy as np

from tfknn._internal import readable
from tfknn.evaluation import Classification, Score, Trial
from tfknn.report.examples import Example, Rows, Viewer

_EXPLAINED = 18
_LISTED = 1000
_NEIGHBORS = 5


class Vote(NamedTuple):
    """One class's part in a vote: its voters, and its share of their weight."""

    name: str
    voters: int
    share: float
    is_true: bool


class Mistake(NamedTuple):
    """One wrong prediction.

    Attributes:
        name: the example's id.
        values: the true and the predicted class, or those values of each target.
        unknown: whether no training example is within `max_distance`.
        examples: the example and then, if it is explained, its nearest neighbours. A picture
            that is only listed is left out.
        tally: all the votes of a classifier, the winner first, if it is explained.
    """

    name: str
    values: list[tuple[str, str]]
    unknown: bool
    examples: list[Example]
    tally: list[Vote]


class Mistakes(NamedTuple):
    """The worst of `total` mistakes, and then the next, which are only listed."""

    total: int
    explained: list[Mistake]
    listed: list[Mistake]


def worst(
    trial: Trial, score: Score, k: int, viewer: Viewer, scored: Rows, training: Rows
) -> Mistakes:
    """A classifier's most confident mistakes, or a regressor's largest misses."""
    labels, known = trial.model.labels, score.known
    distances, indices = (part[:, :k] for part in trial.neighbors)
    weights = trial.weights[trial.model.weights][:, :k]
    if isinstance(score, Classification):
        wrong = np.flatnonzero(score.truth != score.predictions)
        won = labels[indices[wrong]] == score.predictions[wrong, None]
        shares = np.sum(weights[wrong] * won, axis=1) / weights[wrong].sum(axis=1)
        ranked = wrong[np.lexsort((distances[wrong, 0], -shares.round(9)))]
    else:
        ranked = _largest_misses(score)

    def mistake(row: int, examples: list[Example]) -> Mistake:
        truth, prediction, tally = score.truth[row], score.predictions[row], []
        if isinstance(score, Classification):
            values = [(viewer.labels(truth)[0], viewer.labels(prediction)[0])]
            if examples[1:]:
                tally = _tally(labels[indices[row]], weights[row], truth, prediction, viewer)
        else:
            values = list(map(_told_apart, np.ravel(truth), np.ravel(prediction)))
        unknown = known is not None and not known[row]
        return Mistake(scored.name(row), values, unknown, examples, tally)

    first, explained = ranked[:_EXPLAINED], []
    for row, example in zip(first, viewer.show(scored, first, score.truth[first]), strict=True):
        near = indices[row, :_NEIGHBORS]
        neighbors = viewer.show(training, near, labels[near], distances[row, :_NEIGHBORS])
        explained.append(mistake(row, [example, *neighbors]))
    rest = ranked[_EXPLAINED:_LISTED]
    shown = [] if viewer.shows_pictures else viewer.show(scored, rest, score.truth[rest])
    listed = [mistake(row, shown[place : place + 1]) for place, row in enumerate(rest)]
    return Mistakes(len(ranked), explained, listed)


def _largest_misses(score: Score) -> np.ndarray:
    """Ranks in standard deviations, so that a target in large units does not hide the others."""
    truth, predictions = (a.reshape(score.total, -1) for a in (score.truth, score.predictions))
    # A mean of equal values may differ from them by rounding.
    errors = np.abs(predictions - truth) * ~np.isclose(predictions, truth, rtol=1e-14, atol=0)
    spread = truth.std(axis=0)
    misses = np.sum(errors / np.where(spread > 0, spread, 1), axis=1)
    return np.argsort(-misses, kind="stable")[: np.count_nonzero(misses)]


def _told_apart(truth: float, prediction: float) -> tuple[str, str]:
    digits = min(readable.digits_apart(truth, prediction), 15)
    return readable.number(truth, max(digits, 7)), readable.number(prediction, digits)


def _tally(
    voters: np.ndarray, weights: np.ndarray, truth: Any, prediction: Any, viewer: Viewer
) -> list[Vote]:
    totals: dict[Any, float] = collections.defaultdict(float)
    for label, weight in zip(voters.tolist(), weights.tolist(), strict=True):
        totals[label] += weight
    counts, whole = collections.Counter(voters.tolist()), sum(totals.values())
    order = sorted(totals, key=lambda label: (label != prediction, -totals[label]))
    return [Vote(viewer.labels(n)[0], counts[n], totals[n] / whole, n == truth) for n in order]
