"""Chooses the theory for a filter and a scenario, and says what it assumes."""

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import (
    LMS,
    NLMS,
    QRRLS,
    RLS,
    AffineProjection,
    FastRLS,
    Filter,
    LatticeRLS,
    LMSNewton,
)
from adaptlab.filters.least_squares import LeastSquares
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
from adaptlab.scenarios.pairing import check_pair, in_scenario
from adaptlab.theory.any_law import AnyLaw
from adaptlab.theory.autoregressive import AutoregressiveLine, is_quick
from adaptlab.theory.coordinates import Coordinates, is_diagonal
from adaptlab.theory.correlation import renewal_rate
from adaptlab.theory.delay_line import DelayLine, longest_line
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.independent import FirstOrder, independent_moments
from adaptlab.theory.law import check_law
from adaptlab.theory.law_recursion import LawRecursion
from adaptlab.theory.moments import Moments, check_gain
from adaptlab.theory.projection import Projection
from adaptlab.theory.regressors import Regressors
from adaptlab.theory.rls import RLSMoments

INDEPENDENCE = "independence theory, which treats each regressor as independent of the past"
_GAUSSIAN_INDEPENDENCE = f"{INDEPENDENCE}, and as Gaussian"
_FIRST_ORDER = "Widrow's theory, to first order in the step and with independent regressors"
_GAUSSIAN_ERROR = "the excess error is taken to be Gaussian"
_SPREAD = "the width that follows the error is replaced by its mean"
_PROJECTION = (
    "the approximation for affine projection, which replaces X Xᴴ by its mean and so needs a "
    "filter much longer than its order and than the input's correlation"
)
_RLS = (
    "the approximation for RLS, which replaces its correlation matrix by that of many taps of "
    "independent regressors"
)
_RESIDUAL = "whatever the Wiener filter leaves is treated as independent white Gaussian noise"


@dataclass(frozen=True, eq=False)
class Analysis:
    """A recursion of moments, with what had to be assumed to apply it."""

    moments: Moments
    coordinates: Coordinates
    assumptions: tuple[str, ...] = ()
    law: AnyLaw | None = None  # If the moments were read from one.

    @property
    def exact(self) -> bool:
        return not self.assumptions

    @property
    def first_order(self) -> bool:
        return isinstance(self.moments, FirstOrder)

    @property
    def method(self) -> str:
        if self.assumptions:
            return "; ".join(self.assumptions)
        if isinstance(self.moments, DelayLine):
            return "exact, from the closed moment equations of the delay line"
        return "exact for independent regressors"

    def step(self, f: Filter) -> float:
        step = step_of(f)
        if isinstance(f, LMS | LMSNewton):
            check_gain(step * self.coordinates.gains.max())
        return step

    def estimate(self, value: float) -> Estimate:
        return Estimate(float(value), 0.0, self.method, self.exact)


@dataclass(frozen=True, eq=False)
class LawAnalysis:
    """The theory of a law whose errors don't die away as a sum of exponentials."""

    law: AnyLaw
    assumptions: tuple[str, ...]
    first_order: bool

    exact = False

    @property
    def method(self) -> str:
        return "; ".join(self.assumptions)

    @property
    def coordinates(self) -> Coordinates:
        return self.law.coordinates

    def at(self, step: float | None) -> LawRecursion:
        return replace(self.law.at(step), first_order=self.first_order)


def is_rls(f: Filter) -> TypeGuard[LeastSquares]:
    """Whether it is a form of RLS. A subclass may change the rule, so only these types will do."""
    return type(f) in (RLS, QRRLS, LatticeRLS, FastRLS)


def is_lms(f: Filter) -> bool:
    """Whether it is LMS or LMS/Newton, whose theory can be exact."""
    return type(f) in (LMS, LMSNewton) and not f.parameters().get("leak")


def check_scenario(f: Filter, scenario: Scenario, instead: str) -> None:
    check_pair(f, scenario)
    if isinstance(scenario, Generated) or scenario.channels > 1 or scenario.noise_power == np.inf:
        raise NoTheory("formulas need one channel of built-in signals of finite power", instead)


def check_covered(f: Filter, scenario: Scenario, instead: str) -> None:
    check_scenario(f, scenario, instead)
    if f.needs_delay_line and isinstance(scenario.input, Independent):
        raise NoTheory(f"{type(f).__name__} needs a delay line, which this input lacks", instead)
    if f.blind:
        raise NoTheory("of blind filters, only the steady state of CMA has a formula", instead)
    if not (is_lms(f) or is_rls(f) or type(f) is AffineProjection):
        check_law(f, instead)


def entries_of(scenario: Scenario) -> Distribution | None:
    """The distribution of the independent numbers that regressors are made of, if they are."""
    source = scenario.input
    if isinstance(source, White | Independent) and scenario.is_direct:
        return distribution(source.distribution)
    return None


def is_independent(f: Filter, scenario: Scenario) -> bool:
    """Whether each regressor really is independent of the past."""
    return entries_of(scenario) is not None and (
        isinstance(scenario.input, Independent) or f.taps == 1
    )


def _is_cut_short(f: Filter, scenario: Scenario, entries: Distribution) -> bool:
    """Whether the filter sees only part of a vector, into which the rest has been mixed."""
    source = scenario.input
    mixed = isinstance(source, Independent) and source.matrix[: f.taps, f.taps :].any()
    return bool(mixed) and not entries.is_gaussian


def step_of(f: Filter) -> float:
    """The step; for RLS, one minus the forgetting factor."""
    if is_rls(f):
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
    return Coordinates.of(covariance)


def gentle_step(f: Filter, scenario: Scenario) -> float:
    """A step from which to search, whatever the filter's own."""
    return 0.1 * f.safe_step(f.taps * scenario.reference_power(f.taps))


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
    analysis = _theory(f, scenario, independence, first_order)
    if isinstance(analysis, LawAnalysis):
        raise NoTheory(
            "modes and step limits are known only for an update in proportion to the error and "
            "the step, with no leak",
            instead,
        )
    return analysis


def _theory(
    f: Filter, scenario: Scenario, independence: bool, first_order: bool, start: Array | None = None
) -> Analysis | LawAnalysis:
    coordinates = coordinates_of(f, scenario)
    if isinstance(f, AffineProjection):
        if f.order > 1:
            return _of_projection(f, scenario, coordinates)
        f = NLMS(f.taps, f.step, f.regularization)
    if is_rls(f):
        return Analysis(
            RLSMoments(coordinates, in_scenario(f, scenario).delta), coordinates, (_RLS,)
        )
    if isinstance(f, LMS) and not is_lms(f):
        return _of_law(f, scenario, coordinates, first_order, start)
    if first_order:
        return Analysis(FirstOrder(coordinates), coordinates, (_FIRST_ORDER,))
    if not independence and (line := exact_line(f, scenario)):
        return Analysis(line, coordinates)
    entries, assumed = entries_of(scenario), () if is_independent(f, scenario) else (INDEPENDENCE,)
    if entries is None or _is_cut_short(f, scenario, entries):
        entries, assumed = _gaussian(scenario, coordinates), (_GAUSSIAN_INDEPENDENCE,)
    return Analysis(
        independent_moments(coordinates, entries.kurtosis, entries.is_complex), coordinates, assumed
    )


def _gaussian(scenario: Scenario, coordinates: Coordinates) -> Distribution:
    is_complex = scenario.input.is_complex or np.iscomplexobj(coordinates.rotation)
    return distribution("complex" if is_complex else "gaussian")


def _entries_along_axes(
    f: Filter, scenario: Scenario, coordinates: Coordinates
) -> tuple[Distribution, str]:
    """The distribution to give the regressor along each eigenvector, and what that assumes."""
    entries = entries_of(scenario)
    if (
        entries is None
        or _is_cut_short(f, scenario, entries)
        or not is_diagonal(coordinates.rotation)
    ):
        return _gaussian(scenario, coordinates), _GAUSSIAN_INDEPENDENCE
    return entries, INDEPENDENCE


def _of_projection(f: AffineProjection, scenario: Scenario, coordinates: Coordinates) -> Analysis:
    if isinstance(scenario.input, Independent) and len(coordinates.modes()) > 1:
        raise NoTheory("the formula for affine projection needs a delay line, or white input")
    sample = Regressors.of(coordinates, _entries_along_axes(f, scenario, coordinates)[0], False)
    covariance, regularization = scenario.covariance(f.taps), in_scenario(f, scenario).epsilon
    projection = Projection.of(
        covariance, f.order, regularization, sample, renewal_rate(scenario, f.taps)
    )
    return Analysis(projection, coordinates, (_PROJECTION,))


def _of_law(
    f: LMS, scenario: Scenario, coordinates: Coordinates, first_order: bool, start: Array | None
) -> Analysis | LawAnalysis:
    entries, *assumed = _entries_along_axes(f, scenario, coordinates)
    if f.step is None and f.needs_step:
        f = f.replace(step=gentle_step(f, scenario))
    top = float(coordinates.powers_of(scenario.drift_covariance(f.taps)).sum())
    top += 0 if start is None else float(np.linalg.norm(coordinates.into @ start)) ** 2
    theory = AnyLaw.of(in_scenario(f, scenario), scenario, coordinates, entries, top)
    if theory.is_modal:
        modal = theory.modal()
        if first_order:
            rough = FirstOrder(modal.coordinates, modal.noise_gain)
            return Analysis(rough, modal.coordinates, (_FIRST_ORDER,))
        return Analysis(modal, modal.coordinates, tuple(assumed), theory)
    if not theory.law.is_linear:
        assumed.append(_GAUSSIAN_ERROR)
    if theory.law.follows_spread:
        assumed.append(_SPREAD)
    if first_order:
        assumed.append("to first order in the step")
    return LawAnalysis(theory, tuple(assumed), first_order)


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
    f: Filter,
    scenario: Scenario,
    *,
    independence: bool = False,
    first_order: bool = False,
    start: Array | None = None,
) -> Analysis | LawAnalysis:
    """The theory of the whole scenario, with its plant and noise, from these weights."""
    check_covered(f, scenario, "adaptlab.learning_curve")
    if scenario.jumps:
        raise NoTheory("there is no formula for a plant that jumps")
    analysis = _theory(f, scenario, independence, first_order, start)
    if scenario.identifies(f.taps):
        return analysis
    return replace(analysis, assumptions=(*analysis.assumptions, _RESIDUAL))
