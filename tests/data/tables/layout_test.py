import csv
import io
from unittest import mock

import numpy as np
import pyarrow.csv

from tests.data.tables.support import CLEAN, ROWS, TableTestCase


class LayoutTest(TableTestCase):
    def test_names_the_columns(self):
        source = self.read(CLEAN)
        self.assertEqual((source.columns, source.target), (("width", "height"), ("label",)))
        self.assertEqual((source.is_table, source.test, source.notes), (True, None, ()))
        self.assertAllEqual(source.train.to_array(), [[1.5, 20], [-2.25, 10], [3, 40]])

    def test_tables_as_people_save_them_give_the_clean_result(self):
        european = CLEAN.replace(",", ";").replace(".", ",")
        for form, text in {
            "no header": ROWS,
            "no final newline": CLEAN.strip(),
            "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "CR": CLEAN.replace("\n", "\r"),
            "decimal commas": european,
            "decimal commas, no header": european.partition("\n")[2],
            "sep line": "sep=;\n" + european,
            "tabs": CLEAN.replace(",", "\t"),
            "some tabs doubled": ROWS.replace(",", "\t").replace("3\t", "3\t\t"),
            "bars": CLEAN.replace(",", "|"),
            "spaces": CLEAN.replace(",", " "),
            "aligned": " width  height label\n  1.5   20  cat\n-2.25   10  dog\n    3   40  cat \n",
            "aligned, then a tab": '1.5   20\t"cat"\n-2.25  10\t"dog"\n3     40\t"cat"\n',
            "aligned with decimal commas": ROWS.replace(",", "   ").replace(".", ","),
            "padded": CLEAN.replace(",", " , "),
            "padded quotes": CLEAN.replace(",", ", ").replace("dog", '"dog"'),
            "trailing delimiter": CLEAN.replace("\n", ",\n"),
            "trailing delimiter below the header": CLEAN.replace("t\n", "t,\n").replace(
                "g\n", "g,\n"
            ),
            "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n\n"),
            "row of dashes": CLEAN.replace("label\n", "label\n---,-,\n"),
            "title": "Pets, weighed\n\n" + CLEAN,
            "padded title": "Pets,,\n,,\n" + CLEAN,
            "comment": "# weighed, measured, named, and then, sorted\n" + ROWS,
            "savetxt": "# " + CLEAN.replace(",", " "),
            "capitals": CLEAN.replace("label", "LABEL"),
            "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
            "saved index": ",width,height,label\n0,1.5,20,cat\n1,-2.25,10,dog\n2,3,40,cat\n",
            "numbers as names": "0,1,label\n" + ROWS,
            "name on two lines": '"width\nin cm",height,label\n' + ROWS,
        }.items():
            with self.subTest(form):
                self.assertTable(self.read(text).train)

    def test_the_header_of_r_is_one_cell_short(self):
        text = '"x" "y" "label"\n"1" 1.5 7 0\n"2" 1.6 7 0\n"3" 5.5 7 1\n"4" 5.6 7 1\n'
        source = self.read(text)
        self.assertTable(source.train, [[1.5, 1.6, 5.5, 5.6], [7] * 4], [0, 0, 1, 1])
        self.assertEqual((source.columns, source.train.ids.tolist()), (("x", "y"), [1, 2, 3, 4]))

    def test_a_short_header_above_no_row_names_is_refused(self):
        for rows in (ROWS, "cat,1.5,20\ndog,-2.25,10\ncat,3,40\n"):
            self.assertIn("give each column one name", self.refusal("width,height\n" + rows))

    def test_a_table_of_words_keeps_its_first_row_unless_it_is_a_header(self):
        rows = "p,x,y\ne,x,n\ne,b,y\np,b,n\n"
        for text in (rows, "edible,cap,ring\n" + rows):
            self.assertEqual(self.read(text, label_column="1").train.labels.tolist(), [*"peep"])

    def test_a_first_row_with_missing_values_is_not_a_title(self):
        self.assertLen(self.read("cat,,,1\ndog,1,2,3.5\ncat,4,5,6\n").train, 3)

    def test_a_header_of_numbers_is_not_an_example(self):
        self.assertLen(self.read("0,1,2\n5,3,1\n4,4,0\n", label_column="2").train, 2)
        source = self.read(",1950,1955,1960\nfood,9,4,1\nrent,7,8,2\n", label_column="1960")
        self.assertEqual(source.columns, ("1950", "1955"))

    def test_a_header_that_passes_for_an_example_is_refused(self):
        rows = "5.5,6,0\n7,3.5,1\n" * 20
        for header in ("2019,2020,kind\n", "1,2,3\n"):
            self.assertIn("may be a header", self.refusal(header + rows, label_column="3"))
        test = str(self.write("test.csv", "2020,2019\n8,9\n"))
        self.assertTable(
            self.read("2019,2020,label\n" + rows, test_data=test).test, [[9], [8]], None
        )

    def test_what_was_skipped_or_assumed_is_noted(self):
        self.assertIn("title above line 2", self.read("Pets\n" + CLEAN).notes[0])
        self.assertIn("The label is column 3", self.read(ROWS).notes[0])

    def test_a_row_is_known_by_the_line_on_which_it_starts(self):
        rng = np.random.default_rng(0)
        for _ in range(40):
            end = str(rng.choice(["\n", "\r\n"]))
            file = io.StringIO()
            writer = csv.writer(file, lineterminator=end)
            writer.writerow(["size", "remark", "label"])
            remarks = ["a", 'b, "c"', "d\ne"][: rng.integers(1, 4)]
            gaps = ["", "", end, ",," + end, " " + end][: rng.integers(1, 6)]
            lines = []
            for row in range(8):
                file.write(rng.choice(gaps))
                lines.append(file.getvalue().count("\n") + 1)
                writer.writerow([row / 2, rng.choice(remarks), row % 2])
            self.assertEqual(self.read(file.getvalue()).train.ids.tolist(), lines)

    def test_a_regular_file_is_parsed_once(self):
        text = "id,when,a,version,b,label\n" + "7,2020-01-02,-1.5e3,1.2.3,NA,0\n8,,.5,2.0.1,4,1\n"
        with mock.patch.object(pyarrow.csv, "read_csv", wraps=pyarrow.csv.read_csv) as read_csv:
            self.assertEqual(self.read(text).train.table["a"].to_pylist(), [-1500, 0.5])
        read_csv.assert_called_once()

    def test_a_broken_file_is_refused(self):
        for expected, text in [
            ("line 5 has 2 cells where the other rows have 3", CLEAN + "1,2\n"),
            ("line 3: a quotation mark is left open", CLEAN.replace("dog", '"dog')),
            ("line 62: a quotation mark", "a,b,label\n" + ROWS * 20 + '1,2,"cat\n' + ROWS),
            ("the header on line 1 has 4 cells", "a,b,c,label\n" + ROWS),
            ("several columns named label", "label,height,label\n" + ROWS),
            ("several columns named a", "a,a,label\n" + ROWS),
            ("line 5 repeats the header", CLEAN * 2),
            ("line 4 repeats the header", "a,label\nu,x\nv,y\n" * 2),
            ("no rows of data", "width,height,label\n"),
            ("is empty", ""),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, self.refusal(text))
