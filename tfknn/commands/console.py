"""What the commands print. Results go to stdout, and all else to stderr."""

import contextlib
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tqdm

from tfknn.commands import flags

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


def progress_bar(total: int) -> "tqdm.tqdm[Any]":
    """A bar that shows only on a terminal."""
    return tqdm.tqdm(total=total, desc="search", unit=" queries", disable=None, leave=False)


def report_error(error: object) -> None:
    """Prints a user's mistake, with the options that it names as flags."""
    lines = flags.spell(str(error)).split("\n")
    _to_stderr("error: " + "\n".join(map(printable, lines)))


def report_note(note: str) -> None:
    """Prints a remark that is no part of the result."""
    _to_stderr("note: " + printable(flags.spell(note)))


def printable(value: object) -> str:
    """Users' text without the control characters that a terminal would obey."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quantities(values: float | list[float]) -> str:
    """Six significant digits of each, and no exponent for a price such as 1,681,000."""
    listed = values if isinstance(values, list) else [values]
    return " ".join(f"{x:.0f}" if 1e5 <= abs(x) < 1e15 else f"{x:.6g}" for x in listed)


def print_facts(facts: Iterable[tuple[str, object]]) -> None:
    """Prints names and values in two columns."""
    for name, value in facts:
        print(f"{name:<11}{printable(value)}")


def print_unknown(count: int, total: int, max_distance: float | None) -> None:
    """Prints how many queries have no example within `max_distance`."""
    print_facts([("unknown", f"{count:,} of {total:,} have no example within {max_distance:g}")])


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text: Sequence[int]) -> None:
    """Prints aligned columns: those numbered in `text` to the left, and the rest to the right."""
    columns = [[*map(str, cells)] for cells in zip(header, *rows, strict=True)]
    for number, cells in enumerate(columns):
        cells = cells if "".join(cells).isprintable() else [*map(printable, cells)]
        width, pad = max(map(len, cells)), str.ljust if number in text else str.rjust
        columns[number] = [pad(cell, width) for cell in cells]
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def print_json(result: dict[str, Any]) -> None:
    """Prints one JSON object."""
    print(json.dumps(result))


def _to_stderr(text: str) -> None:
    sys.stdout.flush()  # Keeps the order where both go to one file.
    print(text, file=sys.stderr)
