"""A filter for sparse plants, such as a network echo: large weights take large steps."""

from dataclasses import field
from typing import Any

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import dot, inner
from adaptlab.filters.base import State
from adaptlab.filters.gradient import NLMS, ratio


class IPNLMS(NLMS):
    """Improved proportionate NLMS: w ← w + step · e · G conj(x) / (regularization + xᴴGx).

    G is diagonal: 1 − proportion + proportion · |w[k]| / mean |w|. A proportion of 0 is NLMS.
    Benesty and Gay's α is 2 · proportion − 1.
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
        slope = ratio(self.proportion * len(x), total)
        for k in range(len(x)):
            direction[k] = (1 - self.proportion + slope * abs(weights[k])) * x[k]
        gain = ratio(self.step, self.epsilon_at(state.reference_power) + inner(x, direction).real)
        self.descend(state, gain * self.influence(state, error), direction)
        return error
