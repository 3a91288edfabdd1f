"""The stream of a fixed-point filter, which takes words or floats, and answers in kind."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.freezing import freeze
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.result import FilterResult
from adaptlab.filters.running import Running
from adaptlab.filters.stream import Stream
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


class FixedStream(Stream):
    """It answers in words if the last reference was of integers."""

    filter: "FixedPoint"

    def __init__(self, filter: "FixedPoint", weights: ArrayLike | None, *, compiled: bool) -> None:
        self._in_words, self._measured = _is_whole(weights), False
        if weights is not None:
            weights = _floats("weights", weights, filter.weight_bits, filter.weight_unit)
            if abs(weights).max(initial=0) > (
                reach := filter.weight_unit * 2**filter.weight_bits / 2
            ):
                raise ValueError(f"weights beyond ±{reach:g} need more headroom")
        super().__init__(filter, weights, compiled=compiled)

    @property
    def saturated(self) -> int:
        """At how many samples so far a signal or a weight has met the end of its range."""
        states = _states(self._running) if self._running else []
        return max((int(state["saturated"]) for state in states), default=0)

    @property
    def weights(self) -> Array:
        return self._answer(super().weights, self.filter.weight_bits, self.filter.weight_unit)

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, history: bool = False
    ) -> FixedResult:
        filter, before = self.filter, self.saturated
        x, d = self._checked(
            self._rounded("reference", reference), self._rounded("desired", desired)
        )
        self._skip_unanswered()
        result = self._process(x, d, history, self.frozen)
        self._in_words, output, past = _is_whole(reference), result.output, result.history
        if filter.wraps:
            output = (output + filter.full_scale) % (2 * filter.full_scale) - filter.full_scale
        output = np.clip(output, -filter.full_scale, filter.full_scale - filter.unit)
        signals = (self._answer(each, filter.bits, filter.unit) for each in (output, result.error))
        if past is not None:
            past = self._answer(past, filter.weight_bits, filter.weight_unit)
        return FixedResult(*signals, self.weights, past, self.saturated - before)  # type: ignore[arg-type,call-arg]

    def output(self, reference: ArrayLike) -> Array:
        output = super().output(self._rounded("reference", reference))
        self._in_words = _is_whole(reference)
        return self._answer(output, self.filter.bits, self.filter.unit)

    def learn(self, error: ArrayLike) -> None:
        # Output plus error might saturate, so the error itself goes in as the desired signal.
        if self._unanswered:
            self._unanswered = self._unanswered[0], np.zeros_like(self._unanswered[1])
        self._measured = True
        try:
            super().learn(self._rounded("error", error))
        finally:
            self._measured = False

    def _advance(self, running: Running, signals: tuple[Any, ...], frozen: bool) -> None:
        for state in _states(running):
            state["measured"] = self._measured
        super()._advance(running, signals, frozen)

    def _rounded(self, name: str, signal: ArrayLike | None) -> Any:
        if signal is None:
            return None
        unit, top = self.filter.unit, 2 ** (self.filter.bits - 1)
        values = _floats(name, signal, self.filter.bits, unit)
        return np.clip(np.rint(values / unit), -top, top - 1) * unit

    def _answer(self, values: Array, bits: int, unit: float) -> Array:
        if not self._in_words:
            return values
        return np.rint(values / unit).astype(np.int16 if bits <= 16 else np.int32)


def _states(running: Running) -> list[Record]:
    """With several columns in the desired signal, each has a filter of its own."""
    return running.state["laws"] if isinstance(running.filter, Parallel) else [running.state]


def _is_whole(values: ArrayLike | None) -> bool:
    return np.asarray(values).dtype.kind in "iu"


def _floats(name: str, values: ArrayLike, bits: int, unit: float) -> Array:
    floats, top = checks.samples(name, values, (1, 2, 3)), 2 ** (bits - 1)
    if np.iscomplexobj(floats):
        raise TypeError("FixedPoint takes real signals only")
    if not _is_whole(values):
        return floats.astype(float, copy=False)
    if floats.size and not -top <= floats.min() <= floats.max() < top:
        raise ValueError(f"integers are taken as words, and {name} does not fit in {bits} bits")
    return floats * unit


@Kernel
def _emit(law: Any, state: Any, line: Array, outputs: Array, size: int, hop: int) -> None:
    for n in range(len(outputs)):
        law.emit(state, window(line, len(line) - size - n * hop, size))
        for s in range(outputs.shape[1]):
            outputs[n, s] = state.outputs[s]


@lru_cache(maxsize=8)
def _frozen(law: object) -> Record:
    return freeze(law, "emit")


def played(filter: "FixedPoint", weights: Array, line: Array) -> Array:
    """The outputs of fixed weights, given the reference from `taps - 1` samples back."""
    state = Record(filter.law.start() | {"words": filter.weight_words(weights)})
    outputs = np.zeros((len(line) - filter.taps + 1, filter.law.loudspeakers), int)
    words = np.rint(line[::-1].ravel() / filter.unit).astype(int)
    _emit(_frozen(filter.law), state, words, outputs, filter.size, line.shape[1])
    return outputs * filter.unit
