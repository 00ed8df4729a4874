"""How far predictions are from the truth."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np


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

    @property
    def total(self) -> int:
        """The number of examples scored."""
        return len(self.truth)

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


class Classification(_Score):
    """The score of `[examples]` predicted labels."""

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

    def per_class(self) -> list[ClassScore]:
        """The counts of each label that is true or predicted, in sorted order."""
        labels, truth, predictions = self.numbered()
        counted = (truth, predictions, truth[truth == predictions])
        counts = (np.bincount(numbers, minlength=len(labels)).tolist() for numbers in counted)
        return [ClassScore(*row) for row in zip(labels.tolist(), *counts, strict=True)]

    def numbered(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted labels, then the truth and the predictions as positions among them."""
        labels, numbers = np.unique([self.truth, self.predictions], return_inverse=True)
        return labels, numbers[0], numbers[1]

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
