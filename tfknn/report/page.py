"""Gathers what the report of a trial shows, and fills in its template."""

from typing import Any

from tfknn.evaluation import Classification, Sweep, Trial
from tfknn.model import Classifier
from tfknn.report import classes, curves, mistakes, targets, templates
from tfknn.report.examples import Rows, Viewer


def render(
    run: templates.Run,
    trial: Trial,
    k: int,
    scored: Rows,
    training: Rows,
    sweep: Sweep | None = None,
) -> str:
    """The page for a trial at one k.

    Args:
        run: where the trial came from.
        trial: one that can score every k from 1.
        k: the one to report on.
        scored: the examples that the trial scored, in its order.
        training: the model's examples.
        sweep: the sweep that chose k, if one did.

    Returns:
        HTML that needs no other file.
    """
    model = trial.model
    score, viewer = trial.score(k, model.weights), Viewer(model)
    if isinstance(score, Classification):
        assert isinstance(model, Classifier)
        template = "classification.html"
        details: dict[str, Any] = {"classes": classes.by_class(model, score)}
    else:
        template = "regression.html"
        details = {"targets": targets.by_target(score, viewer.label_names)}
    return templates.fill(
        template,
        run,
        config=model.config,
        k=k,
        score=score,
        viewer=viewer,
        leave_one_out=trial.rows is not None,
        numbered=None in (scored.id_name, training.id_name),
        curves=curves.curves(trial, sweep),
        choice=sweep and curves.choice(sweep),
        mistakes=mistakes.worst(trial, score, k, viewer, scored, training),
        **details,
    )
