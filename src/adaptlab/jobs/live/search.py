"""Finding where an echo lies, by cross-correlation with the phase transform."""

import math
from typing import Any, NamedTuple

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, energy, fill, scale
from adaptlab.jobs.live.history import Signals
from adaptlab.jobs.live.spectra import Transform

SEARCH_RATE = 8000  # Speech has little above 4 kHz, so the search works on sums of samples.
CLEAR_PEAK = 9.0  # In mean heights. The best of ten thousand lags of Gaussian noise reaches 5.
STRONG = 0.3  # An earlier arrival counts if it has this share of the peak's height.
STRETCH = 256  # Lags over which the height of chance is judged: about a vowel's length.
EMPTY_BAND = 1e-3  # Bins with less than this share of the mean size are not whitened.
EVIDENCE_MEMORY = 0.9  # Per search. Adding up searches finds an echo that is under a talker.
LEVELLED = 32  # Samples that are brought to unit power together: 4 ms, to which a click is held.
QUIET = 0.03  # Stretches under this share of the mean power are mostly noise, and stay quiet.
FADE = 128  # Samples at each end of a stretch. Hard edges would correlate with each other.


class Sighting(NamedTuple):
    peak: int  # The lag of the echo's strongest arrival.
    onset: int  # And of its first strong one, which may be a weaker direct path.


class DelaySearch:
    """Searches the lags from 0 to `reach`, in the last half of that time or of a second."""

    def __init__(self, signals: Signals, second: int, reach: int, taps: int) -> None:
        self.step, self._signals = max(1, second // SEARCH_RATE), signals
        self._lags, self._earliest = reach // self.step + STRETCH, taps // 4 // self.step
        self._window = max(reach, second) // 2 // self.step
        self._transform = Transform(self._lags + self._window, signals.desired.rows.dtype)
        self._frames = frames = np.zeros((2, self._transform.size), self._transform.dtype)
        self._evidence = np.zeros((len(signals.reference.rows), self._lags), frames.dtype)
        self._prepare = _prepare.specialised(signals.desired.row(0, 0), 1, frames[0])
        self._whiten = _whiten.specialised(self._transform.forward(frames))
        self._weigh = _weigh.specialised(frames[0], self._evidence[0], 0)

    def forget(self) -> None:
        self._evidence[:] = 0

    def find(self, channel: int, since: int, now: int) -> Sighting | None:
        """Where a channel clearly is in the latest of what was heard `since` a sample."""
        (reference, desired, _), step, frames = self._signals, self.step, self._frames
        start = now - step * min(self._window, (now - since) // step)
        self._prepare(reference.span(start - self._lags * step, now)[channel], step, frames[0])
        self._prepare(desired.row(start, now), step, frames[1])
        self._whiten(spectra := self._transform.forward(frames))
        correlation = self._transform.backward(spectra[0])
        peak, onset = self._weigh(correlation, self._evidence[channel], self._earliest)
        return Sighting(peak * step, onset * step) if peak >= 0 else None


@Kernel
def _prepare(samples: Array, step: int, frame: Array) -> None:
    """Fill the frame with the differences of sums of `step` samples, levelled and faded.

    Without levelling, a click or a loud vowel would match any other better than the echo does.
    """
    count, total = len(samples) // step - 1, 1e-300
    for sample in samples:
        total += abs2(sample)
    gain, last = 1 / math.sqrt(total), samples[:step].sum()
    for n in range(count):
        latest = samples[(n + 1) * step : (n + 2) * step].sum()
        frame[n], last = gain * (latest - last), latest
    floor = QUIET * energy(frame[:count]) / count + 1e-30
    for start in range(0, count, LEVELLED):
        part = frame[start : min(start + LEVELLED, count)]
        scale(part, np.float32(1 / math.sqrt(energy(part) / len(part) + floor)))
    for n in range(FADE):
        share = (n / FADE) ** 2 * (3 - 2 * n / FADE)
        frame[n] *= share
        frame[count - 1 - n] *= share
    fill(frame[count:], 0.0)


@Kernel
def _whiten(spectra: Array) -> None:
    """Put in the first row the cross-spectrum of the two, with every bin given the same size."""
    cross, other, total = spectra[0], spectra[1], 0.0
    for k in range(len(cross)):
        cross[k] *= other[k].conjugate()
        total += math.sqrt(abs2(cross[k]))
    floor = np.float32(EMPTY_BAND * total / len(cross) + 1e-30)
    for k in range(len(cross)):
        cross[k] *= np.float32(1) / (math.sqrt(abs2(cross[k])) + floor)


@Kernel
def _weigh(correlation: Array, evidence: Array, earliest: int) -> tuple[int, int]:
    """Add a correlation to the evidence, and find a clear peak and its onset in either, or −1."""
    latest = correlation[len(evidence) : 0 : -1]
    for lag in range(len(evidence)):
        evidence[lag] = np.float32(EVIDENCE_MEMORY) * evidence[lag] + latest[lag]
    found = _clear_peak(latest, earliest)
    return found if found[0] >= 0 else _clear_peak(evidence, earliest)


def _clear_peak(values: Array, earliest: int) -> tuple[int, int]:
    peak, highest = 0, 0.0
    for lag in range(len(values)):
        if abs2(values[lag]) > highest:
            peak, highest = lag, abs2(values[lag])
    onset = max(peak - earliest, 0)
    while abs2(values[onset]) < STRONG**2 * highest:
        onset += 1
    # Chance is greater at lags where loud met loud. An echo has nothing just before it.
    before = values[max(onset - STRETCH, 0) : max(onset, STRETCH)]
    clear = CLEAR_PEAK * max(_mean_height(values), _mean_height(before))
    if not abs(values[peak]) > clear:
        return -1, -1
    return peak, onset if abs(values[onset]) > clear else peak


def _mean_height(values: Array) -> Any:
    total = 0.0
    for value in values:
        total += abs(value)
    return total / len(values)
