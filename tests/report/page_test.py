import re
import shlex

import numpy as np
from PIL import Image

from tests.browser import MARKUP, PHONE, BrowserTest
from tests.commands.running import CommandTest

LONG_LABELS = [
    "species_with_a_very_long_latin_name_subspecies_alpha",
    "species_with_a_very_long_latin_name_subspecies_beta",
    "アヤメ科アヤメ属ヒオウギアヤメ",
    "زهرة السوسن 2",
    "W" * 80,
    *(f"species_{number}" for number in range(12)),
]


def rows(page, selector):
    """The text of each cell of some tables' bodies, folded or not."""
    cells = "all => all.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(selector).locator("tbody tr").evaluate_all(cells)


def words(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def picture_widths(page):
    return page.locator("article img").evaluate_all("all => all.map(i => i.naturalWidth)")


def number(text):
    return float(text.replace(",", ""))


class ReportTest(BrowserTest, CommandTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)

    def report(self, *arguments, **options):
        """The result and the page, which must fit its window even when all is unfolded."""
        result = self.json(*arguments, "--report=report.html")
        page = self.visit((self.folder / "report.html").as_uri(), **options)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        self.assert_fits_the_width(page)
        return result, page

    def test_the_matrix_the_gallery_and_the_command_agree_with_the_result(self):
        result, page = self.report("--train_size=300", "--test_size=150", "--k=3")
        matrix = np.array([row[1:] for row in rows(page, ".matrix")], int)
        self.assertEqual(matrix.sum() - matrix.trace(), result["errors"])
        self.assertAllEqual(matrix.sum(axis=1), [row["total"] for row in result["per_class"]])
        for name in ("accuracy", "baseline", "balanced_accuracy"):
            self.assertIn(f"{result[name]:.2%} {name.replace('_', ' ')}", words(page, ".figures"))
        self.assertIn(f"{result['macro_f1']:.4f} macro F1", words(page, ".figures"))

        votes = [int(text[0]) for text in page.locator(".vote:nth-child(2)").all_inner_texts()]
        self.assertEqual(votes, sorted(votes, reverse=True))
        self.assertEqual(picture_widths(page), [28] * 18 * 4)
        named = page.locator("figure:first-child small, #mistakes .list tbody th")
        self.assertCountEqual(named.all_inner_texts(), [f"#{n}" for n in result["error_ids"]])

        command = shlex.split(page.locator("pre").inner_text())
        command.remove(f"--report={self.folder / 'report.html'}")
        self.assertEqual(self.json(*command[3:])["per_class"], result["per_class"])

    def write_passengers(self, name, ids):
        table = [
            [id_, "" if id_ % 5 == 0 else age, ["north", "south"][port], ["no", "yes"][label]]
            for id_ in ids
            for age, port, label in [self.random.integers([80, 2, 2]).tolist()]
        ]
        self.write_csv(name, [["PassengerId", "age", "port", "label"], *table])
        return {f"PassengerId {n}": [y, str(age) or "missing", port] for n, age, port, y in table}

    def test_rows_have_their_files_ids_and_values_and_the_whole_vote(self):
        expected = self.write_passengers("train.csv", range(1001, 1101))
        expected |= self.write_passengers("test.csv", range(2001, 2081))
        for flags in ([], ["--test_data=test.csv"]):
            result, page = self.report("--dataset=train.csv", "--k=25", *flags, **PHONE)
            told = words(page, "#mistakes .aside")
            self.assertIn(f"18 of {result['errors']} errors", told)
            self.assertIn("the nearest 5 of its 25 neighbours", told)
            explained, listed = rows(page, ".values"), rows(page, "#mistakes .list")
            self.assertLen(explained, 18 * 6)
            for name, label, _, *values in explained + listed:
                self.assertEqual([label, *values], expected[name])
            self.assertCountEqual(
                [row[0] for row in explained[::6] + listed],
                [f"PassengerId {n}" for n in result["error_ids"]],
            )
            for card in page.locator("article").all_inner_texts():
                counts, labels = zip(*re.findall(r"(\d+) votes? for (\w+)", card), strict=True)
                self.assertEqual(sum(map(int, counts)), 25)
                self.assertGreater(int(counts[0]), 12)
                self.assertIn(f"taken for {labels[0]}", card)

    def test_a_weighted_vote_and_unknown_examples(self):
        table = [[0.5, "a"], [1.5, "b"], [4.5, "a"], [5.5, "a"], [90.5, "b"]]
        self.write_csv("t.csv", [["x", "label"], *table])
        flags = ["--k=3", "--weights=distance", "--max_distance=9", "--nostandardize"]
        _, page = self.report("--dataset=t.csv", *flags)
        self.assertIn("1 of 5 unknown", words(page, "#unknown"))
        # From line 2, the weights are 1 against 1/4 + 1/5.
        self.assertIn("69% for b (1 vote) 31% for a (2 votes)", words(page, ".tally"))
        self.assertIn("line 6 b", words(page, "article:has-text('Unknown')"))

    def test_long_and_non_latin_labels_on_a_phone(self):
        labels = self.random.permutation(LONG_LABELS * 4)
        self.write_csv("t.csv", [["長さ", "label"], *([n / 3, y] for n, y in enumerate(labels))])
        _, page = self.report("--dataset=t.csv", "--k=5", **PHONE)
        self.assertCountEqual(page.locator(".matrix thead th").all_inner_texts(), LONG_LABELS)
        self.assertContainsSubset(page.locator("td.label").all_inner_texts(), LONG_LABELS)
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
        self.assertEqual(page.locator("th, td, article").evaluate_all(cut), 0)
        turned = "all => all.filter(e => getComputedStyle(e).transform != 'none').length"
        self.assertEqual(page.locator(".matrix thead *").evaluate_all(turned), 0)
        self.assertIn("A tie goes to the lowest", words(page, ".tally"))

        heights = "all => all.map(e => e.getBoundingClientRect().height)"
        self.assertAllGreaterEqual(page.locator(".chart text").evaluate_all(heights), 12)
        name = page.locator(".matrix tbody th").first
        before = name.bounding_box()["x"]
        self.assertEqual(page.locator("#confusion .scroll").evaluate("e => e.scrollLeft = 99"), 99)
        self.assertEqual(name.bounding_box()["x"], before)
        self.assertGreater(page.locator("#confusion .scroll").evaluate("e => e.scrollLeft"), 0)

    def test_the_dark_theme(self):
        self.write_csv("t.csv", [["x", "label"], [0.5, "a"], [0.6, "a"], [5.5, "b"], [5.6, "b"]])
        _, page = self.report("--dataset=t.csv", "--k=1")
        self.assertIn("There were none", words(page, "#mistakes"))

        def brightness(selector, part):
            colour = page.locator(selector).evaluate(f"e => getComputedStyle(e).{part}")
            return np.mean([int(value) for value in re.findall(r"\d+", colour)])

        self.assertGreater(brightness("html", "backgroundColor") - brightness("h1", "color"), 150)
        page.emulate_media(color_scheme="dark")
        self.assertGreater(brightness("h1", "color") - brightness("html", "backgroundColor"), 150)

    def test_a_thousand_classes_account_for_every_error(self):
        labels = np.repeat(np.arange(1000), 3)
        np.savez("many.npz", x=(labels + self.random.normal(0, 0.7, 3000))[:, None], y=labels)
        flags = ["--dataset=many.npz", "--task=classify", "--k=2", "--max_k=2"]
        result, page = self.report(*flags, **PHONE)
        self.assertEqual(page.locator(".matrix").count(), 0)
        self.assertIn(f"{result['top5_accuracy']:.2%} top-5", words(page, ".figures"))
        for table, column in (("#classes", 1), ("#pairs", 2)):
            errors = [int(row[column].split()[0]) for row in rows(page, table)]
            self.assertEqual(errors, sorted(errors, reverse=True))
            self.assertEqual(sum(errors), result["errors"])
        self.assertLen(rows(page, "#classes"), 1000)
        self.assertIn(f"That leaves {result['errors'] - 1000:,} more", words(page, "#mistakes > p"))

    def test_each_target_has_its_figures_and_plot_in_readable_numbers(self):
        x = self.random.uniform(size=40)
        targets = np.stack([np.round(1e6 + 1e6 * x, -3), np.round(48.85 + x / 1000, 6)], axis=1)
        self.write_csv("t.csv", [["x", "price", "latitude"], *np.column_stack([x, targets])])
        flags = ["--task=regress", "--label_column=price,latitude", "--k=3"]
        _, page = self.report("--dataset=t.csv", *flags, **PHONE)
        nearest = np.argsort(np.abs(x - x[:, None]), axis=1)[:, 1:4]
        rmse = np.sqrt(np.mean((targets[nearest].mean(axis=1) - targets) ** 2, axis=0))
        shown = page.locator(".figures div:first-child b").all_inner_texts()
        self.assertAllClose(list(map(number, shown)), rmse, rtol=1e-3, atol=0)
        self.assertEqual(page.locator("header h3").all_inner_texts(), ["price", "latitude"])
        for plot, name in enumerate(["price", "latitude"]):
            chart = page.locator("#scatter .chart").nth(plot)
            self.assertIn(f"true {name}", chart.inner_text())
            self.assertEqual(chart.locator("circle").count(), 40)
            boxes = [tick.bounding_box() for tick in chart.locator("[text-anchor=middle]").all()]
            edges = [edge for box in boxes for edge in (box["x"], box["x"] + box["width"])]
            self.assertGreater(len(boxes), 1)
            self.assertEqual(edges, sorted(edges))
        self.assertNotRegex(words(page, "header, .chart, #mistakes"), r"\de[+-]\d")
        misses = re.findall(r"(\S+) taken for (\S+)", words(page, ".miss"))
        self.assertLen(misses, 36)
        self.assertTrue(all(number(truth) != number(found) for truth, found in misses))

    def test_photos_are_small_and_named(self):
        names = [f"{'ab'[n % 2]}/holiday_picture_{n}.jpg" for n in range(36)]
        for name in names:
            (path := self.folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
            noise = self.random.integers(256, size=(96, 128, 3), dtype=np.uint8)
            Image.fromarray(noise).resize((640, 480), Image.Resampling.NEAREST).save(path)
        _, page = self.report("--dataset=photos", "--k=5", "--max_k=5", **PHONE)
        self.assertEqual(set(picture_widths(page)), {128})
        # The size that a full gallery of 18 mistakes would have.
        size = (self.folder / "report.html").stat().st_size * 18 / page.locator("article").count()
        self.assertLess(size, 2_000_000)
        self.assertContainsSubset(page.locator("figcaption small").all_inner_texts(), names)

    def test_float_images_get_pictures(self):
        np.savez("f.npz", x=self.random.uniform(size=(20, 9, 9)), y=np.arange(20) % 3)
        _, page = self.report("--dataset=f.npz", "--k=2")
        self.assertEqual(set(picture_widths(page)), {9})

    def test_a_sweep_says_how_it_chose(self):
        result, page = self.report("sweep", "--train_size=1000", "--test_size=50", "--max_k=7")
        counts = page.locator("polyline").evaluate_all("all => all.map(p => p.points.length)")
        self.assertEqual(counts, [7] * 4)
        best = result["results"][result["best_k"] - 1]
        self.assertIn(
            f"uniform weights chose k = {best['k']}, where it is lowest: "
            f"{best['validation']['errors']} errors on 1,000 training examples",
            words(page, "#curve"),
        )
        self.assertEqual(words(page, "li:has(.chose)"), "uniform weights, leave-one-out (chose k)")
        lowest = {
            name: min(row["validation"]["errors"] for row in each["results"])
            for name, each in result["by_weights"].items()
        }
        self.assertLess(lowest["distance"], lowest["uniform"])
        self.assertIn(f"did better by leave-one-out: {lowest['distance']} ", words(page, ".note"))

    def test_a_sweep_says_when_it_ran_out_of_k_and_colours_any_weighting(self):
        # With a target that is noise, more neighbours do better.
        self.write_csv("t.csv", [["x", "label"], *self.random.normal(size=(200, 2))])
        flags = ["--task=regress", "--max_k=3", "--weights=softmax", "--temperature=100"]
        _, page = self.report("sweep", "--dataset=t.csv", *flags)
        self.assertIn("The best k was the last one tried", words(page, ".note"))
        strokes = "all => all.map(e => getComputedStyle(e).color)"
        colours = page.locator(".chart:has(polyline), polyline").evaluate_all(strokes)
        self.assertLen(set(colours), 4)

    def test_users_text_stays_text(self):
        table = [
            [f"{MARKUP}{x}", x / 2, MARKUP * (x % 3 + 1), [MARKUP, "b"][x % 2]] for x in range(9)
        ]
        self.write_csv("t.csv", [["id", "<img>x", "kind", "<img>"], *table])
        _, page = self.report("--dataset=t.csv", "--k=2", "--id_column=id", "--label_column=<img>")
        self.assertEqual(page.locator("img").count(), 0)
        for section in ("#confusion", "#classes", "#mistakes"):
            self.assertIn(MARKUP, words(page, section))
        self.assertIn("<img>x", words(page, "#settings"))
