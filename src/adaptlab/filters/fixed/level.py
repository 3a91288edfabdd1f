"""The default regularization of NLMS in integers. It follows the level as a stream does."""

import math
from typing import TYPE_CHECKING, Any

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import copy, fill
from adaptlab.compiled.words import saturate
from adaptlab.filters.base import State
from adaptlab.filters.fixed.laws import WIDEST, WordLaw, WordLMS, mantissa
from adaptlab.filters.streaming import driver, level

if TYPE_CHECKING:
    from adaptlab.filters.fixed.filter import FixedPoint

ONSET, TOLERANCE, BURST = int(level.ONSET), int(level.TOLERANCE), int(driver.BURST)
PAUSE, WINDOW_SHIFT = round(1 / level.PAUSE), round(math.log2(level.WINDOW))
POWER_BITS, LONGEST = 36, 2**19  # With these, no product here overflows.
NO_PAUSE = 2**POWER_BITS // PAUSE + 1  # A power that is no pause at any level.
LARGEST = 2 ** (WIDEST - 1)


class FollowingLevel(WordLaw):
    """A normalised law, with the guards that a stream gives it in floating point."""

    def __init__(self, fixed: "FixedPoint", law: WordLMS) -> None:
        super().__init__(fixed)
        self.law, self.channels = law, fixed.signal.channels
        self.microphones, self.loudspeakers = law.microphones, law.loudspeakers
        self.top = 2 ** (self.bits - 1) - 1
        sum_bits = 2 * (self.bits - 1) + (self.channels - 1).bit_length()
        self.up, self.down = max(POWER_BITS - sum_bits, 0), max(sum_bits - POWER_BITS, 0)
        unit_power = math.ldexp(fixed.unit**2, sum_bits - POWER_BITS) / self.channels
        self.share, shift = mantissa(law.regularization_per_power * unit_power)
        self.share_up, self.share_down = max(-shift, 0), min(max(shift, 0), WIDEST)

    def start(self) -> dict[str, Any]:
        return self.law.start() | dict.fromkeys(self._own_bits, 0)

    @property
    def _own_bits(self) -> dict[str, int]:
        return {
            "power": 38,  # The level in use.
            "total": 58,  # With `count`, the mean since the last onset.
            "count": 22,
            "recent": 44,  # The short average, times its window.
            "at_start": 38,
            "lowest": 38,  # Since the start. A dip by the factor ONSET makes it zero.
            "peak": self.bits + 1,  # Of the desired signal.
            "unlearned": WIDEST + 1,  # Twice the error's energy, less the desired signal's.
        }

    @property
    def word_bits(self) -> dict[str, int]:
        return self.law.word_bits | self._own_bits

    def emit(self, state: State, x: Array) -> None:
        self.law.emit(state, x)

    def measure(self, state: State, desired: Array, error: Array) -> None:
        self.law.measure(state, desired, error)

    def learn(self, state: State, x: Array, error: Array) -> None:
        changed = self.follow(state, x)
        is_false_start = changed and state.power > ONSET * state.at_start and state.unlearned >= 0
        bursts = self.bursts(state, x, error)
        if is_false_start:
            self.restart(state, x, error, state.power)
        elif bursts and self.loudest(state, x) > ONSET * state.lowest:
            self.restart(state, x, error, self.loudest(state, x))
        else:
            self.law.adapt(state, x, error, self.regularization(state))

    def regularization(self, state: State) -> Value:
        return max(((state.power * self.share) << self.share_up) >> self.share_down, 1)

    def square(self, word: Value) -> Value:
        return ((word * word) << self.up) >> self.down

    def follow(self, state: State, x: Array) -> bool:
        """Take in the newest sample. Return whether it changes the level."""
        latest = 0
        for c in range(self.channels):
            latest += self.square(x[c])
        if state.total == 0 and latest == 0:
            return False
        state.recent += latest - (state.recent >> WINDOW_SHIFT)
        recent = state.recent >> WINDOW_SHIFT
        if state.total == 0:
            state.total, state.count = latest, 1
        elif recent * state.count > ONSET * state.total:
            state.total, state.count = recent, 1
        elif PAUSE * min(recent, NO_PAUSE) * state.count > state.total:
            state.total, state.count = state.total + latest, state.count + 1
            if state.count > LONGEST:
                state.total, state.count = (state.total + 1) >> 1, state.count >> 1
        expected = state.power * state.count
        if state.total <= TOLERANCE * expected and TOLERANCE * state.total >= expected:
            if ONSET * recent < state.power:
                state.lowest = 0
            return False
        state.power = max(state.total // state.count, 1)
        state.lowest = min(state.lowest, state.power)
        return True

    def bursts(self, state: State, x: Array, error: Array) -> bool:
        """Take in the errors. Return whether one is worse than a reversed plant's."""
        bursts = False
        for m in range(self.microphones):
            heard = self.law.heard(state, m)
            desired, missed = saturate(error[m] + heard, self.bits), abs(error[m])
            state.peak = max(state.peak, abs(desired))
            change = 2 * self.square(missed) - self.square(desired)
            state.unlearned = min(max(state.unlearned + change, -LARGEST), LARGEST)
            if abs(heard) >= self.top:  # Saturation may hide a burst.
                missed = abs(desired - self.law.unsaturated(state, x, m))
            bursts = bursts or missed > BURST * state.peak
        return bursts

    def loudest(self, state: State, x: Array) -> Value:
        largest = 0
        for k in range(len(x)):
            largest = max(largest, abs(x[k]))
        return max(state.power, self.square(largest) * self.channels)

    def restart(self, state: State, x: Array, error: Array, power: Value) -> None:
        if state.has_first_words:
            copy(state.words, state.first_words)
        else:
            fill(state.words, 0)
        state.power = state.at_start = state.lowest = state.total = power
        state.count, state.recent, state.unlearned = 1, power << WINDOW_SHIFT, 0
        self.follow(state, x)
        self.law.repeat(state, x, error, self.regularization(state))

    def explain(self) -> str:
        return (
            f"{self.law.explain()} The regularization follows the reference's level, and the "
            "filter starts again if it has only fitted the noise of a faint reference."
        )
