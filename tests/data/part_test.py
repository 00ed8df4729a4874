import numpy as np
import tensorflow as tf

from tfknn.data import Part
from tfknn.errors import InputError


class PartTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.examples = np.arange(20.0).reshape(10, 2)
        self.part = Part.from_arrays(self.examples, np.arange(10) + 100)

    def assertRows(self, part, rows):
        self.assertEqual(part.numbers.tolist(), list(rows))
        self.assertAllEqual(part.to_array(), self.examples[list(rows)])
        self.assertAllEqual(part.labels, np.array(rows, int) + 100)

    def test_examples_come_in_batches_of_a_few_megabytes(self):
        examples = Part.from_arrays(np.zeros((9, 1024, 1024), np.uint8)).examples()
        self.assertEqual(examples.element_spec, tf.TensorSpec((None, 1024, 1024), tf.uint8))
        self.assertEqual([len(batch) for batch in examples], [4, 4, 1])

    def test_take_gives_the_first_rows(self):
        self.assertRows(self.part.take(3), range(3))

    def test_a_seed_draws_the_same_rows_and_keeps_their_order(self):
        rows = self.part.take(4, seed=0).numbers.tolist()
        self.assertEqual(rows, sorted(set(rows)))
        self.assertNotEqual(rows, [0, 1, 2, 3])
        self.assertRows(self.part.take(4, seed=0), rows)

    def test_taking_too_many_names_both_numbers(self):
        with self.assertRaisesRegex(InputError, "11 examples from 10"):
            self.part.take(11)

    def test_shards_are_consecutive_and_near_even(self):
        for index, rows in enumerate([range(3), range(3, 6), range(6, 10)]):
            self.assertRows(self.part.shard(index, 3), rows)

    def test_a_shard_may_be_empty(self):
        self.assertRows(self.part.take(2).shard(0, 3), [])
