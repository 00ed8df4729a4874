"""Predicts quantities by the mean of a query's neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import voting
from tfknn._internal.batches import Data
from tfknn.errors import InputError
from tfknn.model.base import Model, Poll


class Regressor(Model):
    """A k-nearest-neighbour regressor.

    >>> Regressor([[0.0], [1.0], [9.0]], [10, 20, 90], k=2).predict([[0.5]]).tolist()
    [15.0]

    Args:
        examples: `[rows, ...]` numbers, as an array, a tensor or a `tf.data.Dataset`.
        targets: `[rows]` or `[rows, targets]` numbers. Leave them out for a dataset of pairs.
        k: how many neighbours are averaged.
        metric: "l1", "l2" or "cosine".
        weights: "uniform" or "distance" (1 / distance).
        **options: `standardize`, `deskew`, `gradient_stride`, and those of `Model`.
    """

    task = "regress"
    output = "value"
    weightings = ("uniform", "distance")

    def __init__(
        self,
        examples: Data,
        targets: Data = None,
        k: int = 5,
        metric: str = "l1",
        weights: str = "uniform",
        **options: Any,
    ) -> None:
        super().__init__(examples, targets, k, metric, weights, **options)

    def read_labels(self, parts: list[Any], like: np.ndarray | None = None) -> np.ndarray:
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

    def decide(self, indices: tf.Tensor, ballots: tf.Tensor) -> np.ndarray:
        return voting.means(
            tf.gather(self._targets.value(), indices), ballots, running=True
        ).numpy()

    def outputs(self, poll: Poll, names: Sequence[str]) -> dict[str, tf.Tensor]:
        targets = tf.gather(self._targets.value(), poll.neighbors.indices)
        targets = tf.ensure_shape(targets, [None, None, *self.labels.shape[1:]])
        return {"value": voting.means(targets, poll.ballots[self.weights])}

    def _learn_labels(self) -> None:
        if supervised := self.feature_options.supervised:
            raise InputError(f"{supervised[0]} is fitted to classes, so a regressor cannot use it")
        self._targets = tf.Variable(self.labels.copy(), trainable=False)
