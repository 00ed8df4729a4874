"""Chooses a model's settings on its training rows, and scores the choice on held-out rows."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from tfknn._internal.examples import Examples
from tfknn.config import MAX_HYPERPLANE_K, SCORES, ModelConfig, whole_number
from tfknn.errors import InputError, check_choice
from tfknn.evaluation import leave_one_out
from tfknn.evaluation.scores import Classification, Regression, Score
from tfknn.evaluation.selection import Candidate, Selection, shuffled
from tfknn.evaluation.trials import evaluate
from tfknn.model import Classifier, Model

_FEWEST_ROWS = 10
_FOLDS = 5
_MOST_HELD_OUT = 5_000
# A fifth of a small table is too few rows to score on, and too many to do without.
_MOST_ROWS_NESTED = 1_000
_MOST_VALUES_NESTED = 100_000


@dataclasses.dataclass(frozen=True, eq=False)
class Tuning:
    """The outcome of `tune`.

    Attributes:
        candidates: the leading settings, best first.
        score: the name of the score that ranked them.
        held_out: the score on rows that had no say in the settings which predicted them.
        nested: whether those are all the rows, each predicted by a choice made without its fold.
            Otherwise they are rows that were kept out of the one choice.
        max_k: the largest k that was tried.
    """

    candidates: list[Candidate] = dataclasses.field(repr=False)
    score: str
    held_out: Score
    nested: bool
    max_k: int
    _untuned: Model = dataclasses.field(repr=False)

    @property
    def config(self) -> ModelConfig:
        """The chosen settings."""
        return self.candidates[0].config

    @functools.cached_property
    def model(self) -> Model:
        """A model of all the training rows with the chosen settings. It is built on first use."""
        return leave_one_out.with_config(self._untuned, self.config)


def tune(
    model: Model,
    *,
    score: str | None = None,
    fixed: Collection[str] = (),
    max_k: int | None = None,
    validation_size: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int, Candidate | None], Any] | None = None,
) -> Tuning:
    """Chooses the metric, scaling, feature steps, weighting and k, by leave-one-out.

    >>> rows = np.arange(20.0)[:, None]
    >>> tuning = tune(Classifier(rows, rows[:, 0] > 9), fixed=["metric", "standardize"])
    >>> tuning.model.predict([[2.0], [17.0]]).tolist()
    [0, 1]

    Args:
        model: gives the training set. It stays as it is.
        score: "accuracy" (the default) or "balanced_accuracy"; for a regressor, "rmse".
        fixed: the names of the options that keep the model's values. All others are chosen or
            take their defaults, so `max_distance`, whose scale may change, is dropped.
        max_k: the largest k to try. By default 30, and up to 100 for large training sets.
        validation_size: leave-one-out scores at most this many rows. By default half of them,
            but at least 2,000 and at most 10,000.
        seed: draws those rows, and the held-out ones.
        progress: is told the searches done, their total, and the leading candidate if any.

    Returns:
        The tuned `model`, its `config`, the leading `candidates` and the `held_out` score.

    Raises:
        InputError: if an argument is out of range, or there are too few examples.
    """
    selection = Selection(
        _fixed_options(model, fixed),
        _checked_score(model, score),
        None if max_k is None else _checked_max_k(max_k),
        None if validation_size is None else whole_number(1)("validation_size", validation_size),
        whole_number(0)("seed", seed),
    )
    folds = _held_out_folds(model, selection)
    plain, nested = _plain(model), len(folds) > 1
    pools = [leave_one_out.subset(plain, np.delete(np.arange(len(model.labels)), f)) for f in folds]
    choices = [plain, *pools] if nested else pools
    total, done = sum(map(selection.searches, choices)) + len(folds), itertools.count(1)

    def advance(leader: Candidate | None = None) -> None:
        if progress:
            progress(next(done), total, leader)

    ranked = selection.choose(choices[0], advance)
    predictions = []
    for pool, fold in zip(pools, folds, strict=True):
        best = selection.choose(pool, lambda _: advance())[0] if nested else ranked[0]
        rows = Examples(plain.examples.chunks(fold), False)
        chosen = leave_one_out.with_config(pool, best.config)
        predictions.append(evaluate(chosen, rows, plain.labels[fold]).predictions)
        advance()
    held_out = _score(model, np.concatenate(folds), np.concatenate(predictions))
    return Tuning(ranked, selection.score, held_out, nested, selection.largest_k(choices[0]), model)


def _fixed_options(model: Model, names: Collection[str]) -> dict[str, Any]:
    options, fixed = vars(model.config), {names} if isinstance(names, str) else set(names)
    for name in fixed:
        check_choice("fixed", name, options)
    if "max_distance" in fixed:
        raise InputError("tuning changes the scale of distances; choose `max_distance` afterwards")
    # A power belongs to its metric, and a temperature to its weighting.
    if fixed & {"p", "metric"}:
        fixed |= {"p", "metric"}
    if "temperature" in fixed:
        fixed.add("weights")
    return {name: options[name] for name in fixed}


def _checked_max_k(max_k: int) -> int:
    if whole_number(1)("max_k", max_k) > MAX_HYPERPLANE_K:
        raise InputError(f"`max_k` must be at most {MAX_HYPERPLANE_K} for tuning; got {max_k}")
    return int(max_k)


def _checked_score(model: Model, score: str | None) -> str:
    suitable = [name for name, task in SCORES.items() if task == model.task]
    check_choice("score", score or suitable[0], suitable)
    return score or suitable[0]


def _held_out_folds(model: Model, selection: Selection) -> list[np.ndarray]:
    """The rows of every fold of a small table; else those of one."""
    size = model.examples.count
    needed = max(_FEWEST_ROWS, -(-(selection.fixed.get("k", 1) + 1) * _FOLDS // (_FOLDS - 1)))
    if size < needed:
        fix = "" if needed == _FEWEST_ROWS else "; give a smaller `k`, or none"
        raise InputError(f"tuning needs at least {needed:,} examples, and there are {size:,}{fix}")
    # Another seed than the selection's, whose draws would otherwise repeat these.
    rows = shuffled(model, selection.seed + 1)
    if size <= _MOST_ROWS_NESTED and size * model.examples.columns <= _MOST_VALUES_NESTED:
        return [np.sort(fold) for fold in np.array_split(rows, _FOLDS)]
    return [np.sort(rows[: min(size // _FOLDS, _MOST_HELD_OUT)])]


def _plain(model: Model) -> Model:
    """The model with no steps, and with class numbers for labels: the fastest to vary."""
    labels = model.class_numbers.astype(np.int64) if isinstance(model, Classifier) else model.labels
    return model.replace(config=ModelConfig(k=1), labels=labels, features=None, index=None)


def _score(model: Model, rows: np.ndarray, predictions: np.ndarray) -> Score:
    if not isinstance(model, Classifier):
        return Regression(model.labels[rows], predictions)
    majority = model.classes[np.bincount(model.class_numbers).argmax()]
    return Classification(model.labels[rows], model.classes[predictions], majority=majority)
