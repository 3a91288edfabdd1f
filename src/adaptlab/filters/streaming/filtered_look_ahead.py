"""`look_ahead` for filtered-x with one reference, one loudspeaker and one microphone.

An update adds g · conj(u), where u is the filtered regressor. So it changes a later output of the
block by g times the overlap of that u with the later x, and what the weights make of a later u by
g times the overlap of the two.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK, add_block, dot_block
from adaptlab.compiled.primitives import copy, fill
from adaptlab.compiled.views import on_stack, window
from adaptlab.filters.sliding import MAX_ACCUMULATED, add_up, slide
from adaptlab.filters.streaming.passes import adapting, regressor


def _correct(
    outputs: Array, gains: Array, j: int, overlaps: Array, x: Array, u: Array, accumulated: float
) -> float:
    """Slide the overlaps on to sample j, and add the earlier updates to its output."""
    accumulated += slide(overlaps, x, u, len(x), 1)
    size = 0.0
    for lag in range(BLOCK):
        size += abs(overlaps[lag].real) + abs(overlaps[lag].imag)
    if not accumulated <= MAX_ACCUMULATED * BLOCK * size:
        add_up(overlaps, x, u, 1)
        accumulated = 0.0
    for i in range(j):
        outputs[j] += gains[i] * overlaps[j - i]
    return accumulated


@adapting
def look_ahead(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    weights, size, whole = state.weights, work.size, len(error) & -BLOCK
    outputs, ideal, gains = on_stack(line, BLOCK), on_stack(line, BLOCK), on_stack(line, BLOCK)
    path, heard = rule.path[0], on_stack(line, BLOCK)
    with_x, with_u = on_stack(line, BLOCK), on_stack(line, BLOCK)
    fill(with_x, 0.0)
    fill(with_u, 0.0)
    x_accumulated = u_accumulated = math.inf
    for n in range(0, whole, BLOCK):
        if state.newest < BLOCK:
            rule.make_room(state, 1)
        rows = regressor(work, line, n + BLOCK - 1)
        inputs = window(state.inputs[0], state.newest - BLOCK, BLOCK)
        filtered = window(state.filtered[0], state.newest - BLOCK, size)
        copy(inputs, rows)
        dot_block(outputs, rule.model[0, 0], inputs, 1)
        for j in range(BLOCK):
            filtered[BLOCK - 1 - j] = outputs[j]
        # What the microphone hears of earlier blocks. Each output adds its part when it is known.
        sent = window(state.outputs, state.newest - BLOCK, BLOCK)
        fill(sent, 0.0)
        dot_block(heard, path, sent, 1)
        dot_block(outputs, weights, rows, 1)
        if rule.compensated:
            dot_block(ideal, weights, filtered, 1)
        for j in range(BLOCK):
            state.newest -= 1
            x, u = window(rows, BLOCK - 1 - j, size), window(filtered, BLOCK - 1 - j, size)
            x_accumulated = _correct(outputs, gains, j, with_x, x, u, x_accumulated)
            sent[BLOCK - 1 - j] = outputs[j]
            missed = desired[n + j] - heard[j]
            for lag in range(min(j + 1, len(path))):
                missed -= path[lag] * outputs[j - lag]
            error[n + j] = missed
            if rule.compensated:
                u_accumulated = _correct(ideal, gains, j, with_u, u, u, u_accumulated)
                missed = rule.disturbance(state, 0, desired[n + j], missed) - ideal[j]
            rule.follow_energy(state, 1, 1)
            gains[j] = rule.step_in_force(state) * missed
        add_block(weights, gains, filtered, 1)
    for n in range(whole, len(error)):
        x = regressor(work, line, n)
        rule.update_outputs(state, x, window(desired, n, 1), window(error, n, 1), False)
