"""Telling the hum from the rest in demodulated frames, which have a row for each harmonic.

Each row is whitened by itself: tones are taken out of it, and each frame is weighed by the inverse
of its noise. Lengths are in frames, 25 or 30 to the second, and frequencies in cycles a frame.
"""

from functools import lru_cache

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import tapered_ends

WIDTHS = np.array([96, 48, 24, 12, 6, 3, 1.5])  # Of Gaussian averages.
TONE_WIDTHS = np.array([24, 8, 3])
MEDIAN_FRAMES = 9  # Over twice as long as a heartbeat.
CLEAR_LINE = 12.0  # A line's power over that beside it, which noise reaches once in e¹² tries.
NEAR = 0.02  # Whatever is nearer than this to a harmonic is taken for part of it.
SWEEP_FRAMES = 40  # Twice this is the longest that a sweep may take to cross.
MOST_TONES = 3  # Beside one harmonic.
MOST_SWELL = 2.5  # By which one harmonic may outgrow the others.
TINY = 1e-100


def smoothed(frames: Array, width: float, hole: int = -1) -> Array:
    """A Gaussian average along each row, without the frames up to `hole` away."""
    kernel, spectrum = _gaussian(width, hole, frames.shape[-1])
    if width < 4 and np.isrealobj(frames):  # A transform's rounding would spread a spike's power.
        return np.asarray(scipy.ndimage.correlate1d(frames, kernel, mode="constant"))
    full = np.fft.ifft(np.fft.fft(frames, len(spectrum)) * spectrum)[..., : frames.shape[-1]]
    return np.asarray(full if np.iscomplexobj(frames) else full.real)


@lru_cache(maxsize=64)
def _gaussian(width: float, hole: int, length: int) -> tuple[Array, Array]:
    reach = int(4 * width) + max(hole, 0)
    offsets = np.arange(-reach, reach + 1)
    kernel = np.exp(-0.5 * (offsets / width) ** 2) * (abs(offsets) > hole)
    wrapped = np.zeros(scipy.fft.next_fast_len(max(length, reach + 1) + reach))
    wrapped[offsets] = kernel / kernel.sum()
    return wrapped[offsets], np.fft.fft(wrapped)


def average(
    frames: Array, weights: Array, width: float, hole: int = -1, total: Array | None = None
) -> Array:
    """`total` is the smoothed weights, if they are at hand."""
    total = smoothed(weights, width, hole) if total is None else total
    return np.asarray(
        smoothed(weights * frames, width, hole)
        / (abs(total) + 1e-12 * weights.max(-1, keepdims=True))
    )


def precisions(frames: Array, known: Array) -> Array:
    """One over the local power of all but the hum, so a spike, beat or vowel counts for little."""
    # A running median stands in for the hum, because it keeps a step and ignores a burst.
    side = MEDIAN_FRAMES // 2
    padded = np.hstack([frames[:, side:0:-1], frames, frames[:, -2 : -2 - side : -1]])
    parts = scipy.ndimage.median_filter(np.ravel([padded.real, padded.imag]), MEDIAN_FRAMES)
    median = np.tensordot([1, 1j], parts.reshape(2, *padded.shape)[..., side:-side], 1)
    # It clips the peaks of a swing but not its flanks, which must not count the more for that.
    rest = powers(frames - median) + powers(np.gradient(median, axis=1))
    bends = powers(np.diff(frames, 2))[:, known[1:-1] >= known[1:-1].max() / 2]
    floor = 3 * _quantile(bends, 0.05) + 1e-12 * _quantile(powers(median), 0.99).max() + TINY
    noise = smoothed(known * rest, 1.5) + floor
    return np.asarray(known / (noise + _sweeping(frames * (known > 0.5), floor)))


def _sweeping(frames: Array, floor: Array) -> Array:
    """The power of a sweep, many times over, for as long as it passes a harmonic.

    As it crosses it stands still, and looks like a swell. But just before and just after, it
    carries the amplitude round in circles, first one way and then the other. Hum never does.
    """
    moves = np.diff(frames, axis=1, prepend=frames[:, :1], append=frames[:, -1:])
    circling = smoothed((moves[:, 1:] * moves[:, :-1].conj()).imag, 2)
    power = smoothed(powers(moves[:, 1:]) + powers(moves[:, :-1]), 2) / 2
    circling *= (abs(circling) > 0.6 * power) & (power > 10 * floor)
    before, after = (
        [
            scipy.ndimage.maximum_filter1d(side * circling, 2 * SWEEP_FRAMES + 1, origin=origin)
            for side in (1, -1)
        ]
        for origin in (SWEEP_FRAMES, -SWEEP_FRAMES)
    )
    passing = np.minimum(before, after[::-1])
    # At the ends one side must do, if rare and loud. Above the lowest row, notes would pass too.
    least = max(100 * np.median(power[0]), np.median(powers(frames[0])) / 10)
    for end, seen in (np.s_[:SWEEP_FRAMES], after), (np.s_[-SWEEP_FRAMES:], np.flip(before, -1)):
        if (circled := max(seen[0][0, 0], seen[1][0, 0])) > least:
            passing[:, 0, end] = circled
    return np.asarray(100 * passing.max(axis=0).clip(0))


def lines_in(frames: Array, weights: Array, may_stray: Array) -> tuple[Array, Array]:
    """Whether each row holds a line, and whether that is the only one within a few hertz."""
    offsets = abs(scipy.fft.fftfreq(frames.shape[1]))
    # The gentler weights show hum that is there only while all else is loud.
    power = _periodogram(frames, np.stack([weights, np.sqrt(weights)]))
    typical = _quantile(power[..., offsets < 0.2], 0.5)[..., 0] / np.log(2)
    near = power[..., offsets < NEAR].max(axis=-1)
    line = np.where(may_stray, near / 2, power[..., 0])
    rival = power[..., (offsets > max(NEAR, 2.5 * offsets[1])) & (offsets < 0.1)].max(-1, initial=0)
    is_line = line > np.maximum(CLEAR_LINE * typical, near / 10)
    return is_line.any(axis=0), (is_line & (line > 3 * rival)).any(axis=0)


def without_tones(
    frames: Array, weights: Array, known: Array, near: Array | float = NEAR
) -> tuple[Array, Array]:
    """The frames without tones that are not `near` their harmonic, and their precisions then.

    However hum swells or sways, its sidebands come in pairs. A tone is on one side only.
    """
    frames, weights, rows = frames.copy(), weights.copy(), np.arange(len(frames))
    offsets, times = scipy.fft.fftfreq(len(known)), np.arange(len(known))
    is_far = np.broadcast_to(abs(offsets) > np.maximum(near, 3 * offsets[1]), frames.shape)
    for _ in range(MOST_TONES):
        rest = frames[rows] - average(frames[rows], weights[rows], TONE_WIDTHS[0])
        power = _periodogram(rest, np.sqrt(weights[rows]))
        mirror = scipy.ndimage.maximum_filter1d(power[:, -times], 5, mode="wrap")
        power *= is_far[rows] & (power > CLEAR_LINE * np.maximum(mirror, 3 * _quantile(power, 0.5)))
        rows, rest, peaks = (each[power.any(1)] for each in (rows, rest, power.argmax(1)))
        if not len(rows):
            break
        turns = np.exp(2j * np.pi * np.outer(offsets[peaks], times))
        narrowest = 0.5 / abs(offsets[peaks, None])
        frames[rows] -= turns * followed(rest / turns, weights[rows], TONE_WIDTHS, narrowest)
        weights[rows] = precisions(frames[rows], known)
    return frames, weights


def without_notes(frames: Array, weights: Array, orders: Array) -> Array:
    """Weights that pass over a harmonic while it alone is loud. Hum swells as a whole."""
    sizes, is_hum = abs(average(frames, weights, 3)) + TINY, np.ones(frames.shape, bool)
    for _ in range(3):
        swells = sizes / np.mean(sizes, axis=1, keepdims=True, where=is_hum)
        common = np.exp(np.average(np.log(swells), axis=0, weights=1 / orders))
        is_hum = swells <= MOST_SWELL * np.maximum(common, 1)
    return np.asarray(weights * (scipy.ndimage.minimum_filter1d(is_hum, 7) + 1e-9))


def followed(frames: Array, weights: Array, widths: Array, narrowest: Array | float = 0) -> Array:
    """At each moment, the widest average that no narrower one clearly beats there.

    Each is judged by how well it predicts a frame from all but the two that overlap it.
    """
    wider = blind = average(frames, weights, widths[0], hole=1)
    fitted = _twiced(frames, weights, widths[0], smoothed(weights, widths[0]))
    for width in widths[1:]:
        rival, span = average(frames, weights, width, hole=1), max(2 * width, 8)
        before, after = smoothed(weights * powers(frames - [blind, rival]), span)
        # Over `span` frames, two losses differ by about one part in its root by chance.
        share = np.clip((before / (after + 1e-3) - 1) * np.sqrt(span) - 0.5, 0, 1)
        # Hum changes by about its own size, which a narrow average cannot see through a burst.
        total = smoothed(weights, width)
        clarity = (powers(wider) * total * width) ** 2
        share *= clarity / (clarity + 30) * (width >= narrowest)
        wider, blind = rival, blind + share * (rival - blind)
        fitted = fitted + share * (_twiced(frames, weights, width, total) - fitted)
    return fitted


def _twiced(frames: Array, weights: Array, width: float, total: Array) -> Array:
    """An average, plus that of what it misses, which keeps it from flattening a swell.

    Uneven weights turn what is missed into sidebands. The narrowest average has none to hand over
    to, so it goes on for longer.
    """
    fitted = average(frames, weights, width, total=total)
    for _ in range(1 if width > WIDTHS[-1] else 4):
        fitted = fitted + average(frames - fitted, weights, width, total=total)
    return fitted


def _periodogram(frames: Array, weights: Array) -> Array:
    return powers(scipy.fft.fft(frames * weights * tapered_ends(frames.shape[1], 0.15)))


def _quantile(values: Array, share: float) -> Array:
    """Of each row, as a column. For short rows this is far quicker than `np.quantile`."""
    return np.sort(values)[..., int(share * values.shape[-1]), None]
