"""Normal equations whose matrix is a correlation: block Toeplitz, and solved by transforms."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.dsp.convolution import Convolver
from adaptlab.dsp.spectra import single, transforms

Operator = Callable[[Array], Array]


def conjugate_gradients(
    product: Operator, inverse: Operator, right: Array, tolerance: float, most: int
) -> Array:
    """Solve `product(x) = right`, given a rough `inverse` of that positive definite operator.

    It ends after `most` steps, or when the whitened residual keeps only `tolerance` of its energy.
    SciPy's stops on the plain residual, which lets a loud band hide what is left in a quiet one.
    """
    solution, residual, direction = np.zeros_like(right), right, inverse(right)
    energy = first = np.vdot(residual, direction).real
    for _ in range(most):
        if energy <= tolerance * first:
            break
        change = product(direction)
        step = energy / np.vdot(direction, change).real
        solution, residual = solution + step * direction, residual - step * change
        whitened = inverse(residual)
        energy, last = np.vdot(residual, whitened).real, energy
        direction = whitened + energy / last * direction
    return solution


class Toeplitz:
    """`lags[k, i, j]` is Σ conj(xᵢ(n − k)) · xⱼ(n), and `ridge` is added to the diagonal."""

    def __init__(self, lags: Array, ridge: float) -> None:
        self._lags, self._ridge, self._fft = lags, ridge, transforms(lags)
        taps, channels, _ = lags.shape
        self._size = 2 * scipy.fft.next_fast_len(taps, real=True)
        diagonal = ridge * np.eye(channels)
        self._spectrum = self._embedded(lags) + diagonal
        # Under a triangular window the spectrum is never negative, so it can precondition.
        windowed = lags * (1 - np.arange(taps) / taps)[:, None, None]
        power = self._embedded(windowed) + diagonal
        self._inverse = single(1 / power if channels == 1 else np.linalg.inv(power))

    @classmethod
    def of(cls, signal: Array, taps: int, ridge: float) -> Self:
        """From a signal of shape (n, channels), which is zero before and after."""
        line = Convolver(np.pad(signal, ((taps - 1, 0), (0, 0))), taps)
        lags = np.stack([line.correlate(channel) for channel in signal.T], axis=-1)
        # Rounding in single precision could leave the matrix indefinite.
        rounding = 10 * np.finfo(lags.dtype).eps * abs(lags[0]).max()
        return cls(lags.astype(np.result_type(lags, float)), ridge + rounding)

    @property
    def freedom(self) -> float:
        """How many of the weights the data determine, and not the ridge."""
        undetermined = self._ridge * np.einsum("kii->k", self._inverse).real.mean()
        return float(len(self._lags) * (self._lags.shape[1] - undetermined))

    def shortened(self, taps: int) -> Self:
        return type(self)(self._lags[:taps], self._ridge)

    def __matmul__(self, weights: Array) -> Array:
        return self._filtered(self._spectrum, weights)

    def solve(self, right: Array) -> Array:
        """An approximate solution."""
        product, inverse = (
            partial(self._filtered, each) for each in (single(self._spectrum), self._inverse)
        )
        solution = conjugate_gradients(product, inverse, single(right), tolerance=1e-4, most=12)
        return solution.astype(self._lags.dtype)

    def _embedded(self, lags: Array) -> Array:
        """The spectrum of a circulant matrix that holds this one."""
        half = self._fft.forward(lags, self._size, axis=0)
        return np.asarray(half + half.conj().transpose(0, 2, 1) - lags[0])

    def _filtered(self, spectrum: Array, weights: Array) -> Array:
        spectra = self._fft.forward(weights.T, self._size)
        product = (
            spectrum[:, 0].T * spectra
            if len(spectra) == 1
            else np.einsum("kij,jk->ik", spectrum, spectra)
        )
        return np.asarray(self._fft.inverse(product).T[: len(weights)])
