"""The Kalman filter for a plant that takes a random walk."""

from dataclasses import KW_ONLY
from typing import Any

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters.base import State
from adaptlab.filters.inverse import WithInverse, absorb
from adaptlab.filters.least_squares import LeastSquares


class Kalman(LeastSquares, WithInverse):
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
        return self.inverse_from(self.size, 1 / self.delta)

    @property
    def given_diffusion(self) -> float:
        """drift / noise, or a negative number if they are left out."""
        return -1.0 if self.drift is None or self.noise is None else self.drift / self.noise

    def observe(self, shared: State, x: Array) -> None:
        usual = (1 - self.retention) ** 2 / shared.reference_power
        absorb(shared, x, 1.0, usual if self.given_diffusion < 0 else self.given_diffusion)
