"""Small data files for the tests to read."""

import gzip
import pathlib
import struct
import tempfile

import numpy as np
import tensorflow as tf

from tfknn import data
from tfknn.errors import InputError

_rng = np.random.default_rng(0)
# Noise on upright stripes, so that flat rows pass for images.
IMAGES = _rng.integers(0, 192, (50, 1, 28, 1), np.uint8) + _rng.integers(
    0, 64, (50, 28, 28, 1), "B"
)
LABELS = _rng.integers(0, 10, 50, np.uint8)
TRAIN, TEST = slice(0, 40), slice(40, 50)
PIXELS = IMAGES.reshape(50, 784)


def csv_text(rows, header=None):
    return "".join(",".join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows])


def idx_bytes(array):
    """Bytes as an IDX file; images lose their channel axis."""
    shape = array.shape[:3]
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + array.tobytes()


def idx_files(images=IMAGES, labels=LABELS):
    """The four files of a data set, gzipped, by their usual names."""
    return {
        f"{split}-{kind}-ubyte.gz": gzip.compress(idx_bytes(array[rows]), mtime=0)
        for split, rows in (("train", TRAIN), ("t10k", TEST))
        for kind, array in (("images-idx3", images), ("labels-idx1", labels))
    }


def load(dataset, **options):
    return data.load(str(dataset), data.Options(**options))


class FilesTestCase(tf.test.TestCase):
    """Gives each test an empty `self.folder`."""

    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_all(self, folder, files):
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)
        return self.folder / folder

    def assertPart(self, part, examples, labels):
        self.assertAllEqual(part.to_array(), examples)
        self.assertEqual(part.labels.tolist(), np.asarray(labels).tolist())

    def assertBothParts(self, source, images=IMAGES):
        self.assertPart(source.train, images[TRAIN], LABELS[TRAIN])
        self.assertPart(source.test, images[TEST], LABELS[TEST])

    def assertRefused(self, pattern, dataset, **options):
        with self.assertRaisesRegex(InputError, pattern) as caught:
            load(dataset, **options)
        self.assertNotIn("\n", str(caught.exception))
