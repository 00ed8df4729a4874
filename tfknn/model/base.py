"""What classifiers and regressors share: all but the meaning of their labels."""

import abc
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfknn import metrics, pictures, voting
from tfknn._internal.batches import Data, batches, labelled_batches
from tfknn._internal.examples import Examples
from tfknn.errors import InputError, check_choice
from tfknn.features import Features
from tfknn.model import saving
from tfknn.options import FeatureOptions
from tfknn.search import Index, Neighbors, check_k


class Poll(NamedTuple):
    """Some queries' neighbours, and their `[queries, k]` ballots under each weighting."""

    neighbors: Neighbors
    ballots: dict[str, tf.Tensor]


class Model(tf.Module, abc.ABC):
    """The base of `Classifier` and `Regressor`, which document the main arguments.

    Args:
        columns, target: the names of a table's feature and label columns, to match files by.
        convention: how a picture is brought to the examples' form. By default, it is inferred.
        public: whether a server may show the examples to anyone.
        fitted: features to use in place of fitting them anew.
        index_type: builds the index.
        **features: see `FeatureOptions`.
    """

    task: ClassVar[str]
    weightings: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        examples: Data,
        labels: Data,
        k: int,
        metric: str,
        weights: str,
        *,
        columns: Sequence[str] = (),
        target: Sequence[str] = (),
        convention: str | None = None,
        public: bool = False,
        fitted: Features | None = None,
        index_type: Callable[[Data, str], Index] = Index,
        **features: Any,
    ) -> None:
        super().__init__()
        metrics.create(metric)
        check_choice("weights", weights, self.weightings)
        if convention is not None:
            check_choice("convention", convention, pictures.CONVENTIONS)
        self.metric, self.weights, self.public = metric, weights, bool(public)
        self.columns, self.target = tuple(columns), tuple(target)
        self.feature_options = FeatureOptions(**features)
        self._convention = convention

        examples, label_batches = labelled_batches(examples, labels)
        self.examples = examples if isinstance(examples, Examples) else Examples(examples)
        self.labels = self.read_labels(label_batches)
        self._learn_labels()
        self.k = int(check_k(k, len(self.labels)))
        if weights == "hyperplane":
            voting.check_hyperplane_k(self.k)
        if index_type is Index:  # A shard holds all the labels, but only its own examples.
            check_label_count(self.labels, self.examples.count)

        self.features: Features | None = None
        points: Data = self.examples
        if self.feature_options.chosen():
            self.features = features_of = fitted or self._fit_features()
            points = (features_of(piece) for piece in self.examples.chunks())
        self.index = index_type(points, metric)

    def predict(self, queries: Data, k: int | None = None) -> Any:
        """Each query's label or value, as an array (a tensor inside a `tf.function`)."""
        return self._answer(queries, k, self.output)

    def neighbors(self, queries: Data, k: int | None = None) -> Neighbors:
        """The distances and training indices of each query's neighbours, both `[queries, k]`."""
        return self.poll(queries, k, weightings=()).neighbors

    def add(self, examples: Data, labels: Data = None) -> Self:
        """A new model with these examples after the old ones. Its features are fitted anew."""
        examples, label_batches = labelled_batches(examples, labels)
        old = self.examples
        new = (old.check(b).numpy().reshape(-1, *old.shape) for b in batches(examples, "examples"))
        joined = Examples(itertools.chain(old.chunks(), new), old.pixels)
        added = self.read_labels(label_batches, like=self.labels)
        check_label_count(added, joined.count - old.count)
        # What was added is the user's own, whatever the old examples were.
        options: dict[str, Any] = self.options() | {"public": False}
        return type(self)(joined, np.concatenate([self.labels, added]), **options)

    def export(self, model_dir: str | os.PathLike[str]) -> str:
        """Writes the next version of a SavedModel in `model_dir`, and gives its path."""
        return saving.export(self, model_dir)

    def options(self) -> dict[str, Any]:
        """The arguments that build a model like this one."""
        names = ("k", "metric", "weights", "convention", "public")
        tables = {"columns": list(self.columns), "target": list(self.target)}
        return {name: getattr(self, name) for name in names} | tables | vars(self.feature_options)

    @property
    def convention(self) -> str | None:
        """How a picture is brought to the examples' form; None unless they are images."""
        if self._convention is None and self.examples.pixels:
            rows = np.linspace(0, self.examples.count - 1, min(self.examples.count, 1000))
            self._convention = pictures.infer_convention(self.examples.read(rows.astype(int)))
        return self._convention

    def poll(self, queries: Data, k: Any = None, weightings: Sequence[str] | None = None) -> Poll:
        """Searches once, and weighs the neighbours in the model's way or in the given ways."""
        k = check_k(self.k if k is None else k, self.index.size)

        def poll_batch(batch: tf.Tensor) -> Poll:
            if self.features is None:
                return self._weigh(batch, self.index.search_checked(batch, k), weightings)
            points = self.features(batch)
            return self._weigh(points, self.index.search(points, k), weightings)

        return self.examples.map_queries(poll_batch, queries)

    def poll_others(self, rows: np.ndarray, k: int, weightings: Sequence[str]) -> Poll:
        """As `poll` for these training rows, each without itself. Its duplicates stay."""
        points = self.index.gather(rows)
        distances, indices = self.index.search(points, k + 1)
        # Duplicates with lower numbers may push a row out of its own list.
        own = tf.cumsum(tf.cast(indices == rows[:, None], tf.int32), axis=1)[:, :k]
        others = (tf.where(own > 0, part[:, 1:], part[:, :k]) for part in (distances, indices))
        return self._weigh(points, Neighbors(*others), weightings)

    def blind_to(self, rows: np.ndarray) -> Self:
        """A model of the same examples whose features were fitted without these rows."""
        fitted = self._fit_features(np.setdiff1d(np.arange(self.examples.count), rows))
        return type(self)(self.examples, self.labels, fitted=fitted, **self.options())

    @property
    @abc.abstractmethod
    def output(self) -> str:
        """The name of the prediction among the outputs."""

    @abc.abstractmethod
    def read_labels(self, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
        """Checks and joins batches of labels, which must be of the same kind as `like`."""

    @abc.abstractmethod
    def decide(self, indices: tf.Tensor, ballots: tf.Tensor) -> np.ndarray:
        """`[queries, k, ...]` predictions: from the first neighbour, the first two, and so on."""

    @abc.abstractmethod
    def outputs(self, poll: Poll, names: Sequence[str]) -> dict[str, tf.Tensor]:
        """Some of the outputs that follow from a poll, by name."""

    @abc.abstractmethod
    def _learn_labels(self) -> None:
        """Puts `self.labels` where the graph can read them."""

    def _class_numbers(self) -> np.ndarray:
        return np.zeros(self.examples.count, np.int32)

    def _ballots(self, weights: str, points: tf.Tensor, neighbors: Neighbors) -> tf.Tensor:
        if weights == "uniform":
            return tf.ones_like(neighbors.distances)
        return voting.distance_ballots(neighbors.distances)

    def _weigh(
        self, points: tf.Tensor, neighbors: Neighbors, weightings: Sequence[str] | None
    ) -> Poll:
        weightings = [self.weights] if weightings is None else weightings
        return Poll(neighbors, {w: self._ballots(w, points, neighbors) for w in weightings})

    def _fit_features(self, rows: np.ndarray | None = None) -> Features:
        power = metrics.create(self.metric).power
        return Features.fit(self.feature_options, self.examples, self._class_numbers(), power, rows)

    def _answer(self, queries: Data, k: int | None, name: str) -> Any:
        answer = self.outputs(self.poll(queries, k), [name])[name]
        return as_array(answer) if tf.executing_eagerly() else answer


def as_array(tensor: Any) -> np.ndarray:
    """A tensor's values, with `str` in place of TensorFlow's bytes."""
    array = np.asarray(tensor)
    return np.strings.decode(array.astype(bytes), "utf-8") if array.dtype == object else array


def check_label_count(labels: np.ndarray, examples: int) -> None:
    """Refuses labels that are not one for each example."""
    if len(labels) != examples:
        raise InputError(f"there are {examples} examples but {len(labels)} labels")
