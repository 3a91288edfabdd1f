"""Following the drift between the clocks of the loudspeaker and the microphone."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, copy
from adaptlab.jobs.live.history import Signals
from adaptlab.jobs.live.path import LOOKAHEAD, EchoPath
from adaptlab.jobs.live.scales import Scales

MAX_DRIFT = 1e-3
USUAL_DRIFT = 3e-4  # The deviation expected at the start. Most crystals are within 100 ppm.
WANDER = 3e-7  # The deviation of the drift's change in a second, as crystals warm up.
JITTER = 3e-3  # The same for the delay, in samples.
LEAST_DRIFT = 2e-6  # The filter follows less than this by itself.
SURE = 3.0  # In deviations.
CORRELATED = 16.0  # Samples of speech that count as one measurement.
SHAPE = 0.01  # The share of a change in the weights' shape that may pass for a shift, as a power.
FAINT = 0.1  # A channel whose weights are this much smaller than another's can spare any of them.
MOST_LEFT = 0.7  # A stretch says when the echo came only if the filter left less of it than this.


class Clock:
    """A Kalman filter on how late the echo is against the path, and on how fast its delay grows.

    Three things move that lateness: the true drift, the drift with which the reference is read,
    and any shift that the filter has made in its own weights. The last two are known.
    """

    def __init__(self, scales: Scales, dtype: np.dtype[Any]) -> None:
        self._period = 2 * scales.tick  # The fastest drift moves half a sample in this time.
        self._seconds = self._period / scales.second
        self._rate, self._rate_variance = 0.0, (USUAL_DRIFT * self._period) ** 2  # Per period.
        self._engaged = False
        nothing, no_weights = np.empty(0, dtype), np.empty((0, 1), dtype)
        self._measure = _measure.specialised(nothing, nothing, no_weights, no_weights)
        self.restart()

    def restart(self) -> None:
        """Forget the lateness, since the path is another, and keep the drift."""
        self._lateness, self._variance, self._covariance = 0.0, 1.0, 0.0
        self._weights: Array | None = None

    @property
    def drift(self) -> float:
        """Zero until it is clear that there is one."""
        return self._rate / self._period if self._engaged else 0.0

    def follow(self, path: EchoPath, signals: Signals) -> None:
        """Take in the last period if one has ended, and steer the path once the drift is clear."""
        if path.now % self._period:
            return
        span, weights = (path.now - self._period, path.now), path.engine.weights
        if self._weights is None:
            self._weights = weights.copy()
        shift, reshaping, lateness, noise = self._measure(
            signals.desired.row(*span), signals.errors.row(*span), weights, self._weights
        )
        self._predict(path.drift * self._period + shift, reshaping)
        if noise >= 0:
            self._correct(lateness, CORRELATED * noise + 1e-12)
        least = max(SURE * abs(self._rate_variance) ** 0.5, LEAST_DRIFT * self._period)
        self._engaged |= abs(self._rate) > least
        if self._engaged:
            has_room = path.lags.min() >= LOOKAHEAD or self._make_room(path, signals)
            path.steer(0.0, self.drift if has_room else 0.0)

    def _predict(self, followed: float, reshaping: float) -> None:
        self._lateness += self._rate - followed
        self._variance += 2 * self._covariance + self._rate_variance
        self._variance += JITTER**2 * self._seconds + SHAPE * reshaping
        self._covariance += self._rate_variance
        self._rate_variance += (WANDER * self._period) ** 2 * self._seconds

    def _correct(self, lateness: float, noise: float) -> None:
        surprise, most = lateness - self._lateness, MAX_DRIFT * self._period
        # A surprise beyond belief is a slip, which moves the delay and says nothing of the drift.
        self._variance = max(self._variance, (surprise / SURE) ** 2 - noise)
        total = self._variance + noise
        self._lateness += self._variance / total * surprise
        self._rate = min(max(self._rate + self._covariance / total * surprise, -most), most)
        self._rate_variance -= self._covariance**2 / total
        self._covariance *= noise / total
        self._variance *= noise / total

    def _make_room(self, path: EchoPath, signals: Signals) -> bool:
        """Give the interpolator its lookahead out of the taps before the echo, if it can be had."""
        sizes, cramped = np.linalg.norm(path.engine.weights, axis=0), path.lags < LOOKAHEAD
        needed = (path.delays(path.now) - path.lags < 3 * LOOKAHEAD) & (sizes > FAINT * sizes.max())
        if (cramped & needed).any() or len(path.engine.weights) < 3 * LOOKAHEAD:
            return False
        path.make_room(signals.reference, 2 * LOOKAHEAD * cramped)
        self.restart()
        return True


@Kernel
def _measure(
    desired: Array, error: Array, weights: Array, before: Array
) -> tuple[float, float, float, float]:
    """Return the weights' shift and squared change, and the echo's lateness and its variance.

    A signal that is τ late differs by −τ times its slope, and all four are in those terms. The
    variance is negative if there is no measurement. `before` is brought up to date.
    """
    step, new, old = weights.shape[1], weights.reshape(-1), before.reshape(-1)
    early, middle, late, moved = old, old[step:], old[2 * step :], new[step:]
    along, steepness, change = 0.0, 1e-300, 0.0
    for i in range(len(late)):
        slope, difference = 0.5 * (late[i] - early[i]), moved[i] - middle[i]
        along += (difference * slope.conjugate()).real
        steepness += abs2(slope)
        change += abs2(difference)
    copy(old, new)
    # A filter that has only begun has no shape to shift, and slopes tell nothing past a sample.
    shift, change = min(max(-along / steepness, -1.0), 1.0), min(change / steepness, 1e3)

    along, steepness, left, heard = 0.0, 0.0, 0.0, 0.0
    for n in range(len(error) - 2):
        slope = 0.5 * (desired[n + 2] - error[n + 2] - desired[n] + error[n])
        along += (error[n + 1] * slope.conjugate()).real
        steepness += abs2(slope)
        left += abs2(error[n + 1])
        heard += abs2(desired[n + 1])
    if left < MOST_LEFT * heard and steepness > 0:
        return shift, change, -along / steepness, left / steepness / len(error)
    return shift, change, 0.0, -1.0
