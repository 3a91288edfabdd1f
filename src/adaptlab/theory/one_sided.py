"""Finds where an approximation's assumptions are so far broken that it is only a bound."""

import math
from collections.abc import Iterator

import numpy as np
import scipy
from scipy.special import chdtrc

from adaptlab.filters import LMS, Filter
from adaptlab.results.estimate import Bound
from adaptlab.scenarios import Impulsive, Independent, Recorded, Scenario
from adaptlab.theory.analysis import Analysis, LawAnalysis, is_lms, step_of
from adaptlab.theory.any_law import AnyLaw
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.correlation import (
    LAGS,
    reference_autocorrelation,
    renewal_rate,
    residual_autocorrelation,
)
from adaptlab.theory.error_density import kurtosis
from adaptlab.theory.errors import NoTheory

_FAR = 2.0  # The factor, 3 dB, by which a result may be off and not be marked.
# Chances a step. Runs last thousands of steps, and one overshoot that feeds itself ends a run.
_LOUD_STRETCH, _RUNAWAY = 5e-4, 1e-7


def qualified(
    f: Filter, scenario: Scenario, analysis: Analysis | LawAnalysis, excess: float
) -> tuple[Bound, str]:
    """The side to which a result of this excess MSE may be far out, and its method."""
    if analysis.exact or analysis.first_order or not excess < math.inf:
        return None, analysis.method
    found = dict(_broken(f, scenario, analysis, excess))
    if len(found) > 1:
        raise NoTheory(f"theory has no estimate or bound here: {', and '.join(found.values())}")
    for bound, reason in found.items():
        article = "a lower" if bound == "lower" else "an upper"
        return bound, f"{article} estimate, since {reason}; {analysis.method}"
    return None, analysis.method


def _broken(
    f: Filter, scenario: Scenario, analysis: Analysis | LawAnalysis, excess: float
) -> Iterator[tuple[Bound, str]]:
    source, law = scenario.input, analysis.law and analysis.law.reread(f.parameters()["step"])
    if law and not law.law.is_linear and law.runaway(excess) > _RUNAWAY:
        yield "lower", "rare large errors feed on themselves, and runs may diverge"
    if isinstance(source, Independent):
        return
    if _loud_stretch(f, scenario, analysis.coordinates, law) > _LOUD_STRETCH:
        yield "lower", "the input stays loud long enough for bursts at this step"
    if isinstance(source, Impulsive | Recorded) and kurtosis(source) > 3 * _FAR:
        yield "lower", "the input's level varies far more than a Gaussian signal's"
    if f.normalized and law and len(source.recipe().frequencies) * (2 - source.is_complex) > f.taps:
        yield "lower", "the filter is too short to part the tones, whose beats it meets as pauses"
    if not scenario.identifies(f.taps):
        factor = _predicted_noise(f, scenario)
        if factor < 1 / _FAR:
            yield "upper", "the filter predicts a part of the coloured noise"
        elif factor > _FAR:
            yield "lower", "the filter amplifies the coloured noise"


def _loud_stretch(
    f: Filter, scenario: Scenario, coordinates: Coordinates, law: AnyLaw | None
) -> float:
    """The chance of a regressor on which the error grows faster than the input changes."""
    if not scenario.input.recipe().is_linear:
        return 0.0
    kept = max(1 - renewal_rate(scenario, 1), 1e-12)  # The chance that a direction lasts a step.
    overshoot = 1 + kept**-0.5
    if not is_lms(f):
        return law.overshoot(overshoot) if law and law.law.is_linear else 0.0
    gains, parts = step_of(f) * coordinates.gains, 1 + scenario.input.is_complex
    level = 1 + (overshoot - gains.sum()) / gains.max()  # Of the strongest mode.
    return float(chdtrc(parts, parts * max(level, 0)))


def _predicted_noise(f: Filter, scenario: Scenario) -> float:
    """The factor on the misadjustment of a small step, if input and residual are both coloured."""
    residual, lags = residual_autocorrelation(scenario, f.taps), reference_autocorrelation(scenario)
    if not residual[LAGS].real > 1e-12 * scenario.desired_power:
        return 1.0
    if not isinstance(f, LMS):  # The others whiten their update.
        inverse = np.linalg.pinv(scenario.covariance(f.taps), hermitian=True)
        sums = [np.trace(inverse, lag) for lag in range(1 - f.taps, f.taps)]
        lags = scipy.signal.fftconvolve(lags, sums, "same")
    later = np.vdot(lags[LAGS + 1 :], residual[LAGS + 1 :]) / (lags[LAGS] * residual[LAGS])
    return float(1 - 2 * later.real)
