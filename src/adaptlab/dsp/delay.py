"""The delay between two signals, by generalised cross-correlation with the phase transform."""

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.dsp.level import powers, size_of
from adaptlab.dsp.spectra import single, transforms
from adaptlab.dsp.whitening import OUTLIER, View, flat, usual_size, whitened, with_a_past


def innovations(signal: Array, known: Array | None = None) -> tuple[Array, Array]:
    """One channel, whitened and with its outliers clipped, at unit power; and its whitener.

    Clipping keeps the time of a click that both signals have, where dropping it would not.
    """
    known = ~flat(signal) if known is None else known & ~flat(signal)
    whitener = View.of(signal, known).whitener
    usable = with_a_past(known, len(whitener) - 1)
    white = whitened(signal, whitener) * usable
    sizes = abs(white)
    limit = max(OUTLIER * usual_size(white[usable]), 1e-9 * sizes.max(), np.finfo(float).tiny)
    white = white / np.maximum(sizes, limit)
    return single(white / size_of(white)), whitener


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
    power = sum(powers(phase_transform(channel, desired, size)) for channel in reference.T)
    return np.asarray(power)[lags % size]
