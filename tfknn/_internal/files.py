"""File errors as messages for the user."""

import contextlib
import os
from collections.abc import Iterator

from tfknn.errors import InputError


@contextlib.contextmanager
def file_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Reports a missing file, a lack of permission or a full disk as an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error
