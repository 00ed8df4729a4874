import os
import pty
import re
import subprocess
import sys
import termios

import numpy as np
import tensorflow as tf
from sklearn import datasets, metrics, neighbors

import tfknn
from tests import reference
from tests.commands.running import COMMAND, CommandTest
from tfknn import data


class EvaluateTest(CommandTest):
    def write_table(self, name, table, target):
        header = [*table.feature_names, target]
        self.write_csv(name, [header, *np.column_stack([table.data, table.target]).tolist()])

    def test_the_default_run_says_that_it_is_a_sample_and_nothing_else_on_stderr(self):
        environment = {name: value for name, value in os.environ.items() if name[:3] != "TF_"}
        result = subprocess.run(COMMAND, capture_output=True, text=True, env=environment)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        for expected in ("This is a sample", "173 of 1,000", "82.70%", "Ankle boot", "search"):
            self.assertIn(expected, result.stdout)

    def test_a_command_starts_without_what_only_keras_needs(self):
        code = "import sys, tfknn.commands.process as p; p.import_tensorflow(); print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        self.assertIn("tensorflow", loaded)
        self.assertNoCommonElements(["keras", "h5py", "scipy.sparse"], loaded)

    def test_a_terminal_gets_a_progress_bar(self):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        subprocess.run([*COMMAND, "--train_size=50"], stderr=theirs, stdout=subprocess.DEVNULL)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            self.assertIn(b"0/1000", terminal.read(4096))

    def test_output_numbers_a_random_draw_as_the_files_do(self):
        source = data.load("sample", data.Options())
        train, test = source.train.take(200, 7), source.test.take(30, 7)
        expected = reference.classify(train.to_array(), train.labels, test.to_array(), 3, "l2")
        draw = ("--train_size=200", "--test_size=30", "--sample_seed=7")
        result = self.json(*draw, "--k=3", "--metric=l2", "--output=out.csv")
        header, *rows = self.read_csv("out.csv")
        self.assertEqual(header, ["example", "label", "prediction"])
        self.assertAllEqual(np.array(rows, int).T, [test.numbers, test.labels, expected])
        self.assertEqual((result["errors"], result["total"]), (sum(expected != test.labels), 30))

    def test_the_other_figures_agree_with_scikit_learn(self):
        random = np.random.default_rng(0)
        labels = np.minimum(random.integers(16, size=500), 11)
        examples = random.normal(labels[:, None] / 3, size=(500, 3))
        train, test = slice(300), slice(300, None)
        np.savez(
            "t.npz",
            x_train=examples[train],
            y_train=labels[train],
            x_test=examples[test],
            y_test=labels[test],
        )
        peer = neighbors.KNeighborsClassifier(20, weights="distance", p=1).fit(
            examples[train], labels[train]
        )
        truth, predicted = labels[test], peer.predict(examples[test])
        shares = peer.predict_proba(examples[test])
        own = shares[np.arange(200), truth]
        nearest = np.sort(peer.kneighbors(examples[test])[0][:, 0])
        model = ("--dataset=t.npz", "--k=20", "--weights=distance")
        result = self.json(*model, "--max_distance=0.5", "--output=out.csv")
        for name, expected in {
            "baseline": np.mean(truth == 11),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "top5_accuracy": np.mean((own > 0) & ((shares > own[:, None]).sum(axis=1) < 5)),
            "distance_95": nearest[189],
            "distance_99": nearest[197],
            "unknown": np.sum(nearest > 0.5),
        }.items():
            self.assertAllClose(result[name], expected, msg=name)
        self.assertEqual(result["error_ids"], np.flatnonzero(truth != predicted).tolist())
        self.assertEqual(
            [row[3] for row in self.read_csv("out.csv")].count("False"), result["unknown"]
        )
        printed = re.search(
            r"(?s)top-5.*baseline.*balanced.*macro F1.*95% within (\S+),", self.text(*model)
        )
        self.assertRegex(self.text(*model, f"--max_distance={printed[1]}"), "unknown +10 of 200")

    def test_a_few_predictions_are_printed_beside_their_true_labels(self):
        output = self.text("--train_size=500", "--test_size=5")
        self.assertRegex(
            output, r"example +true label +prediction\n0 +Ankle boot +\w.*\n1 +Pullover"
        )

    def test_one_class_is_refused_and_a_dropped_class_is_named(self):
        self.write_csv(
            "sorted.csv", [["x", "label"], *([x * x / 2, "abc"[x // 4]] for x in range(12))]
        )
        self.write_csv("one.csv", [["x", "label"], *([x * x / 2, "a"] for x in range(12))])
        for command in ("evaluate", "sweep"):
            self.assert_refused([command, "--dataset=one.csv"], "has the class a, .*--label_column")
            self.assert_refused(
                [command, "--dataset=sorted.csv", "--train_size=4"], "--sample_seed"
            )
        sizes = ("--train_size=8", "--test_data=sorted.csv", "--test_size=3")
        self.assertRegex(
            self.text("--dataset=sorted.csv", *sizes),
            "--train_size leaves out the class c.*\n.*--test_size leaves out 2 classes: b, c",
        )

    def test_an_export_is_scored_as_its_flags_are(self):
        self.text("export", "--train_size=300", "--metric=l2", "--model_dir=m")
        test = data.load("sample", data.Options()).test.take(80)
        np.savez("test.npz", x_train=test.to_array().reshape(80, -1), y_train=test.labels)
        expected = self.json("--train_size=300", "--test_size=80", "--metric=l2", "--k=3")
        for part in (
            ["--dataset=sample", "--test_size=80"],
            ["--test_data=test.npz"],
        ):
            result = self.json("--model_dir=m", "--k=3", *part)
            self.assertEqual(result["error_ids"], expected["error_ids"])
        self.assert_refused(["--model_dir=m", "--dataset=test.npz"], "give it as --test_data=test")
        alone = self.json("--model_dir=m", "--report=report.html")
        self.assertEqual(
            (alone["leave_one_out"], alone["errors"]),
            (True, tfknn.evaluate(tfknn.load("m")).errors),
        )

    def test_log_dir_gets_the_graph_for_tensorboard(self):
        self.text("--train_size=50", "--test_size=5", "--log_dir=logs/knn")
        (file,) = (self.folder / "logs/knn").glob("events.out.tfevents.*")
        events = map(
            tf.compat.v1.Event.FromString, tf.data.TFRecordDataset(str(file)).as_numpy_iterator()
        )
        (graph,) = (tf.compat.v1.GraphDef.FromString(e.graph_def) for e in events if e.graph_def)
        nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
        self.assertContainsSubset({"Sub", "Abs", "Sum", "TopKV2"}, {node.op for node in nodes})

    def test_regression(self):
        table = datasets.load_diabetes()
        self.write_table("diabetes.csv", table, "progress")
        flags = ("--dataset=diabetes.csv", "--task=regress", "--label_column=progress")
        expected = tfknn.evaluate(tfknn.Regressor(table.data, table.target, standardize=True))
        self.assertDictContainsSubset(expected.summary(), self.json(*flags))
        self.assertRegex(self.text(*flags), r"MAE .*\nRMSE .*\nR² ")
        self.assertEqual(self.json("sweep", *flags)["results"][4]["rmse"], expected.rmse)

    def test_sweep_agrees_with_evaluate(self):
        sizes = ("--train_size=400", "--test_size=100")
        sweep = self.json("sweep", *sizes)
        self.assertEqual([result["k"] for result in sweep["results"]], list(range(1, 31)))
        for weights, found in sweep["by_weights"].items():
            single = self.json(*sizes, "--k=4", f"--weights={weights}")
            self.assertEqual(found["results"][3]["errors"], single["errors"])
        self.assertRegex(self.text("sweep", *sizes), rf"best k +{sweep['best_k']} with uniform")

    def test_mistakes_get_one_line(self):
        self.assert_refused(["--k=11", "--train_size=10"], "k .*from 1 to 10.*got 11")
        self.assert_refused(["--dataset=missing.csv"], "missing.csv does not exist")
        self.assert_refused(["--dataset=no_such_set"], "--dataset=no_such_set is no file")
