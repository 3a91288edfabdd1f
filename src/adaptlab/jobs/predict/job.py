"""The steps of `predict`, its intervals and its verdict."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import power, spread
from adaptlab.filters import Filter
from adaptlab.jobs import choosing, selection
from adaptlab.jobs.choosing import Request
from adaptlab.jobs.predict import enhancer, methods, seasons
from adaptlab.jobs.predict.methods import Method
from adaptlab.jobs.predict.result import Prediction

ENHANCER_DELAY = 32
RECENT_ERRORS = 200
"""Independent errors enough to know an interval's width within 5%, and few enough to be current."""
EXACT_HORIZONS = 16
"""Further ahead, horizons within a sixteenth of each other share a run, which bounds the time."""
RERUN_SAMPLES = 4000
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

    Adaptive filters compete with simple methods, such as repeating the last season, on the first
    half of the signal. The second half is scored, and no prediction there depends on a later sample
    than it may, not even through the weights.

    Parameters
    ----------
    signal : array of shape (n,)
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
    IEEE 63, 1975, for the line enhancer.
    """
    request = Request(filter, taps, step, forgetting)
    rate = None if rate is None else checks.number("rate", rate, above=0)
    values = choosing.signal("signal", signal, (1,), least=4)
    samples, half = len(values), len(values) // 2
    if ahead is None:
        ahead = int(np.clip(samples // 100, 1, ENHANCER_DELAY)) if enhance else 1
    ahead = checks.count("ahead", ahead)
    if (needed := 2 * (ahead + (request.taps or 1))) > samples:
        wanted = f"{request.taps or 1} taps, {ahead} ahead,"
        raise ValueError(f"{wanted} need at least {needed} samples, not {samples}")

    seen = values if enhance else values[:half]
    mean = seen.mean()
    scale = float(spread(seen if (seen != seen[0]).any() else values))
    x = (values - mean) / scale
    season = _checked_season(season, request, enhance, samples, ahead)
    lower = upper = None
    if enhance:
        chosen = enhancer.choose(request, x, ahead)
        method, (extended, weights) = Method(filter=chosen), enhancer.enhance(chosen, x, ahead)
        forecast = mean + scale * extended[samples:]
    else:
        outcome = methods.predict(request, x, ahead, season)
        method, extended, weights = outcome.method, outcome.predicted, outcome.weights
        season = outcome.season
        forecast, margin = _forecast(method, x, extended)
        forecast, margin = (
            mean + scale * forecast,
            scale * margin * (1 + 1j if x.dtype.kind == "c" else 1),
        )
        lower, upper = forecast - margin, forecast + margin

    error = x - extended[:samples]
    simple = {LAST_SEASON: Method(season)} if season else {}
    simple |= {LAST: Method(1), CONSTANT: Method()}
    rivals = {
        name: (x - each.predict(x, ahead)[0][:samples])[half:] for name, each in simple.items()
    }
    beats_baselines, verdict = _verdict(error[half:], rivals, ahead, enhance)
    mses = {name: power(errors) * scale * scale for name, errors in rivals.items()}
    return Prediction(
        predicted=mean + scale * extended[:samples],
        error=scale * error,
        forecast=forecast,
        lower=lower,
        upper=upper,
        method=str(method),
        filter=method.filter,
        weights=weights,
        season=season or None,
        mean=mean.item(),
        ahead=ahead,
        enhance=enhance,
        mse=power(error[half:]) * scale * scale,
        same_as_last_mse=mses[LAST],
        seasonal_mse=mses.get(LAST_SEASON),
        constant_mse=mses[CONSTANT],
        samples=samples,
        scored=samples - half,
        rate=rate,
        beats_baselines=beats_baselines,
        verdict=verdict,
    )


def _checked_season(
    season: int | None, request: Request, enhance: bool, samples: int, ahead: int
) -> int | None:
    """None if it is to be looked for."""
    if season is None:
        return 0 if enhance or request != Request() else None
    if checks.count("season", season, least=0) == 0:
        return 0
    if enhance:
        raise ValueError("the line enhancer has no season to set")
    needed = 2 * seasons.first_known(checks.count("season", season, least=2), ahead) + 2
    if samples < needed:
        raise ValueError(f"a season of {season} needs at least {needed} samples, not {samples}")
    return int(season)


def _forecast(method: Method, x: Array, extended: Array) -> tuple[Array, Array]:
    """The samples after the end, and half the width of a 95% interval for each.

    Near samples are foreseen better than far ones, so the method is run again for nearer horizons.
    """
    horizon = len(extended) - len(x)
    forecast, margin = extended[len(x) :].copy(), np.full(horizon, _margin(x, extended))
    while horizon := horizon - 1 - horizon // EXACT_HORIZONS:
        x = x[-max(RERUN_SAMPLES, 20 * (method.size + horizon)) :]
        extended = method.predict(x, horizon)[0]
        if (nearer := _margin(x, extended)) < margin[0]:
            forecast[:horizon], margin[:horizon] = extended[len(x) :], nearer
    return forecast, margin


def _margin(x: Array, extended: Array) -> float:
    """Errors that overlap in time are alike, so only one in each horizon counts as independent."""
    horizon = len(extended) - len(x)
    errors = (x - extended[: len(x)])[len(x) // 2 :][-RECENT_ERRORS * horizon :]
    return float(stdtrit(max(len(errors) / horizon, 2), 0.975)) * math.sqrt(power(errors))


def _verdict(error: Array, rivals: dict[str, Array], ahead: int, enhance: bool) -> tuple[bool, str]:
    """Against the best of the simple methods, on the scored samples."""
    name = CONSTANT if enhance else min(rivals, key=lambda name: power(rivals[name]))
    gain = selection.gain(*(methods.block_losses(each, ahead) for each in (error, rivals[name])))
    is_clear = gain.at_least > 0
    if enhance and is_clear:
        return (
            True,
            f"Predictable lines hold {1 - 10 ** (-gain.db / 10):.1%} of the signal's variance.",
        )
    if enhance:
        return False, "No lines were found: next to nothing is predictable over this delay."
    if is_clear:
        return True, f"It beats the best simple method, {name}, by {gain}."
    if gain.db > 0.1:
        return False, f"It leads {name} by {gain}, which may be chance."
    if gain.db > -0.1:
        return False, f"It is no better than {name}, and no worse."
    return False, f"It does not beat {name} ({gain}), so use that."
