"""Comparing candidates by their errors on samples that they did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import frame_means, powers
from adaptlab.filters import Filter
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.selection import block_losses, choose, gain

BLOCKS = 64  # More than usual, since an echo or a blink may fill only a small part of a piece.
TOLERANCE = 0.003  # A livelier or longer candidate must gain 0.013 dB.
FLOOR = 0.05  # Frames this far below the mean all count as quiet.


class Tracker(Protocol):
    """A filter that follows a moving path through a piece."""

    @property
    def window(self) -> Window: ...

    @property
    def filter(self) -> Filter: ...

    @property
    def memory(self) -> float | None:
        """In samples, if it is known."""

    def __call__(self, piece: Piece, /) -> "Candidate": ...


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model's held-out error. With a `tracker`, `path` is where that ended."""

    error: Array
    path: Path | None = None
    tracker: Tracker | None = None

    @property
    def taps(self) -> int:
        return self.path.window.taps if self.path else 0


@dataclass(frozen=True, eq=False)
class Score:
    """Three losses, block by block.

    `power` is the error's, and `residue` the same where the reference is loud. `surprise` is the
    log of a power, frame by frame: half that of the error without its baseline, and half that of
    its innovation. It ranks candidates as a likelihood would, so a second talker cannot drown it.
    """

    power: Array
    residue: Array
    surprise: Array

    @classmethod
    def of(cls, error: Array, piece: Piece) -> "Score":
        usable = piece.valid & np.roll(piece.valid, 1)
        frame, logs = min(piece.frame, max(usable.sum() // 8, 1)), np.zeros(1)
        known = error * piece.valid
        for each in (_innovation(known), detrended(known, piece.second)):
            frames = frame_means(powers(each[usable]), frame)
            logs = logs + np.log(frames + FLOOR * frames.mean() + 1e-14) / 2
        edges = np.linspace(0, len(logs), min(len(logs), BLOCKS) + 1).astype(int)
        surprise = np.add.reduceat(logs, edges[:-1], dtype=float) / np.diff(edges)
        power, residue = (
            block_losses(each[piece.valid], BLOCKS)
            for each in (error, error * np.sqrt(piece.loudness))
        )
        return cls(power, residue, surprise)

    def changed(self, before: "Score", after: "Score") -> "Score":
        """With the change that a further step made to a similar error."""
        power = self.power * after.power / (before.power + 1e-300)
        residue = self.residue * after.residue / (before.residue + 1e-300)
        return Score(power, residue, self.surprise + after.surprise - before.surprise)

    def clearly_beats(self, other: "Score") -> bool:
        return gain(*_as_losses([self, other])).at_least > 0

    def leaves_more_than(self, other: "Score") -> bool:
        return gain(other.residue, self.residue * (1 - TOLERANCE)).at_least > 0


def simplest_best(scores: Sequence[Score], yardstick: Score | None = None) -> int:
    """The index of the first that is about as good as any.

    One that leaves clearly more residue than the `yardstick` is out, however little it surprises.
    By default that is the one with least.
    """
    losses = _as_losses(scores)
    yardstick = yardstick or min(scores, key=lambda score: score.residue.mean())
    allowed = [k for k, score in enumerate(scores) if not score.leaves_more_than(yardstick)]
    return choose(allowed, lambda k: losses[k], TOLERANCE).winner


def _as_losses(scores: Sequence[Score]) -> Array:
    """Logs shifted to lie near one, where a difference of 0.01 is again a loss of 1%."""
    logs = np.array([score.surprise for score in scores])
    return np.asarray(1 + logs - logs.min(axis=0))


def _innovation(signal: Array) -> Array:
    """What each sample adds to the last."""
    carried = np.vdot(signal[:-1], signal[1:]) / (np.vdot(signal, signal) + 1e-30)
    return np.concatenate([[0], signal[1:] - carried * signal[:-1]])


def detrended(signal: Array, length: float) -> Array:
    return np.asarray(signal - scipy.ndimage.uniform_filter1d(signal, round(length), axis=0))
