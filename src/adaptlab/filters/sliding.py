"""Delay lines that are seldom shifted, and inner products that slide along them.

A line has room in front of its newest sample. Samples go into that room, and only when it is used
up is the line shifted. A line of zeros is right wherever its newest sample is taken to be.
"""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere, inner
from adaptlab.compiled.views import window

ROOM = 64  # Samples between shifts, at most.
SPARE = 16  # Samples past the oldest, which `dot_block` and `add_block` may read.
MAX_ACCUMULATED = 256.0  # Times their size. Sliding sums are then added up afresh.


def slide(overlaps: Array, x: Array, line: Array, size: int, hop: int) -> Value:
    """Move on by a sample the inner products of the newest regressor in `x` with those in `line`.

    Return the total size that they had, which is what their rounding errors grow by.
    """
    total = 0.0
    for c in range(hop):
        entering, leaving = x[c], x[size + c]
        for lag in range(len(overlaps)):
            overlap = overlaps[lag]
            total += abs(overlap.real) + abs(overlap.imag)
            overlap += entering * line[np.uintp(lag * hop + c)].conjugate()
            overlaps[lag] = overlap - leaving * line[np.uintp(size + lag * hop + c)].conjugate()
    return total


def add_up(overlaps: Array, x: Array, line: Array, hop: int) -> None:
    """Find the same inner products afresh."""
    for lag in range(len(overlaps)):
        overlaps[lag] = inner(window(line, lag * hop, len(x)), x)


def is_inexact(overlaps: Array, accumulated: Value) -> bool:
    """After a fall in level, the rounding errors of the loud past would be all that is left."""
    return anywhere(accumulated > MAX_ACCUMULATED * len(overlaps) * overlaps[0].real)
