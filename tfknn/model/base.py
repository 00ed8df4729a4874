"""kNN prediction: features, then search, then vote. Subclasses say what the labels mean."""

import abc
import dataclasses
import importlib
import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from tfknn import metrics, voting
from tfknn._internal import frames, text
from tfknn._internal.batches import Data, batches, labelled_batches
from tfknn._internal.examples import Examples
from tfknn._internal.ids import Ids
from tfknn._internal.variables import as_variable, read
from tfknn.config import WEIGHTINGS, ModelConfig, lookup
from tfknn.errors import InputError
from tfknn.model import inputs
from tfknn.model.metadata import Metadata
from tfknn.model.parts import Parts
from tfknn.search import Neighbors, check_k


class Model(tf.Module, abc.ABC):
    """The base of `Classifier` and `Regressor`.

    Attributes:
        config: the options.
        metadata: the names of the columns and the classes, and the like.
        table: the step for a table's columns, if they have names.
        examples: the training rows, as numbers.
        labels: their labels, or targets.
        features: the chosen feature steps, if there are any.
        index: searches the examples' features.
    """

    task: ClassVar[str]
    # The outputs of a vote. The first is the prediction.
    vote_outputs: ClassVar[tuple[str, ...]]

    def __init__(self, examples: Data, labels: Data, arguments: dict[str, Any]) -> None:
        config, metadata = ModelConfig.from_names(arguments), Metadata.from_names(arguments)
        table, config, metadata = inputs.fit_table(
            examples, labels, arguments["ids"], config, metadata
        )
        examples, label_batches = labelled_batches(examples, labels)
        if not isinstance(examples, Examples):
            rows = inputs.encode(examples, table, metadata.columns)
            examples = Examples(rows, False if table else None)
        labels = self.read_labels(label_batches)
        check_label_count(labels, examples.count)
        ids = Ids.of(arguments["ids"], len(labels))
        self._assemble(Parts(config, metadata, table, examples, labels, ids))

    @tf.autograph.experimental.do_not_convert
    def answer(
        self, queries: Data, k: Any = None, outputs: Sequence[str] | None = None
    ) -> dict[str, tf.Tensor]:
        """Searches once, and gives what follows from the neighbours.

        Args:
            queries: a batch in the form of the examples.
            k: how many neighbours vote; by default the model's k.
            outputs: which of `output_names` to give; by default all.

        Returns:
            A tensor for each output, with one row for each query.

        Raises:
            InputError: if the queries do not fit the examples, or k is out of range.
        """
        k = self._prepare(queries, k)
        names = self.output_names
        outputs = names if outputs is None else outputs
        if not set(names).issuperset(outputs):
            raise InputError(f"`outputs` must be a list of {', '.join(names)}; got {outputs!r}")
        votes = tuple(name for name in outputs if name not in self._neighbor_outputs)

        def answer_batch(points: tf.Tensor) -> dict[str, tf.Tensor]:
            neighbors = self.index.search_checked(points, k)
            found = self.vote(neighbors, self.weigh(points, neighbors), votes) if votes else {}
            return found | {n: self._of_neighbors(n, neighbors) for n in outputs if n not in votes}

        return self.map_points(answer_batch, queries)

    def predict(self, queries: Data, k: int | None = None) -> Any:
        """Each query's label or value.

        Args:
            queries: a batch in the form of the examples.
            k: how many neighbours vote; by default the model's k.

        Returns:
            An array, or inside a `tf.function` a tensor. With `max_distance` the array is masked
            where a query is unknown; inside a `tf.function`, `answer` gives that as `known`.

        Raises:
            InputError: if the queries do not fit the examples, or k is out of range.
        """
        name = self.vote_outputs[0]
        if not tf.executing_eagerly():
            return self.answer(queries, k, [name])[name]
        found = self.answer(queries, k, [name, "known"] if "known" in self.output_names else [name])
        predictions = text.to_numpy(found[name])
        if "known" not in found:
            return predictions
        masked: Any = np.ma.masked_array(predictions, mask=False)
        masked[~found["known"].numpy()] = np.ma.masked
        return masked

    @tf.autograph.experimental.do_not_convert
    def neighbors(self, queries: Data, k: int | None = None) -> Neighbors:
        """Each query's nearest examples.

        Args:
            queries: a batch in the form of the examples.
            k: how many; by default the model's k.

        Returns:
            Distances and row numbers, both `[queries, k]`. `model.ids[indices]` gives the ids.

        Raises:
            InputError: if the queries do not fit the examples, or k is out of range.
        """
        k = self._prepare(queries, k)
        return self.map_points(lambda points: self.index.search_checked(points, k), queries)

    def add(
        self, examples: Data, labels: Data = None, ids: Any = None, *, refit: bool = True
    ) -> Self:
        """A new model with more examples after the old ones. This one stays as it is.

        Args:
            examples: in the form of the old ones. They may bring new categories.
            labels: as for the constructor. They may bring new classes.
            ids: by default, the numbers after the highest so far.
            refit: whether to fit feature steps such as `standardize` anew, which builds the index
                again. Without it, or without such steps, the index is only extended.

        Returns:
            The new model.

        Raises:
            InputError: if the examples or labels do not fit the model, or an id is in use.
        """
        table = self.table and self.table.extended(examples)
        examples, label_batches = labelled_batches(examples, labels)
        encoded = batches(inputs.encode(examples, table, self.metadata.columns), "examples")
        rows = [self.examples.check(batch).numpy() for batch in encoded]
        added = self.labels_like(label_batches)
        check_label_count(added, sum(map(len, rows)))
        if not len(added):
            return self
        parts = dataclasses.replace(self.parts, table=table)
        return self.from_parts(parts.with_rows(rows, added, ids, refit))

    def remove(self, ids: Any, *, refit: bool = True) -> Self:
        """A new model without some examples. The rest keep their ids and their order.

        Args:
            ids: those of the examples to remove.
            refit: as for `add`.

        Returns:
            The new model.

        Raises:
            InputError: if no example has one of the ids, or fewer than k would be left.
        """
        return self.from_parts(self.parts.without_rows(ids, refit))

    def export(self, model_dir: str | os.PathLike[str]) -> str:
        """Writes the model as a SavedModel, whole or not at all.

        Args:
            model_dir: the folder of its versions.

        Returns:
            The path of the new version.

        Raises:
            InputError: if the folder cannot be written.
        """
        return importlib.import_module("tfknn.saved_model").export(self, model_dir)

    @property
    def k(self) -> int:
        """How many neighbours vote."""
        return self.config.k

    @property
    def metric(self) -> str:
        """The name of the distance."""
        return self.config.metric

    @property
    def weights(self) -> str:
        """The name of the weighting."""
        return self.config.weights

    @property
    def ids(self) -> np.ndarray:
        """Each example's id; by default its row number."""
        return self.parts.ids.values

    @property
    def output_names(self) -> tuple[str, ...]:
        """The outputs that `answer` can give."""
        return (*self.vote_outputs, *self._neighbor_outputs)

    # The rest serves evaluation, exports and subclasses.

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        """A model of parts that are already checked."""
        model = cls.__new__(cls)
        model._assemble(parts)
        return model

    def replace(self, **parts: Any) -> Self:
        """A model with other `Parts`. Give None for the features or index that they outdate."""
        return self.from_parts(dataclasses.replace(self.parts, **parts))

    def map_points(self, function: Callable[[tf.Tensor], Any], queries: Data) -> Any:
        """Applies `function` to batches of the queries' features, and joins its results."""
        return self.map_encoded(function, inputs.encode(queries, self.table, self.metadata.columns))

    def map_encoded(self, function: Callable[[tf.Tensor], Any], rows: Data) -> Any:
        """As `map_points`, for rows of numbers such as those in `examples`."""
        features = self.features
        if features is None:
            return self.examples.map_queries(function, rows)
        return self.examples.map_queries(
            lambda checked: self.index.examples.map_queries(function, features(checked)), rows
        )

    def weigh(
        self,
        points: tf.Tensor,
        neighbors: Neighbors,
        name: str | None = None,
        config: ModelConfig | None = None,
    ) -> tf.Tensor:
        """`[queries, k]` weights, by the model's weighting and options or by those given."""

        def offsets(chunk: slice) -> tf.Tensor:
            metric = metrics.create(self.metric, self.config.p, self.parts.categories)
            return metric.offsets(points[chunk], self.index.gather(neighbors.indices[chunk]))

        def classes() -> tf.Tensor:
            return self._classes_of(neighbors.indices)

        near = voting.Neighborhood(
            neighbors.distances, classes, offsets, self.index.examples.columns
        )
        return lookup("weights", name or self.weights, WEIGHTINGS)(near, config or self.config)

    def traced_variables(self) -> list[tf.Variable]:
        """Prepares for tracing, and gives the variables that a traced `answer` reads."""
        return [*self.index.traced_variables(), *self._variables.values(), *self._step_variables]

    def labels_like(self, parts: list[Any]) -> np.ndarray:
        """Checked labels of the model's kind. The columns of several targets go by name."""
        names = self.metadata.target
        if len(names) > 1:
            parts = [
                frames.as_array(part, names) if frames.is_table(part) else part for part in parts
            ]
        return self.read_labels(parts, like=self.labels)

    @classmethod
    @abc.abstractmethod
    def read_labels(cls, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
        """Checks and joins batches of labels, which must be of the same kind as `like`."""

    @abc.abstractmethod
    def vote(
        self, neighbors: Neighbors, weights: tf.Tensor, outputs: tuple[str, ...]
    ) -> dict[str, tf.Tensor]:
        """Some of `vote_outputs`."""

    @abc.abstractmethod
    def running_votes(self, indices: Any, weights: Any) -> np.ndarray:
        """`[queries, k, ...]` predictions: from the first neighbour, the first two, and so on."""

    @abc.abstractmethod
    def _learn_labels(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each row's class number, and the arrays that the vote reads as variables."""

    @abc.abstractmethod
    def _classes_of(self, indices: tf.Tensor) -> tf.Tensor:
        """The class numbers of the examples at `[...]` row numbers."""

    def _prepare(self, queries: Data, k: Any) -> Any:
        """The checked k. The index is told how much work is coming, where that is known."""
        k = check_k(self.k if k is None else k, self.index.size)
        if tf.executing_eagerly() and (shape := getattr(queries, "shape", ())):
            self.index.prepare(shape[0], int(k))
        return k

    def _assemble(self, parts: Parts) -> None:
        tf.Module.__init__(self)
        self.config, self.metadata, self.labels = parts.config, parts.metadata, parts.labels
        check_k(self.k, len(self.labels))
        self.class_numbers, arrays = self._learn_labels()
        arrays |= {"ids": parts.ids.values} if parts.ids.given else {}
        self._variables = {name: as_variable(array) for name, array in arrays.items()}
        self.parts = parts = parts.completed(self.class_numbers)
        self.table, self.examples = parts.table, parts.examples
        self.features, self.index = parts.features, parts.index
        self._step_variables = [
            v for step in (self.table, self.features) if step for v in step.variables
        ]

    @property
    def _neighbor_outputs(self) -> tuple[str, ...]:
        ids = ["neighbor_ids"] if self.parts.ids.given else []
        known = [] if self.config.max_distance is None else ["known"]
        return ("neighbor_indices", "neighbor_distances", *ids, *known)

    def _of_neighbors(self, output: str, neighbors: Neighbors) -> tf.Tensor:
        return {
            "neighbor_indices": lambda: neighbors.indices,
            "neighbor_distances": lambda: neighbors.distances,
            "neighbor_ids": lambda: tf.gather(read(self._variables["ids"]), neighbors.indices),
            "known": lambda: neighbors.distances[:, 0] <= self.config.max_distance,
        }[output]()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (dataclasses.replace(self.parts, index=None),)


def check_label_count(labels: np.ndarray, examples: int) -> None:
    """Refuses labels that are not one for each example."""
    if len(labels) != examples:
        raise InputError(f"there are {examples} examples but {len(labels)} labels")
