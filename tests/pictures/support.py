"""Drawn pictures and real images for the tests."""

import gzip
import io

import numpy as np
from PIL import Image, ImageDraw

from tests.support import shared_path

# Polylines in the unit square.
STROKES = {
    "one": [(0.5, 0), (0.5, 1)],
    "seven": [(0.1, 0), (0.9, 0), (0.4, 1)],
    "two": [(0.15, 0.2), (0.5, 0), (0.8, 0.25), (0.1, 1), (0.9, 1)],
}


def drawing(name="two", size=(300, 300), corner=(70, 70), side=160, pen=14, ink=0, ground=255):
    """A character of `side` pixels at `corner`. Tuples for the colours give RGBA."""
    image = Image.new("RGBA" if isinstance(ground, tuple) else "L", size, ground)
    points = [(corner[0] + x * side, corner[1] + y * side) for x, y in STROKES[name]]
    ImageDraw.Draw(image).line(points, ink, pen, joint="curve")
    return image


def saved(image, file_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    file.seek(0)
    return file


def real_data(dataset, part):
    """The images and labels of a full data set's "train" or "t10k" part."""

    def read(name, offset):
        content = shared_path("datasets", dataset, f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(content), np.uint8, offset=offset)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
