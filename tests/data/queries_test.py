import numpy as np

from tests.data.files import IMAGES, LABELS, PIXELS, FilesTestCase, csv_text, idx_bytes
from tfknn.data import Options, Schema, is_query_file, read_queries
from tfknn.errors import InputError


class QueriesTest(FilesTestCase):
    def table(self, text):
        path = self.write("queries.csv", text)
        return read_queries(
            path, Schema((2,), ("width", "height"), ("kind",)), Options()
        ).to_array()

    def images(self, path):
        return read_queries(path, Schema((28, 28, 1)), Options()).to_array()

    def npy(self, array):
        np.save(self.folder / "queries.npy", array)
        return self.images(self.folder / "queries.npy")

    def test_tables_with_or_without_header_and_label(self):
        for text in (
            "width,height\n1,2\n3,4\n",
            "1,2\n3,4\n",
            "1,2,cat\n3,4,dog\n",
            "id,Height,kind,WIDTH,remark\n7,2,,1,odd\n8,4,,3,\n",
        ):
            with self.subTest(text):
                self.assertAllEqual(self.table(text), [[1, 2], [3, 4]])

    def test_a_closing_total_is_not_a_query(self):
        with self.assertRaisesRegex(InputError, "line 4, column shop: 'Total' sums the table up"):
            self.table("shop,width,height\na,1,2\nb,3,4\nTotal,4,6\n")

    def test_ids_labels_and_categories(self):
        path = self.write("a.csv", "no,grade,kind\n007,1,x\n007,Average,y\n")
        schema = Schema((1,), ("grade",), ("kind",), "no", ["grade"], is_table=True)
        part = read_queries(path, schema, Options())
        self.assertEqual(part.inputs().to_pydict(), {"grade": ["1", "Average"]})
        self.assertEqual((part.ids.tolist(), part.labels.tolist()), (["007"] * 2, ["x", "y"]))

    def test_a_single_row_is_not_a_header(self):
        self.assertAllEqual(self.table("1,2"), [[1, 2]])

    def test_columns_that_cannot_be_matched_are_refused(self):
        for pattern, text in {
            "no column height": "width,depth\n1,2\n",
            "add a header line": "1,2,0\n3,4,1\n",
            "4 feature columns but the training data has 2": "1,2,3,4\n",
        }.items():
            with self.subTest(pattern), self.assertRaisesRegex(InputError, pattern):
                self.table(text)

    def test_tables_of_pixels_become_images(self):
        names = [f"pixel{at}" for at in range(784)]
        for text in (
            csv_text(PIXELS),
            csv_text(PIXELS, names),
            csv_text(PIXELS, range(784)),
            csv_text(np.c_[LABELS, PIXELS]),
            csv_text(np.c_[range(50), PIXELS, LABELS], ["id", *names, "label"]),
        ):
            queries = self.images(self.write("queries.csv", text))
            self.assertAllEqual(queries, IMAGES)
            self.assertDTypeEqual(queries, np.uint8)

    def test_one_labelled_image_needs_no_header_though_training_had_one(self):
        schema = Schema((784,), tuple(f"pixel{at}" for at in range(784)), ("label",))
        part = read_queries(self.write("a.csv", csv_text([[7, *PIXELS[0]]])), schema, Options())
        self.assertPart(part, PIXELS[:1], [7])

    def test_scaled_pixels_stay_as_they_are_for_the_model_to_refuse(self):
        queries = self.images(self.write("queries.csv", csv_text(PIXELS / 255)))
        self.assertAllEqual(queries, IMAGES / 255)

    def test_idx(self):
        self.assertAllEqual(self.images(self.write("a.idx3-ubyte", idx_bytes(IMAGES))), IMAGES)

    def test_npy_with_or_without_a_batch_axis(self):
        self.assertAllEqual(self.npy(PIXELS), IMAGES)
        self.assertAllEqual(self.npy(IMAGES[0, :, :, 0]), IMAGES[:1])

    def test_a_wrong_shape_names_both_shapes(self):
        with self.assertRaisesRegex(InputError, r"\(3, 14, 56\).*\(28, 28, 1\)"):
            self.npy(np.zeros((3, 14, 56)))

    def test_pickles_and_missing_files_are_refused(self):
        with self.assertRaisesRegex(InputError, "Python objects"):
            self.npy(np.array([{}]))
        with self.assertRaisesRegex(InputError, "absent.csv: No such file"):
            self.images(self.folder / "absent.csv")

    def test_tells_query_files_from_pictures(self):
        names = ["a.CSV", "a.npy", "t10k-images-idx3-ubyte.gz", "a.tes", "a.png", "a_idx3.png"]
        self.assertEqual(list(map(is_query_file, names)), [True] * 4 + [False] * 2)
        self.assertFalse(is_query_file(self.write("scan", b"\x89PNG\r\n\x1a\n\0\0\0\r")))
