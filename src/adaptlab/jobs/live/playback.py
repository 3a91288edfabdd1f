"""The reference on its way from the playback thread to the capture thread."""

import threading
from collections import deque
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.live.path import LOOKAHEAD
from adaptlab.jobs.live.scales import Scales

CAPACITY_SECONDS = 30  # Beyond this the oldest samples are dropped.
LATE_SECONDS = 0.25  # Playback that is later than this has stopped.
WATCH_SECONDS = 0.5  # A backlog that lasts this long while playback goes on is not jitter,
SLACK_SECONDS = 0.02  # unless it is smaller than this.


class Playback:
    """A queue that hands out about one reference sample for each captured one.

    It hands out fewer while playback is late, and more to be rid of a standing backlog, which
    would otherwise hold the reference back until after its own echo.
    """

    def __init__(self, channels: int, scales: Scales, dtype: np.dtype[Any]) -> None:
        self._scales, self._nothing = scales, np.empty((0, channels), dtype)
        self._lock, self._frames = threading.Lock(), deque[Array]()
        self._queued, self._owed, self._stopped = 0, 0, True
        self._watch()

    def _watch(self) -> None:
        self._captured, self._played, self._least_queued = 0, 0, np.inf

    def put(self, frame: Array) -> None:
        capacity = CAPACITY_SECONDS * self._scales.second
        frame = frame[-capacity:].astype(self._nothing.dtype).reshape(-1, self._nothing.shape[1])
        with self._lock:
            self._frames.append(frame)
            self._queued, self._played = self._queued + len(frame), self._played + len(frame)
            self._pop(self._queued - capacity)

    def take(self, count: int, lags: Array | None) -> Array:
        """The reference for `count` captured samples. `lags` are those of a path on the echo."""
        second = self._scales.second
        with self._lock:
            missing = count - self._queued
            parts = self._pop(count + self._backlog(count, lags))
        if missing <= 0:
            self._owed, self._stopped = 0, False
        elif (
            lags is not None
            and not self._stopped
            and missing <= lags.min() - LOOKAHEAD
            and self._owed + missing <= LATE_SECONDS * second
        ):
            self._owed += missing  # Their echo is not due yet, so they may still come.
        else:
            parts.append(np.zeros((self._owed + missing, self._nothing.shape[1])))
            self._owed, self._stopped = 0, True
        return np.concatenate([self._nothing, *parts])

    def _backlog(self, count: int, lags: Array | None) -> int:
        """The samples to hand out beyond `count`."""
        second, least = self._scales.second, min(self._least_queued, self._queued - count)
        self._captured, self._least_queued = self._captured + count, least
        if self._captured < WATCH_SECONDS * second:
            return 0
        # A whole utterance that was queued at once is no backlog: nothing more arrives meanwhile.
        steady = 0.5 < self._played / self._captured < 1.5
        within_reach = lags is None or lags.max() + least <= self._scales.reach
        self._watch()
        return int(least) if steady and within_reach and least > SLACK_SECONDS * second else 0

    def _pop(self, count: int) -> list[Array]:
        parts = []
        while count > 0 and self._frames:
            frame = self._frames.popleft()
            if len(frame) > count:
                self._frames.appendleft(frame[count:])
            parts.append(frame[:count])
            count, self._queued = count - len(parts[-1]), self._queued - len(parts[-1])
        return parts
