"""The frequency of the mains: roughly from a spectrum, and then from moment to moment."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import frames_of, sine_window, single
from adaptlab.jobs.hum.amplitudes import NEAR, TINY, average, precisions, smoothed, without_tones
from adaptlab.jobs.hum.harmonics import FAINT, TOLERANCE

FIRST_HARMONICS = 32  # A steady frequency is near enough for these. Higher ones need its wander.
SEGMENT_CYCLES = 100
SIDEBAND = 0.01  # In power, beside the loudest line that could be the fundamental.
TRACKING_WIDTHS = 3, 3, 6, 12  # In frames.
STRAYING = 2e-3  # Radians a frame by which the speed strays each frame: 0.04 Hz in a second.


def search(signal: Array, nominals: Sequence[float]) -> tuple[float, float, Array]:
    """The likeliest fundamental, its share off the nominal, and the orders that show a line."""
    length = min(len(signal), round(SEGMENT_CYCLES / min(nominals))) // 2 * 2
    size = scipy.fft.next_fast_len(4 * length, real=True)
    bins = min(size // 2, int((FIRST_HARMONICS + 2) * max(nominals) * size))
    segments, window = frames_of(single(signal), length), single(sine_window(length) ** 2)
    density = np.mean([powers(scipy.fft.rfft(each * window, size)[:bins]) for each in segments], 0)
    density += 1e-12 * density.max() + 1e-30  # Single precision leaves that much.
    around = scipy.ndimage.median_filter(density, round(0.2 * min(nominals) * size) | 1)
    scores = np.maximum(density / around - 1, 0) ** 2 * len(segments)
    # Up to 1 at the top of a clear line, so that one loud tone does not outweigh the mains.
    heights = scores / (scores + 64) * density / scipy.ndimage.maximum_filter1d(density, 17)

    deviations = np.tile(np.linspace(-TOLERANCE, TOLERANCE, 401), len(nominals))
    tried, orders = np.repeat(nominals, 401) * (1 + deviations), 1 + np.arange(FIRST_HARMONICS)
    lines = np.interp(np.outer(tried, orders) * size, np.arange(bins), heights, right=0)
    levels = np.interp(np.outer(tried, orders) * size, np.arange(bins), density) * (lines > 0.1)
    # Loud hum that swells has faint sidebands, and some may line up on the other mains.
    is_loud = levels.max(axis=1) >= SIDEBAND * np.max(levels[:, 0] * (lines[:, 0] > 0.5))
    best = np.argmax(is_loud * (lines**4 @ (1 / orders)))
    shown = orders[levels[best] > FAINT * levels[best].max()]
    return float(tried[best]), float(deviations[best]), shown


def wander(frames: Array, orders: Array, known: Array, may_fold: bool) -> Array:
    """The fundamental's phase beyond a steady turning, from how all the harmonics turn."""
    phase, column = np.zeros(len(known)), orders[:, None]
    near = NEAR * (2 + column / 2)  # A harmonic that is not yet tracked strays so far.
    frames, weights = without_tones(frames, precisions(frames, known), known, near)
    for step, width in enumerate(TRACKING_WIDTHS):
        amplitude = average(frames * np.exp(-1j * column * phase), weights, width)
        turns = amplitude[:, 1:] * amplitude[:, :-1].conj()
        speeds, ratios = np.angle(turns) / column, abs(turns) * smoothed(weights, width)[:, 1:]
        # Amplitudes that noise alone would give are left out.
        information = 100 * column**2 * np.maximum(ratios - 1 / width, 0) + TINY
        # A row that turns unlike the others holds something else, such as a note. A folded
        # harmonic would keep its vote, so the lowest and loudest rows go first.
        strays = 10 * information * average(speeds, information, 24) ** 2
        votes = information / (column**3 if may_fold and step == 0 else 1 + strays)
        speed = average(np.average(speeds, 0, votes), total := information.sum(axis=0), 6)
        phase[1:] += np.cumsum(_random_walk(speed, total))
    return phase


def _random_walk(speeds: Array, information: Array) -> Array:
    """The likeliest course of the speed, given measurements of these precisions."""
    weights = np.minimum(information * STRAYING**2, 1 / 64)
    bands = np.stack([-np.ones(len(speeds)), 2 + weights + 1e-7])
    bands[1, [0, -1]] -= 1
    return np.asarray(scipy.linalg.solveh_banded(bands, weights * speeds))
