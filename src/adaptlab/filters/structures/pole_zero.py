"""A recursive filter that adapts on its output error."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_scaled, copy, delay, fill, push, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.gradient import ratio
from adaptlab.filters.structures.base import Structure

MARGIN = 1e-6  # How far below 1 each squared reflection coefficient must stay.


class PoleZero(Structure):
    """A recursive filter: y[n] = b · x − Σ a[k] y[n − k], for k from 1 to `poles`.

    It feeds back its own output and never the desired signal, so noise there cannot bias it. The
    law follows the true gradient, which is the regressor filtered by 1 / A(z); with `RLS` that is
    the recursive prediction-error method. A move that would make the filter unstable is not made.
    As with any output-error method, it can settle in a local minimum.

    The weights are b and then a[1:], which `coefficients` takes apart.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of b.
    poles : int
        How many past outputs are fed back.

    References
    ----------
    J. J. Shynk, "Adaptive IIR filtering", IEEE ASSP Magazine 6(2), 1989.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> filter = al.PoleZero(al.RLS(1), poles=1)
    >>> b, a = filter.coefficients(filter.run(x, lfilter([2], [1, -0.9], x)).weights)
    >>> b.round(2), a.round(2)
    (array([2.]), array([ 1. , -0.9]))
    """

    poles: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("poles", self.poles, most=1024)

    def coefficients(self, weights: ArrayLike) -> tuple[Array, Array]:
        """The numerator and the denominator, as `scipy.signal.lfilter` takes them.

        With several channels the numerator has a column for each.
        """
        flat = checks.samples("weights", weights)
        numerator = flat[: -self.poles].reshape(self.taps, -1)
        denominator = np.r_[1, flat[-self.poles :]]
        return numerator[:, 0] if numerator.shape[1] == 1 else numerator, denominator

    @property
    def length(self) -> int:
        return self.size + self.poles

    def start(self) -> dict[str, Any]:
        return super().start() | {
            "gradients": self.zeros((self.poles + 1) * self.length),  # The newest first.
            "reflections": self.zeros(self.poles),
            "energies": np.zeros(2),  # Of the reference and of the desired signal.
        }

    def load_weights(self, state: Record, weights: Array) -> None:
        if abs(np.roots(np.r_[1, weights[self.size :]])).max(initial=0) >= 1:
            raise ValueError("the given weights have a pole on or outside the unit circle")
        super().load_weights(state, weights)

    def build(self, state: State, x: Array) -> None:
        copy(window(state.regressor, 0, len(x)), x)

    def remember(self, state: State, output: Value, desired: Value) -> None:
        push(window(state.regressor, self.size, self.poles), -output)
        # Past outputs are scaled to the reference, or the plant's gain would set their speed.
        state.energies[0] += abs2(state.regressor[0])
        state.energies[1] += abs2(desired)
        balance = math.sqrt(ratio(state.energies[0], state.energies[1]))
        fill(window(state.scales, self.size, self.poles), balance)

    def follow_level(self, state: State, power: float) -> None:
        self.law.follow_level(state.law, power)

    @with_arrays
    def direction(self, state: State) -> Array:
        length = len(state.regressor)
        delay(state.gradients, length)
        gradient = window(state.gradients, 0, length)
        copy(gradient, state.regressor)
        for k in range(self.poles):
            earlier = window(state.gradients, (k + 1) * length, length)
            add_scaled(gradient, -state.weights[self.size + k], earlier)
        return gradient

    def move(self, state: State, change: Array) -> None:
        add_scaled(window(state.weights, 0, self.size), 1.0, window(change, 0, self.size))
        a = window(state.weights, self.size, self.poles)
        wanted = window(change, self.size, self.poles)
        add_scaled(wanted, 1.0, a)
        copy(state.reflections, wanted)
        stable = is_stable(state.reflections)
        for k in range(self.poles):
            a[k] = where(stable, wanted[k], a[k])

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(energy * (1 + self.poles / self.taps)) / (1 + self.poles)


def is_stable(a: Array) -> Value:
    """The Schur–Cohn test of 1 + a[0] z⁻¹ + …, which leaves its reflection coefficients in `a`."""
    stable = abs2(a[len(a) - 1]) < 1 - MARGIN
    for m in range(len(a) - 1, 0, -1):
        gain = 1 / (1 - abs2(a[m]))
        for i in range((m + 1) // 2):
            first, last = a[i], a[m - 1 - i]
            a[i] = gain * (first - a[m] * last.conjugate())
            a[m - 1 - i] = gain * (last - a[m] * first.conjugate())
        stable = stable & (abs2(a[m - 1]) < 1 - MARGIN)
    return stable
