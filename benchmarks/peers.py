"""Other exact searches. Each takes float32 rows, its fastest type, and uses every core."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
import sklearn.neighbors
import sklearnex.neighbors

Search = Callable[[np.ndarray, int], Any]
Build = Callable[[np.ndarray], Search]

METRIC_NAMES = {"l1": "manhattan", "l2": "euclidean", "cosine": "cosine"}
LIBRARIES = {"scikit-learn": sklearn.neighbors, "intelex": sklearnex.neighbors}


def builders(metric: str) -> dict[str, Build]:
    """The peers that have this metric, by name."""
    if metric == "dot":
        return {"faiss flat": lambda rows: _faiss("Flat", metric, rows)}
    found = {
        "scikit-learn": lambda rows: _estimator("scikit-learn", metric, "auto", rows),
        "intelex": lambda rows: _estimator("intelex", metric, "brute", rows),
        "faiss flat": lambda rows: _faiss("Flat", metric, rows),
    }
    if metric != "l1":
        found["faiss Panorama"] = lambda rows: _faiss(_panorama(rows.shape[1]), metric, rows)
    return found


def _estimator(library: str, metric: str, algorithm: str, rows: np.ndarray) -> Search:
    options = {"metric": METRIC_NAMES[metric], "algorithm": algorithm, "n_jobs": -1}
    return LIBRARIES[library].NearestNeighbors(**options).fit(rows).kneighbors


def _panorama(columns: int) -> str:
    return f"PCA{columns},FlatL2Panorama{min(28, max(columns // 8, 1))}_512"


def _faiss(recipe: str, metric: str, rows: np.ndarray) -> Search:
    # Cosine distance ranks as L2 does between rows of unit length.
    recipe = "L2norm," + recipe if metric == "cosine" else recipe
    kind = {"l1": faiss.METRIC_L1, "dot": faiss.METRIC_INNER_PRODUCT}.get(metric, faiss.METRIC_L2)
    index = faiss.index_factory(rows.shape[1], recipe, kind)
    index.train(rows)
    index.add(rows)
    return index.search
