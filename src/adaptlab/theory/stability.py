"""Growth rates and step limits, where they have a formula, and the textbook's bounds."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from adaptlab.filters import LMS, Filter, LMSNewton
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Independent, Scenario, White
from adaptlab.theory import energy
from adaptlab.theory.analysis import (
    INDEPENDENCE,
    Analysis,
    check_scenario,
    coordinates_of,
    dynamics,
    entries_of,
    is_independent,
    is_lms,
    is_rls,
    may_be_exact,
    step_of,
)
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.log_moments import BY_QUADRATURE, Multiplier

_GROWTH, _LIMITS = "adaptlab.growth", "adaptlab.step_limits"


def multiplier(f: Filter, scenario: Scenario) -> Multiplier:
    """The distribution of the factor u by which one noise-free update multiplies |weight error|².

    It is known for one tap, for LMS on independent Gaussian regressors with equal eigenvalues,
    and for LMS/Newton on any independent Gaussian regressors, where the norm is the excess MSE.

    Parameters
    ----------
    f : Filter
    scenario : Scenario

    Returns
    -------
    Multiplier

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> round(al.theory.multiplier(al.LMS(10, 0.16), fresh).tail_index, 3)
    1.509
    """
    _check_gradient(f, scenario, _GROWTH)
    entries = entries_of(scenario)
    if entries is None or not is_independent(f, scenario):
        raise NoTheory("successive regressors are not independent here", _GROWTH)
    coordinates = _exact_dynamics(f, scenario).coordinates
    gains = coordinates.gains
    if f.taps == 1:
        return Multiplier(energy.scalar(entries.name), step_of(f), float(gains[0]))
    flat = len(gains) == f.taps and np.ptp(gains) <= 1e-12 * gains.max()
    if not (
        entries.is_gaussian and flat and (entries.is_complex or np.isrealobj(coordinates.rotation))
    ):
        raise NoTheory("the regressors are not isotropic and Gaussian", _GROWTH)
    return Multiplier(energy.gaussian(f.taps, entries.is_complex), step_of(f), float(gains.mean()))


def _check_gradient(f: Filter, scenario: Scenario, instead: str) -> None:
    check_scenario(f, scenario, instead)
    if not is_lms(f):
        raise NoTheory(f"this is known for LMS and LMSNewton with no leak, not {f}", instead)


def _exact_dynamics(f: Filter, scenario: Scenario) -> Analysis:
    _check_gradient(f, scenario, _GROWTH)
    if may_be_exact(f, scenario):
        analysis = dynamics(f, scenario)
        if analysis.exact:
            return analysis
    raise NoTheory("there is no exact theory for this input", _GROWTH)


def known_growth(f: Filter, scenario: Scenario) -> dict[str, Estimate]:
    """Whichever of "typical", "mean_square" and "tail_index" are known exactly. Perhaps none.

    Parameters
    ----------
    f : Filter
    scenario : Scenario

    Returns
    -------
    dict of Estimate

    Examples
    --------
    >>> list(al.theory.known_growth(al.LMS(3, 0.1), al.Scenario(al.White(), [1.0])))
    ['mean_square']
    """
    known = {}
    with suppress(ValueError):
        analysis = _exact_dynamics(f, scenario)
        known["mean_square"] = analysis.estimate(analysis.moments.rate(analysis.step(f)))
        u = multiplier(f, scenario)
        known["typical"] = Estimate(u.typical, 0.0, u.method, exact=True)
        known["tail_index"] = Estimate(u.tail_index, 0.0, BY_QUADRATURE, exact=True)
    return known


def known_limits(f: Filter, scenario: Scenario) -> dict[str, Estimate]:
    """Whichever of "mean", "averaging", "mean_square" and "almost_sure" have a formula.

    All are exact, but for "mean" on a delay line. The filter's own step is ignored.

    Parameters
    ----------
    f : Filter
    scenario : Scenario

    Returns
    -------
    dict of Estimate

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> round(al.theory.known_limits(al.LMS(10), fresh)["almost_sure"].value, 4)
    0.1799
    """
    known = {}
    with suppress(ValueError):
        known["mean"] = _mean_limit(f, scenario)
        analysis = _exact_dynamics(f, scenario)
        known["mean_square"] = analysis.estimate(analysis.moments.limit())
        u = multiplier(f.replace(step=known["mean_square"].value), scenario)
        known["averaging"] = Estimate(u.limit(2), 0.0, BY_QUADRATURE, exact=True)
        known["almost_sure"] = Estimate(u.limit(0), 0.0, BY_QUADRATURE, exact=True)
    return known


def _mean_limit(f: Filter, scenario: Scenario) -> Estimate:
    _check_gradient(f, scenario, _LIMITS)
    ideal_newton = isinstance(f, LMSNewton) and f.covariance is None
    white = isinstance(scenario.input, White) and scenario.is_direct
    if ideal_newton or (type(f) is LMS and white):
        largest = scenario.reference_power(f.taps)
    else:
        largest = float(coordinates_of(f, scenario).gains.max())
    exact = is_independent(f, scenario)
    method = "exact for independent regressors" if exact else INDEPENDENCE
    return Estimate(2 / largest, 0.0, method, exact)


def mean_square_limit(f: Filter, scenario: Scenario, *, independence: bool = False) -> Estimate:
    """The step above which the mean-square error diverges, by the theory of `learning_curve`.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    independence : bool
        Use independence theory even where there is an exact one.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> round(al.theory.mean_square_limit(al.LMS(2), al.Scenario(al.AR([0.9]), [1.0])).value, 4)
    0.0239
    """
    if is_rls(f):
        raise NoTheory("RLS has no step", _LIMITS)
    analysis = dynamics(f, scenario, independence=independence, instead=_LIMITS)
    limit, recipe = analysis.estimate(analysis.moments.limit()), scenario.input.recipe()
    can_be_loud = recipe.is_linear and (
        not recipe.distribution or recipe.distribution.points is None
    )
    assumed = not (independence or limit.exact or isinstance(scenario.input, Independent))
    if is_lms(f) and assumed and can_be_loud:
        method = f"an upper estimate, since loud stretches of input are left out; {limit.method}"
        return replace(limit, method=method, bound="upper")
    return limit


@dataclass(frozen=True, repr=False, eq=False)
class TextbookBounds(Summary):
    """The bounds on the step that books give. On a delay line, none of them ensures stability.

    Attributes
    ----------
    mean, trace, independence, safe : Estimate
        2 / λ_max, 2 / tr R, independence theory's mean-square limit, and 2 / (3 tr R).

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> al.theory.textbook_bounds(al.LMS(10), fresh).mean.value
    2.0
    """

    mean: Estimate  # 2 / λ_max; for LMS/Newton, 2 / λ_ave
    trace: Estimate  # 2 / tr R
    independence: Estimate  # The mean-square limit of independence theory.
    safe: Estimate  # 2 / (3 tr R)

    def title(self) -> str:
        return "Textbook bounds on the step"

    def rows(self) -> dict[str, str]:
        return {
            "in the mean": str(self.mean),
            "2 / tr R": str(self.trace),
            "in mean square": str(self.independence),
            "2 / (3 tr R)": str(self.safe),
        }


def textbook_bounds(f: Filter, scenario: Scenario) -> TextbookBounds:
    """The usual bounds for LMS or LMS/Newton. The filter's own step is ignored.

    Parameters
    ----------
    f : Filter
    scenario : Scenario

    Returns
    -------
    TextbookBounds

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> al.theory.textbook_bounds(al.LMS(10), fresh).trace.value
    0.2
    """
    _check_gradient(f, scenario, _LIMITS)
    analysis = dynamics(f, scenario, independence=True, instead=_LIMITS)
    trace = float(analysis.coordinates.gains.sum())
    return TextbookBounds(
        mean=_mean_limit(f, scenario),
        trace=Estimate(2 / trace, 0.0, "independent regressors whose energy is constant"),
        independence=analysis.estimate(analysis.moments.limit()),
        safe=Estimate(2 / (3 * trace), 0.0, "enough for independent Gaussian regressors only"),
    )
