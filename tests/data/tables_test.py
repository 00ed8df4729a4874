from unittest import mock

import numpy as np

from tests.data.files import IMAGES, LABELS, PIXELS, FilesTestCase, csv_text, load
from tests.support import shared_path
from tfknn.data.tables import layout

ROWS = "1.5,20,cat\n-2.25,10,dog\n3,40,cat\n"
CLEAN = "width,height,label\n" + ROWS
EXAMPLES, CLASSES = [[1.5, 20], [-2.25, 10], [3, 40]], ["cat", "dog", "cat"]


class TableTestCase(FilesTestCase):
    def read(self, text, **options):
        return load(self.write("table.csv", text), **options)

    def assertTableRefused(self, pattern, text, **options):
        self.assertRefused(f"table.csv.*{pattern}", self.write("table.csv", text), **options)


class LayoutTest(TableTestCase):
    def test_names_the_columns(self):
        source = self.read(CLEAN)
        self.assertEqual((source.columns, source.target), (("width", "height"), ("label",)))
        self.assertEqual((source.train.dtype, source.test, source.notes), (np.float64, None, ()))

    def test_tables_as_people_save_them_give_the_clean_result(self):
        european = CLEAN.replace(",", ";").replace(".", ",")
        for form, text in {
            "clean": CLEAN,
            "no header": ROWS,
            "no final newline": CLEAN.strip(),
            "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "decimal commas": european,
            "decimal commas, no header": european.partition("\n")[2],
            "sep line": "sep=;\n" + european,
            "tabs": CLEAN.replace(",", "\t"),
            "spaces": CLEAN.replace(",", " "),
            "padded": CLEAN.replace(",", " , "),
            "trailing delimiter": CLEAN.replace("\n", ",\n"),
            "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n\n"),
            "title": "Pets, weighed\n\n" + CLEAN,
            "padded title": "Pets,,\n,,\n" + CLEAN,
            "capitals": CLEAN.replace("label", "LABEL"),
            "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
            "saved index": ",width,height,label\n0,1.5,20,cat\n1,-2.25,10,dog\n2,3,40,cat\n",
            "numbers as names": "0,1,label\n" + ROWS,
            "name on two lines": '"width\nin cm",height,label\n' + ROWS,
        }.items():
            with self.subTest(form):
                self.assertPart(self.read(text).train, EXAMPLES, CLASSES)

    def test_what_was_skipped_or_assumed_is_noted(self):
        self.assertIn("title above line 2", self.read("Pets\n" + CLEAN).notes[0])
        self.assertIn("column 3 was taken as the label", self.read(ROWS).notes[0])

    def test_without_a_header_the_label_is_first_or_numbered(self):
        self.assertPart(self.read("7,1,2\n9,3,4\n").train, [[1, 2], [3, 4]], [7, 9])
        self.assertPart(
            self.read("7,1,2\n9,3,4\n", label_column="3").train, [[7, 1], [9, 3]], [2, 4]
        )

    def test_a_header_of_numbers_is_not_an_example(self):
        self.assertTableRefused("--label_column", "0,1,2\n5,3,1\n4,4,0\n")

    def test_faults_are_named_by_line_and_column(self):
        for pattern, text in [
            ("line 4, column height: the cell is empty", CLEAN.replace(",40", ",")),
            ("line 5, column height: 'ten'", CLEAN.replace(",10", ",ten").replace("\n", "\n\n")),
            ("line 1, column 2: 'x' is not a number", "1,x,3,4\n1,2,3,4\n1,2,3,4\n"),
            ("line 2, column width: 'NaN'", CLEAN.replace("1.5", "NaN")),
            ("line 3, column label: the label is missing", CLEAN.replace("dog", "")),
            ("line 3, column label: the label is missing", "a,label\n1,1\n2,NA\n"),
            ("line 5 has 2 cells where the other rows have 3", CLEAN + "1,2\n"),
            ("line 5, column label: 'Total'", CLEAN + "2.25,70,Total\n"),
            ("'red'.*--ignore_columns=coat", "coat,a,label\nred,1,x\nblue,2,y\n"),
            ("'1,234' may mark decimals or thousands", 'a,label\n"1,234",x\n5,y\n'),
            ("'1.234' may mark decimals or thousands", "a;label\n1.234;x\n5;y\n"),
            ("'1.234' has a point", "a;b;label\n1,5;1.234;x\n2;5;y\n"),
            ("'1,234.5'.*thousands separators", 'a,label\n"1,234.5",x\n5,y\n'),
            (
                "no column 'label'.*--label_column.*width, height, kind",
                "width,height,kind\n" + ROWS,
            ),
            ("several columns named label", "label,height,label\n" + ROWS),
            ("no rows of data", "width,height,label\n"),
            ("is empty", ""),
            ("not UTF-8", CLEAN.encode("utf-16")),
            ("not UTF-8", (CLEAN + ROWS * 2000 + "1,2,rosé\n").encode("latin-1")),
        ]:
            with self.subTest(pattern):
                self.assertTableRefused(pattern, text)

    def test_a_table_past_the_limit_is_refused(self):
        with mock.patch.object(layout, "MAX_FILE_BYTES", 10):
            self.assertTableRefused("the limit for a table", CLEAN)


class ColumnsTest(TableTestCase):
    def test_an_id_column_stops_the_run_until_the_user_decides(self):
        rng = np.random.default_rng(0)
        for name, ids in {
            "PatientId": rng.integers(0, 10**6, 40),
            "n": rng.permutation(40),
            "ticket": np.cumsum(rng.integers(1, 99, 40)),
        }.items():
            text = csv_text([(i, i % 3 / 2, i % 2) for i in ids], [name, "size", "label"])
            with self.subTest(name):
                self.assertTableRefused(f"--ignore_columns={name}, or --keep_columns={name}", text)
                self.assertEqual(self.read(text, ignore_columns=(name,)).columns, ("size",))
                self.assertEqual(self.read(text, keep_columns=(name,)).columns, (name, "size"))

    def test_row_numbers_are_not_taken_for_labels(self):
        text = csv_text([(row, row % 2, 0.5) for row in range(12)])
        self.assertTableRefused("--ignore_columns=1", text)
        self.assertPart(self.read(text, ignore_columns=("1",)).train, [[0.5]] * 12, [0, 1] * 6)

    def test_ignoring_an_unknown_column_is_refused(self):
        self.assertTableRefused("no column 'age'.*--ignore_columns", CLEAN, ignore_columns=("age",))

    def test_labels_come_back_as_they_came(self):
        for given in ([1, 2], [-5, 900], ["none", "some"], ["01234", "98765"], [2**60 + 1, 2**60]):
            source = self.read(csv_text([(0.5, label) for label in given], ["a", "label"]))
            self.assertEqual(source.train.labels.tolist(), given)

    def test_fractional_labels_need_regression(self):
        text = "a,b,label\n1,2,0.5\n3,4,2\n"
        self.assertTableRefused("0.5.*--task=regress", text)
        self.assertPart(self.read(text, task="regress").train, [[1, 2], [3, 4]], [0.5, 2])
        several = self.read(text, task="regress", label_column="label, A")
        self.assertPart(several.train, [[2], [4]], [[0.5, 1], [2, 3]])
        self.assertEqual(several.target, ("label", "a"))

    def test_pixels_come_as_bytes_unless_one_is_no_pixel(self):
        rows = np.c_[LABELS, PIXELS].tolist()
        part = self.read(csv_text(rows)).train
        self.assertPart(part, PIXELS, LABELS)
        self.assertEqual(part.dtype, np.uint8)
        for value in (256, -1, 0.5):
            rows[-1][-1] = value
            part = self.read(csv_text(rows)).train
            self.assertEqual((part.dtype, part.to_array()[-1, -1]), (np.float64, value))

    def test_other_peoples_files_lose_no_row(self):
        for name, rows in {"mnist_train_100.csv": 100, "validationsample.csv": 27}.items():
            part = load(shared_path("user-files", "csv", name)).train
            self.assertEqual((len(part), part.shape, part.dtype), (rows, (784,), np.uint8))


class TestDataTest(TableTestCase):
    def read_test(self, training, test, **options):
        return self.read(training, test_data=str(self.write("test.csv", test)), **options).test

    def test_columns_are_matched_by_header(self):
        test = self.read_test(CLEAN, "Label,id,HEIGHT,width\ndog,7,2,1\n")
        self.assertPart(test, [[1, 2]], ["dog"])

    def test_labels_get_the_training_labels_type(self):
        self.assertPart(self.read_test("a,label\n1,x\n2,7\n", "a,label\n3,7\n"), [[3]], ["7"])
        test = str(self.write("test.csv", "a,label\n3,x\n"))
        train = self.write("train.csv", "a,label\n3,7\n")
        self.assertRefused("test.csv has the label 'x'.*integers", train, test_data=test)

    def test_without_the_label_column_it_is_unlabelled(self):
        self.assertIsNone(self.read_test(CLEAN, "width,height\n1,2\n").labels)

    def test_without_headers_the_label_is_where_it_was(self):
        test = self.read_test("7,1,2\n9,3,4\n", "5,6,2\n", label_column="3")
        self.assertPart(test, [[5, 6]], [2])

    def test_a_table_of_pixels_takes_the_shape_of_the_training_images(self):
        test = self.write("test.csv", csv_text(np.c_[LABELS, PIXELS]))
        self.assertPart(load("sample", test_data=str(test)).test, IMAGES, LABELS)
