"""Learning curves from theory."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import LMS, Filter
from adaptlab.results import Estimate, LearningCurve
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import in_scenario
from adaptlab.theory.analysis import (
    Analysis,
    LawAnalysis,
    analyse,
    check_covered,
    is_lms,
    may_be_exact,
)
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.one_sided import qualified
from adaptlab.theory.recursion import log_power

_QUICK_TAPS = 1024  # Beyond it, just finding the input's eigenvectors takes seconds.


def learning_curve(
    f: Filter,
    scenario: Scenario,
    steps: int = 1000,
    *,
    weights: ArrayLike | None = None,
    independence: bool = False,
    first_order: bool = False,
) -> LearningCurve:
    """The true mean-square error against time, without running the filter.

    It is exact for LMS and LMS/Newton on independent regressors and on a white delay line of up
    to 7 taps, and for LMS on Gaussian AR(1) input with up to 2 or 3. Elsewhere it is
    approximate: `exact` is then false, and the verdict names what was assumed.

    Parameters
    ----------
    f : Filter
        Any law that changes only the `gain` or `influence` of LMS or NLMS, yours included;
        LMSNewton; AffineProjection; or a form of RLS. Others raise `NoTheory`.
    scenario : Scenario
    steps : int
    weights : array_like, optional
        The weights to start from, in place of zeros.
    independence : bool
        Use independence theory even where there is an exact one.
    first_order : bool
        Use Widrow's sum of exponentials.

    Returns
    -------
    LearningCurve

    Examples
    --------
    >>> line = al.Scenario(al.White(1 / 12, "uniform"), plant=np.ones(2) / np.sqrt(2))
    >>> curve = al.theory.learning_curve(al.LMS(2, 8.3), line, steps=100)
    >>> print(curve.exact, round(curve.mse[99], 2))
    True 9073.47
    """
    steps = checks.count("steps", steps, most=checks.MAX_STEPS)
    check_covered(f, scenario, "adaptlab.learning_curve")
    start = _start(f, scenario, weights)
    analysis = analyse(f, scenario, independence=independence, first_order=first_order, start=start)
    if first_order and isinstance(analysis, LawAnalysis):
        raise NoTheory(f"the curve of {f} is not a sum of exponentials")
    return _curve(f, scenario, steps, analysis, start)


def exact_curve(
    f: Filter,
    scenario: Scenario,
    steps: int = 1000,
    *,
    weights: ArrayLike | None = None,
    within: float = 2.0,
) -> LearningCurve | None:
    """The exact curve, if there is one that is quick.

    Parameters
    ----------
    f, scenario, steps, weights
        As for `learning_curve`, but any filter may be given.
    within : float
        Roughly, the seconds that it may take. This is estimated from its size, never timed.

    Returns
    -------
    LearningCurve or None

    Examples
    --------
    >>> print(al.theory.exact_curve(al.LMS(16, 0.01), al.Scenario(al.White(), [1.0])))
    None
    """
    steps = checks.count("steps", steps, most=checks.MAX_STEPS)
    if not is_lms(f) or f.taps > _QUICK_TAPS or not scenario.identifies(f.taps):
        return None
    try:
        if may_be_exact(f, scenario):
            analysis = analyse(f, scenario)
            assert isinstance(analysis, Analysis)
            if analysis.exact and analysis.moments.seconds(steps) <= within:
                return _curve(f, scenario, steps, analysis, _start(f, scenario, weights))
    except NoTheory:
        pass
    return None


def _start(f: Filter, scenario: Scenario, weights: ArrayLike | None) -> Array:
    if weights is None and isinstance(f, LMS):
        weights = in_scenario(f, scenario).start().get("weights")
    start = np.zeros(f.taps) if weights is None else checks.constant("weights", weights)
    if len(start) != f.taps:
        raise ValueError(f"{type(f).__name__} has {f.taps} weights, not {len(start)}")
    return start


def _curve(
    f: Filter, scenario: Scenario, steps: int, analysis: Analysis | LawAnalysis, start: Array
) -> LearningCurve:
    floor = Estimate(scenario.minimum_mse(f.taps), 0.0, "the Wiener filter's", exact=True)
    optimum, drift = scenario.wiener(f.taps), scenario.drift_covariance(f.taps)
    if isinstance(analysis, LawAnalysis):
        recursion = analysis.at(f.parameters()["step"])
        logs = recursion.log_curves(optimum, optimum - start, drift, steps)
    else:
        step = analysis.step(f)
        logs = analysis.moments.log_curves(step, optimum - start, floor.value, drift, steps)
    energy = np.vdot(optimum, optimum).real + np.trace(drift).real * np.arange(steps)
    bound, method = qualified(f, scenario, analysis, float(np.exp(min(logs[0].max(), 700))))
    if analysis.exact:
        verdict = f"This mean is {method}. Single runs may stay far below it."
    else:
        verdict = (
            f"Approximate: {method}. "
            "Check it against the sampled estimate from adaptlab.learning_curve."
        )
    logs = np.vstack([logs, log_power(energy)])
    curve = LearningCurve.derived(str(f), logs, floor, exact=analysis.exact, verdict=verdict)
    return replace(curve, lower_estimate=bound == "lower")
