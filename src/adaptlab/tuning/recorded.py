"""Tunes a filter on a recorded pair by running it there, as its user will.

A simulation tunes the steady state. On a real recording, with its pauses and its moving path, the
steady state of a small step can lie minutes away. So here the error is what `run` leaves in the
second half of the recording, where being too slow costs as much as being too noisy.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import decibels, power
from adaptlab.filters import DivergenceError, Filter
from adaptlab.filters.base import Signal
from adaptlab.filters.rule import describe
from adaptlab.progress import progress
from adaptlab.results import Estimate
from adaptlab.scenarios import Fitted, Scenario
from adaptlab.simulation.risk import burst_level
from adaptlab.simulation.speed import at_speed, greatest_speed, speed_for, with_some_speed
from adaptlab.tuning.tuner import Reason, tuned_parameter

_OCTAVE = 16  # Speeds lie on a grid with so many to a factor of two.
_REACH = 24 * _OCTAVE  # From the first guess, either way.
_AS_GOOD = 1.02  # Errors within this factor are alike, and the faster filter is preferred.
_WORSE, _MUCH_WORSE = 1.5, 3
_LEAST_MEMORY = 2  # Samples for each weight.
_PARTS = 16  # Of a signal, to see how much it varies.


def is_recorded(scenario: Scenario) -> TypeGuard[Fitted]:
    """Whether a run meets just the recorded pair, with no made-up noise or drift."""
    return isinstance(scenario, Fitted) and scenario.replays and not scenario.drifts


@dataclass(frozen=True, eq=False)
class Playback:
    """A tuned filter, and its squared error at each sample of the recording."""

    filter: Filter
    recording: Fitted
    squares: Array
    floor: Estimate
    misadjustment: Estimate
    bound_by: Reason

    @property
    def removed_db(self) -> float:
        return decibels(power(self.recording.pair[1]) / self.squares.mean())

    @property
    def finally_removed_db(self) -> float:
        return self._best_fixed_db - decibels(1 + self.misadjustment.value)

    @property
    def _best_fixed_db(self) -> float:
        return decibels(power(self.recording.pair[1][late_part(self.recording)]) / self.floor.value)

    @property
    def verdict(self) -> str:
        reason = {
            "misadjustment": "The misadjustment sets the speed.",
            "risk": "Any faster, and another signal might make it burst.",
            "tracking": "This setting leaves the least error.",
            "recording": "This setting leaves the least error, and none reaches the misadjustment "
            "asked for within this recording.",
        }[self.bound_by]
        if self.misadjustment.value < 0:
            reason += (
                " It beats the best fixed filter, so the path moves, or it also removes some of "
                "what the reference does not explain, such as a talker."
            )
        return (
            f"It removes {self.finally_removed_db:z.1f} dB {self.misadjustment.method}, "
            f"and the best fixed filter {self._best_fixed_db:z.1f} dB. {reason}"
        )


class _Speeds:
    """A filter at each speed of a grid, and its error there. Index 0 is a first guess."""

    def __init__(self, filter: Filter, recording: Fitted) -> None:
        tuned_parameter(filter)
        self._filter, self._pair = filter, recording.pair
        signal = Signal(recording.input.power, recording.channels, np.result_type(*self._pair).type)
        prepared = with_some_speed(filter).prepared(signal)
        self._guess, self._burst = speed_for(prepared, 0.5), burst_level(recording)
        self._fastest = greatest_speed(prepared)
        weights = describe(prepared).weight_count
        # From here down, a time constant is longer than the recording.
        self._too_slow = _OCTAVE * math.log2(weights / len(self._pair[1]))
        # With a memory near its length, least squares fits any signal, and would remove a talker.
        shortest = _OCTAVE * math.log2(1 / (_LEAST_MEMORY * weights * self._guess))
        self._highest = shortest if filter.speed_parameter == "forgetting" else math.inf
        self._late = late_part(recording)
        self._errors: dict[Filter, float] = {}
        # To a filter that is not normalised, a louder reference is a larger step.
        powers = by_part(abs(self._pair[0]) ** 2, _PARTS)
        swings = powers.max() > 4 * powers.min() and not filter.normalized
        self._margin = 2 * _OCTAVE if swings else _OCTAVE

    def __getitem__(self, index: int) -> Filter:
        speed = float(f"{self._guess * 2 ** (index / _OCTAVE):.3g}")
        return at_speed(self._filter, min(speed, self._fastest))

    def squares(self, index: int) -> Array:
        return np.asarray(abs(self[index].run(*self._pair).error) ** 2)

    def error(self, index: int) -> float:
        """The mean over the late part, or infinity if the filter ever bursts."""
        if (filter := self[index]) not in self._errors:
            self._errors[filter] = math.inf
            with suppress(DivergenceError):
                if (squares := self.squares(index)).max() < self._burst:
                    self._errors[filter] = float(squares[self._late].mean())
        return self._errors[filter]

    def is_safe(self, index: int) -> bool:
        """Later signals will differ, so a higher speed must not be much worse."""
        if index > self._highest:
            return False
        return self.error(index + self._margin) < _MUCH_WORSE * self.error(index) < math.inf

    def octaves(self, wanted: float) -> range:
        """Whole octaves that span the least error, and every speed with the one wanted."""
        low = high = 0
        highest = min(_REACH, self._highest)
        while high < highest and self.error(high) < _WORSE * max(wanted, self.error(0)):
            high += _OCTAVE
        least = math.inf
        while low > -_REACH:
            faster, slower = self.error(low), self.error(low - _OCTAVE)
            low, least = low - _OCTAVE, min(least, faster)
            if slower <= wanted:
                is_past = slower * _AS_GOOD > faster
            else:  # A small rise may lie between two minima.
                is_past = slower > (faster if low < self._too_slow else _WORSE * least)
            if is_past and self.is_safe(low):
                break
        return range(low, high + 1, _OCTAVE)

    def best(self, indices: Iterable[int]) -> int:
        for index in sorted(indices, key=self.error):
            if self.is_safe(index):
                return index
        raise ValueError(f"{type(self._filter).__name__} bursts on this recording at every speed")


def tune(filter: Filter, recording: Fitted, target: float) -> Playback:
    """The fastest safe setting with the target misadjustment, or else with the least error."""
    speeds, secondary = _Speeds(filter, recording), filter.parameters().get("secondary")
    late = late_part(recording)
    optimal = abs(recording.residual(filter.taps, secondary)[late]) ** 2
    floor = float(optimal.mean())
    allowed = (1 + target) * floor
    bound_by: Reason = "misadjustment"

    with progress(f"Tuning {type(filter).__name__}"):
        tried = list(speeds.octaves(allowed))
        best = speeds.best(tried)
        if abs(speeds.error(best) / floor - 1) > target:
            tried += [best - _OCTAVE // 2, best + _OCTAVE // 2]
            best = speeds.best(tried)
        if abs((least := speeds.error(best)) / floor - 1) > target:
            allowed, bound_by = _AS_GOOD * least, "tracking" if least < floor else "recording"

        good = max(k for k in tried if speeds.error(k) <= allowed and speeds.is_safe(k))
        index = _last(good, good + _OCTAVE, lambda k: speeds.error(k) <= allowed)
        if not speeds.is_safe(index):
            index, bound_by = _last(good, index, speeds.is_safe), "risk"
        squares = speeds.squares(index)

    excess = squares[late] - optimal
    method = f"in the last {len(excess) / len(squares):.0%} of the recording"
    parts = by_part(excess, _PARTS)
    found = Estimate(float(excess.mean()), float(np.std(parts)) / len(parts) ** 0.5, method)
    wiener = Estimate(floor, 0.0, f"the Wiener filter's, {method}")
    return Playback(speeds[index], recording, squares, wiener, found.over(floor), bound_by)


def by_part(values: Array, parts: int) -> Array:
    """The mean of each of so many equal parts."""
    return np.array([each.mean() for each in np.array_split(values, min(parts, len(values)))])


def _last(start: int, stop: int, holds: Callable[[int], bool]) -> int:
    """The last index before `stop` at which it holds, as it does at `start`."""
    return start + bisect_left(range(start + 1, stop), True, key=lambda k: not holds(k))


def late_part(recording: Fitted) -> slice:
    """The second half, or more if that would hold under a quarter of the reference's energy."""
    x = recording.pair[0]
    energy = np.cumsum(abs(x.reshape(len(x), -1)) ** 2, axis=0).sum(axis=1)
    return slice(min(len(x) // 2, int(np.searchsorted(energy, 0.75 * energy[-1]))), None)
