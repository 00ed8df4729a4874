import itertools
from unittest import mock

import numpy as np
import tensorflow as tf

import tfknn
from tests import reference
from tfknn.search.pruning import tiles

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


class ScanTest(SearchCase):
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


class BoundedTest(SearchCase):
    def test_pixels_with_duplicates_and_constant_columns(self):
        rows = reference.pixels(self.random, 3001, 200)
        rows[:, :20], rows[1000:1500], rows[2000:2100] = 7, rows[:500], 0
        self.check(*self.split(rows), [1, 5, 100, 2971])

    def test_coarse_values_full_of_ties(self):
        for columns in (1, 3, 40):
            self.check(*self.split(reference.pixels(self.random, 2500, columns) // 64), [1, 30])

    def test_parallel_rows_tie_at_cosine_distance_zero(self):
        rows = self.random.uniform(1, 9, (2500, 1)) * self.random.normal(size=12)
        self.check(*self.split(rows), [5], ["cosine"])

    def test_floats_of_any_offset_and_scale(self):
        rows = reference.clustered(self.random, 2500, 100)
        for changed in (rows + 1e9, np.float32(rows + 1e4), np.float32(rows * 1e-25), rows * 1e100):
            self.check(*self.split(changed), [7], ["l1", "l2"])

    def test_fractional_queries_of_whole_examples(self):
        examples, queries = self.split(reference.pixels(self.random, 2500, 100).astype(np.float32))
        self.check(examples, queries + self.random.normal(size=queries.shape), [5])

    def test_a_rare_column_that_the_fit_may_miss(self):
        rows = np.float32(self.random.normal(size=(9000, 2)) @ self.random.normal(size=(2, 70)))
        rows[:, -1] = 0
        rows[28:33, -1] = [500, 500.5, 500.25, 499, 501]
        self.check(*self.split(rows), [3])

    def test_where_nothing_prunes(self):
        outlier = np.float32(reference.clustered(self.random, 2500, 64))
        outlier[[3, 35]] *= 1e25
        noise = self.random.integers(0, 256, (2500, 300), np.uint8)
        for rows in (noise, np.ones((2500, 64), np.uint8)):
            self.check(*self.split(rows), [5])
        self.check(outlier[30:], outlier[4:40], [5])

    def test_queries_unlike_the_examples(self):
        queries = self.random.integers(0, 2, (20, 200), np.uint8) * np.uint8(255)
        self.check(reference.pixels(self.random, 2500, 200), queries, [5])

    def test_ties_across_tiles(self):
        rows = np.tile(reference.pixels(self.random, 701, 64), (5, 1))
        with mock.patch.object(tiles, "_TILE_ROWS", 1024):
            self.check(*self.split(rows), [1, 8, 1200])

    def test_more_rows_than_sixteen_bits_number(self):
        self.check(*self.split(self.random.integers(0, 12, (70_000, 4), np.uint8)), [9], ["l2"])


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
