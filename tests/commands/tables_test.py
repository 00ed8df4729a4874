"""Tables through the commands: their columns, their ids, and the settings chosen for them."""

import numpy as np
from scipy.spatial import distance
from sklearn import datasets

import tfknn
from tests.commands.running import CommandTest
from tests.support import shared_path


class TablesTest(CommandTest):
    def test_titanic_needs_only_its_label_and_gives_a_submission(self):
        train, test = (
            shared_path("user-files", "tables", f"titanic_{n}.csv") for n in ("train", "test")
        )
        model = (f"--dataset={train}", "--label_column=Survived")
        result = self.json(*model)
        self.assertGreaterEqual(result["accuracy"], 0.79)
        self.assertContainsSubset(["Sex", "Age"], result["columns"])
        self.assertRegex(" ".join(result["notes"]), r"Sex.*Age \(177\).*Left out: Name")

        self.text("predict", test, *model, "--kaggle", "--output=submission.csv")
        header, *rows = self.read_csv("submission.csv")
        self.assertEqual(header, ["PassengerId", "Survived"])
        self.assertEqual([int(row[0]) for row in rows], list(range(892, 1310)))
        self.assertEqual({row[1] for row in rows}, {"0", "1"})

        self.text("export", *model, "--model_dir=m")
        self.text("predict", test, "--model_dir=m", "--kaggle", "--output=again.csv")
        self.assertEqual(self.read_csv("again.csv"), [header, *rows])
        for same in ([], [f"--dataset={train}"]):
            self.assertEqual(self.json("--model_dir=m", *same)["error_ids"], result["error_ids"])

    def test_a_table_is_standardised_unless_told_otherwise(self):
        wine = datasets.load_wine()
        rows = np.column_stack([wine.data, wine.target]).tolist()
        self.write_csv("wine.csv", [[*wine.feature_names, "Label"], *rows])
        for flags, standardize in [([], True), (["--nostandardize"], False)]:
            expected = tfknn.evaluate(
                tfknn.Classifier(wine.data, wine.target, standardize=standardize)
            )
            result = self.json("--dataset=wine.csv", *flags)
            self.assertEqual(
                (result["errors"], result["standardize"]), (expected.errors, standardize)
            )
        self.assertRegex(
            self.text("--dataset=wine.csv"), r"(?s)alcohol.*standardize.*leave-one-out"
        )
        np.savez("wine.npz", x_train=wine.data, y_train=wine.target)
        self.assertEqual(self.json("--dataset=wine.npz")["errors"], expected.errors)

    def test_ids_reach_every_output(self):
        header = ["ref", "größe", "kind"]
        rows = [["a1", 1.5, "é"], ["b2", 2.5, "é"], ["=c3", 8.5, "z"], ["d4", 3.75, "z"]]
        self.write_csv("t.csv", [header, *rows], encoding="cp850")
        self.write_csv("q.csv", [header[1::-1], [8, "q7"], [1, "q8"]], encoding="cp850")
        model = (
            "--dataset=t.csv",
            "--id_column=ref",
            "--label_column=kind",
            "--k=1",
            "--encoding=cp850",
        )
        self.assertEqual(self.json(*model, "--output=out.csv")["error_ids"], ["d4"])
        self.assertEqual(
            self.read_csv("out.csv")[::3],
            [["example", "label", "prediction", "id"], ["2", "z", "z", "'=c3"]],
        )

        found = self.json("predict", "q.csv", *model, "--output=out.csv")["predictions"]
        self.assertEqual(
            [
                (each["id"], each["row"], each["neighbor_ids"], each["neighbor_indices"])
                for each in found
            ],
            [("q7", 1, ["=c3"], [2]), ("q8", 2, ["a1"], [0])],
        )
        names = [
            "source",
            "row",
            "label",
            "name",
            "vote_share",
            "neighbor_1",
            "id",
            "neighbor_id_1",
        ]
        self.assertEqual(
            self.read_csv("out.csv")[::2], [names, ["q.csv", "2", "é", "é", "1.0", "0", "q8", "a1"]]
        )
        self.assertRegex(self.text("predict", "q.csv", *model), r"q8 .* a1 \(")

    def test_rows_without_an_id_column_go_by_their_line(self):
        self.write_csv("t.csv", [["x", "label"], [0.5, "a"], [0.7, "a"], [5.5, "b"], [0.9, "b"]])
        self.assertEqual(self.json("--dataset=t.csv", "--k=1")["error_ids"], [5])

    def test_more_metrics_agree_with_scipy_when_built_and_when_exported(self):
        random = np.random.default_rng(0)
        examples, queries = (
            random.integers(4, size=(60, 6)) / 2,
            random.integers(4, size=(9, 6)) / 2,
        )
        np.savez("t.npz", x_train=examples, y_train=np.arange(60) % 3)
        np.save("q.npy", queries)
        for metric, options in [("chebyshev", {}), ("hamming", {}), ("minkowski", {"p": 3})]:
            model = [
                "--dataset=t.npz",
                f"--metric={metric}",
                *(f"--p={p}" for p in options.values()),
            ]
            self.text("export", *model, f"--model_dir={metric}")
            expected = distance.cdist(queries, examples, metric, **options)
            for flags in (model, [f"--model_dir={metric}"]):
                found = self.json("predict", "q.npy", *flags)["predictions"]
                self.assertAllClose(
                    [each["neighbor_distances"] for each in found], np.sort(expected)[:, :5]
                )
                self.assertAllEqual(
                    [each["neighbor_indices"] for each in found],
                    expected.argsort(kind="stable")[:, :5],
                )
