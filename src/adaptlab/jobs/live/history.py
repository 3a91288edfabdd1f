"""The recent past of a signal, addressed by sample number, in bounded memory."""

from typing import Any, NamedTuple

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel

MEAN_MEMORY = 2.0**19  # In samples. So long that taking out the mean leaves every echo whole.


def energy(samples: Array) -> float:
    return float(np.vdot(samples, samples).real)


class History:
    """Rows of samples, one for each channel. Those before sample 0 are zeros.

    At least `memory` samples stay readable, and at most as many may be added at once. A missing
    sample, which comes as NaN, is kept as `gap`.
    """

    def __init__(self, channels: int, memory: int, dtype: np.dtype[Any], gap: float = 0.0) -> None:
        self.rows = np.full((channels, 2 * memory), 0, dtype)  # Its pages are mapped now.
        self.first, self.end, self.memory = -memory, 0, memory
        self._means, self._counts, self._gap = np.zeros(channels, dtype), np.zeros(channels), gap
        self._centre = _centre.specialised(self.rows, 0, 0, self._means, self._counts, gap)

    def span(self, start: int, stop: int) -> Array:
        return self.rows[:, start - self.first : stop - self.first]

    def row(self, start: int, stop: int) -> Array:
        """The span of the first channel."""
        return self.rows[0, start - self.first : stop - self.first]

    def grow(self, count: int) -> int:
        """Make room for more samples, and return the column of the first."""
        memory = self.memory
        if self.end + count - self.first > 2 * memory:
            self.rows[:, :memory] = self.span(self.end - memory, self.end)
            self.first = self.end - memory
        self.end += count
        return self.end - count - self.first

    def append(self, frame: Array) -> None:
        """Add samples, with channels in columns, less the running mean of each channel."""
        count = len(frame)
        column = self.grow(count)
        self.rows[:, column : column + count] = frame.T
        self._centre(self.rows, column, count, self._means, self._counts, self._gap)

    def renumber(self, by: int) -> None:
        """Add `by` to the number of every sample."""
        self.first, self.end = self.first + by, self.end + by


class Signals(NamedTuple):
    reference: History
    desired: History
    errors: History  # The filter's, as they were made at the time.


@Kernel
def _centre(rows: Array, column: int, count: int, means: Array, counts: Array, gap: float) -> None:
    for c in range(len(rows)):
        mean, seen, row = means[c], counts[c], rows[c, column : column + count]
        for n in range(count):
            if row[n] != row[n]:
                row[n] = gap
            else:
                seen = min(seen + 1, MEAN_MEMORY)
                mean += (row[n] - mean) * (1 / seen)
                row[n] -= mean
        means[c], counts[c] = mean, seen
