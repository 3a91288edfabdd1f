"""Learning curves from theory."""

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.filters import LMS, Filter, LMSNewton
from adaptlab.results import Estimate, LearningCurve
from adaptlab.scenarios import Scenario
from adaptlab.theory.analysis import Analysis, analyse, may_be_exact
from adaptlab.theory.errors import NoTheory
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
    to 7 taps, and for LMS on Gaussian AR(1) input with up to 2 or 3. Elsewhere the standard
    approximation is used: `exact` is then false, and the verdict names it.

    Parameters
    ----------
    f : Filter
        LMS, LMSNewton, NLMS or RLS. Others raise `NoTheory`.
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
    analysis = analyse(f, scenario, independence=independence, first_order=first_order)
    return _curve(f, scenario, steps, analysis, weights)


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
    if type(f) not in (LMS, LMSNewton) or f.taps > _QUICK_TAPS or not scenario.identifies(f.taps):
        return None
    try:
        if may_be_exact(f, scenario):
            analysis = analyse(f, scenario)
            if analysis.exact and analysis.moments.seconds(steps) <= within:
                return _curve(f, scenario, steps, analysis, weights)
    except NoTheory:
        pass
    return None


def _curve(
    f: Filter, scenario: Scenario, steps: int, analysis: Analysis, weights: ArrayLike | None
) -> LearningCurve:
    floor = Estimate(scenario.minimum_mse(f.taps), 0.0, "the Wiener filter's", exact=True)
    optimum, drift = scenario.wiener(f.taps), scenario.drift_covariance(f.taps)
    start = np.zeros(f.taps) if weights is None else checks.constant("weights", weights)
    if len(start) != f.taps:
        raise ValueError(f"{type(f).__name__} has {f.taps} weights, not {len(start)}")
    logs = analysis.moments.log_curves(analysis.step(f), optimum - start, floor.value, drift, steps)
    energy = np.vdot(optimum, optimum).real + np.trace(drift).real * np.arange(steps)
    if analysis.exact:
        verdict = f"This mean is {analysis.method}. Single runs may stay far below it."
    else:
        verdict = (
            f"Approximate: {analysis.method}. "
            "Check it against the sampled estimate from adaptlab.learning_curve."
        )
    logs = np.vstack([logs, log_power(energy)])
    return LearningCurve.derived(str(f), logs, floor, exact=analysis.exact, verdict=verdict)
