"""Which classes go wrong, and for which others they are taken."""

from typing import NamedTuple

import numpy as np

from tfknn.evaluation import Classification
from tfknn.evaluation.scores import ClassScore
from tfknn.model import Classifier

# A larger matrix cannot be read, and a part of one would hide errors.
_MOST_MATRIX_CLASSES = 30


class Pair(NamedTuple):
    """How many of the `total` examples of one class were taken for another."""

    truth: str
    prediction: str
    errors: int
    total: int


class Classes(NamedTuple):
    """A classification, class by class.

    Attributes:
        names: of the classes that are true or predicted, in the order of their labels.
        matrix: the confusion matrix in that order; empty if there are too many classes.
        scores: each class's name and counts, lowest recall first.
        pairs: every confused pair, most errors first.
    """

    names: list[str]
    matrix: list[list[int]]
    scores: list[tuple[str, ClassScore]]
    pairs: list[Pair]


def by_class(model: Classifier, score: Classification) -> Classes:
    """The matrix, the worst classes and the most confused pairs."""
    rows = score.per_class()
    names, size = [model.class_name(row.label) for row in rows], len(rows)
    _, truth, predictions = score.numbered()
    cells = truth.astype(np.int64) * size + predictions
    matrix = []
    if size <= _MOST_MATRIX_CLASSES:
        matrix = np.bincount(cells, minlength=size**2).reshape(size, size).tolist()
    confused, counts = np.unique(cells[truth != predictions], return_counts=True)
    pairs = [
        Pair(names[cell // size], names[cell % size], count, rows[cell // size].total)
        for cell, count in zip(confused.tolist(), counts.tolist(), strict=True)
    ]
    pairs.sort(key=lambda pair: (-pair.errors, pair.total))
    scores = sorted(zip(names, rows, strict=True), key=lambda named: _worst_first(named[1]))
    return Classes(names, matrix, scores, pairs)


def _worst_first(row: ClassScore) -> tuple[bool, float, int]:
    return row.recall is None, row.recall or 0, -row.total
