from unittest import mock

import numpy as np
import tensorflow as tf
from sklearn import metrics

import tfknn
from tests import reference
from tfknn.evaluation import Classification, Regression, run_trial


class EvaluationTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(4)
        self.examples, self.queries = (self.random.integers(0, 3, (n, 3)) for n in (90, 40))
        self.labels, self.truth = (self.random.integers(0, 3, n) for n in (90, 40))

    def left_out(self, *options):
        return [
            reference.classify(
                np.delete(self.examples, row, 0), np.delete(self.labels, row), [example], *options
            )[0]
            for row, example in enumerate(self.examples)
        ]

    def test_leave_one_out_leaves_out_the_row_but_not_its_duplicates(self):
        for k in (1, 2, 7):
            score = tfknn.evaluate(tfknn.Classifier(self.examples, self.labels, k))
            self.assertAllEqual(score.predictions, self.left_out(k))

    def test_a_sweep_equals_separate_runs(self):
        for ties in ("lowest", "highest", "nearest"):
            model = tfknn.Classifier(self.examples, self.labels, ties=ties)
            sweep = tfknn.sweep(model, 8, self.queries, self.truth)
            self.assertCountEqual(sweep.by_weights, ["uniform", "distance"])
            for result in sweep.by_weights["uniform"] + sweep.by_weights["distance"]:
                options = (result.k, "l1", result.weights, ties)
                expected = reference.classify(self.examples, self.labels, self.queries, *options)
                self.assertAllEqual(result.test.predictions, expected)
                self.assertAllEqual(result.validation.predictions, self.left_out(*options))

    def test_a_hyperplane_sweep_equals_separate_runs(self):
        examples, queries = (self.random.normal(size=(n, 5)) for n in (90, 40))
        model = tfknn.Classifier(examples, self.labels, metric="l2", weights="hyperplane")
        for result in tfknn.sweep(model, 12, queries, self.truth).results:
            self.assertAllEqual(result.test.predictions, model.predict(queries, result.k))

    def test_the_test_set_has_no_say_in_best_k(self):
        model = tfknn.Classifier(self.examples, self.labels)
        errors = [np.sum(self.left_out(k) != self.labels) for k in range(1, 9)]
        for favoured in (1, 8):
            sweep = tfknn.sweep(model, 8, self.queries, model.predict(self.queries, favoured))
            self.assertEqual(sweep.best_k, np.argmin(errors) + 1)

    def test_a_sweep_searches_each_set_once(self):
        model = tfknn.Classifier(self.examples, self.labels)
        with mock.patch.object(
            model.index, "search_checked", wraps=model.index.search_checked
        ) as spy:
            self.assertLen(tfknn.sweep(model, 30, self.queries, self.truth).results, 30)
        self.assertEqual(spy.call_count, 2)

    def test_regression_chooses_by_rmse(self):
        examples = self.random.uniform(size=(60, 1))
        targets = examples[:, 0] + self.random.normal(0, 0.2, 60)
        rmses = [tfknn.evaluate(tfknn.Regressor(examples, targets, k)).rmse for k in range(1, 21)]
        sweep = tfknn.sweep(tfknn.Regressor(examples, targets), max_k=20)
        self.assertEqual(sweep.best_k, np.argmin(rmses) + 1)

    def test_features_fitted_to_labels_do_not_see_the_rows_that_validate_them(self):
        # With as many columns as rows, discriminants separate even random labels that they saw.
        model = tfknn.Classifier(self.random.normal(size=(90, 80)), self.labels, components=80)
        self.assertBetween(tfknn.evaluate(model).accuracy, 0.15, 0.5)

    def test_scores_equal_scikit_learns(self):
        truth, predictions = self.random.normal(size=(2, 30, 2))
        score = Regression(truth, predictions)
        self.assertAllClose(score.mae, metrics.mean_absolute_error(truth, predictions))
        self.assertAllClose(score.rmse, metrics.root_mean_squared_error(truth, predictions))
        self.assertAllClose(score.r2, metrics.r2_score(truth, predictions))
        rows = Classification(self.truth, self.labels[:40]).per_class()
        expected = metrics.precision_recall_fscore_support(self.truth, self.labels[:40])[:2]
        self.assertAllClose([[r.precision for r in rows], [r.recall for r in rows]], expected)

    def test_further_scores_equal_scikit_learns(self):
        examples, queries = (self.random.normal(size=(n, 3)) for n in (300, 200))
        labels, truth = (self.random.geometric(0.15, n).clip(1, 14) for n in (300, 200))
        model = tfknn.Classifier(examples, labels, 40, weights="distance", max_distance=0.5)
        score = tfknn.evaluate(model, queries, truth)
        pair, shares = (truth, score.predictions), model.predict_proba(queries)
        self.assertAllClose(score.balanced_accuracy, metrics.balanced_accuracy_score(*pair))
        self.assertAllClose(score.macro_f1, metrics.f1_score(*pair, average="macro"))
        self.assertEqual(score.baseline, np.mean(truth == np.bincount(labels).argmax()))
        top5 = metrics.top_k_accuracy_score(truth, shares, k=5, labels=model.classes)
        self.assertAllClose(score.top5_accuracy, top5)
        nearest = reference.distances(examples, queries, "l1").min(axis=1)
        self.assertEqual(score.unknown, np.sum(nearest > 0.5))
        self.assertAllClose(score.distance_quantile(0.95), np.sort(nearest)[189])

    def test_one_large_k_keeps_no_list_of_neighbours(self):
        model = tfknn.Classifier(self.examples, self.labels, 80)
        trial = run_trial(model, None, None, 80, ["uniform"], every_k=False)
        self.assertEqual(trial.neighbors.indices.shape, (90, 1))
        self.assertAllEqual(trial.score(80, "uniform").predictions, self.left_out(80))
        many = tfknn.Classifier(np.arange(300_000.0)[:, None], np.arange(300_000) % 2)
        with self.assertRaisesRegex(tfknn.InputError, "every k up to 200,000 needs"):
            tfknn.sweep(many, 200_000, validation_size=300_000)

    def test_a_label_that_training_lacks_is_an_error(self):
        model = tfknn.Classifier([[0.0], [1.0]], ["a", "b"], k=1)
        self.assertEqual(tfknn.evaluate(model, [[0.0], [1.0]], ["a", "new"]).errors, 1)

    def test_bad_arguments(self):
        model = tfknn.Classifier([[0.0], [1.0]], [0, 1], k=2)
        for arguments, message in [
            ((), "leave-one-out needs a k below 2"),
            (([[0.0]], [0, 1]), "1 examples but 2 labels"),
            (([[0.0]], ["0"]), "both as integers"),
            (([], []), "no examples"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.evaluate(model, *arguments)
