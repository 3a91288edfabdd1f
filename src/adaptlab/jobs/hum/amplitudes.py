"""Telling the hum from the rest in demodulated frames, which have a row for each harmonic."""

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import tapered_ends

# Widths of Gaussian averages, in frames: 25 or 30 to the second.
TRACKING_WIDTHS = 3, 3, 6, 12
AMPLITUDE_WIDTHS = 96, 48, 24, 12, 6, 3, 1.5
BLIND_FRAMES = 1  # On each side. They overlap the frame that is to be predicted.
CLEAR_LINE = 12.0  # A line's power over that beside it, which noise reaches once in e¹² tries.


def smoothed(frames: Array, width: float, hole: int = -1) -> Array:
    """A Gaussian average along each row, without the frames up to `hole` away."""
    reach = int(4 * width) + max(hole, 0)
    offsets = np.arange(-reach, reach + 1)
    kernel = np.exp(-0.5 * (offsets / width) ** 2) * (abs(offsets) > hole)
    kernel /= kernel.sum()
    if reach <= 32:
        return np.asarray(scipy.ndimage.convolve1d(frames, kernel, mode="constant"))
    size = scipy.fft.next_fast_len(frames.shape[-1] + 2 * reach)
    full = scipy.fft.ifft(scipy.fft.fft(frames, size) * scipy.fft.fft(kernel, size))
    middle = full[..., reach : reach + frames.shape[-1]]
    return np.asarray(middle if np.iscomplexobj(frames) else middle.real)


def average(frames: Array, trust: Array, width: float, hole: int = -1) -> Array:
    weight = abs(smoothed(trust, width, hole)) + 1e-12 * trust.max(axis=-1, keepdims=True)
    return np.asarray(smoothed(trust * frames, width, hole) / weight)


def trust_in(frames: Array, known: Array) -> Array:
    """One over the local power of all else, so that a heartbeat or a vowel counts for little."""
    trust = np.broadcast_to(known, frames.shape)
    for _ in range(3):
        rest = powers(frames - average(frames, trust, 8))
        floor = np.quantile(rest[:, known >= np.median(known)], 0.25, axis=-1, keepdims=True)
        floor += 1e-12 * np.mean(powers(frames)) + 1e-100
        trust = known / (smoothed(rest, 1.5) + 2 * floor)
    return trust


def wander(frames: Array, orders: Array, known: Array) -> Array:
    """The fundamental's phase beyond a steady turning, from how all the harmonics turn."""
    phase, orders = np.zeros(frames.shape[1]), orders[:, None]
    for width in TRACKING_WIDTHS:
        steadied = frames * np.exp(-1j * orders * phase)
        trust = trust_in(steadied, known)
        amplitude = average(steadied, trust, width)
        # Amplitudes that noise alone would give are left out.
        evidence = smoothed(powers(amplitude) * smoothed(trust, width), 4 * width) * width - 2
        turns = amplitude[:, 1:] * amplitude[:, :-1].conj()
        say = np.maximum(evidence[:, 1:], 0) * abs(turns)
        say /= smoothed(powers(amplitude[:, 1:]), 4 * width) + 1e-200
        # Near the ends an average is one-sided, and turns too slowly.
        say *= smoothed(np.ones(say.shape[1]), width) ** 16
        weight = smoothed((say * orders**2).sum(axis=0), 12)
        turning = smoothed((say * orders * np.angle(turns)).sum(axis=0), 12)
        phase[1:] += np.cumsum(turning / (weight + 1e-6 * weight.max() + 1e-200))
    return phase


def lines_in(frames: Array, known: Array) -> tuple[Array, Array]:
    """Whether each row holds a steady line, and whether that is the only one within a few hertz."""
    count = frames.shape[1]
    power = powers(scipy.fft.fft(frames * trust_in(frames, known) * tapered_ends(count, 0.15)))
    offsets = abs(scipy.fft.fftfreq(count))
    typical = np.median(power[:, offsets < 0.2], axis=1) / np.log(2)
    rival = power[:, (offsets > max(0.02, 2.5 / count)) & (offsets < 0.1)].max(axis=1, initial=0)
    return power[:, 0] > CLEAR_LINE * typical, power[:, 0] > 3 * rival


def steadied(frames: Array, known: Array) -> Array:
    """At each moment, the widest average that no narrower one clearly beats there.

    Each is judged by how well it predicts a frame from all but its neighbours.
    """
    trust = trust_in(frames, known)
    blind = average(frames, trust, AMPLITUDE_WIDTHS[0], BLIND_FRAMES)
    fitted = _twiced(frames, trust, AMPLITUDE_WIDTHS[0])
    for width in AMPLITUDE_WIDTHS[1:]:
        rival, span = average(frames, trust, width, BLIND_FRAMES), max(2 * width, 8)
        before, after = (smoothed(trust * powers(frames - each), span) for each in (blind, rival))
        # Over `span` frames, two losses differ by about one part in its root by chance.
        share = np.clip((before / (after + 1e-9) - 1) * np.sqrt(span) - 0.5, 0, 1)
        blind = blind + share * (rival - blind)
        fitted = fitted + share * (_twiced(frames, trust, width) - fitted)
    return fitted


def _twiced(frames: Array, trust: Array, width: float) -> Array:
    """An average, plus that of what it misses, which keeps it from flattening a swell."""
    first = average(frames, trust, width)
    return np.asarray(first + average(frames - first, trust, width))
