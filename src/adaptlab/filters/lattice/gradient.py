"""The gradient adaptive lattice, a practical stand-in for LMS/Newton."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_conjugate, anywhere, dot, energy, inner, where
from adaptlab.filters.base import State
from adaptlab.filters.gradient import Regularized, ratio, restraint
from adaptlab.filters.lattice.stages import Lattice
from adaptlab.filters.least_squares import SILENCE


class GradientLattice(Regularized, Lattice):
    """The gradient adaptive lattice: Burg's reflection coefficients, and LMS on the ladder v.

    v[m] ← v[m] + step · e · conj(b[m]) / (regularization + size · power of b[m])

    Powers and reflection coefficients are averages that fade by `forgetting` (left out, over
    10,000 samples or 200 per weight). With those exact it would be LMS/Newton.

    Parameters
    ----------
    taps, step, regularization
        As in `NLMS`.
    forgetting : float, optional
        Of the powers and the reflection coefficients.

    References
    ----------
    L. J. Griffiths, "An adaptive lattice structure for noise-cancelling applications", ICASSP,
    1978.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.GradientLattice(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float = 0.2
    forgetting: float | None = None
    regularization: float | None = None

    name = "lattice"
    linear = True

    def start(self) -> dict[str, Any]:
        shape = self.signal.channels, self.size
        return super().start() | {
            "cross": self.zeros(*shape),
            "forward_energy": np.zeros(shape),
            "backward_energy": np.zeros(shape),
            "input_energy": 0.0,
            "count": 0.0,
            "prior": 0.0,
            "leverage": 0.0,
            "since_outlier": 0.0,
        }

    @property
    def retention(self) -> float:
        return self.forgetting or 1 - 1 / max(10_000, 200 * self.size)

    @property
    def review_interval(self) -> int:
        return 1024 + 16 * self.size

    def update(self, state: State, x: Array, desired: Value) -> Value:
        if not state.in_step:
            self.catch_up(state, x)
        self.guard_against_outlier(state, x)
        keep = self.count_in(state, energy(x))
        for row in range(len(state.backward) - 1, -1, -1):
            self.advance(state, row, x[row], keep, True)

        b, energies, direction = state.backward[0], state.backward_energy[0], state.spare
        error = desired - dot(state.base, x) - dot(state.ladder, b)
        per_sample = ratio(len(x), state.count + self.unfaded(state) * len(x))
        epsilon = self.epsilon_at(state.reference_power)
        for m in range(len(x)):
            expected = per_sample * (energies[m] + state.prior)
            direction[m] = ratio(1.0, epsilon + expected) * b[m]
        leverage = inner(b, direction).real
        add_conjugate(state.ladder, self.step * restraint(self.step, leverage) * error, direction)

        state.leverage += leverage
        state.age += 1
        if state.age == self.review_interval:
            self.review(state)
        return error

    def guard_against_outlier(self, state: State, x: Array) -> None:
        """Rebase before a sample that is so unexpected that it will throw the stages about."""
        row = len(state.backward) - 1
        innovation = x[row] - dot(state.forward_reflection[row], state.backward[0])
        expected = state.forward_energy[row, len(x) - 1] + state.prior
        may_rebase = state.since_outlier >= len(x)  # Keeps the mean cost linear in taps.
        outlier = (state.count * abs2(innovation) > 100 * expected) & may_rebase
        state.since_outlier = where(outlier, 0.0, state.since_outlier + 1)
        if anywhere(outlier):
            self.expose_weights(state)
            self.rebase(state, outlier)

    def count_in(self, state: State, latest: Value) -> Value:
        """Count a regressor of this energy, and return the factor by which the averages fade.

        They start as if from `size` samples of white input. A trace of that stays for good.
        """
        sound = latest > (SILENCE * self.size * state.reference_power if self.automatic else 0.0)
        keep = where(sound, self.retention, 1.0)
        state.count = keep * state.count + where(sound, 1.0, 0.0)
        state.input_energy = keep * state.input_energy + latest
        state.prior = max(self.unfaded(state), 1e-12) * ratio(state.input_energy, state.count)
        return keep

    def unfaded(self, state: State) -> Value:
        """λⁿ, after n samples of sound."""
        return 1 - (1 - self.retention) * state.count

    @outlined
    def review(self, state: State) -> None:
        """If the input no longer fits the stages, keep the weights from moving along with them."""
        fit = state.leverage / state.age
        misfit = (fit < 2 / 3) | (fit > 1.5)
        if anywhere(misfit):
            self.expose_weights(state)
            self.rebase(state, misfit)
        state.age, state.leverage = 0, 0.0

    @outlined
    def catch_up(self, state: State, x: Array) -> None:
        state.in_step = 1
        rows = len(state.backward)
        for k in range(len(x) - 1, rows - 1, -1):
            self.advance(state, k % rows, x[k], 1.0, False)

    def advance(self, state: State, row: int, sample: Value, keep: Value, learn: bool) -> None:
        """A stage learns from a sample before passing it on, so that none amplifies an onset."""
        source = (row + 1) % len(state.backward)
        f = b = sample
        for m in range(len(state.ladder)):
            last = state.backward[source, m]
            state.backward[row, m] = b
            if learn:
                self.reflect(state, row, m, f, last, keep)
            to_f, to_b = state.forward_reflection[row, m], state.backward_reflection[row, m]
            f, b = f - to_f * last, last - to_b * f

    def reflect(self, state: State, row: int, m: int, f: Value, b: Value, keep: Value) -> None:
        cross = state.cross[row, m] = keep * state.cross[row, m] + f * b.conjugate()
        forward = state.forward_energy[row, m] = keep * state.forward_energy[row, m] + abs2(f)
        backward = state.backward_energy[row, m] = keep * state.backward_energy[row, m] + abs2(b)
        if len(state.backward) == 1:  # One channel is as predictable backwards as forwards.
            forward = backward = (forward + backward) / 2
        state.forward_reflection[row, m] = cross * ratio(1.0, backward + state.prior)
        state.backward_reflection[row, m] = cross.conjugate() * ratio(1.0, forward + state.prior)
