import shlex

import numpy as np

from tests.browser import MARKUP, PHONE, BrowserTest
from tests.commands.running import CommandTest
from tfknn import data

DATA = ["--dataset=train.csv", "--test_data=test.csv", "--id_column=name"]


class _Tables(CommandTest):
    def write_tables(self):
        """Two classes along a line, with a wrong label, a copy, and two rows that leak."""
        rows = [[f"r{x}", x + 0.5, "low" if x < 20 else MARKUP] for x in range(40)]
        rows[5] = ["=wrong", 5.5, MARKUP]
        header = ["name", "x", "label"]
        self.write_csv("train.csv", [header, *rows, ["copy", 30.5, "low"]])
        self.write_csv("test.csv", [header, ["t1", 12.5, "low"], ["t2", 36.51, "low"]])


class AuditCommandTest(_Tables):
    def test_json_text_and_csv_agree(self):
        self.write_tables()
        found = self.json("audit", *DATA, "--output=found.csv")
        self.assertEqual(
            [(g["exact"], g["ids"], g["test_ids"], g["conflicting"]) for g in found["duplicates"]],
            [
                (True, ["r12"], ["t1"], False),
                (True, ["r30", "copy"], [], True),
                (False, ["r36"], ["t2"], True),
            ],
        )
        self.assertEqual([each["id"] for each in found["suspects"][:2]], ["=wrong", "copy"])
        self.assertEqual([each["id"] for each in found["test_suspects"]], ["t2"])
        header, *lines = self.read_csv("found.csv")
        self.assertEqual(header[:5], ["finding", "number", "part", "id", "label"])
        self.assertEqual(lines[1][:6], ["exact", "1", "test", "t1", "low", "False"])
        self.assertEqual(
            lines[6], ["suspect", "1", "train", "'=wrong", MARKUP, "", "", "low", "1.0"]
        )
        self.assertLen(lines, 6 + len(found["suspects"]) + 1)

        text = self.text("audit", *DATA, "--near_distance=0", "--max_suspects=1", "--k=4")
        self.assertRegex(text, r"r30, copy .*\(conflict\)\n\nNo near duplicates")
        self.assertRegex(text, r"nearest 4:\n.*\n=wrong .* low +100%  r4, r6, r[37]\n\n")

        self.text("export", "--dataset=train.csv", "--id_column=name", "--model_dir=model")
        exported = self.json("audit", "--model_dir=model", "--test_data=test.csv")
        for name in ("duplicates", "suspects", "test_suspects"):
            self.assertEqual(exported[name], found[name])

    def test_a_test_file_needs_no_labels(self):
        self.write_tables()
        self.write_csv("test.csv", [["name", "x"], ["t1", 12.5], ["t2", 99.5]])
        text = self.text("audit", *DATA, "--test_size=1", "--output=found.csv", "--report=a.html")
        self.assertRegex(text, r"r12 +t1 +low\n")
        self.assertNotIn("test label", text)
        self.assertEqual(self.read_csv("found.csv")[2][:5], ["exact", "1", "test", "t1", ""])
        self.assertIn("test t1", (self.folder / "a.html").read_text())

    def test_several_targets_and_nothing_to_find(self):
        rows = [[x + 0.5, 1.5, 2.5 + (x == 3)] for x in range(12)]
        self.write_csv("t.csv", [["x", "a", "b"], *rows, rows[8]])
        common = ["audit", "--dataset=t.csv", "--task=regress", "--output=found.csv"]
        self.text(*common, "--label_column=a,b")
        header, copy, _, suspect = self.read_csv("found.csv")
        self.assertEqual(header[4:6], ["label_a", "label_b"])
        self.assertEqual((copy[8:10], suspect[8:10]), (["", ""], ["1.5", "2.5"]))
        text = self.text(*common, "--label_column=a", "--train_size=12")
        self.assertIn("Every training label agrees", text)
        self.assertLen(self.read_csv("found.csv"), 1)


class AuditReportTest(BrowserTest, _Tables):
    def test_a_table_shows_values_as_text_and_its_command_repeats_the_run(self):
        self.write_tables()
        found = self.json("audit", *DATA, "--report=audit.html")
        page = self.visit((self.folder / "audit.html").as_uri(), **PHONE)
        self.assert_fits_the_width(page)
        self.assertEqual(page.locator("img").count(), 0)
        self.assertEqual(page.locator(".figures b").all_inner_texts()[:3], ["2", "1", "2"])
        self.assertEqual(page.locator("#near tbody th").all_inner_texts(), ["test t2", "r36"])
        first = page.locator("#training-suspects article").first.inner_text()
        self.assertContainsInOrder([MARKUP, "low", "100%", "=wrong", "5.5"], first)
        command = shlex.split(page.locator("pre").inner_text())
        self.assertEqual(self.json(*command[3:])["suspects"], found["suspects"])

    def test_images_show_as_pictures(self):
        part = data.load("sample", data.Options()).train.take(600)
        images, labels = part.to_array(), part.labels
        images[100:120] = images[0]
        labels = np.where((np.arange(600) >= 100) & (np.arange(600) < 119), labels[0], labels)
        labels[119] = (labels[0] + 1) % 10
        np.savez("images.npz", x_train=images, y_train=labels)
        self.text("audit", "--dataset=images.npz", "--metric=l2", "--report=audit.html")
        page = self.visit((self.folder / "audit.html").as_uri(), **PHONE)
        self.assert_fits_the_width(page)
        names = page.locator("#exact figcaption small").all_inner_texts()
        self.assertEqual(names, ["#0", "#100", "#101", "#102", "#103", "#119"])
        widths = page.eval_on_selector_all("article img", "all => all.map(i => i.naturalWidth)")
        self.assertEqual(set(widths), {28})
        self.assertEqual(page.locator("#training-suspects img").count(), 24 * 6)
        self.assertEqual(page.locator("#training-suspects .list tbody tr").count(), 30 - 24)
