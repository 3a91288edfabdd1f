"""The reference as a path sees it: delayed, read between its samples, and bent by a curve."""

import math
from typing import Any

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2
from adaptlab.dsp.resampling import sample_at, sinc_kernels
from adaptlab.dsp.spectra import transforms
from adaptlab.filters.block.live import RANGE
from adaptlab.jobs.live.history import part

LOOKAHEAD = 16  # Samples that the interpolator reads ahead. It is flat to 85% of the band.
SINCS = sinc_kernels(1.0, LOOKAHEAD)
# The curve's corners, as shares of the reference's peak. Speech spends its time far below that.
CORNERS = np.append(0.7 ** np.arange(7, 0, -1), 0)
RAMPS = len(CORNERS) + 1


@outlined
def delayed(path: Any, history: Any, start: int, shift: int, result: Array) -> None:
    """No input comes from a later sample than its own, so short lags are rounded."""
    for c in range(len(path.lags)):
        row, first = history.reference[c], start + history.skew
        lag, drift = path.lags[c] + shift + path.drift * (start - path.since), path.drift
        if drift == 0 and lag == math.floor(lag):
            samples = part(row, first - int(min(max(lag, 0), path.longest)), len(result))
            for n in range(len(result)):
                result[n, c] = samples[n]
            continue
        past = part(row, first - path.longest - LOOKAHEAD, 0)
        for n in range(len(result)):
            late = min(max(lag + drift * n, 0), path.longest)
            place = n + path.longest - late
            if late < LOOKAHEAD:
                result[n, c] = past[int(place + 0.5) + LOOKAHEAD]
            else:
                result[n, c] = sample_at(past, SINCS, place + 1)


read = Kernel(delayed)


def convolved(inputs: Array, weights: Array) -> Array:
    """The outputs of filters whose delay lines are full. Rows are paired by broadcasting."""
    fft, size = transforms(inputs, weights), scipy.fft.next_fast_len(inputs.shape[-1], real=True)
    outputs = fft.inverse(fft.forward(inputs, size) * fft.forward(weights, size), size)
    return np.asarray(outputs[..., weights.shape[-1] - 1 : inputs.shape[-1]])


def ramps(x: Array) -> Array:
    """Rows for what lies beyond each corner, and for |x|, which bends the two signs apart."""
    corners = CORNERS.astype(x.dtype)[:, None]
    return np.concatenate([x - x.clip(-corners, corners), [abs(x)]])


@outlined
def prepare(path: Any, inputs: Array) -> None:
    """Add the curve's `ramps` to each input, and divide by its unit. Out of range it is zero."""
    flat = inputs.reshape(-1)
    if path.peak:
        curve, corners = path.curve, CORNERS
        for n in range(len(flat)):
            x = flat[n].real / path.peak
            bend = curve[-1] * abs(x)
            for k in range(len(corners)):
                bend += curve[k] * (x - min(max(x, -corners[k]), corners[k]))
            flat[n] += path.peak * bend
    for c in range(len(path.units)):
        gain = 1 / path.units[c]
        for n in range(len(inputs)):
            x = gain * inputs[n, c]
            inputs[n, c] = x if 1 / RANGE**2 < abs2(x) < RANGE**2 else 0.0
