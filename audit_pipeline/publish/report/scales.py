"""The shared axis of a plot whose rows the page lays out, so that their words wrap on a narrow screen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_MOST_STEPS = 6


@dataclass(frozen=True)
class Scale:
    ticks: list[float]

    def at(self, value: float) -> str:
        """Where a value lies, as CSS."""
        return f"left:{self._part(value):.2%}"

    def between(self, start: float, end: float) -> str:
        return f"{self.at(min(start, end))};width:{abs(self._part(end) - self._part(start)):.2%}"

    def _part(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def scale_for(values: Iterable[float | None]) -> Scale:
    """Round ticks around shares or gaps. It spans 20 points or more, so that a small gap looks small."""
    known = [value for value in values if value is not None] or [0.5]
    least, most = min(known), max(known)
    for step in (0.1, 0.2, 0.25, 0.5, 1.0):
        first, last = math.floor(least / step + 1e-9), math.ceil(most / step - 1e-9)
        if last - first <= _MOST_STEPS:
            break
    while last - first < 2:
        first, last = (first, last + 1) if (last + 1) * step <= 1 else (first - 1, last)
    return Scale([number * step for number in range(first, last + 1)])
