import numpy as np

from tests.data.files import IMAGES, LABELS, PIXELS, csv_text, load
from tests.data.tables.support import CLEAN, TableTestCase, columns_text
from tfknn import data
from tfknn.errors import InputError


class MatchingTest(TableTestCase):
    def read_test(self, training, test, **options):
        return self.read(training, test_data=str(self.write("test.csv", test)), **options).test

    def test_columns_are_matched_by_header(self):
        test = self.read_test(CLEAN, "Label,id,HEIGHT,wid th\ndog,7,2,1\n")
        self.assertTable(test, [[1], [2]], ["dog"])
        self.assertEqual((test.ids.tolist(), test.id_column), ([7], "id"))

    def test_the_number_of_the_label_is_not_applied_to_a_file_without_labels(self):
        options = {"label_column": "1", "ignore_columns": ("name",)}
        test = self.read_test("kind,name,a\nx,Bo,1\n", "name,a\nAl,2\n", **options)
        self.assertTable(test, [[2]], None)

    def test_columns_get_their_training_type(self):
        training = "doors,size,label\nmore,1,x\nfew,2,y\n"
        for test, expected in [
            ("doors,size\n02,3\n4,4\n", [["02", "4"], [3, 4]]),
            ("doors,size\n,3\n?,4\n", [[None, None], [3, 4]]),
            ("doors,size\nfew,\nfew,NA\n", [["few", "few"], [None, None]]),
            ("few,3\n", [["few"], [3]]),
        ]:
            part = self.read_test(training, test)
            self.assertTable(part, expected, None)
            self.assertEqual(part.table.schema, self.read(training).train.table.schema)
        with self.assertRaisesRegex(InputError, "line 2, column size: 'big' is not a number"):
            self.read_test(training, "doors,size\nfew,big\n")

    def test_features_and_a_label_are_not_taken_for_an_id_and_features(self):
        training = "".join(f"{n + 1},{n / 7},{n / 3},{n % 2}\n" for n in range(12))
        with self.assertRaisesRegex(InputError, "column 1 may be the id or a feature.*id_column=1"):
            self.read_test(training, "5,0.5,1\n6,0.25,0\n")
        self.assertTable(self.read_test(training, "13,0.5,1\n", id_column="1"), [[0.5], [1]], None)

    def test_labels_get_the_training_labels_type(self):
        self.assertTable(self.read_test("a,label\n1,x\n2,.5\n", "a,label\n3,.5\n"), [[3]], [".5"])
        with self.assertRaisesRegex(InputError, "test.csv has the label 'x'.*integers"):
            self.read_test("a,label\n3,7\n", "a,label\n3,x\n")

    def test_labels_that_are_all_spelled_otherwise_are_refused(self):
        with self.assertRaisesRegex(InputError, "'cat.' and none of the training data's"):
            self.read_test(CLEAN, "1,2,cat.\n3,4,dog.\n")

    def test_rows_with_no_label_are_left_out_unless_all_have_none(self):
        self.assertTable(self.read_test(CLEAN, "width,height,label\n1,2,?\n"), [[1], [2]], None)
        test = self.read_test(CLEAN, "width,height,label\n1,2,\n3,4,cat\n")
        self.assertTable(test, [[3], [4]], ["cat"])

    def test_without_headers_the_columns_are_where_they_were(self):
        training = columns_text(False, id=range(12), kind=[*"ab"] * 6, x=[0.5] * 12, z=[2] * 12)
        for text, labels, ids in [("90,a,5,6\n", ["a"], [90]), ("90,5,6\n", None, [90])]:
            test = self.read_test(training, text)
            self.assertTable(test, [[5], [6]], labels)
            self.assertEqual(test.ids.tolist(), ids)
        self.assertTable(self.read_test(training, "5,6\n"), [[5], [6]], None)
        options = {"label_column": "1", "ignore_columns": ("4",)}
        self.assertTable(self.read_test("1,2,3,4\n", "5,6,7\n", **options), [[5], [6]], None)

    def test_without_headers_a_further_column_is_refused(self):
        with self.assertRaisesRegex(InputError, "give it the training file's columns"):
            self.read_test("1.5,2,0\n2.5,3,1\n", "1.5,,2,0\n", label_column="3")

    def test_a_feature_of_few_values_is_not_taken_for_the_label(self):
        with self.assertRaisesRegex(InputError, "add a header line"):
            self.read_test("id,a,b,label\n1,1.5,0,x\n", "7,2.5,0\n8,3.5,1\n9,4.5,1\n")

    def test_a_last_column_that_the_model_left_out_shifts_nothing(self):
        schema = data.Schema((2,), ("column 2", "column 3"), ("column 1",), is_table=True)
        for text, labels in [("18,8,307,malibu\n", [18]), ("8,307,malibu\n", None)]:
            part = data.read_queries(self.write("cars", text), schema, data.Options())
            self.assertTable(part, [[8], [307]], labels)

    def test_a_row_of_words_is_not_lost_as_a_header(self):
        test = self.read_test("p,x,y\np,b,y\ne,x,n\n", "x,y\nb,n\n", label_column="1")
        self.assertTable(test, [["x", "b"], ["y", "n"]], None)

    def test_a_table_of_pixels_takes_the_shape_of_the_training_images(self):
        test = self.write("test.csv", csv_text(np.c_[LABELS, PIXELS]))
        self.assertPart(load("sample", test_data=str(test)).test, IMAGES, LABELS)

    def test_more_labelled_rows_are_typed_like_the_models(self):
        schema = data.Schema((2,), ("a", "b"), ("y",), categories=["b"], is_table=True)
        path = self.write("more.csv", "y,b,a\n1,7,2\n,8,3\n")
        for like, labels in [(["x"], ["1"]), ([5], [1]), ([0.5], [1.0])]:
            more = data.read_labelled(path, schema, np.array(like), data.Options())
            self.assertTable(more.train, [[2], ["7"]], labels)
            self.assertEqual(more.train.labels.dtype.kind, np.array(like).dtype.kind)
            self.assertIn("no label: line 3", more.notes[0])
        with self.assertRaisesRegex(InputError, "has no labels in a column y"):
            data.read_labelled(
                self.write("more.csv", "a,b\n1,x\n"), schema, np.array([1]), data.Options()
            )
