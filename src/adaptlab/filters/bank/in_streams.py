"""A bank as a stream for each signal, which suits every filter."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters.base import Filter
from adaptlab.filters.result import DivergenceError, FilterResult


class InStreams:
    def __init__(self, filter: Filter, given: Array | None, signals: int, compiled: bool) -> None:
        self.streams = [
            filter.stream(None if given is None else given[..., k], compiled=compiled)
            for k in range(signals)
        ]

    def fit_for(self, x: Array, d: Array | None) -> "InStreams":
        return self

    @property
    def weights(self) -> Array:
        return np.stack([stream.weights for stream in self.streams], axis=-1)

    def process(self, x: Array, d: Array | None, history: bool, frozen: bool) -> FilterResult:
        results, marks = list[FilterResult](), [stream._mark() for stream in self.streams]
        try:
            for k, stream in enumerate(self.streams):
                stream.frozen, desired = frozen, None if d is None else d[..., k]
                results.append(stream.process(x[..., k], desired, history=history))
        except BaseException as error:
            for take_back in marks:
                take_back()
            raise about_signal(len(results), error) from error.__cause__
        names = "output", "error", "weights", *["history"] * history
        return FilterResult(*(np.stack([getattr(r, n) for r in results], axis=-1) for n in names))


def about_signal(signal: int, error: BaseException) -> BaseException:
    """The error, saying which signal it is about."""
    if isinstance(error, DivergenceError):
        return DivergenceError(f"{error.label} on signal {signal}", error.sample, error.step)
    return ValueError(f"in signal {signal}, {error}") if type(error) is ValueError else error
