"""`tune` beside scikit-learn's grid search, and `audit` beside the peers' search.

Beside the data folder, user-files/tables/ holds the tables. In it, banking77/minilm.npz holds
sentence embeddings.
"""

import functools
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import datasets, model_selection, neighbors, pipeline, preprocessing

import tfknn
from benchmarks import peers
from benchmarks.inputs import Inputs, measurements
from benchmarks.table import Estimate, best_time, compare, duration, goal, row, timed
from tfknn import data
from tfknn.evaluation.selection import Selection

# Each file, and its label's column.
_TABLES = {
    "Smarket.csv": "Direction",
    "banknote_authentication.csv": "5",
    "breast-cancer-wisconsin.data": "11",
    "ecoli.data": "9",
    "glass.data": "11",
    "heart_scale": "1",
    "penguins.csv": "species",
    "pima-indians-diabetes.csv": "9",
    "titanic_train.csv": "Survived",
    "winequality-red.csv": "quality",
}
_BUNDLED = ("iris", "wine", "breast_cancer", "digits")
_SPLITS = 5
_MAX_K = 30
_AUDIT_K = 10
_AUDIT_PEERS = ("scikit-learn", "faiss flat")
_PEER_QUERIES = 2000


def rows(given: Inputs) -> Iterator[str]:
    for part in (accuracy, banking77, tuning_time, audit):
        yield from part(given)


def accuracy(given: Inputs) -> Iterator[str]:
    """Accuracy on 30% of each table, which neither side sees, as a mean over seeded splits."""
    means = []
    for name, examples, labels in _tables(given):
        means.append(np.mean([_both(examples, labels, seed) for seed in range(_SPLITS)], axis=0))
        yield row(f"tune, {name}", f"{means[-1][0]:.2%}", f"{means[-1][1]:.2%} grid search")
    ours, theirs = np.mean(means, axis=0)
    yield row(
        f"tune, mean of {len(means)} tables",
        f"{ours:.2%}",
        f"{theirs:.2%} grid search",
        target=goal("as accurate", ours >= theirs),
    )


def banking77(given: Inputs) -> Iterator[str]:
    arrays = np.load(given.folder / "banking77" / "minilm.npz")
    seconds, tuning = timed(
        lambda: tfknn.tune(tfknn.Classifier(arrays["x_train"], arrays["y_train"]))
    )
    score = tfknn.evaluate(tuning.model, arrays["x_test"], arrays["y_test"]).accuracy
    ours = f"{score:.2%} in {duration(seconds)}"
    yield row("tune, Banking77's test rows", ours, target=goal("93%", score >= 0.93))


def tuning_time(given: Inputs) -> Iterator[str]:
    examples = measurements(16).examples[:5000]
    random = np.random.default_rng(0)
    labels = np.argmax(
        examples @ random.normal(size=(16, 4)) / examples.std() + random.normal(size=(5000, 4)),
        axis=1,
    )
    ours, _ = timed(lambda: tfknn.tune(tfknn.Classifier(examples, labels)).model)
    theirs, _ = timed(lambda: grid_search().fit(examples, labels))
    yield compare("tune, 5,000 x 16 table", ours, {"grid search": theirs}, 5)


def audit(given: Inputs) -> Iterator[str]:
    """MNIST with 2% of its labels changed at random."""
    random, labels = np.random.default_rng(0), given.mnist.labels.copy()
    changed = random.choice(len(labels), len(labels) // 50, replace=False)
    labels[changed] = (labels[changed] + random.integers(1, 10, len(changed))) % 10
    builders = peers.builders("l2")
    for count, timer in ((2000, best_time), (len(labels), timed)):
        images = given.mnist.examples[:count]
        ours, found = timer(functools.partial(_our_audit, images, labels[:count]))
        theirs = {name: _their_search(builders[name], images) for name in _AUDIT_PEERS}
        yield compare(f"audit, {count:,} MNIST images, beside a search alone", ours, theirs)
    share = np.isin(changed, [each.id for each in found.suspects[: len(labels) * 3 // 100]]).mean()
    case = "audit, changed labels among the top 3% of suspects"
    yield row(case, f"{share:.1%}", target=goal("90%", share >= 0.9))


def grid_search() -> model_selection.GridSearchCV:
    """Five-fold, over scaling, p, weights and k, on every core."""
    steps = [("scale", "passthrough"), ("vote", neighbors.KNeighborsClassifier())]
    grid = {
        "scale": ["passthrough", preprocessing.StandardScaler()],
        "vote__n_neighbors": range(1, _MAX_K + 1),
        "vote__p": [1, 2],
        "vote__weights": ["uniform", "distance"],
    }
    return model_selection.GridSearchCV(pipeline.Pipeline(steps), grid, n_jobs=-1)


def grid_predictions(
    examples: np.ndarray, labels: np.ndarray, queries: np.ndarray, numeric: int
) -> np.ndarray:
    """What `grid_search` predicts, but for ties of distance, from one search for all k.

    Labels are numbers from 0. Only the first `numeric` columns are scaled; the rest are one-hot.
    """

    def predict(known: Any, asked: np.ndarray) -> np.ndarray:
        """`[queries, scaling, k, p, weights]`, in the grid's order."""
        scaler = preprocessing.StandardScaler().fit(examples[known])
        scale = np.where(np.arange(examples.shape[1]) < numeric, scaler.scale_, 1)
        found = np.zeros((len(asked), 2, _MAX_K, 2, 2), int)
        for (scaled, unit), p in itertools.product(enumerate((1, scale)), (1, 2)):
            index = neighbors.NearestNeighbors(p=p).fit(examples[known] / unit)
            distances, indices = index.kneighbors(asked / unit, _MAX_K)
            votes = np.eye(labels.max() + 1)[labels[known][indices]]
            inverse = np.where(distances[:, :1] == 0, distances == 0, 1 / (distances + 1e-300))
            for weighted, weights in enumerate((1, inverse[..., None])):
                found[:, scaled, :, p - 1, weighted] = np.cumsum(votes * weights, 1).argmax(2)
        return found.reshape(len(asked), -1)

    with warnings.catch_warnings(action="ignore"):  # Some classes have fewer rows than folds.
        folds = list(model_selection.StratifiedKFold().split(examples, labels))
    scores = [np.mean(predict(a, examples[b]) == labels[b, None], axis=0) for a, b in folds]
    return predict(slice(None), queries)[:, np.mean(scores, axis=0).argmax()]


def _tables(given: Inputs) -> Iterator[tuple[str, Any, np.ndarray]]:
    for name, column in _TABLES.items():
        path = given.folder.parent / "user-files" / "tables" / name
        train = data.load(str(path), data.Options(label_column=column)).train
        yield name, train.table, np.unique(train.labels, return_inverse=True)[1]
    for name in _BUNDLED:
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)


def _both(examples: Any, labels: np.ndarray, seed: int) -> tuple[float, float]:
    """The accuracy of `tune` and of the grid search, on one split."""
    split = model_selection.train_test_split(
        np.arange(len(labels)), test_size=0.3, stratify=labels, random_state=seed
    )
    train, test = (
        examples[at] if isinstance(examples, np.ndarray) else examples.take(at) for at in split
    )
    known, truth = (labels[at] for at in split)
    model = tfknn.Classifier(train, known, standardize=False)
    if len(known) > 1000:
        config = tfknn.tune(model).config
    else:  # The choice that `tune` makes here, without the five more that give its held-out score.
        config = Selection({}, "accuracy", None, None, 0).choose(model, id)[0].config
    ours = tfknn.evaluate(tfknn.Classifier(train, known, **vars(config)), test, truth).accuracy

    # The grid search gets the same columns and fills, with the categories one-hot.
    numeric = model.examples.columns - model.parts.categories
    sizes = [len(values) for values in model.table.categories.values()] if model.table else []

    def one_hot(part: Any) -> np.ndarray:
        points = model.map_points(lambda points: points, part).numpy().astype(float)
        codes = (points[:, [numeric + n]] == np.arange(size) for n, size in enumerate(sizes))
        return np.hstack([points[:, :numeric], *codes])

    return ours, np.mean(grid_predictions(one_hot(train), known, one_hot(test), numeric) == truth)


def _our_audit(images: np.ndarray, labels: np.ndarray) -> Any:
    return tfknn.audit(tfknn.Classifier(images, labels, metric="l2"), k=_AUDIT_K)


def _their_search(build: peers.Build, images: np.ndarray) -> float:
    """The seconds to search for every row, scaled up from some where they are many."""
    images = images.astype(np.float32)
    queries = images[:_PEER_QUERIES]
    seconds, _ = best_time(lambda: build(images)(queries, _AUDIT_K + 1))
    return (
        seconds if len(queries) == len(images) else Estimate(seconds * len(images) / len(queries))
    )
