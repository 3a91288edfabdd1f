"""The ways to predict a signal, and the choice among them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.level import power
from adaptlab.filters import Filter
from adaptlab.jobs import selection
from adaptlab.jobs.common import fill_delay_line, most_active
from adaptlab.jobs.predict import gaps, seasons, smoothing
from adaptlab.jobs.predict.smoothing import ROUNDING, Smoothing
from adaptlab.jobs.request import Request, affordable

LONGEST = 256
TRIAL_SAMPLES = 20_000
HISTORY_VALUES = 1 << 21
EVIDENCE = 6
"""The fall in Akaike's criterion, odds of 20 to 1, that a season or a logarithm must give."""
FILTER_EVIDENCE = 18
"""More, since a level that wanders often seems to return to its mean (Dickey and Fuller)."""
TOLERANCE = 0.01
"""A smaller share of the error is not worth a more elaborate method."""
SHORTEST_TRIAL = 150
"""Fewer samples cannot tell filters apart, so the criterion alone chooses."""


@dataclass(frozen=True)
class Method:
    """Smoothing, plus an adaptive filter's prediction of what that misses."""

    smoothing: Smoothing
    log: tuple[float, float] | None = None
    """The signal's zero and a small unit, if it is the logarithm that is predicted."""
    filter: Filter | None = None
    scale: float = 1.0
    """The spread of what the smoothing misses. The filter sees unit variance."""

    @classmethod
    def mean(cls, known: int) -> "Method":
        return cls(Smoothing(np.zeros(4), np.zeros(1), known, parameters=1))

    @classmethod
    def repeat(cls, season: int) -> "Method":
        return cls(Smoothing(np.eye(4)[2 if season > 1 else 0], np.zeros(season)))

    def __str__(self) -> str:
        if self.filter and not (self.smoothing.season or self.smoothing.steps.any()):
            return str(self.filter)
        rest = f", and {self.filter} on the rest" if self.filter else ""
        return f"{self.smoothing}{rest}" + ", in logarithms" * bool(self.log)

    @property
    def taps(self) -> int:
        return self.filter.taps if self.filter else 0

    @property
    def optimism(self) -> float:
        """Akaike's final prediction error, over the error on the samples that were fitted."""
        known, size = self.smoothing.known, self.smoothing.parameters
        return (known + size) / max(known - size, 1)

    def forward(self, x: Array) -> Array:
        """The inverse hyperbolic sine is the logarithm, but survives a later sample below zero."""
        return np.arcsinh((x - self.log[0]) / self.log[1]) if self.log else x

    def back(self, z: Array) -> Array:
        return np.sinh(z.clip(-200, 200)) * self.log[1] + self.log[0] if self.log else z

    def jacobian(self, x: Array) -> float:
        """What makes the logarithm of a mean squared error comparable with the signal's own."""
        return 2 * float(np.log(x[~np.isnan(x)] - self.log[0]).mean()) if self.log else 0.0

    def started(self, x: Array) -> "Method":
        return replace(self, smoothing=self.smoothing.started(self.forward(x)))

    def rest(self, x: Array, ahead: int) -> tuple[Array, Array]:
        """The smoothing's predictions, and what they miss."""
        predicted = self.smoothing.run(z := self.forward(x), ahead)[0]
        return predicted, (z - predicted[: len(x)]) / self.scale

    def predict(self, x: Array, ahead: int) -> tuple[Array, Array]:
        """Each sample and `ahead` more, from those `ahead` earlier, and the last weights."""
        predicted, rest = self.rest(x, ahead)
        if self.filter is None:
            return self.back(predicted), np.zeros(0, x.dtype)
        rest, weights = _filter_predictions(
            self.filter, gaps.filled(rest, self.smoothing.known), ahead
        )
        return self.back(predicted + self.scale * rest), weights


def choose(
    request: Request, x: Array, zero: complex, ahead: int, season: int | None, samples: int
) -> Method:
    """From `x`, the known part of so many `samples`. A `season` of None is looked for."""
    length = max(TRIAL_SAMPLES, 10 * (request.taps or 0), 8 * (season or 0)) + ahead
    trial = x[most_active(np.nan_to_num(x), length)] if len(x) > length else x

    def losses(method: Method) -> Array:
        error = trial - method.predict(trial, ahead)[0][: len(trial)]
        error = error[~np.isnan(error)]
        return block_losses(error[len(error) // 2 :], ahead)

    winner = (
        _smoothed(trial, zero, season) if request.is_free or season else Method.mean(len(trial))
    )
    if base := _worth_filtering(winner, trial, season) if request.is_free else winner:
        candidates = _with_filters(base, request, trial, ahead, samples)
        if request.is_free and len(trial) < SHORTEST_TRIAL:
            winner = max(candidates, key=lambda each: each.taps)
        else:
            winner = selection.choose(candidates, losses, TOLERANCE).winner
    return winner if trial is x else winner.started(x)


def block_losses(error: Array, ahead: int) -> Array:
    """Errors less than `ahead` samples apart are alike, so no block is shorter if that can be."""
    blocks = min(max(len(error) // ahead, 2), selection.BLOCKS)
    return selection.block_losses(error, blocks) + ROUNDING


def _smoothed(x: Array, zero: complex, season: int | None) -> Method:
    """With the season that fits best and then, if the swings follow the level, in logarithms."""
    fits = [
        smoothing.fit(x, each) for each in ([0, *seasons.likely(x)] if season is None else [season])
    ]
    score, fitted = min(fits, key=lambda fit: fit[0] + EVIDENCE * bool(fit[1].season))
    seen = x[~np.isnan(x)]
    if x.dtype.kind == "f" and seen.min() > zero.real:
        view = Method(fitted, log=(zero.real, (seen.min() - zero.real) / 100))
        log_score, log_fitted = smoothing.fit(view.forward(x), fitted.season)
        if log_score + len(seen) * view.jacobian(x) + EVIDENCE < score:
            return replace(view, smoothing=log_fitted)
    return Method(fitted)


def _worth_filtering(smoothed: Method, x: Array, season: int | None) -> Method | None:
    """What a filter adds most to, by the criterion: the smoothing, a fixed season, or the mean."""
    if (reach := min((len(x) - 1) // 5, LONGEST)) < 2:
        return None
    fixed = replace(smoothed, smoothing=replace(smoothed.smoothing, steps=np.zeros(4)))
    bases = (
        [smoothed] + [fixed] * bool(fixed.smoothing.season) + [Method.mean(len(x))] * (not season)
    )
    scores: dict[Method | None, float] = {}
    for base in bases:
        rest = gaps.filled(base.rest(x, 1)[1], len(x))
        price = math.log(base.optimism) + base.jacobian(x[reach:])
        scores.setdefault(None, price + math.log(power(rest[reach:]) + ROUNDING))
        scores[base] = (
            price + _lags(rest, 1, reach).score + max(FILTER_EVIDENCE / (len(x) - reach), TOLERANCE)
        )
    return min(scores, key=scores.__getitem__)


def _with_filters(
    base: Method, request: Request, x: Array, ahead: int, samples: int
) -> list[Method]:
    """Of the length that the criterion proposes, and shorter, since those track faster."""
    rest = gaps.filled(base.rest(x, ahead)[1], len(x))
    base, lengths = replace(base, scale=max(power(rest), ROUNDING) ** 0.5), [request.taps or 1]
    if not request.taps and (reach := min((len(x) - ahead) // 5, LONGEST)) >= 2:
        taps = _lags(rest / base.scale, ahead, reach).stop
        lengths = [min(taps, 8), min(taps, 32), taps]
    return [
        replace(base, filter=each)
        for taps in dict.fromkeys(lengths)
        for each in request.candidates(affordable(taps, samples), taps, 1, samples)
    ]


def _lags(x: Array, ahead: int, reach: int) -> least_squares.Lags:
    return least_squares.best_lags(x[:-ahead, None], x[ahead:], reach, 2.0, trim_start=False)


def _filter_predictions(chosen: Filter, x: Array, ahead: int) -> tuple[Array, Array]:
    """Predictions for `ahead` samples past the end too, and the last weights.

    The filter's own output at sample n uses weights that have seen sample n − 1. Further than one
    step ahead that would be a look at the future, so the weights of the time are applied instead.
    """
    stream, taps = chosen.stream(), chosen.taps
    predicted = np.zeros(len(x) + ahead, x.dtype)
    fill_delay_line(stream, x[: taps - 1])
    regressors = sliding_window_view(x, taps)[:, ::-1]
    chunk = max(1, HISTORY_VALUES // taps)
    for start in range(ahead + taps - 1, len(x), chunk):
        stop = min(start + chunk, len(x))
        result = stream.process(x[start - ahead : stop - ahead], x[start:stop], history=ahead > 1)
        if result.history is None:
            predicted[start:stop] = result.output
            predicted[stop] = result.weights @ regressors[stop - taps]
        else:
            rows = regressors[start - taps + 1 : stop - taps + 1]
            predicted[start + ahead : stop + ahead] = np.einsum("nk,nk->n", result.history, rows)
    return predicted, stream.weights
