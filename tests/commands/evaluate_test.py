import os
import pty
import subprocess
import sys
import termios

import numpy as np
from sklearn import datasets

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

    def test_a_terminal_gets_a_progress_bar(self):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        subprocess.run([*COMMAND, "--train_size=50"], stderr=theirs, stdout=subprocess.DEVNULL)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            self.assertIn(b"0/1000", terminal.read(4096))

    def test_help_and_flag_mistakes_do_not_load_tensorflow(self):
        for argument in ("--help", "--metric=l3", "--nonsense", "--port=1"):
            code = f"import sys, tfknn.main as m; m.main(['', '{argument}']); print(*sys.modules)"
            output = subprocess.check_output([sys.executable, "-c", code], text=True)
            self.assertNotIn("tensorflow", output.split())
            self.assertEqual("--max_k" in output, argument == "--help")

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

    def test_a_table_alone_is_scored_by_leave_one_out_with_advice_on_scale(self):
        self.write_table("wine.csv", datasets.load_wine(), "Label")
        output = self.text("--dataset=wine.csv")
        for expected in ("leave-one-out", "proline spreads", "--standardize", "Label", "alcohol"):
            self.assertIn(expected, output)
        self.assertNotIn("try --standardize", self.text("--dataset=wine.csv", "--standardize"))

    def test_regression(self):
        table = datasets.load_diabetes()
        self.write_table("diabetes.csv", table, "progress")
        flags = ("--dataset=diabetes.csv", "--task=regress", "--label_column=progress")
        expected = tfknn.evaluate(tfknn.Regressor(table.data, table.target))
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
        self.write_csv("mine.csv", [["label", "a"], [0, 0.5], [1, 1.5]])
        for arguments, message in [
            (["--k=0"], "--k=0"),
            (["--k=11", "--train_size=10"], "from 1 to 10.*got 11"),
            (["--metric=l3"], r"l1\|l2\|cosine"),
            (["train"], "evaluate, sweep, predict"),
            (["evaluate", "mine.csv"], "--dataset=PATH"),
            (["--model_dir=x"], "--model_dir does not apply to evaluate"),
            (["--dataset=missing.csv"], "missing.csv does not exist"),
            (["--dataset=mine.csv", "--output=mine.csv"], "would overwrite"),
            (["--report=no/such.html"], "folder that exists"),
            (["--flagfile=missing.flags"], "missing.flags"),
            (["serve"], "--model_dir"),
        ]:
            self.assert_refused(arguments, message)
