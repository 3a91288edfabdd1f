"""Recursive least squares, and the guards that let it run for ever."""

import math
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere, energy, where
from adaptlab.filters.base import Filter, State
from adaptlab.filters.gradient import Regularized
from adaptlab.filters.inverse import WithInverse, absorb, repair

SILENCE = 1e-5  # Of the regressor's mean energy. Below it nothing is forgotten.


class LeastSquares(Regularized, Filter):
    """What the filters that minimise Σ forgetting^(n−k) |e(k)|² have in common.

    Left out, `forgetting` gives a memory of 1000 samples or 20 per weight, whichever is longer,
    and `regularization` is a hundredth of the signal's power.
    """

    forgetting: float | None = None
    regularization: float | None = None

    normalized = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regularization is not None:
            checks.number("regularization", self.regularization, above=0)

    @property
    def retention(self) -> float:
        """The forgetting factor in force."""
        return self.forgetting or 1 - 1 / max(1000, 20 * self.size)

    @property
    def relative_regularization(self) -> float:
        return 1e-2

    @property
    def follows_level(self) -> bool:
        return True

    @property
    def delta(self) -> float:
        """The correlation matrix starts as `delta` · I."""
        return self.epsilon

    @property
    def floor_shares(self) -> Array:
        """Of the regularization, and of the power: what the start or the input would leave."""
        spread = 1e4 if self.automatic else 1e7  # Of eigenvalues, beyond which a floor applies.
        memory = 1 / (1 - self.retention) if self.retention < 1 else math.inf
        return np.array([max(self.retention**self.size, 1e-6) / 8, memory / spread])

    def floor(self, state: State) -> Value:
        """The least energy that any direction may be left with. Ordinary input never gets there.

        Where the input stops exciting a direction, the textbook filter forgets all it knew of it,
        fits it to noise, and at last overflows.
        """
        power = state.reference_power
        return min(self.floor_shares[0] * self.epsilon_at(power), self.floor_shares[1] * power)

    @property
    def repair_interval(self) -> int:
        """Rounding errors and wind-up grow as λ^-n, so by about e between repairs."""
        return max(1, round(1 / max(1 - self.retention, 1e-3)))

    def retained(self, state: State, x: Array) -> Value:
        """The forgetting factor for this sample: 1 in silence, which replaces nothing."""
        silence = SILENCE * len(x) * state.reference_power if self.automatic else 0.0
        return where(energy(x) >= silence, self.retention, 1.0)


class RLS(LeastSquares, WithInverse):
    """Recursive least squares, from P = I / regularization.

    g = P x,   w ← w + e · conj(g) / (λ + xᴴg),   P ← (P − g gᴴ / (λ + xᴴg)) / λ

    Parameters
    ----------
    taps : int
        The length of the delay line.
    forgetting : float, optional
        λ, at most 1. Left out, it gives a memory of 1000 samples or 20 a weight, whichever is
        longer.
    regularization : float, optional
        The energy that the correlation matrix starts with. Left out, it is a hundredth of the
        signal's power.

    References
    ----------
    S. Haykin, "Adaptive Filter Theory", 4th edition, Prentice Hall, 2002.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.RLS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "rls"
    linear = True
    max_size = 4096

    def start(self) -> dict[str, Any]:
        inverse = self.inverse_from(self.size, 1 / self.delta)
        return inverse | {"unit": self.zeros(self.size), "age": 0.0}

    def observe(self, shared: State, x: Array) -> None:
        due = shared.age >= self.repair_interval
        if anywhere(due):
            repair(shared, shared.unit, due, 1 / self.floor(shared))
        shared.age = where(due, 1.0, shared.age + 1)
        absorb(shared, x, self.retained(shared, x), 0.0)
