"""Runs the chosen steps as one graph."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfknn import metrics
from tfknn._internal.batches import rechunk
from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import map_chunks_on_all_cores
from tfknn._internal.variables import as_variable, read
from tfknn.config import STEPS, ModelConfig, lookup
from tfknn.features.step import Step, Training

# Each step's arrays, by the names of the step and of the array.
Fitted = Mapping[str, Mapping[str, np.ndarray]]

_CHUNK_ELEMENTS = 2**16
_FIT_ELEMENTS = 2**21


class Features(tf.Module):
    """Maps `[rows, columns]` to float32 `[rows, features]`, in float64 with one rounding.

    Args:
        config: has the settings of the steps.
        shape: of one example.
        categories: how many of the last columns hold category codes, which pass through.
        fitted: the arrays of each step to run, in their order.
    """

    def __init__(
        self, config: ModelConfig, shape: tuple[int, ...], categories: int, fitted: Fitted
    ) -> None:
        super().__init__()
        self._arguments = lambda: (config, shape, categories, fitted)
        self._columns, self._categories = math.prod(shape), categories
        steps = tuple(_step(name, config, shape) for name in fitted)
        self._steps = lambda: steps  # A function keeps tf.Module from wrapping the tuple.
        self._variables = [
            {name: as_variable(array) for name, array in arrays.items()}
            for arrays in fitted.values()
        ]

    @classmethod
    def fit(
        cls,
        config: ModelConfig,
        shape: tuple[int, ...],
        categories: int,
        examples: Callable[[], Iterable[np.ndarray]],
        classes: np.ndarray,
    ) -> Self:
        """Fits each step to the output of all before it. `examples` starts a pass over batches."""
        fitted: dict[str, dict[str, np.ndarray]] = {}
        columns = math.prod(shape)

        def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            so_far, start = cls(config, shape, categories, fitted), 0
            # Sums depend on where they are split, so every source is split in the same places.
            for chunk in rechunk(examples(), max(_FIT_ELEMENTS // columns, 1)):
                rows = chunk.reshape(-1, columns)
                rows = so_far(rows, tf.float64).numpy() if fitted else rows.astype(np.float64)
                yield rows[:, : rows.shape[1] - categories], classes[start : start + len(rows)]
                start += len(rows)

        power = metrics.create(config.metric, config.p).power
        training = Training(chunks, int(classes.max()) + 1, power)
        for name in config.steps:
            fitted[name] = _step(name, config, shape).fit(training)
        return cls(config, shape, categories, fitted)

    @property
    def fitted(self) -> Fitted:
        """What the steps learned."""
        return self._arguments()[3]

    def __call__(self, rows: Any, dtype: tf.DType = tf.float32) -> tf.Tensor:
        """The features of `[rows, columns]` numbers."""
        fitted = [{name: read(v) for name, v in step.items()} for step in self._variables]
        layout = (self._steps(), self._columns, self._categories, dtype)
        # A few rows are done before a pipeline would have started.
        few = tf.executing_eagerly() and len(rows) * self._columns <= _CHUNK_ELEMENTS
        return (_apply if few else _apply_in_chunks)(tf.convert_to_tensor(rows), fitted, *layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments()


def steps_using_labels(config: ModelConfig) -> list[str]:
    """The names of the chosen steps that are fitted to the classes."""
    return [name for name in config.steps if lookup("step", name, STEPS).uses_labels]


def _step(name: str, config: ModelConfig, shape: tuple[int, ...]) -> Step:
    return lookup("step", name, STEPS)(getattr(config, name), tuple(shape))


@shared_graph
def _apply(
    rows: tf.Tensor,
    fitted: Sequence[Mapping[str, tf.Tensor]],
    steps: Sequence[Step],
    columns: int,
    categories: int,
    dtype: tf.DType,
) -> tf.Tensor:
    rows = tf.cast(rows, tf.float64)
    numbers, codes = rows[:, : columns - categories], rows[:, columns - categories :]
    for step, arrays in zip(steps, fitted, strict=True):
        numbers = step(numbers, arrays)
    return tf.cast(tf.concat([numbers, codes], 1) if categories else numbers, dtype)


@shared_graph
def _apply_in_chunks(rows: tf.Tensor, fitted: Any, steps: Any, columns: int, *more: Any) -> Any:
    with tf.device("/CPU:0"):
        return map_chunks_on_all_cores(
            lambda chunk: _apply(rows[chunk], fitted, steps, columns, *more),
            tf.shape(rows)[0],
            max(_CHUNK_ELEMENTS // columns, 1),
        )
