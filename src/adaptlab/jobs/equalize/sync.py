"""Where the training symbols are, and how fast the carrier turns."""

import numpy as np
import scipy.fft
import scipy.signal

from adaptlab.checks import Array
from adaptlab.dsp.spectra import periodogram, vertex

SEARCHED_SAMPLES = 1 << 18
MOST_SEGMENTS = 64
SIGNIFICANT = 30
"""By chance, one bin of a periodogram in 2³⁰ passes this multiple of the median around it."""


def find_training(samples: Array, training: Array, phases: int, segment: int) -> float:
    """The symbol period in which the first symbol arrives most strongly, the first time it is sent.

    Only `segment` symbols at a time are correlated coherently, so that a carrier offset of up to
    about a third of a cycle in that many symbols does no harm.
    """
    training = training[: MOST_SEGMENTS * segment]
    lead = len(training) * phases
    padded = np.pad(samples[:SEARCHED_SAMPLES].T.astype(np.complex64), ((0, 0), (lead, lead + 1)))
    strength = np.zeros(padded.shape[1] - lead)
    for start in range(0, len(training), segment):
        pulses = np.kron(training[start : start + segment], np.eye(phases)[0])
        matched = pulses[None, ::-1].conj().astype(np.complex64)
        match = scipy.signal.oaconvolve(padded[:, start * phases :], matched, "valid", axes=1)
        strength += (abs(match[:, : len(strength)]) ** 2).sum(axis=0)
    first = int(np.argmax(strength >= 0.8 * strength.max()))
    peak = first + int(strength[first : first + 8 * phases].argmax())
    return (peak - lead + (_top(strength**0.5, peak) if phases > 1 else 0)) / phases


def strongest_line(values: Array, reach: float = 0.5) -> float | None:
    """The frequency, within ±`reach` cycles a row, of a line that the columns have in common."""
    density = periodogram(values)
    frequency = _peak(density, reach)
    around = density.take(round(frequency * len(density)) + np.arange(-512, 513), mode="wrap")
    return frequency if around[512] > SIGNIFICANT * np.median(around) else None


def strongest_frequency(values: Array, reach: float = 0.5) -> float:
    """Like `strongest_line`, for a line that is known to be there."""
    return _peak(periodogram(values), reach)


def _peak(density: Array, reach: float) -> float:
    peak = int(np.where(abs(scipy.fft.fftfreq(len(density))) <= reach, density, 0).argmax())
    return ((peak + _top(density, peak)) / len(density) + 0.5) % 1 - 0.5


def _top(values: Array, peak: int) -> float:
    return vertex(*values.take([peak - 1, peak, peak + 1], mode="wrap").tolist())


def real_alphabet_carrier(samples: Array) -> float | None:
    """The carrier offset a sample, if the symbols are real: only then has x[n]·x[n−k] a line."""
    line = strongest_line(np.hstack([samples * np.roll(samples, lag, axis=0) for lag in range(4)]))
    return None if line is None else line / 2


def derotation(frequency: float, times: Array) -> Array:
    """The factors that take a carrier offset out of the samples at these times."""
    return np.exp(-2j * np.pi * frequency * times)
