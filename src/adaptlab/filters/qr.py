"""Least squares by orthogonal rotations, which needs half the digits that RLS does."""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, copy, dot, fill, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.least_squares import LeastSquares
from adaptlab.filters.separable import Separable


class QRRLS(LeastSquares, Separable):
    """RLS that keeps a triangular U with U w = z, and rotates each row [xᵀ, d] into √λ [U, z].

    U has ones on its diagonal and an energy for each row, so the rotations need no square roots.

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
            "triangle": np.eye(self.size, dtype=self.signal.dtype),
            "energies": np.full(self.size, self.delta),
            "rotated": self.zeros(self.size),  # z
            "row": self.zeros(self.size),
            # The latest rotations.
            "pivots": self.zeros(self.size),
            "cosines": np.zeros(self.size),
            "sines": self.zeros(self.size),
            "age": 0.0,
        }

    def observe(self, shared: State, x: Array) -> None:
        shared.age = where(shared.age >= self.repair_interval, 1.0, shared.age + 1)
        copy(shared.row, x)
        _rotate_in(shared, self.retained(shared, x), 0)

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        return _rotate(shared, own.rotated, desired)

    def next_repair(self, shared: State, start: int) -> int:
        """Where a direction has faded away, observe its weight to be what it already is."""
        due = shared.age >= self.repair_interval
        return _refill(shared, due, self.floor(shared), start) if anywhere(due) else 0

    @outlined
    def follow_repair(self, shared: State, own: State) -> None:
        _rotate(shared, own.rotated, dot(shared.pivots, own.rotated))

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = Separable.update(self, state, x, desired)
        row = self.next_repair(state, 0)
        while row:
            self.follow_repair(state, state)
            row = self.next_repair(state, row)
        return error

    def expose_weights(self, state: State) -> None:
        self.find_weights(state, state)

    def find_weights(self, shared: State, own: State) -> None:
        for i in range(len(own.weights) - 1, -1, -1):
            known = dot(shared.triangle[i, i + 1 :], own.weights[i + 1 :])
            own.weights[i] = own.rotated[i] - known

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = state["rotated"] = weights


def _rotate_in(shared: State, forgetting: Value, start: int) -> None:
    """Annihilate `row`, which is zero before `start`, and keep the rotations that did it."""
    size, weight = len(shared.row), 1.0
    for i in range(start, size):
        pivot, kept = shared.row[i], forgetting * shared.energies[i]
        shared.energies[i] = total = kept + weight * abs2(pivot)
        cos, sin = kept * (1 / total), weight * (1 / total) * pivot.conjugate()
        shared.pivots[i], shared.cosines[i], shared.sines[i] = pivot, cos, sin
        weight = weight * cos
        first = i - i % 8 if size > 8 else i  # Both are zero before i. Aligned vectors are quicker.
        upper = window(shared.triangle[i], first, size - first)
        lower = window(shared.row, first, size - first)
        for k in range(size - first):
            a, b = upper[k], lower[k]
            upper[k], lower[k] = cos * a + sin * b, b - pivot * a
        shared.triangle[i, i] = 1.0


def _rotate(shared: State, rotated: Array, desired: Value) -> Value:
    """Put a desired sample through the same rotations. What is left is its a priori error."""
    for i in range(len(rotated)):
        before = rotated[i]
        rotated[i] = shared.cosines[i] * before + shared.sines[i] * desired
        desired = desired - shared.pivots[i] * before
    return desired


@outlined
def _refill(shared: State, due: Value, floor: Value, start: int) -> int:
    """Give energy to the first faded row from `start` on. Return the row after it, or 0 if none."""
    for k in range(start, len(shared.row)):
        faded = due & (shared.energies[k] < floor)
        if anywhere(faded):
            fill(shared.row, 0.0)
            shared.row[k] = where(faded, math.sqrt(floor), 0.0)
            fill(shared.pivots, 0.0)
            fill(shared.cosines, 1.0)
            fill(shared.sines, 0.0)
            _rotate_in(shared, 1.0, k)
            return k + 1
    return 0
