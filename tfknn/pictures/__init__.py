"""Brings pictures of any size to the form of a training set, without TensorFlow."""

from tfknn.pictures.conventions import (
    CONVENTIONS,
    infer_convention,
    to_example,
    to_png,
)
from tfknn.pictures.files import flatten, open_picture, picture_files

__all__ = [
    "CONVENTIONS",
    "flatten",
    "infer_convention",
    "open_picture",
    "picture_files",
    "to_example",
    "to_png",
]
