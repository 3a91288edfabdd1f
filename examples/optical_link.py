"""A coherent optical link: 16-QAM at 32 GBd on two polarisations, sampled at 80 GS/s."""

import numpy as np

import adaptlab as al

SYMBOLS = 8000
SAMPLES = 20_003  # 2.5 a symbol, from a converter whose clock runs 150 ppm fast.
rng = np.random.default_rng(0)
sent = rng.choice(al.constellation("qam16"), (SYMBOLS, 2))

# The fibre is linear, so the waveform is built in the frequency domain, in cycles a symbol.
bins = np.fft.fftfreq(SAMPLES, 1 / SAMPLES).round().astype(int)
frequency = bins[:, None] / SYMBOLS
root_raised_cosine = np.cos(np.pi / 2 * np.clip((abs(frequency) - 0.4) / 0.2, 0, 1))
dispersion = np.exp(4j * np.pi * frequency**2)  # About 30 km of standard fibre.
group_delay = np.exp(2j * np.pi * frequency * [-0.2, 0.2])  # Between the fibre's two axes.
turn_in, turn_out = np.linalg.qr(rng.normal(size=(2, 2, 2, 2)) @ [1, 1j])[0]
spectrum = np.fft.fft(sent, axis=0)[bins % SYMBOLS] * root_raised_cosine * dispersion
light = np.fft.ifft((spectrum @ turn_in * group_delay) @ turn_out, axis=0)

# The lasers are 120 MHz apart, and 200 kHz wide together.
steps = 2 * np.pi * 120e6 / 80e9 + rng.normal(0, np.sqrt(2 * np.pi * 200e3 / 80e9), SAMPLES)
noise = 0.1 * rng.normal(size=(SAMPLES, 2, 2)) @ [1, 1j]
received = light / light.std() * np.exp(1j * steps.cumsum())[:, None] + noise

result = al.equalize(received, sent, train=500, oversampling=2.5, rate=80e9)
print(result)
