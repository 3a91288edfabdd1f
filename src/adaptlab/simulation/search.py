"""The one search for where a noisy, rising function of a positive number crosses zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_FLAT = 0.05  # A slope below this, on log scales, shows that the argument is not what matters.


@dataclass(frozen=True)
class Bracket:
    """`low` is zero if every value tried was too high, and `high` infinite if none was."""

    low: float
    high: float

    @property
    def middle(self) -> float:
        return math.sqrt(self.low * self.high) if self.low else 0.0


def crossing(
    function: Callable[[float], float],
    guess: float,
    *,
    tolerance: float,
    factor: float = 2.0,
    lowest: float = 0.0,
    highest: float = math.inf,
    close: float = 0.0,
) -> Bracket:
    """Narrow a bracket to a relative `tolerance`, or until a value is within `close` of zero.

    The function gives the log of a ratio to its target, which the secant method follows. Where
    only the side is known it gives ±infinity, and the bracket is widened by `factor`, then halved.
    """
    low, high, point = 0.0, math.inf, guess
    lowest, highest = lowest or 1e-9 * guess, min(highest, 1e12 * guess)
    tried: list[tuple[float, float]] = []
    while high > (1 + tolerance) * low and low < highest and high > lowest:
        if abs(value := function(point)) < close:
            return Bracket(point, point)
        low, high = (low, point) if value > 0 else (point, high)
        tried.append((math.log(point), value))
        bracketed = low > 0 and high < math.inf
        if math.isinf(value):
            point, factor = point / factor if value > 0 else point * factor, min(factor**2, 4)
        else:
            slope, far = _slope(tried), len(tried) > 3 and abs(tried[-1][0] - tried[-2][0]) > 0.2
            if slope < _FLAT and far and not bracketed:
                break
            move = np.clip(abs(value) / max(slope, 0.3), tolerance / 2, math.log(4))
            if len(tried) > 6 and not bracketed:  # It is creeping along a plateau near zero.
                move = math.log(4)
            point *= math.exp(-move if value > 0 else move)
        # Noise can stall the secant method, so after a while the bracket is only halved.
        if bracketed and (math.isinf(value) or len(tried) > 12 or not low < point < high):
            point = math.sqrt(low * high)
        point = min(point, highest)
    return Bracket(low, high)


def side(too_high: bool) -> float:
    """The value for `crossing` of a point of which only the side is known."""
    return math.inf if too_high else -math.inf


def _slope(tried: list[tuple[float, float]]) -> float:
    if len(tried) < 2 or math.isinf(tried[-2][1]):
        return 1.0
    (before, value_before), (last, value) = tried[-2:]
    return (value - value_before) / (last - before)
