"""Runs a long rank-one law in lanes a block of steps at a time, as a stream's look-ahead does.

Sixteen runs of a long filter outgrow the fastest cache, so each sweep over the weights must serve
several steps. The weight error's norm is also wanted at every step, and follows from

    ‖v + g · conj(x)‖² = ‖v‖² + 2 Re(g · conj(v · x)) + |g|² ‖x‖².
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import power_of_two
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, dot, fill
from adaptlab.compiled.views import measured, on_stack, window
from adaptlab.filters.rule.lanes import call_correction

LEAST_TAPS = 48  # With fewer, the overlaps cost more than they save.


def _add_products(sums: Array, factor: Value, line: Array, start: int, hop: int) -> None:
    for j in range(BLOCK):
        sums[j] += factor * line[start + j * hop]


def add_response(out: Array, response: Array, line: Array, hop: int) -> None:
    """Add an FIR filter's output to each of the samples that start along a line."""
    sums, whole = on_stack(line, BLOCK), len(out) & -BLOCK
    for first in range(0, whole, BLOCK):
        copy(sums, window(out, first, BLOCK))
        for i in range(len(response)):
            _add_products(sums, response[i], line, first * hop + i, hop)
        copy(window(out, first, BLOCK), sums)
    for k in range(whole, len(out)):
        out[k] += dot(response, window(line, k * hop, len(response)))


def _add_overlaps(sums: Array, line: Array, place: int) -> None:
    for lag in range(BLOCK):
        sums[lag] += line[place + lag].conjugate() * line[place]


def _start_overlaps(heads: Array, tails: Array, line: Array, steps: int, taps: int) -> None:
    """The overlaps of the regressor at k with the `BLOCK` before it are a head plus a tail.

    The head sums the line from k to `taps`, and grows as k falls with time. The tail sums the rest.
    Nothing is subtracted, which would leave the rounding errors of a loud past.
    """
    sums = on_stack(line, BLOCK)
    fill(sums, 0.0)
    for k in range(steps):
        copy(window(tails, k * BLOCK, BLOCK), sums)
        _add_overlaps(sums, line, taps + k)
    fill(sums, 0.0)
    for place in range(steps, taps):
        _add_overlaps(sums, line, place)
    copy(heads, sums)


def _outputs(outputs: Array, weights: Array, line: Array) -> Value:
    """Of a block's regressors, the last one first. Return the weights' energy."""
    sums, distance = on_stack(line, BLOCK), 0.0
    fill(sums, 0.0)
    for i in range(len(weights)):
        _add_products(sums, weights[i], line, i, 1)
        distance += abs2(weights[i])
    copy(outputs, sums)
    return distance


def _update(weights: Array, corrections: Array, line: Array) -> None:
    gains = on_stack(line, BLOCK)
    copy(gains, corrections)
    for i in range(len(weights)):
        moved = weights[i]
        for j in range(BLOCK):
            moved += gains[j] * line[i + j].conjugate()
        weights[i] = moved


def run_ahead(rule: Any, state: Any, run: Any, batch: Any, reference: Array, span: range) -> None:
    """Run the samples at these places in the batch: whole blocks, and no more than the taps."""
    weights, gain, taps = state.weights, power_of_two(-run.exponent), len(state.weights)
    line = window(reference, span.start, 0)
    heads, outputs, gains = on_stack(line, BLOCK), on_stack(line, BLOCK), on_stack(line, BLOCK)
    _start_overlaps(heads, batch.overlaps, line, len(span), taps)
    for first in range(len(span) - BLOCK, -1, -BLOCK):
        distance = _outputs(outputs, weights, window(line, first, 0))
        for j in range(BLOCK - 1, -1, -1):
            k, output = first + j, outputs[j]
            _add_overlaps(heads, line, k)
            tails = window(batch.overlaps, k * BLOCK, BLOCK)
            for lag in range(BLOCK - 1 - j, 0, -1):
                output += gains[j + lag] * (heads[lag] + tails[lag])
            desired, energy = gain * batch.residuals[span.start + k], (heads[0] + tails[0]).real
            batch.errors[span.start + k] = desired - output
            batch.distances[span.start + k] = distance
            x = measured(window(line, k, taps), energy)
            gains[j] = move = call_correction(rule, state, x, desired, desired - output)
            distance = abs(distance + 2 * (move * output.conjugate()).real + abs2(move) * energy)
        _update(weights, gains, window(line, first, 0))
