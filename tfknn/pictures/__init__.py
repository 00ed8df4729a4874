"""Brings pictures of any size to the form of a training set, on Pillow and NumPy alone."""

from tfknn.pictures.conventions import (
    CONVENTIONS,
    image_shape,
    infer_convention,
    to_example,
    to_png,
)
from tfknn.pictures.files import flatten, open_picture, picture_files

__all__ = [
    "CONVENTIONS",
    "flatten",
    "image_shape",
    "infer_convention",
    "open_picture",
    "picture_files",
    "to_example",
    "to_png",
]
