"""What every mean-square analysis of LMS provides, whatever the input."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from adaptlab.checks import Array
from adaptlab.theory.errors import NoTheory


@dataclass(frozen=True, eq=False)
class Steady:
    """The steady state of a stable filter.

    A weight error of covariance C leaves an area tr(`area` C) under the excess MSE as it dies
    away. Drift of covariance Q adds such an error at every step, so its lag is tr(`area` Q).
    """

    misadjustment: float
    area: Array

    def cost(self, covariance: Array) -> float:
        return float(np.vdot(self.area, covariance).real)


class Moments(ABC):
    """The linear recursion that the second moments of the weight error obey."""

    @abstractmethod
    def rate(self, step: float) -> float:
        """The natural log of the factor by which the slowest mode changes in one update."""

    def rates(self, step: float) -> Array | None:
        """The same for every mode of the MSE, where they can be listed."""
        return None

    @abstractmethod
    def limit(self) -> float:
        """The step at which the mean square begins to diverge."""

    @abstractmethod
    def steady(self, step: float) -> Steady | None:
        """The steady state, or None if there is none."""

    def misadjustment(self, step: float) -> float:
        """That of the steady state, where it may be quicker alone."""
        return steady.misadjustment if (steady := self.steady(step)) else math.inf

    @abstractmethod
    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        """Natural logs of the excess MSE and the squared weight error, from zero weights."""

    def seconds(self, steps: int) -> float:
        """Roughly how long `log_curves` takes on one core, by a formula fitted to timings.

        It is never timed as it runs, so that results do not depend on the machine or its load.
        """
        return math.inf


def check_gain(gain: float) -> None:
    """Refuse a step times input power that is lost in rounding, or whose powers overflow."""
    if not 1e-16 <= gain <= 1e30:
        raise NoTheory(f"step times input power is {gain:g}, outside theory's 1e-16 to 1e30")


def minimizer(
    function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-12
) -> float:
    """Where a function with one minimum has it."""
    options: Any = {"xatol": tolerance}
    found = scipy.optimize.minimize_scalar(function, bounds=(low, high), options=options)
    return float(found.x)


def root(function: Callable[[float], float], low: float, high: float, rtol: float = 1e-13) -> float:
    """The zero between two positive numbers, to a relative accuracy that ignores their units."""
    return float(scipy.optimize.brentq(function, low, high, xtol=1e-160, rtol=rtol, maxiter=500))


def root_near(
    function: Callable[[float], float], guess: float, factor: float = 2.0, rtol: float = 1e-13
) -> float:
    """Where a function of a positive number turns from negative to positive, near `guess`."""
    remembered = cache(function)
    low = high = guess
    while remembered(low) >= 0:
        low, high = low / factor, low
    while remembered(high) < 0:
        low, high = high, high * factor
    return root(remembered, low, high, rtol)


def log_factor(change: Array | float) -> Array:
    """ln(1 + change), for a factor that cannot be negative."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log1p(np.maximum(change, -1)))
