"""The papers' cases, and a plain NumPy ensemble to check simulations against."""

import numpy as np
from filters.catalogue import coloured
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

import adaptlab as al


def unit_plant(taps):
    return np.ones(taps) / np.sqrt(taps)


def independent(taps, noise=0.0):
    return al.Scenario(al.Independent(np.eye(taps)), unit_plant(taps), noise)


def delay_line(taps, distribution="gaussian", noise=0.0):
    power = 1 / 12 if distribution == "uniform" else 1.0
    return al.Scenario(al.White(power, distribution), unit_plant(taps), noise)


FIGURE_2 = al.LMS(10, 0.16), independent(10, 1e-4), 1000
FIGURE_3 = al.LMS(2, 8.3), delay_line(2, "uniform"), 100
ABOVE_THE_LIMIT = al.LMS(4, 1.03 * 0.209209889), delay_line(4), 100
TWO_TAP_AR = al.LMS(2, 0.03), al.Scenario(al.AR([0.9]), [1, 0.5], 1e-3), 300


def plain_lms(step, x, d, taps):
    """Squared errors by step and run. `x` starts with a full delay line, so it is the longer."""
    rows = sliding_window_view(x, taps, axis=0)[..., ::-1]
    weights, squares = np.zeros(rows.shape[1:], x.dtype), np.empty(d.shape)
    for n, row in enumerate(rows):
        error = d[n] - np.einsum("rk,rk->r", weights, row)
        weights += (step * error)[:, None] * row.conj()
        squares[n] = abs(error) ** 2
    return squares


def speech_like(rng, samples):
    """Syllables of narrow-band sound, each with its own pitch and level, between pauses."""
    pieces = []
    for _ in range(samples // 400):
        poles = [1, -2 * 0.98 * np.cos(rng.uniform(0.1, 0.6)), 0.98**2]
        sound = lfilter([1], poles, rng.normal(size=400))
        pieces.append(sound / sound.std() * np.hanning(400) * 10 ** rng.uniform(-2, 0.5))
    return np.concatenate(pieces)


def plain_burst_share(step, scenario, pole, horizon, runs, seed):
    """The share of LMS runs on AR(1) input that burst."""
    rng, taps = np.random.default_rng(seed), len(scenario.plant)
    x = coloured(rng, 100 + taps - 1 + horizon, runs, pole=pole)[100:]
    d = sliding_window_view(x, taps, axis=0)[..., ::-1] @ scenario.plant
    d += rng.normal(0, np.sqrt(scenario.noise), d.shape)
    with np.errstate(all="ignore"):
        return np.mean((plain_lms(step, x, d, taps) > 100 * scenario.desired_power).any(axis=0))
