"""Seasons: their length, and the prediction of a sample from the same time in earlier ones."""

import math

import numpy as np
import scipy.signal

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.jobs import selection

LEAST_CORRELATION = 0.3
"""Between one season and the next. With less, even their average explains little."""
DEVIATIONS = 3.5
"""Of Fisher's z. Noise gets there at one lag in 4000."""
PERSISTENCE = 2 / 3
"""The share of the correlation which must be left two seasons apart."""


def average(x: Array, season: int, forgetting: float, ahead: int) -> Array:
    """For each sample and `ahead` more, the mean of those whole seasons earlier that are known.

    Each season counts `forgetting` times as much as the next, so 0 repeats the last one.
    """
    lag, length = first_known(season, ahead), len(x) + ahead
    table = np.concatenate([x, np.zeros(-len(x) % season)]).reshape(-1, season)
    if forgetting:
        sums = scipy.signal.lfilter([1], [1, -forgetting], table, axis=0)
        table = sums / scipy.signal.lfilter([1], [1, -forgetting], np.ones((len(table), 1)), axis=0)
    return np.concatenate([np.zeros(lag), table.ravel()])[:length]


def first_known(season: int, ahead: int) -> int:
    """The shortest whole number of seasons, in samples, that is at least `ahead`."""
    return season * math.ceil(ahead / season)


def find(x: Array) -> int:
    """The length of a season that `x` holds at least twice, or 0 if chance can explain it."""
    if len(x) < 8:
        return 0
    # A trend hides a season from the signal's correlation, and noise hides it from its changes'.
    lengths = sorted({*_likely(x), *_likely(np.diff(x, prepend=x[0]))})
    if len(lengths) < 2:
        return lengths[0] if lengths else 0

    def losses(season: int) -> Array:
        errors = (x - average(x, season, forgetting, 1)[:-1] for forgetting in (1, 0))
        late = (error[len(x) // 2 :] for error in errors)
        return min((selection.block_losses(each - each.mean()) for each in late), key=np.mean)

    # A multiple of the season was picked for its luck, so it must win by more than luck gives.
    luck = math.expm1(DEVIATIONS / math.sqrt(len(x) / 2))
    return selection.choose(lengths, losses, tolerance=luck).winner


def _likely(x: Array) -> list[int]:
    """The lag of the highest peak in the correlation, and the peaks of which it is a multiple."""
    x, lags = x - x.mean(), np.arange(3 * len(x) // 4)
    products = least_squares.correlate(np.concatenate([x, np.zeros(lags[-1])]), x).real
    energy = np.concatenate([[0], np.cumsum(abs(x) ** 2)])
    overlap = energy[len(x) - lags] + energy[-1] - energy[lags]
    correlation = 2 * products / (overlap + np.finfo(float).tiny)
    # Bartlett: neighbours that are alike count as fewer samples.
    independent = (len(x) - lags) / np.maximum(2 * np.cumsum(correlation**2)[lags // 2] - 1, 1)
    by_chance = np.maximum(np.tanh(DEVIATIONS / np.sqrt(independent)), LEAST_CORRELATION)
    # A smooth signal is like itself at any lag, so a peak must also stand out from its valleys.
    peaks = scipy.signal.find_peaks(correlation, by_chance, prominence=LEAST_CORRELATION)[0]
    peaks = peaks[peaks <= len(x) // 2]
    # A cycle that drifts out of step, as a resonance does, is a filter's work.
    fades = np.r_[correlation, np.ones(len(x))][2 * peaks] < PERSISTENCE * correlation[peaks]
    if not len(peaks := peaks[~fades]):
        return []
    highest = peaks[correlation[peaks].argmax()]
    return [int(lag) for lag in peaks if highest % lag == 0]
