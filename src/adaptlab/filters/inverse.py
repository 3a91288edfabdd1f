"""P, the inverse of a correlation matrix, as RLS, Kalman and LMS/Newton keep it.

    P = (M − share · direction directionᴴ + loading · I) / fade

M is Hermitian, so half of it is kept. The latest change is not made until the next regressor comes,
when one pass over M both makes it and finds the next direction. Forgetting only changes `fade`.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled import hermitian
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.freezing import reach
from adaptlab.compiled.hermitian import SMALL, TILE, sweep, sweep_rows
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_conjugate, anywhere, dot, inner, scale, where
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.rule import Rule, user_wrote
from adaptlab.filters.separable import Loop, Separable
from adaptlab.filters.streaming import side_by_side


class WithInverse(Separable):
    """A law that moves its weights along conj(P x)."""

    def inverse_from(self, size: int, diagonal: float) -> dict[str, Any]:
        """The state of P = diagonal · I."""
        return {
            "half": self.zeros(int(hermitian.row_lengths(size).sum())),
            "direction": self.zeros(hermitian.padded(self.size)),
            "spare": self.zeros(hermitian.padded(size)),
            "share": 0.0,
            "loading": diagonal,
            "fade": 1.0,
        }

    def step_along(self, shared: State) -> Value:
        """The weights move by this times the error times conj(`direction`)."""
        return shared.share

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        error = desired - dot(own.weights, x)
        amount = self.step_along(shared) * error
        add_conjugate(own.weights, amount, window(shared.direction, 0, len(x)))
        return error

    def block_loop(self, outputs: int) -> Loop | None:
        return side_by_side.adapt if side_by_side.pays(outputs) else None

    def block_scratch(self, outputs: int) -> dict[str, Any]:
        return side_by_side.scratch(self, outputs) if self.block_loop(outputs) else {}

    def _describe(self) -> Rule:
        in_use = user_wrote(self, "start") and "observe" in reach(self, "update_outputs")[0]
        return super()._describe().but(derived_state=("inverse",) if in_use else ())

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        if "half" not in state or "inverse" in state:  # A subclass has a matrix of its own.
            return state
        size = self.size if len(state["half"]) else 0
        column, loading = state["direction"][:size], state["loading"] * np.eye(size)
        pending = loading - state["share"] * np.outer(column, column.conj())
        whole = hermitian.unpacked(state["half"], size)
        return state | {"inverse": (whole + pending) / state["fade"]}


def absorb(state: State, x: Array, forgetting: Value, loading: Value) -> Value:
    """P ← (P − g gᴴ / (λ + xᴴg)) / λ + loading · I, with g = P x. Return xᴴg / (λ + xᴴg).

    Afterwards `share` · `direction` is g / (λ + xᴴg).
    """
    if len(x) > SMALL:
        sweep(state.half, state.share, state.loading, state.direction, state.spare, x)
        length = inner(x, window(state.direction, 0, len(x))).real
    elif len(x) == 5:  # With the sizes spelled out, the loops vanish.
        length = _sweep_small(state, x, 5)
    elif len(x) > 2:
        length = _sweep_small(state, x, 4) if len(x) == 4 else _sweep_small(state, x, 3)
    else:
        length = _sweep_small(state, x, 2) if len(x) == 2 else _sweep_small(state, x, 1)
    state.fade *= forgetting
    state.share, state.loading = 1 / (state.fade + length), loading * state.fade
    return state.share * length


def _sweep_small(state: State, x: Array, size: int) -> Value:
    """`inner` would load as a vector what was just stored as numbers, and wait for that."""
    sweep_rows(
        state.half, state.share, state.loading, state.direction, state.spare, window(x, 0, size)
    )
    length = 0.0
    for k in range(size):
        length += (x[k].conjugate() * state.direction[k]).real
    return length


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
        variance = (
            state.half[start + k].real + state.loading - state.share * abs2(state.direction[k])
        )
        over = due & (variance > ceiling)
        if anywhere(over):
            unit[k] = 1.0
            sweep(state.half, state.share, state.loading, state.direction, state.spare, unit)
            state.share, state.loading = where(over, 1 / (variance + ceiling), 0.0), 0.0
            unit[k] = 0.0
        start += (k | ragged) + 1
