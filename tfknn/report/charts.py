"""Places points and ticks for the charts, in per cent, so that their text keeps its size."""

import math
from typing import Any, NamedTuple

import numpy as np

from tfknn._internal import readable

_MOST_STEPS = 6
# So many characters of tick labels, with their gaps, fit across a phone.
_CHARACTERS_ACROSS = 32


class Axis(NamedTuple):
    """The values from `low` to `high`, with ticks as round values and their labels."""

    low: float
    high: float
    ticks: list[tuple[float, str]]

    def across(self, value: float) -> float:
        """A value's place, in per cent from the left."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def down(self, value: float) -> float:
        """A value's place, in per cent from the top."""
        return round(100 - self.across(value), 2)

    @property
    def widest(self) -> int:
        """The number of characters in the longest label."""
        return max((len(label) for _, label in self.ticks), default=0)


def axis(values: Any, least_step: float = 0) -> Axis:
    """An axis that holds these values, with as many ticks as their labels leave room for."""
    low, high = float(np.min(values)), float(np.max(values))
    # Values that differ by rounding alone count as one.
    span = high - low if not math.isclose(low, high, rel_tol=1e-12) else abs(high) or 1.0
    low, high = low - span / 25, high + span / 25
    for steps in range(_MOST_STEPS, 2, -1):
        found = Axis(low, high, _ticks(low, high, max((high - low) / steps, least_step)))
        if len(found.ticks) * (found.widest + 1) <= _CHARACTERS_ACROSS + found.widest:
            break
    return found


def _ticks(low: float, high: float, least_step: float) -> list[tuple[float, str]]:
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * size for size in (1, 2, 5, 10, 20) if power * size >= least_step)
    values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(v, readable.number(v, readable.digits_apart(v, v + step))) for v in values]
