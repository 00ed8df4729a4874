"""Labels a query by its neighbours' vote."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import voting
from tfknn._internal import text
from tfknn._internal.batches import Data
from tfknn._internal.graphs import shared_graph
from tfknn._internal.variables import read
from tfknn.config import ModelConfig, documents_options
from tfknn.model.base import Model
from tfknn.search import Neighbors

# Past this, a vote has one-hot labels of the neighbours' own classes alone.
_MOST_ONE_HOT_CLASSES = 32


@documents_options
class Classifier(Model):
    """A k-nearest-neighbour classifier.

    >>> model = Classifier([[0.0], [1.0], [9.0]], ["low", "low", "high"], k=1)
    >>> model.predict([[2.0], [8.0]]).tolist()
    ['low', 'high']

    Args:
        examples: `[rows, ...]` numbers, as an array, a tensor or a `tf.data.Dataset`; or a table
            with named columns, such as a DataFrame, which may have text and missing values.
        labels: `[rows]` integers or text. Leave them out for a dataset of pairs.
        {options}
        ids: a distinct integer or text for each example. By default, its row number.
        class_names: a name to show for each label, as a dict or as a list for the labels from 0.
        columns: the names of an array's columns, by which tables of queries are matched.
        target: the name of the label's column.
        id_column: the name of the ids' column.
        convention: how a picture is brought to the examples' form. By default, it is inferred.
        public: whether a server's page may show the examples to anyone.

    Attributes:
        classes: the distinct labels, sorted. They order the probabilities.

    Raises:
        InputError: if the examples, the labels or an option cannot be used.
    """

    task = "classify"
    vote_outputs = ("label", "probabilities", "vote_share")

    def __init__(
        self,
        examples: Data,
        labels: Data = None,
        k: int = ModelConfig.k,
        metric: str = ModelConfig.metric,
        weights: str = ModelConfig.weights,
        ties: str = ModelConfig.ties,
        *,
        p: float = ModelConfig.p,
        temperature: float = ModelConfig.temperature,
        max_distance: float | None = ModelConfig.max_distance,
        deskew: bool = ModelConfig.deskew,
        gradient_stride: int = ModelConfig.gradient_stride,
        standardize: bool | None = ModelConfig.standardize,
        entropy_weights: bool = ModelConfig.entropy_weights,
        components: int = ModelConfig.components,
        ids: Any = None,
        class_names: Mapping[Any, str] | Sequence[Any] = (),
        columns: Sequence[str] = (),
        target: Sequence[str] = (),
        id_column: str | None = None,
        convention: str | None = None,
        public: bool = False,
    ) -> None:
        super().__init__(examples, labels, locals())

    def predict_proba(self, queries: Data, k: int | None = None) -> Any:
        """Each class's share of each query's vote.

        Args:
            queries: a batch in the form of the examples.
            k: how many neighbours vote; by default the model's k.

        Returns:
            `[queries, classes]` in the order of `classes`: an array, or inside a `tf.function`
            a tensor.

        Raises:
            InputError: if the queries do not fit the examples, or k is out of range.
        """
        shares = self.answer(queries, k, ["probabilities"])["probabilities"]
        return shares.numpy() if tf.executing_eagerly() else shares

    def class_name(self, label: Any) -> str:
        """The name of a label or, where it has none, the label as text."""
        return self.metadata.class_names.get(label, str(label))

    @property
    def ties(self) -> str:
        """Which label wins a tied vote."""
        return self.config.ties

    @classmethod
    def read_labels(cls, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
        advice = "; to predict quantities, use a Regressor (`task=regress`)"
        arrays = [
            array for part in parts if len(array := text.integers_or_text(part, "labels", advice))
        ]
        labels = np.concatenate(arrays or [np.zeros(0, int) if like is None else like[:0]])
        if like is not None:
            text.check_same_kind(labels, like, "labels")
        return text.unify(labels, like) if text.is_text(labels) else labels

    def vote(
        self, neighbors: Neighbors, weights: tf.Tensor, outputs: tuple[str, ...]
    ) -> dict[str, tf.Tensor]:
        numbers, classes = (read(self._variables[name]) for name in ("numbers", "classes"))
        many = len(self.classes) > _MOST_ONE_HOT_CLASSES
        found = _vote(numbers, classes, neighbors.indices, weights, self.ties, many, outputs)
        if tf.executing_eagerly():
            return found
        shapes = {"probabilities": [None, len(self.classes)]}
        return {name: tf.ensure_shape(found[name], shapes.get(name, [None])) for name in found}

    def running_votes(self, indices: Any, weights: Any) -> np.ndarray:
        renumbered = voting.renumbered(tf.constant(self.class_numbers[np.asarray(indices)]))
        (local, classes), weights = (part.numpy() for part in renumbered), np.asarray(weights)
        # Queries whose neighbours have few classes are counted together, in narrow one-hot labels.
        widths, winners = 2 ** np.frexp(local.max(axis=1))[1], np.zeros_like(local)
        for width in np.unique(widths[widths > 1]):
            some = widths == width
            votes = map(tf.constant, (local[some], weights[some], np.int32(width)))
            winners[some] = voting.winners(*votes, self.ties, True)
        return self.classes[np.take_along_axis(classes, winners, 1)]

    def _learn_labels(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        self.classes, numbers = text.factorize(self.labels)
        return numbers, {"classes": self.classes, "numbers": numbers}

    def _classes_of(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self._variables["numbers"]), indices)


@shared_graph
def _vote(
    class_numbers: tf.Tensor,
    classes: tf.Tensor,
    indices: tf.Tensor,
    weights: tf.Tensor,
    ties: str,
    many_classes: bool,
    outputs: tuple[str, ...],
) -> dict[str, tf.Tensor]:
    voters, count = tf.gather(class_numbers, indices), tf.size(classes)
    if many_classes:
        local, present = voting.renumbered(voters)
        width = tf.maximum(tf.reduce_max(local), 0) + 1
        winners = tf.gather(present, voting.winners(local, weights, width, ties), batch_dims=1)
    else:
        winners = voting.winners(voters, weights, count, ties)
    make = {
        "label": lambda: tf.gather(classes, winners),
        "vote_share": lambda: voting.vote_share(winners, voters, weights),
        "probabilities": lambda: voting.probabilities(voters, weights, count),
    }
    return {name: make[name]() for name in outputs}
