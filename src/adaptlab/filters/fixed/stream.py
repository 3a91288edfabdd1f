"""The stream of a fixed-point filter, which takes words or floats, and answers in kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record
from adaptlab.filters.result import FilterResult
from adaptlab.filters.running import Running
from adaptlab.filters.stream import Stream
from adaptlab.filters.streaming.signals import as_array
from adaptlab.filters.structures.outputs import Parallel

if TYPE_CHECKING:
    from adaptlab.filters.fixed.filter import FixedPoint


@dataclass(frozen=True, repr=False, eq=False)
class FixedResult(FilterResult):
    """`saturated` counts the samples at which a signal or a weight met the end of its range."""

    saturated: int = 0

    def rows(self) -> dict[str, str]:
        floats = FilterResult(self.output.astype(float), self.error.astype(float), self.weights)
        return floats.rows() | {"saturated": f"at {self.saturated:,} samples"}


@Kernel
def _quantize(values: Array, unit: float, top: float, new_unit: float, wraps: bool) -> float:
    """Round to words in place. Return the largest magnitude before that, or NaN or infinity."""
    largest, total = 0.0, 0.0
    for k in range(len(values)):
        word = np.rint(values[k] / unit)
        largest, total = max(largest, abs(word + 0.5)), total + 0 * values[k]
        if wraps:
            word -= 2 * top * np.floor((word + top) / (2 * top))
        values[k] = min(max(word, -top), top - 1) * new_unit
    return largest + total


@cache
def _quantizer() -> Callable[..., float]:
    return _quantize.specialised(np.zeros(1), 1.0, 1.0, 1.0, False)


class _Format:
    """Converts between what users give or get, and floats that are whole numbers of `unit`."""

    def __init__(self, bits: int, unit: float) -> None:
        self.bits, self.unit, self.top = bits, unit, 2.0 ** (bits - 1)
        self.word = np.dtype(np.int16 if bits <= 16 else np.int32)

    def taken(self, name: str, values: Array) -> Array:
        if (kind := values.dtype.kind) == "c":
            raise TypeError("FixedPoint takes real signals only")
        floats, in_words = values.astype(float, order="C"), kind in "iu"
        unit = 1.0 if in_words else self.unit
        largest = _quantizer()(floats.ravel(), unit, self.top, self.unit, False)
        if math.isnan(largest):
            checks.require_finite(name, values)
        if in_words and largest > self.top:
            raise ValueError(
                f"integers are taken as words, and {name} does not fit in {self.bits} bits"
            )
        return floats

    def given(self, values: Array, in_words: bool, wraps: bool = False) -> Array:
        """`values` are overwritten."""
        floats = np.asarray(values, order="C")
        _quantizer()(floats.ravel(), self.unit, self.top, 1.0 if in_words else self.unit, wraps)
        return (floats.astype(self.word) if in_words else floats)[()]


class FixedStream(Stream):
    """It answers in words if the last reference was of integers."""

    filter: "FixedPoint"

    def __init__(self, filter: "FixedPoint", weights: ArrayLike | None, *, compiled: bool) -> None:
        self._signals = _Format(filter.bits, filter.unit)
        self._taps = _Format(filter.weight_bits, filter.weight_unit)
        self._in_words, self._measured = _is_whole(np.asarray(weights)), False
        if weights is not None:
            floats = checks.samples("weights", weights, (1, 2, 3))
            if self._in_words or np.iscomplexobj(floats):
                floats = self._taps.taken("weights", np.asarray(weights))
            if abs(floats).max(initial=0) > (reach := self._taps.unit * self._taps.top):
                raise ValueError(f"weights beyond ±{reach:g} need more headroom")
            weights = floats
        super().__init__(filter, weights, compiled=compiled)

    @property
    def saturated(self) -> int:
        """At how many samples so far a signal or a weight has met the end of its range."""
        if not self._running:
            return 0
        return int(max([state["saturated"].item() for state in _states(self._running)]))

    @property
    def weights(self) -> Array:
        return self._weights_given(super().weights)

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, history: bool = False
    ) -> FixedResult:
        signals, before, x = self._signals, self.saturated, as_array("reference", reference)
        rounded = signals.taken("reference", x)
        d = None if desired is None else signals.taken("desired", as_array("desired", desired))
        self._measure(False)
        result = super().process(rounded, d, history=history)
        self._in_words = in_words = _is_whole(x)
        return FixedResult(
            signals.given(result.output, in_words, self.filter.wraps),
            signals.given(result.error, in_words),
            self._weights_given(result.weights),
            None if result.history is None else self._weights_given(result.history),
            self.saturated - before,
        )

    def output(self, reference: ArrayLike) -> Array:
        x = as_array("reference", reference)
        self._measure(False)
        output = super().output(self._signals.taken("reference", x))
        self._in_words = _is_whole(x)
        return self._signals.given(output, self._in_words)

    def learn(self, error: ArrayLike) -> None:
        # Output plus error might saturate, so the error itself goes in as the desired signal.
        x, measured = self._answering(self._signals.taken("error", as_array("error", error)))
        self._measure(True)
        self._answer(x, measured, self.frozen)

    def _measure(self, measured: bool) -> None:
        """Say whether the next block's desired signal is really its error."""
        self._measured = measured
        if self._running:
            self._told(self._running)

    def _running_for(self, channels: int, outputs: int, dtype: np.dtype[Any]) -> Running:
        return self._told(super()._running_for(channels, outputs, dtype))

    def _told(self, running: Running) -> Running:
        for state in _states(running):
            state["measured"] = self._measured
        return running

    def _weights_given(self, weights: Array) -> Array:
        return self._taps.given(weights, True) if self._in_words else weights


def _states(running: Running) -> list[Record]:
    """With several columns in the desired signal, each has a filter of its own."""
    return running.state["laws"] if isinstance(running.filter, Parallel) else [running.state]


def _is_whole(values: Array) -> bool:
    return values.dtype.kind in "iu"
