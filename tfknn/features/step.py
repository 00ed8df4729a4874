"""What a feature step is. To add one, subclass `Step` and give it an option in `ModelConfig`."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import tensorflow as tf


class Training(NamedTuple):
    """What a step is fitted to.

    Attributes:
        chunks: starts a pass over float64 `[rows, columns]` values, as the steps before left
            them, and their `[rows]` class numbers.
        class_count: 1 for a regressor.
        power: the exponent with which a column's scale enters the distance.
    """

    chunks: Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]
    class_count: int
    power: float


@dataclasses.dataclass(frozen=True)
class Step(abc.ABC):
    """A map of rows. It holds no arrays: what `fit` gives is saved by name and passed back in.

    Attributes:
        setting: the value of its option.
        shape: of one example, as the user gave it.
        uses_labels: whether `fit` does, so that validation must refit it.
        elementwise: whether each output depends on one input alone. The last bits of other steps
            vary with the batch, so their features are rounded to float32.
    """

    setting: int
    shape: tuple[int, ...]
    uses_labels: ClassVar[bool] = False
    elementwise: ClassVar[bool] = False

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        """The float64 arrays that the step learns, by name."""
        return {}

    @abc.abstractmethod
    def __call__(self, rows: tf.Tensor, fitted: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Maps float64 `[rows, columns]` to float64 `[rows, features]`."""
