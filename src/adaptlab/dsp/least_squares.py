"""Batch least squares for FIR models with an offset: a yardstick, and a judge of length.

Signals here are `x` of shape (n, channels) and `y` of shape (n,). A model of `taps` taps is fitted
to the rows `taps - 1` onwards, where the whole regressor is known.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.linalg

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp.convolution import Convolver, correlate, fir_output
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import frames_of, sine_window, transforms
from adaptlab.dsp.toeplitz import conjugate_gradients

MAX_DIRECT_SIZE = 2048
"""Larger problems are solved by conjugate gradients, which approximate the solution."""
RIDGE = 1e-11


@dataclass(frozen=True)
class Fit:
    weights: Array
    offset: complex
    residual: float
    """The mean squared error on the rows that were fitted."""


@dataclass(frozen=True)
class Lags:
    """The lags from `first` up to `stop`, and their information criterion per row."""

    first: int
    stop: int
    score: float


# Not SciPy's, whose BLAS has threads of its own that would fight with NumPy's for the cores.
_cholesky = np.linalg.cholesky


def fit(x: Array, y: Array, taps: int) -> Fit:
    if taps * x.shape[1] <= MAX_DIRECT_SIZE:
        gram, cross, _ = _normal_equations(x, y, taps)
        weights = scipy.linalg.cho_solve((_cholesky(gram), True), cross).reshape(taps, -1)
    else:
        weights = _iterated(x, y, taps)
    error = (y - fir_output(weights, x))[taps - 1 :]
    return Fit(weights, error.mean(), float(error.var()))


def regress(rows: Array, target: Array, penalty: float = 0.0) -> Array:
    """The weights for which `weights @ rows` is nearest to `target`. Rows may depend on others.

    With a `penalty`, only as many leading rows as minimise samples · ln(residual) + penalty · rows.
    """
    if not len(rows):
        return np.zeros(0, target.dtype)
    conjugate = rows.conj()
    gram, cross = conjugate @ rows.T, conjugate @ target
    # Each row's own ridge leaves the answer independent of the rows' units.
    gram.flat[:: len(gram) + 1] = (1 + RIDGE / 10) * gram.diagonal().real + 1e-200
    solve = scipy.linalg.lapack.zposv if gram.dtype.kind == "c" else scipy.linalg.lapack.dposv
    factor, weights, _ = solve(gram, cross, lower=1)
    if not penalty:
        return np.asarray(weights)
    solve = scipy.linalg.blas.get_blas_funcs("trsv", [gram])
    whitened = solve(factor, cross, lower=1)
    gains = abs(whitened) ** 2
    energy = np.vdot(target, target).real
    residuals = np.maximum(
        energy - np.append(0, gains.cumsum()), 1e-9 * energy + np.finfo(float).tiny
    )
    count = np.argmin(len(target) * np.log(residuals) + penalty * np.arange(len(residuals)))
    whitened[count:] = 0  # One factor serves every leading subset of the rows.
    return np.asarray(solve(factor, whitened, lower=1, trans=2)[:count])


def best_lags(x: Array, y: Array, taps: int, penalty: float, trim_start: bool) -> Lags:
    """The lags below `taps` that minimise rows · ln(residual) + penalty · weights."""
    gram, cross, energy = _normal_equations(x, y, taps)
    rows, channels = len(y) - taps + 1, x.shape[1]

    def scores(order: Array) -> Array:
        # One Cholesky factor gives the residual of every leading subset of the regressors.
        factor = _cholesky(gram[np.ix_(order, order)])
        gains = abs(scipy.linalg.solve_triangular(factor, cross[order], lower=True)) ** 2
        residuals = energy - np.cumsum(gains)[channels - 1 :: channels]
        sizes = channels * np.arange(1, len(residuals) + 1)
        floor = 1e-9 * energy + np.finfo(float).tiny
        return np.asarray(np.log(np.maximum(residuals, floor)) + penalty * sizes / (rows - sizes))

    forward = scores(np.arange(taps * channels))
    stop = int(forward.argmin()) + 1
    backward = scores(np.arange(stop * channels)[::-1])
    first = stop - 1 - int(backward.argmin()) if trim_start else 0
    return Lags(first, stop, float(backward[stop - 1 - first] - np.log(rows)))


def _project(x: Array, y: Array) -> Array:
    """Xᴴy for the regressor matrix X and one value of `y` a row, with shape (taps, channels)."""
    return np.transpose([correlate(channel, y) for channel in x.T])[::-1].conj()


def _normal_equations(x: Array, y: Array, taps: int) -> tuple[Array, Array, float]:
    """XᴴX, Xᴴy and yᴴy with the means removed, without ever forming X."""
    channels, rows = x.shape[1], len(y) - taps + 1
    target = y[taps - 1 :] - y[taps - 1 :].mean()
    gram = np.empty((taps, channels, taps, channels), x.dtype)
    for channel in range(channels):
        gram[:, :, 0, channel] = _project(x, x[taps - 1 :, channel])
    gram[0] = gram[:, :, 0].conj().transpose(2, 0, 1).copy()
    matrix = gram.reshape(taps * channels, -1)
    _slide(matrix, x[: taps - 1][::-1].flatten(), x[::-1][: taps - 1].flatten())
    sums = _project(x, np.ones(rows)).ravel()
    ridge = RIDGE * max(matrix.diagonal().real.max(), rows)
    matrix -= np.outer(sums, sums.conj() / rows)
    matrix[np.diag_indices_from(matrix)] += ridge
    return matrix, _project(x, target).ravel(), float(np.vdot(target, target).real)


@Kernel
def _slide(gram: Array, entering: Array, leaving: Array) -> None:
    """One more lag on both sides slides the sum by one row: one product enters and one leaves."""
    channels = len(gram) - len(entering)
    for i in range(len(entering)):
        above, row = gram[i], gram[i + channels, channels:]
        enters, leaves = entering[i].conjugate(), leaving[i].conjugate()
        for j in range(len(entering)):
            row[j] = above[j] + enters * entering[j] - leaves * leaving[j]


def _iterated(x: Array, y: Array, taps: int) -> Array:
    """Products are convolutions, and the input's spectrum is the preconditioner."""
    rows, fft, length = Convolver(x, taps), transforms(x), 2 * scipy.fft.next_fast_len(taps)
    segments = frames_of(x.T, taps + 1) * sine_window(taps + 1) ** 2
    spectrum = powers(fft.forward(segments, length)).mean(axis=1).T
    spectrum += 1e-7 * spectrum.mean(axis=0)

    def normal(weights: Array) -> Array:
        output = rows.convolve(weights)
        return rows.correlate(output - output.mean()) + RIDGE * len(x) * weights

    def whiten(weights: Array) -> Array:
        return fft.inverse(fft.forward(weights, length, axis=0) / spectrum, axis=0)[:taps]

    cross = rows.correlate(y[taps - 1 :] - y[taps - 1 :].mean())
    return conjugate_gradients(normal, whiten, cross, tolerance=1e-14, most=100)
