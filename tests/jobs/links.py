"""Made-up links for the tests of `equalize`, built in continuous time with none of its code."""

import numpy as np
from scipy.signal import correlate, fftconvolve, resample

from adaptlab.filters import constellation

FINE = 16  # Samples a symbol of the waveform that stands for continuous time.
ECHOES = {0: 0.2, 1: 1, 2: 0.4 + 0.3j, 3: -0.2j, 4: 0.1}
NULL = {0: 0.407, 1: 0.815, 2: 0.407}
WIDE_NULL = dict(enumerate([0.227, 0.46, 0.688, 0.46, 0.227]))


def pulse(shape):
    """A root raised cosine of this roll-off, "square" or "gaussian", which peaks at 24 symbols."""
    time = np.arange(-24 * FINE, 24 * FINE + 1) / FINE
    if shape == "square":
        return np.convolve((time >= -0.5) & (time < 0.5), np.hanning(7) / 3, "same")
    if shape == "gaussian":
        return np.exp(-(time**2) / 0.32)
    frequency = abs(np.fft.fftfreq(len(time), 1 / FINE))
    edge = np.clip((frequency - 0.5) / max(shape, 1e-9) + 0.5, 0, 1)
    return np.fft.fftshift(np.fft.ifft(np.cos(np.pi / 2 * edge)).real)


def link(
    rng, name="qpsk", count=4000, per_symbol=2, *, shape=0.3, echoes=ECHOES, snr=26, carrier=0,
    linewidth=0, wobble=0, polarisations=1,
):  # fmt: skip
    """Symbols and samples. Delays are in symbols, and `snr` is a symbol's energy over N₀.

    `carrier` and `linewidth` are in cycles a symbol; the clock swings by `wobble` symbols.
    """
    sent = rng.choice(constellation(name), (count, polarisations))
    spikes = np.zeros(
        (count * FINE + 32 * FINE, polarisations), np.result_type(sent, *echoes.values())
    )
    for delay, gain in echoes.items():
        mixing = np.linalg.qr(noise(rng, (2, 2)))[0] if polarisations == 2 else np.eye(1)
        spikes = spikes.astype(np.result_type(spikes, mixing))
        spikes[round(delay * FINE) :: FINE][:count] += gain * sent @ mixing
    wave = fftconvolve(spikes, pulse(shape)[:, None], axes=0)[24 * FINE :]
    time = np.arange(int((count + 6) * per_symbol)) / per_symbol
    time += wobble * (1 - np.cos(4 * np.pi * time / count)) / 2
    fine = resample(wave, 4 * len(wave))
    received = np.transpose([np.interp(4 * FINE * time, np.arange(len(fine)), c) for c in fine.T])
    if carrier or linewidth:
        steps = rng.normal(0, np.sqrt(2 * np.pi * linewidth / per_symbol), len(time))
        received = received * np.exp(2j * np.pi * carrier * time + 1j * steps.cumsum())[:, None]
    hiss = (
        noise(rng, received.shape) if np.iscomplexobj(received) else rng.normal(size=received.shape)
    )
    received = received / received.std() + hiss * np.sqrt(per_symbol / 10 ** (snr / 10))
    return sent.squeeze(), received.squeeze()


def noise(rng, shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def error_rate(result, sent):
    """The share of `sent` that the decisions miss. A blind result is first aligned, once."""
    decided, sent = (values.reshape(len(values), -1).T for values in (result.decisions, sent))
    if result.trained:
        return np.mean([_missed(*pair) for pair in zip(decided, sent, strict=True)])
    return np.mean([min(_missed(*_aligned(each, column)) for each in decided) for column in sent])


def _aligned(decided, sent):
    match = correlate(decided, sent)
    peak = abs(match).argmax()
    shift, turn = (
        peak - len(sent) + 1,
        np.exp(-1j * np.pi / 4 * round(np.angle(match[peak]) * 4 / np.pi)),
    )
    return turn * decided[max(shift, 0) :], sent[max(-shift, 0) :]


def _missed(decided, sent):
    """Symbols that never come count as wrong. The first and last 30 are let off."""
    decided = np.pad(decided[: len(sent)], (0, max(len(sent) - len(decided), 0)))
    return np.mean(abs(decided - sent)[30:-30] > 1e-3)
