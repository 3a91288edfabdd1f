"""Do no harm: an estimate is faded out at the times and frequencies that it would make louder."""

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import between_frames, frame_means, powers
from adaptlab.dsp.spectra import band_limited, filtered, segment_spectra, transforms
from adaptlab.dsp.whitening import View, flat, whitened

LOUDER = 1.1, 1.5
"""Power after over power before, at which fading starts and ends: 0.4 and 1.8 dB."""
BURST_FRAME = 16
BURST = 4.0
"""A frame so short must be this much louder still, since chance moves its power so far."""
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
    """What may be subtracted from a signal, so that no `stretch` samples and no band get louder.

    Loudness is measured in a view of the signal, where drift or a tone cannot hide the harm.
    Nothing is subtracted where the signal is flat, or outside a `band` in cycles a sample.
    """
    before = view(signal)
    estimate = without_bursts(signal, estimate, view)
    estimate = _by_band(before, band_limited(estimate, *band) if band else estimate, view)
    shares = _by_stretch(before, view(estimate), stretch)
    if shares.min() < 1:  # Fading spreads a loud band into quiet ones.
        estimate = _by_band(before, _faded(estimate, shares), view)
    return np.where(flat(signal), 0, without_bursts(signal, estimate, view))


def without_bursts(signal: Array, estimate: Array, view: View) -> Array:
    """Faded where it would add a click, as a glitch in a reference does. Every row counts."""
    frame = min(BURST_FRAME, len(signal))
    steady = np.pad(
        [signal, signal - estimate], ((0, 0), (view.order, -len(signal) % frame)), "edge"
    )
    before, after = (
        frame_means(powers(whitened(each, view.whitener)[view.order :]), frame) for each in steady
    )
    allowed = np.maximum(scipy.ndimage.maximum_filter1d(before, 3), np.median(after))
    shares = scipy.ndimage.minimum_filter1d(_shares(BURST * allowed, after), 3)
    return _faded(estimate, shares, frame)


def _by_stretch(before: Array, estimate: Array, stretch: int) -> Array:
    frame = max(1, min(stretch, len(before)) // 8)
    levels = (frame_means(powers(each), frame) for each in (before, before - estimate))
    return _shares(*(scipy.ndimage.gaussian_filter1d(each, 4.0) for each in levels))


def _by_band(before: Array, estimate: Array, view: View) -> Array:
    length = min(1 << max(len(before) // SEGMENTS, 4).bit_length(), LONGEST_SEGMENT)
    if len(before) < length:
        return estimate
    signals = np.array([before, before - view(estimate)])
    levels = powers(segment_spectra(signals, length)).sum(axis=1)
    shares = _shares(*scipy.ndimage.uniform_filter1d(levels, 3))
    if shares.min() == 1:
        return estimate
    bins = transforms(signals).frequencies(length)
    return filtered(estimate, lambda at: np.interp(at, bins, shares, period=1), 2 * length)


def _shares(before: Array, after: Array) -> Array:
    start, end = LOUDER
    ratio = after / (before + 1e-12 * after + np.finfo(float).tiny)
    return np.asarray(((end - ratio) / (end - start)).clip(0, 1))


def _faded(estimate: Array, shares: Array, frame: float | None = None) -> Array:
    if shares.min() == 1:
        return estimate
    return estimate * between_frames(shares, frame or len(estimate) // len(shares), len(estimate))
