import numpy as np

from tests.data.files import IMAGES, LABELS, TEST, TRAIN, FilesTestCase, load


class ArraysTest(FilesTestCase):
    def save(self, **arrays):
        np.savez(self.folder / "set.npz", **arrays)
        return self.folder / "set.npz"

    def test_reads_the_keys_of_keras(self):
        path = self.save(
            x_train=IMAGES[TRAIN],
            y_train=LABELS[TRAIN, None],
            x_test=IMAGES[TEST],
            y_test=LABELS[TEST],
        )
        self.assertBothParts(load(path))

    def test_embeddings_keep_their_dtype_and_labels_their_words(self):
        source = load(self.save(X=np.eye(2, dtype=np.float32), y=[b"a", b"b"]))
        self.assertPart(source.train, np.eye(2), ["a", "b"])
        self.assertEqual((source.train.dtype, source.test), (np.float32, None))

    def test_labels_that_look_the_same_are_one_class(self):
        source = load(self.save(x=np.eye(3), y=["a é", "a\xa0é", "a e\u0301"]))
        self.assertEqual(source.train.labels.tolist(), ["a é"] * 3)

    def test_a_target_that_would_be_rounded_is_refused(self):
        self.assertRefused(r"above 2\^53", self.save(x=[1], y=[2**53 + 1]), task="regress")

    def test_faults_are_named(self):
        eye = np.eye(2)
        for pattern, arrays in {
            "Python objects": {"x_train": eye, "y_train": np.array([{}, {}])},
            "holds images; name the arrays": {"images": eye},
            "no labels": {"x_train": eye},
            "one label for each example": {"x_train": eye, "y_train": [1]},
            "one-hot": {"x_train": eye, "y_train": eye},
            "example 1 is not finite": {"x_train": eye, "y_train": [1, np.nan]},
            r"\(3,\).*\(2,\)": {"x_train": eye, "y_train": [1, 2], "x_test": np.eye(3)},
        }.items():
            with self.subTest(pattern):
                self.assertRefused(f"set.npz.*{pattern}", self.save(**arrays))

    def test_other_files_are_refused(self):
        self.assertRefused("cannot read .*set.npz", self.write("set.npz", "<html>"))
        self.assertRefused("give a table, an .npz", self.write("set.pkl", b"\x80\x04\0"))
        self.assertRefused("absent.npz does not exist", self.folder / "absent.npz")
