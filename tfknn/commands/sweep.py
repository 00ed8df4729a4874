"""Scores every k from one search, and chooses one by leave-one-out."""

import dataclasses
from typing import Any

from tfknn.commands import console, results
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.evaluation import Sweep, SweepResult, sweep


def run(arguments: Arguments) -> None:
    """The `sweep` command."""
    # A sweep tries its own k, however few the examples.
    job = build(arguments, True, dataclasses.replace(arguments.model_config(), k=1))
    total = min(len(job.numbers), arguments.validation_size) + len(job.test or ())
    with job.searching(total) as progress:
        outcome = sweep(
            job.model,
            arguments.max_k,
            *job.test_inputs(),
            validation_size=arguments.validation_size,
            seed=arguments.sample_seed or 0,
            progress=progress,
        )
    if not job.is_chief:
        return
    if arguments.json:
        by_weights = {name: _as_json(outcome, name) for name in outcome.by_weights}
        chosen = {"k": outcome.best_k, "leave_one_out": job.test is None}
        console.print_json(
            by_weights[outcome.weights] | {"by_weights": by_weights} | job.summary() | chosen
        )
    else:
        console.print_facts(job.facts(k=f"1 to {len(outcome.results)}"))
        _print_results(outcome)
        console.print_facts([("time", job.phases)])
    results.write_files(job, outcome.test or outcome.validation, outcome.best_k, outcome)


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
    if outcome.best_k == len(outcome.results) > 1:
        console.print_facts([("note", "That is the last k tried; a larger --max_k may do better.")])
