"""Runs any law of the form w += g · conj(x) a block at a time, with the same result.

With w as it was when the block began, the output at sample j of the block is

    y[j] = w · x[j] + Σ g[i] · (conj(x[i]) · x[j])   over the samples i before j.

So a block's outputs share one pass over the weights, its updates share another, and each sample
waits only on one multiply-add. The *overlaps* conj(x[i]) · x[j] slide along a delay line.
This is the idea of Benesty and Duhamel's fast exact LMS, without their fast convolution.
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.blocks import (
    BLOCK,
    add_block,
    add_overlaps,
    dot_block,
    for_each_in_block,
    prefetch,
)
from adaptlab.compiled.primitives import fill
from adaptlab.compiled.views import measured, on_stack, window
from adaptlab.filters.passes import adapting, regressor

CACHE_LINE = 64  # Bytes.


def pays(taps: int, channels: int) -> bool:
    """A sample's overlaps cost about as much as `BLOCK` taps, and more with several channels."""
    return taps >= min(max(4 * channels, BLOCK), 64)


def _find_overlaps(table: Array, line: Array, first: int, taps: int, hop: int) -> None:
    """Fill a row of `table` for each sample, from the one whose regressor starts at `first`.

    A sliding sum that subtracts would be left with the rounding errors of a loud past. These only
    add: within `taps` samples, a window is the end of the first window, and what has come since.
    """
    sums, unused = on_stack(line, BLOCK), on_stack(line, BLOCK)
    fill(table, 0.0)
    for start in range(0, len(table) // BLOCK, taps):
        count = min(taps, len(table) // BLOCK - start)
        rows, newest = window(table, start * BLOCK, 0), first - (start + BLOCK - 1) * hop
        fill(sums, 0.0)
        for age in range(taps - count):
            add_overlaps(sums, unused, window(line, newest + age * hop, 0), hop)
        for j in range(count - 1, -1, -1):
            oldest = window(line, newest + (taps - 1 - j) * hop, 0)
            add_overlaps(sums, window(rows, j * BLOCK, BLOCK), oldest, hop)
        fill(sums, 0.0)
        for j in range(1, count):
            add_overlaps(
                sums, window(rows, j * BLOCK, BLOCK), window(line, newest - j * hop, 0), hop
            )


def _settle(
    j: int,
    rule: Any,
    state: Any,
    rows: Array,
    hop: int,
    overlaps: Array,
    block: tuple[Array, ...],
) -> None:
    """Find the gain of sample j, and what its update does to the errors after it."""
    desired, errors, gains = block
    row = window(overlaps, j * BLOCK, BLOCK)
    x = measured(window(rows, (BLOCK - 1 - j) * hop, len(state.weights)), row[BLOCK - 1].real)
    gains[j] = rule.correction(state, x, desired[j], errors[j])
    for lag in range(1, BLOCK - j):
        errors[j + lag] -= gains[j] * row[BLOCK - 1 - lag]


def _adapt_block(
    rule: Any, state: Any, rows: Array, hop: int, overlaps: Array, desired: Array, error: Array
) -> None:
    errors, gains = on_stack(rows, BLOCK), on_stack(rows, BLOCK)
    dot_block(errors, state.weights, rows, hop)
    for j in range(BLOCK):
        errors[j] = desired[j] - errors[j]
    for_each_in_block(_settle, (rule, state, rows, hop, overlaps, (desired, errors, gains)))
    add_block(state.weights, gains, rows, hop)
    for j in range(BLOCK):
        error[j] = errors[j]


@adapting
def look_ahead(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    hop, whole, batch = work.channels, len(error) & -BLOCK, len(work.overlaps) // BLOCK
    for start in range(0, whole, batch):
        table = window(work.overlaps, 0, min(batch, whole - start) * BLOCK)
        if hop == 1:  # Apart, so that its loops hold no test.
            _find_overlaps(table, line, len(line) - work.size - start, work.size, 1)
        else:
            _find_overlaps(table, line, len(line) - work.size - start * hop, work.size // hop, hop)
        for n in range(start, min(start + batch, whole), BLOCK):
            rows, overlaps = (
                regressor(work, line, n + BLOCK - 1),
                window(table, (n - start) * BLOCK, 0),
            )
            for place in range(n * line.itemsize, (n + BLOCK) * line.itemsize, CACHE_LINE):
                prefetch(work.next_reference + place)
                prefetch(work.next_output + place)
            _adapt_block(
                rule, state, rows, hop, overlaps, window(desired, n, BLOCK), window(error, n, BLOCK)
            )
    for n in range(whole, len(error)):
        error[n] = rule.update(state, regressor(work, line, n), desired[n])
