"""Misadjustment, tracking, and the least-squares benchmark."""

import math
from dataclasses import dataclass

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import NLMS, RLS, Filter, LMSNewton
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Scenario
from adaptlab.theory.analysis import (
    Analysis,
    analyse,
    check_covered,
    coordinates_of,
    in_scenario,
)
from adaptlab.theory.approximations import FirstOrder
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.moments import minimizer


@dataclass(frozen=True, repr=False, eq=False)
class Tracking(Summary):
    """The steady excess MSE, split by its cause. All are infinite if the filter is unstable.

    `noise` and `lag` are misadjustments: excess MSE over the least possible MSE.

    Attributes
    ----------
    filter : Filter
    noise, lag, misadjustment, excess_mse : float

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

    @property
    def misadjustment(self) -> float:
        return self.noise + self.lag

    def title(self) -> str:
        return f"Steady state of {self.filter}"

    def rows(self) -> dict[str, str]:
        return {
            "misadjustment": f"{self.misadjustment:.6g}",
            "from noise": f"{self.noise:.6g}",
            "from lag": f"{self.lag:.6g}",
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
    return Estimate(steady.misadjustment, 0.0, steady.method, steady.exact)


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
    first-order Markov plant, with the same drift as its innovation.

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
    plant = _MovingPlant.of(f, scenario, correlation, independence, first_order)
    return plant.tracking(f, plant.analysis.step(f))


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
    limit = plant.analysis.moments.limit()
    # From a step that rounding would lose, to just inside the limit.
    log_share = minimizer(
        lambda log_share: math.log(plant.tracking(f, limit * math.exp(log_share)).excess_mse),
        -40,
        -1e-6,
    )
    step = limit * math.exp(log_share)
    tuned = f.replace(forgetting=1 - step) if isinstance(f, RLS) else f.replace(step=step)
    return plant.tracking(tuned, step)


@dataclass(frozen=True, eq=False)
class _MovingPlant:
    analysis: Analysis
    floor: float
    drift: Array
    correlation: float

    @classmethod
    def of(
        cls, f: Filter, scenario: Scenario, correlation: float, independence: bool, first: bool
    ) -> "_MovingPlant":
        correlation = checks.number("correlation", correlation, least=0, most=1)
        if correlation < 1 and isinstance(f, RLS):
            raise NoTheory("there is no formula for RLS on a Markov plant")
        check_covered(f, scenario, "adaptlab.learning_curve")
        scenario = scenario.after_jump()
        # The delay line's equations hold no moments of the plant, which a Markov one would need.
        analysis = analyse(
            f, scenario, independence=independence or correlation < 1, first_order=first
        )
        floor, drift = scenario.minimum_mse(f.taps), scenario.drift_covariance(f.taps)
        return cls(analysis, floor, drift, correlation)

    def tracking(self, f: Filter, step: float) -> Tracking:
        steady = self.analysis.moments.steady(step)
        if steady is not None:
            noise, lag = steady.misadjustment, steady.cost(self._effective_drift(step))
        elif step == 0:  # RLS that never forgets.
            noise, lag = 0.0, math.inf if self.drift.any() else 0.0
        else:
            inf = math.inf
            return Tracking(f, inf, inf, inf, self.analysis.exact, self.analysis.method)
        relative_lag = lag / self.floor if self.floor else math.inf if lag else 0.0
        excess = noise * self.floor + lag
        return Tracking(f, noise, relative_lag, excess, self.analysis.exact, self.analysis.method)

    def _effective_drift(self, step: float) -> Array:
        """The random walk that costs as much. The pull back to the mean undoes part of the lag."""
        if self.correlation == 1:
            return self.drift
        coordinates, pull = self.analysis.coordinates, 1 - self.correlation
        gains = step * coordinates.gains
        if isinstance(self.analysis.moments, FirstOrder):
            undone, norm = pull / (pull + gains), 2.0
        else:
            undone, norm = pull * (1 - gains) / (pull + self.correlation * gains), 2 - pull
        drift = coordinates.covariance_of(self.drift) * (2 - np.add.outer(undone, undone)) / norm
        return np.asarray(coordinates.back @ drift @ coordinates.back.conj().T)


def step_for_misadjustment(f: Filter, scenario: Scenario, misadjustment: float) -> Estimate:
    """The textbook's step (for RLS, forgetting factor) for a misadjustment due to noise.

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
    if isinstance(f, RLS):
        if target >= f.taps:
            raise NoTheory(
                "the formula for RLS gives no misadjustment as large as the number of taps",
                "adaptlab.design",
            )
        formula = "taps · (1 − forgetting) / (1 + forgetting)"
        return _textbook((f.taps - target) / (f.taps + target), formula)
    trace = f.taps * scenario.reference_power(f.taps)
    if isinstance(f, NLMS):
        regularized = 1 + in_scenario(f, scenario).epsilon / trace
        return _textbook(regularized * 2 * target / (1 + target), "step / (2 − step)")
    if isinstance(f, LMSNewton) and f.covariance is not None:
        trace = float(coordinates_of(f, scenario).gains.sum())
    return _textbook(2 * target / trace, "step · tr R / 2")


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
