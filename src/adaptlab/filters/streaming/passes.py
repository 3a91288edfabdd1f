"""The compiled loops that run a rule along a stretch of signal.

Every pass takes the same arguments. `line` is the reference with time reversed and channels
interleaved, so that every regressor is a contiguous slice of it; it ends with the samples that
came before this stretch. `desired`, `error` and `history` are flat. `work` is the driver's record.
"""

import math
from collections.abc import Callable
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import copy
from adaptlab.compiled.views import window


@with_arrays
def regressor(work: Any, line: Array, n: int) -> Array:
    return window(line, len(line) - work.size - n * work.channels, work.size)


def adapting(loop: Callable[..., None]) -> Kernel:
    """Make a pass of a loop, by adding what comes before and after every one that adapts."""

    def whole_pass(
        rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
    ) -> None:
        if work.follows_level:
            rule.follow_level(state, work.power)
        loop(rule, state, work, line, desired, error, history)
        if work.last:
            rule.expose_weights(state)
            weights, lost = state.weights, 0
            for k in range(len(weights)):
                lost += not abs(weights[k].real) + abs(weights[k].imag) < math.inf
            work.lost_weights = lost

    return Kernel(whole_pass)


@adapting
def adapt(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    count, blind, size = work.outputs, work.blind != 0, len(state.weights)
    for n in range(len(error) // count):
        wanted, missed = window(desired, n * count, count), window(error, n * count, count)
        rule.update_outputs(state, regressor(work, line, n), wanted, missed, blind)
        if len(history):
            rule.expose_weights(state)
            copy(window(history, n * size, size), state.weights)


@Kernel
def hold(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    count, blind = work.outputs, work.blind != 0
    for n in range(len(error) // count):
        wanted, missed = window(desired, n * count, count), window(error, n * count, count)
        rule.hold_outputs(state, regressor(work, line, n), wanted, missed, blind)


@Kernel
def emit(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, sent: Array
) -> None:
    """As `hold`, with what the filter sends into the world in the place of a history."""
    count, width = work.outputs, len(sent) * work.outputs // len(error)
    for n in range(len(error) // count):
        wanted, missed = window(desired, n * count, count), window(error, n * count, count)
        rule.hold_outputs(state, regressor(work, line, n), wanted, missed, False)
        rule.emit(state, window(sent, n * width, width))
