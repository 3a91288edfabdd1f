"""Nascimento and Sayed's random multiplier, for one tap and for isotropic Gaussian vectors.

Without noise each update multiplies the squared weight error by a factor u. In these two cases
the factors are independent and alike, so a run follows E ln u while the mean follows ln E u.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, spence

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.results import Summary
from adaptlab.theory.energy import Density, Energy, Quadrature, scalar
from adaptlab.theory.moments import check_gain, log_factor, minimizer, root_near

BY_QUADRATURE = "exact, by quadrature"


@dataclass(frozen=True, repr=False, eq=False)
class Multiplier(Summary):
    """The distribution of the random factor u. It is exact, by closed form or by quadrature.

    Attributes
    ----------
    typical, spread : float
        The mean and standard deviation of ln u, where u multiplies |weight error|² in a step.
    mean_square : float
        ln E u.
    tail_index : float
        The κ with E u^κ = 1.

    Examples
    --------
    >>> round(al.theory.scalar_multiplier("uniform", 4 / 3).tail_index, 3)
    0.5
    """

    energy: Energy
    step: float
    power: float = 1.0  # The regressor's energy is `power` times that of `energy`.

    exact = True

    def __post_init__(self) -> None:
        check_gain(self._gain)

    @property
    def _gain(self) -> float:
        return self.step * self.power

    @cached_property
    def quadrature(self) -> Quadrature:
        return self.energy.quadrature(self._gain)

    @property
    def _in_closed_form(self) -> bool:
        return self.energy.name == "uniform" and self._gain > 0.02  # Below, its terms cancel.

    @property
    def method(self) -> str:
        return "exact, in closed form" if self._in_closed_form else BY_QUADRATURE

    @cached_property
    def typical(self) -> float:
        """E ln u: the rate that almost every run settles to."""
        if self._in_closed_form:
            return _uniform_log_moments(3 * self._gain)[0]
        if self.energy.atoms is not None and (self._gain * self.energy.atoms == 1).any():
            return -math.inf
        return self.quadrature.mean(self.quadrature.log_multipliers(self._gain))

    @cached_property
    def spread(self) -> float:
        """The standard deviation of ln u."""
        if self._in_closed_form:
            return math.sqrt(_uniform_log_moments(3 * self._gain)[1] - self.typical**2)
        logs = self.quadrature.log_multipliers(self._gain)
        return math.sqrt(self.quadrature.mean((logs - self.quadrature.mean(logs)) ** 2))

    @property
    def mean_square(self) -> float:
        """ln E u: the rate of the mean."""
        return self.log_moment(1)

    def log_moment(self, order: float) -> float:
        """ln E u^order. Order 2 is the rate of the weight error's fourth moment."""
        order = checks.number("order", order, least=0)
        quadrature = self.energy.quadrature(self._gain, order)
        logs = order * quadrature.log_multipliers(self._gain)
        terms = quadrature.log_weights + logs
        if quadrature.is_cut_off(terms):
            return math.inf
        if order <= 2:  # Near 1 the sum below would lose the digits that matter.
            return float(log_factor(quadrature.mean(np.expm1(logs))))
        return float(logsumexp(terms) - logsumexp(self.quadrature.log_weights))

    @cached_property
    def tail_index(self) -> float:
        """The κ > 0 with E u^κ = 1: zero if runs diverge, infinite if u never exceeds 1."""
        if self.typical >= 0:
            return 0.0
        if self._gain * self.energy.largest <= 2 * (1 + 1e-14):
            return math.inf
        guess = max(2.0, self._gain**-0.5)  # Large enough that rounding cannot hide the sign.
        return root_near(lambda order: min(self.log_moment(order) / order, 1.0), guess, 4)

    def envelope(self, steps: int, epsilon: float = 0.1) -> Array:
        """The natural log of Nascimento and Sayed's bound on |v_n|² / |v_0|², for n < `steps`.

        Almost every run stays under n E ln u + (1 + ε) σ √(2 n ln ln n) from some time on. With
        ε = 0, as they print it, almost every run crosses it again and again. It is NaN for n < 3.
        """
        epsilon = checks.number("epsilon", epsilon, least=0)
        n = np.arange(checks.count("steps", steps, most=checks.MAX_STEPS), dtype=float)
        n[:3] = np.nan
        width = (1 + epsilon) * self.spread * np.sqrt(2 * n * np.log(np.log(n)))
        return np.asarray(n * self.typical + width)

    def limit(self, order: float) -> float:
        """The step at which E u^order reaches 1; order 0 stands for E ln u reaching 0."""

        def rate(step: float) -> float:
            other = Multiplier(self.energy, step, self.power)
            return float(np.clip(other.log_moment(order) if order else other.typical, -1, 1))

        mean_energy = self.power * self.quadrature.mean(self.quadrature.energies)
        return root_near(rate, 1 / mean_energy, 1.5)

    def fastest_typical_step(self) -> float:
        """The step at which E ln u is least."""
        limit = self.limit(0)
        return limit * minimizer(
            lambda share: max(Multiplier(self.energy, share * limit, self.power).typical, -1e3),
            0,
            1,
        )

    def title(self) -> str:
        return f"Multiplier of the squared weight error at step {self.step:g}"

    def rows(self) -> dict[str, str]:
        return {
            "typical run": f"E ln u = {self.typical:.6g}, standard deviation {self.spread:.6g}",
            "mean": f"ln E u = {self.mean_square:.6g}",
            "tail index": f"{self.tail_index:.6g}",
            "method": self.method,
        }


def scalar_multiplier(distribution: str | Density, step: float) -> Multiplier:
    """The multiplier of one-tap LMS, for a named distribution or one from `scipy.stats`.

    Parameters
    ----------
    distribution : str or frozen distribution
        A name stands for unit power.
    step : float

    Returns
    -------
    Multiplier

    Examples
    --------
    >>> round(al.theory.scalar_multiplier("uniform", 1 / 3).typical, 4)
    -1.2274
    """
    return Multiplier(scalar(distribution), checks.number("step", step, above=0))


def _uniform_log_moments(reach: float) -> tuple[float, float]:
    """E ln u and E ln² u for u = (1 - y²)², with y uniform on (0, √reach)."""
    edge = math.sqrt(reach)
    above, below = 1 + edge, 1 - edge
    log_above = math.log(above)
    log_below = math.log(abs(below)) if below else 0.0  # It only ever multiplies `below`.
    first = above * log_above - below * log_below - 2 * edge
    squares = above * log_above**2 - below * log_below**2 - 2 * first
    dilogarithms = (spence(complex(below / 2)) - spence(0.5)).real
    cross = 2 * (math.log(2) * log_above - dilogarithms) - below * log_above * log_below - first
    return 2 * first / edge, float(4 * (squares + 2 * cross) / edge)
