"""What a writer is asked to write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.signal import Time

Write = Callable[[Array], object]


@dataclass(frozen=True)
class Target:
    path: Path
    """The name that the user gave. Writers write to a scratch file beside it."""
    rate: float | None
    names: Sequence[str]
    is_complex: bool
    length: int | None
    time: Time | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def real_names(self) -> list[str]:
        parts = (" real", " imag") if self.is_complex else ("",)
        return [name + part for name in self.names for part in parts]


class RangeCheck:
    """Watches that a format's range and resolution hold the signal."""

    def __init__(self, path: Path, whole_numbers: bool) -> None:
        self.path, self.whole_numbers = path, whole_numbers
        self.low: Array | float = np.inf
        self.high: Array | float = -np.inf
        self.peak = 0.0

    def add(self, block: Array) -> None:
        self.low = np.minimum(self.low, np.fmin.reduce(block, initial=np.inf))
        self.high = np.maximum(self.high, np.fmax.reduce(block, initial=-np.inf))
        self.peak = float(max(self.peak, -np.min(self.low), np.max(self.high)))
        if self.whole_numbers and np.isnan(block).any():
            raise ValueError(f"{self.path} cannot hold gaps; write .wav or .csv")
        if self.peak > (1 if self.whole_numbers else float(np.finfo(np.float32).max)):
            remedy = ".wav or .npy" if self.whole_numbers else ".npy"
            raise ValueError(f"{self.path} would clip a peak of {self.peak:.3g}; write {remedy}")

    def check_resolution(self) -> None:
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        quantum = 2.0**-23 * (1 if self.whole_numbers else np.maximum(size, 1e-38))
        swing = np.subtract(self.high, self.low)
        if np.any((swing > 0) & (swing < 256 * quantum)):  # Fewer than eight bits are left.
            raise ValueError(f"{self.path} would round most of this signal away; write .npy")
