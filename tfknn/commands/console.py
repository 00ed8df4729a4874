"""What the commands print and write. Results go to stdout, and all else to stderr."""

import contextlib
import csv
import gc
import io
import json
import logging
import os
import pathlib
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tqdm

from tfknn._internal.files import file_errors

_STARTED = time.perf_counter()


class Phases:
    """The seconds that each phase of a run took."""

    def __init__(self) -> None:
        self.seconds = {"start": time.perf_counter() - _STARTED}

    @contextlib.contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Times one phase."""
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds:.1f} s" for name, seconds in self.seconds.items())


def import_tensorflow_quietly() -> None:
    """Imports TensorFlow without the notices that it logs before it reads its log level."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    # TensorFlow loads Keras if it can, which takes a second or more. No command needs it.
    hidden = sys.modules.setdefault("keras.src", None) is None  # type: ignore[arg-type]
    gc.disable()  # The import makes a million objects, and none is garbage.
    try:
        import tensorflow as tf
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        if hidden:
            del sys.modules["keras.src"]
        gc.freeze()
        gc.enable()
    for name in (tf.get_logger().name, "absl"):  # tfds logs through absl.
        logging.getLogger(name).setLevel(logging.ERROR)


def progress_bar(total: int) -> "tqdm.tqdm[Any]":
    """A bar that shows only on a terminal."""
    return tqdm.tqdm(total=total, desc="search", unit=" queries", disable=None, leave=False)


def report_error(error: object) -> None:
    """Prints a user's mistake on one line."""
    print("error:", printable(" ".join(str(error).splitlines())), file=sys.stderr)


def printable(value: object) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def print_facts(facts: Iterable[tuple[str, object]]) -> None:
    """Prints names and values in two columns."""
    for name, value in facts:
        print(f"{name:<11}{printable(value)}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text: Sequence[int]) -> None:
    """Prints aligned columns: those numbered in `text` to the left, and the rest to the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        print("  ".join(c.ljust(w) if n in text else c.rjust(w) for n, (c, w) in cells).rstrip())


def print_json(result: dict[str, Any]) -> None:
    """Prints one JSON object."""
    print(json.dumps(result))


def write_csv(path: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes a table in which no text can become a spreadsheet formula."""
    table = io.StringIO()
    csv.writer(table).writerows(map(_as_cell, row) for row in (header, *rows))
    write_text(path, table.getvalue())


def write_text(path: str, text: str) -> None:
    """Writes a file, and reports a failure as the user's to mend."""
    with file_errors(path):
        pathlib.Path(path).expanduser().write_text(text, "utf-8", "backslashreplace", newline="")


def _as_cell(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if risky else value
