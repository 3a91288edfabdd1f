"""The mean, size and power of a signal."""

import math

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array


def power(values: Array) -> float:
    return float(np.vdot(values, values).real / values.size)


def decibels(ratio: float) -> float:
    return 10 * math.log10(min(max(ratio, 1e-30), 1e30))


def powers(values: Array) -> Array:
    return np.asarray(values.real**2 + values.imag**2 if values.dtype.kind == "c" else values**2)


def size_of(values: Array) -> Array:
    """The root mean square of each channel in any units, or one where there is silence."""
    if values.ndim > 1:
        return np.array([size_of(column) for column in values.T])
    peak = abs(values).max()
    return np.asarray(peak * math.sqrt(power(values / peak)) if peak > 0 else 1.0)


def known_mean(values: Array) -> Array:
    """The mean of each channel outside its gaps, or zero. That of a constant is exact."""
    known = ~np.isnan(values)
    first = np.nan_to_num(np.take_along_axis(values, known.argmax(axis=0)[None], axis=0)[0])
    total = np.sum(values - first, axis=0, where=known)
    return np.asarray(first + total / np.maximum(known.sum(axis=0), 1))


def centred(values: Array) -> Array:
    return np.asarray(values - known_mean(values)) if len(values) else values


def bridged(values: Array, gaps: Array) -> Array:
    """With a straight line across each gap, so that it leaves no step."""
    if not gaps.any() or gaps.all():
        return values
    return np.asarray(np.interp(np.arange(len(values)), np.flatnonzero(~gaps), values[~gaps]))


def frame_means(values: Array, frame: int) -> Array:
    return np.asarray(values[: len(values) // frame * frame].reshape(-1, frame).mean(axis=1))


def moving_mean(values: Array, length: float) -> Array:
    return np.asarray(scipy.ndimage.uniform_filter1d(values, round(length), axis=0))


def between_frames(values: Array, frame: int, length: int) -> Array:
    """One value a sample, on straight lines between those at the middles of the frames."""
    return np.asarray(np.interp(np.arange(length), frame * (np.arange(len(values)) + 0.5), values))


def quantile(values: Array, share: float) -> float:
    """The nearest value below it, ten times as quickly as `np.quantile` on a short array."""
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
