"""The output that `evaluate` and `sweep` share."""

from typing import Any

import numpy as np

from tfknn._internal.batches import iterate
from tfknn.commands import console, settings
from tfknn.commands.settings import FLAGS
from tfknn.commands.setup import Setup
from tfknn.evaluation import Sweep, Trial
from tfknn.model import Model


def test_part(setup: Setup) -> tuple[Any, Any]:
    """The test examples and their labels; both None if there are none."""
    test = setup.source.test
    return (None, None) if test is None else (test.examples(), test.labels)


def write_files(setup: Setup, trial: Trial, k: int, sweep: Sweep | None = None) -> None:
    """Writes --output and --report for a trial's predictions at one k."""
    train, test = setup.source.train, setup.source.test
    numbers = train.numbers[trial.rows] if test is None else test.numbers
    if FLAGS.output:
        score = trial.score(k, setup.model.weights)
        truth, predictions = (a.reshape(score.total, -1) for a in (score.truth, score.predictions))
        header = [*value_columns("label", setup.model), *value_columns("prediction", setup.model)]
        rows = zip(numbers.tolist(), truth.tolist(), predictions.tolist(), strict=True)
        console.write_csv(FLAGS.output, ["example", *header], ([n, *t, *p] for n, t, p in rows))
    if FLAGS.report:
        from tfknn import report  # Late, as few runs need its template engine.

        def read(chosen: np.ndarray) -> np.ndarray:
            part = test or train
            wanted = np.sort(numbers[chosen])
            found = np.concatenate(list(iterate(part.stream(wanted))))
            return found[np.searchsorted(wanted, numbers[chosen])]

        run = report.Run(
            title=setup.source.name,
            facts=setup.facts(k),
            command=settings.repeating_command("sweep" if sweep else "evaluate"),
            numbers=numbers,
            train_numbers=train.numbers,
            read=read,
        )
        console.write_text(FLAGS.report, report.render(run, trial, k, sweep))


def value_columns(name: str, model: Model) -> list[str]:
    """A CSV's column names for a model's labels: one, or one for each of several targets."""
    count = model.labels[0].size
    targets = model.target if len(model.target) == count else range(1, count + 1)
    return [name] if count == 1 else [f"{name}_{target}" for target in targets]
