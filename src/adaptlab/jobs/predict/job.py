"""The steps of `predict`, and its verdict."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.dsp.level import known_mean, power, size_of
from adaptlab.filters import Filter
from adaptlab.jobs import selection
from adaptlab.jobs.common import checked_signal
from adaptlab.jobs.predict import enhancer, gaps, intervals, methods
from adaptlab.jobs.predict.methods import Method
from adaptlab.jobs.predict.result import Prediction
from adaptlab.jobs.request import Request

ENHANCER_DELAY = 32
SHORT = (2000, 300)
"""Half of a short signal is slim evidence. Below each length the choice is made once more."""
CONSTANT, LAST, LAST_SEASON = "a constant", '"same as last"', '"same as last season"'


def predict(
    signal: ArrayLike,
    *,
    ahead: int | None = None,
    enhance: bool = False,
    season: int | None = None,
    rate: float | None = None,
    filter: Filter | str | None = None,
    taps: int | None = None,
    step: float | None = None,
    forgetting: float | None = None,
) -> Prediction:
    """Predict a signal from its own past, or split its tones from its noise.

    It smooths the level, trend and season, and adds an adaptive filter where that clearly helps.
    The second half of the signal is scored, and no prediction there depends on a later sample than
    it may, not even through the weights.

    Parameters
    ----------
    signal : array of shape (n,)
        NaN marks a gap. Gaps and spikes are passed over.
    ahead : int, optional
        How many samples ahead to predict: 1, if left out. With `enhance`, the delay over which the
        noise is unpredictable: up to 32, if left out.
    enhance : bool
        Split tones from broadband noise. The whole signal then guides the choice.
    season : int, optional
        The length of a season in samples, or 0 for none. Left out, it is looked for, unless the
        filter is fixed.
    rate : float, optional
        Samples a second, for reports.
    filter, taps, step, forgetting : optional
        Any of these fixes that part of the adaptive filter, and rules out methods without one.
        `step` applies to a signal scaled to unit variance.

    Returns
    -------
    Prediction
        The predictions, a forecast with its intervals, and the errors of the simple methods.

    Examples
    --------
    >>> week = np.tile([5, 9, 8, 9, 7, 2, 1], 10) + np.random.default_rng(0).normal(0, 0.1, 70)
    >>> outlook = al.predict(week, ahead=3)
    >>> outlook.season, outlook.forecast.round()
    (7, array([5., 9., 8.]))

    References
    ----------
    B. Widrow et al., "Adaptive noise cancelling: principles and applications", Proceedings of the
    IEEE 63, 1975, for the line enhancer. R. J. Hyndman et al., Forecasting with Exponential
    Smoothing, Springer, 2008.
    """
    request = Request(filter, taps, step, forgetting)
    rate = None if rate is None else checks.number("rate", rate, above=0)
    values = checks.numeric("signal", signal)
    checks.samples("signal", np.where(np.isnan(values), 0, values))
    present = np.flatnonzero(~np.isnan(values))
    seen = checked_signal("signal", values[present], (1,), least=4)
    first = int(present[0])
    values, present = values[first:].astype(seen.dtype), present - first
    samples, half = len(values), int(present[len(seen) // 2])
    if ahead is None:
        ahead = int(np.clip(samples // 100, 1, ENHANCER_DELAY)) if enhance else 1
    ahead = checks.count("ahead", ahead)
    if (needed := 2 * (ahead + (request.taps or 1))) > len(seen):
        wanted = f"{request.taps or 1} taps, {ahead} ahead,"
        raise ValueError(f"{wanted} need at least {needed} samples, not {len(seen)}")
    season = _checked_season(season, request, enhance, len(seen), ahead)

    outliers, known = gaps.spikes(values, half), samples if enhance else half
    early = values[present[(present < known) & ~outliers[present]]]
    varying = early if (early != early[0]).any() else seen
    mean, scale = early.mean(), float(size_of(varying - varying.mean()))
    given, simple = (values - mean) / scale, {CONSTANT: Method.mean(known), LAST: Method.repeat(1)}
    if enhance:
        x = gaps.without(given, outliers, samples, 0)
        chosen = enhancer.choose(request, whole := gaps.filled(x, samples), ahead)
        method = replace(simple[CONSTANT], filter=chosen)
        predicted, weights = enhancer.enhance(chosen, whole, ahead)
    else:
        predicted = np.empty(samples + ahead, given.dtype)
        for known in np.linspace(half, samples, 1 + sum(samples <= n for n in SHORT), dtype=int):
            x = gaps.without(given, outliers, known, season)
            method = methods.choose(request, x[:known], -mean / scale, ahead, season, samples)
            latest, weights = method.predict(x, ahead)
            start = 0 if known == half else min(known + ahead - 1, samples)
            predicted[start:] = latest[start:]

    if season := season or method.smoothing.season:
        simple = {LAST_SEASON: Method.repeat(season)} | simple
    scored = half + np.flatnonzero(~np.isnan(x)[half:])
    error = x[scored] - predicted[scored]
    baselines = {
        name: (x - each.predict(x, ahead)[0][:samples])[scored] for name, each in simple.items()
    }
    # A whole number of seasons ahead the two repeats tie, and rounding must not decide.
    best = (
        CONSTANT if enhance else min(baselines, key=lambda name: np.float32(power(baselines[name])))
    )
    gain = selection.gain(*(methods.block_losses(each, ahead) for each in (error, baselines[best])))
    name, verdict, lower, upper = str(method), _verdict(gain, best, enhance), None, None
    if enhance:
        forecast = mean + scale * predicted[samples:]
    else:
        if _has_lost(gain) and request.is_free:
            if method.optimism * power(x[scored] - latest[scored]) > power(baselines[best]):
                method, name, verdict = simple[best], best, f"{verdict} So that makes the forecast."
                latest, weights = method.predict(x, ahead)
            else:
                verdict += " The last choice of method does better, and makes the forecast."
        forecast, lower, upper = mean + scale * intervals.forecast(method, x, latest)
    mses = {name: power(errors) * scale * scale for name, errors in baselines.items()}
    return Prediction(
        predicted=mean + scale * np.concatenate([np.zeros(first), predicted[:samples]]),
        error=scale * np.concatenate([np.full(first, np.nan), given - predicted[:samples]]),
        forecast=forecast,
        lower=lower,
        upper=upper,
        method=name,
        filter=method.filter,
        weights=weights,
        season=season or None,
        mean=(mean + scale * known_mean(x[:known])).item(),
        ahead=ahead,
        enhance=enhance,
        mse=power(error) * scale * scale,
        same_as_last_mse=mses[LAST],
        seasonal_mse=mses.get(LAST_SEASON),
        constant_mse=mses[CONSTANT],
        samples=first + samples,
        scored=len(scored),
        rate=rate,
        beats_baselines=gain.at_least > 0,
        verdict=verdict,
        spikes=tuple((first + np.flatnonzero(outliers & np.isnan(x))).tolist()),
    )


def _checked_season(
    season: int | None, request: Request, enhance: bool, samples: int, ahead: int
) -> int | None:
    """None if it is to be looked for."""
    if season is None:
        return 0 if enhance or not request.is_free else None
    if checks.count("season", season, least=0) == 0:
        return 0
    if enhance:
        raise ValueError("the line enhancer has no season to set")
    needed = 2 * checks.count("season", season, least=2) * math.ceil(ahead / season) + 2
    if samples < needed:
        raise ValueError(f"a season of {season} needs at least {needed} samples, not {samples}")
    return int(season)


def _has_lost(gain: selection.Gain) -> bool:
    """Whether the upper end of the gain's interval lies below zero."""
    return gain.db < -0.1 and 2 * gain.db - gain.at_least < 0


def _verdict(gain: selection.Gain, rival: str, enhance: bool) -> str:
    """Against the best of the simple methods, on the scored samples."""
    if enhance and gain.at_least > 0:
        return f"Predictable lines hold {1 - 10 ** (-gain.db / 10):.1%} of the signal's variance."
    if enhance:
        return "No lines were found: next to nothing is predictable over this delay."
    if gain.at_least > 0:
        return f"It beats the best simple method, {rival}, by {gain}."
    if abs(gain.db) < 0.1:
        return f"It is no better than {rival}, and no worse."
    if _has_lost(gain):
        return f"It did clearly worse than {rival} ({gain})."
    return f"Its gain over {rival} is {gain}, which may be chance."
