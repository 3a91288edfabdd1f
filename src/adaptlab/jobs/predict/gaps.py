"""Samples that are passed over: those that are missing, and spikes. Nothing here looks ahead."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp import whitening

GATE = 4
"""Times the change that nine in ten stay below: 6.6 standard deviations, if they are Gaussian."""
LONGEST_SPIKE = 3


def spikes(x: Array, known: int) -> Array:
    """Where `x` leaps far further than it does in its first `known` samples, or has done since."""
    seen = x[:known][~np.isnan(x[:known])]
    changes, outliers = abs(seen[1:] - seen[:-1]), np.zeros(len(x), bool)
    rank = 9 * (len(changes) - 1) // 10
    start = np.sort(seen[:5])[len(seen[:5]) // 2]
    _gate(x, start, GATE * np.partition(changes, rank)[rank], outliers)
    outliers &= (~outliers & ~np.isnan(x))[known:].any()  # Something must be left to score.
    return outliers


def without(x: Array, outliers: Array, known: int, season: int | None) -> Array:
    """With gaps for the spikes, unless those before `known` keep time, and so are a season's."""
    if not outliers.any():
        return x
    spacings = np.diff(np.flatnonzero(outliers[1:known] & ~outliers[: known - 1]))
    regular = np.count_nonzero(spacings == season) + np.count_nonzero(np.diff(spacings) == 0)
    return x if regular and 2 * regular >= len(spacings) else np.where(outliers, np.nan, x)


def filled(x: Array, known: int) -> Array:
    """Each gap holds what an autoregression, fitted to the first `known` samples, predicts there.

    A filter would learn from any other value that the signal is rougher than it is.
    """
    gaps = np.isnan(x)
    if not gaps.any():
        return x
    order = min(whitening.ORDER, known // whitening.ROWS_PER_WEIGHT)
    x = np.where(gaps, 0, x)
    bound, places = abs(x[:known]).max(), np.flatnonzero(gaps)
    for _ in range(4):  # The fit and the filling improve each other.
        _extrapolate(
            x, places, whitening.prediction_error_filter(x[:known], ~gaps[:known], order), bound
        )
    return x


@Kernel
def _gate(x: Array, held: complex, width: float, outliers: Array) -> None:
    """A tracker's validation gate. It widens with each miss, so a new level soon gets in."""
    misses, last = 0, -1
    for n in range(len(x)):
        leap = abs(x[n] - held)
        allowed = width * GATE**misses * (n - last) ** 0.5  # A signal may wander during a gap.
        if misses < LONGEST_SPIKE and leap > allowed > 0:
            outliers[n], misses = True, misses + 1
        elif leap == leap:
            held, last, misses, width = x[n], n, 0, max(width, 2.5 * leap)


@Kernel
def _extrapolate(x: Array, gaps: Array, whitener: Array, bound: float) -> None:
    for n in gaps:
        x[n] = 0
        for k in range(1, min(len(whitener), n + 1)):
            x[n] -= whitener[k] * x[n - k]
        if abs(x[n]) > bound:  # Least squares can give a model that grows.
            x[n] *= bound / abs(x[n])
