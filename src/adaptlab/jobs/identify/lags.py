"""Which lags an impulse response should cover."""

import math

import numpy as np
import scipy.fft

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.level import power

ROWS_PER_WEIGHT = 4
EARLY_MARGIN = 16
SEARCHED_SAMPLES = 1 << 20


def transient_lags(x: Array, y: Array, rest: Array) -> range:
    padded = np.concatenate([rest, x]), np.pad(y, (len(rest), 0))
    return range(least_squares.best_window(*padded, len(rest) + 1, 4.0, trim_start=False).stop)


def strongest_lag(x: Array, y: Array) -> int | None:
    """The lag of the whitened cross-correlation's peak, if chance cannot explain it."""
    x, y = x[:SEARCHED_SAMPLES], y[:SEARCHED_SAMPLES]
    length = scipy.fft.next_fast_len(2 * len(x))
    inputs, output = scipy.fft.fft(x, length, axis=0), scipy.fft.fft(y, length)[:, None]
    cross = output * inputs.conj()
    # The floor keeps empty bands, which hold only the record's edges, from being amplified.
    cross /= abs(cross) + 1e-2 * abs(cross).mean(axis=0) + np.finfo(float).tiny
    lags = np.arange(-(len(x) // 2), len(x) // 2 + 1)
    strength = (abs(scipy.fft.ifft(cross, axis=0)[lags]) ** 2).sum(axis=1)
    return int(lags[strength.argmax()]) if strength.max() > 60 * strength.mean() else None


def choose_lags(x: Array, y: Array, peak: int | None) -> range:
    """By an information criterion, near lag 0 or near the correlation's peak."""
    channels = x.shape[1]
    reach = min(
        len(y) // (ROWS_PER_WEIGHT * channels + 1), least_squares.MAX_DIRECT_SIZE // channels
    )
    if reach < 2:
        return range(1)
    starts = [0, peak - reach // 4] if peak is not None and peak > reach // 2 else [0]
    starts = [start for start in starts if start == 0 or len(y) - start > 3 * reach * channels]
    penalty = 2 * math.log(math.log(len(y)))  # Hannan and Quinn: the least that is consistent.
    windows = {
        start: least_squares.best_window(
            x[: len(x) - start], y[start:], reach, penalty, trim_start=True
        )
        for start in starts
    }
    start = min(windows, key=lambda start: windows[start].score)
    first, stop = start + windows[start].first, start + windows[start].stop
    # On a smooth input the criterion would trade the first lags for their neighbours.
    first = max(0, first - EARLY_MARGIN)
    if windows[start].stop > 0.9 * reach:
        stop = first + _longer(x[: len(x) - first], y[first:], stop - first)
    return range(first, stop)


def _longer(x: Array, y: Array, taps: int) -> int:
    """Double the length for as long as that pays on the last quarter of the data."""
    split = 3 * len(y) // 4
    most = min(split // (ROWS_PER_WEIGHT * x.shape[1] + 1), checks.MAX_TAPS)

    def error(taps: int) -> float:
        model = least_squares.fit(x[:split], y[:split], taps)
        return power((y - least_squares.convolve(model.weights, x) - model.offset)[split:])

    least = error(taps) if taps < most else 0.0
    while taps < most and (trial := error(longer := min(2 * taps, most))) < 0.9 * least:
        taps, least = longer, trial
    return taps
