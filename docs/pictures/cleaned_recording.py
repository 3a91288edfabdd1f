"""Draws docs/images/cleaned-recording.png."""

from pathlib import Path

import numpy as np
from scipy import signal

import adaptlab as al
from adaptlab.report import style

RATE, SECONDS = 8000, 8
rng = np.random.default_rng(3)
time = np.arange(RATE * SECONDS) / RATE


def talker():
    syllables = signal.resample(rng.random(5 * SECONDS), len(time)).clip(0) ** 2
    return 0.15 * syllables * signal.lfilter([1], [1, -0.7], rng.normal(size=len(time)))


far, near = talker(), talker() * np.clip(4 * (1.4 - abs(time - 4.5)), 0, 1)
room = np.r_[np.zeros(900), 0.8, 0.12 * rng.normal(size=400) * 0.99 ** np.arange(400)]
microphone = signal.lfilter(room, 1, far) + near + rng.normal(0, 1e-3, len(time))
cleaned = al.cancel(far, microphone, rate=RATE).cleaned
removed = 10 * np.log10(np.var(microphone - near) / np.var(cleaned - near))

strips = {
    "Microphone: a talker under a loudspeaker's echo": (microphone, style.VERMILION),
    f"After adaptlab cancel: the talker stays, and the echo is {removed:.0f} dB down": (
        cleaned,
        style.BLUE,
    ),
}
with style.figure(width=7.2, height=3.0) as drawing:
    rows = drawing.subplots(2, sharex=True, sharey=True)
    for axes, (title, (samples, colour)) in zip(rows, strips.items(), strict=True):
        axes.plot(time, samples, color=colour, linewidth=0.4)
        axes.set(title=title, xlim=(0, SECONDS), yticks=[])
    axes.set_xlabel("Time (s)")
    drawing.savefig(Path(__file__).parents[1] / "images" / "cleaned-recording.png", dpi=110)
