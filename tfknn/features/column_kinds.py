"""Decides which of a table's columns are numbers, which are categories, and which are left out."""

import collections
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfknn._internal import frames, text
from tfknn.errors import InputError
from tfknn.features.columns import Columns

# A number as people write it, which may have a currency, thousands separators or a percent sign.
_AMOUNT = re.compile(r"[-+]?[$€£¥]? ?-?(\d+|\d{1,3}([, ]\d{3})+)([.,]\d+)? ?[%€]?")
_PADDED_CODE = re.compile(r"0\d+")
# Up to this many numbers beside words, as in 1, 2, 3 and "4+", are categories.
_MOST_NUMBERS_AMONG_WORDS = 10
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?:\d\d:\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -](\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})([ T,.].*)?",
    re.IGNORECASE,
)


class LeftOutWarning(UserWarning):
    """A table had columns that a model cannot use."""


def fit_columns(table: Any, roles: Mapping[str, str]) -> Columns:
    """The step for a table of training rows.

    A missing number becomes its column's median, and a missing category the most common one.
    `roles` says what the columns that must not be features are.
    """
    categories: dict[str, tuple[str, ...]] = {}
    fills: dict[str, float | str] = {}
    missing: dict[str, int] = {}
    left_out = collections.defaultdict(list)
    columns = frames.columns(table)
    for name, cells in columns.items():
        if not len(cells):
            raise InputError("there are no examples")
        kind, counts = (roles[name], {}) if name in roles else _kind(cells, name)
        if kind == "numbers":
            numbers = frames.as_numbers(cells, name)
            present = numbers[~np.isnan(numbers)]
            if len(present):
                fills[name], missing[name] = float(np.median(present)), len(cells) - len(present)
            else:
                left_out["empty"].append(name)
        elif kind == "categories":
            categories[name] = tuple(sorted(counts))
            fills[name] = max(categories[name], key=counts.__getitem__)
            missing[name] = len(cells) - sum(counts.values())
        else:
            left_out[kind].append(name)
    reasons = "; ".join(f"{text.listed(names)} ({kind})" for kind, names in left_out.items())
    if not fills:
        raise InputError(f"the table has no column of numbers or categories; {reasons or 'none'}")
    if reasons:
        warnings.warn(f"tfknn left out these columns: {reasons}", LeftOutWarning, stacklevel=5)
    notes = {
        "Categories": text.listed([f"{n} ({len(each):,})" for n, each in categories.items()]),
        "Missing values, filled from the training rows": text.listed(
            [f"{name} ({count:,})" for name, count in missing.items() if count]
        ),
        "Left out": reasons,
    }
    sentences = [f"{what}: {which}." for what, which in notes.items() if which]
    return Columns(tuple(fills), categories, fills, tuple(sentences))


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
    if all(map(_DATE.fullmatch, counts)):
        return "dates", {}
    if pa.types.is_dictionary(cells.type):
        return "categories", counts
    if _are_quantities(list(counts)):
        return "numbers", {}
    return "free text" if frames.is_free_text(len(counts), total) else "categories", counts


def _are_quantities(values: list[str]) -> bool:
    """Whether distinct texts are meant as numbers, so that any other among them is a mistake."""
    if all(map(frames.is_number, values)):
        return True
    if any(map(_PADDED_CODE.fullmatch, values)):
        return False
    amounts = sum(frames.is_number(value) or bool(_AMOUNT.fullmatch(value)) for value in values)
    return amounts > _MOST_NUMBERS_AMONG_WORDS and len(values) - amounts <= max(3, amounts / 10)
