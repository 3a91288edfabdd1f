"""`streaming.look_ahead` for a processor with no vectors, where the loads are what costs time.

A block of samples shares one sweep over the weights for its outputs, and one for its updates.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.primitives import dot, energy
from adaptlab.compiled.views import measured, on_stack, window
from adaptlab.exporting.c.library import Intrinsic, Iteration
from adaptlab.exporting.c.scalars import scalar
from adaptlab.exporting.delay_line import latest, read_only
from adaptlab.filters.base import Filter
from adaptlab.filters.rule import describe

BLOCK = 8  # Its sums, and the samples that they share, fit the 32 registers of a Cortex-M4F.
MOST_PASSED = 1024.0  # The sliding sums keep all but ten of their bits.

#: `range(count)`, with a request to the compiler to unroll the loop.
unrolled: Any = Intrinsic(lambda _, count: replace(Iteration(scalar(0), count), unrolled=True))


def pays(rule: Filter) -> bool:
    is_real = np.dtype(rule.signal.dtype).kind == "f"
    return describe(rule).is_rank_one and is_real and rule.taps > BLOCK


def blank(dtype: Any) -> dict[str, Any]:
    return {"overlaps": np.zeros(BLOCK, dtype), "passed_energy": 0.0, "only_energy": 0}


def add_products(outputs: Array, weights: Array, line: Array, hop: int) -> None:
    """outputs[j] += weights · regressor j"""
    for k in unrolled(len(weights)):
        for j in unrolled(BLOCK):
            outputs[j] += weights[k] * line[k + (BLOCK - 1 - j) * hop]


def add_updates(weights: Array, gains: Array, line: Array, hop: int) -> None:
    """weights += Σ gains[j] · regressor j"""
    for k in unrolled(len(weights)):
        for j in unrolled(BLOCK):
            weights[k] += gains[j] * line[k + (BLOCK - 1 - j) * hop]


def find_overlaps(work: Any, x: Array) -> None:
    """overlaps[lag] is the inner product of this regressor and the one `lag` samples before."""
    for lag in range(BLOCK):
        work.overlaps[lag] = dot(x[: work.size], window(x, lag * work.channels, work.size))


def slide_overlaps(overlaps: Array, x: Array, size: int, hop: int) -> None:
    """The same, from those of the last sample."""
    for c in range(hop):
        for lag in unrolled(BLOCK):
            overlaps[lag] += x[c] * x[lag * hop + c]
            overlaps[lag] -= x[size + c] * x[size + lag * hop + c]


def forget_overlaps(work: Any) -> None:
    work.passed_energy = math.inf


def slide_energy(work: Any, x: Array) -> Any:
    """Keep overlaps[0] up to date, as `look_ahead` does, and let the others go."""
    for c in range(work.channels):
        work.overlaps[0] += x[c] ** 2 - x[work.size + c] ** 2
    work.passed_energy += abs(work.overlaps[0])
    if not work.passed_energy <= MOST_PASSED * work.overlaps[0]:
        work.passed_energy = work.overlaps[0] = energy(x[: work.size])
    work.only_energy = 1
    return work.overlaps[0]


def lone_regressor(work: Any, needs_energy: bool) -> Any:
    """The regressor of a sample that is not part of a block."""
    if needs_energy:
        return measured(latest(work, 1), slide_energy(work, latest(work, 2)))
    forget_overlaps(work)
    return latest(work, 1)


def look_ahead(rule: Any, state: Any, work: Any, desired: Array, error: Array) -> None:
    """Adapt to the last BLOCK samples, with the result of taking them one by one.

    Each update adds gains[j] · regressor j to the weights. So it changes a later output of the
    block by gains[j] times the overlap of the two regressors. The weights are then read once for
    all the outputs, and written once for all the updates, a few registers' worth at a time.
    """
    size, hop, whole = work.size, work.channels, work.size // BLOCK * BLOCK
    line = read_only(window(work.line, work.newest, size + 2 * BLOCK * hop))
    outputs = np.zeros(BLOCK)
    for k in range(0, whole, BLOCK):
        add_products(outputs, window(state.weights, k, BLOCK), line[k:], hop)
    if whole < size:
        add_products(outputs, state.weights[whole:], line[whole:], hop)

    gains, overlaps = on_stack(line, BLOCK), work.overlaps.copy()
    passed_energy = math.inf if work.only_energy else work.passed_energy
    for j in unrolled(BLOCK):
        x = window(line, (BLOCK - 1 - j) * hop, size + BLOCK * hop)
        slide_overlaps(overlaps, x, size, hop)
        # Sliding leaves rounding errors in proportion to all the energy that has passed.
        passed_energy += abs(overlaps[0])
        if not passed_energy <= MOST_PASSED * overlaps[0]:
            find_overlaps(work, x)
            overlaps[:] = work.overlaps
            passed_energy = overlaps[0]
        missed = desired[j] - outputs[j]
        for i in range(j):
            missed -= gains[i] * overlaps[j - i]
        gains[j] = rule.correction(state, measured(x[:size], overlaps[0]), desired[j], missed)
        error[j] = missed
    work.overlaps[:], work.passed_energy, work.only_energy = overlaps, passed_energy, 0

    for k in range(0, whole, BLOCK):
        add_updates(window(state.weights, k, BLOCK), gains, line[k:], hop)
    if whole < size:
        add_updates(state.weights[whole:], gains, line[whole:], hop)
