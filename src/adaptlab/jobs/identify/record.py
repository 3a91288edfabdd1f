"""A record of input and output, and what it allows: what to hold out, and what it excites."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.jobs import choosing

HELD_OUT_SHARE = 0.25
SHORT_STRETCH = 8192
"""Samples enough to find a model's structure, or the colour of its noise."""
SEGMENTS = 2048
"""Of a spectrum. More would cost time and change no decision."""


@dataclass(frozen=True)
class Record:
    """Signals of unit variance: `x` of shape (n, channels) and `y` of shape (n,)."""

    x: Array
    y: Array
    at_rest: bool
    """Whether `x` was zero, and the plant settled, before the first sample."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, span: slice) -> Self:
        return replace(self, x=self.x[span], y=self.y[span])

    def liveliest(self, length: int) -> Self:
        return self[:length] if self.at_rest else self[choosing.liveliest(self.x, length)]

    def filtered(self, taps: Array) -> Self:
        """Filtering both signals alike changes the noise, and leaves the plant as it is."""
        x = np.column_stack([np.convolve(channel, taps, "valid") for channel in self.x.T])
        return replace(self, x=x, y=np.convolve(self.y, taps, "valid"))


def held_out(x: Array, needed: int) -> int:
    """How many samples at the end can fairly test a model of the rest.

    None can after an impulse or a step, nor in a sweep, which ends on frequencies of its own.
    """
    count = int(HELD_OUT_SHARE * len(x))
    activity = np.cumsum((abs(np.diff(x, axis=0, prepend=x[:1])) ** 2).sum(axis=1))
    activity /= activity[-1]
    if activity[-count - 1] > 0.95:  # The record ends in silence, which would test nothing.
        count = len(x) - int(np.searchsorted(activity, 1 - HELD_OUT_SHARE))
    if count < 4 or len(x) - count < 1.1 * needed or activity[-count - 1] < 0.1:
        return 0
    early, late = x[:-count], x[-count:]
    if (early == x[0]).all(axis=0).any() or (late == x[-1]).all():
        return 0
    segment = min(len(early), len(late), 128)
    learned, tested = _spectrum(early, segment), _spectrum(late, segment)
    return 0 if tested[tested > 1000 * learned].sum() > 0.3 * tested.sum() else count


def is_narrow_band(x: Array) -> bool:
    """Whether most frequencies are absent from the input, as from a few tones."""
    spectrum = _spectrum(x, min(len(x), 1024))
    return len(x) >= 256 and bool(np.mean(spectrum > 1e-7 * spectrum.max(axis=0)) < 0.2)


def excited_part(weights: Array, x: Array) -> Array:
    """The weights without the bands that the input lacks, where they are mostly noise."""
    if len(weights) < 64:
        return weights
    length = 2 * len(weights)
    spectrum = _spectrum(x, min(len(x), len(weights), 256), length)
    passed = spectrum / (spectrum + 1e-2 * spectrum.mean(axis=0))
    return scipy.fft.ifft(passed * scipy.fft.fft(weights, length, axis=0), axis=0)[: len(weights)]


def _spectrum(x: Array, segment: int, length: int | None = None) -> Array:
    """Welch's estimate, unscaled. SciPy's takes as long as the rest of a short identification."""
    pieces = sliding_window_view(x, segment, axis=0)[:: max(segment // 2, len(x) // SEGMENTS, 1)]
    window = np.sin(np.pi * np.arange(segment) / segment) ** 2
    pieces = window * (pieces - pieces.mean(axis=-1, keepdims=True))
    spectrum: Array = (abs(scipy.fft.fft(pieces, segment)) ** 2).mean(axis=0).T
    return spectrum[np.arange(length) * segment // length] if length else spectrum


def samples_at_rest(x: Array, taps: int | None) -> Array:
    """An early impulse or step says nothing unless the system was at rest before the record."""
    longest = taps or min(len(x) // 2, least_squares.MAX_DIRECT_SIZE) // x.shape[1]
    if (x[min(2 * longest, len(x) // 2) :] != x[-1]).any() or len(x) < 8:
        return x[:0]
    level = np.where(x[0] == x[1], x[0], x[-1])
    return np.tile(level, (max(longest - 1, 0), 1))
