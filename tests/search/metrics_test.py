from unittest import mock

import numpy as np
import tensorflow as tf
from scipy.spatial.distance import cdist

import tfknn
from tfknn import config, metrics
from tfknn.search import brute_force

SCIPY = {"l1": "cityblock", "l2": "euclidean"}
CASES = [(name, 2.0) for name in config.METRICS] + [("minkowski", p) for p in (1, 1.5, 3, 40)]


def measure(metric, queries, examples):
    queries, examples = tf.constant(queries), tf.constant(examples)[None]
    return brute_force.distances(metric, metric.prepare(queries, examples.dtype), examples).numpy()


def by_scipy(name, p, queries, examples):
    queries, examples = np.float64(queries), np.float64(examples)
    if name == "dot":
        return -queries @ examples.T
    return cdist(queries, examples, SCIPY.get(name, name), **{"p": p} if p != 2 else {})


class MetricsTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)

    def test_each_agrees_with_scipy(self):
        pixels = self.random.integers(0, 4, (30, 20), np.uint8) * np.uint8(85)
        floats = self.random.normal(size=(30, 7))
        for name, p in CASES:
            for rows in (pixels, floats, np.float32(floats)):
                found = measure(metrics.create(name, p), rows[:9], rows)
                self.assertAllClose(found, by_scipy(name, p, rows[:9], rows), 1e-11, 1e-14, name)

    def test_categories_count_as_one_hot_columns(self):
        numbers, codes = self.random.normal(size=(30, 3)), self.random.integers(0, 3, (30, 2))
        codes[:4, 0] = -1
        rows = np.hstack([numbers, codes])
        one_hot = np.hstack([numbers, np.eye(4)[codes].reshape(30, -1)])
        for name, p in [case for case in CASES if case[0] not in ("cosine", "dot")]:
            expected = rows if name == "hamming" else one_hot
            found = measure(metrics.create(name, p, categories=2), rows[:9], rows[4:])
            self.assertAllClose(
                found, by_scipy(name, p, expected[:9], expected[4:]), 1e-11, 0, name
            )

    def test_lower_bounds_hold(self):
        rows = self.random.normal(size=(40, 6)) * self.random.uniform(0.1, 9, (40, 1))
        for name, p in CASES:
            metric = metrics.create(name, p)
            if bound := metric.lower_bound(6):
                points = metrics.unit_rows(tf.constant(rows)) if bound.unit_length else rows
                radii = np.asarray(bound.radii(measure(metric, rows, rows)))
                self.assertAllLessEqual(by_scipy(bound.space, 2, points, points) - radii, 1e-9)

    def test_tiny_scales_are_exact(self):
        rows = self.random.normal(size=(30, 5))
        for name, p in [("l1", 2), ("l2", 2), ("cosine", 2), ("minkowski", 3)]:
            for tiny in (rows * 1e-155, rows * 1e-280, np.float32(rows * 1e-39)):
                scale = 2.0 ** -np.frexp(np.abs(tiny).max())[1].item()
                expected = by_scipy(name, p, *[np.float64(tiny) * scale] * 2)
                index = tfknn.Index(tiny, name, p=p)
                for search in (index.search, tf.function(index.search, autograph=False)):
                    distances, indices = search(tf.constant(tiny), 30)
                    self.assertAllEqual(indices, np.argsort(expected, kind="stable"))
                    distances = distances.numpy() * (1 if name == "cosine" else scale)
                    self.assertAllClose(distances, np.sort(expected), 1e-9, 1e-14)

    def test_what_cannot_be_ranked_exactly_is_refused(self):
        stamps = 1_700_000_000_000_000_000 + np.arange(9)[:, None]
        for rows, metric, message in [
            (stamps, "l1", r"below 2\^53"),
            ([[1e-300]], "l2", "at least 1e-290"),
            ([[1e-155]], "dot", "at least 1e-140"),
        ]:
            index = tfknn.Index([[0.5]], metric)
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Index(rows, metric)
            with self.assertRaisesRegex(tfknn.InputError, message):
                index.search(rows, 1)
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
                tf.function(index.search, autograph=False)(tf.constant(np.array(rows)), 1)

    def test_a_distance_does_not_depend_on_its_place_in_a_batch(self):
        queries, rows = self.random.normal(size=(2, 201, 3))
        with mock.patch.object(metrics, "_rounded", tf.identity):
            for name, p in CASES:
                metric = metrics.create(name, p)
                alone = [measure(metric, queries[:1], rows[n : n + 1])[0, 0] for n in range(40)]
                self.assertAllEqual(alone, measure(metric, queries, rows)[0, :40], name)

    def test_bad_options(self):
        for arguments, message in [
            (("cosine", 2, 1), "cannot compare categories"),
            (("minkowski", 0.5), "1 or more"),
            (("l1", 3), "needs `metric=minkowski`"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                metrics.create(*arguments)
