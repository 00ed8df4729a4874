"""A small table, and a test case that reads tables from text."""

import numpy as np

from tests.data.files import FilesTestCase, load
from tfknn.errors import InputError

ROWS = "1.5,20,cat\n-2.25,10,dog\n3,40,cat\n"
CLEAN = "width,height,label\n" + ROWS
FEATURES, CLASSES = [[1.5, -2.25, 3], [20, 10, 40]], ["cat", "dog", "cat"]


def columns_text(header=True, **columns):
    """A CSV file with these columns."""
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    lines = [columns] * header + list(rows)
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


class TableTestCase(FilesTestCase):
    def read(self, content, name="table.csv", **options):
        return load(self.write(name, content), **options)

    def refusal(self, content, name="table.csv", **options):
        with self.assertRaises(InputError) as caught:
            self.read(content, name, **options)
        return str(caught.exception)

    def assertTable(self, part, features=FEATURES, labels=CLASSES):
        self.assertEqual(list(part.table.to_pydict().values()), features)
        self.assertEqual(None if part.labels is None else part.labels.tolist(), labels)
