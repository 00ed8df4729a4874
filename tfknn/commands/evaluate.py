"""Scores the test part or, where there is none, the training part by leave-one-out."""

import decimal
from typing import Any

from tfknn.commands import console, results
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.commands.job import Job
from tfknn.evaluation import Classification, Score, Trial, run_trial, sweeping
from tfknn.model import Classifier, Model

_MOST_CLASSES_SHOWN = 100
_MOST_EXAMPLES_SHOWN = 20
_SHARES_WITHIN = {"distance_95": 0.95, "distance_99": 0.99}


def run(arguments: Arguments) -> None:
    """The `evaluate` command."""
    job = build(arguments, scoring=True)
    model, curve = job.model, bool(arguments.report)
    k, weightings = model.k, [model.weights]
    if curve:  # The report's curve needs the other k too.
        k = max(k, arguments.max_k or sweeping.default_max_k(model))
        weightings = sweeping.weightings(model)
    with job.searching(len(job.test or job.numbers)) as progress:
        trial = run_trial(model, *job.test_inputs(), k, weightings, progress, every_k=curve)
    if not job.is_chief:
        return
    score = trial.score(model.k, model.weights)
    if arguments.json:
        console.print_json(_as_json(job, trial, score))
    else:
        _print(job, trial, score)
    results.write_files(job, trial, model.k)


def _as_json(job: Job, trial: Trial, score: Score) -> dict[str, Any]:
    figures = score.summary()
    if isinstance(score, Classification):
        names = ("baseline", "balanced_accuracy", "macro_f1", "top5_accuracy")
        figures |= {name: getattr(score, name) for name in names}
        figures["error_ids"] = results.ids(job, trial)[score.truth != score.predictions].tolist()
    figures |= {name: score.distance_quantile(share) for name, share in _SHARES_WITHIN.items()}
    method = {"leave_one_out": job.test is None, "per_class": _per_class(job.model, score)}
    return figures | {"unknown": score.unknown} | job.summary() | method


def _print(job: Job, trial: Trial, score: Score) -> None:
    console.print_facts(job.facts())
    if job.test is None:
        console.print_facts([("score", "leave-one-out, as there is no test part")])
    print()
    classes = _per_class(job.model, score)
    if score.total <= _MOST_EXAMPLES_SHOWN:
        _print_examples(job, trial, score)
    elif len(classes) > _MOST_CLASSES_SHOWN:
        print(f"--json lists the accuracy of each of the {len(classes):,} classes.\n")
    elif classes:
        rows = ([*list(row.values())[:-1], f"{row['accuracy']:.2%}"] for row in classes)
        console.print_table(["label", "class", "examples", "errors", "accuracy"], rows, [0, 1])
        print()
    within = (
        f"{s:.0%} within {_rounded_up(score.distance_quantile(s))}" for s in _SHARES_WITHIN.values()
    )
    console.print_facts(
        [*_figures(score), ("nearest", ", ".join(within) + " (for --max_distance)")]
    )
    if score.unknown is not None:
        console.print_unknown(score.unknown, score.total, score.max_distance)
    console.print_facts([("time", job.phases)])


def _print_examples(job: Job, trial: Trial, score: Score) -> None:
    """Each prediction beside its true label, which for a few says more than a table of classes."""
    model = job.model
    show = model.class_name if isinstance(model, Classifier) else console.quantities
    pairs = zip(score.truth.tolist(), score.predictions.tolist(), strict=True)
    rows = (
        [
            id_,
            show(truth),
            show(found),
            "wrong" * (show is not console.quantities and found != truth),
        ]
        for id_, (truth, found) in zip(results.ids(job, trial).tolist(), pairs, strict=True)
    )
    console.print_table(["example", "true label", "prediction", ""], rows, range(4))
    print()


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


def _figures(score: Score) -> list[tuple[str, str]]:
    if not isinstance(score, Classification):
        return [
            ("MAE", console.quantities(score.mae)),
            ("RMSE", console.quantities(score.rmse)),
            ("R²", f"{score.r2:.4f}"),
            *[("targets", "each figure is the mean over the targets; --report gives each")]
            * (score.truth[0].size > 1),
        ]
    top5 = score.top5_accuracy
    return [
        ("errors", f"{score.errors:,} of {score.total:,}"),
        ("error rate", f"{score.error_rate:.2%}"),
        ("accuracy", f"{score.accuracy:.2%}"),
        *([] if top5 is None else [("top-5", f"{top5:.2%}")]),
        ("baseline", f"{score.baseline:.2%}, by always giving the most common class"),
        ("balanced", f"{score.balanced_accuracy:.2%}, the mean accuracy of the classes"),
        ("macro F1", f"{score.macro_f1:.4f}"),
    ]


def _rounded_up(distance: float) -> str:
    """Five digits that, given as `max_distance`, still include this distance."""
    context = decimal.Context(5, decimal.ROUND_CEILING)
    return f"{context.create_decimal(repr(distance)).normalize():f}"
