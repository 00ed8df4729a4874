import json

import numpy as np
from PIL import Image

from tests.commands.running import CommandTest
from tests.support import shared_path
from tfknn import data

SMALL = ("--dataset=sample", "--train_size=500")


class PredictTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.source = data.load("sample", data.Options())
        self.images = self.source.test.take(12).to_array()[..., 0]

    def labels(self, *arguments):
        return [found["label"] for found in self.json("predict", *arguments)["predictions"]]

    def test_pictures_arrays_and_an_export_agree_with_evaluate(self):
        self.text(*SMALL, "--test_size=12", "--output=scored.csv")
        expected = [int(row[2]) for row in self.read_csv("scored.csv")[1:]]
        (self.folder / "pictures").mkdir()
        for number, image in enumerate(self.images):
            Image.fromarray(image).save(f"pictures/{number:02}.png")
        np.save("images.npy", self.images)
        self.assertEqual(self.json("export", *SMALL)["path"], "saved_models/sample/1")
        for model in (SMALL, ["--model_dir=saved_models/sample"]):
            self.assertEqual(self.labels("pictures", "images.npy", *model), expected * 2)

    def test_a_bad_file_is_named_and_the_rest_are_labelled(self):
        Image.fromarray(self.images[0]).save("good.png")
        Image.new("L", (90, 90), 255).save("blank.png")
        np.save("scaled.npy", self.images / 255)
        files = ("blank.png", "good.png", "scaled.npy", "gone.jpg")
        result = self.run_command("predict", *files, *SMALL, "--json", "--save_pictures=seen")
        self.assertEqual(result.status, 1)
        self.assertEqual(
            [found["source"] for found in json.loads(result.out)["predictions"]], ["good.png"]
        )
        self.assertRegex(result.err, r"blank.png.*blank.*\n.*gone.jpg.*\n.*scaled.npy.*0\.\.1")
        self.assertAllEqual(np.array(Image.open("seen/1-good.seen.png")), self.images[0])

    def test_a_kaggle_submission(self):
        train, names = self.source.train.take(300), [f"pixel{n}" for n in range(784)]
        rows = train.to_array().reshape(300, -1)
        self.write_csv("train.csv", [["label", *names], *np.column_stack([train.labels, rows])])
        self.write_csv("test.csv", [names, *rows[:3]])
        self.text(
            "predict", "test.csv", "--dataset=train.csv", "--k=1", "--kaggle", "--output=s.csv"
        )
        expected = [[str(n + 1), str(train.labels[n])] for n in range(3)]
        self.assertEqual(self.read_csv("s.csv"), [["ImageId", "Label"], *expected])
        self.assert_refused(["--dataset=train.csv", "--test_data=test.csv"], "use `predict")

    def test_an_export_matches_columns_by_name_and_text_stays_text(self):
        self.write_csv("t.csv", [["a", "b", "label"], [0.5, 9.5, "=1+1"], [9.5, 0.5, "plain"]])
        self.write_csv("q.csv", [["B", "A"], [9, 1], [1, 9]])
        self.text("export", "--dataset=t.csv", "--k=2", "--model_dir=m")
        self.text("predict", "q.csv", "--model_dir=m", "--k=1", "--output=out.csv")
        self.assertEqual([row[2] for row in self.read_csv("out.csv")], ["label", "'=1+1", "plain"])

    def test_negative_values_stay_numbers(self):
        self.write_csv("t.csv", [["a", "y", "z"], [0.5, -1.5, 2], [9.5, 3, 4]])
        self.write_csv("q.csv", [["a"], [0.7]])
        model = ("--dataset=t.csv", "--task=regress", "--label_column=y,z", "--k=1")
        self.text("predict", "q.csv", *model, "--output=out.csv")
        self.assertEqual(
            [row[2:4] for row in self.read_csv("out.csv")],
            [["value_y", "value_z"], ["-1.5", "2.0"]],
        )

    def test_a_far_query_is_unknown_in_text_json_and_csv(self):
        np.savez("t.npz", x_train=[[0.5], [1.5]], y_train=["low", "high"])
        np.save("q.npy", [[0.0], [40.0]])
        self.text("export", "--dataset=t.npz", "--k=1", "--max_distance=1", "--model_dir=m")
        for model in (["--dataset=t.npz", "--k=1", "--max_distance=1"], ["--model_dir=m"]):
            found = self.json("predict", "q.npy", *model, "--output=out.csv")["predictions"]
            self.assertEqual([each["known"] for each in found], [True, False])
            self.assertEqual(
                [row[-1] for row in self.read_csv("out.csv")], ["known", "True", "False"]
            )
            self.assertRegex(
                self.text("predict", "q.npy", *model),
                r"1 +low .*\n.*2 +unknown +1 \(38.5\)\nunknown +1 of 2",
            )
        self.assertIn(
            "unknown    0 of 2", self.text("predict", "q.npy", "--model_dir=m", "--max_distance=50")
        )

    def test_a_random_draw_names_neighbours_as_the_file_does(self):
        np.save("q.npy", self.source.train.take(50, 3).to_array()[:4])
        draw = ("--dataset=sample", "--train_size=50", "--sample_seed=3", "--k=1")
        found = self.json("predict", "q.npy", *draw)["predictions"]
        for key in ("neighbor_indices", "neighbor_ids"):
            self.assertAllEqual(
                [each[key][0] for each in found], self.source.train.take(50, 3).numbers[:4]
            )

    def test_other_peoples_digits(self):
        files = sorted(shared_path("user-files").glob("*/*.png"))
        found = self.labels(*files, f"--dataset={shared_path('datasets', 'mnist')}")
        self.assertLen(files, 7)
        self.assertEqual(found, [int(file.stem[-1]) for file in files])

    def test_mistakes_get_one_line(self):
        self.assert_refused(["predict", "a.png"], "needs a model")
        self.assert_refused(["predict", *SMALL], r"predict FILE\.\.\.")
        self.assert_refused(
            ["predict", "a.png", "--model_dir=m", "--metric=l2"], "--metric does not"
        )
        self.assert_refused(["predict", "a.png", "--model_dir=m"], "no exported model")
