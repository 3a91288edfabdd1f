"""A stretch of both signals, made ready for fitting, and what a fit gives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.convolution import Convolver
from adaptlab.dsp.level import moving_mean
from adaptlab.dsp.whitening import whitened

SOUND_RATE = 4000


@dataclass(frozen=True)
class Window:
    """The lags that a filter spans, counted from the bulk delay. `first` is usually negative."""

    first: int
    taps: int

    @property
    def stop(self) -> int:
        return self.first + self.taps

    def within(self, wider: "Window") -> slice:
        return slice(self.first - wider.first, self.stop - wider.first)

    def __or__(self, other: "Window") -> "Window":
        first = min(self.first, other.first)
        return Window(first, max(self.stop, other.stop) - first)


@dataclass(frozen=True, eq=False)
class Path:
    """Weights of shape (taps, channels), and where they lie."""

    window: Window
    weights: Array

    def __add__(self, other: "Path") -> "Path":
        window = self.window | other.window
        kind = np.result_type(self.weights, other.weights)
        weights = np.zeros((window.taps, self.weights.shape[1]), kind)
        for each in (self, other):
            weights[each.window.within(window)] += each.weights
        return Path(window, weights)


@dataclass(frozen=True, eq=False)
class Piece:
    """Signals as a view shows them: centred, whitened, of about unit power, with zeros for gaps.

    `reference` has `window.taps - 1` samples more than `desired`, to fill a delay line with.
    `original` is the same before whitening, and what estimates are made from. Nothing is learned
    from, or judged on, the samples that are not `valid`.
    """

    reference: Array
    desired: Array
    valid: Array
    window: Window
    second: float  # In samples.
    original: Array
    whitener: Array
    removed: Array | float = 0.0  # What a fixed path has already taken off `desired`.

    @property
    def channels(self) -> int:
        return int(self.reference.shape[1])

    @property
    def is_sound(self) -> bool:
        return self.second >= SOUND_RATE

    @property
    def frame(self) -> int:
        """The samples over which a power is measured: 16 ms of sound, or less of a short signal."""
        most = min(max(256, int(self.second) // 48), max(4, len(self.desired) // 64))
        return 1 << (most.bit_length() - 1)

    @property
    def aligned(self) -> Array:
        """The reference at the bulk delay, or at the nearest lag within the window."""
        lag = min(max(0, self.window.first), self.window.stop - 1)
        return self.narrowed(Window(lag, 1)).reference

    @property
    def heard(self) -> Array:
        return self.desired + self.removed

    def narrowed(self, window: Window) -> Self:
        start = self.window.stop - window.stop
        span = slice(start, start + len(self.desired) + window.taps - 1)
        return replace(
            self, reference=self.reference[span], original=self.original[span], window=window
        )

    def detrended(self, length: float) -> Self:
        """Without what is slower than so many samples. A path between the two stays as it was."""
        reference, desired = (
            each - moving_mean(each, length) for each in (self.reference, self.desired)
        )
        return replace(self, reference=reference, desired=desired)

    def estimate(self, path: Path | None) -> Array:
        """What a fixed path makes of the original reference."""
        if not path:
            return np.zeros_like(self.desired)
        line = Convolver(self.narrowed(path.window).original, path.window.taps)
        return line.convolve(path.weights)

    def less(self, estimate: Array) -> Self:
        removed = whitened(estimate, self.whitener)
        return replace(self, desired=self.desired - removed, removed=self.removed + removed)
