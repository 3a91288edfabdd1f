"""A record of input and output, and what it allows: what to hold out, and what it excites."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.level import powers, size_of
from adaptlab.dsp.spectra import segment_spectra, transforms
from adaptlab.jobs.common import most_active

HELD_OUT_SHARE = 0.25
SHORT_STRETCH = 4096
"""Samples enough to find a model's structure, or the colour of its noise."""


class Start(Enum):
    """What the plant was doing when the record began."""

    RUNNING = "in any state, after unknown inputs"
    HELD = "in any state, after inputs at their first level"
    SETTLED = "at rest, after inputs at their first level"
    COLD = "at rest, after inputs of zero"

    @cached_property
    def has_state(self) -> bool:
        return self in (Start.RUNNING, Start.HELD)


@dataclass(frozen=True)
class ScaledRecord:
    """Signals of unit variance: `x` of shape (n, channels) and `y` of shape (n,).

    The input is `level + units * x`, and the output `mean + scale * y`.
    """

    x: Array
    y: Array
    level: Array
    units: Array
    mean: complex
    scale: float
    rest: int
    """For a lone impulse or step, how long `x` is taken to have been zero before. Otherwise 0."""

    @classmethod
    def of(cls, x: Array, y: Array, taps: int | None = None) -> Self:
        # An early impulse or step says nothing unless the system was at rest before the record.
        longest = taps or min(len(x) // 2, least_squares.MAX_DIRECT_SIZE) // x.shape[1]
        is_lone = len(x) >= 8 and bool((x[min(2 * longest, len(x) // 2) :] == x[-1]).all())
        level = np.where(x[0] == x[1], x[0], x[-1]) if is_lone else x.mean(axis=0)
        units, mean, scale = (
            size_of(x - x.mean(axis=0)),
            y.mean().item(),
            float(size_of(y - y.mean())),
        )
        y, rest = ((y - mean) / scale).astype(x.dtype, copy=False), is_lone * max(longest - 1, 0)
        return cls((x - level) / units, y, level, units, mean, scale, rest)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, span: slice) -> Self:
        return replace(self, x=self.x[span], y=self.y[span])

    @cached_property
    def starts(self) -> dict[Start, Array]:
        """The ways in which the record may have begun, and the level of `x` before each."""
        levels = 0 * self.level, self.x[0], self.x[0], -self.level / self.units
        return {Start.SETTLED: levels[0]} if self.rest else dict(zip(Start, levels, strict=True))

    def most_active(self, length: int) -> Self:
        return self[:length] if self.rest else self[most_active(self.x, length)]


def lagged(signal: Array, lags: int) -> Array:
    """Row k is the signal delayed by k samples, from sample `lags - 1` on."""
    return np.array([signal[lags - 1 - lag : len(signal) - lag] for lag in range(lags)])


def whitener(noise: Array) -> Array:
    """The prediction-error filter, of the order up to 32 that Schwarz's criterion picks."""
    past = lagged(noise - noise.mean(), min(len(noise) // 30, 32) + 1)
    return np.append(1, -least_squares.regress(past[1:], past[0], penalty=math.log(len(noise))))


def held_out(x: Array, needed: int) -> int:
    """How many samples at the end can fairly test a model of the rest.

    None can after an impulse or a step, nor in a sweep, which ends on frequencies of its own.
    """
    count = int(HELD_OUT_SHARE * len(x))
    activity = np.cumsum(powers(np.diff(x, axis=0, prepend=x[:1])).sum(axis=1))
    activity /= activity[-1]
    if activity[-count - 1] > 0.95:  # The record ends in silence, which would test nothing.
        count = len(x) - int(np.searchsorted(activity, 1 - HELD_OUT_SHARE))
    if count < 4 or len(x) - count < 1.1 * needed:
        return 0
    early, late = x[:-count], x[-count:]
    segment = min(len(early), len(late), 128)
    learned, tested = _spectrum(early, segment), _spectrum(late, segment)
    return 0 if tested[tested > 1000 * learned].sum() > 0.3 * tested.sum() else count


def is_narrow_band(x: Array) -> bool:
    """Whether most frequencies are absent from the input, as from a few tones."""
    spectrum = _spectrum(x, min(len(x), 1024))
    return len(x) >= 256 and bool(np.mean(spectrum > 1e-7 * spectrum.max(axis=0)) < 0.2)


def excited_part(weights: Array, x: Array) -> Array:
    """The weights without the bands that the input lacks, where they are mostly noise."""
    if len(weights) < 64:
        return weights
    fft, segment, length = transforms(x), min(len(x), 256), 2 * len(weights)
    spectrum = _spectrum(x, segment)[(fft.frequencies(length) * segment).astype(int)]
    passed = spectrum / (spectrum + 1e-2 * spectrum.mean(axis=0))
    kept = fft.inverse(passed * fft.forward(weights, length, axis=0), axis=0)
    return np.asarray(kept[: len(weights)])


def _spectrum(x: Array, segment: int) -> Array:
    return np.asarray(powers(segment_spectra(x.T, segment, most=1024)).mean(axis=1).T)
