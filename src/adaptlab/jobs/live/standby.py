"""A copy of the path from when it last worked, for after a slip, a mute or a new volume."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.history import Signals, energy
from adaptlab.jobs.live.lookout import Report
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.spectra import Transform

WORKING = 2.0  # The least reduction that shows a path to be on an echo.
WORSE = 8.0  # A path that does this much worse than the standby did may have lost the echo.
SAVE_SECONDS = 0.25  # The least time between copies.
HALF_LIFE_SECONDS = 1.0  # Of the standby's record, so that a room that has changed can replace it.
MATCH_SECONDS = 0.064  # Several periods of a voice, and soon filled by the echo in its new place.
SLIP_SECONDS = 0.064  # Shifts this far around a guess are tried: a few of a sound card's buffers.
SAME_SECONDS = 0.0005  # Shifts this near to each other agree.
WHOLE = 0.1  # Buffers slip by whole samples, so a shift this near to one is taken for it.
# The most that a match may leave of the error. Under a talker as loud as the echo, a half is left.
# Among a thousand shifts, though, some fit a vowel that well by chance.
UNMOVED, MOVED = 0.7, 0.25


class Standby:
    def __init__(self, signals: Signals, scales: Scales) -> None:
        self.path: EchoPath | None = None
        self._signals, self._scales, self._reduction = signals, scales, 1.0
        self._length, self._slip = (round(s * scales.second) for s in (MATCH_SECONDS, SLIP_SECONDS))
        shifted, dtype = self._length + 2 * self._slip, signals.desired.rows.dtype
        self._long, self._short = Transform(shifted + scales.taps, dtype), Transform(shifted, dtype)

    def offer(self, path: EchoPath, reduction: float) -> bool:
        """Copy the path if it is doing better than the record. Say whether it is doing badly."""
        age = (path.now - self.path.now) / self._scales.second if self.path else math.inf
        record: float = self._reduction * 0.5 ** (age / HALF_LIFE_SECONDS)
        if age >= SAVE_SECONDS and reduction > max(record, WORKING):
            self.path, self._reduction = path.copy(), reduction
        return reduction < max(record / WORSE, WORKING)

    def matched(self, present: EchoPath, report: Report) -> EchoPath | None:
        """A copy, moved or scaled to fit the last moments, if that beats the present path.

        It is tried around the shift that the search suggests, or else around none.
        """
        if not (path := self.path):
            return None
        now, second, (channel, sighting, _) = present.now, self._scales.second, report
        lags, start = path.lags_at(now), now - self._length
        guess = round(sighting.peak - path.delays(now)[channel]) if sighting else 0
        least, most = max(guess - self._slip, -math.floor(lags[channel])), guess + self._slip
        # Differences flatten speech, whose low harmonics would fit almost as well a period away.
        heard = np.diff(self._signals.desired.row(start, now))
        unit = math.sqrt(energy(heard))
        if least >= most or lags.max() + most > self._scales.reach + second or not unit:
            return None
        heard /= unit
        error = min(1.0, energy(np.diff(self._signals.errors.row(start, now))) / unit**2)

        estimates = self._estimates(path, start - most, now - least, now, unit)
        together, moved = estimates.sum(axis=0), np.ones(len(lags), bool)
        left, place = self._best_place(together, heard)
        if len(lags) > 1:  # This channel may have slipped alone.
            alone = np.arange(len(lags)) == channel
            others = self._estimates(path, start, now, now, unit)[~alone].sum(axis=0)
            if (own := self._best_place(estimates[channel], heard - others))[0] < left:
                (left, place), moved = own, alone

        shift, same = most - place, SAME_SECONDS * second
        slip = abs(lags[channel] + shift - present.lags_at(now)[channel])
        # A slip that the search has also seen need only help.
        seen = sighting and abs(shift - guess) < same < slip
        bar = 1.0 if seen else UNMOVED if slip < 0.5 else MOVED
        if left < bar * error and (lags + moved * shift).min() >= 0:
            return _revived(path, present, moved * shift, 1.0)
        if least <= 0 <= most:
            unmoved = together[most : most + len(heard)]
            gain = float(np.vdot(unmoved, heard).real) / (energy(unmoved) or 1.0)
            if energy(heard - gain * unmoved) < MOVED * error:
                return _revived(path, present, 0.0, gain)
        return None

    def _estimates(self, path: EchoPath, start: int, stop: int, now: int, unit: float) -> Array:
        """The differences of each channel's echo, by the weights as they stand."""
        weights = path.engine.weights
        inputs = path.inputs(self._signals.reference, start - len(weights) + 1, stop, now)
        return np.diff(self._long.convolved(inputs.T, weights.T / unit))

    def _best_place(self, estimate: Array, heard: Array) -> tuple[float, float]:
        """The least energy that a stretch of the longer `estimate` leaves of `heard`, and where."""
        cross = self._short.convolved(estimate, heard[::-1].conj()).real
        sums = np.concatenate([[0.0], np.cumsum(abs(estimate) ** 2, dtype=float)])
        left = energy(heard) - 2 * cross + sums[len(heard) :] - sums[: len(cross)]
        best = int(left.argmin())
        if 0 < best < len(left) - 1:
            before, at, after = left[best - 1 : best + 2]
            fraction = 0.5 * (before - after) / (before - 2 * at + after or 1.0)
            if abs(fraction) > WHOLE:
                return at, best + fraction
        return left[best], best


def _revived(saved: EchoPath, present: EchoPath, shift: float | Array, gain: float) -> EchoPath:
    path = saved.copy()
    path.now, path.units = present.now, path.units / gain
    path.steer(shift, present.drift)
    return path
