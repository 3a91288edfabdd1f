"""Block LMS, in the time domain."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK, add_block, dot_block
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import (
    add_conjugate,
    add_scaled,
    anywhere,
    dot,
    fill,
    scale,
    where,
)
from adaptlab.compiled.views import on_stack
from adaptlab.filters.base import State
from adaptlab.filters.rule import is_users
from adaptlab.filters.separable import Loop, Separable
from adaptlab.filters.streaming.passes import regressor


class BlockLMS(Separable):
    """Block LMS: w ← w + step · Σ e · conj(x), with the sum over a block of samples.

    A block of one sample gives LMS. A longer one learns as fast at the same small step, but
    becomes unstable sooner.

    Parameters
    ----------
    taps : int
        The length of the filter.
    step : float
        The step size. It has no default, since none is safe for every input.
    block : int
        The samples between updates.

    References
    ----------
    G. A. Clark, S. K. Mitra and S. R. Parker, "Block implementation of adaptive digital filters",
    IEEE Transactions on Circuits and Systems 28 (6), 1981.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=4000)
    >>> al.BlockLMS(4, step=0.01).run(x, np.convolve(x, [1, 2, 3, 4])[:4000]).weights.round(2)
    array([1., 2., 3., 4.])
    """

    step: float | None = None
    block: int = 8

    name = "block-lms"
    linear = True
    scaled_state = ("gradient",)
    single_precision = True

    def start(self) -> dict[str, Any]:
        return {"gradient": self.zeros(self.size), "position": 0.0}

    def observe(self, shared: State, x: Array) -> None:
        shared.position = where(shared.position + 1 < self.block, shared.position + 1, 0.0)

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        error = desired - dot(own.weights, x)
        add_conjugate(own.gradient, error, x)
        due = shared.position == 0
        if anywhere(due):
            add_scaled(own.weights, where(due, self.step, 0.0), own.gradient)
            scale(own.gradient, where(due, 0.0, 1.0))
        return error

    def block_loop(self, outputs: int) -> Loop | None:
        return _by_blocks if self.block > 2 and not is_users(self) else None

    def safe_step(self, energy: float) -> float:
        return 1 / (self.block * energy)


def _by_blocks(
    law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
) -> None:
    """Up to BLOCK samples share one pass over the taps for their outputs, and one for the sum."""
    count, gains = work.outputs, on_stack(line, BLOCK)
    start, position, samples = 0, int(shared.position), len(error) // count
    while start < samples:
        length = min(BLOCK, law.block - position, samples - start)
        rows, ends = regressor(work, line, start + BLOCK - 1), position + length == law.block
        for k in range(count):
            own = outputs[k]
            dot_block(gains, own.weights, rows, work.channels)
            for j in range(BLOCK):
                output, gains[j] = gains[j], 0.0
                if j < length:
                    place = np.uintp((start + j) * count + k)
                    error[place] = desired[place] - output
                    gains[j] = error[place] * law.step if ends else error[place]
            add_block(own.weights if ends else own.gradient, gains, rows, work.channels)
            if ends and position:
                add_scaled(own.weights, law.step, own.gradient)
                fill(own.gradient, 0.0)
        start, position = start + length, 0 if ends else position + length
    shared.position = position
