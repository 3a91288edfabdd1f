"""Misadjustment, tracking, and the least-squares benchmark."""

import math
from dataclasses import dataclass, replace

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import CMA, AffineProjection, Filter
from adaptlab.results import Estimate, Summary
from adaptlab.results.estimate import Bound
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import in_scenario
from adaptlab.theory import blind
from adaptlab.theory.analysis import (
    Analysis,
    LawAnalysis,
    analyse,
    check_covered,
    check_scenario,
    is_rls,
    step_of,
)
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.one_sided import qualified

_CMA = (
    "the energy argument of Mai and Sayed, for a small step and an open eye, with independent "
    "regressors and with what the Wiener equaliser leaves taken to be Gaussian"
)


@dataclass(frozen=True, repr=False, eq=False)
class Tracking(Summary):
    """The steady excess MSE, split by its cause. All are infinite if the filter is unstable.

    `noise`, `lag` and `bias` are misadjustments: excess MSE over the least possible MSE. The bias
    is what a leak adds, or what CMA's gain does.

    Attributes
    ----------
    filter : Filter
    noise, lag, bias, misadjustment, excess_mse : float
    bound : {None, "lower", "upper"}
        Set where the truth may lie well above a lower estimate, or below an upper one.

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> al.theory.tracking(al.LMS(2, 0.003), bowl).lag
    0.0
    """

    filter: Filter
    noise: float
    lag: float
    excess_mse: float
    exact: bool
    method: str
    bias: float = 0.0
    bound: Bound = None

    @classmethod
    def _of(
        cls, f: Filter, noise: float, lag: float, bias: float, floor: float, how: str
    ) -> "Tracking":
        """An approximation, from excess MSEs."""
        shares = [x / floor if floor else math.inf if x else 0.0 for x in (noise, lag, bias)]
        return cls(f, shares[0], shares[1], noise + lag + bias, False, how, shares[2])

    @property
    def misadjustment(self) -> float:
        return self.noise + self.lag + self.bias

    def title(self) -> str:
        return f"Steady state of {self.filter}"

    def rows(self) -> dict[str, str]:
        return {
            "misadjustment": f"{self.misadjustment:.6g}",
            "from noise": f"{self.noise:.6g}",
            "from lag": f"{self.lag:.6g}",
            **({"from bias": f"{self.bias:.6g}"} if self.bias else {}),
            "excess mse": f"{self.excess_mse:.6g}",
            "method": self.method,
        }


def misadjustment(
    f: Filter, scenario: Scenario, independence: bool = False, *, first_order: bool = False
) -> Estimate:
    """The steady excess MSE over the least possible MSE, lag included; infinite if unstable.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    independence, first_order : bool
        As for `learning_curve`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> round(al.theory.misadjustment(al.LMS(2, 5.8e-4), bowl).value, 4)
    0.005
    """
    steady = tracking(f, scenario, independence=independence, first_order=first_order)
    return Estimate(steady.misadjustment, 0.0, steady.method, steady.exact, steady.bound)


def tracking(
    f: Filter,
    scenario: Scenario,
    *,
    correlation: float = 1.0,
    independence: bool = False,
    first_order: bool = False,
) -> Tracking:
    """How well the filter follows a plant that moves by h ← correlation · h + drift.

    The default is the scenario's random walk. A `correlation` below 1 makes it Widrow's
    first-order Markov plant, with the same drift as its innovation. A law that is not linear in
    the error is taken to have converged: from far away, it may diverge instead.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    correlation : float
        Of the plant from one step to the next.
    independence, first_order : bool
        As for `learning_curve`.

    Returns
    -------
    Tracking

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0, drift=1e-4)
    >>> round(al.theory.tracking(al.LMS(2, 0.003165), bowl).misadjustment, 4)
    0.0625
    """
    if type(f) is CMA:
        return _of_cma(f, scenario)
    return MovingPlant.of(f, scenario, correlation, independence, first_order).tracking(f)


def _of_cma(f: CMA, scenario: Scenario) -> Tracking:
    check_scenario(f, scenario, "adaptlab.sweep")
    prepared = in_scenario(f, scenario)
    if (recovery := blind.symbol_recovery(prepared, scenario)) is None:
        raise NoTheory("the formula for CMA needs symbols through a channel that does not drift")
    noise, bias = blind.steady_excess(prepared, recovery)
    return Tracking._of(f, noise, 0.0, bias, recovery.minimum_mse(f.taps), _CMA)


@dataclass(frozen=True, eq=False)
class MovingPlant:
    analysis: Analysis | LawAnalysis
    scenario: Scenario
    floor: float
    optimum: Array
    drift: Array
    correlation: float

    @classmethod
    def of(
        cls, f: Filter, scenario: Scenario, correlation: float, independence: bool, first: bool
    ) -> "MovingPlant":
        correlation = checks.number("correlation", correlation, least=0, most=1)
        if correlation < 1 and (is_rls(f) or isinstance(f, AffineProjection)):
            raise NoTheory(f"there is no formula for {type(f).__name__} on a Markov plant")
        check_covered(f, scenario, "adaptlab.learning_curve")
        if correlation == 1 and scenario.drifts and f.parameters().get("leak"):
            raise NoTheory("a leak has no steady state on a random walk, which strays ever further")
        scenario = scenario.after_jump()
        # The delay line's equations hold no moments of the plant, which a Markov one would need.
        analysis = analyse(
            f, scenario, independence=independence or correlation < 1, first_order=first
        )
        floor, drift = scenario.minimum_mse(f.taps), scenario.drift_covariance(f.taps)
        return cls(analysis, scenario, floor, scenario.wiener(f.taps), drift, correlation)

    def excess(self, step: float) -> float:
        if isinstance(self.analysis, LawAnalysis):
            recursion = self.analysis.at(step)
            return recursion.excess(self.optimum, self.drift, self.correlation)
        noise, lag = self._linear(self.analysis, step)
        return noise * self.floor + lag if lag < math.inf else lag

    def noise(self, step: float) -> float:
        """The misadjustment that gradient noise alone would cause."""
        if isinstance(self.analysis, Analysis):
            return self.analysis.moments.misadjustment(step)
        recursion = self.analysis.at(step)
        return recursion.excess(0 * self.optimum, 0 * self.drift, 1) / self.floor

    def tracking(self, f: Filter) -> Tracking:
        found = self._split(f)
        bound, method = qualified(f, self.scenario, self.analysis, found.excess_mse)
        return replace(found, bound=bound, method=method)

    def _split(self, f: Filter) -> Tracking:
        analysis = self.analysis
        if isinstance(analysis, Analysis):
            noise, lag = self._linear(analysis, analysis.step(f))
            relative_lag = lag / self.floor if self.floor else math.inf if lag else 0.0
            excess = noise * self.floor + lag if lag < math.inf else lag
            return Tracking(f, noise, relative_lag, excess, analysis.exact, analysis.method)
        recursion = analysis.at(step_of(f) if f.needs_step else f.parameters()["step"])
        held = self.optimum * (self.correlation == 1)  # A Markov plant has no mean.
        # The causes don't add up, so each is given what it adds to those before it.
        noise, biased, whole = (
            recursion.excess(optimum, drift, correlation)
            for optimum, drift, correlation in [
                (0 * held, 0 * self.drift, 1.0),
                (held, 0 * self.drift, 1.0),
                (held, self.drift, self.correlation),
            ]
        )
        if math.inf in (noise, biased, whole):
            return Tracking(f, math.inf, math.inf, math.inf, False, analysis.method)
        return Tracking._of(f, noise, whole - biased, biased - noise, self.floor, analysis.method)

    def _linear(self, analysis: Analysis, step: float) -> tuple[float, float]:
        """The misadjustment from noise, and the excess MSE from lag."""
        if steady := analysis.moments.steady(step):
            return steady.misadjustment, steady.cost(self._effective_drift(analysis, step))
        if step == 0:  # RLS that never forgets.
            return 0.0, math.inf if self.drift.any() else 0.0
        return math.inf, math.inf

    def _effective_drift(self, analysis: Analysis, step: float) -> Array:
        """The random walk that costs as much. The pull back to the mean undoes part of the lag."""
        if self.correlation == 1:
            return self.drift
        coordinates, mean_gain = analysis.coordinates, 1 - self.correlation
        gains = step * coordinates.gains
        if analysis.first_order:
            undone, norm = mean_gain / (mean_gain + gains), 2.0
        else:
            undone = mean_gain * (1 - gains) / (mean_gain + self.correlation * gains)
            norm = 2 - mean_gain
        drift = coordinates.covariance_of(self.drift) * (2 - np.add.outer(undone, undone)) / norm
        return np.asarray(coordinates.back @ drift @ coordinates.back.conj().T)


def least_squares_misadjustment(
    taps: int, samples: int, *, is_complex: bool = False, first_order: bool = False
) -> Estimate:
    """The misadjustment of a least-squares fit to `samples` independent Gaussian regressors.

    Parameters
    ----------
    taps, samples : int
    is_complex : bool
    first_order : bool
        Give Widrow's taps / samples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> round(al.theory.least_squares_misadjustment(taps=10, samples=40).value, 3)
    0.345
    """
    taps, samples = checks.count("taps", taps), checks.count("samples", samples)
    if first_order:
        return Estimate(
            taps / samples, 0.0, "Widrow's taps / samples, for far more samples than taps"
        )
    spare = samples - taps - (0 if is_complex else 1)
    value = taps / spare if spare > 0 else math.inf
    return Estimate(value, 0.0, "exact for independent Gaussian regressors", exact=True)
