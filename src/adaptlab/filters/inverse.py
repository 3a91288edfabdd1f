"""P, the inverse of a correlation matrix, as RLS, Kalman and LMS/Newton keep it.

    P = (M − share · gain gainᴴ + loading · I) / fade

M is Hermitian, so half of it is kept. The latest change is not made until the next regressor comes,
when one pass over M both makes it and finds the next gain. Forgetting only changes `fade`.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled import hermitian
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.hermitian import SMALL, TILE, sweep
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import (
    abs2,
    add_conjugate,
    add_scaled,
    anywhere,
    copy,
    dot,
    fill,
    inner,
    mix,
    scale,
    where,
)
from adaptlab.compiled.views import on_stack, window
from adaptlab.filters.base import State
from adaptlab.filters.passes import regressor
from adaptlab.filters.separable import Loop, Separable

GROUP = 32  # Outputs that are worked on at once.


class WithInverse(Separable):
    """A law that moves its weights along conj(P x)."""

    def inverse_from(self, size: int, diagonal: float) -> dict[str, Any]:
        """The state of P = diagonal · I."""
        return {
            "half": self.zeros(int(hermitian.row_lengths(size).sum())),
            "gain": self.zeros(hermitian.padded(self.size)),
            "spare": self.zeros(hermitian.padded(size)),
            "share": 0.0,
            "loading": diagonal,
            "fade": 1.0,
        }

    def step_along_gain(self, shared: State) -> Value:
        """The weights move by this times the error times conj(`gain`)."""
        return shared.share

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        error = desired - dot(own.weights, x)
        amount = self.step_along_gain(shared) * error
        add_conjugate(own.weights, amount, window(shared.gain, 0, len(x)))
        return error

    def block_loop(self, outputs: int) -> Loop | None:
        return _side_by_side if outputs >= 12 else None

    def block_scratch(self, outputs: int) -> dict[str, Any]:
        groups = -(-outputs // GROUP)
        scratch = {
            "across": self.zeros(groups, self.size, GROUP),
            "amounts": self.zeros(groups, GROUP),
        }
        return scratch if self.block_loop(outputs) else {}

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        size = self.size if len(state["half"]) else 0
        gain, loading = state["gain"][:size], state["loading"] * np.eye(size)
        pending = loading - state["share"] * np.outer(gain, gain.conj())
        whole = hermitian.unpacked(state["half"], size)
        return state | {"inverse": (whole + pending) / state["fade"]}


def absorb(state: State, x: Array, forgetting: Value, loading: Value) -> Value:
    """P ← (P − g gᴴ / (λ + xᴴg)) / λ + loading · I, with g = P x. Return xᴴg / (λ + xᴴg).

    Afterwards `share` · `gain` is g / (λ + xᴴg).
    """
    sweep(state.half, state.share, state.loading, state.gain, state.spare, x)
    length = inner(x, window(state.gain, 0, len(x))).real
    state.fade *= forgetting
    state.share, state.loading = 1 / (state.fade + length), loading * state.fade
    return state.share * length


@outlined
def repair(state: State, unit: Array, due: Value, ceiling: Value) -> None:
    """Where it is `due`, take `fade` into M, and bring down any diagonal element over the ceiling.

    That is done by observing the weight to be what it already is, so the weights do not move and
    the directions that the input does excite go on being tracked. `unit` is scratch, and is zero.
    """
    growth = where(due, 1 / state.fade, 1.0)
    scale(state.half, growth)
    state.share, state.loading = growth * state.share, growth * state.loading
    state.fade = where(due, 1.0, state.fade)
    start, ragged = 0, 0 if len(unit) <= SMALL else TILE - 1
    for k in range(len(unit)):
        variance = state.half[start + k].real + state.loading - state.share * abs2(state.gain[k])
        over = due & (variance > ceiling)
        if anywhere(over):
            unit[k] = 1.0
            sweep(state.half, state.share, state.loading, state.gain, state.spare, unit)
            state.share, state.loading = where(over, 1 / (variance + ceiling), 0.0), 0.0
            unit[k] = 0.0
        start += (k | ragged) + 1


def _side_by_side(
    law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
) -> None:
    """With the outputs along the vectors, one pass makes an update and finds the next errors."""
    count, size, across = work.outputs, work.size, shared.across
    for k in range(count):
        copy(across[k // GROUP, :, k % GROUP], outputs[k].weights)
    for n in range(len(error) // count):
        x = regressor(work, line, n)
        for g in range(len(across)):
            amounts, sums = on_stack(line, GROUP), on_stack(line, GROUP)
            fill(amounts, 0.0)
            fill(sums, 0.0)
            add_scaled(amounts, law.step_along_gain(shared) if n else 0.0, shared.amounts[g])
            for i in range(size):
                weights = window(across[g, 0], i * GROUP, GROUP)
                add_scaled(weights, shared.gain[i].conjugate(), amounts)
                add_scaled(sums, -x[i], weights)
            missed = window(shared.amounts[g], 0, GROUP)
            mix(missed, 0.0, 1.0, sums)
        missed = window(shared.amounts[0], 0, count)
        add_scaled(missed, 1.0, window(desired, n * count, count))
        copy(window(error, n * count, count), missed)
        law.observe(shared, x)
    for k in range(count):
        weights = outputs[k].weights
        copy(weights, across[k // GROUP, :, k % GROUP])
        amount = law.step_along_gain(shared) * shared.amounts[k // GROUP, k % GROUP]
        add_conjugate(weights, amount, window(shared.gain, 0, size))
