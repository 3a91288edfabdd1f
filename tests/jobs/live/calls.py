"""Made-up calls, in which the echo and the wanted signal are known apart."""

import numpy as np
from scipy import interpolate, signal

RATE = 8000
FRAME = 80


def voice(seed, seconds=8, rate=RATE):
    """Syllables of a gliding pitch and breath through a resonance that moves, with pauses."""
    rng = np.random.default_rng(seed)
    length, syllables = rate // 6, []
    for _ in range(6 * seconds + 1):
        pitch = np.linspace(*rng.uniform(100, 220) * rng.uniform(0.9, 1.1, 2), length)
        pulses = np.diff(np.floor(np.cumsum(pitch) / rate), prepend=0)
        source = pulses * rng.uniform(0, 6) + 0.3 * rng.normal(size=length)
        poles = [0.7, *(0.9 * np.exp(2j * np.pi * rng.uniform(300, 2000) / rate * np.r_[1, -1]))]
        sound = signal.lfilter([1, -1], np.poly(poles).real, source)
        syllables.append(sound / sound.std() * signal.windows.tukey(length) * rng.random())
    band = signal.butter(6, 0.8, output="sos")
    return 0.1 * signal.sosfilt(band, np.concatenate(syllables)[: seconds * rate])


def room(seed, seconds=0.1, rate=RATE):
    """A direct path, and as much again in reverberation that falls by 60 dB."""
    taps = round(seconds * rate)
    tail = np.random.default_rng(seed).normal(size=taps) * np.logspace(0, -3, taps)
    return 0.4 * np.r_[1, tail / np.linalg.norm(tail)]


def echo_of(far, delay, response=None):
    response = room(0) if response is None else response
    return np.r_[np.zeros(delay), signal.oaconvolve(far, response)][: len(far)]


def drifted(samples, drift):
    """As heard by a clock that makes the delay grow by `drift` a sample."""
    fine = signal.resample_poly(samples, 8, 1)
    spline = interpolate.CubicSpline(np.arange(len(fine)) / 8, fine)
    return spline(np.minimum(np.arange(len(samples)) * (1 - drift), len(samples) - 1))


def then(before, after, second):
    return np.r_[before[: round(second * RATE)], after[round(second * RATE) :]]


def hiss(length=8 * RATE):
    return 1e-4 * np.random.default_rng(99).normal(size=length)


def fed(canceller, far, mic, frame=FRAME):
    """The output, with the latency taken off."""
    starts = range(0, len(mic), frame)
    output = np.concatenate(
        [canceller.process(far[n : n + frame], mic[n : n + frame]) for n in starts]
    )
    return np.pad(output[canceller.latency :], (0, canceller.latency))


def removed(echo, left, start, stop=None, rate=RATE):
    """In decibels, between two times."""
    span = slice(round(start * rate), stop and round(stop * rate))
    return 10 * np.log10(np.sum(abs(echo[span]) ** 2) / np.sum(abs(left[span]) ** 2))


def most_added(mic, output):
    """The decibels by which any half second has been made louder."""
    before, after = (np.cumsum(np.square(each)) for each in (mic, output))
    half = RATE // 2
    return 10 * np.log10(np.max((after[half:] - after[:-half]) / (before[half:] - before[:-half])))


FAR, NEAR = voice(1), voice(2)
ECHO = echo_of(FAR, 800)
