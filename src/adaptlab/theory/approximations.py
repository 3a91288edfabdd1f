"""Widrow's first-order theory, and the standard approximation for RLS."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.independent import IndependentMoments
from adaptlab.theory.moments import Moments, Steady
from adaptlab.theory.recursion import LOG_TINY, Recursion, log_filter, log_power


@dataclass(frozen=True, eq=False)
class FirstOrder(IndependentMoments):
    """Each mode decays with time constant 1 / (2 step h), and gradient noise is not fed back."""

    def rates(self, step: float) -> Array:
        return np.array([-2 * step * mode[0] for mode in self.coordinates.modes()])

    def rate(self, step: float) -> float:
        return float(self.rates(step).max())

    def limit(self) -> float:
        return float(2 / self.coordinates.gains.max())

    def steady(self, step: float) -> Steady | None:
        if step >= self.limit():
            return None
        gains, into = step * self.coordinates.gains, self.coordinates.into
        return Steady(float(gains.sum() / 2), (into.conj().T / (2 * gains)) @ into)

    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        gains = step * self.coordinates.gains
        decay = -np.expm1(-2 * gains)
        return Recursion(
            change=lambda powers: -decay * powers,
            start=abs(plant) ** 2,
            forcing=decay * (noise * gains**2 + drift.diagonal().real) / (2 * gains),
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
        into, powers = self.coordinates.into, self.coordinates.gains
        starts = abs(into @ plant) ** 2
        drifts = self.coordinates.covariance_of(drift).diagonal().real
        log_kept, n = max(self.rate(step), LOG_TINY) / 2, np.arange(steps)
        window, squares = (log_filter(k * log_kept, -np.inf, np.zeros(steps)) for k in (1, 2))
        log_prior = math.log(self.regularization) + n * log_kept
        # Whatever the mean says, n samples cannot fix more than n directions.
        unseen = log_power(1 - n / len(powers))
        logs = np.full((2, steps), -np.inf)
        for power in np.unique(powers):
            alike = powers == power
            start, drift_power, count = starts[alike].sum(), drifts[alike].sum(), alike.sum()
            log_matrix = np.logaddexp(log_prior, math.log(power) + window)
            bias = log_power(start) + np.maximum(2 * (log_prior - log_matrix), unseen)
            log_drifts = log_power(drift_power) + 2 * np.roll(log_matrix, -1)
            sums = (
                log_power(count * noise * power**2) + squares,
                log_filter(2 * log_kept, -np.inf, log_drifts),
            )
            excess = logsumexp([bias, *(each - 2 * log_matrix for each in sums)], axis=0)
            logs = np.logaddexp(logs, [excess, excess - math.log(power)])
        logs[1] = np.logaddexp(logs[1], self.coordinates.log_unexcited_error(plant, drift, steps))
        return logs
