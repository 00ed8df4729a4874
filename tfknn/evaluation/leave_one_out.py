"""Finds the neighbours of training rows, each without itself. Its duplicates stay."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.examples import Examples
from tfknn._internal.ids import Ids
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features.pipeline import steps_using_labels
from tfknn.model import Model
from tfknn.search import Neighbors

# The model that searched, the queries as its index saw them, and their neighbours.
Search = tuple[Model, tf.Tensor, Neighbors]

_FOLDS = 5
_STEP_ELEMENTS = 2**22
# The index checks that a whole answer fits in memory, and this one comes a step at a time.
_LARGEST_PREPARED_K = 100


def search(
    model: Model, rows: np.ndarray, k: int, config: ModelConfig | None = None
) -> tuple[np.ndarray, Iterator[Search]]:
    """Searches of some rows at a time, and the order that puts their results as `rows` are.

    Feature steps that learn from labels are fitted again, in folds, without the rows to score.
    A `config` takes the place of the model's own.
    """
    check_k(k, model.index.size)
    refit = bool(steps_using_labels(config or model.config))
    count = min(-(-len(rows) * _FOLDS // model.index.size), len(rows)) if refit else 1
    folds = [np.arange(fold, len(rows), count) for fold in range(count)]

    def searches() -> Iterator[Search]:
        for fold in folds:
            if refit:
                searcher = _fitted_without(model, config or model.config, rows[fold])
            else:
                searcher = with_config(model, config) if config else model
            yield from search_as_fitted(searcher, rows[fold], k)

    return np.argsort(np.concatenate(folds)), searches()


def search_as_fitted(model: Model, rows: np.ndarray, k: int) -> Iterator[Search]:
    """As `search`, in the order of `rows`, with the features as they are."""
    size = prepare_steps(model, len(rows), k + 1)
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        points = model.index.gather(some)
        distances, indices = (part.numpy() for part in model.index.search(points, k + 1))
        indices, distances = map(tf.constant, without_itself(some, indices, distances))
        yield model, points, Neighbors(distances, indices)


def without_itself(rows: np.ndarray, indices: np.ndarray, *more: np.ndarray) -> list[np.ndarray]:
    """Cuts the `[rows, k + 1]` neighbours of some rows, and `more` about them, to k others."""
    # Duplicates with lower numbers may push a row out of its own list.
    past_itself = np.logical_or.accumulate(indices == rows[:, None], axis=1)[:, :-1]
    return [np.where(past_itself, part[:, 1:], part[:, :-1]) for part in (indices, *more)]


def check_k(k: int, size: int) -> None:
    """Refuses a k that leaves no row out."""
    if k >= size:
        raise InputError(f"leave-one-out needs a k below {size}, the number of examples; got {k}")


def prepare_steps(model: Model, queries: int, k: int) -> int:
    """Tells the index how many queries are coming, and gives the number to search at a time."""
    model.index.prepare(queries, min(k, _LARGEST_PREPARED_K))
    return max(_STEP_ELEMENTS // max(model.index.examples.columns, 128, 2 * k), 1)


def with_config(model: Model, config: ModelConfig) -> Model:
    """A model of the same examples with other options."""
    return model.replace(config=config, features=None, index=None)


def subset(model: Model, rows: np.ndarray, **parts: Any) -> Model:
    """A model of these ascending rows, numbered anew. Its features stay as they were fitted."""
    if len(rows) < model.examples.count:
        examples = Examples(model.examples.chunks(rows), model.examples.pixels)
        chosen = {"examples": examples, "labels": model.labels[rows], "index": None}
        parts = chosen | {"ids": Ids.of(None, len(rows))} | parts
    return model.replace(**{"config": dataclasses.replace(model.config, k=1)} | parts)


def _fitted_without(model: Model, config: ModelConfig, rows: np.ndarray) -> Model:
    others = np.delete(np.arange(model.examples.count), rows)
    parts = dataclasses.replace(model.parts, config=config)
    features = parts.fit_features(model.class_numbers, others)
    return model.replace(config=config, features=features, index=None)
