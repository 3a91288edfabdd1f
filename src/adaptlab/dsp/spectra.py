"""Transforms of real or complex signals, along the last axis, in half-overlapping frames."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.level import powers


class Transforms(NamedTuple):
    forward: Callable[..., Array]
    inverse: Callable[..., Array]
    frequencies: Callable[[int], Array]


def transforms(*signals: Array) -> Transforms:
    """The one-sided transforms if every signal is real."""
    if any(map(np.iscomplexobj, signals)):
        return Transforms(scipy.fft.fft, scipy.fft.ifft, scipy.fft.fftfreq)
    return Transforms(scipy.fft.rfft, scipy.fft.irfft, scipy.fft.rfftfreq)


def single(values: Array) -> Array:
    """In single precision, which doubles the speed of a transform and errs 120 dB down."""
    return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32)


def sine_window(length: int) -> Array:
    """Its square is a Hann window, whose half-overlapping copies add up to one."""
    return np.asarray(np.sin(np.pi * (np.arange(length) + 0.5) / length))


def tapered_ends(length: int, share: float) -> Array:
    """Tukey's window, which rises over this share of its length at each end."""
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_end / (share * length), 1)) ** 2)


def frames_of(signal: Array, length: int) -> Array:
    """A view with shape (..., frames, length)."""
    return np.asarray(sliding_window_view(signal, length, axis=-1)[..., :: length // 2, :])


def stft(signal: Array, length: int) -> Array:
    """Spectra by frame. Frame k is centred on sample k · length / 2."""
    hop = length // 2
    padding = [(0, 0)] * (signal.ndim - 1) + [(hop, hop + -signal.shape[-1] % hop)]
    window = sine_window(length).astype(signal.real.dtype)
    return transforms(signal).forward(frames_of(np.pad(signal, padding), length) * window)


def istft(spectra: Array, like: Array) -> Array:
    """The inverse of `stft`, and its adjoint, as a signal of the same length and kind as `like`."""
    frames = transforms(like).inverse(spectra)
    frames *= sine_window(frames.shape[-1]).astype(frames.real.dtype)
    hop = frames.shape[-1] // 2
    joined = frames[..., 1:, :hop] + frames[..., :-1, hop:]
    return np.asarray(joined.reshape(*spectra.shape[:-2], -1)[..., : like.shape[-1]])


def segment_spectra(
    signal: Array, length: int, most: int = 256, kept: Array | None = None
) -> Array:
    """Spectra of half-overlapping segments, or of `most` that are spread evenly, for averaging.

    Side lobes lie 100 dB down, so that a quiet band can be read beside a loud one. White noise has
    its own variance in every bin. Given the samples that are `kept`, the segments that lack the
    fewest are used: at least a quarter of all.
    """
    frames = frames_of(signal, length)
    chosen = np.arange(frames.shape[-2])
    if kept is not None:
        counts = np.count_nonzero(frames_of(kept, length), axis=1)
        chosen = chosen[counts >= np.quantile(counts, 0.75)]
    window = _kaiser_window(length).astype(signal.real.dtype)
    return transforms(signal).forward(frames[..., chosen[:: -(-len(chosen) // most)], :] * window)


@cache
def _kaiser_window(length: int) -> Array:
    window = np.kaiser(length + 1, 13.5)[:-1]
    return np.asarray(window / np.linalg.norm(window))


def coherence(first: Array, second: Array) -> tuple[Array, Array]:
    """The squared coherence of spectra by segment and bin, and where chance could not give it."""
    cross = first * second.conj()
    total = powers(cross.sum(axis=-2)).astype(float)
    energy = powers(first).sum(axis=-2, dtype=float) * powers(second).sum(axis=-2, dtype=float)
    # By chance this ratio is exponential with a mean of one, however uneven the segments are.
    clear = total > (np.log(total.size) + 4) * powers(cross).sum(axis=-2)
    return np.minimum(total / (energy + 1e-300), 1 - 1e-6), clear


def information(coherence: Array) -> Array:
    """What Gaussian signals with this squared coherence share, in nats."""
    return np.asarray(-np.log1p(-coherence))


def periodogram(values: Array, padding: int = 8) -> Array:
    """The two-sided power spectrum of all the columns together, on a grid so many times finer."""
    size = scipy.fft.next_fast_len(padding * len(values))
    return np.asarray(powers(scipy.fft.fft(values.reshape(len(values), -1).T, size)).sum(axis=0))


def vertex(before: float, at: float, after: float, most: float = 0.5) -> float:
    """How many steps from the middle one the top of a parabola through three values lies."""
    bend = before - 2 * at + after
    return max(-most, min((before - after) / (2 * bend), most)) if bend < 0 else 0.0
