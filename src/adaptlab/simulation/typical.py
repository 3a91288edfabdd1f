"""What the median run does."""

import math

import numpy as np
from scipy import ndimage

from adaptlab.checks import Array

_WINDOW = 64  # Steps. The median of a single squared error would lie 3.4 dB low.
_HOP = 4  # Steps by which the window moves.
_PIECE = 1024  # Steps that are gathered before they are reduced, so that memory stays flat.


class Typical:
    """The median over runs of each run's own mean-square error, gathered chunk by chunk.

    A run's mean-square error at a step is its size then, times its mean of e² / size nearby.
    Dividing by the size, and by the trend that all runs share, lets the window span a steep curve.
    """

    def __init__(self) -> None:
        self._waiting: list[Array] = []
        self._done: list[Array] = []

    def add(self, traces: Array) -> None:
        if sum(each.shape[1] for each in self._waiting) >= _PIECE:
            self._reduce()
        self._waiting.append(traces)

    def log_errors(self) -> Array:
        self._reduce()
        return np.concatenate(self._done)

    def _reduce(self) -> None:
        """In place where it can be, since this would otherwise cost more than the runs."""
        log_sizes, ratios = np.concatenate(self._waiting, axis=1)
        self._waiting.clear()
        lost, runs = ~((log_sizes < math.inf) & (ratios < 1e100)), ratios.shape[1]
        log_sizes[lost], ratios[lost] = math.inf, 1.0
        ratios += 1e-300
        # The trend needs no particular scale, only to ignore the odd burst.
        trend = np.sqrt(ratios).mean(axis=1, keepdims=True) ** 2 if runs > 1 else ratios.mean()
        ratios *= 1 / trend
        ratios.clip(max=1e6, out=ratios)  # A running sum must not lose the small ones.
        starts = np.arange(0, len(ratios), _HOP)
        counts = np.diff(starts, append=len(ratios))
        means = np.add.reduceat(ratios, starts) / counts[:, None]
        nearby = ndimage.uniform_filter1d(means, _WINDOW // _HOP, axis=0).clip(1e-9)
        log_sizes += np.log(nearby).repeat(counts, axis=0)
        log_sizes.partition(runs // 2, axis=1)
        self._done.append(log_sizes[:, runs // 2] + np.log(trend).ravel())
