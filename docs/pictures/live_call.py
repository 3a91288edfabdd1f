"""Draws docs/images/live-call.png."""

from pathlib import Path

import numpy as np
from scipy import signal

import adaptlab as al
from adaptlab.report import style

RATE, SECONDS = 8000, 16
rng = np.random.default_rng(1)
time = np.arange(RATE * SECONDS) / RATE


def talker():
    syllables = 0.1 + signal.resample(rng.random(5 * SECONDS), len(time)).clip(0) ** 2
    return 0.1 * syllables * signal.lfilter([1, -1], [1, -1.6, 0.68], rng.normal(size=len(time)))


def room():
    return np.r_[0.5, 0.04 * rng.normal(size=1000) * np.logspace(0, -3, 1000)]


def echo(response, delay):
    return np.r_[np.zeros(round(delay * RATE)), signal.fftconvolve(far, response)][: len(far)]


def level(samples):
    return 10 * np.log10(np.mean(samples.reshape(-1, RATE // 8) ** 2, axis=1))


far, first, second = talker(), room(), room()
stages = [echo(first, 0.2), echo(first, 0.45), echo(second, 0.45)]
heard = np.select([time < 4, time < 12, True], stages) + rng.normal(0, 1e-4, len(time))
near = 0.5 * talker() * (abs(time - 8) < 1)
left = al.Canceller(RATE).process(far, heard + near) - near

with style.figure(width=7.2, height=2.8) as drawing:
    axes, times = drawing.subplots(), time[RATE // 16 :: RATE // 8]
    axes.plot(times, level(heard), color=style.VERMILION, label="At the microphone")
    axes.plot(times, level(left), color=style.BLUE, label="After the canceller")
    axes.axvspan(7, 9, color="0.5", alpha=0.12, linewidth=0)
    for at, event in (4, "The delay jumps"), (8, "Both sides talk"), (12, "The room changes"):
        axes.text(at, -12, event, ha="center")
    axes.set(xlabel="Time (s)", ylabel="Echo and noise (dB)", xlim=(0, SECONDS), ylim=(-92, -5))
    axes.legend(loc="lower center", ncols=2, borderaxespad=0)
    drawing.savefig(Path(__file__).parents[1] / "images" / "live-call.png", dpi=110)
