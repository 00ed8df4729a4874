"""Scores every k from one search, and chooses one by leave-one-out."""

from typing import Any

from tfknn.commands import console, scoring
from tfknn.commands.settings import FLAGS
from tfknn.commands.setup import build
from tfknn.evaluation import Sweep, SweepResult, sweep


def run() -> None:
    """The `sweep` command."""
    FLAGS.set_default("k", 1)  # A sweep tries its own, however few the examples.
    setup = build(scoring=True)
    source = setup.source
    total = min(len(source.train), FLAGS.validation_size) + len(source.test or ())
    with setup.phases.timed("search"), console.progress_bar(total) as bar:
        outcome = sweep(
            setup.model,
            FLAGS.max_k,
            *scoring.test_part(setup),
            validation_size=FLAGS.validation_size,
            seed=FLAGS.sample_seed or 0,
            progress=bar.update,
        )
    if not setup.is_chief:
        return
    if FLAGS.json:
        by_weights = {name: _as_json(outcome, name) for name in outcome.by_weights}
        chosen = {"k": outcome.best_k, "leave_one_out": source.test is None}
        console.print_json(
            by_weights[outcome.weights] | {"by_weights": by_weights} | setup.summary() | chosen
        )
    else:
        console.print_facts(setup.facts(k=f"1 to {len(outcome.results)}"))
        _print_results(outcome)
        console.print_facts([("time", setup.phases)])
    scoring.write_files(setup, outcome.test or outcome.validation, outcome.best_k, outcome)


def _as_json(outcome: Sweep, weights: str) -> dict[str, Any]:
    def entry(result: SweepResult) -> dict[str, Any]:
        figures = (result.test or result.validation).summary()
        return {"k": result.k, **figures, "validation": result.validation.summary()}

    return {
        "best_k": outcome.best(weights).k,
        "results": list(map(entry, outcome.by_weights[weights])),
    }


def _print_results(outcome: Sweep) -> None:
    def losses(result: SweepResult) -> list[str]:
        return [f"{score.loss:,.6g}" for score in (result.validation, result.test) if score]

    first = outcome.results[0]
    measure = "errors" if "errors" in first.validation.summary() else "RMSE"
    print(
        f"\n{measure} by leave-one-out (loo) on {first.validation.total:,} training examples",
        end="",
    )
    print(f", and on {first.test.total:,} test examples:" if first.test else ":")
    parts = ["loo", "test"] if first.test else ["loo"]
    header = ["k", *(f"{name} {part}" for name in outcome.by_weights for part in parts)]
    by_k = zip(*outcome.by_weights.values(), strict=True)
    rows = ([row[0].k, *(loss for result in row for loss in losses(result))] for row in by_k)
    console.print_table(header, rows, text=[])
    print()
    for name in sorted(outcome.by_weights, key=lambda name: name != outcome.weights):
        best = outcome.best(name)
        figures = ", ".join(
            f"{part} {loss}" for part, loss in zip(parts, losses(best), strict=True)
        )
        console.print_facts([("best k", f"{best.k} with {name} weights ({measure}: {figures})")])
