"""scikit-learn estimators on tfknn's search. They need the `sklearn` extra."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tfknn._internal.examples import Examples
from tfknn.errors import InputError, check_choice
from tfknn.model import Classifier, Model, Regressor

_METRICS = {
    "l1": "l1",
    "manhattan": "l1",
    "cityblock": "l1",
    "l2": "l2",
    "euclidean": "l2",
    "cosine": "cosine",
}


class _KNeighbors(BaseEstimator):
    _model_type: type[Classifier | Regressor]
    n_samples_fit_: int

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        metric: str = "minkowski",
        p: float = 2,
    ) -> None:
        self.n_neighbors, self.weights, self.metric, self.p = n_neighbors, weights, metric, p

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The neighbours of the queries or, given none, of each training row but for itself."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_is_fitted(self)
        if X is None:
            found = self.model_.poll_others(np.arange(self.n_samples_fit_), k, ()).neighbors
        else:
            found = self.model_.neighbors(self._queries(X), k)
        distances, indices = found.distances.numpy(), found.indices.numpy().astype(np.intp)
        return (distances, indices) if return_distance else indices

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if model := state.pop("model_", None):
            examples = model.examples.read(np.arange(model.examples.count))
            state["_arrays"] = (examples, model.labels, model.metric, model.weights)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = state.pop("_arrays", None)
        super().__setstate__(state)
        if arrays:
            self._build(*arrays)

    def _fit(self, examples: np.ndarray, labels: np.ndarray) -> Self:
        if not isinstance(self.n_neighbors, numbers.Integral) or int(self.n_neighbors) < 1:
            raise InputError(f"n_neighbors must be 1 or more; got {self.n_neighbors!r}")
        check_choice("weights", self.weights, Regressor.weightings)
        check_choice("metric", self.metric, ["minkowski", *_METRICS])
        if self.metric == "minkowski" and self.p not in (1, 2):
            raise InputError(f"p must be 1 or 2; got {self.p!r}")
        metric = _METRICS.get(self.metric) or f"l{int(self.p)}"
        self._build(examples, labels, metric, self.weights)
        self.n_samples_fit_ = len(examples)
        return self

    def _build(self, examples: np.ndarray, labels: np.ndarray, metric: str, weights: str) -> None:
        # As in scikit-learn, no type means pixels, and k is checked against the size when used.
        self.model_: Model = self._model_type(Examples(examples, False), labels, 1, metric, weights)

    def _queries(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):
    """As scikit-learn's, for the metrics "minkowski" (p of 1 or 2), "l1", "l2" and "cosine".

    >>> KNeighborsClassifier(1).fit([[0], [9]], ["a", "b"]).predict([[7]]).tolist()
    ['b']
    """

    _model_type = Classifier

    def fit(self, X: Any, y: Any) -> Self:
        """Indexes `[rows, columns]` examples with their `[rows]` labels."""
        examples, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self.classes_, class_numbers = np.unique(labels, return_inverse=True)
        return self._fit(examples, class_numbers)

    def predict(self, X: Any) -> np.ndarray:
        """Each query's label."""
        queries = self._queries(X)
        return self.classes_[self.model_.predict(queries, self.n_neighbors)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[queries, classes]` shares of the vote, in the order of `classes_`."""
        queries = self._queries(X)
        return self.model_.predict_proba(queries, self.n_neighbors)


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _KNeighbors):
    """As scikit-learn's, with the metrics of `KNeighborsClassifier`.

    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0]]).tolist()
    [15.0]
    """

    _model_type = Regressor

    def fit(self, X: Any, y: Any) -> Self:
        """Indexes `[rows, columns]` examples with their `[rows]` or `[rows, targets]` values."""
        return self._fit(*validate_data(self, X, y, multi_output=True, y_numeric=True))

    def predict(self, X: Any) -> np.ndarray:
        """Each query's value or values."""
        queries = self._queries(X)
        return self.model_.predict(queries, self.n_neighbors)
