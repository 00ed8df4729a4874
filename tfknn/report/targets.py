"""A regression, target by target."""

import math
from typing import NamedTuple

import numpy as np

from tfknn.evaluation import Regression
from tfknn.report import charts

_MOST_POINTS = 2000
_MOST_POINTS_OF_ALL = 12_000
_FEWEST_POINTS = 100


class Target(NamedTuple):
    """One target's score, and its plot: true and predicted values, on one axis for both."""

    name: str
    score: Regression
    points: list[list[float]]
    axis: charts.Axis


def by_target(score: Regression, names: list[str]) -> list[Target]:
    """Each target's figures and plot. Of many examples, a random sample is plotted."""
    most = np.clip(math.ceil(_MOST_POINTS_OF_ALL / len(names)), _FEWEST_POINTS, _MOST_POINTS)
    plotted = np.random.default_rng(0).permutation(score.total)[:most]
    truth, predictions = (a.reshape(score.total, -1).T for a in (score.truth, score.predictions))
    targets = []
    for name, true, predicted in zip(names, truth, predictions, strict=True):
        points = np.stack([true[plotted], predicted[plotted]], axis=1)
        targets.append(
            Target(name, Regression(true, predicted), points.tolist(), charts.axis(points))
        )
    return targets
