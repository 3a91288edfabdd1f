"""The ways to predict a signal of zero mean, and the choice among them."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.level import power
from adaptlab.filters import Filter
from adaptlab.jobs import choosing, selection
from adaptlab.jobs.choosing import Request
from adaptlab.jobs.predict import seasons

LONGEST = 256
TRIAL_SAMPLES = 20_000
HISTORY_VALUES = 1 << 21
SEASONAL_FORGETTING = (1.0, 0.7, 0.0)
"""All seasons alike, about the last three, or the last alone."""
SHORT = 2000
"""Up to this many samples, running every candidate to the end costs next to nothing."""
CHOICES = 5
WANDERS = 26
"""Sargan and Bhargava's statistic stays below about this for 95% of random walks."""
TOLERANCE = 0.01
"""A smaller share of the error is not worth a more elaborate method."""
ROUNDING = 1e-20


@dataclass(frozen=True)
class Method:
    """A baseline, plus an adaptive filter's prediction of what the baseline misses.

    The baseline averages earlier seasons. With no season it is zero, and with a season of one
    sample it is "same as last".
    """

    season: int = 0
    forgetting: float = 0.0
    filter: Filter | None = None
    drift: complex = 0.0
    """The mean of what the baseline misses, for each sample that it looks ahead."""
    scale: float = 1.0
    """The spread of what the baseline misses. The filter sees unit variance."""

    def __str__(self) -> str:
        if self.season < 2:
            baseline = '"same as last"' if self.season else "the mean"
        else:
            which = {0.0: "the last season", 1.0: "the average season"}
            baseline = which.get(self.forgetting, "recent seasons") + f" of {self.season} samples"
        if self.filter and self.season:
            return f"{baseline}, and {self.filter} on the rest"
        return str(self.filter or baseline + ", with its trend" * bool(self.drift))

    @property
    def size(self) -> int:
        return self.season + (self.filter.taps if self.filter else 0)

    def baseline(self, x: Array, ahead: int) -> tuple[Array, int]:
        """For each sample and `ahead` more, and the first sample that it knows anything of."""
        if not self.season:
            return np.zeros(len(x) + ahead, x.dtype), 0
        first = seasons.first_known(self.season, ahead)
        return seasons.average(x, self.season, self.forgetting, ahead) + first * self.drift, first

    def predict(self, x: Array, ahead: int) -> tuple[Array, Array]:
        """Each sample and `ahead` more, from those `ahead` earlier, and the last weights."""
        predicted, first = self.baseline(x, ahead)
        if self.filter is None:
            return predicted, np.zeros(0, x.dtype)
        rest, weights = _foreseen(
            self.filter, (x - predicted[: len(x)])[first:] / self.scale, ahead
        )
        predicted[first:] += self.scale * rest
        return predicted, weights


@dataclass(frozen=True)
class Outcome:
    method: Method
    """The last that was chosen, which made the predictions past the signal's end."""
    predicted: Array
    weights: Array
    season: int


def predict(request: Request, x: Array, ahead: int, season: int | None) -> Outcome:
    """Choose a method by its errors as it learns the first half of `x`, and run it.

    Half of a short signal is slim evidence, so there the choice is made again as more is known.
    A `season` of None is looked for, and 0 is none.
    """
    half = len(x) // 2
    if len(x) > SHORT:
        length = max(TRIAL_SAMPLES, 10 * (request.taps or 0), 8 * (season or 0)) + ahead
        trial = x[choosing.liveliest(x[:half], length)]
        season = seasons.find(trial) if season is None else season
        winner = _best(_candidates(request, trial, ahead, season, len(x)), trial, ahead)
        return Outcome(winner, *winner.predict(x, ahead), season)

    run = cache(lambda method: method.predict(x, ahead))

    def losses(method: Method, scored: slice) -> Array:
        return block_losses(x[scored] - run(method)[0][scored], ahead)

    predicted = np.empty(len(x) + ahead, x.dtype)
    methods: list[Method] = []
    for known in np.linspace(half, len(x), CHOICES, dtype=int).tolist():
        found = seasons.find(x[:known]) if season is None else 0
        season = found or season
        if found or not methods:
            fresh = _candidates(request, x[:known], ahead, season or 0, len(x))
            methods = list(dict.fromkeys(methods[:1] + fresh))
        scored = slice(max(half // 2, season or 0), known)
        winner = selection.choose(methods, partial(losses, scored=scored), TOLERANCE).winner
        methods.insert(0, methods.pop(methods.index(winner)))  # It stays until clearly beaten.
        start = 0 if known == half else min(known + ahead - 1, len(x))
        predicted[start:] = run(winner)[0][start:]
    return Outcome(winner, predicted, run(winner)[1], season or 0)


def block_losses(error: Array, ahead: int) -> Array:
    """Errors less than `ahead` samples apart are alike, so no block is shorter if that can be."""
    blocks = min(max(len(error) // ahead, 2), selection.BLOCKS)
    return selection.block_losses(error, blocks) + ROUNDING


def _best(methods: list[Method], trial: Array, ahead: int) -> Method:
    def losses(method: Method) -> Array:
        error = trial - method.predict(trial, ahead)[0][: len(trial)]
        return block_losses(error[len(trial) // 2 :], ahead)

    return selection.choose(methods, losses, TOLERANCE).winner if len(methods) > 1 else methods[0]


def _candidates(request: Request, x: Array, ahead: int, season: int, samples: int) -> list[Method]:
    """In the order of how much each takes for granted, since more must be learned without that."""
    is_free = request == Request()
    seasonal = [Method(season, each) for each in SEASONAL_FORGETTING] if season else []
    if season and len(x) >= 2 * season:
        seasonal.append(Method(season, drift=(x[season:] - x[:-season]).mean() / season))
    bases = [_best(seasonal, x, ahead)] if seasonal else []
    if is_free and len(x) * power(np.diff(x)) < WANDERS * x.var():
        bases.append(Method(1))
    methods: list[Method] = []
    for base in [*bases, Method()]:
        adaptive, is_useful = _with_filters(base, request, x, ahead, samples)
        methods += [base] if is_free and not is_useful else adaptive
    # A baseline that leaves something predictable must be clearly better than learning that.
    baselines = [*seasonal, Method(1), Method()] if is_free else []
    return list(dict.fromkeys(methods + baselines))


def _with_filters(
    base: Method, request: Request, x: Array, ahead: int, samples: int
) -> tuple[list[Method], bool]:
    """The filters to try on what `base` misses, and whether Akaike's criterion finds them useful.

    It also proposes their length. Shorter ones are tried too, since they track faster.
    """
    predicted, first = replace(base, drift=0.0).baseline(x, ahead)
    rest = (x - predicted[: len(x)])[first:]
    if base.season:
        if len(rest) < 2 * (ahead + (request.taps or 2)):
            return [], False
        drift = rest.mean() if base.forgetting == 0 else 0.0
        base = replace(base, drift=drift / first, scale=max(power(rest - drift), ROUNDING) ** 0.5)
        rest = (rest - drift) / base.scale
    reach = min((len(rest) - ahead) // 5, LONGEST)
    lengths, is_useful = [request.taps or 1], False
    if not request.taps and reach >= 2:
        window = least_squares.best_window(
            rest[:-ahead, None], rest[ahead:], reach, 2.0, trim_start=False
        )
        lengths = [min(window.stop, most) for most in (8, 32, LONGEST)]
        if samples <= SHORT:  # Too few errors to tell the lengths apart, so the criterion leads.
            lengths.reverse()
        unaided = power(rest[ahead + reach - 1 :] + base.drift * first / base.scale)
        # Errors that look several steps ahead overlap, which makes chance that much stronger.
        overlap = math.ceil(ahead / max(base.season, 1))
        is_useful = window.score + 3 * overlap / len(rest) < math.log(unaided + ROUNDING)
    return [
        replace(base, filter=each)
        for taps in dict.fromkeys(lengths)
        for each in request.candidates(choosing.affordable(taps, samples), taps, 1, samples)
    ], is_useful


def _foreseen(chosen: Filter, x: Array, ahead: int) -> tuple[Array, Array]:
    """Predictions for `ahead` samples past the end too, and the last weights.

    The filter's own output at sample n uses weights that have seen sample n − 1. Further than one
    step ahead that would be a look at the future, so the weights of the time are applied instead.
    """
    stream, taps = chosen.stream(), chosen.taps
    predicted = np.zeros(len(x) + ahead, x.dtype)
    choosing.fill_delay_line(stream, x[: taps - 1])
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
