"""When to search for the echo, and when to believe a search."""

import math
from typing import NamedTuple

from adaptlab.jobs.live.history import Signals
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.search import DelaySearch, Sighting

SHORTEST_SECONDS = 0.064  # Of signal to search in: two phonemes' worth of change.
# Between searches: at first after an alarm, while the echo is missing, and while all is well.
URGENT_SECONDS, MISSING_SECONDS, CALM_SECONDS = 0.03, 0.25, 1.0
BACKOFF = 1.15  # The wait grows by this with every search, to the second of those within 2 s.
AGREEMENT = 4  # Two lags within this many of the search's samples are the same.


class Report(NamedTuple):
    channel: int
    sighting: Sighting | None
    confirmed: bool  # Whether the search before it saw the same.


class Lookout:
    """Searches the channels in turn: often after an alarm, and seldom otherwise.

    `since` is the sample of the last alarm. What came before it says nothing of the echo now.
    Lags of more than a second have a search of their own, which is as rare as it is costly.
    """

    def __init__(self, signals: Signals, scales: Scales) -> None:
        self._scales, self._channels, self._turn = scales, len(signals.reference.rows), 0
        reaches = sorted({min(scales.reach, scales.second), scales.reach})
        self._searches = [DelaySearch(signals, scales.second, r, scales.taps) for r in reaches]
        self._last: dict[tuple[DelaySearch, int], Sighting | None] = {}
        self.alarm(0)

    def alarm(self, sample: int) -> None:
        second = self._scales.second
        self.since, self._wait = sample, URGENT_SECONDS * second
        self._due = sample + SHORTEST_SECONDS * second
        self._far_due = [float(sample + second)] * self._channels
        self._unconfirmed = set(range(self._channels))
        self.forget()

    def forget(self) -> None:
        """Drop the evidence of past searches, whose lags no longer hold."""
        for search in self._searches:
            search.forget()

    def look(self, now: int, missing: bool) -> Report | None:
        """Make a search if one is due. `missing` says that no path is known to be on the echo."""
        if now < self._due:
            return None
        second, reach = self._scales.second, self._scales.reach
        calm = not (missing or self._unconfirmed)
        self._wait = min(math.inf if calm else BACKOFF * self._wait, CALM_SECONDS * second)
        wait = min(self._wait, MISSING_SECONDS * second) if missing else self._wait
        self._due, self._turn = now + wait / self._channels, (self._turn + 1) % self._channels
        search, channel = self._searches[0], self._turn
        if missing and reach > second and now >= self._far_due[channel]:
            wait = min(now - self.since, reach) / 3
            search, self._far_due[channel] = self._searches[1], now + wait
        last = self._last.get((search, channel))
        self._last[search, channel] = seen = search.find(channel, self.since, now)
        agree = seen and last and abs(seen.onset - last.onset) <= AGREEMENT * search.step
        self._unconfirmed -= {channel} if agree else set()
        return Report(channel, seen, bool(agree))
