"""An adaptive filter as a live canceller needs it: quick to copy, and to move along its input."""

import copy
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.freezing import freeze
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record
from adaptlab.filters import Filter, FrequencyKalman
from adaptlab.filters.base import Signal
from adaptlab.jobs.choosing import fill_delay_line
from adaptlab.jobs.live.kalman import LiveKalman


class Engine(Protocol):
    """Inputs have a row for each sample and a column for each channel, as do the weights."""

    @property
    def span(self) -> int:
        """The past inputs that `reload` needs."""

    @property
    def weights(self) -> Array:
        """The present weights, which may be a view."""

    def copy(self, desired_size: float = 0.0) -> Self:
        """A twin. One that has not run yet may be told how large the desired signal is."""

    def reload(self, inputs: Array, weights: Array | None) -> None:
        """Go on as though these inputs had come last, and with these weights if any are given."""

    def run(self, inputs: Array, desired: Array, error: Array) -> None:
        """Fill `error`. Where `desired` is NaN, learn nothing and put the estimate in its place."""


def engine_for(filter: Filter, channels: int, dtype: np.dtype[Any]) -> Engine:
    if type(filter) is FrequencyKalman:
        return KalmanEngine(filter, channels, dtype)
    return StreamEngine(filter, channels, dtype)


class StreamEngine:
    """Runs any filter, on a desired signal of about unit size so that a step keeps its meaning."""

    def __init__(self, filter: Filter, channels: int, dtype: np.dtype[Any]) -> None:
        self._stream, self.span, self._size = filter.stream(), filter.taps, 1.0
        silence = np.zeros((1, channels), dtype)
        self._stream.process(silence, silence[:, 0])  # Compiles now what the frames will need.
        fill_delay_line(self._stream, silence)
        if self.weights.shape != (filter.taps, channels):
            raise ValueError(f"a canceller needs one weight for each tap, and {filter} has others")

    @property
    def weights(self) -> Array:
        return self._size * self._stream.weights

    def copy(self, desired_size: float = 0.0) -> Self:
        twin = copy.copy(self)
        twin._stream, twin._size = self._stream.copy(), desired_size or self._size
        return twin

    def reload(self, inputs: Array, weights: Array | None) -> None:
        if weights is not None:
            self._stream = self._stream.filter.stream(weights / self._size)
        fill_delay_line(self._stream, inputs)

    def run(self, inputs: Array, desired: Array, error: Array) -> None:
        missing = np.isnan(desired)
        edges = np.flatnonzero(np.diff(missing)) + 1 if missing.any() else ()
        for span in (slice(*ends) for ends in pairwise([0, *edges, len(desired)])):
            self._stream.frozen = bool(missing[span.start])
            if self._stream.frozen:
                error[span] = 0
                desired[span] = self._size * self._stream.process(inputs[span], error[span]).output
            else:
                result = self._stream.process(inputs[span], desired[span] / self._size)
                error[span] = self._size * result.error


class KalmanEngine:
    """Runs `FrequencyKalman` on its own state. A stream would take milliseconds to `reload`."""

    def __init__(self, filter: FrequencyKalman, channels: int, dtype: np.dtype[Any]) -> None:
        rule = LiveKalman(**filter.parameters())
        rule = rule.prepared(Signal(channels=channels, dtype=dtype.type))
        self._rule, self._state = freeze(rule, "take_in"), Record(rule.initial_state())
        self._channels, self.span = channels, (rule.partitions + 1) * rule.hop
        self._nothing = nothing = np.empty(0, dtype)
        self._run = _run.specialised(
            self._rule, self._state, nothing.reshape(0, 1), nothing, nothing
        )

    @property
    def weights(self) -> Array:
        weights: Array = self._state["weights"]
        return weights.reshape(-1, self._channels)

    def copy(self, desired_size: float = 0.0) -> Self:
        twin = copy.copy(self)
        twin._state = copy.copy(self._state)
        return twin

    def reload(self, inputs: Array, weights: Array | None) -> None:
        if weights is not None:
            self.weights[:] = weights
        self._state["position"] = 0
        self.run(inputs, self._nothing, self._nothing)

    def run(self, inputs: Array, desired: Array, error: Array) -> None:
        self._run(self._rule, self._state, inputs, desired, error)


@Kernel
def _run(rule: Any, state: Any, inputs: Array, desired: Array, error: Array) -> None:
    rule.take_in(state, inputs, desired, error)
