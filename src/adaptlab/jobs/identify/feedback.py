"""Whether a controller set the input from the output, and whether anything else moved it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtrit

from adaptlab.checks import Array
from adaptlab.dsp.convolution import correlate
from adaptlab.dsp.delay import innovations
from adaptlab.dsp.least_squares import regress
from adaptlab.dsp.level import power
from adaptlab.jobs.identify.record import SHORT_STRETCH, ScaledRecord, lagged, whitener

LAGS = 4
"""Of a control law: enough for a PID controller with a sample of delay."""
LAW = 5
"""The factor by which a control law cuts the error in predicting the input."""
BLOCKS = 48
"""Of Sims's test. Whitened signals allow short ones, and more make it sharper."""
FALSE_ALARMS = 1e-3


class Loop(NamedTuple):
    is_excited: bool = True
    """Whether the input carries something besides the reaction, such as a set point's moves."""
    first_lag: int | None = None
    """Of the plant: 1 if the controller is seen to answer at once, and 0 if it is seen not to."""


def find_loop(record: ScaledRecord, residual: ScaledRecord, is_declared: bool) -> Loop | None:
    """`residual` holds what a model that knows of no feedback leaves of the output."""
    if not record.rest and len(record) >= 8 * LAGS:
        stretch = record.most_active(SHORT_STRETCH)
        laws = (_law(x, stretch.y, power(residual.y), is_declared) for x in stretch.x.T)
        if loops := [loop for loop in laws if loop]:
            return min(loops)
        is_declared = is_declared or _predicts_input(residual.most_active(4 * SHORT_STRETCH))
    return Loop() if is_declared else None


def _law(x: Array, y: Array, unexplained: float, is_declared: bool) -> Loop | None:
    """A short law by which the input follows from the output, always or on most samples.

    `unexplained` is the power that a model of a plant leaves of the output.
    """
    now, *past = lagged(x, LAGS)
    rows = np.array([np.ones_like(now), *past, *lagged(y, LAGS)[::-1]])
    (_, moves, calm), (law, left, least) = _trimmed_fit(rows[:LAGS], now), _trimmed_fit(rows, now)
    # Between a set point's changes the law holds, so it gains far more on most samples than on all.
    gain = power(moves) / power(left)
    if max(gain, calm / least / gain) < LAW:
        return None
    taps = whitener(x)  # A smooth input is predicted by any long past, the output's or its own.
    own = np.sort(abs(np.convolve(x - x.mean(), taps, "valid")))
    if power(own[: 7 * len(own) // 10]) < LAW * least:
        return None
    is_excited = gain < LAW or abs(left).max() > 5 * math.sqrt(power(moves))
    if LAW * _trimmed_fit(rows[:-1], now)[2] < min(calm, LAW**2 * least):
        return Loop(is_excited, first_lag=0)
    # A plant that answers at once obeys a law too, read backwards. But a controller integrates the
    # output or opposes it as a PID does, its law fits no worse than a plant does, and what it sends
    # is no test signal: white, or steps.
    pid = np.array([rows[0], *rows[-2:], rows[-1].cumsum(), rows[0].cumsum()])
    by_pd, by_pid = (power(now - regress(each, now) @ each) for each in (pid[:3], pid))
    is_pid, opposes = by_pid < LAW * power(left), law[-1].real < 0
    integrates = abs(1 - law[1:LAGS].sum()) < 0.02 or (is_pid and by_pd > 1.5 * by_pid + 1e-9)
    controls = (integrates or (opposes and (is_pid or is_excited))) and least < unexplained
    is_test = len(taps) == 1 or np.mean(x[1:] == x[:-1]) > 0.9
    return Loop(is_excited, first_lag=1) if is_declared or (controls and not is_test) else None


def _trimmed_fit(rows: Array, target: Array) -> tuple[Array, Array, float]:
    """Least trimmed squares: the weights, the plain fit's errors, and the least 70%'s power."""
    plain = error = target - regress(rows, target) @ rows
    for _ in range(3):
        kept = np.argpartition(abs(error), most := 7 * len(target) // 10)[:most]
        weights = regress(rows[:, kept], target[kept])
        error = target - weights @ rows
    return weights, abs(plain) + 3e-5, power(error[kept]) + 1e-9  # An input may stand still.


def _predicts_input(residual: ScaledRecord) -> bool:
    """Sims's test: without feedback, noise is uncorrelated with later moves of an input."""
    lags = min(len(residual) // 30, 32)
    if lags < LAGS or power(residual.y) < 1e-4:  # So little noise biases a model by under 1%.
        return False
    length = (len(residual) - lags) // BLOCKS * BLOCKS
    noise = innovations(residual.y)[0][:length].conj().reshape(BLOCKS, -1)
    for moves, _ in map(innovations, residual.x.T):
        later = sliding_window_view(moves[1:], length)[:lags].reshape(lags, BLOCKS, -1)
        products = np.einsum("kbt,bt->kb", later, noise)
        products = np.concatenate([products, products.cumsum(axis=0)])  # A slow reaction is spread.
        error = products.std(axis=1, ddof=1) / math.sqrt(BLOCKS)
        limit = stdtrit(BLOCKS - 1, 1 - FALSE_ALARMS / (2 * len(products)))
        if (abs(products.mean(axis=1)) > limit * error).any() and not _repeats(moves):
            return True
    return False


def _repeats(moves: Array) -> bool:
    """A periodic test signal reacts to nothing, though the distortion it causes predicts it."""
    lags = np.arange(len(moves) // 2 + 1)
    correlation = abs(correlate(np.pad(moves, (0, lags[-1])), moves)) / (len(moves) - lags)
    return bool(correlation[1:].max() > 0.8 * correlation[0])
