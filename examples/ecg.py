"""Cleans a made-up abdominal ECG: first of mains hum, then of the mother's heartbeat."""

import numpy as np
from scipy import signal

import adaptlab as al

RATE, SECONDS = 500, 20
rng = np.random.default_rng(0)
time = np.arange(RATE * SECONDS) / RATE


def heart(interval):
    beats = np.cumsum(rng.normal(interval, 0.03 * interval, 60))
    return np.exp(-0.5 * ((time[:, None] - beats) / (0.015 * interval)) ** 2).sum(axis=1)


def hum(level):
    phase = 2 * np.pi * 49.97 * time + rng.uniform(0, 6)
    return level * (1 + 0.3 * np.sin(1.5 * time)) * (np.sin(phase) + 0.3 * np.sin(3 * phase))


mother, child = heart(0.8), 0.1 * heart(0.43)
chest = mother + hum(0.1) + rng.normal(0, 0.002, len(time))
belly = signal.lfilter([0, 0.5, 0.4, -0.3], 1, mother) + child + hum(0.3)

# The hum needs no reference. The chest lead is the reference for the mother's heartbeat.
quiet = al.cancel_hum(np.c_[chest, belly], rate=RATE)
result = al.cancel(quiet.cleaned[:, 0], quiet.cleaned[:, 1], rate=RATE)

print(quiet.channels[1], result, sep="\n")
removed = 10 * np.log10(np.var(belly - child) / np.var(result.cleaned - child))
print(f"What hid the child's heartbeat is {removed:.0f} dB weaker.")
