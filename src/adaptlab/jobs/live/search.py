"""Finding where an echo lies, by cross-correlation with the phase transform."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, energy, scale
from adaptlab.compiled.records import Record
from adaptlab.dsp.delay import phase_transform
from adaptlab.dsp.spectra import single
from adaptlab.jobs.live.history import span
from adaptlab.jobs.live.scales import Scales

SEARCH_RATE = 8000  # Speech has little above 4 kHz, so the search works on sums of samples.
CLEAR_PEAK = 9.0  # In mean heights. The best of ten thousand lags of Gaussian noise reaches 5.
STRONG = 0.3  # An earlier arrival counts if it has this share of the peak's height.
STRETCH = 256  # Lags over which the height of chance is judged: about a vowel's length.
EARLY = 1024  # Lags before zero. No filter can use an echo there, but the user must be told of it.
EVIDENCE_MEMORY = 0.9  # Per search. Adding up searches finds an echo that is under a talker.
LEVELLED = 32  # Samples that are brought to unit power together: 4 ms, to which a click is held.
QUIET = 0.03  # Stretches under this share of the mean power are mostly noise, and stay quiet.
FADE = 128  # Samples at each end of a stretch. Hard edges would correlate with each other.
AGREEMENT = 4  # Two lags within this many of the search's samples are the same.

SHORTEST_SECONDS = 0.064  # Of signal to search in: two phonemes' worth of change.
# Between searches: at first after an alarm, and at most while the echo is missing, in windows.
URGENT_SECONDS, MISSING_WINDOWS, CALM_WINDOWS = 0.03, 0.5, 2.0
BACKOFF = 1.15  # The wait grows by this with every search.


class Peak(NamedTuple):
    channel: int
    microphone: int
    lag: int  # Of the echo's strongest arrival.
    onset: int  # And of its first strong one, which may be a weaker direct path.
    confirmed: bool  # Whether the search before it saw the same.


class DelaySearch:
    """Searches the channels in turn: often after an alarm, and seldom otherwise.

    `since` is the sample of the last alarm. What came before it says nothing of the echo now.
    """

    def __init__(self, history: Record, scales: Scales) -> None:
        self._history, self._scales, self._turn = history, scales, 0
        self._step, channels = max(1, scales.second // SEARCH_RATE), len(history["reference"])
        kind = single(history["means"]).dtype
        self._evidence = np.zeros((channels, EARLY + scales.reach // self._step + STRETCH), kind)
        self._onsets = [math.inf] * channels
        self.alarm(0)

    def alarm(self, sample: int) -> None:
        self.since, self._wait = sample, URGENT_SECONDS * self._scales.second
        self.due = sample + SHORTEST_SECONDS * self._scales.second
        self._unconfirmed = set(range(len(self._evidence)))
        self.forget()

    @property
    def is_sure(self) -> bool:
        """Whether there is one channel, seen twice since the alarm. Of two, one may be hidden."""
        return len(self._onsets) == 1 and not self._unconfirmed

    def forget(self) -> None:
        """Drop the evidence of past searches, whose lags no longer hold."""
        self._evidence[:] = 0

    def look(self, now: int, missing: bool) -> Peak | None:
        """Search the next channel. `missing` says that no path is known to be on the echo."""
        channels, window = len(self._evidence), self._scales.window
        calm = not (missing or self._unconfirmed)
        self._wait = min(math.inf if calm else BACKOFF * self._wait, CALM_WINDOWS * window)
        wait = min(self._wait, MISSING_WINDOWS * window) if missing else self._wait
        self.due, self._turn = now + wait / channels, (self._turn + 1) % channels
        channel, last = self._turn, self._onsets[self._turn]
        microphone, lag, onset = self.find(channel, now)
        self._onsets[channel] = math.inf if lag is None else onset
        if confirmed := lag is not None and abs(onset - last) <= AGREEMENT * self._step:
            self._unconfirmed -= {channel}
        return None if lag is None else Peak(channel, microphone, lag, onset, confirmed)

    def find(self, channel: int, now: int) -> tuple[int, int | None, int]:
        """The loudest microphone, and where the channel clearly is in what it has lately heard."""
        history, step, skew = self._history, self._step, int(self._history["skew"])
        start = now - step * (min(self._scales.window, now - self.since) // step)
        heard = span(history["desired"], start, now)
        microphone = int(np.diff(heard[:, ::step]).var(axis=1).argmax()) if len(heard) > 1 else 0
        lags = min(self._evidence.shape[1] - EARLY, max(now + skew, 0) // step + STRETCH)
        played = span(history["reference"][channel], start + skew - lags * step, now + skew)
        x, d = (self._prepared(each) for each in (played, heard[microphone]))
        early = min(EARLY, len(d) // 2)
        size = scipy.fft.next_fast_len(len(x) + early, real=True)
        correlation = phase_transform(x, d, size)[size - lags - early :]
        evidence = self._evidence[channel, EARLY - early : EARLY + lags]
        peak, onset = _weigh(correlation, evidence, early, self._scales.taps // 4 // step)
        return microphone, (peak - early) * step if peak >= 0 else None, (onset - early) * step

    def _prepared(self, samples: Array) -> Array:
        frame = np.empty(len(samples) // self._step - 1, self._evidence.dtype)
        _prepare(samples, self._step, frame)
        return frame


def load_search(dtype: np.dtype[Any]) -> None:
    """Load or compile its kernels, for samples of this type."""
    samples = np.zeros(2, dtype)[1:]
    _prepare.specialised(samples, 1, single(samples))
    _weigh.specialised(single(samples), single(samples), 0, 0)


@Kernel
def _prepare(samples: Array, step: int, frame: Array) -> None:
    """Fill the frame with the differences of sums of `step` samples, levelled and faded.

    Without levelling, a click or a loud vowel would match any other better than the echo does.
    """
    count, gain = len(frame), 1 / math.sqrt(energy(samples) + 1e-300)
    for n in range(count):
        difference = 0 * samples[0]
        for k in range(n * step, (n + 1) * step):
            difference += samples[np.uintp(k + step)] - samples[np.uintp(k)]
        frame[n] = gain * difference
    floor = QUIET * energy(frame) / count + 1e-30
    for start in range(0, count, LEVELLED):
        part = frame[start : start + LEVELLED]
        scale(part, np.float32(1 / math.sqrt(energy(part) / len(part) + floor)))
    for n in range(FADE):
        share = (n / FADE) ** 2 * (3 - 2 * n / FADE)
        frame[n] *= share
        frame[count - 1 - n] *= share


@Kernel
def _weigh(correlation: Array, evidence: Array, zero: int, earliest: int) -> tuple[int, int]:
    """Add a correlation to the evidence, and find a clear peak and its onset in either, or −1."""
    for lag in range(len(evidence)):
        evidence[lag] = np.float32(EVIDENCE_MEMORY) * evidence[lag] + correlation[lag]
    found = _clear_peak(correlation, zero, earliest)
    return found if found[0] >= 0 else _clear_peak(evidence, zero, earliest)


def _clear_peak(values: Array, zero: int, earliest: int) -> tuple[int, int]:
    peak, highest = 0, 0.0
    for lag in range(len(values)):
        if abs2(values[lag]) > highest:
            peak, highest = lag, abs2(values[lag])
    onset = max(peak - earliest, 0)
    while abs2(values[onset]) < STRONG**2 * highest:
        onset += 1
    # Chance is greater at lags where loud met loud. An echo has nothing just before it.
    before = values[max(onset - STRETCH, zero) : max(onset, zero + STRETCH)]
    clear = CLEAR_PEAK * max(_mean_height(values), _mean_height(before))
    if not abs(values[peak]) > clear:
        return -1, -1
    return peak, onset if abs(values[onset]) > clear else peak


def _mean_height(values: Array) -> float:
    total = 0.0
    for lag in range(len(values)):
        total += abs(values[lag])
    return total / len(values)
