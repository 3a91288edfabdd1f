"""Filtering a whole record with no delay, and with no ringing at its ends."""

import math
from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.polynomial.polynomial import polyfit, polyval

from adaptlab.checks import Array
from adaptlab.dsp.convolution import convolve
from adaptlab.dsp.spectra import tapered_ends, transforms
from adaptlab.dsp.whitening import ORDER, ROWS_PER_WEIGHT, prediction_error_filter

TRANSITION = 0.2  # A band edge's width, as a share of its frequency or of the band's width if less.


def filtered(signal: Array, gain: Callable[[Array], Array], reach: int) -> Array:
    """With a real gain for each frequency, in cycles a sample.

    Beyond its ends, for as far as the filter can `reach`, the signal goes on by linear prediction.
    """
    fft, reach = transforms(signal), min(reach, len(signal))
    # The prediction fades out, which would turn a drift into a slow swing.
    places, every = np.linspace(-1, 1, len(signal)), len(signal) // 4096 + 1
    curve = polyfit(places[::every], signal[::every], min(3, len(signal) // 16))
    rest = signal - polyval(places, curve)
    longer = np.concatenate([_predicted(rest[::-1], reach)[::-1], rest, _predicted(rest, reach)])
    size = scipy.fft.next_fast_len(len(longer), real=True)
    gains = gain(fft.frequencies(size))
    passed = fft.inverse(fft.forward(longer, size) * (gains - gains[0]), size)
    return np.asarray(passed[reach : reach + len(signal)] + gains[0] * signal)


def band_limited(signal: Array, low: float, high: float) -> Array:
    """From `low` to `high` cycles a sample, at either sign of frequency. The edges lie outside."""
    width = TRANSITION * min(low or high, high - low)

    def gain(frequencies: Array) -> Array:
        outside = np.maximum(low - abs(frequencies), abs(frequencies) - high).clip(0, width)
        return np.asarray(np.cos(np.pi / 2 * outside / width) ** 2)

    return filtered(signal, gain, math.ceil(2 / width))


def _predicted(signal: Array, count: int) -> Array:
    """The next samples, fading out over their second half. A mirror would break a tone's phase."""
    recent = signal[-max(count, ORDER * ROWS_PER_WEIGHT) :]
    order = min(ORDER, len(recent) // 4)
    poles = np.roots(prediction_error_filter(recent, np.ones(len(recent), bool), order))
    poles /= np.maximum(abs(poles), 1) ** 2  # Least squares can give a model that grows.
    whitener = np.atleast_1d(np.poly(poles))
    # Those samples make the whitener's output zero, which is a banded triangular system.
    ringing = convolve(np.r_[recent[len(recent) - order :], np.zeros(count)], whitener)[order:]
    bands = np.tile(whitener.astype(ringing.dtype), (count, 1)).T
    predicted = scipy.linalg.blas.get_blas_funcs("tbsv", [bands])(order, bands, -ringing, lower=1)
    return np.asarray(predicted * tapered_ends(2 * count, 0.25)[count:])
