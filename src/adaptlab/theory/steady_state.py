"""Misadjustment, tracking, and the least-squares benchmark."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import CMA, AffineProjection, Filter, LMSNewton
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
    coordinates_of,
    gentle_step,
    is_lms,
    is_rls,
    step_of,
)
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.moments import minimizer, root
from adaptlab.theory.one_sided import qualified

_CMA = (
    "the energy argument of Mai and Sayed, for a small step and an open eye, with independent "
    "regressors and with what the Wiener equaliser leaves taken to be Gaussian"
)
_DOUBLINGS = 64  # How far a search for a step may go, each way.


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
    return _MovingPlant.of(f, scenario, correlation, independence, first_order).tracking(f)


def _of_cma(f: CMA, scenario: Scenario) -> Tracking:
    check_scenario(f, scenario, "adaptlab.sweep")
    prepared = in_scenario(f, scenario)
    if (recovery := blind.symbol_recovery(prepared, scenario)) is None:
        raise NoTheory("the formula for CMA needs symbols through a channel that does not drift")
    noise, bias = blind.steady_excess(prepared, recovery)
    return Tracking._of(f, noise, 0.0, bias, recovery.minimum_mse(f.taps), _CMA)


def best_tracking(
    f: Filter,
    scenario: Scenario,
    *,
    correlation: float = 1.0,
    independence: bool = False,
    first_order: bool = False,
) -> Tracking:
    """`tracking` at the step (for RLS, the forgetting factor) that leaves the least excess MSE.

    Parameters
    ----------
    f, scenario, correlation, independence, first_order
        As for `tracking`. The filter's own step is ignored.

    Returns
    -------
    Tracking

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0, drift=1e-4)
    >>> round(al.theory.best_tracking(al.LMS(2), bowl).filter.step, 5)
    0.00317
    """
    plant = _MovingPlant.of(f, scenario, correlation, independence, first_order)
    if not plant.drift.any():
        raise ValueError("the plant does not drift, so a smaller step is always better")
    if isinstance(plant.analysis, Analysis):
        # From a step that rounding would lose, to just inside the limit.
        high = math.log(plant.analysis.moments.limit())
        low, high, tolerance = high - 40, high - 1e-6, 1e-12
    else:
        _check_tuned_by_step(f)
        middle = _downhill(plant.excess, gentle_step(f, scenario))
        low, high, tolerance = math.log(middle / 4), math.log(middle * 4), 1e-2

    def log_excess(log_step: float) -> float:
        return math.log(np.clip(plant.excess(math.exp(log_step)), 1e-300, 1e300))

    step = math.exp(minimizer(log_excess, low, high, tolerance))
    return plant.tracking(f.replace(forgetting=1 - step) if is_rls(f) else f.replace(step=step))


def _check_tuned_by_step(f: Filter) -> None:
    if f.speed_parameter != "step":
        raise NoTheory(
            f"theory can choose a step, but not the {f.speed_parameter}", "adaptlab.design"
        )


def _downhill(cost: Callable[[float], float], step: float) -> float:
    """A step that costs less than four times it, and than a quarter of it."""
    cost = cache(cost)
    nearest = (step * 4.0**k for k in sorted(range(-_DOUBLINGS // 2, _DOUBLINGS // 2), key=abs))
    if not (step := next((each for each in nearest if cost(each) < math.inf), 0.0)):
        raise NoTheory("in theory no step follows this drift", "adaptlab.sweep")
    for _ in range(_DOUBLINGS // 2):
        if (best := min(step, step / 4, step * 4, key=cost)) == step:
            break
        step = best
    return step


@dataclass(frozen=True, eq=False)
class _MovingPlant:
    analysis: Analysis | LawAnalysis
    scenario: Scenario
    floor: float
    optimum: Array
    drift: Array
    correlation: float

    @classmethod
    def of(
        cls, f: Filter, scenario: Scenario, correlation: float, independence: bool, first: bool
    ) -> "_MovingPlant":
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


def step_for_misadjustment(f: Filter, scenario: Scenario, misadjustment: float) -> Estimate:
    """The step (for RLS, forgetting factor) for a misadjustment due to noise.

    For LMS, LMS/Newton and RLS it is the textbook's formula. For the rest, it is where the theory
    of `misadjustment` gives that value.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    misadjustment : float
        The steady excess error wanted, over the least possible error.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> al.theory.step_for_misadjustment(al.LMS(10), fresh, 0.1).value
    0.02
    """
    target = checks.number("misadjustment", misadjustment, above=0)
    check_covered(f, scenario, "adaptlab.design")
    if is_rls(f):
        if target >= f.taps:
            raise NoTheory(
                "the formula for RLS gives no misadjustment as large as the number of taps",
                "adaptlab.design",
            )
        formula = "taps · (1 − forgetting) / (1 + forgetting)"
        return _textbook((f.taps - target) / (f.taps + target), formula)
    if not is_lms(f):
        return _solved_for(target, f, scenario)
    trace = f.taps * scenario.reference_power(f.taps)
    if isinstance(f, LMSNewton) and f.covariance is not None:
        trace = float(coordinates_of(f, scenario).gains.sum())
    return _textbook(2 * target / trace, "step · tr R / 2")


def _solved_for(target: float, f: Filter, scenario: Scenario) -> Estimate:
    _check_tuned_by_step(f)
    plant = _MovingPlant.of(f, scenario.after_jump().steady(), 1.0, True, False)
    if isinstance(plant.analysis, LawAnalysis) and not plant.floor:
        raise NoTheory("without noise this law has no misadjustment", "adaptlab.design")

    @cache
    def surplus(step: float) -> float:
        return min(plant.noise(step) / target, 2) - 1

    step = gentle_step(f, scenario)
    factor = 0.5 if surplus(step) > 0 else 2.0
    for _ in range(_DOUBLINGS):
        if surplus(step) * surplus(step * factor) <= 0:
            found = root(surplus, step, step * factor, 1e-7)
            if abs(surplus(found)) < 1e-2:  # Else it leaps past the target, to instability.
                steady = plant.tracking(f.replace(step=found))
                if not steady.bound:
                    return Estimate(found, 0.0, steady.method)
                method = f"the misadjustment at this step is {steady.method}"
                bound: Bound = "upper" if steady.bound == "lower" else "lower"
                return Estimate(found, 0.0, method, bound=bound)
            break
        step *= factor
    raise NoTheory(f"in theory no step gives a misadjustment of {target:g}", "adaptlab.design")


def _textbook(value: float, formula: str) -> Estimate:
    return Estimate(value, 0.0, f"the textbook's small-step formula, misadjustment = {formula}")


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
