"""Synthetic rooms and talkers, where the echo and the wanted signal are known apart."""

import numpy as np
from filters.catalogue import coloured
from scipy import signal

RATE, LENGTH = 8000, 64_000
ROOM = np.random.default_rng(0).normal(size=300) * np.exp(-np.arange(300) / 60) / 8
ROOM[0] = 1


def talker(seed, length=LENGTH):
    """Band-limited noise in syllables, with pauses."""
    rng = np.random.default_rng(seed)
    syllables = np.repeat(rng.random(length // 1000 + 1) ** 2, 1000)[:length]
    band = signal.butter(6, [0.03, 0.7], "bandpass", output="sos")
    return signal.sosfilt(band, coloured(rng, length, pole=0.7) * syllables)


def echo_of(x, delay=0, room=ROOM):
    heard = np.pad(signal.oaconvolve(x, room), (max(delay, 0), max(-delay, 0)))
    return heard[max(-delay, 0) :][: len(x)]


def hiss(length=LENGTH):
    return 1e-3 * np.random.default_rng(99).normal(size=length)


def hum(mains, rate=1000, seconds=20):
    times = np.arange(seconds * rate) / rate
    phase = 2 * np.pi * np.cumsum(mains + 0.05 * np.sin(times / 3)) / rate
    wanted = coloured(np.random.default_rng(7), len(times), pole=0.95)
    return wanted, 5 * np.cos(phase) + 2 * np.sin(3 * phase) + np.cos(5 * phase)


def heartbeat(rng, length, rate):
    """Sharp beats at uneven intervals, on a wandering baseline."""
    beats = np.zeros(3 * length)
    beats[(np.cumsum(rng.uniform(0.7, 1.0, 2 * length // rate)) * rate).astype(int)] = 1
    shape = signal.windows.gaussian(rate // 10 | 1, 0.01 * rate)
    baseline = 0.2 * swaying(rng, length, 0.3 / rate)
    return np.convolve(beats[:length], shape, "same") + baseline + rng.normal(0, 0.005, length)


def swaying(rng, length, frequency):
    """Noise of unit power below a frequency in cycles a sample."""
    low_pass = signal.butter(4, frequency, fs=1, output="sos")
    wave = signal.sosfilt(low_pass, rng.normal(size=2 * length))[length:]
    return wave / wave.std()


FAR = talker(1)
