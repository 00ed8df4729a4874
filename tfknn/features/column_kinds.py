"""Decides which of a table's columns are numbers, which are categories, and which are left out."""

import collections
import re
from typing import Any

import numpy as np
import pyarrow as pa

from tfknn._internal import frames, text
from tfknn.errors import InputError
from tfknn.features.columns import Columns

# Text is free text, and not categories, if it has this many values and most cells differ.
_FEWEST_FREE_TEXTS = 20
# Text with a larger share of numbers is a numeric column, and the rest of it is a mistake.
_MOSTLY = 0.9
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?:\d\d:\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -](\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})([ T,.].*)?",
    re.IGNORECASE,
)


def fit_columns(table: Any) -> Columns:
    """The step for a table of training rows.

    A missing number becomes its column's median, and a missing category the most common one.
    """
    categories: dict[str, list[str]] = {}
    fills: dict[str, float | str] = {}
    missing: dict[str, int] = {}
    left_out = collections.defaultdict(list)
    columns = frames.columns(table)
    for name, cells in columns.items():
        if not len(cells):
            raise InputError("there are no examples")
        kind, counts = _kind(cells, name)
        if kind == "numbers":
            numbers = frames.as_numbers(cells, name)
            present = numbers[~np.isnan(numbers)]
            if len(present):
                fills[name], missing[name] = float(np.median(present)), len(cells) - len(present)
            else:
                left_out["empty"].append(name)
        elif kind == "categories":
            categories[name] = sorted(counts)
            fills[name] = max(categories[name], key=counts.__getitem__)
            missing[name] = len(cells) - sum(counts.values())
        else:
            left_out[kind].append(name)
    reasons = "; ".join(f"{text.listed(names)} ({kind})" for kind, names in left_out.items())
    if not fills:
        raise InputError(f"the table has no column of numbers or categories; {reasons or 'none'}")
    notes = {
        "Categories": text.listed([f"{n} ({len(each):,})" for n, each in categories.items()]),
        "Missing values, filled from the training rows": text.listed(
            [f"{name} ({count:,})" for name, count in missing.items() if count]
        ),
        "Left out": reasons,
    }
    sentences = [f"{what}: {which}." for what, which in notes.items() if which]
    return Columns(list(fills), categories, fills, sentences)


def _kind(cells: pa.ChunkedArray, name: str) -> tuple[str, dict[str, int]]:
    """What a column holds and, if that is text, how often each value occurs."""
    if frames.holds_numbers(cells):
        return "numbers", {}
    if pa.types.is_temporal(cells.type):
        return "dates", {}
    counts = frames.as_text(cells, name).counts()
    total = sum(counts.values())
    if not total:
        return "empty", {}
    declared = pa.types.is_dictionary(cells.type)
    if not declared and sum(n for v, n in counts.items() if frames.is_number(v)) > _MOSTLY * total:
        return "numbers", {}
    if all(map(_DATE.fullmatch, counts)):
        return "dates", {}
    if len(counts) >= _FEWEST_FREE_TEXTS and len(counts) > total / 2:
        return "free text", {}
    return "categories", counts
