import itertools

import numpy as np
import tensorflow as tf

import tfknn
from tests import reference


class ClassifierTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(1)
        self.examples, self.queries = (self.random.integers(0, 5, (n, 4)) for n in (120, 60))
        self.labels = self.random.choice([-3, 1, 20, 7], 120)

    def test_every_weighting_and_tie_rule(self):
        rules = ("lowest", "highest", "nearest")
        for k, weights, ties in itertools.product((1, 4, 9), ("uniform", "distance"), rules):
            options = (k, "l1", weights, ties)
            self.assertAllEqual(
                tfknn.Classifier(self.examples, self.labels, *options).predict(self.queries),
                reference.classify(self.examples, self.labels, self.queries, *options),
            )

    def test_probabilities_follow_the_sorted_classes(self):
        model = tfknn.Classifier(self.examples, self.labels, k=6, weights="distance")
        self.assertAllEqual(model.classes, [-3, 1, 7, 20])
        found = zip(*reference.search(self.examples, self.queries, 6, "l1"), strict=True)
        tallies = [reference.tally(self.labels[rows], away, "distance") for away, rows in found]
        expected = np.array([[votes[c] for c in model.classes] for votes in tallies], float)
        self.assertAllClose(model.predict_proba(self.queries), expected / expected.sum(1)[:, None])

    def test_only_equal_rows_vote_under_distance_weights(self):
        model = tfknn.Classifier([[0.0], [1e-9], [1e-9]], [5, 6, 6], k=3, weights="distance")
        self.assertAllEqual(model.predict_proba([[0.0]]), [[1, 0]])

    def test_words_come_back_as_str(self):
        for labels in (["é", "a"], np.array(["é", "a"], object), tf.constant(["é", "a"])):
            model = tfknn.Classifier([[0.0], [1.0]], labels, k=1)
            self.assertEqual(model.predict([[0.2], [0.9]]).tolist(), ["é", "a"])

    def test_a_shuffled_dataset_keeps_its_pairs(self):
        pairs = tf.data.Dataset.range(50).map(lambda n: ([n], n)).shuffle(50)
        self.assertAllEqual(tfknn.Classifier(pairs, k=1).predict(np.arange(50)[:, None]), range(50))

    def test_hyperplane_vote_is_the_distance_to_each_class_plane(self):
        examples, queries = (self.random.normal(size=(n, 9)) for n in (120, 10))
        model = tfknn.Classifier(examples, self.labels, k=12, metric="l2", weights="hyperplane")
        for query, found in zip(queries, model.predict_proba(queries), strict=True):
            (away,), (rows,) = reference.search(examples, [query], 12, "l2")
            ridge, expected = tfknn.voting._RIDGE * away[0] ** 2, np.zeros(4)
            for label in set(self.labels[rows]):
                offsets = examples[rows[self.labels[rows] == label]] - query
                mix = np.linalg.solve(
                    offsets @ offsets.T + ridge * np.eye(len(offsets)), [1] * len(offsets)
                )
                mix /= mix.sum()
                squared = np.sum((mix @ offsets) ** 2) + ridge * mix @ mix
                expected[model.classes == label] = 1 / squared
            self.assertAllClose(found, expected / expected.sum())
        self.assertAllEqual(model.predict(examples), self.labels)

    def test_add_keeps_old_rows_and_makes_the_model_private(self):
        old = tfknn.Classifier([[0.0], [1.0]], ["b", "c"], k=1, public=True, class_names={"b": "B"})
        new = old.add([[5.5]], ["a"])
        self.assertAllEqual(new.neighbors([[0.0], [1.0], [6.0]]).indices, [[0], [1], [2]])
        self.assertEqual(new.predict([[6.0]]).tolist(), ["a"])
        self.assertEqual((new.public, new.class_name("b")), (False, "B"))
        self.assertEqual(old.classes.tolist(), ["b", "c"])

    def test_add_refuses_what_does_not_fit(self):
        model = tfknn.Classifier(np.zeros((2, 4), np.uint8), [0, 1], k=1)
        for examples, labels, message in [
            ([[0.5] * 4], [0], "0 to 255"),
            ([[1] * 4], ["a"], "both as integers or both as text"),
            ([[1] * 4], [0, 1], "1 examples but 2 labels"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                model.add(examples, labels)

    def test_bad_arguments_fail_in_the_constructor(self):
        for labels, options, message in [
            ([0, 1], {"k": 3}, "from 1 to 2.*got 3"),
            ([0], {}, "2 examples but 1 labels"),
            ([0.5, 1], {}, "Regressor"),
            ([0, "a"], {}, "all integers or all text"),
            (["a", None], {}, "row 1 is None"),
            ([[0, 1], [1, 0]], {}, "one-hot"),
            (None, {}, "give labels"),
            ([0, 1], {"ties": "random"}, "lowest, highest, nearest"),
            ([0, 1], {"standardize": "no"}, "True or False"),
            ([0, 1], {"deskew": True}, "needs images"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Classifier([[0.0], [1.0]], labels, **{"k": 1} | options)
