"""A call in which playback and capture have buffers of different sizes, and the delay jumps."""

import numpy as np
from scipy.signal import fftconvolve, lfilter

import adaptlab as al

RATE, PLAYED, CAPTURED = 16_000, 512, 160

rng = np.random.default_rng(0)
far = 1000 * lfilter([1], [1, -0.9], rng.normal(size=6 * RATE))
room = 0.3 * np.r_[1, 0.05 * rng.normal(size=1500) * np.logspace(0, -3, 1500)]
echo = fftconvolve(far, room)
mic = np.r_[np.zeros(2000), echo[: 3 * RATE - 2000], echo[3 * RATE - 2800 : 6 * RATE - 2800]]
far, mic = far.astype(np.int16), (mic + rng.normal(0, 3, len(mic))).astype(np.int16)

canceller, played = al.Canceller(RATE), 0
for captured in range(CAPTURED, len(mic) + 1, CAPTURED):
    while played < captured:  # In an application, the playback thread does this.
        canceller.play(far[played : played + PLAYED])
        played += PLAYED
    cleaned = canceller.capture(mic[captured - CAPTURED : captured])
    if captured % RATE == 0:
        delay, reduction = 1000 * canceller.delay / RATE, 10 * np.log10(canceller.reduction)
        news = canceller.reason or f"the echo is {delay:.0f} ms late, and {reduction:.0f} dB down"
        print(f"{captured // RATE} s: {news}")
