"""Brings pictures of any size to the form of a training set, on Pillow and NumPy alone."""

from tfknn.pictures.files import flatten, open_picture, picture_files

__all__ = ["flatten", "open_picture", "picture_files"]
