"""A copy of the path from when it last worked, to go back to after a slip or a mute."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.history import Signals, energy
from adaptlab.jobs.live.lookout import Report
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.search import best_match, convolved

WORKING = 2.0  # The least reduction that shows a path to be on an echo.
WORSE = 8.0  # A path that does this much worse than the standby did may have lost the echo.
SAVE_SECONDS = 0.25  # The least time between copies.
HALF_LIFE_SECONDS = 1.0  # Of the standby's record, so that a room that has changed can replace it.
MATCH_SECONDS = 0.064  # Several periods of a voice, and soon filled by the echo in its new place.
SLIP_SECONDS = 0.064  # Shifts this far around a guess are tried: a few of a sound card's buffers.
SAME_SECONDS = 0.0005  # Shifts this near to each other agree.
MOST_LEFT = 0.7  # Of the error, for a match. Under a talker as loud as the echo, a half is left.


class Standby:
    def __init__(self, scales: Scales) -> None:
        self.path: EchoPath | None = None
        self._scales, self._reduction = scales, 1.0

    def offer(self, path: EchoPath, reduction: float) -> bool:
        """Copy the path if it is doing better than the record. Say whether it is doing badly."""
        age = (path.now - self.path.now) / self._scales.second if self.path else math.inf
        record = self._reduction * 0.5 ** (age / HALF_LIFE_SECONDS)
        if age >= SAVE_SECONDS and reduction > max(record, WORKING):
            self.path, self._reduction = path.copy(), reduction
        return reduction < max(record / WORSE, WORKING)

    def matched(self, signals: Signals, present: EchoPath, report: Report) -> EchoPath | None:
        """A copy, moved to where it fits the last moments best, if that beats the present path.

        It is tried around the shift that the search suggests, or else around none.
        """
        if not (path := self.path):
            return None
        now, second, (channel, sighting, _) = present.now, self._scales.second, report
        lags, start = path.lags_at(now), now - round(MATCH_SECONDS * second)
        guess = round(sighting.peak - path.delays(now)[channel]) if sighting else 0
        most = guess + round(SLIP_SECONDS * second)
        least = max(2 * guess - most, -math.floor(lags[channel]))
        if least >= most or lags.max() + most > self._scales.reach + second:
            return None

        # Differences flatten speech, whose low harmonics would fit almost as well a period away.
        heard = np.diff(signals.desired.row(start, now))
        estimates = _estimates(path, signals, start - most, now - least, now)
        options = [(np.ones(len(lags)), estimates.sum(axis=0), heard)]
        if len(lags) > 1:  # This channel may have slipped alone.
            alone = np.arange(len(lags)) == channel
            others = _estimates(path, signals, start, now, now)[~alone].sum(axis=0)
            options.append((alone, estimates[channel], heard - others))
        (left, place), moved = min(
            ((best_match(estimate, target), moved) for moved, estimate, target in options),
            key=lambda option: option[0],
        )
        shift = most - place

        # A slip that the search has also seen needs no more proof than that it helps.
        slip = abs(lags[channel] + shift - present.lags_at(now)[channel])
        seen = sighting and abs(shift - guess) < SAME_SECONDS * second < slip
        bar = min(energy(heard), energy(np.diff(signals.errors.row(start, now))))
        if left >= bar * (1 if seen else MOST_LEFT) or (lags + moved * shift).min() < 0:
            return None
        path = path.copy()
        path.now = now
        path.steer(moved * shift, present.drift)
        return path


def _estimates(path: EchoPath, signals: Signals, start: int, stop: int, now: int) -> Array:
    """The differences of each channel's echo, by the weights as they stand."""
    weights = path.engine.weights
    inputs = path.inputs(signals.reference, start - len(weights) + 1, stop, now)
    return np.diff(convolved(inputs, weights))
