"""scikit-learn's neighbour estimators, on tfknn's search.

Each is a subclass of scikit-learn's own, so its arguments, checks, votes and graphs are theirs.
`algorithm`, `leaf_size` and `n_jobs` are accepted and change nothing. The metrics are minkowski
(with p of 1 or more), euclidean, sqeuclidean, manhattan, chebyshev, cosine, hamming and
precomputed.
"""

import numbers
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from tfknn._internal.examples import Examples
from tfknn._internal.memory import require_memory
from tfknn.errors import InputError
from tfknn.search import Index

_METRICS = {name: name for name in ("l1", "l2", "cosine", "chebyshev", "hamming", "minkowski")}
_METRICS |= {"manhattan": "l1", "cityblock": "l1", "euclidean": "l2", "sqeuclidean": "l2"}
_DENSE_ELEMENTS = 2**22


class _OnOurSearch(BaseEstimator):
    """Replaces the search. Only this class uses scikit-learn's private `_fit` and its results."""

    algorithm: str
    _index: Index | None

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._check_algorithm_metric()
        algorithm, self.algorithm = self.algorithm, "brute"  # So that no tree is built.
        try:
            super()._fit(X, y)
        finally:
            self.algorithm = algorithm
        self._build()
        return self

    def _build(self) -> None:
        self._index = None
        if self.effective_metric_ == "precomputed":  # The distances are given.
            return
        metric, parameters = self.effective_metric_, self.effective_metric_params_
        if not isinstance(metric, str) or metric not in _METRICS:
            raise InputError(f"tfknn lacks the metric {metric!r}; it has {', '.join(_METRICS)}")
        if others := [name for name in parameters if name != "p" and parameters[name] is not None]:
            raise InputError(f"tfknn lacks metric_params[{others[0]!r}]; scale the columns instead")
        if sparse.issparse(rows := self._fit_X):
            purpose = "a dense copy of the sparse examples"
            require_memory(4 * rows.shape[0] * rows.shape[1], purpose, "use fewer columns")
        p = parameters["p"] if metric == "minkowski" else 2
        self._index = Index(Examples(_dense(rows), pixels=False), _METRICS[metric], p=p)
        self._fit_method = "tfknn"  # With "brute", `predict` would search by itself.

    def _queries(self, X: Any) -> Any:
        if X is None:
            return self._fit_X
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _as_reported(self, distances: np.ndarray) -> np.ndarray:
        if self.effective_metric_ != "sqeuclidean":
            return np.array(distances)
        # The search's sums have 41 bits, so this undoes the rounding of their roots.
        fractions, exponents = np.frexp(distances**2)
        return np.ldexp(np.round(fractions * 2**44), exponents - 44)

    def kneighbors(
        self, X: Any = None, n_neighbors: Any = None, return_distance: bool = True
    ) -> Any:
        """As scikit-learn's. Of examples at equal distances, the earlier comes first."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        valid = isinstance(k, numbers.Integral) and 0 < int(k) <= self.n_samples_fit_ - (X is None)
        if self._index is None or not valid:  # scikit-learn raises its own error.
            return super().kneighbors(X, n_neighbors, return_distance)
        queries = self._queries(X)
        count, k = queries.shape[0], k + (X is None)
        self._index.prepare(count, k)
        distances, indices = map(np.asarray, self._index.search(_dense(queries), k))
        distances = self._as_reported(distances)
        if X is None:
            # Where duplicates push a row out of its own list, scikit-learn drops the first.
            own = (indices == np.arange(count)[:, None]).argmax(axis=1)
            others = np.arange(k) != own[:, None]
            distances, indices = (a[others].reshape(count, -1) for a in (distances, indices))
        return (distances, indices.astype(np.intp)) if return_distance else indices.astype(np.intp)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit_X" in state:
            self._build()


class KNeighborsClassifier(_OnOurSearch, neighbors.KNeighborsClassifier):
    """As `sklearn.neighbors.KNeighborsClassifier`.

    >>> KNeighborsClassifier(1).fit([[0], [9]], ["a", "b"]).predict([[7]]).tolist()
    ['b']
    """


class KNeighborsRegressor(_OnOurSearch, neighbors.KNeighborsRegressor):
    """As `sklearn.neighbors.KNeighborsRegressor`.

    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0]]).tolist()
    [15.0]
    """


class KNeighborsTransformer(_OnOurSearch, neighbors.KNeighborsTransformer):
    """As `sklearn.neighbors.KNeighborsTransformer`, for estimators with `metric="precomputed"`."""


class NearestNeighbors(_OnOurSearch, neighbors.NearestNeighbors):
    """As `sklearn.neighbors.NearestNeighbors`."""

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """As scikit-learn's. Without `sort_results`, the neighbours are in the examples' order."""
        check_is_fitted(self)
        if self._index is None or (sort_results and not return_distance):
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        queries = self._queries(X)
        radii = np.broadcast_to(self.radius if radius is None else radius, queries.shape[:1])
        reach = float(radii.max()) ** (0.5 if self.effective_metric_ == "sqeuclidean" else 1)
        found = self._index.within(_dense(queries), reach)
        distances = self._as_reported(found.distances.values.numpy())
        indices = found.indices.values.numpy()
        query = found.indices.value_rowids().numpy()
        kept = np.flatnonzero((distances <= radii[query]) & ((indices != query) | (X is not None)))
        if not sort_results:
            kept = kept[np.lexsort((indices[kept], query[kept]))]
        starts = np.searchsorted(query[kept], np.arange(1, len(radii)))
        distances, indices = (
            np.fromiter(np.split(part[kept], starts), object)
            for part in (distances, indices.astype(np.intp))
        )
        return (distances, indices) if return_distance else indices


def _dense(rows: Any) -> np.ndarray | Iterator[np.ndarray]:
    if not sparse.issparse(rows):
        return rows
    size = max(_DENSE_ELEMENTS // rows.shape[1], 1)
    return (rows[start : start + size].toarray() for start in range(0, rows.shape[0], size))
