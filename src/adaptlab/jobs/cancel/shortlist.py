"""The lengths, places and filters that are worth a trial."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import or_

from adaptlab import checks
from adaptlab.filters import FrequencyKalman
from adaptlab.jobs.cancel.passes import TwoPasses
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.regression import TwoSidedRLS
from adaptlab.jobs.cancel.scoring import PathTracker
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.request import Request

ROOM_SECONDS = 0.25  # By then the echo of a living room has fallen by 30 dB.
MOST_ROOM_TAPS = 16_384
SENSOR_WEIGHTS = 256
GROWTH = 4  # Of a window that proves too short.
SAMPLES_PER_WEIGHT = 8  # The fewest for any fit.
SHORT_WEIGHTS = 64  # Up to this many are fitted exactly, at a cost that grows as their square.
SHORT_WORK = 1e8  # Samples times that square, which takes about 50 ms.
TRACKED_WEIGHTS = 48  # Enough to tell a stride's harmonics apart on each of three axes.
FEWEST_TAPS = 8  # Of a named filter. With fewer, a tone's energy in the delay line keeps vanishing.
RLS_MEMORIES = 64, 16, 4, 1  # In seconds.
SLOW, FAST = 16, 1.5  # The Kalman filter's memories: in seconds, of at least KALMAN_RATE samples.
KALMAN_RATE = 16_000


@dataclass(frozen=True)
class Shortlist:
    """`zero` is the lag, counted from the bulk delay, at which the two signals are simultaneous."""

    stretch: Stretch
    request: Request
    zero: int = 0

    def usual(self) -> Window:
        """A room's echo for sound, and fewer lags for slower measurements."""
        pair = self.stretch.pair
        taps = max(SENSOR_WEIGHTS // pair.channels, 32)
        if pair.is_sound:
            taps = min(2 ** round(math.log2(ROOM_SECONDS * pair.second)), MOST_ROOM_TAPS)
        return _around_the_peak(self.request.taps or min(taps, self._longest))

    def widest_first(self) -> Window:
        """The usual window with more room before the peak, which may be a reflection."""
        if self.request.taps:
            return reduce(or_, self.placings())
        taps, pair = self.usual().taps, self.stretch.pair
        if pair.is_sound and pair.channels > 1 and 2 * taps <= self._longest:
            return Window(-taps // 2, 2 * taps)  # The delay is that of only the strongest channel.
        return Window(-min(taps // 4, max(taps // 8, 256)), taps)

    def placings(self) -> list[Window]:
        """For a length that the caller gave: around the peak, or from no delay if that holds it."""
        usual = self.usual()
        firsts = {usual.first, -(usual.taps // 4), -(usual.taps // 2)}
        firsts |= {self.zero} if -usual.taps < self.zero <= 0 else set()
        return [Window(first, usual.taps) for first in sorted(firsts, reverse=True)]

    def wider(self, window: Window, before: bool, after: bool) -> Window | None:
        """The window grown at the ends that the path overflows, if it can grow."""
        most = GROWTH * max(self.usual().taps, 2048 // self.stretch.pair.channels)
        room = min(most, self._longest) - window.taps
        if self.request.taps or room < window.taps // 2 or not (before or after):
            return None
        earlier = min(before * (GROWTH - 1) * max(-window.first, 1), room // (1 + after))
        later = min(after * (GROWTH - 1) * window.stop, room - earlier)
        grown = Window(window.first - earlier, window.taps + earlier + later)
        return grown if grown != window else None

    def ladders(self) -> list[list[Window]]:
        """Short windows, from one tap up: those that start at no delay, and those on the peak."""
        sizes = [2**k for k in range(self._short.bit_length())]
        if self.request.taps:
            sizes = [self.request.taps] if self.request.taps <= self._short else []
        ladders = [[Window(-(taps // 2), taps) for taps in sizes]]
        if abs(self.zero) < self._short:
            ladders.insert(0, [Window(self.zero, taps) for taps in sizes])
        return ladders if sizes else []

    def for_bursts(self) -> Window:
        """A blink lasts a quarter of a second, and needs no longer a path."""
        return min(
            self.ladders()[-1], key=lambda each: abs(each.taps - self.stretch.pair.second / 8)
        )

    def is_short(self, taps: int) -> bool:
        return taps <= self._short

    def trackers(self, path: Path | None) -> list[PathTracker]:
        """Filters to follow a path like this fixed one, the slowest first."""
        if path and not self.is_short(path.window.taps):
            return self._long_trackers(path.window)
        channels, second = self.stretch.pair.channels, self.stretch.pair.second
        if not (ladders := self.ladders()):
            return []
        wide = self._tracked()
        windows = {wide, path.window if path else ladders[0][0]}
        return [
            TwoSidedRLS(window, seconds * second)
            for seconds in RLS_MEMORIES
            for window in sorted(windows, key=lambda window: (window.taps, window.first))
            if 2 * window.taps * channels <= seconds * second <= len(self.stretch) / 2
        ]

    def requested(self, path: Path | None) -> list[PathTracker]:
        """The caller's filter on this path's lags, at each speed that they left open."""
        channels, samples = self.stretch.pair.channels, len(self.stretch)
        window = path.window if path else self._tracked()
        kind = self.request.candidates("rls", 1, 1, samples)[0]
        most = max(1, kind.max_size // 32 // channels)  # Most filters cost too much when long.
        if not self.request.taps:
            window |= _around_the_peak(min(FEWEST_TAPS, self._longest))
            window = window if window.taps <= most else _around_the_peak(most)
        filters = self.request.candidates("rls", window.taps, channels, samples)
        return [TwoPasses(window, filter) for filter in filters]

    @property
    def _longest(self) -> int:
        channels = self.stretch.pair.channels
        weights = min(len(self.stretch) // SAMPLES_PER_WEIGHT, checks.MAX_TAPS, 2**21 // channels)
        return max(1, weights // channels)

    @property
    def _short(self) -> int:
        weights = min(SHORT_WEIGHTS, math.isqrt(int(SHORT_WORK / len(self.stretch))))
        return max(1, min(weights // self.stretch.pair.channels, self._longest))

    def _tracked(self) -> Window:
        """For a path that moves so much that no fixed one shows where it lies."""
        taps = TRACKED_WEIGHTS / self.stretch.pair.channels
        ladder = (self.ladders() or [[self.usual()]])[0]
        return min(ladder, key=lambda window: abs(math.log(window.taps / taps)))

    def _long_trackers(self, fixed: Window) -> list[PathTracker]:
        """As long as the path, or as a room's echo, which may reach further once it moves."""
        own = 1 << (max(2 * fixed.stop // 3, -4 * fixed.first, 1) - 1).bit_length()
        own = self.request.taps or min(own, checks.MAX_TAPS)
        trials = {(own, SLOW), (own, FAST), (max(own, self.usual().taps), FAST)}
        second = max(self.stretch.pair.second, KALMAN_RATE)
        return [
            TwoPasses(
                fixed
                if self.request.taps
                else Window(min(_around_the_peak(taps).first, fixed.first), taps),
                FrequencyKalman(taps, forgetting=1 - 1 / float(f"{seconds * second:.2g}")),
            )
            for taps, seconds in sorted(trials, key=lambda each: (each[0], -each[1]))
        ]


def _around_the_peak(taps: int) -> Window:
    """With room before the peak, for a weaker direct path and the ringing of converters."""
    return Window(-max(taps // 32, min(taps // 4, 32)), taps)
