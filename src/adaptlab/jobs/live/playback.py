"""The reference on its way from the playback thread to the capture thread."""

from collections import deque
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.reading import LOOKAHEAD
from adaptlab.jobs.live.scales import Scales

CAPACITY_SECONDS = 600  # Far more than any utterance. Capture must have stopped.
LATE_SECONDS = 0.25  # Playback that is later than this has stopped.
WATCH_SECONDS = 0.5  # A backlog that lasts this long while playback goes on is not jitter,
SLACK_SECONDS = 0.02  # unless it is smaller than this.


class Playback:
    """A queue that hands out about one reference sample for each captured one.

    It hands out fewer while playback is late, and more to be rid of a standing backlog, which
    would otherwise hold the reference back until after its own echo.

    Each frame is kept with the number of the sample after it. One thread only appends, and the
    other only counts what it has taken. So there is no lock, and no count that Ctrl-C can spoil.
    """

    def __init__(self, channels: int, scales: Scales, dtype: np.dtype[Any]) -> None:
        self._scales, self._nothing = scales, np.empty((0, channels), dtype)
        self._frames = deque([(0, self._nothing)])  # The last is never removed.
        self._taken, self._owed, self._stopped = 0, 0, True
        self._watch(0)

    def _watch(self, played: int) -> None:
        self._captured, self._played_before, self._least_queued = 0, played, np.inf

    def put(self, frame: Array) -> None:
        end = self._frames[-1][0] + len(frame)
        if end - self._taken > (capacity := CAPACITY_SECONDS * self._scales.second):
            raise ValueError(
                f"play() would have {end - self._taken} samples waiting for capture(), and the "
                f"limit is {capacity}. Queue less at once, and stop playing while capture is off"
            )
        self._frames.append((end, frame.reshape(len(frame), -1).copy()))

    def take(self, count: int, lags: Array | None) -> Array:
        """The reference for `count` captured samples. `lags` are those of a path on the echo."""
        played = self._frames[-1][0]
        missing = self._taken + count - played
        parts = self._pop(min(self._taken + count + self._backlog(count, played, lags), played))
        if missing <= 0:
            self._owed, self._stopped = 0, False
        elif (
            lags is not None
            and not self._stopped
            and missing <= lags.min() - LOOKAHEAD
            and self._owed + missing <= LATE_SECONDS * self._scales.second
        ):
            self._owed += missing  # Their echo is not due yet, so they may still come.
        else:
            parts.append(np.zeros((self._owed + missing, self._nothing.shape[1])))
            self._owed, self._stopped = 0, True
        return np.concatenate([self._nothing, *parts], dtype=self._nothing.dtype)

    def _backlog(self, count: int, played: int, lags: Array | None) -> int:
        """The samples to hand out beyond `count`."""
        second, least = self._scales.second, min(self._least_queued, played - self._taken - count)
        self._captured, self._least_queued = self._captured + count, least
        if self._captured < WATCH_SECONDS * second:
            return 0
        # A whole utterance that was queued at once is no backlog: nothing more arrives meanwhile.
        steady = 0.5 < (played - self._played_before) / self._captured < 1.5
        within_reach = lags is None or lags.max() + least <= self._scales.reach
        self._watch(played)
        return int(least) if steady and within_reach and least > SLACK_SECONDS * second else 0

    def _pop(self, stop: int) -> list[Array]:
        parts = []
        while self._taken < stop:
            end, frame = self._frames[0]
            if end <= self._taken:
                self._frames.popleft()
                continue
            start = end - len(frame)
            parts.append(frame[self._taken - start : stop - start])
            self._taken = min(end, stop)
        return parts
