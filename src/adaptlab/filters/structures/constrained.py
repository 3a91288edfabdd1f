"""Adaptation under linear constraints, as in Frost's beamformer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, add_scaled, copy, dot, inner
from adaptlab.compiled.records import Record
from adaptlab.filters.base import State
from adaptlab.filters.rule import Rule
from adaptlab.filters.structures.base import Structure


class Constrained(Structure):
    """Keeps `constraints @ weights.ravel() == response` while it adapts.

    Given no desired signal it makes its output as weak as the constraints allow. With the default
    constraints that is Frost's beamformer: what reaches all channels at once passes through
    `response`, and all else is cancelled. Delay the channels so that the wanted source does that.

    Parameters
    ----------
    filter : Filter
        The law.
    constraints : array_like, shape (count, taps × channels), optional
        Left out, there is one for each tap: the sum of its weights over the channels.
    response : array_like, shape (count,), optional
        Left out with the constraints, it is a delay of `taps // 2` samples.

    References
    ----------
    O. L. Frost, "An algorithm for linearly constrained adaptive array processing", Proceedings of
    the IEEE 60(8), 1972.

    Examples
    --------
    >>> wanted, jammer = np.random.default_rng(0).normal(size=(2, 5000))
    >>> array = np.c_[wanted + 10 * jammer, wanted + 5 * jammer]
    >>> al.Constrained(al.RLS(1)).run(array).weights.round(1)
    array([[-1.,  2.]])
    """

    constraints: ArrayLike | None = None
    response: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = self.taps
        if self.constraints is not None:
            vars(self)["constraints"] = matrix = checks.constant(
                "constraints", np.atleast_2d(self.constraints), (2,)
            )
            if (rows := len(matrix)) > np.linalg.matrix_rank(matrix):
                raise ValueError("one of the constraints follows from the others: leave it out")
            if self.response is None:
                raise ValueError("constraints need a response, with a value for each")
        if self.response is not None:
            vars(self)["response"] = values = checks.constant(
                "response", np.atleast_1d(self.response)
            )
            if len(values) != rows:
                raise ValueError(
                    f"there are {rows} constraints, but response has {len(values)} values"
                )

    @property
    def length(self) -> int:
        return self.size

    def _describe(self) -> Rule:
        return super()._describe().but(weight_axes=(self.taps, ...), needs_desired=False)

    def _equations(self) -> tuple[Array, Array]:
        """The same constraints, with orthonormal rows."""
        frost = self.constraints is None
        matrix = (
            np.kron(np.eye(self.taps), np.ones(self.signal.channels))
            if frost
            else np.asarray(self.constraints)
        )
        if matrix.shape[1] != self.size:
            raise ValueError(f"constraints must have {self.size} columns: taps times channels")
        response = np.eye(self.taps)[self.taps // 2] if self.response is None else self.response
        basis, triangle = np.linalg.qr(matrix.conj().T)
        return basis.conj().T, np.linalg.solve(triangle.conj().T, np.asarray(response))

    @property
    def rows(self) -> Array:
        return self._equations()[0].astype(self.signal.dtype)

    @property
    def values(self) -> Array:
        return self._equations()[1].astype(self.signal.dtype)

    def start(self) -> dict[str, Any]:
        least = self.values @ self.rows.conj()
        return super().start() | {"weights": least, "free": self.zeros(self.size)}

    def load_weights(self, state: Record, weights: Array) -> None:
        if not np.allclose(self.rows @ weights, self.values, atol=1e-5 * abs(weights).max()):
            raise ValueError("the given weights do not meet the constraints")
        super().load_weights(state, weights)

    def build(self, state: State, x: Array) -> None:
        copy(state.regressor, x)

    def blind_target(self, output: Value) -> Value:
        return 0 * output

    @with_arrays
    def direction(self, state: State) -> Array:
        """The part of the regressor that moves within the constraints can reach."""
        free: Array = state.free
        copy(free, state.regressor)
        for i in range(len(self.rows)):
            add_scaled(free, -inner(self.rows[i], free), self.rows[i])
        return free

    def move(self, state: State, change: Array) -> None:
        """Projecting the weights, and not the change, also undoes rounding errors."""
        add_scaled(state.weights, 1.0, change)
        for i in range(len(self.rows)):
            add_conjugate(
                state.weights, self.values[i] - dot(self.rows[i], state.weights), self.rows[i]
            )
