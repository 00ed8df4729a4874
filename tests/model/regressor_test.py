import itertools

import numpy as np
import tensorflow as tf

import tfknn
from tests import reference


class RegressorTest(tf.test.TestCase):
    def test_means_of_one_target_or_several(self):
        random = np.random.default_rng(2)
        examples, queries = (random.integers(0, 5, (n, 3)) for n in (80, 30))
        for shape, weights in itertools.product([(80,), (80, 1), (80, 3)], ("uniform", "distance")):
            targets = random.normal(size=shape)
            expected = [
                np.average(targets[rows], 0, np.array(reference.ballots(away, weights), float))
                for away, rows in zip(*reference.search(examples, queries, 4, "l1"), strict=True)
            ]
            model = tfknn.Regressor(examples, targets, k=4, weights=weights)
            self.assertAllClose(model.predict(queries), expected, 1e-12)

    def test_bad_arguments(self):
        for targets, options, message in [
            ([0, np.nan], {}, "finite, but row 1"),
            (["a", "b"], {}, "must be numbers"),
            ([0, 1], {"weights": "hyperplane"}, "hyperplane` needs classes"),
            ([0, 1], {"entropy_weights": True}, "entropy_weights` needs classes"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Regressor([[0.0], [1.0]], targets, k=1, **options)
