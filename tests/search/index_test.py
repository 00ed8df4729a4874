import _thread
import concurrent.futures
import itertools
import pickle
import signal
from unittest import mock

import numpy as np
import psutil
import tensorflow as tf

import tfknn
from tests import reference
from tfknn._internal import loops
from tfknn.search import running

METRICS = ("l1", "l2", "cosine")


class SearchCase(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)

    def check(self, examples, queries, ks, metrics=METRICS):
        for metric in metrics:
            index = tfknn.Index(examples, metric)
            distances, indices = reference.search(examples, queries, max(ks), metric)
            for k, count in itertools.product(ks, (1, len(queries))):
                found, where = index.search(queries[:count], k), f"{metric}, k={k}"
                self.assertAllEqual(found.indices, indices[:count, :k], where)
                self.assertAllClose(
                    found.distances,
                    distances[:count, :k],
                    1e-9,
                    1e-12 * (metric == "cosine"),
                    where,
                )

    def split(self, rows):
        """Examples, and queries of which some are examples too."""
        return rows[30:], rows[:40]


class SmallSetTest(SearchCase):
    def test_small_ranges_full_of_ties(self):
        for rows, columns, top in [(1, 1, 2), (2, 3, 2), (31, 1, 3), (33, 5, 2), (257, 7, 3)]:
            examples, queries = (
                self.random.integers(0, top, (n, columns), np.uint8) for n in (rows, 21)
            )
            self.check(examples, queries, {1, min(5, rows), rows // 2 + 1, rows})

    def test_every_k(self):
        self.check(*self.split(self.random.integers(-2, 3, (70, 3))), range(1, 41), ["l1"])

    def test_black_against_white_is_exact_past_float32_and_int32(self):
        for columns in (784, 40_000, 70_000):
            examples = self.random.integers(254, 256, (9, columns), np.uint8)
            examples[0] = 255
            queries = np.zeros((2, columns), np.uint8)
            self.check(examples, queries, [9], ["l1", "l2"])
            self.assertEqual(tfknn.Index(examples).search(queries, 9)[0][0, -1], 255 * columns)

    def test_a_query_equal_to_an_example_is_at_exactly_zero(self):
        examples = self.random.normal(1e4, 1, (50, 30)).astype(np.float32)
        for metric in METRICS:
            distances, indices = tfknn.Index(examples, metric).search(examples, 1)
            self.assertAllEqual(distances, np.zeros((50, 1)))
            self.assertAllEqual(indices[:, 0], range(50))

    def test_a_zero_vector_is_at_cosine_distance_one(self):
        found = tfknn.Index([[0.0, 0], [1, 1], [-1, -1]], "cosine").search([[0, 0], [2, 2]], 3)
        self.assertAllEqual(found.distances, [[1, 1, 1], [0, 1, 2]])
        self.assertAllEqual(found.indices, [[0, 1, 2], [1, 0, 2]])

    def test_no_queries(self):
        index = tfknn.Index(np.zeros((9, 2, 2), np.uint8))
        empty = np.zeros((0, 2, 2), np.uint8)
        for queries in (empty, [], tf.data.Dataset.from_tensor_slices(empty)):
            self.assertEqual([part.shape for part in index.search(queries, 3)], [(0, 3)] * 2)

    def test_several_tiles(self):
        self.check(*self.split(self.random.integers(0, 4, (1500, 1500), np.uint8)), [1, 700])


class PlanningTest(SearchCase):
    def test_a_few_queries_build_nothing_and_a_stream_of_them_does(self):
        examples, queries = self.split(reference.clustered(self.random, 30_000, 40))
        index = tfknn.Index(examples, "l2")
        expected = reference.search(examples, queries[:1], 5, "l2")[1]
        asked = 0
        while not index._planner._stored and asked < 2000:
            self.assertAllEqual(index.search(queries[:1], 5).indices, expected)
            asked += 1
        self.assertBetween(asked, 10, 1000)

    def test_work_that_is_announced_builds_the_filter(self):
        examples = reference.clustered(self.random, 3000, 40)
        for queries, built in [(10, False), (10**6, True), (None, True)]:
            index = tfknn.Index(examples, "l2")
            index.prepare(queries)
            self.assertEqual(index._planner._stored is not None, built)

    def test_more_rows_than_sixteen_bits_number(self):
        examples, queries = self.split(self.random.integers(0, 12, (70_000, 4)) + 0.5)
        index = tfknn.Index(examples, "l2")
        index.prepare(10**5)
        expected = reference.search(examples, queries, 9, "l2")[1]
        self.assertAllEqual(index.search(queries, 9).indices, expected)

    def test_a_metric_without_bounds_on_a_large_set(self):
        self.check(*self.split(self.random.integers(-9, 9, (9000, 20))), [7], ["chebyshev"])

    def test_threads_share_an_index_while_its_filter_is_built(self):
        examples, queries = self.split(reference.clustered(self.random, 30_000, 40))
        index = tfknn.Index(examples, "l2")
        expected = reference.search(examples, queries, 3, "l2")[1]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            for found in pool.map(lambda _: index.search(queries, 3), range(200)):
                self.assertAllEqual(found.indices, expected)
        self.assertIsNotNone(index._planner._stored)

    def test_an_interrupt_ends_a_long_search_after_the_running_batches(self):
        # A process that a shell started in the background ignores SIGINT.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, before)
        index, search, calls = (
            tfknn.Index(np.zeros((2000, 50)), "hamming"),
            running.search_batch,
            [],
        )

        def interrupted(*arguments, **options):
            calls.append(None)
            if len(calls) == 1:
                _thread.interrupt_main()
            return search(*arguments, **options)

        with (
            mock.patch.object(running, "search_batch", interrupted),
            self.assertRaises(KeyboardInterrupt),
        ):
            index.search(np.zeros((60_000, 50)), 1)
        self.assertLess(len(calls), 10 + 5 * loops.cores())


class LivingIndexTest(SearchCase):
    def test_ids_outlast_row_numbers(self):
        first = tfknn.Index([[0], [10], [20]], ids=["a", "b", "c"])
        index = first.add([[11.5]], ids=["d"]).remove(["b"])
        self.assertAllEqual(index.ids[index.search([[10]], 3).indices], [["d", "a", "c"]])
        self.assertAllEqual(first.ids[first.search([[10]], 1).indices], [["b"]])
        with self.assertRaisesRegex(tfknn.InputError, "already in use"):
            index.add([[1]], ids=["a"])

    def test_within(self):
        index = tfknn.Index([[0, 0], [3, 4], [0, 0], [9, 9]], "l2")
        distances, indices = index.within([[3, 4], [99, 99], [0, 1]], 5)
        self.assertEqual(indices.to_list(), [[1, 0, 2], [], [0, 2, 1]])
        self.assertAllClose(distances[0], [0, 5, 5])
        self.assertEqual(index.within([], 5).indices.to_list(), [])
        limit = mock.patch("tfknn.search.index.MOST_WITHIN", 5)
        with limit, self.assertRaisesRegex(tfknn.InputError, "more than 5 neighbours"):
            index.within([[3, 4], [0, 1]], 5)
        with self.assertRaisesRegex(tfknn.InputError, "must be a number"):
            index.within([[0, 0]], np.nan)

    def test_a_tables_columns_go_by_name(self):
        index = tfknn.Index({"a": [0.5, 9], "b": [9, 0.5]}).add({"b": [5], "a": [20]})
        index = pickle.loads(pickle.dumps(index))
        self.assertAllEqual(index.search({"b": [9, 5], "a": [0, 19]}, 1).indices, [[0], [2]])

    def test_an_index_pickles(self):
        index = tfknn.Index([[0.5, 1], [2, 2]], "minkowski", p=3, ids=[7, 9], categories=1)
        again = pickle.loads(pickle.dumps(index))
        self.assertAllEqual(again.search([[2, 1]], 2), index.search([[2, 1]], 2))
        self.assertAllEqual(again.ids, [7, 9])

    def test_an_index_is_built_in_a_strategys_scope(self):
        with tf.distribute.MirroredStrategy(["/CPU:0"]).scope():
            index = tfknn.Index([[0.5], [2]])
            self.assertAllEqual(index.search([[3]], 1).indices, [[1]])
        self.assertIsInstance(index.examples.values, type(tf.Variable(0)))

    def test_a_forked_child_is_told_why_it_cannot_search(self):
        index = tfknn.Index([[0.5], [2]])
        in_child = mock.patch("os.getpid", return_value=-1)
        with in_child, self.assertRaisesRegex(tfknn.InputError, "forked child.*spawn"):
            index.search([[1]], 1)

    def test_new_row_counts_leave_no_memory_behind(self):
        def resident_after(counts):
            for count in counts:
                tfknn.Index(np.full((count, 3), 0.1)).search([[0, 0, 0]], 1)
            return psutil.Process().memory_info().rss

        before = resident_after(range(1, 20))
        self.assertLess(resident_after(range(20, 320)) - before, 10**7)

    def test_an_answer_that_cannot_fit_is_refused(self):
        queries = np.broadcast_to(np.uint8(0), (10**8, 1))
        with self.assertRaisesRegex(tfknn.InputError, "GB.*smaller `k`"):
            tfknn.Index(np.zeros((10**4, 1), np.uint8)).search(queries, 10**4)

    def test_a_table_of_64_scores_is_not_pixels(self):
        index = tfknn.Index(self.random.integers(1, 6, (50, 64)))
        self.assertEqual(index.search(np.full((1, 64), 0.5), 1).indices.shape, (1, 1))


class InputTest(SearchCase):
    def test_arrays_tensors_and_datasets_agree(self):
        examples = self.random.integers(0, 256, (50, 4, 3, 2), np.uint8)
        expected = reference.search(examples, examples, 4, "l1")[1]
        slices = tf.data.Dataset.from_tensor_slices
        pairs = slices((examples, np.arange(50)))
        for form in (tf.constant(examples), slices(examples), slices(examples).batch(7), pairs):
            self.assertAllEqual(tfknn.Index(form).search(form, 4).indices, expected)

    def test_search_inside_a_function(self):
        examples, queries = self.split(reference.pixels(self.random, 2500, 64))
        search = tf.function(tfknn.Index(examples).search, autograph=False)
        expected = reference.search(examples, queries, 3, "l1")[1]
        self.assertAllEqual(search(tf.constant(queries), 3).indices, expected)

    def test_a_search_reads_the_variables_without_copying_them(self):
        index = tfknn.Index(self.random.integers(0, 256, (3000, 64), np.uint8))
        index.search(index.gather([1, 2]), 1)
        for variable in (variable for variable in index.variables if variable.shape.rank):
            self.assertTrue(np.shares_memory(*(memoryview(variable.value()) for _ in range(2))))

    def test_changing_the_array_afterwards_changes_nothing(self):
        examples = np.float32(self.random.normal(size=(64, 16)))
        index, query = tfknn.Index(examples), examples[5:6].copy()
        examples[:] = 0
        self.assertEqual(index.search(query, 1).indices[0, 0], 5)

    def test_bad_examples(self):
        for examples, message in [
            ([[1.0], [np.nan]], "finite.*row 1"),
            ([[1.0], [1e200]], "at most 1e"),
            (np.zeros((0, 3)), "no examples"),
            ([1, 2, 3], r"\[rows, columns"),
            ([[1, 2], [3]], "one shape"),
            ([["a"]], "real numbers"),
            (tf.data.Dataset.from_tensors([1.0]).repeat(), "never ends"),
            (tf.data.Dataset.from_tensors({"image": [1.0]}), "as_supervised"),
            (np.broadcast_to(np.uint8(0), (10**9, 784)), "784.0 GB.*shard"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Index(examples)

    def test_bad_queries(self):
        index = tfknn.Index(np.zeros((9, 2, 3), np.uint8))
        good = np.ones((1, 2, 3))
        for queries, k, message in [
            (good, 10, "from 1 to 9.*got 10"),
            (good, 0, "from 1 to 9.*got 0"),
            (good, 2.5, "whole number"),
            (good[0], 1, r"\[batch, 2, 3\] or \[batch, 6\]; got \[2, 3\]"),
            (np.ones((1, 3, 2)), 1, r"got \[1, 3, 2\]"),
            (good / 255, 1, r"0 to 255.*0\.\.1"),
            (good * 256, 1, "0 to 255.*256"),
            (good * np.nan, 1, "0 to 255.*nan"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                index.search(queries, k)
        with self.assertRaisesRegex(tfknn.InputError, "finite"):
            tfknn.Index([[0.5]]).search([[np.inf]], 1)
        with self.assertRaisesRegex(tfknn.InputError, "l1, l2, cosine, .*; got 'l3'"):
            tfknn.Index(good, "l3")
