"""Do no harm: an estimate is faded out at the times and frequencies that it would make louder."""

from typing import NamedTuple

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import between_frames, frame_means, powers
from adaptlab.dsp.spectra import segment_spectra, single, transforms
from adaptlab.dsp.whitening import View, whitened
from adaptlab.dsp.zero_phase import band_limited, filtered

LOUDER = 1.1, 1.5
"""Power after over power before, at which fading starts and ends: 0.4 and 1.8 dB."""
FREEDOM = 48
"""Independent samples in a stretch. In fewer, the interference may happen to cancel what is wanted,
and then a right estimate makes the signal louder too."""
BURST_FRAME = 16
BURST = 4.0
"""So short a frame, or so narrow a line, must be this much louder still."""
SEGMENTS = 16
"""A band is judged on at least this many segments, and on its neighbours."""
LONGEST_SEGMENT = 4096


def harmless(
    signal: Array,
    estimate: Array,
    view: View,
    stretch: int,
    band: tuple[float, float] | None = None,
) -> Array:
    """What may be subtracted from a signal, so that no stretch of time and no band gets louder.

    Over time, loudness is measured in a view of the signal, where drift or a tone cannot hide the
    harm, and over at least `stretch` samples. Nothing is subtracted outside a `band`, in
    cycles a sample.
    """
    spectra = _spectra(signal, estimate, view, length := _segment(len(signal)))
    stretch = min(max(stretch, round(FREEDOM * spectra.memory)), len(signal) // 4)
    given, estimate = estimate, _without_bursts(signal, estimate, view, stretch)
    estimate = band_limited(estimate, *band) if band else estimate
    if estimate is not given:
        spectra = _spectra(signal, estimate, view, length)
    if _shares(BURST * spectra.before, spectra.after).min() < 1:
        estimate = harmless_by_line(signal, estimate, view)  # Its neighbours are still cleaned.
        spectra = _spectra(signal, estimate, view, length)
    estimate = _by_band(estimate, spectra)
    frame = max(1, stretch // 8)
    levels = (frame_means(powers(view(each)), frame) for each in (signal, signal - estimate))
    shares = _shares(*(scipy.ndimage.gaussian_filter1d(each, 4.0) for each in levels))
    faded = _faded(estimate, shares, frame)
    if faded is not estimate:  # Fading spreads a loud band into quiet ones.
        return harmless_by_band(signal, faded, view)
    return estimate


def harmless_by_band(signal: Array, estimate: Array, view: View) -> Array:
    """The estimate without the bands that it would make louder, over the whole signal."""
    return _by_band(estimate, _spectra(signal, estimate, view, _segment(len(signal))))


def harmless_by_line(signal: Array, estimate: Array, view: View) -> Array:
    """The estimate without the lines that it would add, each cut out as narrowly as can be."""
    length = max(_segment(len(signal)), 1 << len(signal).bit_length() - 3)
    return _by_band(estimate, _spectra(signal, estimate, view, length), BURST)


def _without_bursts(signal: Array, estimate: Array, view: View, stretch: int) -> Array:
    """Faded where it would add a click, as a glitch in a reference does. Every row counts."""
    frame, padding = BURST_FRAME, (view.order, -len(signal) % BURST_FRAME)
    white = (
        whitened(np.pad(each, padding, "edge"), view.whitener)
        for each in (signal, signal - estimate)
    )
    before, after = (powers(each[view.order :]).reshape(-1, frame).max(axis=1) for each in white)
    around = scipy.ndimage.maximum_filter1d(before, max(3, stretch // (4 * frame)))
    usual = scipy.ndimage.median_filter(after, min(max(5, len(after) // 4), len(after)))
    shares = _shares(BURST * np.maximum(around, usual), after)
    return _faded(estimate, scipy.ndimage.minimum_filter1d(shares, 3), frame)


class _Spectra(NamedTuple):
    frequencies: Array
    before: Array
    after: Array
    memory: float  # For how many samples the estimate's product with the rest stays correlated.


def _segment(samples: int) -> int:
    length = min(1 << max(samples // SEGMENTS, 4).bit_length(), LONGEST_SEGMENT)
    return min(length, samples - samples % 2)


def _spectra(signal: Array, estimate: Array, view: View, length: int) -> _Spectra:
    pair, fft = np.array([signal, estimate]), transforms(signal, estimate)
    given, taken = segment_spectra(single(pair / (abs(pair).max() or 1)), length, kept=view.kept)
    before, after, removed = (
        scipy.ndimage.convolve1d(powers(each).mean(axis=0, dtype=float), np.ones(3))
        for each in (given, given - taken, taken)
    )
    gains = powers(fft.forward(view.whitener, length))
    kept = gains * np.minimum(before, after), gains * removed * _shares(before, after)
    memory = np.prod([each / (each.mean() or 1) for each in kept], axis=0).mean()
    return _Spectra(fft.frequencies(length), before, after, memory)


def _by_band(estimate: Array, spectra: _Spectra, margin: float = 1.0) -> Array:
    shares, bins = _shares(margin * spectra.before, spectra.after), spectra.frequencies
    if shares.min() == 1:
        return estimate
    return filtered(estimate, lambda at: np.interp(at, bins, shares, period=1), int(1 / bins[1]))


def _shares(before: Array, after: Array) -> Array:
    start, end = LOUDER
    ratio = after / (before + 1e-12 * after + np.finfo(float).tiny)
    return np.asarray(((end - ratio) / (end - start)).clip(0, 1))


def _faded(estimate: Array, shares: Array, frame: int) -> Array:
    return (
        estimate if shares.min() == 1 else estimate * between_frames(shares, frame, len(estimate))
    )
