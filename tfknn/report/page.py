"""Gathers what the report shows, and fills in its template."""

import base64
import dataclasses
from collections.abc import Callable
from typing import Any

import jinja2
import numpy as np

from tfknn import pictures
from tfknn._internal.pixels import image_shape
from tfknn.evaluation import Classification, Regression, Score, Sweep, Trial
from tfknn.model import Classifier
from tfknn.report import charts

_MISTAKES = 18
_NEIGHBORS = 5
_MATRIX_CLASSES = 26
_LISTED_CLASSES = 200
_SCATTER_POINTS = 1500


@dataclasses.dataclass(frozen=True)
class Run:
    """Where a trial came from.

    Attributes:
        title: the data set's name.
        facts: the settings, as names and values.
        command: the shell command that repeats the run.
        numbers, train_numbers: the file numbers of the scored and of the training examples.
        read: gives the scored examples at some positions.
    """

    title: str
    facts: list[tuple[str, str]]
    command: str
    numbers: np.ndarray
    train_numbers: np.ndarray
    read: Callable[[np.ndarray], np.ndarray]


def render(run: Run, trial: Trial, k: int, sweep: Sweep | None = None) -> str:
    """The page for a trial at one k. A sweep adds its leave-one-out curves."""
    model, score = trial.model, trial.score(k, trial.model.weights)
    parts: dict[str, Any] = {"curve": _curve(trial, sweep)}
    if isinstance(score, Regression):
        parts["scatter"] = _scatter(score)
        misses = np.abs(score.predictions - score.truth).reshape(score.total, -1).sum(axis=1)
        worst = np.argsort(-misses, kind="stable")[: min(_MISTAKES, np.count_nonzero(misses))]
        parts["mistakes"] = _gallery(run, trial, score, k, worst, _as_quantity)
    elif isinstance(model, Classifier):
        name = model.class_name
        shares = _vote_shares(trial, score, k)
        nearest = np.asarray(trial.neighbors.distances)[:, 0]
        ranked = np.lexsort((nearest, -shares.round(9)))
        worst = ranked[(score.truth != score.predictions)[ranked]][:_MISTAKES]
        parts["mistakes"] = _gallery(run, trial, score, k, worst, name)
        parts |= {"shares": shares[worst], "name": name, **_classes(score)}
    loader = jinja2.PackageLoader("tfknn.report", ".")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template("report.html").render(
        run=run,
        score=score,
        k=k,
        chosen=sweep is not None,
        own=trial.rows is not None,
        charts=charts,
        **parts,
    )


def _curve(trial: Trial, sweep: Sweep | None) -> dict[str, Any]:
    def height(score: Score) -> float:
        return 100 * score.error_rate if isinstance(score, Classification) else score.rmse

    ks = range(1, trial.neighbors.indices.shape[1] + 1)
    lines: list[dict[str, Any]] = [
        {
            "weights": weights,
            "own": shown.rows is not None,
            "values": [height(shown.score(k, weights)) for k in ks],
        }
        for shown in dict.fromkeys([trial, sweep.validation if sweep else trial])
        for weights in shown.predictions
    ]
    heights = [value for line in lines for value in line["values"]]
    return {"lines": lines, "axes": charts.axes(ks, heights, least_x_step=1)}


def _scatter(score: Regression) -> dict[str, Any]:
    """Predicted against true values of the first target."""
    step = -(-score.total // _SCATTER_POINTS)
    xs, ys = (
        a.reshape(score.total, -1)[::step, 0].tolist() for a in (score.truth, score.predictions)
    )
    return {"points": list(zip(xs, ys, strict=True)), "axes": charts.axes(xs + ys, xs + ys)}


def _classes(score: Classification) -> dict[str, Any]:
    """The per-class table and the confusion matrix; of many classes, those with most errors."""
    rows = score.per_class()
    by_errors = np.argsort(
        [2 * row.correct - row.total - row.predicted for row in rows], stable=True
    )
    shown = np.sort(by_errors[:_MATRIX_CLASSES])
    _, truth, predictions = score.numbered()
    matrix = [np.bincount(predictions[truth == n], minlength=len(rows))[shown] for n in shown]
    return {
        "class_count": len(rows),
        "classes": [rows[n] for n in np.sort(by_errors[:_LISTED_CLASSES])],
        "matrix_classes": [rows[n] for n in shown],
        "matrix": np.array(matrix).tolist(),
        "worst_cell": max(int((matrix * (1 - np.eye(len(shown)))).max()), 1),
    }


def _vote_shares(trial: Trial, score: Score, k: int) -> np.ndarray:
    ballots = np.asarray(trial.weights[trial.model.weights])[:, :k]
    voters = trial.model.labels[np.asarray(trial.neighbors.indices)[:, :k]]
    return np.sum(ballots * (voters == score.predictions[:, None]), axis=1) / ballots.sum(axis=1)


def _gallery(
    run: Run, trial: Trial, score: Score, k: int, worst: np.ndarray, name: Callable[[Any], str]
) -> list[dict[str, Any]]:
    if not len(worst):
        return []
    model, examples = trial.model, trial.model.examples
    shown = min(k, _NEIGHBORS)
    distances, indices = (np.asarray(part)[worst, :shown] for part in trial.neighbors)

    def picture(example: np.ndarray) -> str | None:
        if not (examples.pixels and image_shape(examples.shape)):
            return None
        return "data:image/png;base64," + base64.b64encode(pictures.to_png(example)).decode()

    def neighbors(rows: np.ndarray, away: np.ndarray) -> list[dict[str, Any]]:
        found = zip(rows, away, examples.read(rows), strict=True)
        return [
            {
                "number": run.train_numbers[n],
                "label": name(model.labels[n]),
                "distance": d,
                "picture": picture(e),
            }
            for n, d, e in found
        ]

    return [
        {
            "number": run.numbers[row],
            "truth": name(score.truth[row]),
            "prediction": name(score.predictions[row]),
            "picture": picture(example),
            "neighbors": neighbors(indices[place], distances[place]),
        }
        for place, (row, example) in enumerate(zip(worst, run.read(worst), strict=True))
    ]


def _as_quantity(value: Any) -> str:
    return ", ".join(f"{part:.4g}" for part in np.ravel(value))
