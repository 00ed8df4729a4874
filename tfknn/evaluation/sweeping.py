"""Scores every k from one search, and chooses one on the training set alone."""

import dataclasses

import numpy as np

from tfknn._internal.batches import Data
from tfknn.errors import InputError
from tfknn.evaluation.scores import Score
from tfknn.evaluation.trials import Progress, Trial, run_trial
from tfknn.model import Model
from tfknn.search import check_k

_DEFAULT_MAX_K = 30


@dataclasses.dataclass(frozen=True)
class SweepResult:
    """The scores of one k and weighting: by leave-one-out, and on the test set if there is one."""

    k: int
    weights: str
    validation: Score
    test: Score | None


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The outcome of `sweep`.

    Attributes:
        weights: the model's own weighting, to which `results` and `best_k` refer.
        by_weights: the results of each weighting, in order of k.
        validation, test: the searches that were scored.
    """

    weights: str
    by_weights: dict[str, list[SweepResult]]
    validation: Trial = dataclasses.field(repr=False)
    test: Trial | None = dataclasses.field(repr=False)

    @property
    def results(self) -> list[SweepResult]:
        """One result for each k, from 1."""
        return self.by_weights[self.weights]

    @property
    def best_k(self) -> int:
        """The k that does best by leave-one-out."""
        return self.best(self.weights).k

    def best(self, weights: str) -> SweepResult:
        """The best result of a weighting by leave-one-out; of equals, that with the smallest k."""
        return min(self.by_weights[weights], key=lambda result: result.validation.loss)


def sweep(
    model: Model,
    max_k: int | None = None,
    examples: Data = None,
    labels: Data = None,
    *,
    validation_size: int = 10_000,
    seed: int = 0,
    progress: Progress | None = None,
) -> Sweep:
    """Scores each k from 1 to `max_k`, with uniform and distance weights and the model's own.

    >>> from tfknn import Classifier
    >>> model = Classifier([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1], k=3)
    >>> sweep(model, max_k=3).best_k
    1

    Args:
        model: a classifier or a regressor.
        max_k: by default 30, or as many as a small training set allows.
        examples, labels: a test set. It is scored, and has no say in `best_k`.
        validation_size, seed: leave-one-out scores at most this many training rows, at random.
        progress: is told how many more examples have been searched.

    Returns:
        The results of every k and weighting, and `best_k`.

    Raises:
        InputError: if `max_k` is out of range, or the test set does not fit the model.
    """
    size = model.index.size
    max_k = default_max_k(model) if max_k is None else check_k(max_k, size, "max_k")
    if validation_size < 1:
        raise InputError(f"`validation_size` must be 1 or more; got {validation_size}")
    rows = np.sort(np.random.default_rng(seed).permutation(size)[:validation_size])
    names = weightings(model)
    validation = run_trial(model, None, None, max_k, names, progress, rows)
    test = None if examples is None else run_trial(model, examples, labels, max_k, names, progress)
    by_weights = {
        name: [
            SweepResult(
                k,
                name,
                validation.score(k, name, False),
                test.score(k, name, False) if test else None,
            )
            for k in range(1, max_k + 1)
        ]
        for name in names
    }
    return Sweep(model.weights, by_weights, validation, test)


def default_max_k(model: Model) -> int:
    """30, or as many neighbours as leave-one-out can find."""
    return max(min(_DEFAULT_MAX_K, model.index.size - 1), 1)


def weightings(model: Model) -> list[str]:
    """The weightings that a sweep tries."""
    inverse = [] if model.metric == "dot" else ["distance"]  # Those distances can be negative.
    return list(dict.fromkeys(["uniform", *inverse, model.weights]))
