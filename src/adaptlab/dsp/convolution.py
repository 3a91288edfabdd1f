"""Convolution: by its sum where that is short, and otherwise by overlap-save."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.spectra import transforms

DIRECT_LENGTH = 128
"""About where a transform starts to be quicker than a convolution's sum."""


class Convolver:
    """A matrix whose rows are a delay line's contents, multiplied by overlap-save.

    `signal` has shape (n + taps - 1, channels), and weights have shape (taps, channels).
    """

    def __init__(self, signal: Array, taps: int) -> None:
        self._taps, self._rows = taps, len(signal) - taps + 1
        self._size = max(512, 1 << min(3 * taps, len(signal) - 1).bit_length())
        self._hop, self._fft = self._size - taps + 1, transforms(signal)
        padded = np.pad(signal.T, ((0, 0), (0, -self._rows % self._hop)))
        self._spectra = self._fft.forward(
            sliding_window_view(padded, self._size, axis=1)[:, :: self._hop]
        )

    def convolve(self, weights: Array) -> Array:
        response = self._fft.forward(weights.T, self._size).astype(self._spectra.dtype)
        blocks = self._fft.inverse(sum(map(np.multiply, self._spectra, response)))
        return np.asarray(blocks[:, self._taps - 1 :].ravel()[: self._rows])

    def correlate(self, values: Array) -> Array:
        """The adjoint of `convolve`."""
        blocks = np.pad(values, (0, -self._rows % self._hop)).reshape(-1, self._hop)
        spectra = self._fft.forward(np.pad(blocks, ((0, 0), (self._taps - 1, 0))))
        total = np.einsum("cbk,bk->ck", self._spectra, spectra.conj()).conj()
        return np.asarray(self._fft.inverse(total)[:, : self._taps].T)


def convolve(signal: Array, taps: Array) -> Array:
    """One channel through an FIR filter, from rest."""
    if min(len(taps), len(signal)) <= DIRECT_LENGTH:
        return np.convolve(signal, taps)[: len(signal)]
    return correlate(np.pad(signal, (len(taps) - 1, 0)), taps[::-1].conj())


def fir_output(weights: Array, x: Array) -> Array:
    """The sum of each column of `x` through its column of `weights`, from rest."""
    return np.asarray(sum(convolve(*pair) for pair in zip(x.T, weights.T, strict=True)))


def correlate(signal: Array, pattern: Array) -> Array:
    """Σ signal[t + k] · conj(pattern[t]), for each k that keeps the pattern within the signal."""
    if min(len(pattern), len(signal) - len(pattern)) <= DIRECT_LENGTH:
        return np.correlate(signal, pattern, "valid")
    signal = signal.astype(np.result_type(signal, pattern), copy=False)
    return Convolver(signal[:, None], len(pattern)).convolve(pattern[::-1, None].conj())
