"""Samples that stay on disk until they are sliced."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from adaptlab.checks import Array

BLOCK = 1 << 16
"""Frames that are read or written at a time."""


@dataclass(frozen=True)
class Frames:
    """Like an array of shape (n,) or (n, channels) that can only be sliced along time."""

    read: Callable[[int, int], Array]
    """Returns frames `start` to `stop`, with one column for each of the file's channels."""
    length: int
    channels: tuple[int, ...]
    dtype: np.dtype
    rate: float | None
    name: str
    gaps: bool = False
    """Whether NaN is let through."""

    def __len__(self) -> int:
        return self.length

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length,) if len(self.channels) == 1 else (self.length, len(self.channels))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, frames: slice) -> Array:
        if not isinstance(frames, slice) or frames.step not in (None, 1):
            raise TypeError("samples on disk can only be sliced as [start:stop]")
        start, stop, _ = frames.indices(self.length)
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        block = self.read(start, stop).take(self.channels, axis=1)
        if len(block) < stop - start:
            raise ValueError(f"{self.name} breaks off after {start + len(block):,} samples")
        if (bad := np.isinf(block) if self.gaps else ~np.isfinite(block)).any():
            frame, column = np.argwhere(bad)[0]
            place = f"sample {start + frame + 1}, channel {self.channels[column] + 1}"
            raise ValueError(f"{self.name}: {place} is {block[frame, column]}")
        return block.reshape(-1, *self.shape[1:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)
