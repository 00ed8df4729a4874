"""Searches labelled examples once, and scores that search."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal import text
from tfknn._internal.batches import Data, batches, labelled_batches, rechunk
from tfknn._internal.examples import Examples
from tfknn._internal.memory import require_memory
from tfknn.errors import InputError
from tfknn.evaluation import leave_one_out
from tfknn.evaluation.scores import Classification, Regression, Score
from tfknn.model import Classifier, Model, inputs
from tfknn.model.base import check_label_count
from tfknn.search import Neighbors, check_k

# Is told how many more examples have been searched.
Progress = Callable[[int], Any]

_CHUNK_ELEMENTS = 2**22
_TOP = 5
_FEWEST_CLASSES_FOR_TOP = 11


class _Step(NamedTuple):
    """What is kept of the search of some examples. Each array has a row for each."""

    neighbors: Neighbors
    weights: dict[str, np.ndarray]
    predictions: dict[str, np.ndarray]
    leaders: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """One search, and the predictions that follow from it.

    Attributes:
        truth: `[examples]` labels, or targets.
        ks: the k that can be scored.
        neighbors: NumPy arrays of `[examples, k]`; with one k, of the nearest neighbour alone.
        weights: those neighbours' weights, for each weighting.
        predictions: `[examples, len(ks), ...]` for each weighting.
        leaders: `[examples, 5]`, the classes with most votes by the model's weighting, as
            positions in `model.classes` or -1. It has no columns for ten classes or fewer, or
            where every k is kept.
        rows: under leave-one-out, the training rows that were scored.
    """

    model: Model = dataclasses.field(repr=False)
    truth: np.ndarray
    ks: range
    neighbors: Neighbors
    weights: dict[str, np.ndarray]
    predictions: dict[str, np.ndarray]
    leaders: np.ndarray
    rows: np.ndarray | None

    def score(self, k: int, weights: str, top5: bool = True) -> Score:
        """The score of the first k neighbours' vote. Top-5 accuracy takes time, and is optional."""
        model, nearest = self.model, self.neighbors.distances[:, 0]
        common = (self.truth, self.predictions[weights][:, self.ks.index(k)])
        common += (nearest, model.config.max_distance)  # type: ignore[assignment]
        if not isinstance(model, Classifier):
            return Regression(*common)
        majority = model.classes[np.bincount(model.class_numbers).argmax()]
        in_top, leaders = None, self.leaders[:, : _TOP * (weights == model.weights)]
        if top5 and self.ks[0] == 1:
            leaders = _leaders(model, self.neighbors.indices[:, :k], self.weights[weights][:, :k])
        if leaders.size:
            hits = (model.classes[leaders] == self.truth[:, None]) & (leaders >= 0)
            in_top = hits.any(axis=1)
        return Classification(*common, majority=majority, in_top5=in_top)


def evaluate(model: Model, examples: Data = None, labels: Data = None) -> Score:
    """Scores a model on labelled examples or, given none, by leave-one-out on its own.

    >>> from tfknn import Classifier
    >>> evaluate(Classifier([[0.0], [9.0]], [0, 1], k=1), [[1.0], [2.0]], [0, 1])
    Classification(errors=1, total=2, error_rate=0.5, accuracy=0.5)

    Args:
        model: a classifier or a regressor.
        examples: a test set, in the form of the model's examples.
        labels: its labels. Leave them out for a dataset of pairs.

    Returns:
        A `Classification` or a `Regression`.

    Raises:
        InputError: if the examples or the labels do not fit the model.
    """
    trial = run_trial(model, examples, labels, model.k, [model.weights], every_k=False)
    return trial.score(model.k, model.weights)


def run_trial(
    model: Model,
    examples: Data,
    labels: Data,
    k: int,
    weightings: Sequence[str],
    progress: Progress | None = None,
    rows: np.ndarray | None = None,
    every_k: bool = True,
) -> Trial:
    """Searches the examples or, if there are none, these training rows (by default, all).

    With `every_k`, each k up to this one can be scored, and memory grows with k. Examples that
    are an `Examples` are rows that the model has already encoded.
    """
    k = check_k(k, model.index.size)

    def step(voter: Model, points: tf.Tensor, neighbors: Neighbors) -> _Step:
        return _vote(voter, points, neighbors, weightings, every_k)

    def require_room(count: int) -> None:
        advice = "use a smaller `max_k`, or fewer examples"
        each = 12 + len(weightings) * (8 + model.labels[:1].nbytes)
        require_memory(2 * count * k * each * every_k, f"scoring every k up to {k:,}", advice)

    if examples is None:
        if labels is not None:
            raise InputError("labels were given without their examples")
        rows = np.arange(model.index.size) if rows is None else rows
        require_room(len(rows))
        order, searches = leave_one_out.search(model, rows, k)
        joined = _join((step(*search) for search in searches), progress)
        joined, truth = tf.nest.map_structure(lambda a: a[order], joined), model.labels[rows]
    else:
        rows = None
        examples, label_batches = labelled_batches(examples, labels)
        # Refuse bad labels before the search, where they are already known.
        count = len(model.labels_like(label_batches)) if label_batches else 0
        require_room(count)
        searches = search(model, examples, count, k)
        joined = _join((step(*search) for search in searches), progress)
        truth = model.labels_like(label_batches)
        check_label_count(truth, len(joined.leaders))
    ks = range(1 if every_k else k, k + 1)
    return Trial(model, truth, ks, *joined, rows)


def search(model: Model, examples: Data, count: int, k: int) -> Iterator[leave_one_out.Search]:
    """Searches of some examples at a time. `count` is their number, or 0 if that is not known."""
    size = leave_one_out.prepare_steps(model, count, k)
    if isinstance(examples, Examples):
        encoded = examples.chunks()
    else:
        encoded = batches(inputs.encode(examples, model.table, model.metadata.columns), "examples")
    # The rows may be wider than their features.
    size = min(size, math.ceil(_CHUNK_ELEMENTS / model.examples.columns))
    for chunk in rechunk(encoded, size):
        points = model.map_encoded(lambda points: points, chunk)
        yield model, points, model.index.search_checked(points, k)


def _vote(
    model: Model, points: tf.Tensor, neighbors: Neighbors, weightings: Sequence[str], every_k: bool
) -> _Step:
    weights = {name: model.weigh(points, neighbors, name) for name in weightings}
    output = model.vote_outputs[0]
    predictions = {
        name: model.running_votes(neighbors.indices, each)
        if every_k
        else text.to_numpy(model.vote(neighbors, each, (output,))[output])[:, None]
        for name, each in weights.items()
    }
    kept = tf.nest.map_structure(
        lambda part: part.numpy()[:, : None if every_k else 1].copy(), (neighbors, weights)
    )
    own = None if every_k else weights.get(model.weights)
    leaders = _leaders(model, neighbors.indices, own)
    return _Step(kept[0], kept[1], predictions, leaders)


def _leaders(model: Model, indices: Any, weights: Any) -> np.ndarray:
    """`[examples, 5]` class numbers by their votes; of equal ones the lowest comes first."""
    many = isinstance(model, Classifier) and len(model.classes) >= _FEWEST_CLASSES_FOR_TOP
    if weights is None or not many:
        return np.zeros((len(indices), 0), np.int32)
    classes = model.class_numbers[np.asarray(indices)]
    # Only the neighbours' classes have votes, so these are tallied in runs of equal classes.
    order = np.argsort(classes, axis=1, kind="stable")
    classes = np.take_along_axis(classes, order, 1)
    starts = np.diff(classes, axis=1, prepend=-1) != 0
    tallies = np.zeros(classes.shape)
    sorted_weights = np.take_along_axis(np.asarray(weights), order, 1)
    tallies[starts] = np.add.reduceat(sorted_weights.ravel(), np.flatnonzero(starts))
    best = np.argsort(-tallies, axis=1, kind="stable")[:, :_TOP]
    return np.where(
        np.take_along_axis(tallies, best, 1) > 0, np.take_along_axis(classes, best, 1), -1
    )


def _join(steps: Iterator[_Step], progress: Progress | None) -> _Step:
    done = []
    for step in steps:
        done.append(step)
        if progress:
            progress(len(step.leaders))
    if not done:
        raise InputError("there are no examples to score")
    return tf.nest.map_structure(lambda *parts: np.concatenate(parts), *done)
