"""Helpers that several test files use."""

import os
import pathlib
import unittest


def shared_path(*parts):
    """A file among the full data sets and other people's files, which the repository lacks."""
    root = os.environ.get("TFKNN_TEST_DATA")
    if not root:
        raise unittest.SkipTest("set TFKNN_TEST_DATA to a folder with datasets/ and user-files/")
    return pathlib.Path(root).resolve().joinpath(*parts)
