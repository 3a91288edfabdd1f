"""Runs any law of the form w += g · conj(x) a block at a time, with the same result.

With w as it was when the block began, the output at sample j of the block is

    y[j] = w · x[j] + Σ g[i] · (conj(x[i]) · x[j])   over the samples i before j.

So a block's outputs share one pass over the weights, its updates share another, and each sample
waits only on one multiply-add. The *overlaps* conj(x[i]) · x[j] slide along a delay line.
This is the idea of Benesty and Duhamel's fast exact LMS, without their fast convolution.
"""

from collections.abc import Callable
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.blocks import (
    BLOCK,
    add_block,
    add_overlaps,
    dot_block,
    for_each_in_block,
    keep_overlaps,
    prefetch,
)
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import copy, dot, fill
from adaptlab.compiled.views import measured, on_stack, window
from adaptlab.filters.streaming.passes import adapting, regressor

CACHE_LINE = 64  # Bytes.


def pays(taps: int, channels: int) -> bool:
    """A sample's overlaps cost about as much as `BLOCK` taps, and more with several channels."""
    return taps >= min(max(4 * channels, BLOCK), 64)


def _find_overlaps(table: Array, line: Array, first: int, taps: int, hop: int) -> None:
    """Fill a row of `table` for each sample, from the one whose regressor starts at `first`.

    A sliding sum that subtracts would be left with the rounding errors of a loud past. These only
    add: within `taps` samples, a window is the end of the first window, and what has come since.
    """
    sums, count, newest = on_stack(line, BLOCK), len(table) // BLOCK, first - (BLOCK - 1) * hop
    fill(sums, 0.0)
    for age in range(taps - count):
        keep_overlaps(sums, table, window(line, newest + age * hop, 0), hop)
    for j in range(count - 1, -1, -1):
        oldest = window(line, newest + (taps - 1 - j) * hop, 0)
        keep_overlaps(sums, window(table, j * BLOCK, BLOCK), oldest, hop)
    fill(sums, 0.0)
    for j in range(1, count):
        add_overlaps(sums, window(table, j * BLOCK, BLOCK), window(line, newest - j * hop, 0), hop)


def _settle(j: int, rule: Any, state: Any, rows: Array, hop: int, block: tuple[Array, ...]) -> None:
    """Find the gain of sample j, and what its update does to the errors after it."""
    overlaps, desired, errors, gains = block
    row = window(overlaps, j * BLOCK, BLOCK)
    x = measured(window(rows, (BLOCK - 1 - j) * hop, len(state.weights)), row[BLOCK - 1].real)
    gains[j] = rule.correction(state, x, desired[j], errors[j])
    for lag in range(1, BLOCK - j):
        errors[j + lag] -= gains[j] * row[BLOCK - 1 - lag]


def _settle_in_proportion(
    j: int, rule: Any, state: Any, rows: Array, hop: int, block: tuple[Array, ...]
) -> None:
    """The same for a gain that is a multiple of the error. The next two need not wait for it."""
    overlaps, desired, errors, gains = block
    row = window(overlaps, j * BLOCK, BLOCK)
    x = measured(window(rows, (BLOCK - 1 - j) * hop, len(state.weights)), row[BLOCK - 1].real)
    gains[j] = rule.correction(state, x, desired[j], 1.0)
    step = gains[j].real  # In the signal's precision.
    gains[j] = step * errors[j]
    for lag in range(1, BLOCK - j):
        overlap = row[BLOCK - 1 - lag]
        errors[j + lag] -= errors[j] * (step * overlap) if lag < 3 else gains[j] * overlap


def _looking_ahead(settle: Callable[..., None]) -> Kernel:
    @adapting
    def look_ahead(
        rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
    ) -> None:
        hop, size, weights = work.channels, work.size, state.weights
        whole, batch = len(error) & -BLOCK, len(work.overlaps) // BLOCK
        errors, gains = on_stack(line, BLOCK), on_stack(line, BLOCK)
        for start in range(0, whole, batch):
            table = window(work.overlaps, 0, min(batch, whole - start) * BLOCK)
            if hop == 1:  # Apart, so that its loops hold no test.
                _find_overlaps(table, line, len(line) - size - start, size, 1)
            else:
                _find_overlaps(table, line, len(line) - size - start * hop, size // hop, hop)
            for n in range(start, min(start + batch, whole), BLOCK):
                for place in range(n * line.itemsize, (n + BLOCK) * line.itemsize, CACHE_LINE):
                    prefetch(work.next_reference + place)
                    prefetch(work.next_output + place)
                rows, wanted = regressor(work, line, n + BLOCK - 1), window(desired, n, BLOCK)
                dot_block(errors, weights, rows, hop)
                for j in range(BLOCK):
                    errors[j] = wanted[j] - errors[j]
                block = window(table, (n - start) * BLOCK, 0), wanted, errors, gains
                for_each_in_block(settle, (rule, state, rows, hop, block))
                add_block(weights, gains, rows, hop)
                copy(window(error, n, BLOCK), errors)
        for n in range(whole, len(error)):
            error[n] = rule.update(state, regressor(work, line, n), desired[n])

    return look_ahead


for_any_gain = _looking_ahead(_settle)
for_proportional_gain = _looking_ahead(_settle_in_proportion)


@Kernel
def hold_weights(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    """The frozen pass of any filter whose output is weights · x. It is compiled once for all."""
    whole, outputs = len(error) & -BLOCK, on_stack(line, BLOCK)
    for n in range(0, whole, BLOCK):
        dot_block(outputs, state.weights, regressor(work, line, n + BLOCK - 1), work.channels)
        for j in range(BLOCK):
            error[n + j] = desired[n + j] - outputs[j]
    for n in range(whole, len(error)):
        error[n] = desired[n] - dot(state.weights, regressor(work, line, n))
