import os
import pathlib
from unittest import mock

import numpy as np

import tfknn
from tests.commands.running import CommandTest

QUICK = ["--noentropy_weights", "--components=0", "--max_k=8"]


class TuneCommandTest(CommandTest):
    def write_table(self, name, rows, seed, flip=False):
        """The class shows in a large column. Scaling lets the small ones of noise drown it."""
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=rows)
        numbers = np.column_stack([labels * 100, np.zeros((rows, 30))])
        numbers += random.normal(size=numbers.shape) * [25, *[1] * 30]
        names = np.array(["no", "yes"])[labels ^ flip]
        table = [[*row, name] for row, name in zip(numbers.round(3), names, strict=True)]
        self.write_csv(name, [[*(f"x{n}" for n in range(31)), "the kind"], *table])

    def test_the_saved_flags_give_the_chosen_model_again_from_any_folder(self):
        self.write_table("my train.csv", 80, 0)
        self.write_table("test.csv", 40, 1)
        self.write_table("flipped.csv", 40, 1, flip=True)
        common = ["tune", "--dataset=my train.csv", "--label_column=the kind", *QUICK]
        tuned = self.json(*common, "--test_data=test.csv", "--save_flags=best.flags")
        self.assertIn("--nostandardize", tuned["flags"])
        self.assertEqual((tuned["held_out"]["total"], tuned["test"]["total"]), (80, 40))

        flipped = self.json(*common, "--test_data=flipped.csv")
        self.assertEqual(flipped["test"]["errors"], 40 - tuned["test"]["errors"])
        for name in ("candidates", "held_out"):
            self.assertEqual(flipped[name], tuned[name])

        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        again = self.json("--flagfile=../best.flags")
        self.assertEqual(again["errors"], tuned["test"]["errors"])
        self.text("export", "--flagfile=../best.flags", "--model_dir=model")
        for name, value in vars(tfknn.load("model").config).items():
            self.assertEqual((again[name], value), (tuned[name], tuned[name]))

    def test_given_flags_stay_and_progress_goes_to_stderr(self):
        self.write_table("train.csv", 40, 0)
        given = ["--k=3", "--metric=chebyshev", "--standardize", "--score=balanced_accuracy"]
        result = self.run_command("tune", "--dataset=train.csv", *given, *QUICK[:2])
        self.assertRegex(result.err, r"search 1 of 11: [\d.]+% with --k=3")
        self.assertRegex(result.out, r"held out +balanced accuracy [\d.]+% on 40 examples")
        lines = [line for line in result.out.splitlines() if "--k=" in line]
        self.assertLen(lines, 5)
        for line in lines:
            self.assertRegex(line, "--k=3 --metric=chebyshev .*--standardize")

    def test_regression(self):
        self.write_csv("t.csv", [["x", "label"], *([x / 3, x * x] for x in range(30))])
        text = self.text("tune", "--dataset=t.csv", "--task=regress", "--save_flags=t.flags")
        self.assertRegex(text, r"held out +RMSE")
        again = self.run_command("--flagfile=t.flags")
        self.assertEqual((again.status, again.err), (0, ""))
        self.assertIn("RMSE", again.out)

    def test_refusals(self):
        self.write_table("t.csv", 20, 0)
        before, tune = pathlib.Path("t.csv").read_bytes(), ["tune", "--dataset=t.csv"]
        self.assert_refused([*tune, "--save_flags=t.csv"], "would overwrite")
        self.assert_refused([*tune, "--save_flags=no/t.flags"], "folder that exists")
        self.assert_refused([*tune, "--save_flags=f", "--label_column=a\n--k=1"], "line break")
        self.assert_refused([*tune, "--score=rmse"], "--score must be one of accuracy")
        self.assert_refused([*tune, "--max_distance=1"], "does not apply")
        with mock.patch.dict(os.environ, TF_CONFIG="{}"):
            self.assert_refused(tune, "unset TF_CONFIG")
        self.assertEqual((os.listdir(), pathlib.Path("t.csv").read_bytes()), (["t.csv"], before))
