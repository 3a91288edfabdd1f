"""Affine projection: NLMS on the last few samples at once, which undoes the input's colour."""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_conjugate, copy, dot, inner, where
from adaptlab.filters.base import Filter, State
from adaptlab.filters.gradient import RELATIVE_REGULARIZATION, Regularized


class AffineProjection(Regularized, Filter):
    """w ← w + step · Xᴴ (X Xᴴ + regularization · I)⁻¹ (d − X w)

    The rows of X are the last `order` regressors, and d holds their desired samples. Order 1 is
    NLMS. Left out, the regularization is a thousandth of the mean energy of X.

    Parameters
    ----------
    taps, step
        As in `NLMS`.
    order : int
        How many regressors each update uses.
    regularization : float, optional
        What is added to the diagonal of X Xᴴ.

    References
    ----------
    K. Ozeki and T. Umeda, "An adaptive filtering algorithm using an orthogonal projection to an
    affine subspace and its properties", Electronics and Communications in Japan 67-A(5), 1984.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.AffineProjection(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    order: int = 4
    step: float = 0.25
    regularization: float | None = None

    name = "affine"
    linear = True
    scaled_state = ("desired",)
    normalized = True

    def start(self) -> dict[str, Any]:
        # The order of the rows does not matter, so each new one replaces the oldest in place.
        return {
            "regressors": self.zeros(self.order, self.size),
            "desired": self.zeros(self.order),
            "gram": self.zeros(self.order, self.order),
            "factor": self.zeros(self.order, self.order),
            "amounts": self.zeros(self.order),
            "newest": 0,
        }

    @property
    def relative_regularization(self) -> float:
        return RELATIVE_REGULARIZATION * self.order * self.size

    def update(self, state: State, x: Array, desired: Value) -> Value:
        rows, amounts = state.regressors, state.amounts
        state.newest = newest = (state.newest + 1) % self.order
        copy(rows[newest], x)
        state.desired[newest] = desired
        for i in range(self.order):
            state.gram[newest, i] = inner(rows[i], x)
            state.gram[i, newest] = state.gram[newest, i].conjugate()
            amounts[i] = state.desired[i] - dot(state.weights, rows[i])
        error = amounts[newest]
        solve(state.gram, self.epsilon_at(state.reference_power), state.factor, amounts)
        for i in range(self.order):
            add_conjugate(state.weights, self.step * amounts[i], rows[i])
        return error


def solve(matrix: Array, loading: Value, factor: Array, vector: Array) -> None:
    """vector ← (matrix + loading · I)⁻¹ vector, by L D Lᴴ. Dependent rows are left out.

    `factor` is given L below its diagonal, 1 / D on it, and D Lᴴ above it.
    """
    for i in range(len(vector)):
        pivot = diagonal = matrix[i, i].real + loading
        for j in range(i):
            entry = matrix[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[k, j]
            factor[j, i] = entry.conjugate()
            factor[i, j] = entry * factor[j, j].real
            pivot -= abs2(entry) * factor[j, j].real
            vector[i] -= factor[i, j] * vector[j]
        factor[i, i] = where(pivot > 1e-12 * diagonal, 1 / pivot, 0.0)
    for i in range(len(vector) - 1, -1, -1):
        for j in range(i + 1, len(vector)):
            vector[i] -= factor[i, j] * vector[j]
        vector[i] *= factor[i, i].real
