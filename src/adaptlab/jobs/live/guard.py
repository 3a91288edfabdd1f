"""Subtracting an estimate of the echo only while that does no harm."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2
from adaptlab.compiled.records import Record

FIT_SECONDS = 0.4  # Within much less, an unrelated voice can seem to match the estimate.
RECORD_SECONDS = 0.01  # The fit starts from this long a record: of failure, until an echo is found.
# Subtracting pays once more than half of the estimate is in the signal. The gain rises around that.
LEAST_FIT, FULL_FIT = 0.4, 0.6
LOUDER = 1.1  # The output may have this much more power than the input for any length of time,
ALLOWANCE_SECONDS = 0.012  # and beyond that, as much energy as it lately had in this time.
LATELY_SECONDS = 0.03  # A few periods of a voice.
# A sample 30 dB below what would be left of it may be a zero crossing, or a microphone just muted.
# It is taken for a mute if the output would jump to four deviations, or if such samples run on.
DEEP, JUMP, RUN_SECONDS = 1000.0, 16.0, 0.0003
TINY = 1e-300  # Keeps fading sums clear of subnormal numbers, which are slow.


class Guard:
    """Two checks, made at every sample, between the filter and the output.

    The slow one fades the estimate in and out by its fit: the share of it that has been found in
    the signal. The quick one is a cumulative sum of the energy that subtracting adds. When that
    passes a small allowance, the signal goes through untouched until the sum is back at zero.
    """

    def __init__(self, second: int, dtype: np.dtype[Any]) -> None:
        self._record = RECORD_SECONDS * second
        sums = dict.fromkeys(
            ("cross", "estimated", "power", "loudness", "excess", "before", "after"), 0.0
        )
        constants = {
            "fit_memory": 1 - 1 / (FIT_SECONDS * second),
            "power_memory": 1 - 1 / (LATELY_SECONDS * second),
            "run": RUN_SECONDS * second,
            "allowance": ALLOWANCE_SECONDS * second,
            "unproven": self._record,
        }
        self._state = Record(sums | constants | {"bypassed": 0, "faint": 0})
        nothing = np.empty(0, dtype)
        self._subtract = _subtract.specialised(self._state, nothing, nothing, nothing, nothing)

    @property
    def reduction(self) -> float:
        """The power that has lately come in, over the power that has gone out."""
        return float((self._state["before"] + TINY) / (self._state["after"] + TINY))

    def trust(self) -> None:
        """Start afresh with a filter that is known to lie on an echo."""
        self._state["cross"] = self._state["estimated"] = self._record
        self._state["unproven"] = 0

    def subtract(self, desired: Array, error: Array, output: Array, cleaned: Array) -> None:
        """Take from `output` what is safe of the estimate, which is `desired - error`.

        `cleaned` gets the same result for `desired`, which is `output` without its offset.
        """
        self._subtract(self._state, desired, error, output, cleaned)


@Kernel
def _subtract(guard: Any, desired: Array, error: Array, output: Array, cleaned: Array) -> None:
    cross, estimated, excess = guard.cross, guard.estimated, guard.excess
    power, loudness, bypassed, faint = guard.power, guard.loudness, guard.bypassed, guard.faint
    fit_memory, power_memory = guard.fit_memory, guard.power_memory
    before, after = guard.before, guard.after
    for n in range(len(desired)):
        estimate = desired[n] - error[n]
        heard = abs2(desired[n]) if output[n] != 0 else 0.0  # Exact silence has no offset.
        fit = cross / (estimated + guard.unproven + TINY)
        removed = min(max((fit - LEAST_FIT) * (1 / (FULL_FIT - LEAST_FIT)), 0.0), 1.0) * estimate
        left, allowed = abs2(desired[n] - removed), guard.allowance * power
        excess = max(excess + left - LOUDER * heard, 0.0)
        faint = faint + 1 if DEEP * heard < power else 0
        muted = left > DEEP * heard and (left > JUMP * power or faint > guard.run)
        bypassed = excess > allowed or (bypassed and excess > 0) or muted
        if bypassed:
            excess, left, removed = min(excess, allowed), heard, 0 * removed
        output[n], cleaned[n] = output[n] - removed, desired[n] - removed
        before, after = fit_memory * before + heard + TINY, fit_memory * after + left + TINY
        power = power_memory * power + (1 - power_memory) * left + TINY
        # Every moment has the same say in the fit, so that one burst cannot spoil it for long.
        loudness = power_memory * loudness + (1 - power_memory) * (heard + abs2(estimate)) + TINY
        say = 1 / loudness
        cross = fit_memory * cross + say * (desired[n] * estimate.conjugate()).real + TINY
        estimated = fit_memory * estimated + say * abs2(estimate) + TINY
    guard.cross, guard.estimated, guard.excess = cross, estimated, excess
    guard.power, guard.loudness, guard.bypassed, guard.faint = power, loudness, bypassed, faint
    guard.before, guard.after = before, after
