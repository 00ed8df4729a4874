import tracemalloc
import unicodedata

import numpy as np

from tests.data.files import LABELS, PIXELS, csv_text
from tests.data.tables.support import CLEAN, TableTestCase, columns_text


class CellsTest(TableTestCase):
    def column(self, cells, **options):
        text = csv_text([(cell, 0.5, "x") for cell in cells], ["a", "b", "label"])
        return self.read(text, **options).train.table["a"].to_pylist()

    def test_missing_values_become_nulls(self):
        markers = ["", "?", " ?", "NA", "n/a", "NaN", "null", "#N/A"]
        for marker in [*markers, "-", "None", "."]:
            self.assertEqual(self.column([1.5, marker, 2]), [1.5, None, 2], marker)
        for marker in markers:
            self.assertEqual(self.column(["u", marker, "v"]), ["u", None, "v"], marker)
        self.assertEqual(self.column(["+", "-", "None"]), ["+", "-", "None"])

    def test_truth_values_are_numbers(self):
        self.assertEqual(self.column(["True", "FALSE", ""]), [1, 0, None])

    def test_codes_among_words_are_categories(self):
        for cells in (["2", "3", "4", "5more"] * 9, ["0", "0", "1", "2", "0", "3+"] * 9):
            self.assertEqual(self.column(cells), cells)

    def test_typos_among_numbers_are_named(self):
        for cells, expected in [
            ([*[1, 2] * 2000, "l"], "line 4002, column a: 'l' is not a number"),
            ([*np.arange(50) / 4, *["<0.1"] * 9], "line 52, column a: '<0.1' is not a number"),
            ([1, "0x10", 3], "line 3, column a: '0x10' is not a number"),
            ([1, "inf", 3], "line 3, column a: 'inf' is not a finite number"),
            ([1, 2**53 + 1, 3], "line 3, column a: '9007199254740993' is above 2^53"),
            (['"1,234.5"', 5], "'1,234.5' is not a number; save plain numbers"),
            (["$5", "$7", "$5"], "'$5' is not a number; save plain numbers"),
            (['"1,234"', 5], "the comma in '1,234' may mark thousands"),
        ]:
            text = csv_text([(cell, "x") for cell in cells], ["a", "label"])
            with self.subTest(expected):
                self.assertIn(expected, self.refusal(text))

    def test_the_decimal_mark_is_never_guessed(self):
        self.assertIn("'1.234' may mark thousands", self.refusal("a;label\n1.234;x\n5;y\n"))
        self.assertIn("'1.234' has a point", self.refusal("a;b;label\n1,5;1.234;x\n2;5;y\n"))
        self.assertIn("thousands", self.refusal('a,label\n1,"1,234"\n2,5\n', task="regress"))
        source = self.read("a;b;label\n1,5;1,234;1,234\n2;5;7\n", task="regress")
        self.assertTable(source.train, [[1.5, 2], [1.234, 5]], [1.234, 7])

    def test_large_numbers_that_are_exact_are_read(self):
        self.assertEqual(self.column([2**60, 1e300]), [2**60, 1e300])

    def test_a_kept_column_with_words_is_categories(self):
        self.assertEqual(self.column([1, 2, "J"], keep_columns=("a",)), ["1", "2", "J"])

    def test_one_message_lists_all_problems(self):
        text = "a,b c,d,e,f\n1,2,3,4,5\nx,2.5,3,4,6\n1,y,4,5,5\n2,2,3,4,6\n"
        message = self.refusal(text, ignore_columns=("d",))
        for expected in (
            "has 3 problems",
            "`label_column=f`",
            "line 3, column a: 'x'",
            "line 4, column b c: 'y'",
            "`ignore_columns='d,a,b c'`",
        ):
            self.assertIn(expected, message)

    def test_invisible_differences_make_no_new_class_or_category(self):
        name = "vin rosé"
        names = [name, name.replace(" ", "\xa0"), unicodedata.normalize("NFD", name), name + "\xa0"]
        self.assertTable(
            self.read(columns_text(a=names, label=names)).train, [[name] * 4], [name] * 4
        )

    def test_spellings_that_may_be_one_are_noted(self):
        source = self.read("a,label\n1,yes\n2,Yes.\n")
        self.assertEqual(source.notes, ("label has both 'yes' and 'Yes.', kept apart.",))

    def test_one_long_label_takes_little_memory(self):
        text = "a,label\n" + "0.5,cat\n" * 20_000 + "1," + "x" * 2000
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        labels = self.read(text).train.labels
        self.assertLess(tracemalloc.get_traced_memory()[1], 30e6)
        self.assertEqual(labels[-1], "x" * 2000)

    def test_a_closing_total_is_refused(self):
        self.assertIn("line 5, column label: 'Total'", self.refusal(CLEAN + "2.25,70,Total\n"))
        self.assertIn("line 5, column width: 'Sum:'", self.refusal(CLEAN + "Sum:,70,\n"))

    def test_pixels_come_as_bytes_unless_one_is_no_pixel(self):
        rows = np.c_[LABELS, PIXELS].tolist()
        source = self.read(csv_text(rows))
        self.assertPart(source.train, PIXELS, LABELS)
        self.assertEqual((source.train.dtype, source.is_table), (np.uint8, False))
        for value in (256, -1, 0.5):
            rows[-1][-9] = value
            self.assertEqual(self.read(csv_text(rows)).train.table["column 777"][-1].as_py(), value)
        rows[-1][-9] = "0x10"
        self.assertIn("line 50, column 777: '0x10'", self.refusal(csv_text(rows)))

    def test_sixty_four_scores_are_not_pixels(self):
        scores = np.random.default_rng(0).integers(1, 6, (50, 65))
        source = self.read(csv_text(scores), label_column="65")
        self.assertEqual((source.is_table, source.train.dtype), (True, np.float64))
        self.assertEqual(set(map(str, source.train.table.schema.types)), {"double"})
