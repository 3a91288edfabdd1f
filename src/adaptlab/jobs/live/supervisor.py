"""Keeping a filter on the echo, wherever that moves.

One path gives the output. When there is reason to think that another would do better, that one is
put on trial, and takes over if it removes more. A wrong guess costs some work, and no echo. A path
is put in place by one assignment once it is ready, so an interrupt cannot leave half of one.
"""

import math
from typing import NamedTuple

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import Record
from adaptlab.filters import DivergenceError
from adaptlab.filters.block.live import LiveKalman
from adaptlab.jobs.live.drift import SURE, USUAL_DRIFT
from adaptlab.jobs.live.loop import FAINTEST
from adaptlab.jobs.live.path import EchoPath
from adaptlab.jobs.live.reading import LOOKAHEAD
from adaptlab.jobs.live.scales import Scales
from adaptlab.jobs.live.search import DelaySearch, Peak
from adaptlab.jobs.live.standby import compare, match

# Reductions.
HARMFUL = 0.85  # This far below one is no accident of double talk.
HELPFUL = 1.1  # Less does not bear out a search's peak, which a click can cause twice over.
WORKING = 2.0  # The least that shows a path to be on an echo.
CONVINCING = 3.0  # The same, where no search agrees: one vowel can fit another by chance.
SETTLED = 10.0  # It is then past its first learning.
CLEAN = 100.0  # No other echo is then loud enough for a search to find.
WORSE = 8.0  # A path that does this much worse than the standby did may have lost the echo.
RISEN = 2.0  # That counts only if it leaves this much more, too. Pauses lower any reduction.
WIN = 1.25  # How much more a new path must remove to replace one that has worked: 1 dB.
CHANGED = 2.0  # A path that has learned to do this much better than the standby has a new echo.

REVIEW_SECONDS = 0.25  # The longest time between decisions, and the shortest between standbys.
HALF_LIFE_SECONDS = 1.0  # Of the standby's record, so that a room that has changed can replace it.
REPLAY_SECONDS = 0.5  # The past that a new path learns from: as much as a search looks at.
REPLAY_SPEED = 16  # Times real time. It bounds the work of a frame.
TRIAL_SECONDS = 2.0  # By then a path that lies on the echo has learned most of it.
JUDGE_SECONDS = 0.05  # Between looks at a trial that has caught up.
# A surge in the error may be a talker, a small slip or a new volume. That is too common to search
# for, so the standby alone is tried, after each of these times.
CHECK_SECONDS = 0.07, 0.2, 0.4
# For the suppressor: how long a search's peak takes to confirm, and a lost echo to find again.
CONFIRM_SECONDS, RECOVERY_SECONDS = 0.1, 1.25


class Trial(NamedTuple):
    path: EchoPath
    margin: float  # The factor by which it must do better,
    deadline: int  # by this sample.
    restored: bool = False  # Whether it is the standby.


class Supervisor:
    """It starts from `path`, and from these `weights` at its lags if there are any.

    `standby` is a copy of the path from when it last worked.
    """

    def __init__(
        self,
        path: EchoPath,
        weights: Array | None,
        search: DelaySearch | None,
        loop: Record,
        history: Record,
        scales: Scales,
    ) -> None:
        self.path, self._given, self._search = path, weights, search
        self._loop, self._history, self._scales = loop, history, scales
        self.standby: EchoPath | None = None
        self._baseline: EchoPath | None = None  # The standby, as moved by any slip since.
        self._trial: Trial | None = None
        self._refuted = [math.inf] * path.engine.channels  # The lags of the last trial that lost.
        self._checks: list[float] = []
        self._alarmed = self._compared = 0
        self.found = False  # Whether an echo has ever been found.
        self.lost = False  # Whether the path has done harm, and not worked since.
        self.early = False  # Whether the echo comes before its reference.

    def renumber(self, surplus: int, follow: bool) -> None:
        """The reference gets this many extra samples. With `follow`, the paths keep their place."""
        if self._search:
            self._search.forget()
        if not follow:
            self._alarm(self.path.now)
        for path in {self.path, self.standby, self._baseline, self._trial and self._trial.path}:
            if path and follow:
                path["lags"] += surplus

    def decide(self) -> None:
        """Make the decisions of a tick, and tell the loop when the next are due."""
        loop, now, second = self._loop, self.path.now, self._scales.second
        self._assess(now)
        if loop["begun"].any() or self.path["diverged"]:
            self._restart(now)
        if self._trial:
            self._advance(self._trial, now)
        else:
            self._try_drift(now)
        if self._checks and now >= self._checks[0]:
            del self._checks[0]
            if self._is_failing:
                self._try_standby(None)
        self._notice_change(now)
        due = min([now + REVIEW_SECONDS * second, *self._checks])
        if search := self._search:
            audible = now - loop["last_sound"] < self._scales.reach
            settled = self.found and search.is_sure and not self._is_failing
            if now >= search.due and audible and self.path.reduction < CLEAN and not settled:
                self._pursue(search.look(now, self.lost or not self.found))
            due = min(due, search.due) if search.due > now else due
        if self._trial:
            due = min(due, now + JUDGE_SECONDS * second) if self._trial.path.now == now else now

        loop["due"], loop["found"] = due, self.found
        loop["low"] = HARMFUL if self.standby and not self.lost else 0.0
        loop["high"] = min(self._poor, SETTLED) if self.lost or not self.standby else math.inf
        loop["poor"] = self._poor if self.standby and not self._checks else 0.0
        loop["recovering"] = self._alarmed + RECOVERY_SECONDS * second if self.lost else 0

    @property
    def _record(self) -> float:
        """The standby's reduction, less as it ages."""
        if not (saved := self.standby):
            return 0.0
        age = (self.path.now - saved.now) / self._scales.second
        return float(saved.reduction * 0.5 ** (age / HALF_LIFE_SECONDS))

    @property
    def _least(self) -> float:
        return WORKING if self.found or not self._search else CONVINCING

    @property
    def _poor(self) -> float:
        return max(self._record / WORSE, self._least)

    @property
    def _is_failing(self) -> bool:
        saved = self.standby
        has_risen = not saved or self.lost or self.path["left"] > RISEN * saved["left"]
        return bool(has_risen and self.path.reduction < self._poor)

    def _assess(self, now: int) -> None:
        reduction, saved, second = self.path.reduction, self.standby, self._scales.second
        stale = not saved or now - saved.now >= REVIEW_SECONDS * second
        if stale and reduction > max(self._record, self._least):
            self.standby = self._baseline = self.path.copy()
            self._confirm()
        if reduction > SETTLED:
            self.early = False
        if not saved:
            return
        if self._loop["surged"] and self._search:
            self._checks = [now + wait * second for wait in CHECK_SECONDS]
        if reduction < HARMFUL and not self.lost:
            self._alarm(now - 2 * self._scales.tick)
        self.lost = reduction < HARMFUL or (self.lost and reduction < min(self._poor, SETTLED))

    def _notice_change(self, now: int) -> None:
        """A talker is in every path's error. If this one has learned it away, it was echo."""
        saved, wait = self._baseline, REVIEW_SECONDS * self._scales.second
        if not (saved and self._is_failing and now >= max(self._compared, saved.now) + wait):
            return
        self._compared = now
        if now - self._loop["last_sound"] > self.path["lags"].max() + wait:  # There is no echo.
            return
        old, new = compare(saved, self.path, self._history, self._scales)
        if new > CHANGED * old:
            self._loop["changed"], self._loop["unlearned"] = now, 1 / new
            if old < WORKING:  # So little is left of the old room that forgetting may be quicker.
                self._baseline = None
                if not self._trial:
                    self._start_afresh(dict.fromkeys(range(len(self._refuted))))

    def _alarm(self, sample: int) -> None:
        self._alarmed = sample
        if self._search:
            self._search.alarm(sample)

    def _confirm(self) -> None:
        if not self.found:
            self._loop["trusted"] = self.found = True

    def _restart(self, now: int) -> None:
        """What was learned while a signal was far fainter may be noise, and needs new units."""
        begun, filter = self._loop["begun"].copy(), self.path.engine.filter
        channels = np.flatnonzero(begun[: len(self._refuted)]).tolist()
        self._alarm(now - 2 * self._scales.tick)
        self._start_afresh(dict.fromkeys(channels or range(len(self._refuted))))
        self._loop["begun"] = 0
        if self._given is not None and channels and self._trial and not self.found:
            self._start_warm(self._trial.path, self._given, now)
        if not (begun.any() or filter.normalized) and self._trial:
            self._advance(self._trial, now)
            raise DivergenceError(str(filter), now, None)

    def _start_warm(self, path: EchoPath, weights: Array, now: int) -> None:
        """The weights are the first standby too, and so are moved if the delay is another."""
        sizes = np.linalg.norm(weights * path["units"], axis=(1, 2))
        path["desired_units"] = np.where(sizes > 0, sizes, sizes.max())
        path.rewind(now, now, path.lags_at(now), weights)
        if isinstance(filter := path.engine.filter, LiveKalman):
            for state in path.filters["states"]:
                filter.trust(state)
        path.run(self._history, now)
        self._trial, self._loop["trusted"] = None, True
        self.standby = self._baseline = path.copy()
        self.path = path

    def _pursue(self, peak: Peak | None) -> None:
        """Look for the known echo where it may have gone. Failing that, learn a new one."""
        if peak and peak.confirmed:
            self.early = peak.lag < 0
        if self._is_failing and (self.lost or peak) and self._try_standby(peak):
            return
        if not peak or peak.lag < 0 or (self.found and not peak.confirmed):
            return
        now, lag = self.path.now, max(peak.onset - self._scales.lead, 0)
        if not self.found and now < self._alarmed + REPLAY_SECONDS * self._scales.second:
            self._loop["confirming"] = now + CONFIRM_SECONDS * self._scales.second
        if self._suits(lag, (self._trial or self).path.lags_at(now)[peak.channel]):
            if peak.confirmed and (self._trial or self).path.reduction > HELPFUL:
                self._confirm()
                self.path["microphone"] = peak.microphone
            if peak.confirmed and self.lost and not self._trial:  # The room itself has changed.
                self._start_afresh(dict.fromkeys(range(len(self._refuted))))
        elif self._is_failing or not self._suits(lag, self._refuted[peak.channel]):
            self._given = None
            self._start_afresh({peak.channel: lag})

    def _suits(self, best: float, lag: float) -> bool:
        """Whether a filter at `lag` holds an echo about as well as one at the `best` lag would."""
        return -self._scales.lead / 2 <= best - lag <= max(self._scales.taps / 16, 2)

    def _try_standby(self, peak: Peak | None) -> bool:
        """Put the standby on trial if it matches, and say whether it did."""
        saved, now = self.standby, self.path.now
        if not (saved and (fit := match(saved, self.path, peak, self._history, self._scales))):
            return False
        path, (shifts, gain) = saved.copy(), fit
        path["units"] /= gain
        path.inherit(self.path)
        path.rewind(now - 4 * self._scales.tick, now, saved.lags_at(now) + shifts)
        self._trial = Trial(path, 1.0, now, restored=True)
        return True

    def _start_afresh(self, channels: dict[int, int | None]) -> None:
        """Put on trial a path that knows nothing of these channels, at any lags given for them."""
        scales, present, now = self._scales, self.path, self.path.now
        proven = bool(self.standby) and not present["diverged"]
        lags = (self._trial or self).path.lags_at(now)
        kept = (lags == present.lags_at(now)) & proven
        for channel, lag in channels.items():
            lags[channel], kept[channel] = lags[channel] if lag is None else lag, False
        path = EchoPath(present.engine, scales)
        path.inherit(present)
        played, heard = np.split(self._loop["powers"], [len(lags)])
        loudest = played.max() if played.max() > FAINTEST else np.inf  # For those not yet begun.
        path["units"] = np.sqrt(np.where(played > FAINTEST, played, loudest))
        path["desired_units"] = np.sqrt(heard)
        ticks = min(scales.ticks(REPLAY_SECONDS), (now - max(self._alarmed, 0)) // scales.tick)
        weights = present.weights * kept if kept.any() else None
        path.rewind(now - scales.tick * ticks, now, lags, weights)
        # A search's peak may be chance, so its path must do as well as even an unproven one.
        margin = WIN if proven else float(any(lag is not None for lag in channels.values()))
        self._trial = Trial(path, margin, now + round(TRIAL_SECONDS * scales.second))

    def _try_drift(self, now: int) -> None:
        """Try a drift once the clock is sure of it, and keep room to read ahead for it."""
        present = self.path
        drift, steers = present["clock.drift"], present["clock.steers"]
        sure = abs(drift) > SURE * abs(present["clock.drift_variance"]) ** 0.5
        if not (present["lags"].min() < 1.5 * LOOKAHEAD if steers else sure):
            return
        lags = present.lags_at(now)
        short = lags < 1.5 * LOOKAHEAD
        # That room comes out of the taps before the echo, as far as they can be spared.
        room = short * np.clip(present.peaks - LOOKAHEAD, 0, 2 * LOOKAHEAD)
        if drift < 0 and (lags + room).min() < 1:
            self.early = True
        elif room.any() or not steers:
            path, old = present.copy(), present.weights
            path["clock.steers"], path["drift"], path["lags"], path["since"] = (
                True,
                drift,
                lags,
                now,
            )
            if room.any():
                padded = np.pad(old, ((0, 0), (0, room.max()), (0, 0)))
                taps = room + np.arange(old.shape[1])[:, None]
                path.rewind(now, now, lags + room, np.take_along_axis(padded, taps[None], 1))
            deadline = now + round(TRIAL_SECONDS * self._scales.second)
            self._trial = Trial(path, 0.0 if steers else WIN, deadline)

    def _advance(self, trial: Trial, now: int) -> None:
        path, present, step = trial.path, self.path, REPLAY_SPEED * self._scales.tick
        path.run(self._history, min(now, max(path.now, int(path["start"])) + step))
        if path.now < now:
            return
        if path.reduction >= trial.margin * max(present.reduction, 1):
            self._trial, self._loop["trusted"] = None, self.found
            self.path = path
            if trial.restored:
                self._baseline = path.copy()
        elif now >= trial.deadline:
            self._trial, self._refuted = None, path["lags"].tolist()
            if path["clock.steers"] and not present["clock.steers"]:  # The drift was not real.
                present["clock.drift"], present["clock.drift_variance"] = 0, USUAL_DRIFT**2
                present["clock.age"] = 0
