"""Running a second path over the recent past, to see whether it would have done better."""

import math

import numpy as np

from adaptlab.jobs.live.history import Signals, energy
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.scales import Scales

REPLAY_SPEED = 5  # Times real time. It bounds the work of a frame.
SCORE_SECONDS = 0.08  # The memory of the energies that paths are judged by: a syllable.


class Score:
    """Fading sums of the energy that was heard, and of what a path left of it."""

    def __init__(self, scales: Scales) -> None:
        self.heard = self.left = 0.0
        self._memory = 1 - 1 / scales.ticks(SCORE_SECONDS)

    def add(self, heard: float, left: float) -> None:
        self.heard = self._memory * self.heard + heard
        self.left = self._memory * self.left + left

    @property
    def reduction(self) -> float:
        return self.heard / self.left if self.left else 1.0


class Trial:
    """The path wins if, by the deadline, it leaves less than `bar` times the error of the time."""

    def __init__(self, path: EchoPath, scales: Scales, bar: float, deadline: int) -> None:
        self.path, self._bar, self.deadline = path, bar, deadline
        self.score, self._rival, self._tick = Score(scales), Score(scales), scales.tick

    @property
    def is_ahead(self) -> bool:
        rival = min(self._rival.left, self._rival.heard)
        return self._bar == math.inf or self.score.left < self._bar * rival

    def advance(self, signals: Signals, now: int) -> bool:
        """Run some ticks, and say whether the path has caught up."""
        (reference, desired, errors), tick, path = signals, self._tick, self.path
        for start in range(path.now, min(now, path.now + REPLAY_SPEED * tick), tick):
            heard = desired.row(start, start + tick)
            error = np.empty_like(heard)
            path.run(reference, heard, error)
            self.score.add(energy(heard), energy(error))
            self._rival.add(energy(heard), energy(errors.row(start, start + tick)))
        return path.now == now
