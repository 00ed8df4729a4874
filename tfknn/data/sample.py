"""The slice of Fashion-MNIST that ships in the package; scripts/cut_sample.py makes it."""

from importlib import resources

import numpy as np

from tfknn.data.part import Part
from tfknn.data.source import Source


def read() -> Source:
    """The first images of Fashion-MNIST's training and test files."""
    with (resources.files(__package__) / "sample.npz").open("rb") as file, np.load(file) as arrays:
        train = Part.from_arrays(arrays["x_train"], arrays["y_train"])
        test = Part.from_arrays(arrays["x_test"], arrays["y_test"])
        names = arrays["class_names"].tolist()
    note = (
        f"This is a sample: the first {len(train):,} training and {len(test):,} test images of "
        "Fashion-MNIST. `dataset=fashion_mnist` uses all of it."
    )
    return Source("sample", train, test, dict(enumerate(names)), public=True, notes=(note,))
