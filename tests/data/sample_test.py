from importlib import resources

import numpy as np

from tests.data.files import FilesTestCase, load
from tests.support import shared_path


class SampleTest(FilesTestCase):
    def test_is_small_and_says_what_it_is(self):
        source = load("sample")
        self.assertEqual((len(source.train), len(source.test)), (5000, 1000))
        self.assertEqual((source.train.shape, source.train.dtype), ((28, 28, 1), np.uint8))
        self.assertEqual(source.class_names[source.train.labels[0]], "Ankle boot")
        self.assertIn("This is a sample", source.notes[0])
        self.assertLess(len((resources.files("tfknn.data") / "sample.npz").read_bytes()), 3e6)

    def test_is_the_start_of_the_published_files(self):
        sample, full = load("sample"), load(shared_path("datasets", "fashion_mnist"))
        for part, whole in ((sample.train, full.train), (sample.test, full.test)):
            start = whole.take(len(part))
            self.assertPart(part, start.to_array(), start.labels)
