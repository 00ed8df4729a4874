"""The error against k, and what a sweep made of it."""

from typing import NamedTuple

from tfknn.evaluation import Classification, Score, Sweep, SweepResult, Trial
from tfknn.report import charts


class Line(NamedTuple):
    """One weighting's error for each k, from 1. A weighting has one `colour` on both sets."""

    weights: str
    colour: int
    leave_one_out: bool
    chose_k: bool
    heights: list[float]


class Curves(NamedTuple):
    """The lines and their axes."""

    lines: list[Line]
    x: charts.Axis
    y: charts.Axis


class Choice(NamedTuple):
    """A sweep's best result, other weightings' better ones, and whether a larger k is untried."""

    best: SweepResult
    better: list[SweepResult]
    at_the_end: bool


def curves(trial: Trial, sweep: Sweep | None) -> Curves:
    """A line for each weighting of the trial, and of the sweep's leave-one-out."""
    own = trial.model.weights
    names = sorted(trial.predictions, key=lambda name: name != own)
    lines = [
        Line(
            name,
            colour,
            leave_one_out=shown.rows is not None,
            chose_k=sweep is not None and shown is sweep.validation and name == own,
            heights=[_height(shown.score(k, name)) for k in trial.ks],
        )
        for shown in dict.fromkeys([sweep.validation if sweep else trial, trial])
        for colour, name in enumerate(names)
    ]
    heights = [line.heights for line in lines]
    return Curves(lines, charts.axis(trial.ks, least_step=1), charts.axis(heights))


def choice(sweep: Sweep) -> Choice:
    """How the sweep's k compares with what else it tried."""
    best = sweep.best(sweep.weights)
    others = sorted(map(sweep.best, sweep.by_weights), key=lambda other: other.validation.loss)
    better = [other for other in others if other.validation.loss < best.validation.loss]
    largest_k = sweep.validation.model.index.size - 1
    return Choice(best, better, best.k == len(sweep.results) < largest_k)


def _height(score: Score) -> float:
    return 100 * score.error_rate if isinstance(score, Classification) else score.rmse
