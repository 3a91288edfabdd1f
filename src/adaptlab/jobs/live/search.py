"""Finding where an echo lies, and where a known one has slipped to."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.jobs.live.history import Signals

SEARCH_RATE = 8000  # Speech has little above 4 kHz, so the search works on sums of samples.
CLEAR_PEAK = 9.0  # In mean heights. The best of ten thousand lags of Gaussian noise reaches 5.
STRONG = 0.3  # An earlier arrival counts if it has this share of the peak's height.
STRETCH = 256  # Lags over which the height of chance is judged.
EMPTY_BAND = 1e-3  # Bins with less than this share of the mean size are not whitened.
EVIDENCE_MEMORY = 0.9  # Per search. Adding up searches finds an echo that is under a talker.
WHOLE = 0.1  # Buffers slip by whole samples, so a shift this near to one is taken for it.
_FADE = np.sin(np.linspace(0, np.pi / 2, 128), dtype=np.float32) ** 2


def spectrum(samples: Array, size: int) -> Array:
    transform: Any = scipy.fft.fft if samples.dtype.kind == "c" else scipy.fft.rfft
    return np.asarray(transform(samples, size))


def signal_of(spectra: Array, size: int) -> Array:
    transform = scipy.fft.ifft if spectra.shape[-1] == size else scipy.fft.irfft
    return np.asarray(transform(spectra, size))


def single(samples: Array) -> Array:
    """In single precision, which halves the cost of transforms, and in units that suit it."""
    kind = np.complex64 if samples.dtype.kind == "c" else np.float32
    return np.asarray(samples * (1 / (abs(samples).max() or 1.0))).astype(kind)


class Sighting(NamedTuple):
    peak: int  # The lag of the echo's strongest arrival.
    onset: int  # And of its first strong one, which may be a weaker direct path.


class DelaySearch:
    """Cross-correlation with the phase transform, over lags from 0 to `reach`."""

    def __init__(self, channels: int, second: int, reach: int, taps: int) -> None:
        self.step = max(1, second // SEARCH_RATE)
        self._lags, self._earliest = reach // self.step + STRETCH, taps // 4 // self.step
        self._window = max(reach, second) // 2 // self.step
        self._size = scipy.fft.next_fast_len(self._lags + self._window, real=True)
        self._evidence: list[Array | float] = [0.0] * channels

    def forget(self) -> None:
        self._evidence = [0.0] * len(self._evidence)

    def find(self, signals: Signals, channel: int, since: int, now: int) -> Sighting | None:
        """Where a channel clearly is in the latest of what was heard `since` a sample."""
        lags, step, size = self._lags, self.step, self._size
        start = now - step * min(self._window, (now - since) // step)
        echo = self._prepared(signals.desired.row(start, now))
        source = self._prepared(signals.reference.span(start - lags * step, now)[channel])
        cross = spectrum(source, size) * spectrum(echo, size).conj()
        sizes = abs(cross)
        cross *= 1 / (sizes + np.float32(EMPTY_BAND * sizes.mean() + 1e-30))
        latest = signal_of(cross, size)[lags:0:-1]
        self._evidence[channel] = evidence = EVIDENCE_MEMORY * self._evidence[channel] + latest
        return self._clear_peak(abs(latest)) or self._clear_peak(abs(evidence))

    def _clear_peak(self, heights: Array) -> Sighting | None:
        peak = int(heights.argmax())
        first = max(peak - self._earliest, 0)
        onset = first + int((heights[first : peak + 1] >= STRONG * heights[peak]).argmax())
        # Chance is greater at lags where loud met loud. An echo has nothing just before it.
        before = heights[max(onset - STRETCH, 0) : max(onset, STRETCH)]
        clear = CLEAR_PEAK * max(heights.mean(), before.mean())
        if heights[peak] > clear:
            return Sighting(
                peak * self.step, (onset if heights[onset] > clear else peak) * self.step
            )
        return None

    def _prepared(self, samples: Array) -> Array:
        """Differences of sums, faded at both ends, since hard edges correlate with each other."""
        sums = samples[:: self.step]
        for k in range(1, self.step):
            sums = sums + samples[k :: self.step]
        changes = single(sums[1:] - sums[:-1])
        changes[: len(_FADE)] *= _FADE
        changes[-len(_FADE) :] *= _FADE[::-1]
        return changes


def convolved(inputs: Array, weights: Array) -> Array:
    """For each column, the outputs of a filter whose delay line is full. They come as rows."""
    size = scipy.fft.next_fast_len(len(inputs), real=True)
    product = spectrum(inputs.T, size) * spectrum(weights.T, size)
    return signal_of(product, size)[:, len(weights) - 1 : len(inputs)]


def best_match(estimate: Array, desired: Array) -> tuple[float, float]:
    """The least energy that a stretch of the longer `estimate` leaves of `desired`, and where."""
    size = scipy.fft.next_fast_len(len(estimate), real=True)
    places = len(estimate) - len(desired) + 1
    cross = signal_of(spectrum(estimate, size) * spectrum(desired, size).conj(), size)[:places]
    sums = np.concatenate([[0.0], np.cumsum(abs(estimate) ** 2)])
    left = np.vdot(desired, desired).real - 2 * cross.real + sums[len(desired) :] - sums[:places]
    best = int(left.argmin())
    if 0 < best < places - 1:
        before, at, after = left[best - 1 : best + 2]
        fraction = 0.5 * (before - after) / (before - 2 * at + after or 1.0)
        if abs(fraction) > WHOLE:
            return at, best + fraction
    return left[best], best
