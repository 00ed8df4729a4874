import shlex

import numpy as np

from tests.browser import MARKUP, BrowserTest
from tests.commands.running import CommandTest


class ReportTest(BrowserTest, CommandTest):
    def report(self, *arguments):
        result = self.json(*arguments, "--report=report.html")
        return result, self.visit((self.folder / "report.html").as_uri())

    def test_the_matrix_the_gallery_and_the_command_agree_with_the_result(self):
        result, page = self.report("--train_size=600", "--test_size=200", "--k=3")
        cells = page.locator(".matrix tr:not(:first-child) td").all_inner_texts()
        matrix = np.array(cells, int).reshape(10, 10)
        self.assertEqual(matrix.sum() - matrix.trace(), result["errors"])
        self.assertAllEqual(matrix.sum(axis=1), [row["total"] for row in result["per_class"]])

        shares = page.locator("article small").all_inner_texts()
        shares = [int(text.split(", ")[1].split("%")[0]) for text in shares]
        self.assertEqual(shares, sorted(shares, reverse=True))
        widths = page.eval_on_selector_all("article img", "all => all.map(i => i.naturalWidth)")
        self.assertEqual(widths, [28] * 18 * 4)

        command = shlex.split(page.locator("pre").inner_text())
        self.assertEqual(self.json(*command[3:])["per_class"], result["per_class"])

    def test_a_sweep_draws_both_weightings_on_both_sets(self):
        result, page = self.report("sweep", "--train_size=300", "--test_size=50", "--max_k=7")
        counts = page.eval_on_selector_all("polyline", "all => all.map(p => p.points.length)")
        self.assertEqual(counts, [7] * 4)
        self.assertIn(f"k\xa0=\xa0{result['best_k']},", page.locator(".lead").inner_text())

    def test_class_names_stay_text(self):
        rows = [[x / 2, [MARKUP, "plain"][x % 2]] for x in (0, 1, 3, 4, 8, 9, 11, 15)]
        self.write_csv("table.csv", [["<b>x</b>", "label"], *rows])
        _, page = self.report("--dataset=table.csv", "--k=1")
        self.assertEqual(page.locator("img").count(), 0)
        for section in ("#confusion", "#classes", "#mistakes"):
            self.assertIn(MARKUP, page.locator(section).inner_text())
        self.assertIn("<b>x</b>", page.locator("#settings").inner_text())

    def test_regression(self):
        self.write_csv("table.csv", [["x", "label"], *([x / 3, x * x] for x in range(12))])
        result, page = self.report("--dataset=table.csv", "--task=regress", "--k=2")
        self.assertIn(f"{result['rmse']:.4g}", page.locator(".figures").inner_text())
        self.assertEqual(page.locator("#scatter circle").count(), 12)
