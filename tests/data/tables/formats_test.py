import bz2
import datetime
import gzip
import io
import lzma
import zipfile
from unittest import mock

import openpyxl
import pandas as pd

from tests.data.files import load
from tests.data.tables.support import CLASSES, CLEAN, FEATURES, ROWS, TableTestCase
from tfknn.data.tables import formats, libraries

ARFF = """% Pets
@RELATION pets
@attribute 'leg count' {2, 4} % of adults
@attribute weight integer
@attribute seen date "yyyy-MM-dd"
@attribute kind {cat, 'big bird'}
@data
4,1.5,2020-01-02,cat
% a remark
2,?,2020-01-03,'big bird'
"""


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


class FormatsTest(TableTestCase):
    def test_text_with_any_suffix_packed_or_not(self):
        for name, pack in [
            ("a.tra", bytes),
            ("a", bytes),
            ("a.csv.gz", gzip.compress),
            ("unpacked.csv.gz", bytes),
            ("a.bz2", bz2.compress),
            ("a.xz", lzma.compress),
        ]:
            with self.subTest(name):
                self.assertTable(self.read(pack(CLEAN.encode()), name).train)

    def test_encodings_are_named_and_can_be_set(self):
        text = CLEAN + ROWS * 2000 + "1,2,rosé\n"
        for encoding, name in [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")]:
            source = self.read(text.encode(encoding))
            self.assertEqual(source.train.labels[-1], "rosé")
            self.assertIn(f"as {name};", source.notes[0])
        russian = CLEAN.replace("dog", "пёс").encode("cp1251")
        self.assertEqual(self.read(russian, encoding="cp1251").train.labels[1], "пёс")
        for encoding in ("UTF-8", "no such"):
            self.assertIn("set `encoding`", self.refusal(russian, encoding=encoding))

    def test_a_large_file_is_judged_by_its_start(self):
        text = CLEAN + "1,2,rosé\n" * 30
        for size in range(60, 80):
            for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"):
                mark = "\ufeff" * (encoding == "utf-16-be")
                with mock.patch.object(formats, "_SAMPLE_BYTES", size):
                    source = self.read((mark + text).encode(encoding))
                self.assertEqual((source.columns[0], source.train.labels[-1]), ("width", "rosé"))
        with mock.patch.object(formats, "_SAMPLE_BYTES", 20):
            late = (CLEAN + ROWS * 2000 + "1,2,rosé\n").encode("cp1252")
            self.assertIn("`encoding=cp1252`", self.refusal(late))
            self.assertTable(self.read(gzip.compress(CLEAN.encode())).train)
            self.assertTable(self.read(pd.read_csv(io.StringIO(CLEAN)).to_parquet()).train)

    def test_utf8_is_never_taken_for_another_encoding(self):
        for name in ("\N{MINUS SIGN}x", "45 ℃, 67 µm", "é", "✅", "±½°", "猫", "charset=cp1252 é"):
            source = self.read(f'a,label\n1,"{name}"\n')
            self.assertEqual((source.train.labels[0], source.notes), (name, ()))

    def test_parquet(self):
        frame = pd.DataFrame(
            {
                "id": [2**60 + 1, 2**60 + 2],
                "a": [1.5, None],
                "grade": pd.Categorical(["1", "2"]),
                "ok": [True, False],
                "town": ["x", None],
                "day": pd.to_datetime(["2020-01-01"] * 2),
                "label": [3, 4],
            }
        )
        train = self.read(frame.to_parquet(), "a.parquet").train
        days = [datetime.datetime(2020, 1, 1)] * 2
        self.assertTable(train, [[1.5, None], ["1", "2"], [1, 0], ["x", None], days], [3, 4])
        self.assertEqual(train.ids.tolist(), frame["id"].tolist())
        message = self.refusal(frame.rename(columns={"id": "n"}).to_parquet(), "a.parquet")
        self.assertIn("row 1, column n: '1152921504606846977' is above 2^53", message)

    def test_workbooks(self):
        rows = zip([None] * 3, *FEATURES, CLASSES, strict=True)
        pets = [["Pets"], [], [None, "width", "height", "label"], *rows]
        train = self.read(workbook(notes=[["Ask Accounts"]], pets=pets), "a.xlsx").train
        self.assertTable(train)
        self.assertEqual(train.ids.tolist(), [4, 5, 6])
        two = workbook(notes=[["Ask", "Accounts"]], **{"my pets": pets})
        self.assertIn("`sheet=notes`, `sheet='my pets'`", self.refusal(two, "a.xlsx"))
        for sheet in ("My Pets", "3"):
            self.assertTable(self.read(two, "a.xlsx", sheet=sheet).train)
        self.assertIn("has no sheet 'cats'", self.refusal(workbook(pets=pets), sheet="cats"))

    def test_arff_declares_its_categories_and_its_class(self):
        train = self.read(ARFF, "a.arff").train
        expected = [["4", "2"], [1.5, None], ["2020-01-02", "2020-01-03"]]
        self.assertTable(train, expected, ["cat", "big bird"])
        self.assertEqual(train.ids.tolist(), [8, 10])
        self.assertRegex(self.refusal(ARFF + "3,1,?,cat\n", "a.arff"), "as ARFF.*line 11")

    def test_arff_numbers_may_state_their_range(self):
        train = self.read(ARFF.replace("integer", "real [0, 9.5]"), "a.arff").train
        self.assertEqual(train.table["weight"].to_pylist(), [1.5, None])

    def test_libsvm_files_agree_whichever_features_they_mention(self):
        test = self.write("b", "-1 2:7\n")
        source = self.read("# pets\n+1 1:0.5 3:2 \n-1 2:1\n", "a", test_data=str(test))
        self.assertTable(source.train, [[0.5, 0], [0, 1], [2, 0]], [1, -1])
        self.assertTable(source.test, [[0], [7], [0]], [-1])
        self.assertEqual(source.train.ids.tolist(), [2, 3])
        self.assertTable(self.read("1 0:4\n2 1:5\n", "a").train, [[4, 0], [0, 5]], [1, 2])

    def test_broken_files_name_their_cause(self):
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
            file.writestr("train.csv", CLEAN)
        for expected, content in [
            ("as a compressed file", gzip.compress(CLEAN.encode())[:-12]),
            ("as Parquet", b"PAR1 and no more"),
            ("as a workbook", workbook(a=[[1]])[:-40]),
            ("is a zip archive; unpack it", archive.getvalue()),
            ("as LIBSVM", "1 1:2\n1 2:x\n"),
            ("the limit is 100,000", "1 99999999:2\n"),
            ("is JSON", '{"a": 1, "label": "x"}\n'),
            ("or a web page", "\n<!DOCTYPE html>"),
            ("is not a table", bytes(range(256)) * 4),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, self.refusal(content))

    def test_sizes_past_the_limits_are_refused(self):
        with mock.patch.object(formats, "MAX_FILE_BYTES", 10):
            self.assertIn("past the limit for a table", self.refusal(CLEAN))
        with mock.patch.object(libraries, "MAX_UNPACKED_BYTES", 10):
            parquet = pd.DataFrame({"a": range(9)}).to_parquet()
            for content in (gzip.compress(CLEAN.encode()), workbook(a=[[1]]), parquet, "1 9:1\n"):
                self.assertIn("GB unpacked", self.refusal(content))

    def test_a_picture_is_no_table(self):
        with self.assertRaisesRegex(ValueError, "of no kind that can be read"):
            load(self.write("a.png", "P2"))
