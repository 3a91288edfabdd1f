"""A filter for sparse plants, such as a network echo: large weights take large steps."""

from dataclasses import field
from typing import Any

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import dot, inner, where
from adaptlab.filters.base import State
from adaptlab.filters.gradient import NLMS, ratio


class IPNLMS(NLMS):
    """Improved proportionate NLMS: w ← w + step · e · G conj(x) / (regularization + xᴴGx).

    G is diagonal: 1 − proportion + proportion · |w[k]| / mean |w|. A proportion of 0 is NLMS.
    Benesty and Gay's α is 2 · proportion − 1.

    Parameters
    ----------
    taps, step, regularization, leak
        As in `NLMS`.
    proportion : float
        From 0 to below 1: how much of the step is shared out by the weights' sizes.

    References
    ----------
    J. Benesty and S. L. Gay, "An improved PNLMS algorithm", ICASSP, 2002.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.IPNLMS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    proportion: float = field(default=0.5, kw_only=True)

    name = "ipnlms"
    linear = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("proportion", self.proportion, least=0, below=1)

    def start(self) -> dict[str, Any]:
        return {"direction": self.zeros(self.size)}

    def update(self, state: State, x: Array, desired: Value) -> Value:
        weights, direction = state.weights, state.direction
        error = desired - dot(weights, x)
        total = 0.0
        for k in range(len(x)):
            total += abs(weights[k])
        slope = where(total > 1e-300, self.proportion * len(x) / total, 0.0)  # Lest it overflow.
        for k in range(len(x)):
            direction[k] = (1 - self.proportion + slope * abs(weights[k])) * x[k]
        gain = ratio(self.step, self.epsilon_at(state.reference_power) + inner(x, direction).real)
        self.descend(state, gain * self.influence(state, error), direction)
        return error
