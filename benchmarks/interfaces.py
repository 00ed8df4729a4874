"""Models, through each way that a Python program can call them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sklearn.datasets
import tensorflow as tf

import tfknn
import tfknn.sklearn
from benchmarks import peers
from benchmarks.inputs import Inputs
from benchmarks.table import Estimate, best_time, compare, duration, goal, race, row, timed


def rows(given: Inputs) -> Iterator[str]:
    yield from _models(given)
    yield from _adapters(given)


def _models(given: Inputs) -> Iterator[str]:
    _, examples, queries, labels, truth = given.fashion
    model = tfknn.Classifier(examples, labels)
    peer = peers.LIBRARIES["intelex"].KNeighborsClassifier(metric="manhattan", algorithm="brute")
    peer.fit(examples.astype(np.float32), labels)
    seconds, path = timed(lambda: model.export(given.scratch / "model"))
    yield row("Fashion, L1: `export`", duration(seconds))
    yield row("`tfknn.load`", duration(best_time(lambda: tfknn.load(path))[0]))
    seconds, loaded = timed(lambda: tf.saved_model.load(path))
    yield row("`tf.saved_model.load`", duration(seconds))

    def signature(batch: np.ndarray) -> Any:
        return loaded.signatures["serving_default"](inputs=tf.constant(batch))["label"]

    single = queries.astype(np.float32)
    np.testing.assert_array_equal(signature(single[:500]), model.predict(queries[:500]))
    entrants = {
        "`predict`": (model.predict, queries),
        "SavedModel": (signature, single),
        "intelex": (peer.predict, single),
    }
    for name, batches in [("`predict`", (1, 100)), ("SavedModel", (1, 100, len(queries)))]:
        for batch in batches:
            times = race({each: entrants[each] for each in (name, "intelex")}, batch)
            target = 3 if (name, batch) == ("`predict`", 1) else None
            yield compare(f"{name}, {batch:,} at once", times.pop(name), times, target)

    widest = tfknn.Classifier(examples, labels, k=30)
    calls = (
        lambda: tfknn.evaluate(widest, queries, truth),
        lambda: tfknn.sweep(widest, 30, queries, truth),
    )
    one_run, both_sets = np.min([[timed(call)[0] for call in calls] for _ in range(2)], axis=0)
    each_set = both_sets / 2
    ratio = each_set / one_run
    cells = (duration(each_set), f"{duration(one_run)} one run at k=30", f"{ratio:.2f} of it")
    yield row("`sweep` to k=30, for each set of 10,000", *cells, goal("at most 1.2", ratio <= 1.2))

    rows = examples.astype(np.float32)
    theirs = {"intelex": Estimate(10 * timed(lambda: peer.kneighbors(rows[::10], 6))[0])}
    yield compare("leave-one-out, 60,000 rows", timed(lambda: tfknn.evaluate(model))[0], theirs)


def _adapters(given: Inputs) -> Iterator[str]:
    _, examples, queries, labels, _ = given.fashion
    fashion = (examples.astype(np.float32), labels, queries.astype(np.float32))
    brightness = (fashion[0], examples.mean(axis=1), fashion[2])
    digits, numbers = sklearn.datasets.load_digits(return_X_y=True)
    flowers, species = sklearn.datasets.load_iris(return_X_y=True)
    for case, kind, arrays in [
        ("Fashion", "KNeighborsClassifier", fashion),
        ("Fashion regression", "KNeighborsRegressor", brightness),
        ("digits", "KNeighborsClassifier", (digits[::2], numbers[::2], digits[1::2])),
        ("iris", "KNeighborsClassifier", (flowers[::2], species[::2], flowers[1::2])),
    ]:
        times = {
            name: best_time(functools.partial(_fit_and_predict, getattr(library, kind), *arrays))[0]
            for name, library in (peers.LIBRARIES | {"tfknn": tfknn.sklearn}).items()
        }
        yield compare(f"scikit-learn adapter, fit and predict: {case}", times.pop("tfknn"), times)


def _fit_and_predict(
    estimator: Callable[[], Any], examples: np.ndarray, labels: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    return estimator().fit(examples, labels).predict(queries)
