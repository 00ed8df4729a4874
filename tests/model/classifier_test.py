import copy
import dataclasses
import inspect
import itertools
import pickle

import numpy as np
import tensorflow as tf

import tfknn
from tests import reference
from tests.support import shared_path
from tfknn import config, voting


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

    def test_many_classes(self):
        labels = self.random.integers(0, 60, 120)
        for ties in ("lowest", "highest", "nearest"):
            model = tfknn.Classifier(self.examples, labels, 9, ties=ties)
            expected = reference.classify(self.examples, labels, self.queries, 9, ties=ties)
            self.assertAllEqual(model.predict(self.queries), expected)
        self.assertEqual(model.predict(self.queries[:0]).shape, (0,))

    def test_class_names_may_be_a_list(self):
        model = tfknn.Classifier([[0.0], [1.0]], [0, 1], k=1, class_names=["no", "ok"])
        self.assertEqual(model.class_name(1), "ok")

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
            ridge, expected = voting._RIDGE * away[0] ** 2, np.zeros(4)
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

    def test_softmax_weights(self):
        examples, queries = (self.random.normal(0, 1000, (n, 4)) for n in (120, 30))
        model = tfknn.Classifier(examples, self.labels, 9, weights="softmax", temperature=200)
        distances, rows = reference.search(examples, queries, 9, "l1")
        votes = np.exp(-distances / 200)[..., None] * (self.labels[rows, None] == model.classes)
        self.assertAllClose(model.predict_proba(queries), votes.sum(1) / votes.sum((1, 2))[:, None])
        cold = tfknn.Classifier(examples, self.labels, 9, weights="softmax")
        self.assertAllEqual(cold.predict(queries), self.labels[rows[:, 0]])

    def test_the_dino_probe_on_banking77(self):
        arrays = np.load(shared_path("datasets", "banking77", "minilm.npz"))
        model = tfknn.Classifier(arrays["x_train"], arrays["y_train"], 20, "cosine", "softmax")
        self.assertEqual(tfknn.evaluate(model, arrays["x_test"], arrays["y_test"]).errors, 243)

    def test_a_query_past_max_distance_is_unknown(self):
        model = tfknn.Classifier([[0.0], [10.0]], ["a", "b"], k=1, max_distance=2)
        queries = [[2.0], [2.5], [9.0]]
        self.assertEqual(model.predict(queries).tolist(), ["a", None, "b"])
        self.assertAllEqual(model.answer(queries)["known"], [True, False, True])

    def test_labels_that_look_the_same_are_one_class(self):
        labels = ["café noir", "cafe\u0301 noir", "café\xa0noir", "tea"]
        model = tfknn.Classifier(np.eye(4), labels, k=1)
        self.assertEqual(model.classes.tolist(), ["café noir", "tea"])
        self.assertEqual(tfknn.evaluate(model, np.eye(4), [*labels[2::-1], "tea"]).errors, 0)

    def test_one_long_label_does_not_widen_the_others(self):
        model = tfknn.Classifier(self.examples, ["x" * 2000] + ["a", "b"] * 59 + ["a"])
        for array in (model.labels, model.predict(self.queries), tfknn.evaluate(model).predictions):
            self.assertLessEqual(array.itemsize, 256)
        self.assertEqual(model.predict(self.examples[:1], k=1).tolist(), ["x" * 2000])

    def test_outputs_have_static_shapes_in_a_function(self):
        model = tfknn.Classifier(self.examples, self.labels, 3, max_distance=1, ids=range(120))
        with self.assertNoLogs(
            tf.get_logger(), "WARNING"
        ):  # AutoGraph warns of what it cannot read.
            traced = tf.function(model.answer).get_concrete_function(tf.TensorSpec([None, 4]))
            tf.function(model.predict)(self.queries)
        shapes = {name: t.shape.as_list() for name, t in traced.structured_outputs.items()}
        expected = dict.fromkeys(["label", "vote_share", "known"], [None])  # noqa: RUF024
        expected |= {f"neighbor_{name}": [None, 3] for name in ("indices", "distances", "ids")}
        self.assertEqual(shapes, expected | {"probabilities": [None, 4]})
        self.assertAllEqual(
            traced(tf.constant(self.queries, tf.float32))["label"], model.predict(self.queries).data
        )

    def test_pickles_and_copies(self):
        ids = [f"row {n}" for n in range(120)]
        model = tfknn.Classifier(self.examples, self.labels, 4, "l2", components=3, ids=ids)
        for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            self.assertEqual(twin.config, model.config)
            for name, output in model.answer(self.queries).items():
                self.assertAllEqual(twin.answer(self.queries)[name], output)

    def test_builds_inside_a_strategy_scope(self):
        with tf.distribute.MirroredStrategy(["/CPU:0"]).scope():
            model = tfknn.Classifier({"a": [0.0, 1.0], "b": ["x", "y"]}, [0, 1], k=1)
            self.assertAllEqual(model.predict({"a": [0.9], "b": ["y"]}), [1])

    def test_constructors_name_and_document_every_option(self):
        for kind, lacks in [(tfknn.Classifier, set()), (tfknn.Regressor, {"ties"})]:
            parameters = inspect.signature(kind).parameters
            for field in dataclasses.fields(config.ModelConfig):
                if field.name not in lacks:
                    self.assertEqual(parameters[field.name].default, field.default)
                    self.assertIn(f"{field.name}: {field.metadata['help'][:20]}", kind.__doc__)
        with self.assertRaisesRegex(TypeError, "Classifier.*n_neighbors"):
            tfknn.Classifier([[0.0]], [0], n_neighbors=1)

    def test_add_keeps_the_names_of_classes_that_had_no_rows(self):
        model = tfknn.Classifier([[0.0]], [0], k=1, class_names={0: "zero", 1: "one"})
        loaded = tfknn.load(model.export(self.create_tempdir().full_path))
        self.assertEqual(loaded.add([[1.0]], [1]).class_name(1), "one")

    def test_add_and_remove_equal_a_new_build(self):
        ids = np.arange(120) * 7 + 3
        gone = self.random.choice(120, 25, replace=False)
        for options in ({}, {"standardize": True}):
            model = tfknn.Classifier(self.examples[:90], self.labels[:90], ids=ids[:90], **options)
            model = model.add(self.examples[90:], self.labels[90:], ids[90:]).remove(ids[gone])
            examples, labels, left = (
                np.delete(a, gone, 0) for a in (self.examples, self.labels, ids)
            )
            expected = tfknn.Classifier(examples, labels, ids=left, **options).answer(self.queries)
            self.assertAllEqual(model.ids, left)
            for name, output in model.answer(self.queries).items():
                self.assertAllEqual(output, expected[name], name)

    def test_without_refit_the_old_distances_stay(self):
        model = tfknn.Classifier(self.examples, self.labels, standardize=True)
        changed = model.add([[900] * 4], [1], refit=False)
        self.assertAllEqual(changed.neighbors(self.queries), model.neighbors(self.queries))
        self.assertAllEqual(
            changed.remove(0, refit=False).neighbors([[900] * 4], 1).indices, [[119]]
        )

    def test_ids_outlast_row_numbers_and_are_never_used_twice(self):
        model = tfknn.Classifier([[0.0], [1.0], [2.0]], [0, 1, 2], k=1).remove([0, 2])
        model = model.add([[5.0]], [5])
        self.assertAllEqual(model.ids, [1, 3])
        self.assertAllEqual(model.classes, [1, 5])
        for change, message in [
            (lambda: model.add([[6.0]], [5], ids=[3]), "id 3 is already in use"),
            (lambda: model.add([[6.0]], [5], ids=["a"]), "both as integers or both as text"),
            (lambda: model.remove([1, 2]), "no example has the id 2"),
            (lambda: model.remove(model.ids > 1), "mask"),
            (lambda: model.remove([1, 3]), "every example"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                change()

    def test_add_keeps_old_rows_and_makes_the_model_private(self):
        old = tfknn.Classifier([[0.0], [1.0]], ["b", "c"], k=1, public=True, class_names={"b": "B"})
        new = old.add([[5.5]], ["a"])
        self.assertAllEqual(new.neighbors([[0.0], [1.0], [6.0]]).indices, [[0], [1], [2]])
        self.assertEqual(new.predict([[6.0]]).tolist(), ["a"])
        self.assertEqual((new.metadata.public, new.class_name("b")), (False, "B"))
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
            ([0, 1], {"deskew": True}, "need images"),
            ([0, 1], {"weights": "gaussian"}, "`weights` must be one of uniform"),
            ([0, 1], {"p": 3}, "needs `metric=minkowski`"),
            ([0, 1], {"weights": "softmax", "temperature": 0}, "above 0"),
            ([0, 1], {"metric": "dot", "weights": "distance"}, "negative"),
            ([0, 1], {"max_distance": float("nan")}, "finite"),
            ([0, 1], {"ids": ["a", "a"]}, "'a' is there 2 times"),
            ([0, 1], {"max_distance": -1}, "0 or more"),
            ([0, np.nan], {}, "missing, but row 1"),
            ([b"\xe9", b"a"], {}, "UTF-8"),
            ([0, 1], {"ids": [7]}, "2 examples but 1 ids"),
            ([0, 1], {"columns": ["a", "b"]}, "1 columns but 2 names"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Classifier([[0.0], [1.0]], labels, **{"k": 1} | options)
