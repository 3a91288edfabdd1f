"""Steps that theory chooses: the one that tracks best, and the one for a misadjustment."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from adaptlab import checks
from adaptlab.filters import Filter, LMSNewton
from adaptlab.results import Estimate
from adaptlab.results.estimate import Bound
from adaptlab.scenarios import Scenario
from adaptlab.theory.analysis import (
    Analysis,
    LawAnalysis,
    check_covered,
    coordinates_of,
    gentle_step,
    is_lms,
    is_rls,
)
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.moments import minimizer, root
from adaptlab.theory.steady_state import MovingPlant, Tracking

_DOUBLINGS = 64  # How far a search for a step may go, each way.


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
    plant = MovingPlant.of(f, scenario, correlation, independence, first_order)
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
    plant = MovingPlant.of(f, scenario.after_jump().steady(), 1.0, True, False)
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
