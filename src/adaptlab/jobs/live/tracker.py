"""Keeping a filter on the echo, wherever that moves.

One path gives the output. When there is reason to think that another would do better, that one is
put on trial, and takes over if its error is smaller. A wrong guess costs some work, and no echo.
"""

import math
from collections.abc import Callable

import numpy as np

from adaptlab.jobs.live.clock import Clock
from adaptlab.jobs.live.engines import Engine
from adaptlab.jobs.live.history import Signals, energy
from adaptlab.jobs.live.levels import Levels
from adaptlab.jobs.live.lookout import Lookout, Report
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.standby import Standby
from adaptlab.jobs.live.trial import Score, Trial

REPLAY_SECONDS = 0.5  # The past that a new path learns from: as much as a search looks at.
TRIAL_SECONDS = 2.0  # By then a path that lies on the echo has learned most of it.
WIN = 0.8  # What a new path must leave of the error to replace one that has worked: 1 dB less.
HARMFUL = 0.85  # A reduction this far below one is no accident of double talk.
SETTLED = 10.0  # A path that has once given this reduction is past its first learning.
# A tick with more error than the last five together may be a talker, a small slip or a new volume.
# That is too common to search for, so the standby alone is tried, after each of these times.
SURGE, CHECK_SECONDS = 1.0, (0.07, 0.2, 0.4)
CLEAN = 100.0  # With such a reduction no other echo is loud enough for a search to find.
WARY_SECONDS = 1.25  # After an alarm, the longest delay and the time to find it.


class Tracker:
    """`delay` and `drift` are fixed if they are given, and are found if they are None.

    `on_echo` is called whenever the path in use is newly known to lie on an echo.
    """

    def __init__(
        self,
        blank: Engine,
        signals: Signals,
        scales: Scales,
        delay: int | None,
        drift: float | None,
        on_echo: Callable[[], None],
    ) -> None:
        self._blank, self._signals, self._scales, self._on_echo = blank, signals, scales, on_echo
        channels = len(signals.reference.rows)
        lags = np.full(channels, max((delay or 0) - scales.lead, 0))
        # Infinite units keep it idle until the reference's first sound has shown the true ones.
        self.path = EchoPath(blank.copy(), lags, np.full(channels, np.inf), drift or 0.0, 0)
        self.score, self._standby = Score(scales), Standby(signals, scales)
        self._levels, self._lookout = Levels(channels, scales), Lookout(signals, scales)
        self._searches = delay is None
        self._clock = Clock(scales, signals.desired.rows.dtype) if drift is None else None
        self._trial: Trial | None = None
        self._report: Report | None = None
        self._refuted: list[float] = [math.inf] * channels  # The lags of the last trial that lost.
        self._checks: list[float] = []
        self._settled = False
        self.found = False  # Whether an echo has ever been found.
        self.lost = False  # Whether the path has done harm, and not worked since.

    @property
    def drift(self) -> float:
        return self._clock.drift if self._clock else self.path.drift

    @property
    def unmodelled(self) -> float:
        """The power of the reference that may be echoing while the path is not yet on it."""
        if self._settled and not self.lost:
            return 0.0
        age = self.path.now - self._lookout.since
        return self._levels.held if age < WARY_SECONDS * self._scales.second else 0.0

    def renumber(self, by: int, follow: bool) -> None:
        """Renumber the reference. With `follow`, the paths go on reading the same samples."""
        self._signals.reference.renumber(by)
        self._report = None
        self._lookout.forget()
        if not follow:
            self._lookout.alarm(self.path.now)
            self.path.rewind(self._signals.reference, self.path.now)
            return
        for path in self.path, self._standby.path, self._trial and self._trial.path:
            if path:
                path.steer(-by)

    def decide(self, now: int) -> bool:
        """Do the work of a tick, of which at most one thing is costly. Say whether one was."""
        signals, start = self._signals, now - self._scales.tick
        struggling = self._assess(start, now)
        if self._clock:
            self._clock.follow(self.path, signals)
        if begun := self._levels.onsets(signals.reference, now):
            self._lookout.alarm(start - self._scales.tick)
            self._start_afresh(dict.fromkeys(begun))

        if trial := self._trial:
            replaying = trial.path.now < start
            if trial.advance(signals, now):
                self._judge(trial)
            if replaying:
                return True
        if report := self._report:
            self._report = None
            self._pursue(report, struggling)
            return True
        if self._checks and now >= self._checks[0]:
            del self._checks[0]
            if self._searches and struggling:
                self._try_standby(Report(0, None, False))
                return True
        audible = now - self._levels.last_sound < (self._scales.reach if self.found else math.inf)
        if self._searches and audible and self.score.reduction < CLEAN:
            self._report = self._lookout.look(now, self.lost or not self.found)
        return self._report is not None

    def _assess(self, start: int, now: int) -> bool:
        """Score the last tick, and say whether the path is doing badly."""
        _, desired, errors = self._signals
        left, lately = energy(errors.row(start, now)), self.score.left
        self.score.add(energy(desired.row(start, now)), left)
        reduction = self.score.reduction
        self._settled |= reduction > SETTLED
        struggling = self._standby.offer(self.path, reduction)
        if self._standby.path:
            self._confirm()
            if struggling and left > SURGE * lately and not self._checks:
                self._checks = [now + wait * self._scales.second for wait in CHECK_SECONDS]
            if reduction < HARMFUL and not self.lost:
                self._lookout.alarm(start - self._scales.tick)
            self.lost = reduction < HARMFUL or (self.lost and struggling)
        return struggling

    def _confirm(self) -> None:
        if not self.found:
            self.found = True
            self._on_echo()

    def _pursue(self, report: Report, struggling: bool) -> None:
        """Look for the known echo where it may have gone. Failing that, learn a new one."""
        now, (channel, sighting, confirmed) = self.path.now, report
        if struggling and (self.lost or sighting) and self._try_standby(report):
            return
        if sighting and (confirmed or not self.found):
            lag = max(sighting.onset - self._scales.lead, 0)
            if self._suits(lag, (self._trial or self).path.lags_at(now)[channel]):
                if confirmed:
                    self._confirm()
                if confirmed and self.lost and not self._trial:  # The room itself has changed.
                    self._start_afresh(dict.fromkeys(range(len(self.path.lags))))
            elif struggling or not self._suits(lag, self._refuted[channel]):
                self._start_afresh({channel: lag})

    def _try_standby(self, report: Report) -> bool:
        """Put the standby on trial if it matches, and say whether it did."""
        if path := self._standby.matched(self.path, report):
            path.rewind(self._signals.reference, self.path.now - 2 * self._scales.tick)
            self._trial = Trial(path, self._scales, 1.0, self.path.now)
        return path is not None

    def _suits(self, best: float, lag: float) -> bool:
        """Whether a filter at `lag` holds an echo about as well as one at the `best` lag would."""
        return -self._scales.lead / 2 <= best - lag <= max(self._scales.taps / 16, 2)

    def _start_afresh(self, channels: dict[int, int | None]) -> None:
        """Put on trial a path that knows nothing of these channels, at any lags given for them."""
        scales, now, proven = self._scales, self.path.now, self._standby.path is not None
        lags = (self._trial or self).path.lags_at(now)
        kept = lags == self.path.lags_at(now)
        for channel, lag in channels.items():
            lags[channel], kept[channel] = lags[channel] if lag is None else lag, False
        since_alarm = (now - max(self._lookout.since, 0)) // scales.tick
        start = now - scales.tick * min(scales.ticks(REPLAY_SECONDS), since_alarm)
        size = math.sqrt(energy(self._signals.desired.row(start, now)) / (now - start))
        path = EchoPath(self._blank.copy(size), lags, self._levels.units, self.path.drift, now)
        weights = self.path.weights * kept if proven and kept.any() else None
        path.curve = self.path.curve
        path.rewind(self._signals.reference, start, weights)
        bar = WIN if proven else 1.0 if self.found else math.inf
        self._trial = Trial(path, scales, bar, now + round(TRIAL_SECONDS * scales.second))

    def _judge(self, trial: Trial) -> None:
        if trial.is_ahead:
            self.path, self.score, self._trial = trial.path, trial.score, None
            self.lost &= self.score.reduction < 1
            if self.found:
                self._on_echo()
            if self._clock:
                self._clock.restart()
        elif self.path.now >= trial.deadline:
            self._trial, self._refuted = None, trial.path.lags.tolist()
