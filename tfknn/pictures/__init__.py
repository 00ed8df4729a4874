"""Brings pictures of any size to the form of a training set, without TensorFlow."""

from tfknn.pictures.conventions import (
    CONVENTIONS,
    infer_convention,
    to_example,
    to_png,
)
from tfknn.pictures.files import flatten, open_picture, picture_files
from tfknn.pictures.thumbnails import picture_levels, thumbnail

__all__ = [
    "CONVENTIONS",
    "flatten",
    "infer_convention",
    "open_picture",
    "picture_files",
    "picture_levels",
    "thumbnail",
    "to_example",
    "to_png",
]
