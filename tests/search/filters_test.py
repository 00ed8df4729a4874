"""Every filter against the plain reference, on the data that is hardest for bounds."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow as tf

import tfknn
from tests import reference
from tfknn._internal.graphs import shared_graph
from tfknn.search import planner, running, tracing
from tfknn.search.pruning import (
    arrangement,
    bounds,
    building,
    fitting,
    int8,
    int16,
    pipeline,
    products,
    routes,
    scan,
    tiles,
)

# Each kind of filter, with the metrics that it serves.
KINDS = {
    "scan": ("l1", "l2", "dot"),
    "portable": ("l1", "cosine", "dot"),
    "compiled": ("l1", "l2", "cosine", "dot"),
    "int8": ("l2", "dot"),
}
# Data of one size shares its compiled kernels.
ROWS, COLUMNS, QUERIES = 1411, 72, 16


def narrowest(trial, choices, *_, **__):
    return next(iter(choices), None)


def any_int8_kernel(trial, bound):
    with mock.patch.object(fitting, "_SURVIVOR_COST", -(10**6)):
        return INT8_KERNEL(trial, bound)


INT8_KERNEL, BUILD = fitting.int8_kernel, building.build
# A trace holds the size of a round, so one query in long rounds has traces of its own.
LONE = shared_graph(pipeline.search_one)


@contextlib.contextmanager
def forced(kind, boxes=True):
    """Makes every search use one kind of filter, with a short bound, in rounds of a few tiles."""

    def build(space, examples, k, compiled):
        return (
            None if kind == "scan" else BUILD(space, examples, k, compiled and kind != "portable")
        )

    with contextlib.ExitStack() as stack:
        for owner, name, value in [
            (planner, "_FILTER_CALL", 0),
            (planner, "_BRUTE_FORCE_PAIR", 1e3),
            (planner, "_FEWEST_TRACED_ROWS", 0),
            (building, "build", build),
            (building, "_INT8_EXTRA_COLUMNS", -(10**6) if kind == "int8" else 10**6),
            (fitting, "int8_kernel", any_int8_kernel),
            (fitting.Trial, "cheapest", narrowest),
            (arrangement, "_TILE_ROWS", 96),
            (arrangement, "_MOST_TILES_NEEDED", 2 if boxes else -1),
            (routes, "_LEAST_WORK_TO_SKIP", 0),
            (scan, "_TILE_ROWS", 400),
            (routes, "_ROUND_SCORES", 2**15 if boxes else 2**13),
            (arrangement, "_RUN_TILES", 5),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        yield


class FiltersTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)

    def check(self, rows, queries=None, ks=(5,), metrics=None, boxes=True, **options):
        """Half of the default queries are examples too."""
        examples = rows[QUERIES // 2 :]
        queries = rows[:QUERIES] if queries is None else queries
        for kind, served in KINDS.items():
            for metric in [name for name in metrics or served if name in served]:
                expected = reference.search(examples, queries, len(examples), metric, **options)
                with self.subTest(kind=kind, metric=metric), forced(kind, boxes):
                    index = tfknn.Index(examples, metric, **options)
                    for k in ks:
                        self.assert_first(index.search(queries, k), expected, k, metric)
                    self.check_one_by_one(index, queries, expected, ks[-1])
                    self.assertEqual(index._planner._stored is None, kind == "scan")

    def check_one_by_one(self, index, queries, expected, k):
        with (
            mock.patch.object(routes, "_ROUND_SCORES", 2**23),
            mock.patch.object(running, "search_one", LONE),
        ):
            for at in range(min(len(queries), 6)):
                one = [part[at : at + 1] for part in expected]
                self.assert_first(index.search(queries[at : at + 1], k), one, k, index.metric)

    def assert_first(self, found, expected, k, metric):
        self.assertAllEqual(found.indices, expected[1][:, :k])
        self.assertAllClose(found.distances, expected[0][:, :k], 1e-9, 1e-12 * (metric == "cosine"))

    def floats(self, columns=COLUMNS):
        return reference.clustered(self.random, ROWS, columns)

    def pixels(self):
        return reference.pixels(self.random, ROWS, COLUMNS)

    def test_each_kind_is_what_it_says_and_settles_ordinary_queries_itself(self):
        rows = self.pixels()
        for kind, metric, bound, kernel in [
            ("portable", "l1", bounds.UnaryCodes, products.FloatProducts),
            ("portable", "cosine", bounds.PrincipalComponents, products.FloatProducts),
            ("compiled", "l1", bounds.GroupSums, int16.Int16Differences),
            ("compiled", "cosine", bounds.ComponentsAndRest, products.FloatProducts),
            ("int8", "l2", bounds.ComponentsAndRest, int8.Int8Products),
            ("int8", "dot", bounds.ComponentsAndRest, int8.Int8Products),
        ]:
            with forced(kind):
                index = tfknn.Index(rows[8:], metric)
                index.prepare(10**6)
                arguments = (index._planner._stored, index.examples.tensor, tf.constant(rows[:16]))
                found = running.search(index.distance, *arguments, 5).indices.numpy()
            self.assertIsInstance(index._planner._stored.bound, bound)
            self.assertIsInstance(index._planner._stored.kernel, kernel)
            self.assertLess(np.mean(found == running.NO_ROW), 0.2, (kind, metric))

    def test_pixels_with_duplicates_zeros_and_constant_columns(self):
        rows = self.pixels()
        rows[:, :20], rows[500:900], rows[1000:1100], rows[3] = 7, rows[:400], 0, 0
        rows[1100:1250] = rows[9]
        self.check(rows, ks=(1, 5, 170))

    def test_coarse_values_full_of_ties(self):
        self.check(self.pixels() // 64, ks=(1, 30))

    def test_noise_and_queries_unlike_it(self):
        rows = self.random.integers(0, 256, (ROWS, COLUMNS), np.uint8)
        rows[:4] = self.random.integers(0, 2, (4, COLUMNS)) * 255
        self.check(rows)

    def test_equal_rows(self):
        self.check(np.ones((ROWS, COLUMNS), np.uint8), ks=(3, 100))

    def test_floats_of_any_offset_and_scale(self):
        rows = self.floats()
        for changed in (rows + 1e9, rows * 1e-120, rows * 1e100):
            self.check(changed, metrics=["l1", "l2"])
        self.check(rows * 1e-100)
        self.check(rows * self.random.lognormal(0, 2, (ROWS, 1)) + 3)

    def test_outliers_are_clipped_and_far_queries_wrap_round(self):
        rows = self.floats()
        rows[[3, 35, 36]] *= [[1e6], [1e6], [1e25]]
        rows[4] += 30
        rows[5], rows[700:720] = rows[35] * 1.001, rows[700:720] * 40
        self.check(rows, rows[:QUERIES], ks=(1, 3), metrics=["l1", "l2", "dot"])

    def test_a_unit_so_fine_that_most_distances_wrap_round(self):
        fine = int16.Int16Differences(tf.constant(3e-4))
        with mock.patch.object(fitting, "int16_kernel", lambda *_: fine):
            self.check(self.floats(), metrics=["l1"])

    def test_a_rare_column_that_the_fit_may_miss(self):
        rows = self.random.normal(size=(ROWS, 2)) @ self.random.normal(size=(2, COLUMNS))
        rows[:, -1] = 0
        rows[6:11, -1] = [500, 500.5, 500.25, 499, 501]
        self.check(rows, ks=(3,))

    def test_parallel_rows_tie_at_cosine_distance_zero(self):
        rows = self.random.uniform(1, 9, (ROWS, 1)) * self.random.normal(size=COLUMNS)
        self.check(rows, metrics=["cosine"])

    def test_few_columns_in_tiles_without_boxes(self):
        self.check(self.floats(3), metrics=["l1"], boxes=False)

    def test_categories(self):
        codes = self.random.integers(0, [2, 5, 900], (ROWS, 3))
        codes[:3] = [[-1, 0, 0], [0, 7, 10**6], [-1, -1, -1]]
        rows = np.hstack([self.random.normal(size=(ROWS, 2)), codes])
        self.check(rows, ks=(1, 20), metrics=["l1", "l2"], categories=3)

    def test_minkowski(self):
        rows = self.floats()
        with forced("portable"):
            found = tfknn.Index(rows[8:], "minkowski", p=3).search(rows[:QUERIES], 5)
        expected = reference.search(rows[8:], rows[:QUERIES], 5, "minkowski", p=3)
        self.assert_first(found, expected, 5, "minkowski")

    def test_within(self):
        rows = self.pixels()
        rows[500:540] = rows[2]
        for kind, metric in [("scan", "l2"), ("portable", "dot"), ("compiled", "l1")]:
            distances, indices = reference.search(rows, rows[:QUERIES], ROWS, metric)
            with forced(kind):
                index = tfknn.Index(rows, metric)
                for radius in (distances[0, 30], 0, -1e30):
                    found = index.within(rows[:QUERIES], radius)
                    expected = [
                        i[d <= radius].tolist() for d, i in zip(distances, indices, strict=True)
                    ]
                    self.assertEqual(found.indices.to_list(), expected)
                    self.assertAllClose(found.distances.flat_values, distances[distances <= radius])

    def test_adding_and_removing_keep_the_filter(self):
        rows = self.pixels()
        rows[100:130] = rows[0]
        gone = np.r_[0, 100:124, 300:400, 1400]
        left, queries = np.delete(rows, gone, axis=0), rows[::89]
        for kind, metric in [("compiled", "l1"), ("compiled", "l2"), ("int8", "l2")]:
            with forced(kind):
                first = tfknn.Index(rows[:1390], metric)
                first.prepare(10**6)
                with mock.patch.object(planner.Planner, "_build"):
                    index = first.add(rows[1390:1405]).remove(gone).add(rows[1405:])
                    self.assertIs(index._planner._stored.bound, first._planner._stored.bound)
                    for one, held in [(index, left), (first, rows[:1390])]:
                        expected = reference.search(held, queries, 30, metric)
                        for k in (5, 30):
                            self.assert_first(one.search(queries, k), expected, k, metric)
                    near = (reference.distances(left, queries, metric) <= 300).sum(axis=1)
                    self.assertAllEqual(index.within(queries, 300).indices.row_lengths(), near)

    def test_removed_rows_are_neither_seeds_nor_homes(self):
        rows = self.pixels()
        for kind, metric in [("compiled", "l1"), ("compiled", "l2"), ("int8", "l2")]:
            with forced(kind):
                first = tfknn.Index(rows, metric)
                first.prepare(10**6)
                held = first._planner._stored.tiles.rows.numpy()
                index = first.remove(held[0]).remove(held[1, ::2])
                stored = index._planner._stored
                batch = stored.start(index.examples.tensor, tf.constant(rows[held[1, :QUERIES]]))
                visits, _ = batch.route.to_all(tf.constant(5)).split()
                _, slots = batch.score(visits).highest(QUERIES, 5)
            self.assertNotIn(running.NO_ROW, batch.rows(slots).numpy())
            self.assertEqual(stored.tiles.copies[0], tiles.NEVER)

    def test_many_batches_and_one_query_eagerly_and_traced(self):
        rows = self.pixels()
        rows[:3] = self.random.integers(0, 2, (3, COLUMNS)) * 255
        expected = reference.search(rows[8:], rows[:300], 4, "l1")
        with forced("compiled"), mock.patch.object(tracing, "_ONE_CHUNK", 2**12):
            index = tfknn.Index(rows[8:])
            spec = tf.TensorSpec([None, COLUMNS], tf.uint8)
            traced = tf.function(lambda q: index.search(q, 4), [spec], autograph=False)
            graph = traced.get_concrete_function()
            self.assertEqual([part.shape.as_list() for part in graph.outputs], [[None, 4]] * 2)
            self.assertNotIn("XlaMustCompile", str(graph.graph.as_graph_def()))
            for count in (300, 3, 1, 0):
                first = [part[:count] for part in expected]
                self.assert_first(index.search(rows[:count], 4), first, 4, "l1")
                self.assert_first(traced(rows[:count]), first, 4, "l1")

    def test_large_batches_visit_their_own_tiles_in_groups(self):
        for columns, metric, boxes in [
            (3, "l1", True),
            (3, "l2", True),
            (COLUMNS, "l1", True),
            (COLUMNS, "l1", False),
        ]:
            rows, queries = np.split(reference.clustered(self.random, ROWS + 700, columns), [ROWS])
            rows[100:140], queries[:3] = rows[0], [rows[0], rows[1] * 1e30, rows[2] + 40]
            expected = reference.search(rows, queries, 20, metric)
            with self.subTest(columns=columns, metric=metric), forced("compiled", boxes):
                index = tfknn.Index(rows, metric)
                with mock.patch.object(routes, "batch_size", return_value=int16.LARGE_BATCH):
                    for k in (1, 20):
                        self.assert_first(index.search(queries, k), expected, k, metric)

    def test_a_query_skips_the_tiles_that_its_threshold_rules_out(self):
        rows = self.random.uniform(size=(20_000, 2))
        index = tfknn.Index(rows, "l2")
        index.prepare(10**6)
        stored, queries = index._planner._stored, tf.constant(rows[:200])
        batch = stored.start(index.examples.tensor, queries)
        visits = batch.route.within(batch.limits(index.search(queries, 5).distances[:, -1]))
        self.assertBetween(np.sum(visits.queries < 200) / 200, 1, 2)
        self.assertGreater(len(stored.tiles.rows), 40)

    def test_a_few_queries_compare_short_points(self):
        rows, short = self.floats(), products.FloatProducts(short_width=4)
        expected = reference.search(rows[8:], rows[:QUERIES], 5, "dot")
        with forced("portable"), mock.patch.object(fitting, "float_kernel", return_value=short):
            index = tfknn.Index(rows[8:], "dot")
            for count in (2, QUERIES):
                first = [part[:count] for part in expected]
                self.assert_first(index.search(rows[:count], 5), first, 5, "dot")

    def test_without_xla_or_with_a_slow_one_the_portable_filter_runs(self):
        rows = self.pixels()
        for name, answer in [("has_xla", False), ("_is_fast", False)]:
            with forced("compiled"), mock.patch.object(building, name, return_value=answer):
                index = tfknn.Index(rows)
                index.prepare(10**6)
            stored = index._planner._stored
            self.assertIsInstance(stored.kernel, products.FloatProducts)
            self.assertFalse(stored.refines_pixels)

    def test_int8_is_chosen_for_wide_points_where_its_matmul_is_fast(self):
        self.assertBetween(building.int8_rate(), 0.001, 100)
        for columns, rate, kernel in [
            (400, 2, int8.Int8Products),
            (400, 1, products.FloatProducts),
            (80, 2, products.FloatProducts),
        ]:
            index = tfknn.Index(self.random.normal(size=(6000, columns)), "l2")
            with mock.patch.object(building, "int8_rate", return_value=rate):
                index.prepare(10**7)
            self.assertIsInstance(index._planner._stored.kernel, kernel)
