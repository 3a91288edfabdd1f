"""A model of the echo: a delay for each channel, a drift that they share, and a filter."""

import copy
import math
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp.resampling import sample_at, sinc_kernels
from adaptlab.jobs.live.engines import Engine
from adaptlab.jobs.live.history import History

LOOKAHEAD = 16  # Samples that the interpolator reads ahead. It is flat to 85% of the band.

Curve = tuple[Array, Array]  # The corners of a piecewise linear map, as `np.interp` takes them.


class EchoPath:
    """At sample n, tap 0 of channel c meets the reference at n − lags[c] − drift · (n − since).

    It has been run up to sample `now`. The engine sees each channel bent by the loudspeaker's
    `curve`, if there is one, and divided by its `units`.
    """

    def __init__(self, engine: Engine, lags: Array, units: Array, drift: float, now: int) -> None:
        self.engine, self.lags, self.units, self.drift = engine, lags.astype(float), units, drift
        self.since = self.now = now
        self.curve: Curve | None = None
        self._kernels, rows = sinc_kernels(1.0, LOOKAHEAD), np.empty((0, 0), engine.weights.dtype)
        self._read = _read.specialised(
            rows, self._kernels, (0, 0, 0), self.lags, drift, units, rows
        )

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.engine = self.engine.copy()
        return twin

    @property
    def weights(self) -> Array:
        """In the signals' own units."""
        return np.asarray(self.engine.weights / self.units)

    def lags_at(self, sample: int) -> Array:
        return np.asarray(self.lags + self.drift * (sample - self.since))

    def delays(self, sample: int) -> Array:
        """Of each channel's largest weight."""
        return np.asarray(self.lags_at(sample) + abs(self.engine.weights).argmax(axis=0))

    def steer(self, shift: float | Array, drift: float | None = None) -> None:
        """From now on, lag by `shift` samples more, and drift at this rate if one is given."""
        self.lags, self.since = self.lags_at(self.now) + shift, self.now
        self.drift = self.drift if drift is None else drift

    def inputs(self, reference: History, start: int, stop: int, now: int | None = None) -> Array:
        """What the engine is to be fed for these samples."""
        straight = self.straight_inputs(reference, start, stop, now)
        if self.curve is None:
            return straight
        return np.asarray(np.interp(straight * self.units, *self.curve) / self.units)

    def straight_inputs(
        self, reference: History, start: int, stop: int, now: int | None = None
    ) -> Array:
        """The same without the curve.

        No input comes from a later sample than its own or, if it is given, than `now`.
        """
        result = np.empty((stop - start, len(self.lags)), reference.rows.dtype)
        places = start - reference.first, start - self.since, 0 if now is None else now - start
        self._read(reference.rows, self._kernels, places, self.lags, self.drift, self.units, result)
        return result

    def rewind(self, reference: History, sample: int, weights: Array | None = None) -> None:
        """Prepare to run from `sample`, with these weights if any are given."""
        self.now = sample
        inputs = self.inputs(reference, sample - self.engine.span, sample)
        self.engine.reload(inputs, None if weights is None else weights * self.units)

    def run(self, reference: History, desired: Array, error: Array) -> None:
        start, self.now = self.now, self.now + len(desired)
        self.engine.run(self.inputs(reference, start, self.now), desired, error)

    def make_room(self, reference: History, taps: Array) -> None:
        """Model the same echo with each channel's first `taps` taps turned into delay."""
        weights = np.zeros_like(old := self.weights)
        for c, count in enumerate(taps):
            weights[: len(old) - count, c] = old[count:, c]
        self.steer(taps)
        self.rewind(reference, self.now, weights)


@Kernel
def _read(
    rows: Array,
    kernels: Array,
    places: tuple[int, int, int],
    lags: Array,
    drift: float,
    units: Array,
    result: Array,
) -> None:
    """`places` are the first sample's column, its age on the drift's clock, and the samples known.

    Lags too short for the interpolator are rounded.
    """
    column, age, known = places
    for c in range(len(rows)):
        row, gain = rows[c], 1 / units[c]
        for n in range(len(result)):
            least = n + 1 - known if known else 0
            lag = min(max(lags[c] + drift * (age + n), least), column + n - LOOKAHEAD)
            whole = math.ceil(lag)
            if lag == whole or lag < least + LOOKAHEAD:
                result[n, c] = gain * row[column + n - math.floor(lag + 0.5)]
            else:
                start = column + n - whole - LOOKAHEAD + 1
                result[n, c] = gain * sample_at(row[start:], kernels, whole - lag)
