"""A model of the echo: a delay for each channel, a drift that they share, and a filter."""

import copy
from typing import Any, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import Record
from adaptlab.dsp.adaptive_whitening import new_whitener
from adaptlab.jobs.live.drift import new_clock
from adaptlab.jobs.live.engines import ORDER, Engine
from adaptlab.jobs.live.reading import RAMPS, read
from adaptlab.jobs.live.scales import Scales

SCORE_SECONDS = 0.08  # The memory of the energies that paths are judged by: a syllable.
# What belongs to the call, wherever its echo lies.
INHERITED = "microphone curve peak drift clock.runs clock.steers clock.drift clock.drift_variance"


class EchoPath:
    """At sample n, tap 0 of channel c meets the reference at n − lags[c] − drift · (n − since).

    `filters` holds a filter's state for each microphone. `state` holds all else, as items, and has
    the same type whatever the filter. The filters see each signal divided by its unit.
    """

    def __init__(self, engine: Engine, scales: Scales) -> None:
        self.engine, self.filters = engine, copy.copy(engine.blank)
        channels, microphones, dtype = engine.channels, engine.microphones, engine.dtype
        tick, each = np.zeros((microphones, ORDER + scales.tick), dtype), np.zeros(microphones)
        self.state = Record(
            {
                "now": 0,  # It has been run up to here.
                "start": 0,  # Before this it only fills its delay line.
                "lags": np.zeros(channels),
                "longest": scales.longest,
                "drift": 0.0,
                "since": 0,
                # Infinite units keep it idle until the reference's first sound shows the true ones.
                "units": np.full(channels, np.inf),
                "desired_units": each + 1,
                "curve": np.zeros(RAMPS),  # The loudspeaker's, for samples up to `peak`.
                "peak": 0.0,
                "microphone": 0,  # The one on which delay and drift are measured.
                "inputs": np.zeros((engine.span + scales.tick, channels), dtype),
                "estimates": tick,  # Of this tick, after the last few of the one before.
                "errors": tick,  # Less their offset,
                "offsets": np.zeros((microphones, 2), dtype),  # whose start and slope these are.
                "whiteners": [new_whitener(ORDER, scales.tick, dtype)] * microphones,
                "whitened": np.zeros((2, scales.tick), dtype),  # Estimates and errors.
                "echo_powers": each,
                "deviations": each,
                # Of the last tick, whitened: the desired signal's, the estimate's and the error's.
                "energies": np.zeros((microphones, 3)),
                "heard": 0.0,  # Fading sums of the first and last of those.
                "left": 0.0,
                "memory": scales.memory(SCORE_SECONDS),
                "diverged": False,
                "clock": new_clock(scales, engine.filter.size, dtype),
            }
        )

    def __getitem__(self, name: str) -> Any:
        return self.state[name][()]

    def __setitem__(self, name: str, value: Any) -> None:
        self.state[name] = value

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.state, twin.filters = copy.copy(self.state), copy.copy(self.filters)
        return twin

    def inherit(self, other: Self) -> None:
        for name in INHERITED.split():
            self[name] = other[name]
        for own, theirs in zip(self.state["whiteners"], other.state["whiteners"], strict=True):
            own.data[:] = theirs.data

    @property
    def now(self) -> int:
        return int(self["now"])

    @property
    def reduction(self) -> float:
        """The energy lately heard over what the path left of it, both whitened."""
        return float(self["heard"] / left) if (left := self["left"]) else 1.0

    @property
    def weights(self) -> Array:
        """By microphone, tap and channel, in the signals' own units."""
        own = np.array([each["weights"] for each in self.filters["states"]])
        own = own.reshape(self.engine.microphones, -1, self.engine.channels)
        return np.asarray(own * (self["desired_units"][:, None, None] / self["units"]))

    @property
    def peaks(self) -> Array:
        """The tap of each channel's largest weight."""
        return np.asarray(abs(self.weights[self["microphone"]]).argmax(axis=0))

    def lags_at(self, sample: int) -> Array:
        return np.asarray(self["lags"] + self["drift"] * (sample - self["since"]))

    def inputs(self, history: Record, start: int, stop: int, shift: int = 0) -> Array:
        """The reference as it meets tap 0 in these samples, if it lagged by `shift` more."""
        result = np.empty((stop - start, self.engine.channels), self.engine.dtype)
        read(self.state, history, start, shift, result)
        return result

    def rewind(self, start: int, now: int, lags: Array, weights: Array | None = None) -> None:
        """Prepare to run from `start`, with these lags `now`, and any weights that are given."""
        self["now"], self["start"] = start - self.engine.span, start
        self["lags"], self["since"] = lags, now
        self["heard"] = self["left"] = self["clock.age"] = 0
        for m, state in enumerate(self.filters["states"]):
            if weights is not None:
                own = weights[m] * self["units"] / self["desired_units"][m]
                self.engine.filter.load_weights(state, own.ravel())
            self.engine.filter.resume(state)

    def run(self, history: Record, stop: int) -> None:
        _run((*self.engine.address, self.filters.handle), self.state, history, stop)


@Kernel
def _run(run: tuple[int, int, int], path: Any, history: Any, stop: int) -> None:
    call_through(run, (path, history, stop))
