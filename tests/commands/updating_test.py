import concurrent.futures
import os

import numpy as np
from PIL import Image

import tfknn
from tests.commands.running import CommandTest
from tests.pictures.support import drawing
from tfknn import main, pictures

HEADER = ["id", "size", "colour", "label"]


class UpdatingTest(CommandTest):
    def test_a_table_gains_a_class_and_a_category_and_loses_a_row(self):
        self.write_csv(
            "t.csv",
            [HEADER, ["a", 1.5, "red", "x"], ["b", 5.5, "blue", "y"], ["c", 6.5, "red", "y"]],
        )
        self.write_csv("new.csv", [HEADER[::-1], ["z", "green", 20.5, "d"]])
        self.text("export", "--dataset=t.csv", "--label_column=label", "--k=1", "--model_dir=m")

        def nearest():
            (found,) = self.json("predict", "new.csv", "--model_dir=m")["predictions"]
            return found["label"], found["neighbor_ids"]

        added = self.json("add", "new.csv", "--model_dir=m")
        self.assertEqual(added, {"path": "m/2", "added": ["d"], "train_size": 4})
        self.assertEqual(nearest(), ("z", ["d"]))
        self.write_csv("bare.csv", [HEADER[:3], ["e", 1.5, "red"]])
        for arguments, message in [
            (["add", "new.csv"], "new.csv: the id 'd' is already in use"),
            (["add", "bare.csv"], "bare.csv.*label"),
            (["add", "absent.csv"], "absent.csv"),
            (["remove", "a", "e"], "no example has the id 'e'"),
            (["remove", "a", "b", "c", "d"], "every example"),
        ]:
            self.assert_refused([*arguments, "--model_dir=m"], message)
        self.assert_refused(["remove", "a", "--model_dir=m/2"], "give the folder of all")
        self.assertRegex(self.text("remove", "d", "c", "--model_dir=m"), r"removed +2, .* c, d\n")
        self.assertEqual(nearest(), ("y", ["b"]))
        self.assertCountEqual(os.listdir("m"), ["1", "2", "3"])

    def test_pictures_are_framed_and_numbered_on(self):
        ones = [pictures.to_example(drawing("one", pen=pen), (28, 28), "digit") for pen in (8, 14)]
        tfknn.Classifier(np.array(ones), [1, 1], k=1, convention="digit").export("m")
        os.makedirs("more/7")
        drawing("seven").save("more/7/mine.png")
        drawing("seven", size=(500, 400)).save("more/7/wide.png")
        self.assertEqual(self.json("add", "more", "--model_dir=m")["added"], [2, 3])
        found = self.json("predict", "more", "--model_dir=m")["predictions"][0]
        self.assertEqual(
            (found["id"], found["label"], found["neighbor_distances"]), ("7/mine.png", 7, [0])
        )
        self.assertEqual(self.json("--model_dir=m", "--test_data=more")["errors"], 0)
        self.assert_refused(["remove", "mine.png", "--model_dir=m"], "ids are numbers")
        Image.new("L", (50, 50)).save("more/7/blank.png")
        self.assert_refused(["add", "more", "--model_dir=m"], "blank.png.*blank")

    def test_updates_at_the_same_time_both_take_effect(self):
        tfknn.Classifier(np.arange(5.0)[:, None], [0, 1, 0, 1, 0], k=1).export("m")
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            lines = (["tfknn", "remove", id_, "--model_dir=m"] for id_ in "13")
            self.assertEqual(list(pool.map(main.main, lines)), [0, 0])
        self.assertEqual(tfknn.load("m").ids.tolist(), [0, 2, 4])

    def test_mistakes_get_one_line(self):
        self.assert_refused(["add", "a.csv"], "add needs --model_dir")
        self.assert_refused(["remove", "--model_dir=m"], r"remove ID\.\.\.")
        self.assert_refused(["remove", "1", "--model_dir=m"], "no exported model")
        self.assertFalse(os.path.exists("m"))
