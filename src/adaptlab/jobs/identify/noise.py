"""What the input does not explain: its colour, and whether the input reacts to it."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtrit

from adaptlab.checks import Array
from adaptlab.dsp.least_squares import correlate, regress
from adaptlab.dsp.level import power
from adaptlab.jobs.identify.record import Record

MOST_LAGS = 32
ROWS_PER_LAG = 30
BLOCKS = 48
"""Of the test for feedback. Whitened signals allow short ones, and more make it sharper."""
CONTROLLER_LAGS = 4
"""Enough for a PID controller with a sample of delay."""
FALSE_ALARMS = 1e-3
"""The share of open-loop records in which chance may pass for feedback."""
NEGLIGIBLE = 1e-4
"""Noise below this share of the output's power biases a model by 1% at the very most."""


def lag_count(samples: int) -> int:
    return min(samples // ROWS_PER_LAG, MOST_LAGS)


def whitener(noise: Array) -> Array:
    """The prediction-error filter of `noise`, of the order that Schwarz's criterion picks."""
    noise = noise - noise.mean()
    past = _lagged(noise, lag_count(len(noise)) + 1)
    return np.concatenate([[1], -regress(past[1:], past[0], penalty=math.log(len(noise)))])


def arrivals(record: Record, first: int, last: int) -> tuple[int, ...] | None:
    """For each input, the lag at which its surprises surprise the output, if all are clear.

    Whitening the output undoes the plant's poles, and leaves its delay.
    """
    if record.at_rest or not lag_count(len(record)):
        return None
    output = _innovations(record.y)
    lags = []
    for channel in record.x.T:
        moves = _innovations(channel)
        strength = abs(_correlation(output, moves, last)[first:]) ** 2
        by_chance = 25 * len(moves) * power(moves) * power(output)  # Five standard deviations.
        if strength.max() <= by_chance:
            return None
        # The start of the highest peak. An input held for long also has echoes on both sides.
        before = np.flatnonzero(strength[: strength.argmax()] < max(by_chance, strength.max() / 4))
        lags.append(first + int(before.max(initial=-1)) + 1)
    return tuple(lags)


def first_lags(delays: tuple[int, ...], least: int, samples: int) -> list[int]:
    """Where the inputs of a long ARX model should start, to cover a plant with these delays."""
    return [max(least, delay - lag_count(samples) // (1 + len(delays))) for delay in delays]


def long_predictor(record: Record, first_lags: list[int], known: int) -> tuple[Array, Array]:
    """A long ARX model of the first `known` samples, which approximates any plant and noise.

    Returns its filter for the output, which whitens the noise, and its errors up to the record's
    end. Each input enters from its first lag on.
    """
    lags = max(2 * lag_count(known) // (1 + len(first_lags)), 1)
    start = max(first_lags) + lags
    past = _lagged(record.y[start - lags :], lags + 1)
    inputs = [
        _lagged(x[start - first - lags + 1 : len(x) - first], lags)
        for x, first in zip(record.x.T, first_lags, strict=True)
    ]
    rows = np.concatenate([past[1:], *inputs, np.ones_like(past[:1])])
    weights = regress(rows[:, : known - start], past[0, : known - start])
    return np.concatenate([[1], -weights[:lags]]), past[0] - weights @ rows


def shows_feedback(record: Record, residual: Array, first_lag: int) -> bool:
    """Whether an input reacts to the output, as a controller's does.

    `residual` is that of a model which assumes no feedback. If the plant takes `first_lag` = 1
    sample to answer, the controller may answer at once.
    """
    if lag_count(len(record)) < CONTROLLER_LAGS or power(residual) < NEGLIGIBLE:
        return False
    noise = _innovations(residual)
    for x in record.x.T:
        moves = _innovations(x)
        reacts = _foretells(noise, moves) or _obeys_a_control_law(x, record.y, 1 - first_lag)
        if reacts and not _repeats(moves):
            return True
    return False


def _foretells(noise: Array, moves: Array) -> bool:
    """Sims's test: without feedback, noise is uncorrelated with later moves of the input."""
    lags = lag_count(len(noise))
    length = (len(noise) - lags) // BLOCKS * BLOCKS
    later = sliding_window_view(moves[1:], length)[:lags].reshape(lags, BLOCKS, -1)
    products = np.einsum("kbt,bt->kb", later, noise[:length].conj().reshape(BLOCKS, -1))
    products = np.concatenate([products, products.cumsum(axis=0)])  # A slow reaction is spread.
    error = products.std(axis=1, ddof=1) / math.sqrt(BLOCKS)
    limit = stdtrit(BLOCKS - 1, 1 - FALSE_ALARMS / (2 * len(products)))
    return bool((abs(products.mean(axis=1)) > limit * error).any())


def _obeys_a_control_law(x: Array, y: Array, delay: int) -> bool:
    """Whether the output tells the input far better on most samples than on all of them.

    So it does between a set point's changes. Sims's test misses that if the set point has the
    spectrum of the noise.
    """
    own, output = _lagged(x, CONTROLLER_LAGS), _lagged(y, CONTROLLER_LAGS)
    alone = np.concatenate([own[1:], np.ones_like(own[:1])])
    most = 7 * own.shape[1] // 10

    def trimmed_share(rows: Array) -> float:
        error = own[0] - regress(rows, own[0]) @ rows
        overall = power(error)
        for _ in range(3):
            kept = np.argpartition(abs(error), most)[:most]
            error = own[0] - regress(rows[:, kept], own[0, kept]) @ rows
        return (power(error[kept]) + 1e-9) / (overall + 1e-9)

    return 10 * trimmed_share(np.concatenate([alone, output[delay:]])) < trimmed_share(alone)


def _repeats(moves: Array) -> bool:
    """A periodic test signal reacts to nothing, though the distortion it causes foretells it."""
    lags = np.arange(len(moves) // 2 + 1)
    correlation = abs(_correlation(moves, moves, lags[-1])) / (len(moves) - lags)
    return bool(correlation[1:].max() > 0.8 * correlation[0])


def _correlation(later: Array, earlier: Array, last: int) -> Array:
    """From lag 0 to lag `last`."""
    return correlate(np.concatenate([later, np.zeros(last)]), earlier)


def _innovations(signal: Array) -> Array:
    errors = np.convolve(signal - signal.mean(), whitener(signal))
    return errors[lag_count(len(signal)) : len(signal)]


def _lagged(signal: Array, lags: int) -> Array:
    """Row k is the signal delayed by k samples, from sample `lags - 1` on."""
    return np.array([signal[lags - 1 - lag : len(signal) - lag] for lag in range(lags)])
