"""Places points and ticks for the charts, in per cent, so that their text keeps its size."""

import math
from typing import Any, NamedTuple

import numpy as np

from tfknn._internal import readable

_MOST_STEPS = 8
# So many digits fit across a phone. A chart's margins take one and a half labels of that.
_CHARACTERS_ACROSS = 42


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
    if math.isclose(low, high, rel_tol=1e-12):  # Rounding alone is not worth an axis.
        high += abs(high) or 1.0
    margin = (high - low) / 30
    low, high = low - margin, high + margin
    steps = (max((high - low) / count, least_step) for count in range(_MOST_STEPS, 1, -1))
    dense_first = [Axis(low, high, _ticks(low, high, step)) for step in steps]
    usable = [each for each in dense_first if len(each.ticks) > 1]
    return next(filter(_fits_a_phone, usable), usable[-1])


def _fits_a_phone(axis: Axis) -> bool:
    gap = axis.across(axis.ticks[1][0]) - axis.across(axis.ticks[0][0])
    return gap / 100 * (_CHARACTERS_ACROSS - 1.5 * axis.widest) >= axis.widest + 1


def _ticks(low: float, high: float, least_step: float) -> list[tuple[float, str]]:
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * size for size in (1, 2, 5, 10, 20) if power * size >= least_step)
    values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(v, readable.number(v, readable.digits_apart(v, v + step))) for v in values]
