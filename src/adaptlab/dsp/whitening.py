"""A view of a record in which nothing counts for more just because it is loud.

Least squares, correlation and error power weigh each sample and each frequency by its power, so
drift, a tone or one spike can decide them all. A prediction-error filter flattens the spectrum,
and leaves spikes and steps as a few outliers, whose rows are then dropped. The same filter on both
sides of a linear path leaves that path as it was, so what is fitted here holds for the original.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.convolution import convolve
from adaptlab.dsp.level import quantile

ORDER = 32
"""Enough for drift, a slope and a dozen tones."""
SHORT_ORDER = 10
"""Enough to show outliers and delays, and several times as quick."""
ROWS_PER_WEIGHT = 16
MOST_ROWS = 4096
"""A whitener fitted to this many rows leaves under 1% more than the best one."""
OUTLIER = 8.0
"""In standard deviations. Gaussian noise never gets there, and Laplacian noise hardly."""
LEAST_KEPT = 0.2
"""Outliers that would leave a smaller share are the signal itself, as the beats of a heart are."""
FLAT = 16
"""A run of equal samples is flat if it lasts this many times as long as most runs do."""


@dataclass(frozen=True, eq=False)
class View:
    """A prediction-error filter, and the rows of its output that count."""

    whitener: Array
    kept: Array

    @property
    def order(self) -> int:
        return len(self.whitener) - 1

    def __call__(self, signal: Array) -> Array:
        """A signal of shape (n,) or (n, channels), whitened, with zeros in the dropped rows."""
        return np.asarray((whitened(signal, self.whitener).T * self.kept).T)


def whitened(signal: Array, whitener: Array) -> Array:
    """Filtered along the first axis, from rest."""
    if len(whitener) == 1:
        return np.asarray(whitener[0] * signal)
    if signal.ndim > 1:
        return np.transpose([convolve(column, whitener) for column in signal.T])
    return convolve(signal, whitener)


def decorrelated(signal: Array) -> Array:
    """Whitened to first order: what each sample adds to the last. The first is zero."""
    carried = np.vdot(signal[:-1], signal[1:]) / (np.vdot(signal, signal) + 1e-30)
    return np.concatenate([[0], signal[1:] - carried * signal[:-1]])


def robust_whitener(signal: Array, usable: Array, order: int) -> Array:
    """The prediction-error filter without the largest outliers, which a difference shows."""
    lines = _lines(signal, usable, order)
    steps = np.diff(lines)
    tame = ~(abs(steps) > OUTLIER * usual_size(steps[:, :1].ravel())).any(axis=1)
    return _least_power(lines[tame] if LEAST_KEPT * len(lines) <= tame.sum() else lines)


def prediction_error_filter(signal: Array, kept: Array, order: int) -> Array:
    """[1, a₁, …], which leaves the least power in the kept rows. It may not be minimum phase."""
    return _least_power(_lines(signal, kept, order))


def _lines(signal: Array, kept: Array, order: int) -> Array:
    rows = np.flatnonzero(kept[order:])
    return np.asarray(
        sliding_window_view(signal, order + 1)[rows[:: len(rows) // MOST_ROWS + 1], ::-1]
    )


def _least_power(lines: Array) -> Array:
    lines = lines / (abs(lines).max(initial=0) or 1)
    gram = lines.conj().T @ lines
    ridge = 1e-14 * gram.trace().real + 1e-300
    return np.append(1, np.linalg.solve(gram[1:, 1:] + ridge * np.eye(len(gram) - 1), -gram[1:, 0]))


def whitener_for(spectrum: Array, order: int, real: bool) -> Array:
    """The prediction-error filter for a power spectrum, which is one-sided if `real`."""
    lags = (scipy.fft.irfft if real else scipy.fft.ifft)(spectrum / spectrum.max())[: order + 1]
    lags[0] *= 1 + 1e-13
    return np.r_[1, scipy.linalg.solve_toeplitz(lags[:-1], -lags[1:])] if order else np.ones(1)


def flat(signal: Array) -> Array:
    """Where one value lasts far too long for this signal: a dropout, or a sensor at its rail."""
    changes = signal[1:] != signal[:-1]
    if changes[: len(changes) // 8 * 8].view(np.uint64).all():  # A flat run holds eight in line.
        return np.zeros(len(signal), bool)
    runs = np.diff(np.flatnonzero(np.r_[True, changes, True]))
    return np.repeat(runs >= FLAT * quantile(runs, 0.9), runs)


def usual_size(values: Array) -> float:
    """The standard deviation if the values are Gaussian, whatever up to a quarter of them do."""
    sizes = abs(values[:: len(values) // MOST_ROWS + 1])
    return quantile(sizes, 0.75) / 1.15 if len(sizes) else 0.0


def widened(marks: Array, before: int, after: int) -> Array:
    """With so many more samples marked on each side of every mark."""
    if not marks.any():
        return marks
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    starts, stops = edges[::2] - before, edges[1::2] + after
    stops[:-1] = np.minimum(stops[:-1], starts[1:])
    lengths = np.diff(
        np.c_[starts, stops].ravel().clip(0, len(marks)), prepend=0, append=len(marks)
    )
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def with_a_past(known: Array, order: int) -> Array:
    """The rows in which a whitener of this order sees only known samples."""
    usable = ~widened(~known, 0, order)
    usable[:order] = False
    return usable
