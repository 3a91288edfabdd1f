"""Active noise control: two loudspeakers silence an engine at two microphones in a cabin.

The controller sees only what a real one would: the engine's signal and the microphones.
"""

import numpy as np
from scipy.signal import fftconvolve, lfilter

import adaptlab as al

RATE, BLOCK, SECONDS = 2000, 8, 6
rng = np.random.default_rng(0)

time = np.arange(SECONDS * RATE) / RATE
engine = sum(np.sin(2 * np.pi * 45 * k * time * (1 + 0.001 * time)) / k for k in (1, 2, 3))
noise = np.column_stack([lfilter(rng.normal(size=30), 5, engine) for _ in range(2)])

# From each loudspeaker to each microphone: (length, microphones, loudspeakers). The first BLOCK
# samples are the sound card's latency. The controller has only a rough measurement of it.
paths = np.r_[np.zeros((BLOCK, 2, 2)), [np.eye(2) + 0.3], 0.1 * rng.normal(size=(7, 2, 2))]
measured = paths * rng.uniform(0.8, 1.2, paths.shape)

controller = al.FilteredXNLMS(taps=32, secondary=measured).stream()
played, heard = np.zeros((len(paths) - 1, 2)), np.empty_like(noise)
for start in range(0, len(time), BLOCK):
    block = slice(start, start + BLOCK)
    played = np.r_[played[1 - len(paths) :], -controller.output(engine[block])]
    heard[block] = noise[block] + fftconvolve(played[:, None], paths, "valid", axes=0).sum(axis=2)
    controller.learn(heard[block])

for second in range(SECONDS):
    span = slice(second * RATE, (second + 1) * RATE)
    print(f"{second} s: {20 * np.log10(noise[span].std() / heard[span].std()):.0f} dB quieter")
