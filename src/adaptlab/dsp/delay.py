"""The delay between two signals, by generalised cross-correlation with the phase transform."""

import math

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.dsp.level import power, powers, quantile
from adaptlab.dsp.spectra import single, transforms
from adaptlab.dsp.whitening import (
    OUTLIER,
    ROWS_PER_WEIGHT,
    SHORT_ORDER,
    flat,
    robust_whitener,
    usual_size,
    whitened,
    with_a_past,
)

RARE = 0.002  # As a share of the samples.


def innovations(signal: Array, known: Array | None = None) -> tuple[Array, Array]:
    """One channel, whitened and with its outliers clipped, at unit power; and its whitener.

    Clipping keeps the time of a click that both signals have, where dropping it would not.
    """
    order = min(SHORT_ORDER, len(signal) // ROWS_PER_WEIGHT)
    usable = with_a_past(~flat(signal) if known is None else known & ~flat(signal), order)
    whitener = robust_whitener(signal, usable, order)
    white = whitened(signal, whitener) * usable
    sizes = abs(white)
    # What keeps coming back is the signal itself. Clipping a heart's beats would move their peak.
    limit = max(OUTLIER * usual_size(white[usable]), quantile(sizes, 1 - RARE))
    limit = max(limit, 1e-9 * sizes.max(), np.finfo(float).tiny)
    white = single(white / np.maximum(sizes, limit))
    return white / (math.sqrt(power(white)) or 1), whitener


def phase_transform(reference: Array, desired: Array, size: int) -> Array:
    """The circular correlation at each lag of `desired`, with every frequency counting alike."""
    fft = transforms(reference, desired)
    cross = fft.forward(desired, size) * fft.forward(reference, size).conj()
    sizes = abs(cross)
    return np.asarray(fft.inverse(cross / (sizes + 1e-3 * sizes.mean() + 1e-20), size))


def phase_correlation(reference: Array, desired: Array, lags: Array) -> Array:
    """The square of `phase_transform` at these lags, summed over the columns of `reference`.

    Both signals should be `innovations`, or else one spike fills every frequency.
    """
    size = scipy.fft.next_fast_len(len(reference) + len(desired), real=True)
    total = sum(powers(phase_transform(channel, desired, size)) for channel in reference.T)
    return np.take(total, lags, mode="wrap")
