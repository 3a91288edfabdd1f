"""Least squares by orthogonal rotations, which needs half the digits that RLS does."""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, copy, dot, fill, where
from adaptlab.compiled.records import Record
from adaptlab.filters.base import State
from adaptlab.filters.least_squares import LeastSquares


class QRRLS(LeastSquares):
    """RLS that keeps a triangular U with U w = z, and rotates each row [xᵀ, d] into √λ [U, z].

    Parameters
    ----------
    taps, forgetting, regularization
        As in `RLS`.

    References
    ----------
    W. M. Gentleman and H. T. Kung, "Matrix triangularization by systolic arrays", Proceedings of
    SPIE 298, 1981.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.QRRLS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "qr-rls"
    linear = True
    scaled_state = ("rotated",)
    max_size = 4096

    def start(self) -> dict[str, Any]:
        return {
            "triangle": np.eye(self.size, dtype=self.signal.dtype) * math.sqrt(self.delta),
            "rotated": self.zeros(self.size),
            "row": self.zeros(self.size),
            "age": 0,
        }

    def update(self, state: State, x: Array, desired: Value) -> Value:
        copy(state.row, x)
        error = rotate_in(state, desired, math.sqrt(self.retained(state, x)), 0)
        state.age += 1
        if state.age >= self.repair_interval:
            state.age = 0
            self.repair(state)
        return error

    @outlined
    def repair(self, state: State) -> None:
        """Where a direction has faded away, observe its weight to be what it already is."""
        self.expose_weights(state)
        floor = self.floor(state)
        for k in range(len(state.row)):
            faded = abs2(state.triangle[k, k]) < floor
            if anywhere(faded):
                fill(state.row, 0.0)
                state.row[k] = where(faded, math.sqrt(floor), 0.0)
                rotate_in(state, state.row[k] * state.weights[k], 1.0, k)

    def expose_weights(self, state: State) -> None:
        for i in range(len(state.row) - 1, -1, -1):
            known = dot(state.triangle[i, i + 1 :], state.weights[i + 1 :])
            state.weights[i] = (state.rotated[i] - known) * (1 / state.triangle[i, i].real)

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = weights
        state["rotated"] = state["triangle"] @ weights


def rotate_in(state: State, desired: Value, fade: Value, first: int) -> Value:
    """Annihilate `state.row`, which is zero before `first`, and return its a priori error."""
    cosines = 1.0
    for i in range(first, len(state.row)):
        upper, lower = state.triangle[i, i:], state.row[i:]
        diagonal = fade * upper[0].real
        inverse_length = 1 / math.sqrt(diagonal * diagonal + abs2(lower[0]))
        cos, sin = diagonal * inverse_length, lower[0] * inverse_length
        for k in range(len(lower)):
            a, b = fade * upper[k], lower[k]
            upper[k], lower[k] = cos * a + sin.conjugate() * b, cos * b - sin * a
        a = fade * state.rotated[i]
        state.rotated[i], desired = cos * a + sin.conjugate() * desired, cos * desired - sin * a
        cosines *= cos
    return desired * (1 / cosines)
