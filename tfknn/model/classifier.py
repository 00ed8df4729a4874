"""Labels a query by its neighbours' vote."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import voting
from tfknn._internal.batches import Data
from tfknn.errors import InputError, check_choice
from tfknn.model.base import Model, Poll
from tfknn.options import TIES, WEIGHTS
from tfknn.search import Neighbors


class Classifier(Model):
    """A k-nearest-neighbour classifier.

    >>> model = Classifier([[0.0], [1.0], [9.0]], ["low", "low", "high"], k=1)
    >>> model.predict([[2.0], [8.0]]).tolist()
    ['low', 'high']

    Args:
        examples: `[rows, ...]` numbers, as an array, a tensor or a `tf.data.Dataset`.
        labels: `[rows]` integers or strings. Leave them out for a dataset of pairs.
        k: how many neighbours vote.
        metric: "l1", "l2" or "cosine".
        weights: "uniform", "distance" (1 / distance) or "hyperplane" (see docs/accuracy.md).
        ties: a tied vote goes to the "lowest" or "highest" label, or to the "nearest" neighbour's.
        class_names: a name to show for each label.
        **options: `standardize`, `entropy_weights`, `deskew`, `gradient_stride`, `components`,
            and those of `Model`.

    Attributes:
        classes: the distinct labels, sorted. They order the probabilities.
    """

    task = "classify"
    output = "label"
    weightings = WEIGHTS

    def __init__(
        self,
        examples: Data,
        labels: Data = None,
        k: int = 5,
        metric: str = "l1",
        weights: str = "uniform",
        ties: str = "lowest",
        *,
        class_names: Mapping[Any, str] | Sequence[tuple[Any, str]] = (),
        **options: Any,
    ) -> None:
        check_choice("ties", ties, TIES)
        self.ties = ties
        names = dict(class_names)
        self._name_of = names.get  # A function, which tf.Module does not try to save.
        super().__init__(examples, labels, k, metric, weights, **options)

    def predict_proba(self, queries: Data, k: int | None = None) -> Any:
        """`[queries, classes]` shares of the vote, in the order of `classes`."""
        return self._answer(queries, k, "probabilities")

    def class_name(self, label: Any) -> str:
        """The name of a label or, where it has none, the label as text."""
        return str(self._name_of(label, label))

    def options(self) -> dict[str, Any]:
        names = [(label, self.class_name(label)) for label in self.classes.tolist()]
        return super().options() | {"ties": self.ties, "class_names": names}

    def read_labels(self, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
        arrays = [array for array in map(_as_labels, parts) if len(array)]
        labels = np.concatenate(arrays or [np.zeros(0, int) if like is None else like[:0]])
        if like is not None and labels.dtype.kind != like.dtype.kind:
            raise InputError(
                f"the model's labels are like {like[0].item()!r}, and these are like "
                f"{labels[0].item()!r}; give both as integers or both as text"
            )
        return labels

    def decide(self, indices: tf.Tensor, ballots: tf.Tensor) -> np.ndarray:
        voters = self._voters(indices)
        return self.classes[voting.winners(voters, ballots, self._class_count, self.ties, True)]

    def outputs(self, poll: Poll, names: Sequence[str]) -> dict[str, tf.Tensor]:
        voters, ballots = self._voters(poll.neighbors.indices), poll.ballots[self.weights]
        outputs = {}
        if "label" in names:
            chosen = voting.winners(voters, ballots, self._class_count, self.ties)
            outputs["label"] = tf.gather(self._labels.value(), chosen)
            if "vote_share" in names:
                outputs["vote_share"] = voting.share_of(chosen, voters, ballots)
        if "probabilities" in names:
            outputs["probabilities"] = voting.shares(voters, ballots, self._class_count)
        return outputs

    def _learn_labels(self) -> None:
        self.classes, class_numbers = np.unique(self.labels, return_inverse=True)
        self._class_count = tf.constant(len(self.classes))
        self._labels = tf.Variable(self.classes, trainable=False)
        self._numbers = tf.Variable(class_numbers.astype(np.int32), trainable=False)

    def _class_numbers(self) -> np.ndarray:
        return self._numbers.numpy()

    def _voters(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._numbers.value(), indices)

    def _ballots(self, weights: str, points: tf.Tensor, neighbors: Neighbors) -> tf.Tensor:
        if weights != "hyperplane":
            return super()._ballots(weights, points, neighbors)

        def offsets(piece: slice) -> tf.Tensor:
            found = self.index.gather(neighbors.indices[piece])
            return self.index.distance.offsets(points[piece], found)

        voters = self._voters(neighbors.indices)
        return voting.hyperplane_ballots(offsets, voters, self.index.examples.columns)


def _as_labels(given: Any) -> np.ndarray:
    """`[rows]` of int64 or str."""
    # NumPy would turn a list of numbers and words into words.
    labels = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"labels must have shape [rows], and not be one-hot; got {labels.shape}")
    if labels.dtype.kind in "OST":
        items = [item.decode() if isinstance(item, bytes) else item for item in labels.tolist()]
        kind = str if items and isinstance(items[0], str) else numbers.Real | np.bool_
        for row, item in enumerate(items):
            if not isinstance(item, kind):
                raise InputError(f"labels must be all integers or all text; row {row} is {item!r}")
        labels = np.array(items)
    if labels.dtype.kind == "U":
        return labels
    if labels.dtype.kind not in "biuf":
        raise InputError(f"labels must be 64-bit integers or text; got {labels.dtype}")
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int64)
    if (wrong := np.flatnonzero(whole != labels)).size:
        raise InputError(
            f"labels must be integers or text, but row {wrong[0]} is {labels[wrong[0]]}; "
            "to predict quantities, use a Regressor (--task=regress)"
        )
    return whole
