"""What the median run does."""

import math

import numpy as np
from scipy import ndimage

from adaptlab.checks import Array

_WINDOW = 64  # Steps. The median of a single squared error would lie 3.4 dB low.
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
        if sum(each.shape[2] for each in self._waiting) >= _PIECE:
            self._reduce()
        self._waiting.append(traces)

    def log_errors(self) -> Array:
        self._reduce()
        return np.concatenate(self._done)

    def _reduce(self) -> None:
        log_sizes, ratios = np.concatenate(self._waiting, axis=2)
        self._waiting.clear()
        lost = ~(log_sizes < math.inf) | ~(ratios < 1e100)
        ratios = np.where(lost, 1.0, ratios) + 1e-300
        # The trend needs no particular scale, only to ignore the odd burst.
        trend = np.sqrt(ratios).mean(axis=0) ** 2 if len(ratios) > 1 else ratios.mean()
        relative = (ratios / trend).clip(max=1e6)  # A running sum must not lose the small ones.
        nearby = ndimage.uniform_filter1d(relative, _WINDOW, axis=1).clip(1e-9)
        levels = np.where(lost, math.inf, log_sizes + np.log(nearby))
        middle = len(levels) // 2
        self._done.append(np.partition(levels, middle, axis=0)[middle] + np.log(trend))
