"""How far predictions are from the truth."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from tfknn._internal import text


class ClassScore(NamedTuple):
    """One class's counts. Its recall is also called its accuracy."""

    label: Any
    total: int
    predicted: int
    correct: int

    @property
    def recall(self) -> float | None:
        """The share of its examples that were found."""
        return self.correct / self.total if self.total else None

    @property
    def precision(self) -> float | None:
        """The share of its predictions that were right."""
        return self.correct / self.predicted if self.predicted else None


@dataclasses.dataclass(frozen=True, eq=False)
class _Score:
    truth: np.ndarray
    predictions: np.ndarray
    nearest_distances: np.ndarray | None = None
    max_distance: float | None = None

    @property
    def total(self) -> int:
        """The number of examples scored."""
        return len(self.truth)

    @property
    def known(self) -> np.ndarray | None:
        """With `max_distance`, whether each example has a training example that near."""
        if self.max_distance is None or self.nearest_distances is None:
            return None
        return self.nearest_distances <= self.max_distance

    @property
    def unknown(self) -> int | None:
        """With `max_distance`, how many examples have none that near. They are scored too."""
        return None if self.known is None else int(np.sum(~self.known))

    def distance_quantile(self, share: float) -> float:
        """The least `max_distance` that leaves this share of the examples known."""
        return float(np.quantile(np.asarray(self.nearest_distances), share, method="inverted_cdf"))

    def summary(self) -> dict[str, Any]:
        """The main figures, by name. The first is the one to minimise."""
        raise NotImplementedError

    @property
    def loss(self) -> float:
        """Errors for classes; RMSE for quantities."""
        return next(iter(self.summary().values()))

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={value!r}" for name, value in self.summary().items())
        return f"{type(self).__name__}({figures})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Classification(_Score):
    """The score of `[examples]` predicted labels.

    Attributes:
        truth, predictions: the labels.
        nearest_distances: from each example to its nearest training example.
        majority: the most common training label.
        in_top5: whether each true label was among the five classes with most votes.
    """

    majority: Any = None
    in_top5: np.ndarray | None = None

    @property
    def errors(self) -> int:
        """The number of wrong labels."""
        return int(np.sum(self.truth != self.predictions))

    @property
    def error_rate(self) -> float:
        """The share of wrong labels."""
        return self.errors / self.total

    @property
    def accuracy(self) -> float:
        """The share of right labels."""
        return (self.total - self.errors) / self.total

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the most common training label."""
        return float(np.mean(self.truth == self.majority))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have examples."""
        return float(np.mean([row.correct / row.total for row in self.per_class() if row.total]))

    @property
    def macro_f1(self) -> float:
        """The mean F1 score of the classes that are true or predicted."""
        rows = self.per_class()
        return float(np.mean([2 * row.correct / (row.total + row.predicted) for row in rows]))

    @property
    def top5_accuracy(self) -> float | None:
        """The share of true labels among the five most voted; None for ten classes or fewer."""
        return None if self.in_top5 is None else float(np.mean(self.in_top5))

    def per_class(self) -> list[ClassScore]:
        """The counts of each label that is true or predicted, in sorted order."""
        labels, truth, predictions = self.numbered()
        counted = (truth, predictions, truth[truth == predictions])
        counts = (np.bincount(numbers, minlength=len(labels)).tolist() for numbers in counted)
        return [ClassScore(*row) for row in zip(labels.tolist(), *counts, strict=True)]

    def numbered(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted labels, then the truth and the predictions as positions among them."""
        labels, numbers = text.factorize(np.concatenate([self.truth, self.predictions]))
        return labels, numbers[: self.total], numbers[self.total :]

    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("errors", "total", "error_rate", "accuracy")}


class Regression(_Score):
    """The score of `[examples]` or `[examples, targets]` values, averaged over the targets."""

    @property
    def mae(self) -> float:
        """The mean absolute error."""
        return float(np.mean(np.abs(self.predictions - self.truth)))

    @property
    def rmse(self) -> float:
        """The root of the mean squared error."""
        return float(np.mean(np.sqrt(self._squared_errors())))

    @property
    def r2(self) -> float:
        """The share of the variance explained. A constant target gives 1 if it is met, else 0."""
        errors, variance = self._squared_errors(), np.var(self.truth, axis=0)
        varies = np.ptp(self.truth, axis=0) > 0
        return float(
            np.mean(np.where(varies, 1 - errors / np.where(varies, variance, 1), errors == 0))
        )

    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("rmse", "mae", "r2", "total")}

    def _squared_errors(self) -> np.ndarray:
        return np.mean((self.predictions - self.truth) ** 2, axis=0)


Score = Classification | Regression
