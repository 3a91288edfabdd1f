"""Widrow's first-order theory, and the standard approximation for RLS."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.independent import IndependentMoments
from adaptlab.theory.moments import Moments, Steady
from adaptlab.theory.recursion import LOG_TINY, Recursion, log_filter, log_power, sparse_times


@dataclass(frozen=True, eq=False)
class FirstOrder(IndependentMoments):
    """Each mode decays with time constant 1 / (2 step h), and gradient noise is not fed back."""

    jitter: float | Array = 1.0  # As in `Modal`.

    def rates(self, step: float) -> Array:
        return -2 * step * self.coordinates.gains[[mode[0] for mode in self.coordinates.modes()]]

    def rate(self, step: float) -> float:
        return float(self.rates(step).max())

    def limit(self) -> float:
        return float(2 / self.coordinates.gains.max())

    def steady(self, step: float) -> Steady | None:
        if step >= self.limit():
            return None
        gains, into = step * self.coordinates.gains, self.coordinates.into
        return Steady(float(np.sum(self.jitter * gains) / 2), (into.conj().T / (2 * gains)) @ into)

    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        gains = step * self.coordinates.gains
        decay = -np.expm1(-2 * gains)
        return Recursion(
            change=lambda powers: -decay * powers,
            start=abs(plant) ** 2,
            forcing=decay * (noise * self.jitter * gains**2 + drift.diagonal().real) / (2 * gains),
            outputs=np.array([np.ones(len(gains)), self.coordinates.metric.diagonal().real]),
        )


@dataclass(frozen=True, eq=False)
class Exponential(Moments):
    """RLS with its correlation matrix replaced by the mean. The "step" is 1 - forgetting.

    Along an eigenvector the matrix is φ(n) = forgetting^n · regularization + λ Σ forgetting^k,
    and φ times the weight error is an exponentially weighted sum of noise and drift.
    """

    coordinates: Coordinates
    regularization: float

    def rate(self, step: float) -> float:
        return 2 * math.log1p(-step) if step < 1 else -math.inf

    def rates(self, step: float) -> Array:
        return np.array([self.rate(step)])

    def limit(self) -> float:
        return 1.0

    def steady(self, step: float) -> Steady | None:
        if step == 0:
            return None
        into = self.coordinates.into
        return Steady(len(into) * step / (2 - step), into.conj().T @ into / (step * (2 - step)))

    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        coordinates, n = self.coordinates, np.arange(steps)
        starts, drifts = abs(coordinates.into @ plant) ** 2, coordinates.powers_of(drift)
        log_kept, powers = max(self.rate(step), LOG_TINY) / 2, coordinates.gains
        window, squares = (log_filter(k * log_kept, -np.inf, np.zeros(steps)) for k in (1, 2))
        log_prior = math.log(self.regularization) + n * log_kept
        # Drift is weighted by φ², whose three terms are summed once for all the modes.
        terms = 2 * log_prior, math.log(2) + log_prior + window, 2 * window
        walks = [log_filter(2 * log_kept, -np.inf, np.roll(term, -1)) for term in terms]

        times = sparse_times(steps, 2 * len(powers) + 256)
        log_powers = np.log(powers)[:, None]
        log_matrix = np.logaddexp(log_prior[times], log_powers + window[times])
        # Whatever the mean says, n samples cannot fix more than n directions.
        unseen = log_power(1 - times / len(powers))
        bias = log_power(starts)[:, None] + np.maximum(2 * (log_prior[times] - log_matrix), unseen)
        summed = log_power(noise) + 2 * log_powers + squares[times]
        for k, walk in enumerate(walks if drifts.any() else ()):
            summed = np.logaddexp(summed, log_power(drifts)[:, None] + k * log_powers + walk[times])
        excess = np.logaddexp(bias, summed - 2 * log_matrix)
        sums = logsumexp(excess, axis=0), logsumexp(excess - log_powers, axis=0)
        logs = np.array([np.interp(n, times, each) for each in sums])
        logs[1] = np.logaddexp(logs[1], self.coordinates.log_unexcited_error(plant, drift, steps))
        return logs
