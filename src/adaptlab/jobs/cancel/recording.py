"""Signals of any length, read and written a piece at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import centred, known_mean, power

Write = Callable[[Array], object]
Advance = Callable[[float], None]

MIN_SAMPLES = 32
BLOCK = 2**18  # Samples to read at once, over all channels.


class Sliceable(Protocol):
    """Anything that has a shape and gives samples for `[start:stop]`, such as a file on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, span: slice, /) -> Any: ...


class Recording:
    """A signal whose samples are checked as they are read. NaN marks a gap."""

    def __init__(self, name: str, values: ArrayLike | Sliceable) -> None:
        self.name = name
        self._values = cast(Sliceable, values if _is_sliceable(values) else _numeric(name, values))
        self.shape: tuple[int, ...] = tuple(self._values.shape)
        checks.dimensional(name, self.shape, (1, 2))
        if len(self) < MIN_SAMPLES:
            hint = "; channels go in columns" if max(self.shape) >= MIN_SAMPLES else ""
            raise ValueError(f"{name} has {len(self)} samples, and {MIN_SAMPLES} are needed{hint}")
        self.dtype = np.result_type(_numeric(name, self._values[:0]), float)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> Array:
        block = _numeric(self.name, self._values[span.start : span.stop])
        if np.isinf(block).any():
            place = tuple(np.argwhere(np.isinf(block))[0])
            raise ValueError(f"{self.name} is {block[place]} at sample {span.start + place[0]}")
        return block.astype(self.dtype, copy=False)

    @property
    def channels(self) -> int:
        return math.prod(self.shape[1:])

    def channel(self, k: int) -> "Recording":
        return self.derived(lambda span: self.columns(span)[:, k], (len(self),))

    def apart(self, write: Write | None) -> list["Recording"]:
        """Each channel, to be cleaned by itself."""
        checks.count(f"channels of {self.name}", self.channels, most=checks.MAX_CHANNELS)
        if write and self.channels > 1:
            raise ValueError(f"write takes one channel, and {self.name} has {self.channels}")
        return [self] if len(self.shape) == 1 else list(map(self.channel, range(self.channels)))

    def derived(self, read: Callable[[slice], Array], shape: tuple[int, ...]) -> "Recording":
        """A recording whose samples are worked out from this one's as they are read."""
        return Recording(self.name, _Derived(read, shape, self.dtype))

    def columns(self, span: slice) -> Array:
        """Samples with shape (n, channels), and NaN before and after the recording."""
        low, high = max(span.start, 0), min(span.stop, len(self))
        if (low, high) == (span.start, span.stop):
            return self[span].reshape(high - low, self.channels)
        block = np.full((span.stop - span.start, self.channels), np.nan, self.dtype)
        if low < high:
            block[low - span.start : high - span.start] = self[low:high].reshape(high - low, -1)
        return block

    def filled(self, start: int, stop: int) -> tuple[Array, Array]:
        """Columns without the recording's mean and with zeros for gaps, and where the gaps are."""
        block = self.columns(slice(start, stop)) - self.mean
        gaps = np.isnan(block)
        block[gaps] = 0
        return block, gaps

    def is_constant(self) -> bool:
        spans = even_pieces(len(self), max(1, BLOCK // self.channels))
        return not any(self.filled(span.start, span.stop)[0].any() for span in spans)

    @cached_property
    def mean(self) -> Array:
        """Of each channel. That of a constant is exact."""
        mean, count = np.zeros(self.channels, self.dtype), np.zeros(self.channels)
        for span in even_pieces(len(self), max(1, BLOCK // self.channels)):
            block = self.columns(span)
            known = (~np.isnan(block)).sum(axis=0)
            count += known
            mean += (known_mean(block) - mean) * (known / np.maximum(count, 1))
        return mean


@dataclass(frozen=True)
class _Derived:
    read: Callable[[slice], Array]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return self.read(slice(start, stop)).reshape(-1, *self.shape[1:])


def _numeric(name: str, values: Any) -> Array:
    return checks.numeric(name, values, (1, 2))


def _is_sliceable(values: object) -> bool:
    """A pandas or Arrow object is in memory anyway, and may slice by label."""
    return hasattr(values, "shape") and not hasattr(values, "to_numpy")


class Output:
    """Takes a recording's cleaned samples in order, and keeps them or hands them on."""

    def __init__(
        self, source: Recording, dtype: np.dtype[Any], write: Write | None, advance: Advance
    ) -> None:
        self.cleaned = None if write else np.empty(len(source), dtype)
        self._source, self._dtype, self._write, self._advance = source, dtype, write, advance
        self._done, self._unit, self._before, self._after = 0, 0.0, 0.0, 0.0

    def subtract(self, estimate: Array) -> None:
        given = self._source[self._done : self._done + len(estimate)]
        self._take(given, given - estimate)

    def append(self, cleaned: Array) -> None:
        self._take(self._source[self._done : self._done + len(cleaned)], cleaned)

    def _take(self, given: Array, cleaned: Array) -> None:
        cleaned = cleaned.astype(self._dtype, copy=False)
        if self._write:
            self._write(cleaned)
        elif self.cleaned is not None:
            self.cleaned[self._done : self._done + len(cleaned)] = cleaned
        self._done += len(cleaned)
        self._advance(len(cleaned))
        given, cleaned = np.nan_to_num(centred(given)), np.nan_to_num(centred(cleaned))
        # In this unit, squares of any size fit a float.
        self._unit = self._unit or float(abs(given).max(initial=0))
        if self._unit:
            self._before += len(given) * power(given / self._unit)
            self._after += len(given) * power(cleaned / self._unit)

    @property
    def reduction(self) -> float:
        """The power before over the power after, leaving out any offset."""
        return self._before / max(self._after, 1e-30 * self._before) if self._before else 1.0


def even_pieces(length: int, about: int, start: int = 0) -> list[slice]:
    edges = np.linspace(start, start + length, max(1, round(length / about)) + 1)
    return [slice(*ends) for ends in pairwise(np.rint(edges).astype(int).tolist())]
