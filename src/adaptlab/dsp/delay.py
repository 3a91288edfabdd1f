"""The delay between two signals, by generalised cross-correlation with the phase transform."""

import math
from collections.abc import Iterator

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
    return next(_phase_transforms([reference], desired, size))


def phase_correlation(reference: Array, desired: Array, lags: Array) -> Array:
    """The square of `phase_transform` at these lags, summed over the columns of `reference`.

    Both signals should be `innovations`, or else one spike fills every frequency.
    """
    size = scipy.fft.next_fast_len(len(reference) + len(desired), real=True)
    total = sum(map(powers, _phase_transforms(list(reference.T), desired, size)))
    return np.take(total, lags, mode="wrap")


def _phase_transforms(channels: list[Array], desired: Array, size: int) -> Iterator[Array]:
    fft = transforms(*channels, desired)
    spectrum = fft.forward(desired, size)
    for channel in channels:
        cross = spectrum * fft.forward(channel, size).conj()
        sizes = abs(cross)
        yield fft.inverse(cross / (sizes + 1e-3 * sizes.mean() + 1e-20), size)
