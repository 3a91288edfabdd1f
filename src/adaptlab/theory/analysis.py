"""Chooses the theory for a filter and a scenario, and says what it assumes."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from adaptlab.filters import LMS, NLMS, RLS, Filter, LMSNewton
from adaptlab.filters.base import Signal
from adaptlab.results import Estimate
from adaptlab.scenarios import (
    AR,
    Distribution,
    Generated,
    Independent,
    Scenario,
    White,
    distribution,
)
from adaptlab.theory.approximations import Exponential, FirstOrder
from adaptlab.theory.autoregressive import AutoregressiveLine, is_quick
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.delay_line import DelayLine, longest_line
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.independent import Modal, independent_moments
from adaptlab.theory.moments import Moments, check_gain

AnyFilter = TypeVar("AnyFilter", bound=Filter)

INDEPENDENCE = "independence theory, which treats each regressor as independent of the past"
_GAUSSIAN_INDEPENDENCE = f"{INDEPENDENCE}, and as Gaussian"
_FIRST_ORDER = "Widrow's theory, to first order in the step and with independent regressors"
_NLMS = (
    "the standard approximation for NLMS, which takes regressors to be independent and their "
    "energy to be constant"
)
_RLS = (
    "the standard approximation for RLS, which replaces its correlation matrix by the mean and "
    "so needs a memory much longer than the filter"
)
_RESIDUAL = "whatever the Wiener filter leaves is treated as independent white noise"


@dataclass(frozen=True, eq=False)
class Analysis:
    """A recursion of moments, with what had to be assumed to apply it."""

    moments: Moments
    coordinates: Coordinates
    assumptions: tuple[str, ...] = ()

    @property
    def exact(self) -> bool:
        return not self.assumptions

    @property
    def method(self) -> str:
        if self.assumptions:
            return "; ".join(self.assumptions)
        if isinstance(self.moments, DelayLine):
            return "exact, from the closed moment equations of the delay line"
        return "exact for independent regressors"

    def step(self, f: Filter) -> float:
        step = step_of(f)
        if not isinstance(f, RLS):
            check_gain(step * self.coordinates.gains.max())
        return step

    def estimate(self, value: float) -> Estimate:
        return Estimate(float(value), 0.0, self.method, self.exact)


def check_covered(f: Filter, scenario: Scenario, instead: str) -> None:
    if not isinstance(f, Filter):
        raise TypeError(f"the first argument must be a filter, such as LMS(4, 0.1), not {f!r}")
    if not isinstance(scenario, Scenario):
        raise TypeError(f"the second argument must be a Scenario, not {type(scenario).__name__}")
    # A subclass changes the rule, so only the exact type will do.
    if type(f) not in (LMS, LMSNewton, NLMS, RLS):
        raise NoTheory(f"there is no formula for {type(f).__name__}", instead)
    if isinstance(scenario, Generated) or scenario.channels > 1 or scenario.noise_power == np.inf:
        raise NoTheory("formulas need one channel of built-in signals of finite power", instead)
    if getattr(f, "leak", 0):
        raise NoTheory(f"there is no formula for {type(f).__name__} with a leak", instead)


def entries(scenario: Scenario) -> Distribution | None:
    """The distribution of the independent numbers that regressors are made of, if they are."""
    source = scenario.input
    if isinstance(source, White | Independent) and scenario.is_direct:
        return distribution(source.distribution)
    return None


def is_independent(f: Filter, scenario: Scenario) -> bool:
    """Whether each regressor really is independent of the past."""
    return entries(scenario) is not None and (
        isinstance(scenario.input, Independent) or f.taps == 1
    )


def _is_cut_short(f: Filter, scenario: Scenario, law: Distribution) -> bool:
    """Whether the filter sees only part of a vector, into which the rest has been mixed."""
    source = scenario.input
    mixed = isinstance(source, Independent) and source.matrix[: f.taps, f.taps :].any()
    return bool(mixed) and not law.is_gaussian


def step_of(f: Filter) -> float:
    """The step; for RLS, one minus the forgetting factor."""
    if isinstance(f, RLS):
        return 1 - f.retention
    step: float | None = f.parameters()["step"]
    if step is None:
        raise ValueError(f"{type(f).__name__} needs a step for this")
    return step


def coordinates_of(f: Filter, scenario: Scenario) -> Coordinates:
    covariance = scenario.covariance(f.taps)
    if isinstance(f, LMSNewton):
        whitener = in_scenario(f.replace(step=1.0), scenario).whitener
        ideal = f.covariance is None or np.array_equal(f.covariance, covariance)
        return Coordinates.of(covariance, newton=True, whitener=None if ideal else whitener)
    coordinates = Coordinates.of(covariance)
    if isinstance(f, NLMS):
        energy = in_scenario(f, scenario).epsilon + coordinates.gains.sum()
        return replace(coordinates, gains=coordinates.gains / energy)
    return coordinates


def in_scenario(f: AnyFilter, scenario: Scenario) -> AnyFilter:
    """The filter with the defaults that it would take from this input."""
    power = scenario.reference_power(f.taps)
    return f.prepared(Signal(power, dtype=complex, covariance=lambda: scenario.covariance(f.taps)))


def dynamics(
    f: Filter,
    scenario: Scenario,
    *,
    independence: bool = False,
    first_order: bool = False,
    instead: str = "adaptlab.learning_curve",
) -> Analysis:
    """The theory of how a weight error dies away, which depends on the input alone."""
    check_covered(f, scenario, instead)
    source, law = scenario.input, entries(scenario)
    if not (independence or first_order) and (line := exact_line(f, scenario)):
        return Analysis(line, coordinates_of(f, scenario))

    coordinates = coordinates_of(f, scenario)
    if isinstance(f, RLS):
        regularization = in_scenario(f, scenario).delta
        return Analysis(Exponential(coordinates, regularization), coordinates, (_RLS,))
    assumed = (_NLMS,) if isinstance(f, NLMS) else ()
    if first_order:
        return Analysis(FirstOrder(coordinates), coordinates, (_FIRST_ORDER, *assumed))
    if isinstance(f, NLMS):
        return Analysis(Modal(coordinates, kurtosis=1.0), coordinates, assumed)
    if law is None or _is_cut_short(f, scenario, law):
        is_complex = source.is_complex or np.iscomplexobj(coordinates.rotation)
        law = distribution("complex" if is_complex else "gaussian")
        assumed = (_GAUSSIAN_INDEPENDENCE,)
    elif not is_independent(f, scenario):
        assumed = (INDEPENDENCE,)
    return Analysis(
        independent_moments(coordinates, law.kurtosis, law.is_complex), coordinates, assumed
    )


def exact_line(f: Filter, scenario: Scenario) -> DelayLine | None:
    """The exact moments of the filter's delay line, where they are few enough to follow."""
    source = scenario.input
    if not scenario.is_direct or f.parameters().get("leak"):
        return None
    if isinstance(source, White) and _acts_as_lms(f):
        if 1 < f.taps <= longest_line(source.distribution):
            return DelayLine(source.distribution, f.taps, source.power)
    elif isinstance(source, AR) and type(f) is LMS and not source.is_complex:
        pole, *others = source.feedback
        if not any(others) and is_quick(pole, f.taps):
            return AutoregressiveLine("gaussian", f.taps, source.power, float(pole))
    return None


def may_be_exact(f: Filter, scenario: Scenario) -> bool:
    """A quick test of the input, to spare the cost of an analysis that would be approximate."""
    return is_independent(f, scenario) or exact_line(f, scenario) is not None


def _acts_as_lms(f: Filter) -> bool:
    """On white input, Newton's method is LMS unless it was told that the input is coloured."""
    if isinstance(f, LMSNewton) and f.covariance is not None:
        assumed = np.asarray(f.covariance)
        return np.array_equal(assumed, assumed[0, 0] * np.eye(f.taps))
    return type(f) in (LMS, LMSNewton)


def analyse(
    f: Filter, scenario: Scenario, *, independence: bool = False, first_order: bool = False
) -> Analysis:
    """The theory of the whole scenario, with its plant and noise."""
    check_covered(f, scenario, "adaptlab.learning_curve")
    if scenario.jumps:
        raise NoTheory("there is no formula for a plant that jumps")
    analysis = dynamics(f, scenario, independence=independence, first_order=first_order)
    if scenario.identifies(f.taps):
        return analysis
    return replace(analysis, assumptions=(*analysis.assumptions, _RESIDUAL))
