"""RLS, with its correlation matrix replaced by the deterministic equivalent of a random matrix.

With t the mean of xᴴ Φ⁻¹ x, a sample of weight w counts as w / (1 + w t), since it also enlarges
the matrix that divides it. That makes Φ into regularization + a R, where a is the sum of those
shares. For a long memory t is small, and Φ is its mean, as in the textbook.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, exprel, logsumexp

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.moments import Moments, Steady
from adaptlab.theory.recursion import LOG_TINY, log_filter, log_power, sparse_times

_GROUPS = 64  # Of like eigenvalues, which are enough to find t.
_BISECTIONS = 56


@dataclass(frozen=True, eq=False)
class RLSMoments(Moments):
    """The "step" is 1 - forgetting."""

    coordinates: Coordinates
    regularization: float

    def rate(self, step: float) -> float:
        return 2 * math.log1p(-step) if step < 1 else -math.inf

    def rates(self, step: float) -> Array:
        return np.array([self.rate(step)])

    def limit(self) -> float:
        return 1.0

    def steady(self, step: float) -> Steady | None:
        if not 0 < step < 1:
            return None
        into = self.coordinates.into
        growth = 1 / float(exprel(len(into) * math.log1p(-step)))
        return Steady(growth - 1, growth * into.conj().T @ into / (step * (2 - step)))

    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        coordinates, log_kept = self.coordinates, max(self.rate(step), LOG_TINY) / 2
        log_powers = np.log(coordinates.gains)[:, None]
        times = sparse_times(steps, 2 * len(log_powers) + 256)
        log_ridge, variance, feedback = self._equivalent(max(-log_kept, 1e-30), times.clip(1e-20))
        log_left = -np.logaddexp(0, log_powers - log_ridge)  # The share of each mode not learned.
        excess = log_power(abs(coordinates.into @ plant) ** 2)[:, None] + 2 * log_left
        if (drifts := coordinates.powers_of(drift)).any():
            lag = log_power(drifts)[:, None] + self._log_lag(log_kept, steps, times)
            excess = np.logaddexp(excess, lag)
        # What is not yet learned is noise to the fit, as the noise itself is.
        log_mse = np.logaddexp(logsumexp(excess, axis=0), log_power(noise)) - np.log1p(-feedback)
        log_learned = -np.logaddexp(0, log_ridge - log_powers)
        excess = np.logaddexp(excess, log_mse + log_power(variance) + 2 * log_learned)
        sums = logsumexp(excess, axis=0), logsumexp(excess - log_powers, axis=0)
        logs = np.array([np.interp(np.arange(steps), times, each) for each in sums])
        logs[1] = np.logaddexp(logs[1], coordinates.log_unexcited_error(plant, drift, steps))
        return logs

    def _equivalent(self, fading: float, times: Array) -> tuple[Array, Array, Array]:
        """At each time: ln(regularization / a), a mode's share of the MSE, and that of them all.

        A sample's weight is exp(−fading · age), and the sums over ages are taken as integrals.
        """
        powers = np.sort(self.coordinates.gains)
        groups = np.array_split(powers, min(_GROUPS, len(powers)))
        counts, log_powers = np.array([len(g) for g in groups]), np.log([g.mean() for g in groups])
        faded = fading * times
        log_span = np.log(-np.expm1(-faded))

        # t is where the samples' degrees of freedom, a t, are those that the modes take up.
        low, high = np.full(len(times), -200.0), np.full(len(times), 200 + fading * len(powers))
        for _ in range(_BISECTIONS):
            log_t = (low + high) / 2
            log_oldest = np.logaddexp(0, log_t - faded)
            freedom = np.logaddexp(0, log_t + log_span - log_oldest) / fading
            log_ridge = math.log(self.regularization) - faded + log_t - np.log(freedom)
            learned = expit(log_powers[:, None] - log_ridge)
            is_above = freedom > counts @ learned
            low, high = np.where(is_above, low, log_t), np.where(is_above, log_t, high)

        # The sum of the shares' squares, over a². Where t is small, the exact form cancels.
        squares = freedom - expit(log_t) * np.exp(log_span - log_oldest) / fading
        variance = np.where(log_t > -18, squares / freedom**2, fading / 2 / np.tanh(faded / 2))
        return log_ridge, variance, np.minimum(variance * (counts @ learned**2), 1 - 1e-12)

    def _log_lag(self, log_kept: float, steps: int, times: Array) -> Array:
        """What unit drift leaves in each mode: each move is weighted by the mean of Φ before it."""
        log_powers = np.log(self.coordinates.gains)[:, None]
        window = log_filter(log_kept, -np.inf, np.zeros(steps))
        log_prior = math.log(self.regularization) + np.arange(steps) * log_kept
        # The three terms of Φ² are summed once for all the modes.
        terms = 2 * log_prior, math.log(2) + log_prior + window, 2 * window
        first, second, third = (
            log_filter(2 * log_kept, -np.inf, np.roll(term, -1))[times] for term in terms
        )
        summed = np.logaddexp(first, log_powers + np.logaddexp(second, log_powers + third))
        return np.asarray(summed - 2 * np.logaddexp(log_prior[times], log_powers + window[times]))
