"""Delay lines that are seldom shifted, and inner products that slide along them.

A line has room in front of its newest sample. Samples go into that room, and only when it is used
up is the line shifted. A line of zeros is right wherever its newest sample is taken to be.
"""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere

ROOM = 64  # Samples between shifts, at most.
WEAR = 256.0  # Sliding sums are added up afresh before rounding has cost them eight bits.


def slide(overlaps: Array, line: Array, size: int, hop: int) -> Value:
    """Move on by a sample the inner products of a regressor with itself and with those before it.

    Return the total size that they had, which is what their rounding errors grow by.
    """
    total = 0.0
    for c in range(hop):
        entering, leaving = line[c], line[size + c]
        for lag in range(len(overlaps)):
            overlap = overlaps[lag]
            total += abs(overlap.real) + abs(overlap.imag)
            overlap += entering * line[np.uintp(lag * hop + c)].conjugate()
            overlaps[lag] = overlap - leaving * line[np.uintp(size + lag * hop + c)].conjugate()
    return total


def is_worn(overlaps: Array, wear: Value) -> bool:
    """After a fall in level, the rounding errors of the loud past would be all that is left."""
    return anywhere(wear > WEAR * len(overlaps) * overlaps[0].real)
