"""The symbol clock, and the signal read again at two samples for each of its ticks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.resampling import interpolate, sinc_kernels

KERNEL_ZEROS = 12
"""The interpolator is then flat over 80% of its band, which holds a roll-off of 0.6."""
PIECE = 512
"""Samples that are read at one even pace. The clock is smoothed over more than that."""


@dataclass(frozen=True, eq=False)
class SymbolClock:
    """By `samples[k]` of the recording, `symbols[k]` symbols have passed. Both start at 0."""

    samples: Array
    symbols: Array
    oversampling: float
    """The mean number of samples a symbol."""
    is_measured: bool
    """Whether the signal showed this clock. If not, it was assumed."""

    @classmethod
    def steady(cls, oversampling: float, length: int, is_measured: bool = False) -> Self:
        ends = np.array([0.0, length])
        return cls(ends, ends / oversampling, oversampling, is_measured)

    @property
    def phases(self) -> int:
        """Samples a symbol after resampling. Two hold all that a pulse has, so more only cost."""
        return 1 if self.oversampling == 1 else 2

    @property
    def count(self) -> int:
        """The symbol periods of which the recording holds at least three quarters."""
        return int(self.symbols[-1] + 0.25)

    @property
    def _keeps_samples(self) -> bool:
        return self.oversampling == self.phases and len(self.samples) == 2

    def instants(self, symbols: Array) -> Array:
        """Where in the recording these many symbols have passed."""
        beyond = np.maximum(symbols - self.symbols[-1], 0) * self.oversampling
        return np.asarray(np.interp(symbols, self.symbols, self.samples) + beyond)

    def resample(self, received: Array) -> Array:
        """The columns of `received` with `phases` samples to each symbol."""
        length = self.count * self.phases
        if self._keeps_samples:
            return received[:length]
        ends = np.r_[np.arange(0, length, PIECE), length]
        return _read(received, ends, self.instants(ends / 2), self.oversampling / 2)

    def filter_for_recording(self, weights: Array) -> Array:
        """The FIR filter that does to the recording what `weights` does after resampling."""
        if self._keeps_samples:
            return weights
        # The interpolator's tails lengthen it by whole symbols. Like the filter on resampled
        # rows, it then gives each symbol at the last sample of a symbol period.
        pace = self.oversampling / 2
        lead = KERNEL_ZEROS + 1 - 1 / pace
        ends = np.array([0, math.ceil((len(weights) + 2 * lead) * pace)])
        return _read(weights, ends, ends / pace - lead, 1 / pace) / pace


def _read(values: Array, ends: Array, places: Array, pace: float) -> Array:
    """Row `ends[k]` of the result is `values` at `places[k]`, with an even pace in between."""
    kernels = sinc_kernels(max(1.0, round(pace, 2)), KERNEL_ZEROS)
    width = kernels.shape[1]
    margin = 2 * width + 2 * KERNEL_ZEROS  # No place lies further outside the values.
    starts = places + margin - width // 2 + 1
    steps = np.diff(places) / np.diff(ends)
    result = np.empty((values.shape[1], ends[-1]), values.dtype)
    for column, output in zip(values.T, result, strict=True):
        source = np.pad(column, margin)
        for k, step in enumerate(steps.tolist()):
            interpolate(source, kernels, float(starts[k]), step, output[ends[k] : ends[k + 1]])
    return result.T
