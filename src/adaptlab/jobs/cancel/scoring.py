"""Comparing candidates by their errors on samples that they did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import frame_means, powers
from adaptlab.dsp.whitening import decorrelated
from adaptlab.filters import Filter
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.selection import block_losses, choose, gain

BLOCKS = 64  # More than usual, since an echo or a blink may fill only a small part of a piece.
TOLERANCE = 0.003  # A faster or longer candidate must gain 0.013 dB.
FLOOR = 0.05  # Frames this far below the mean all count as quiet.


class PathTracker(Protocol):
    """A filter that follows a moving path through a piece."""

    @property
    def window(self) -> Window: ...

    @property
    def filter(self) -> Filter: ...

    def __call__(self, piece: Piece, /) -> "Candidate": ...


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model's held-out error, in the view.

    With a `tracker`, `path` is where that ended, and `estimate` what it takes off the original.
    """

    error: Array
    path: Path | None = None
    tracker: PathTracker | None = None
    estimate: Array | float = 0.0

    @property
    def taps(self) -> int:
        return self.path.window.taps if self.path else 0


@dataclass(frozen=True, eq=False)
class ErrorPower:
    """An error's power block by block, and the mean of its logarithm, frame by frame.

    The logarithm ranks candidates as a likelihood would, so a second talker cannot drown it. Half
    of it is that of the error's innovation, since a slow error can be guessed from its neighbours.
    """

    power: Array
    log_power: Array

    @classmethod
    def of(cls, error: Array, piece: Piece) -> "ErrorPower":
        known = error[piece.valid]
        frame = min(piece.frame, max(len(known) // 8, 1))
        frames = [frame_means(powers(each), frame) for each in (known, decorrelated(known))]
        logs = np.mean([np.log(each + FLOOR * each.mean() + 1e-14) for each in frames], axis=0)
        edges = np.linspace(0, len(logs), min(len(logs), BLOCKS) + 1).astype(int)
        log_power = np.add.reduceat(logs, edges[:-1], dtype=float) / np.diff(edges)
        return cls(block_losses(known, BLOCKS), log_power)

    def changed(self, before: "ErrorPower", after: "ErrorPower") -> "ErrorPower":
        """With the change that a further step made to a similar error."""
        power = self.power * after.power / (before.power + 1e-300)
        return ErrorPower(power, self.log_power + after.log_power - before.log_power)

    def clearly_beats(self, other: "ErrorPower") -> bool:
        return gain(*_as_losses([self, other])).at_least > 0


def simplest_best(scores: Sequence[ErrorPower]) -> int:
    """The index of the first that is about as good as any."""
    return choose(range(len(scores)), _as_losses(scores).__getitem__, TOLERANCE).winner


def _as_losses(scores: Sequence[ErrorPower]) -> Array:
    """Logs shifted to lie near one, where a difference of 0.01 is again a loss of 1%."""
    logs = np.array([score.log_power for score in scores])
    return np.asarray(1 + logs - logs.min(axis=0))
