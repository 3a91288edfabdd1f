"""What independence theory leaves out: on a delay line, each regressor is like the last."""

from collections.abc import Callable

import numpy as np
import scipy

from adaptlab.checks import Array
from adaptlab.scenarios import Independent, Process, Scenario
from adaptlab.theory.regressors import Regressors

LAGS = 1024  # To each side. The autocorrelations here have lag zero in the middle.
_LOADS = np.geomspace(1e-5, 1.9, 16)


def _filtered(signal: Process, response: Array) -> Array:
    lags = signal.autocorrelation(LAGS + len(response))
    both_sides = np.concatenate([lags[:0:-1].conj(), lags])
    return np.asarray(
        scipy.signal.fftconvolve(both_sides, np.correlate(response, response, "full"), "valid")
    )


def reference_autocorrelation(scenario: Scenario) -> Array:
    assert isinstance(scenario.input, Process)
    channel = np.asarray([1.0] if scenario.channel is None else scenario.channel)
    sensor = scenario.as_process(scenario.reference_noise)
    return np.asarray(_filtered(scenario.input, channel) + _filtered(sensor, np.ones(1)))


def residual_autocorrelation(scenario: Scenario, taps: int) -> Array:
    """That of the Wiener filter's error, on a delay line."""
    assert isinstance(scenario.input, Process)
    return np.asarray(
        _filtered(scenario.input, scenario.unexplained(taps))
        + _filtered(scenario.as_process(scenario.reference_noise), scenario.wiener(taps))
        + _filtered(scenario.as_process(scenario.noise), np.ones(1))
    )


def renewal_rate(scenario: Scenario, taps: int) -> float:
    """A regressor drawn afresh with this chance a step keeps its energy as long as the input's."""
    if isinstance(scenario.input, Independent):
        return 1.0
    squares = abs(reference_autocorrelation(scenario)) ** 2
    shared = (taps - abs(np.arange(-LAGS, LAGS + 1))).clip(0)
    correlation_time = taps**2 * squares.sum() / (squares @ shared)
    return float(2 / (1 + correlation_time))


def persistence(sample: Regressors, gains: Array, renewal: float) -> Callable[[float], float]:
    """The factor on gradient noise, as a function of the share of the error that an update removes.

    A normalised filter takes in most noise while its input is quiet. Independence theory shows all
    of that to the next loud regressor, but a quiet stretch lasts, and undoes much of it first. So
    here each regressor, with its gain, is held until it is renewed, and each mode's power is solved
    for, given the regressor.
    """
    if renewal == 1 or not np.ptp(gains) or gains.min() < 0:
        return lambda load: 1.0
    mean_gains = gains[:, None] * sample.mean_gains.clip(1e-300)
    mean_gains /= mean_gains.sum(axis=1).mean()
    feeds = gains[:, None] ** 2 * sample.update_powers

    def excess(load: float) -> float:
        time = 1 / (renewal + (1 - renewal) * load * (2 - load) * mean_gains)
        mean = np.mean(feeds * time, axis=0) / np.mean(mean_gains * time, axis=0).clip(1e-300)
        held = renewal * mean + (1 - renewal) * load * (2 - load) * feeds
        return float(np.sum(sample.squares * time * held))

    factors = np.array([excess(load) for load in _LOADS]) / excess(0.0)
    return lambda load: float(np.interp(np.log(max(load, 1e-300)), np.log(_LOADS), factors))
