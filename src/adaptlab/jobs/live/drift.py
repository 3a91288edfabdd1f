"""Following the drift between the clocks of the loudspeaker and the microphone.

A Kalman filter follows how late the echo is against a path, and how fast its delay grows. Three
things move that lateness: the true drift, the drift with which the reference is read, and any
shift that the filter has made in its own weights. The last two are known. Times are in ticks.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.primitives import abs2
from adaptlab.dsp.spectra import single
from adaptlab.jobs.live.scales import Scales

MAX_DRIFT = 1e-3
USUAL_DRIFT = 3e-4  # The deviation expected at the start. Most crystals are within 100 ppm.
WANDER = 3e-7  # The deviation of the drift's change in a second, as crystals warm up.
JITTER = 3e-3  # The same for the delay, in samples.
SURE = 3.0  # In deviations.
CORRELATED = 16.0  # Samples of speech that count as one measurement.
SHAPE = 0.02  # The share of a change in the weights' shape that may pass for a shift, as a power.
MOST_LEFT = 0.7  # A tick says when the echo came only if the filter left less of it than this.


def new_clock(scales: Scales, size: int, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "runs": True,
        "steers": False,  # Whether the path is read at the drift that it finds.
        "age": 0,  # Zero makes it forget the lateness, and keep the drift.
        "seconds": scales.tick / scales.second,
        "drift": 0.0,
        "drift_variance": USUAL_DRIFT**2,
        "lateness": 0.0,
        "variance": 0.0,
        "covariance": 0.0,
        "weights": single(np.zeros(size, dtype)),  # A tick ago.
    }


@outlined
def follow_clock(path: Any, weights: Array) -> None:
    """Take in a tick, whose estimates and errors the path holds whitened."""
    clock, tick = path.clock, path.whitened.shape[1]
    if not clock.runs:
        return
    if not clock.age:
        clock.lateness, clock.variance, clock.covariance = 0.0, 1.0, 0.0
        _movement(weights, clock.weights, len(path.lags))
    clock.age += 1
    shift, reshaping = _movement(weights, clock.weights, len(path.lags))
    clock.lateness += (clock.drift - path.drift) * tick - shift
    clock.variance += tick * (2 * clock.covariance + tick * clock.drift_variance)
    clock.variance += JITTER**2 * clock.seconds + SHAPE * reshaping
    clock.covariance += tick * clock.drift_variance
    clock.drift_variance += WANDER**2 * clock.seconds

    heard, left = path.energies[path.microphone, 0], path.energies[path.microphone, 2]
    along, steepness = _along_slope(path.whitened[0], path.whitened[1])
    if left < MOST_LEFT * heard and steepness > 0:
        noise = CORRELATED * left / steepness / tick + 1e-12
        innovation = -along / steepness - clock.lateness
        # An outlier is a slip, which moves the delay and says nothing of the drift.
        clock.variance = max(clock.variance, (innovation / SURE) ** 2 - noise)
        total = clock.variance + noise
        clock.lateness += clock.variance / total * innovation
        clock.drift += clock.covariance / total * innovation
        clock.drift = min(max(clock.drift, -MAX_DRIFT), MAX_DRIFT)
        clock.drift_variance -= clock.covariance**2 / total
        clock.covariance *= noise / total
        clock.variance *= noise / total
    if clock.steers:
        for c in range(len(path.lags)):
            path.lags[c] += path.drift * (path.now - path.since)
            clock.steers &= path.lags[c] >= 0  # Or else the delay has been used up.
        path.since, path.drift = path.now, clock.drift * clock.steers


def _along_slope(signal: Array, difference: Array) -> tuple[float, float]:
    """A signal that is τ late differs by −τ times its slope. Return the sums that regress on it."""
    along, steepness = 0.0, 0.0
    for n in range(len(signal) - 2):
        slope = 0.5 * (signal[n + 2] - signal[n])
        along += (difference[n + 1] * slope.conjugate()).real
        steepness += abs2(slope)
    return along, steepness


def _movement(new: Array, old: Array, step: int) -> tuple[float, float]:
    """The weights' shift and squared change, in samples. `old` is brought up to date."""
    early, middle, late, moved = old, old[step:], old[2 * step :], new[step:]
    along = steepness = change = np.float32(0)
    for i in range(len(late)):
        slope, difference = np.float32(0.5) * (late[i] - early[i]), moved[i] - middle[i]
        along += (difference * slope.conjugate()).real
        steepness += abs2(slope)
        change += abs2(difference)
    for i in range(len(old)):
        old[i] = new[i]
    # A filter that has only begun has no shape to shift, and slopes tell nothing past a sample.
    total = float(steepness) + 1e-300
    return min(max(-float(along) / total, -1.0), 1.0), min(float(change) / total, 1e3)
