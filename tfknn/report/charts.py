"""Places points and ticks for the report's SVG charts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 860, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 16, 12, 44


class Axis(NamedTuple):
    """Maps the values from `low` to `high` to the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    step: float

    def at(self, value: float) -> float:
        """The pixel of a value."""
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """Round values within the range."""
        first, last = math.ceil(self.low / self.step), math.floor(self.high / self.step)
        return [number * self.step for number in range(first, last + 1)]


def axes(xs: Sequence[float], ys: Sequence[float], least_x_step: float = 0) -> tuple[Axis, Axis]:
    """The horizontal and the vertical axis of a chart that holds these values."""
    return _axis(xs, _LEFT, WIDTH - _RIGHT, least_x_step), _axis(ys, HEIGHT - _BOTTOM, _TOP, 0)


def _axis(values: Sequence[float], start: float, end: float, least_step: float) -> Axis:
    low, high = float(np.min(values)), float(np.max(values))
    span = high - low or abs(high) or 1.0
    power = 10 ** math.floor(math.log10(span / 7))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= span / 7)
    return Axis(low - span / 30, high + span / 30, start, end, max(step, least_step))
