"""A plain delay in front of an exported filter, for an echo that lies outside its taps.

A positive one holds back the reference, and a negative one the desired signal.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.views import on_stack, window

LONGEST = 2**20
PIECE = 32  # Samples on the stack. A multiple of the look-ahead's block.


def delayed(reference: Array, desired: Array, delay: int) -> tuple[Array, Array]:
    """What the filter inside the C meets. Unlike the rest, this runs in Python."""

    def late(signal: Array, count: int) -> Array:
        return np.concatenate([np.zeros_like(signal[:count]), signal])[: len(signal)]

    return late(reference, max(delay, 0)), late(desired, max(-delay, 0))


def exchanged(delay: Any, sample: Any) -> Any:
    """Put a number into the ring, in place of the oldest, and return that."""
    oldest = delay.ring[delay.next]
    delay.ring[delay.next] = sample
    delay.next = delay.next + 1 if delay.next + 1 < len(delay.ring) else 0
    return oldest


def delay_sample(delay: Any, reference: Array, late: Array) -> None:
    for c in range(len(reference)):
        late[c] = exchanged(delay, reference[c])


def drive_delayed(
    drive: Any,
    delay: Any,
    state: Any,
    work: Any,
    reference: Array,
    desired: Array,
    result: Array,
    count: int,
) -> None:
    """Take the block a piece at a time, since the caller's samples may not be overwritten."""
    late = on_stack(delay.ring, PIECE * delay.columns)
    for start in range(0, count, PIECE):
        length = min(count - start, PIECE)
        x = window(reference, start * work.channels, length * work.channels)
        d = window(desired, start * delay.outputs, length * delay.outputs)
        filled = window(result, start * delay.outputs, length * delay.outputs)
        for k in range(length * delay.columns):
            late[k] = exchanged(delay, x[k] if delay.holds_reference else d[k])
        if delay.holds_reference:
            drive(state, work, late, d, filled, length)
        else:
            drive(state, work, x, late, filled, length)
