"""Runs the chosen steps as one graph."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfknn import metrics
from tfknn._internal.batches import rechunk
from tfknn._internal.examples import Examples
from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import map_chunks_on_all_cores
from tfknn._internal.variables import as_variable, read
from tfknn.config import STEPS, ModelConfig, lookup
from tfknn.features.step import Step, Training

# Each step's arrays, by the names of the step and of the array.
Fitted = Mapping[str, Mapping[str, np.ndarray]]

_CHUNK_ELEMENTS = 2**16
_FIT_ELEMENTS = 2**21


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """Maps `[rows, columns]` to `[rows, features]`, in float64 with at most one rounding.

    Attributes:
        config: has the settings of the steps.
        shape: of one example.
        categories: how many of the last columns hold category codes, which pass through.
        fitted: the arrays of each step to run, in their order.
        dtype: the name of the features' type.
    """

    config: ModelConfig
    shape: tuple[int, ...]
    categories: int
    fitted: Fitted
    dtype: str

    @classmethod
    def fit(
        cls,
        config: ModelConfig,
        form: Examples,
        categories: int,
        examples: Callable[[], Iterable[np.ndarray]],
        classes: np.ndarray,
    ) -> Self:
        """Fits each step to the output of all before it.

        `examples` starts a pass over batches of rows like those in `form`.
        """
        fitted: dict[str, dict[str, np.ndarray]] = {}

        def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            so_far, start = cls(config, form.shape, categories, dict(fitted), "float64"), 0
            # Sums depend on where they are split, so every source is split in the same places.
            for chunk in rechunk(examples(), max(_FIT_ELEMENTS // form.columns, 1)):
                rows = chunk.reshape(-1, form.columns)
                rows = so_far(rows).numpy() if fitted else rows.astype(np.float64)
                yield rows[:, : rows.shape[1] - categories], classes[start : start + len(rows)]
                start += len(rows)

        power = metrics.create(config.metric, config.p).power
        training = Training(chunks, int(classes.max()) + 1, power)
        steps = {name: _step(name, config, form.shape) for name in config.steps}
        for name, step in steps.items():
            fitted[name] = step.fit(training)
        # float32 would merge near values of a wide column, such as timestamps. Pixels have none.
        precise = not form.pixels and all(step.elementwise for step in steps.values())
        return cls(config, form.shape, categories, fitted, "float64" if precise else "float32")

    def __call__(self, rows: Any) -> tf.Tensor:
        """The features of `[rows, columns]` numbers."""
        fitted = [{name: read(v) for name, v in step.items()} for step in self._fitted_variables]
        columns = math.prod(self.shape)
        # A few rows are done before a pipeline would have started.
        few = tf.executing_eagerly() and len(rows) * columns <= _CHUNK_ELEMENTS
        layout = (self._steps, columns, self.categories, self.dtype)
        return (_apply if few else _apply_in_chunks)(tf.convert_to_tensor(rows), fitted, *layout)

    @property
    def variables(self) -> list[tf.Variable]:
        """The variables that a traced call reads."""
        return tf.nest.flatten(self._fitted_variables)

    @functools.cached_property
    def _fitted_variables(self) -> list[dict[str, tf.Variable]]:
        return [tf.nest.map_structure(as_variable, dict(each)) for each in self.fitted.values()]

    @functools.cached_property
    def _steps(self) -> tuple[Step, ...]:
        return tuple(_step(name, self.config, self.shape) for name in self.fitted)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.shape, self.categories, self.fitted, self.dtype)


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
    dtype: str,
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
