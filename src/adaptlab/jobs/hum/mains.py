"""Finding the mains in a piece of signal: its phase from moment to moment, and its harmonics.

Each harmonic is shifted to zero frequency and averaged over a few cycles, which leaves a slow
complex amplitude. All the fitting is done on those.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import frame_means, powers
from adaptlab.dsp.spectra import frames_of, sine_window
from adaptlab.jobs.hum.amplitudes import lines_in, steadied, wander
from adaptlab.jobs.hum.carriers import demodulated, modulated
from adaptlab.jobs.hum.harmonics import TOLERANCE, folded, harmonics_of

FRAME_CYCLES = 2  # Between amplitudes. Their windows are twice as long, and null other harmonics.
FIRST_HARMONICS = 32  # A steady frequency is near enough for these. Higher ones need its wander.
MIRRORED = 0.04  # In multiples of the mains. A line this near half the rate meets its own image.


@dataclass(frozen=True)
class Hum:
    waveform: Array
    harmonics: list[int]
    phase: Array  # Of the fundamental, at each sample.


def find_hum(signal: Array, gaps: Array, nominals: Sequence[float]) -> Hum | None:
    """The hum in a centred signal, near one of some frequencies given in cycles a sample."""
    frequency = _rough_frequency(signal, nominals)
    hop, orders = round(FRAME_CYCLES / frequency), harmonics_of(frequency)
    shares = frame_means(~gaps, hop)
    known = (shares[:-1] * shares[1:]) ** 8 + 1e-9
    groups = _groups(orders, frequency)
    phase = _tracked(signal, known, frequency, groups[0], hop)

    # A line that has folded back may lie beside another, so each group is fitted to what the others
    # leave. If there are several, a second round lets the first be fitted so too.
    rest, loudest = signal, 0.0
    found: dict[int, tuple[Array, Array]] = {}
    for _ in range(2):
        for k, group in enumerate(groups):
            rest = rest + found.pop(k)[1] if k in found else rest
            frames = demodulated(rest, phase, group, hop)
            present, alone = lines_in(frames, known)
            levels = abs(frames.mean(axis=1))
            if k:  # A line of the wanted signal may lie where a harmonic would fold to.
                present &= alone & (levels < loudest)
            elif not present.any():
                return None
            if present.any():
                loudest = max(loudest, levels[present].max())
                wave = modulated(steadied(frames[present], known), phase, group[present], hop)
                if k and len(group) == 1:  # It may have been counted twice, with its image.
                    wave *= np.clip(np.vdot(wave, rest) / np.vdot(wave, wave), 0.5, 1)
                found[k], rest = (group[present], wave), rest - wave
        if len(found) == 1:
            break
    harmonics = sorted(int(order) for present, _ in found.values() for order in present)
    return Hum(signal - rest, harmonics, phase)


def _rough_frequency(signal: Array, nominals: Sequence[float]) -> float:
    """The fundamental whose first harmonics stand highest above their surroundings."""
    length = min(len(signal), round(100 / min(nominals))) // 2 * 2
    size = scipy.fft.next_fast_len(4 * length, real=True)
    bins = min(size // 2, int((FIRST_HARMONICS + 2) * max(nominals) * size))
    window = sine_window(length) ** 2
    spectra = [
        powers(scipy.fft.rfft(each * window, size)[:bins]) for each in frames_of(signal, length)
    ]
    height = np.zeros(bins)
    # The median shows steady hum under speech, and the mean shows hum that soon stops.
    for density in (np.median(spectra, axis=0), np.mean(spectra, axis=0)):
        around = scipy.ndimage.median_filter(density, round(0.2 * min(nominals) * size) | 1)
        height += np.log1p(density / (around + 1e-200) / 4) ** 2
    tried = np.outer(nominals, np.linspace(1 - TOLERANCE, 1 + TOLERANCE, 401)).ravel()
    places = np.outer(tried, np.arange(1, FIRST_HARMONICS + 1)) * size
    return float(tried[np.interp(places, np.arange(bins), height, right=0).sum(axis=1).argmax()])


def _groups(orders: Array, frequency: float) -> list[Array]:
    """Harmonics that are a whole multiple of the mains apart, even after folding."""
    zones = np.floor(2 * orders * frequency)
    mirrored = (0.5 - folded(orders * frequency) < MIRRORED * frequency) & (orders > 1)
    groups = [orders[(zones == zone) & ~mirrored] for zone in np.unique(zones[~mirrored])]
    return groups + list(orders[mirrored, None])


def _tracked(signal: Array, known: Array, frequency: float, orders: Array, hop: int) -> Array:
    """The fundamental's phase, from the first harmonics and, if they go on, from more."""
    samples = np.arange(len(signal))
    phase, middles = 2 * np.pi * frequency * samples, hop * (np.arange(len(known)) + 1) - 0.5
    for count in (FIRST_HARMONICS, 4 * FIRST_HARMONICS):
        frames = demodulated(signal, phase, orders[:count], hop)
        beyond = wander(frames, orders[:count], known)
        phase += np.cumsum(np.interp(samples, middles, np.gradient(beyond) / hop))
        upper = frames[count // 2 :] * np.exp(-1j * np.outer(orders[count // 2 : count], beyond))
        if len(orders) <= count or not lines_in(upper, known)[0].any():
            break
    return phase
