"""How loud each channel of the reference is, and has been."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.history import History, energy
from adaptlab.jobs.live.scales import Scales

ONSET = 100.0  # A channel this much louder than at its last onset has only now begun in earnest.
PAUSE = 1e-4  # One this much quieter leaves no echo worth a search.
FAINTEST = 1e-100  # Less power is silence. Squares of powers must fit a float.
HOLD_SECONDS = 0.5  # For the held power to fall by e. Its echo may come up to a second later.


class Levels:
    """`held` is the peak of the recent power, and `last_sound` the sample before a pause."""

    def __init__(self, channels: int, scales: Scales) -> None:
        self._at_onset, self._tick = [FAINTEST] * channels, scales.tick
        self._hold = math.exp(-1 / scales.ticks(HOLD_SECONDS))
        self.held, self.last_sound = 0.0, -math.inf

    @property
    def units(self) -> Array:
        """The size of each channel. One that has not begun is taken to be like the loudest."""
        powers = np.array(self._at_onset)
        return np.sqrt(np.where(powers > FAINTEST, powers, powers.max()))

    def onsets(self, reference: History, now: int) -> list[int]:
        """Take in the last tick, and name the channels that began in it."""
        rows, begun, total = reference.span(now - self._tick, now), [], 0.0
        for c, at_onset in enumerate(self._at_onset):
            total += (power := energy(rows[c]) / self._tick)
            if power > ONSET * at_onset:
                self._at_onset[c] = power
                begun.append(c)
            if power > PAUSE * at_onset:
                self.last_sound = now
        self.held = max(total, self._hold * self.held)
        return begun
