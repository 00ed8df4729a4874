"""Finds the neighbours of training rows, each without itself. Its duplicates stay."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError
from tfknn.features.pipeline import steps_using_labels
from tfknn.model import Model
from tfknn.search import Index, Neighbors

# The model that searched, the queries as its index saw them, and their neighbours.
Search = tuple[Model, tf.Tensor, Neighbors]

_FOLDS = 5


def other_neighbors(index: Index, rows: np.ndarray, k: int) -> tuple[tf.Tensor, Neighbors]:
    """These rows of an index, and the k nearest other rows of each."""
    if k >= index.size:
        raise InputError(
            f"leave-one-out needs a k below {index.size}, the number of examples; got {k}"
        )
    points = index.gather(rows)
    found = [part.numpy() for part in index.search(points, k + 1)]
    # Duplicates with lower numbers may push a row out of its own list.
    past_itself = np.logical_or.accumulate(found[1] == rows[:, None], axis=1)[:, :k]
    others = (np.where(past_itself, part[:, 1:], part[:, :k]) for part in found)
    return points, Neighbors(*map(tf.constant, others))


def search(
    model: Model, rows: np.ndarray, k: int, size: int
) -> tuple[np.ndarray, Iterator[Search]]:
    """Searches of `size` rows at a time, and the order that puts their results as `rows` are.

    Feature steps that learn from labels are fitted again, in folds, without the rows to score.
    """
    refit = bool(steps_using_labels(model.config))
    count = min(-(-len(rows) * _FOLDS // model.index.size), len(rows)) if refit else 1
    folds = [np.arange(fold, len(rows), count) for fold in range(count)]

    def searches() -> Iterator[Search]:
        for fold in folds:
            searcher = _fitted_without(model, rows[fold]) if refit else model
            for start in range(0, len(fold), size):
                yield (
                    searcher,
                    *other_neighbors(searcher.index, rows[fold[start : start + size]], k),
                )

    return np.argsort(np.concatenate(folds)), searches()


def _fitted_without(model: Model, rows: np.ndarray) -> Model:
    others = np.setdiff1d(np.arange(model.examples.count), rows)
    return model.replace(features=model.parts.fit_features(model.class_numbers, others), index=None)
