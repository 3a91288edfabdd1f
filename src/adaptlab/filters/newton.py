"""LMS/Newton, the ideal against which Widrow measures other filters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, dot, energy, inner, where
from adaptlab.filters.base import Filter, State
from adaptlab.filters.least_squares import SILENCE, absorb


class LMSNewton(Filter):
    """Widrow's eq. (5): w ← w + step · λ_ave · e · conj(R⁻¹ x), where R = E[x xᴴ].

    Without `covariance`, R is the scenario's. On a signal it is then estimated from the samples
    so far, which makes the filter an approximation to the ideal one.

    Parameters
    ----------
    taps, step
        As in `LMS`.
    covariance : array_like, optional
        R, with a row for each weight.

    References
    ----------
    B. Widrow and S. D. Stearns, "Adaptive Signal Processing", Prentice Hall, 1985, chapter 8.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.LMSNewton(2, step=0.05).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float | None = None
    covariance: ArrayLike | None = None

    name = "newton"
    linear = True
    max_size = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance is not None:
            object.__setattr__(self, "covariance", checks.covariance("covariance", self.covariance))

    @property
    def whitener(self) -> Array:
        """λ_ave R⁻¹, or an empty matrix if R must be estimated."""
        if self.covariance is not None:
            covariance = np.asarray(self.covariance)
        elif self.signal.covariance is not None:
            covariance = self.signal.covariance()
        else:
            return self.zeros(0, 0)
        if len(covariance) != self.size:
            raise ValueError(f"covariance must be {self.size} × {self.size}: taps times channels")
        eigenvalues = np.linalg.eigvalsh(covariance)
        if eigenvalues[0] <= 1e-14 * eigenvalues[-1]:
            raise ValueError("LMSNewton needs a covariance that can be inverted; this is singular")
        inverse: Array = eigenvalues.mean() * np.linalg.inv(covariance)
        return inverse.astype(np.result_type(inverse, self.signal.dtype))

    @property
    def follows_level(self) -> bool:
        return self.covariance is None

    def start(self) -> dict[str, Any]:
        # The estimate starts as one white regressor's worth of the signal.
        size = 0 if len(self.whitener) else self.size
        inverse = np.eye(size, dtype=self.signal.dtype) / self.signal.power
        return {"direction": self.zeros(self.size), "inverse": inverse, "seen": 0.0, "energy": 0.0}

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        length: Value = 1.0
        if len(state.inverse):
            length = self.estimate_direction(state, x)
        else:
            for i in range(len(x)):
                state.direction[i] = dot(self.whitener[i], x)
        add_conjugate(state.weights, length * self.step * error, state.direction)
        return error

    def estimate_direction(self, state: State, x: Array) -> Value:
        """Set `direction` along R⁻¹x, and return the factor that makes it λ_ave R⁻¹x."""
        share = absorb(state.inverse, state.direction, x, 1.0)
        state.energy += energy(x)
        state.seen += where(energy(x) > SILENCE * len(x) * state.reference_power, 1.0, 0.0)
        # xᴴR⁻¹x averages len(x). Far more means that the signal has changed and R is out of date.
        leverage = state.seen * share * inner(x, state.direction).real
        return share * state.energy / len(x) / max(leverage / (4 * len(x) + 16), 1.0)
