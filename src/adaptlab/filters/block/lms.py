"""Block LMS, in the time domain."""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, add_scaled, dot, fill
from adaptlab.filters.base import Filter, State


class BlockLMS(Filter):
    """Block LMS: w ← w + step · Σ e · conj(x), with the sum over a block of samples.

    A block of one sample gives LMS. A longer one learns as fast at the same small step, but
    becomes unstable sooner.

    Parameters
    ----------
    taps : int
        The length of the filter.
    step : float
        The step size. It has no default, since none is safe for every input.
    block : int
        The samples between updates.

    References
    ----------
    G. A. Clark, S. K. Mitra and S. R. Parker, "Block implementation of adaptive digital filters",
    IEEE Transactions on Circuits and Systems 28 (6), 1981.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=4000)
    >>> al.BlockLMS(4, step=0.01).run(x, np.convolve(x, [1, 2, 3, 4])[:4000]).weights.round(2)
    array([1., 2., 3., 4.])
    """

    step: float | None = None
    block: int = 8

    name = "block-lms"
    linear = True
    scaled_state = ("gradient",)
    single_precision = True

    def start(self) -> dict[str, Any]:
        return {"gradient": self.zeros(self.size), "position": 0}

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        add_conjugate(state.gradient, error, x)
        state.position += 1
        if state.position == self.block:
            add_scaled(state.weights, self.step, state.gradient)
            fill(state.gradient, 0.0)
            state.position = 0
        return error

    def safe_step(self, energy: float) -> float:
        return 1 / (self.block * energy)
