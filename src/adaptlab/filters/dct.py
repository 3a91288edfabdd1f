"""LMS in the cosine-transform domain, where low-pass input is nearly uncorrelated."""

from dataclasses import field
from functools import lru_cache
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, blend, dot, fill, inner
from adaptlab.compiled.records import Record
from adaptlab.filters.base import State
from adaptlab.filters.gradient import NLMS, ratio, restraint

SMALLEST = 1e-280  # Keeps powers from fading into subnormal numbers, which are slow.


@lru_cache(maxsize=2)
def _basis(taps: int) -> Array:
    """Row i holds what x[i] adds to each bin: the DCT, and the sines that let it slide."""
    angles = np.pi * np.outer(np.arange(taps) + 0.5, np.arange(taps)) / taps
    norms = np.sqrt(np.where(np.arange(taps), 2, 1) / taps)
    return np.stack([norms * np.cos(angles), norms * np.sin(angles)])


class DCTLMS(NLMS):
    """With u = DCT(x):  v[k] ← v[k] + step · e · conj(u[k]) / (regularization + size · p[k]).

    p[k] is the power of u[k], averaged over `memory` samples (left out, 100 or two per tap).
    The transform is the orthonormal DCT-II of each channel. It slides, at a cost linear in taps.

    Parameters
    ----------
    taps, step, regularization, leak
        As in `NLMS`.
    memory : int, optional
        The samples over which each bin's power is averaged.

    References
    ----------
    S. S. Narayan, A. M. Peterson and M. J. Narasimha, "Transform domain LMS algorithm", IEEE
    Transactions on Acoustics, Speech, and Signal Processing 31(3), 1983.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.DCTLMS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float = 0.2
    memory: int | None = field(default=None, kw_only=True)

    name = "dct"
    linear = True
    scaled_state = ("coefficients",)
    single_precision = False
    needs_delay_line = True
    max_size = 2048

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            checks.count("memory", self.memory, most=checks.MAX_STEPS)

    def start(self) -> dict[str, Any]:
        names = "coefficients", "cosines", "sines", "direction"
        return {name: self.zeros(self.size) for name in names} | {
            "powers": np.zeros(self.size),
            "seen": 0,
            "oldest": self.zeros(self.signal.channels),
            "slides_left": 0,
        }

    @property
    def span(self) -> int:
        return self.memory or max(100, 2 * self.taps)

    @property
    def basis(self) -> Array:
        return _basis(self.taps)

    @property
    def turns(self) -> Array:
        """The cosine and sine by which each bin turns in one sample, and (−1)^k."""
        k = np.arange(self.taps)
        return np.stack([np.cos(np.pi * k / self.taps), np.sin(np.pi * k / self.taps), (-1) ** k])

    def update(self, state: State, x: Array, desired: Value) -> Value:
        if state.slides_left:
            self.slide(state, x)
        else:
            self.transform(state, x)
        for c in range(len(state.oldest)):
            state.oldest[c] = x[len(x) - len(state.oldest) + c]

        u, powers, direction = state.cosines, state.powers, state.direction
        error = desired - dot(state.coefficients, u)
        loading = self.epsilon_at(state.reference_power) + self.follow_powers(state)
        for k in range(len(u)):
            direction[k] = ratio(1.0, loading + len(u) * powers[k]) * u[k]
        gain = self.step * restraint(self.step, inner(u, direction).real)
        blend(
            state.coefficients,
            self.retention(state),
            gain * self.influence(state, error),
            direction,
        )
        return error

    def follow_powers(self, state: State) -> Value:
        """Until its memory is full, return the energy of white input that would fill the rest."""
        u, powers, share = state.cosines, state.powers, 1 / self.span
        if state.seen == self.span:
            for k in range(len(u)):
                powers[k] = max(powers[k] + share * (abs2(u[k]) - powers[k]), SMALLEST)
            return 0.0
        state.seen += 1
        total = 0.0
        for k in range(len(u)):
            powers[k] += share * abs2(u[k])
            total += powers[k]
        return total * (self.span / state.seen - 1)

    def slide(self, state: State, x: Array) -> None:
        state.slides_left -= 1
        cos, sin, parity = self.turns[0], self.turns[1], self.turns[2]
        first_cos, first_sin = self.basis[0, 0], self.basis[1, 0]
        for c in range(len(state.oldest)):
            cosines, sines = state.cosines[c * self.taps :], state.sines[c * self.taps :]
            newest, oldest = x[c], state.oldest[c]
            for k in range(self.taps):
                a, b, change = cosines[k], sines[k], newest - parity[k] * oldest
                cosines[k] = cos[k] * a - sin[k] * b + first_cos[k] * change
                sines[k] = sin[k] * a + cos[k] * b + first_sin[k] * change

    @outlined
    def transform(self, state: State, x: Array) -> None:
        """Compute it in full, now and then, so that rounding errors cannot pile up."""
        state.slides_left = 16 * self.taps
        fill(state.cosines, 0.0)
        fill(state.sines, 0.0)
        for c in range(len(state.oldest)):
            for i in range(self.taps):
                sample = x[i * len(state.oldest) + c]
                for k in range(self.taps):
                    state.cosines[c * self.taps + k] += self.basis[0, i, k] * sample
                    state.sines[c * self.taps + k] += self.basis[1, i, k] * sample

    def resume(self, state: Record) -> None:
        state["slides_left"] = 0

    def expose_weights(self, state: State) -> None:
        channels = len(state.oldest)
        for c in range(channels):
            bins = state.coefficients[c * self.taps :][: self.taps]
            for i in range(self.taps):
                state.weights[i * channels + c] = dot(self.basis[0, i], bins)

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = weights
        state["coefficients"] = (weights.reshape(self.taps, -1).T @ self.basis[0]).ravel()
