"""Searches labelled examples once, and scores that search."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.batches import Data, batches, labelled_batches
from tfknn.errors import InputError
from tfknn.evaluation.scores import Classification, Regression, Score
from tfknn.model import Classifier, Model, Poll
from tfknn.model.base import check_label_count
from tfknn.search import check_k

# Is told how many more examples have been searched.
Progress = Callable[[int], Any]

_STEP_ELEMENTS = 2**21
_FOLDS = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """One search, and the predictions that follow from it for each k up to its own.

    Attributes:
        truth: `[examples]` labels, or targets.
        poll: the neighbours and their ballots.
        predictions: `[examples, k, ...]` for each weighting.
        rows: under leave-one-out, the training rows that were scored.
    """

    model: Model = dataclasses.field(repr=False)
    truth: np.ndarray
    poll: Poll
    predictions: dict[str, np.ndarray]
    rows: np.ndarray | None

    def score(self, k: int, weights: str) -> Score:
        """The score of the first k neighbours' vote."""
        kind = Classification if isinstance(self.model, Classifier) else Regression
        return kind(self.truth, self.predictions[weights][:, k - 1])


def evaluate(model: Model, examples: Data = None, labels: Data = None) -> Score:
    """Scores a model on labelled examples or, given none, by leave-one-out on its own.

    >>> from tfknn import Classifier
    >>> evaluate(Classifier([[0.0], [9.0]], [0, 1], k=1), [[1.0], [2.0]], [0, 1])
    Classification(errors=1, total=2, error_rate=0.5, accuracy=0.5)
    """
    trial = run_trial(model, examples, labels, model.k, [model.weights])
    return trial.score(model.k, model.weights)


def run_trial(
    model: Model,
    examples: Data,
    labels: Data,
    k: int,
    weightings: Sequence[str],
    progress: Progress | None = None,
    rows: np.ndarray | None = None,
) -> Trial:
    """Searches the examples or, if there are none, these training rows (by default, all)."""
    if examples is not None:
        rows = None
        examples, label_batches = labelled_batches(examples, labels)
        if label_batches:  # Refuse bad labels before the search, where they are already known.
            model.read_labels(label_batches, like=model.labels)
        steps = batches(examples, "examples", _STEP_ELEMENTS)
        poll = _join((model.poll(step, k, weightings) for step in steps), progress)
        truth = model.read_labels(label_batches, like=model.labels)
        check_label_count(truth, len(poll.neighbors.indices))
        if not len(truth):
            raise InputError("there are no examples to score")
    elif labels is not None:
        raise InputError("labels were given without their examples")
    else:
        rows = np.arange(model.index.size) if rows is None else rows
        poll, truth = _leave_one_out(model, rows, k, weightings, progress), model.labels[rows]
    indices = poll.neighbors.indices
    predictions = {name: model.decide(indices, votes) for name, votes in poll.ballots.items()}
    return Trial(model, truth, poll, predictions, rows)


def _leave_one_out(
    model: Model, rows: np.ndarray, k: int, weightings: Sequence[str], progress: Progress | None
) -> Poll:
    if check_k(k, model.index.size) == model.index.size:
        raise InputError(f"leave-one-out needs a k below {k}, the number of examples; got {k}")
    # Features that learn from labels must not have seen the rows that validate them.
    blind = bool(model.feature_options.supervised)
    count = min(-(-len(rows) * _FOLDS // model.index.size), len(rows)) if blind else 1
    folds = [np.arange(fold, len(rows), count) for fold in range(count)]
    step = max(_STEP_ELEMENTS // max(model.index.examples.columns, 128), 1)

    def polls() -> Iterator[Poll]:
        for fold in folds:
            searcher = model.blind_to(rows[fold]) if blind else model
            for start in range(0, len(fold), step):
                yield searcher.poll_others(rows[fold[start : start + step]], k, weightings)

    order = np.argsort(np.concatenate(folds))
    return tf.nest.map_structure(lambda part: tf.gather(part, order), _join(polls(), progress))


def _join(polls: Iterator[Poll], progress: Progress | None) -> Poll:
    done = []
    for poll in polls:
        done.append(poll)
        if progress:
            progress(len(poll.neighbors.indices))
    return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *done)
