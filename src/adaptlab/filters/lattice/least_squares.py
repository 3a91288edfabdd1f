"""The least-squares lattice."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_scaled, anywhere, copy, dot, energy, scale
from adaptlab.filters.base import State
from adaptlab.filters.lattice.stages import Lattice
from adaptlab.filters.least_squares import LeastSquares


class LatticeRLS(Lattice, LeastSquares):
    """Least squares at a cost linear in taps: the a priori lattice with error feedback.

    It starts from a correlation matrix of regularization · λ^-k at tap k, so it equals `RLS`
    exactly when λ = 1, and otherwise once that start has faded.

    Parameters
    ----------
    taps, forgetting, regularization
        As in `RLS`.

    References
    ----------
    F. Ling, D. Manolakis and J. G. Proakis, "Numerically robust least-squares lattice-ladder
    algorithms with direct updating of the reflection coefficients", IEEE Transactions on Acoustics,
    Speech, and Signal Processing 34(4), 1986.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.LatticeRLS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "lattice-rls"
    linear = True

    def start(self) -> dict[str, Any]:
        rows = self.signal.channels
        lags = (np.arange(rows)[:, None] + np.arange(self.size)) // rows
        return super().start() | {
            "forward_energy": np.full(lags.shape, self.delta),
            "backward_energy": self.delta / np.maximum(self.retention**lags, 1e-100),
            "conversion": np.ones(lags.shape),
            "gain": self.zeros(self.size),
            "hurry": 0,
            "started": 0,
        }

    @property
    def short_memory(self) -> int:
        return max(self.size // 2, 4)

    @property
    def rebase_interval(self) -> int:
        return 32 * self.short_memory

    def update(self, state: State, x: Array, desired: Value) -> Value:
        if not state.in_step:
            self.catch_up(state, x)
        keep = self.retained(state, x)
        if state.hurry:
            keep = min(keep, 1 - 1 / self.short_memory)
        for row in range(len(state.backward) - 1, -1, -1):
            self.advance(state, row, x[row], keep)

        error = desired - dot(state.base, x)
        for m in range(len(x)):
            b, weight = state.backward[0, m], state.conversion[0, m] / state.backward_energy[0, m]
            error -= state.ladder[m] * b
            state.ladder[m] += weight * b.conjugate() * error

        # The guards bend the stages, which harms the output in proportion to the ladder.
        state.age += 1
        if state.age >= self.rebase_interval or state.hurry == 1:
            state.age = 0
            self.expose_weights(state)
            self.rebase(state, True)
        state.hurry = max(state.hurry - 1, 0)
        return error

    @outlined
    def catch_up(self, state: State, x: Array) -> None:
        """Feed the stages the delay line. They take it for data that confirm the weights.

        That is wrong at a start, so the first samples are then forgotten in a hurry.
        """
        self.rebase(state, True)
        rows = len(state.backward)
        unseen = energy(x[rows:])
        if anywhere(unseen > 0):
            if not state.started:
                state.hurry = 12 * self.short_memory
                growth = 1 + unseen / (8 * self.epsilon_at(state.reference_power))
                for row in range(rows):  # Fitting those data exactly would cause a burst.
                    scale(state.forward_energy[row], growth)
                    scale(state.backward_energy[row], growth)
            for k in range(len(x) - 1, rows - 1, -1):
                self.advance(state, k % rows, x[k], self.retention)
        state.in_step = state.started = 1

    def advance(self, state: State, row: int, sample: Value, keep: Value) -> None:
        source = (row + 1) % len(state.backward)
        f = b = sample
        floor = self.floor(state)
        conversion = 1.0  # An a posteriori error over its a priori one.
        for m in range(len(state.ladder)):
            last, last_conversion = state.backward[source, m], state.conversion[source, m]
            last_energy = state.backward_energy[source, m]
            kept = max(keep * state.backward_energy[row, m], floor)
            forward = max(keep * state.forward_energy[row, m], floor)
            forward += last_conversion * abs2(f)
            backward = kept + conversion * abs2(b)
            state.backward[row, m], state.conversion[row, m] = b, conversion
            state.forward_energy[row, m], state.backward_energy[row, m] = forward, backward

            next_f = f - state.forward_reflection[row, m] * last
            b = last - state.backward_reflection[row, m] * f
            state.forward_reflection[row, m] += (
                last_conversion / last_energy * last.conjugate() * next_f
            )
            state.backward_reflection[row, m] += last_conversion / forward * f.conjugate() * b
            f, conversion = next_f, conversion * (kept / backward)

    def last_predictor(self, state: State, m: int) -> None:
        """Undo the predictor's last update, with the gain vector of order m, and extend that."""
        predictor, b = state.backward_predictor[0], state.backward[0, m]
        state.gain[m] = 0.0
        copy(state.spare[: m + 1], predictor)
        add_scaled(state.spare[:m], b, state.gain[:m])
        weight = state.conversion[0, m] / state.backward_energy[0, m]
        add_scaled(state.gain[: m + 1], weight * b.conjugate(), predictor[: m + 1])
