"""When the output answers, and which lags an impulse response should cover."""

import math

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.convolution import fir_output
from adaptlab.dsp.delay import innovations, phase_correlation
from adaptlab.dsp.level import power
from adaptlab.jobs.identify.record import ScaledRecord

ROWS_PER_WEIGHT = 4
EARLY_MARGIN = 16
CLEAR = 25
"""A squared correlation over its mean: five standard deviations."""


def arrivals(record: ScaledRecord) -> tuple[int | None, list[int]]:
    """The lag of the whitened cross-correlation's peak, if it is clear, and each input's onset.

    Whitening the output undoes the plant's poles, and leaves its delay.
    """
    y, half, onsets = innovations(record.y)[0], len(record) // 2, []
    lags = np.arange(-half, half + 1)
    strengths = [phase_correlation(innovations(x)[0][:, None], y, lags) for x in record.x.T]
    for strength in strengths:
        causal = strength[half:]
        onsets.append(int(causal.argmax()) if causal.max() > CLEAR * strength.mean() else 0)
    top = np.max(strengths, axis=0)
    return int(lags[top.argmax()]) if top.max() > 2 * CLEAR * np.mean(strengths) else None, onsets


def choose_lags(record: ScaledRecord, peak: int | None) -> range:
    """By an information criterion, near lag 0 or near the correlation's peak."""
    x, y, channels = record.x, record.y, record.x.shape[1]
    if record.rest:
        x, y = np.pad(x, ((record.rest, 0), (0, 0))), np.pad(y, (record.rest, 0))
        return range(least_squares.best_lags(x, y, record.rest + 1, 4.0, trim_start=False).stop)
    reach = min(
        len(y) // (ROWS_PER_WEIGHT * channels + 1), least_squares.MAX_DIRECT_SIZE // channels
    )
    if reach < 2:
        return range(1)
    starts = [0, peak - reach // 4] if peak is not None and peak > reach // 2 else [0]
    starts = [start for start in starts if start == 0 or len(y) - start > 3 * reach * channels]
    penalty = 2 * math.log(math.log(len(y)))  # Hannan and Quinn: the least that is consistent.
    windows = {
        start: least_squares.best_lags(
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
        return power((y - fir_output(model.weights, x) - model.offset)[split:])

    least = error(taps) if taps < most else 0.0
    while taps < most and (trial := error(longer := min(2 * taps, most))) < 0.9 * least:
        taps, least = longer, trial
    return taps
