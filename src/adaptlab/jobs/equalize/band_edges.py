"""The symbol rate, from the beat between the two edges of the signal's band.

Pulses that are wider in frequency than the symbol rate repeat their upper band edge at the lower
one. The product of the signal's positive and negative frequencies then holds a line at the symbol
rate, whose phase is the clock's (Godard, 1978; Oerder and Meyr, 1988). It needs neither known
symbols nor the carrier, and at two samples a symbol it does not fold onto its own mirror image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

from adaptlab.checks import Array
from adaptlab.dsp.spectra import periodogram
from adaptlab.jobs.equalize.sync import SEARCHED_SAMPLES

MIN_OVERSAMPLING = 1.2
"""Above 1 and below this, the band edges of any usual pulse fold onto each other."""
MAX_OVERSAMPLING = 32
SEGMENT = 1 << 15
"""Samples to a periodogram: enough to show the line of a roll-off of 0.05."""
CLEAR, FAINT = 3, 1.5
"""Times the highest bin around it. In one bin in a million, chance makes a clear line."""
MOST_LINES = 3
NOISE_SHARE = 0.8
"""Of the spectrum's lowest point, so that a signal which fills the band keeps some weight."""
DEEPEST_EDGE = 0.003
"""Band edges are lifted by no more than about 20 dB."""
LAGS = (0, -4, 4)
"""In symbols. Dispersion delays one band edge against the other."""


@dataclass(frozen=True)
class RateLine:
    rate: float
    """In symbols a sample."""
    is_clear: bool
    fits_band: bool
    """Whether the spectrum falls beyond this rate, as that of such symbols would."""


@dataclass(frozen=True, eq=False)
class BandEdges:
    received: Array
    """With a column a polarisation."""

    @cached_property
    def density(self) -> Array:
        """A smooth two-sided spectrum, with a peak of 1."""
        head = self.received[:SEARCHED_SAMPLES].T.astype(np.complex64)
        length = 2 ** int(np.log2(np.clip(head.shape[1] // 16, 8, 512)))
        density = _bartlett(head, length, padding=1)
        return np.asarray(density / (density.max() or 1) + 1e-12)

    @property
    def bandwidth(self) -> float:
        """The share of the band within 10 dB of the level at which most of the power lies."""
        signal = self.density - NOISE_SHARE * self.density.min()
        return float(np.mean(signal > 0.1 * np.average(signal, weights=signal)))

    @cached_property
    def lines(self) -> list[RateLine]:
        """The likeliest symbol rates, best first."""
        length = min(len(self.received), SEGMENT)
        beats = self.beats(SEARCHED_SAMPLES, oversampling=2)
        density = np.sum([_bartlett(beat, length, padding=2) for beat in beats], axis=0)
        size = len(density)
        # Against the highest bin around it, not the mean: a repeated message makes a comb of lines.
        gap, width = 8 + size // 1024, max(40, size // 256)
        highest = scipy.ndimage.maximum_filter1d(density, width, mode="wrap")
        around = np.maximum(*(np.roll(highest, side * (gap + width // 2)) for side in (-1, 1)))
        around += 1e-7 * density.max()  # Single precision leaves that much.
        peaks = scipy.signal.find_peaks(density, height=FAINT * around, distance=gap)[0]
        peaks = peaks[(size / (MAX_OVERSAMPLING + 1) < peaks) & (peaks < size / MIN_OVERSAMPLING)]
        clear = peaks[density[peaks] > CLEAR * around[peaks]]
        # Square pulses have harmonics, which are stronger only as more of the band beats.
        best = sorted(peaks.tolist(), key=lambda k: (k not in clear, -density[k] / k**2))
        return [
            RateLine(float(k / size), k in clear, self._fits(k / size)) for k in best[:MOST_LINES]
        ]

    def _fits(self, rate: float) -> bool:
        distances = abs(scipy.fft.fftfreq(len(self.density))) / rate
        beyond = self.density[(distances > 1) & (distances < 2)]
        return not len(beyond) or bool(2 * beyond.mean() < self.density[distances < 0.5].mean())

    def beats(self, length: int, oversampling: float) -> Iterator[Array]:
        """Products that hold the line, for the first `length` samples.

        Polarisations are also paired across, since a delay between them can cancel their own lines.
        """
        upper, lower = self._halves(self.received[:length])
        for lag in LAGS:
            for second in np.roll(lower, round(lag * oversampling), axis=1):
                yield from upper * second

    def _halves(self, samples: Array) -> tuple[Array, Array]:
        """The positive frequencies, and the conjugate of the negative ones, with a row a column.

        Each frequency is weighted by what it can tell of the clock: the signal's amplitude there
        over the total power. That lifts band edges which the channel has weakened.
        """
        noise = NOISE_SHARE * self.density.min()
        weights = (np.sqrt(self.density - noise) / (self.density + DEEPEST_EDGE)).astype(np.float32)
        repeats = scipy.fft.next_fast_len(-(-len(samples) // len(weights)))
        spectrum = scipy.fft.fft(samples.T.astype(np.complex64), repeats * len(weights))
        spectrum *= np.roll(weights.repeat(repeats), -(repeats // 2))
        halves, middle = np.zeros((2, *spectrum.shape), np.complex64), spectrum.shape[1] // 2
        halves[0, :, :middle], halves[1, :, middle:] = np.hsplit(spectrum, 2)
        upper, lower = scipy.fft.ifft(halves, overwrite_x=True)[..., : len(samples)]
        return upper, lower.conj()


def _bartlett(values: Array, length: int, padding: int) -> Array:
    """The periodograms of all the rows' segments, summed."""
    segments = values[..., : values.shape[-1] // length * length].reshape(-1, length)
    return periodogram((segments * np.hanning(length).astype(np.float32)).T, padding).astype(float)
