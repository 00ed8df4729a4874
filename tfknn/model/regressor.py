"""Predicts quantities by the mean of a query's neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import voting
from tfknn._internal.batches import Data
from tfknn._internal.graphs import shared_graph
from tfknn._internal.variables import read
from tfknn.config import ModelConfig, documents_options
from tfknn.errors import InputError
from tfknn.features.pipeline import steps_using_labels
from tfknn.model.base import Model
from tfknn.search import Neighbors


@documents_options
class Regressor(Model):
    """A k-nearest-neighbour regressor. It refuses the options that need classes.

    >>> Regressor([[0.0], [1.0], [9.0]], [10, 20, 90], k=2).predict([[0.5]]).tolist()
    [15.0]

    Args:
        examples: as for `Classifier`.
        targets: `[rows]` or `[rows, targets]` numbers. Leave them out for a dataset of pairs.
        {options}
        ids, columns, target, id_column, convention, public: as for `Classifier`.

    Raises:
        InputError: if the examples, the targets or an option cannot be used.
    """

    task = "regress"
    vote_outputs = ("value",)

    def __init__(
        self,
        examples: Data,
        targets: Data = None,
        k: int = ModelConfig.k,
        metric: str = ModelConfig.metric,
        weights: str = ModelConfig.weights,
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
        columns: Sequence[str] = (),
        target: Sequence[str] = (),
        id_column: str | None = None,
        convention: str | None = None,
        public: bool = False,
    ) -> None:
        super().__init__(examples, targets, locals())

    @classmethod
    def read_labels(cls, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
        try:
            targets = np.concatenate([np.asarray(part, np.float64) for part in parts])
        except (TypeError, ValueError) as error:
            raise InputError(
                f"targets must be numbers, one row for each example: {error}"
            ) from None
        if targets.ndim > 2 or 0 in targets.shape[1:]:
            raise InputError(f"targets must be [rows] or [rows, targets]; got {targets.shape}")
        if (wrong := np.argwhere(~np.isfinite(targets))).size:
            raise InputError(f"targets must be finite, but row {wrong[0, 0]} is not")
        if like is None:
            return targets
        if np.prod(targets.shape[1:]) != like[0].size:
            raise InputError(f"the model has {like[0].size} targets; got shape {targets.shape}")
        return targets.reshape(len(targets), *like.shape[1:])

    def vote(
        self, neighbors: Neighbors, weights: tf.Tensor, outputs: tuple[str, ...]
    ) -> dict[str, tf.Tensor]:
        value = _mean(read(self._variables["targets"]), neighbors.indices, weights, False)
        if not tf.executing_eagerly():
            value = tf.ensure_shape(value, [None, *self.labels.shape[1:]])
        return {"value": value}

    def running_votes(self, indices: Any, weights: Any) -> np.ndarray:
        indices, weights = tf.convert_to_tensor(indices), tf.convert_to_tensor(weights)
        return _mean(read(self._variables["targets"]), indices, weights, True).numpy()

    def _learn_labels(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        needy = steps_using_labels(self.config)
        if needy := needy + ["weights=hyperplane"] * (self.weights == "hyperplane"):
            raise InputError(f"`{needy[0]}` needs classes, so a regressor cannot use it")
        return np.zeros(len(self.labels), np.int32), {"targets": self.labels}

    def _classes_of(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(indices)


@shared_graph
def _mean(targets: tf.Tensor, indices: tf.Tensor, weights: tf.Tensor, running: bool) -> tf.Tensor:
    return voting.means(tf.gather(targets, indices), weights, running)
