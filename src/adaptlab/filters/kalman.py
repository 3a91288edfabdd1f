"""The Kalman filter for a plant that takes a random walk."""

import math
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, dot
from adaptlab.filters.base import State
from adaptlab.filters.least_squares import LeastSquares, absorb, repair


class Kalman(LeastSquares):
    """RLS that forgets by adding to P, where RLS multiplies: it cannot wind up exponentially.

    g = P x,   w ← w + e · conj(g) / (1 + xᴴg),   P ← P − g gᴴ / (1 + xᴴg) + (drift / noise) · I

    `drift` and `noise` are variances, as in `Scenario`, and `noise` · P is the covariance of the
    weights' error. P starts as I / regularization. Without those two, their ratio is
    (1 − forgetting)² / the signal's power, which on white input gives RLS's memory.

    Parameters
    ----------
    taps, forgetting, regularization
        As in `RLS`.
    drift, noise : float, optional
        Give both, in place of `forgetting`, or neither.

    References
    ----------
    R. E. Kalman, "A new approach to linear filtering and prediction problems", Journal of Basic
    Engineering 82(1), 1960.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.Kalman(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    _: KW_ONLY
    drift: float | None = None
    noise: float | None = None

    name = "kalman"
    linear = True
    max_size = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.drift is None and self.noise is None:
            return
        if self.drift is None or self.noise is None or self.forgetting is not None:
            raise ValueError("Kalman takes either forgetting, or both drift and noise")
        checks.number("drift", self.drift, least=0)
        checks.number("noise", self.noise, above=0)

    def start(self) -> dict[str, Any]:
        inverse = np.eye(self.size, dtype=self.signal.dtype) / self.delta
        return {"inverse": inverse, "gain": self.zeros(self.size), "age": 0}

    @property
    def given_diffusion(self) -> float:
        """drift / noise, or a negative number if they are left out."""
        return -1.0 if self.drift is None or self.noise is None else self.drift / self.noise

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        share = absorb(state.inverse, state.gain, x, 1.0)
        add_conjugate(state.weights, share * error, state.gain)
        usual = (1 - self.retention) ** 2 / state.reference_power
        diffusion = usual if self.given_diffusion < 0 else self.given_diffusion
        for k in range(len(x)):
            state.inverse[k, k] += diffusion
        state.age = (state.age + 1) % self.repair_interval
        if state.age == 0:
            repair(state.inverse, state.gain, math.inf)
        return error
