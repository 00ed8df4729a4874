"""The real data sets, whole, against counts from an independent exhaustive search."""

import csv

import tensorflow as tf

import tfknn
from tests.commands.running import ROOT, CommandTest
from tests.support import shared_path
from tfknn import data, voting
from tfknn.evaluation import run_trial


class FullSizeTest(CommandTest):
    def run_flags(self, name, dataset, *more):
        folder = shared_path("datasets", dataset)
        return self.json(f"--dataset={folder}", f"--preset={name}", *more)

    def test_the_headline_through_tfds(self):
        store = (f"--manual_dir={shared_path('datasets')}", "--data_dir=store")
        output = self.text("--k=5", "--dataset=fashion_mnist", *store)
        self.assertRegex(output, r"1,377 of 10,000\nerror rate 13.77%\naccuracy +86.23%")
        prepared = data.load("fashion_mnist", data.Options(data_dir="store"))
        files = data.load(str(shared_path("datasets", "fashion_mnist")), data.Options())
        for ours, published in [(prepared.train, files.train), (prepared.test, files.test)]:
            self.assertAllEqual(ours.labels, published.labels)
            self.assertAllEqual(ours.to_array(), published.to_array())

    def test_every_expected_count(self):
        with shared_path("datasets", "expected-errors.csv").open() as file:
            expected = list(csv.DictReader(file))
        self.assertLen(expected, 28)
        for name, metric in sorted({(row["dataset"], row["metric"]) for row in expected}):
            source = data.load(str(shared_path("datasets", name)), data.Options())
            model = tfknn.Classifier(source.train.examples(), source.train.labels, metric=metric)
            trial = run_trial(model, source.test.examples(), source.test.labels, 30, ["distance"])
            for row, query in enumerate(source.test.take(10).to_array()):
                alone = model.neighbors(query[None], 30).indices[0]
                self.assertAllEqual(alone, trial.neighbors.indices[row])
            voters = tf.constant(model.labels[trial.neighbors.indices], tf.int32)
            for row in (
                row for row in expected if (row["dataset"], row["metric"]) == (name, metric)
            ):
                k = int(row["k"])
                self.assertEqual(
                    trial.score(k, "distance").errors, int(row["errors_distance_weighted"])
                )
                for ties in ("lowest", "highest", "nearest"):
                    weights = tf.ones([len(voters), k], tf.float64)
                    found = voting.winners(voters[:, :k], weights, tf.constant(10), ties).numpy()
                    self.assertEqual(
                        sum(found != trial.truth), int(row[f"errors_ties_{ties}"]), row
                    )

    def test_the_tensorflow_tutorial(self):
        flags = f"--flagfile={ROOT}/flags/tensorflow_tutorial.flags"
        output = self.text(flags, f"--dataset={shared_path('datasets', 'mnist')}")
        self.assertRegex(output, r"(?s) 500 training.*k=4, l1")
        self.assertRegex(output, r"true label +prediction\n(\d+ +\d +\d.*\n){5}\n")

    def test_the_numpy_tutorial(self):
        self.assertEqual(self.run_flags("numpy_tutorial", "fashion_mnist")["errors"], 1666)
        wrong = self.run_flags("numpy_tutorial", "mnist", "--test_size=500")["error_ids"]
        for size, accuracy in [(50, 0.98), (500, 0.95)]:
            self.assertAlmostEqual(1 - sum(row < size for row in wrong) / size, accuracy)

    def test_the_best_settings(self):
        for name, most in [("mnist", 55), ("fashion_mnist", 730)]:
            self.assertLessEqual(self.run_flags(f"{name}_best", name)["errors"], most)
