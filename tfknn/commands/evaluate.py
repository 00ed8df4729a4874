"""Scores the test part or, where there is none, the training part by leave-one-out."""

from typing import Any

from tfknn.commands import console, scoring
from tfknn.commands.settings import FLAGS
from tfknn.commands.setup import build
from tfknn.evaluation import Classification, Score, run_trial, sweeping
from tfknn.model import Classifier, Model

_MOST_CLASSES_SHOWN = 100


def run() -> None:
    """The `evaluate` command."""
    setup = build(scoring=True)
    model, source = setup.model, setup.source
    k, weightings = model.k, [model.weights]
    if FLAGS.report:  # The report's curve needs the other k too.
        k = max(k, FLAGS.max_k or sweeping.default_max_k(model))
        weightings = sweeping.weightings(model)
    with (
        setup.phases.timed("search"),
        console.progress_bar(len(source.test or source.train)) as bar,
    ):
        trial = run_trial(model, *scoring.test_part(setup), k, weightings, bar.update)
    if not setup.is_chief:
        return
    score = trial.score(model.k, model.weights)
    classes = _per_class(model, score)
    if FLAGS.json:
        method = {"leave_one_out": source.test is None, "per_class": classes}
        console.print_json(score.summary() | setup.summary() | method)
    else:
        console.print_facts(setup.facts())
        if source.test is None:
            console.print_facts([("score", "leave-one-out, as there is no test part")])
        _print_classes(classes)
        console.print_facts([*_figures(score), ("time", setup.phases)])
    scoring.write_files(setup, trial, model.k)


def _per_class(model: Model, score: Score) -> list[dict[str, Any]]:
    if not (isinstance(model, Classifier) and isinstance(score, Classification)):
        return []
    return [
        {
            "label": row.label,
            "name": model.class_name(row.label),
            "total": row.total,
            "errors": row.total - row.correct,
            "accuracy": row.recall,
        }
        for row in score.per_class()
        if row.total
    ]


def _print_classes(classes: list[dict[str, Any]]) -> None:
    print()
    if len(classes) > _MOST_CLASSES_SHOWN:
        print(f"--json lists the accuracy of each of the {len(classes):,} classes.\n")
    elif classes:
        rows = ([*list(row.values())[:-1], f"{row['accuracy']:.2%}"] for row in classes)
        console.print_table(["label", "class", "examples", "errors", "accuracy"], rows, [0, 1])
        print()


def _figures(score: Score) -> list[tuple[str, str]]:
    if isinstance(score, Classification):
        return [
            ("errors", f"{score.errors:,} of {score.total:,}"),
            ("error rate", f"{score.error_rate:.2%}"),
            ("accuracy", f"{score.accuracy:.2%}"),
        ]
    return [("MAE", f"{score.mae:.6g}"), ("RMSE", f"{score.rmse:.6g}"), ("R²", f"{score.r2:.4f}")]
