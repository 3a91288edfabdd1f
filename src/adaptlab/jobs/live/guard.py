"""Subtracting an estimate of the echo only while that does no harm."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2
from adaptlab.compiled.records import Record

FIT_SECONDS = 0.4  # Within much less, an unrelated voice can seem to match the estimate.
# Subtracting pays once more than half of the estimate is in the signal. The gain rises around that.
LEAST_FIT, FULL_FIT = 0.4, 0.6
# Until an echo is known to be there, the fit bears a handicap of this long a record of failure. A
# filter that helps works it off, so that a weak tone, which no search finds, is removed too.
HANDICAP_SECONDS = 0.01
PAUSE, USUAL_SECONDS = 1e-3, 30.0  # A pause is this far below the mean power of this long.
LOUDER = 1.1  # The output may have this much more power than the input for any length of time,
ALLOWANCE_SECONDS = 0.012  # and this much of its own besides: two voices may cancel for a period.
LATELY_SECONDS = 0.03  # The memory of the output's power: a few periods of a voice.
# A sample 30 dB below what would be left of it may be a zero crossing, or a microphone just muted.
# It is taken for a mute if the output would jump to four deviations, or if such samples run on.
DEEP, JUMP, RUN_SECONDS = 1000.0, 16.0, 0.0003
REPORT_SECONDS = 0.1  # The memory of `reduction`.
TINY = 1e-300  # Keeps fading sums clear of subnormal numbers, which are slow.


class Guard:
    """Two checks, made at every sample, between the filter and the output.

    The slow one fades the estimate in and out by its fit: the share of it that has been found in
    the signal. The quick one is a cumulative sum of the energy that subtracting adds. When that
    passes a small allowance, the signal goes through untouched until the sum is back at zero.
    """

    def __init__(self, second: int, dtype: np.dtype[Any]) -> None:
        self._record = HANDICAP_SECONDS * second
        sums = "cross", "estimated", "loudness", "usual", "power", "excess", "before", "after"
        self._state = Record(
            dict.fromkeys(sums, TINY)
            | dict.fromkeys(("handicap", "most_handicap"), self._record)
            | {
                "bypassed": 0,
                "faint": 0,
                "fit_memory": 1 - 1 / (FIT_SECONDS * second),
                "usual_memory": 1 - 1 / (USUAL_SECONDS * second),
                "lately": 1 - 1 / (LATELY_SECONDS * second),
                "report_memory": 1 - 1 / (REPORT_SECONDS * second),
                "allowance": ALLOWANCE_SECONDS * second,
                "run": RUN_SECONDS * second,
            }
        )
        nothing = np.empty(0, dtype)
        self._subtract = _subtract.specialised(self._state, nothing, nothing, nothing, nothing)

    @property
    def reduction(self) -> float:
        """The power that has lately come in, over the power that has gone out."""
        return float(self._state["before"] / self._state["after"])

    def trust(self) -> None:
        """Start afresh with a filter that is known to lie on an echo."""
        self._state["cross"] = self._state["estimated"] = self._record
        self._state["handicap"] = self._state["most_handicap"] = 0
        self._state["loudness"] = self._state["power"]

    def subtract(self, desired: Array, error: Array, output: Array, cleaned: Array) -> None:
        """Take from `output` what is safe of the estimate, which is `desired - error`.

        `cleaned` gets the same result for `desired`, which is `output` without its offset.
        """
        self._subtract(self._state, desired, error, output, cleaned)


@Kernel
def _subtract(guard: Any, desired: Array, error: Array, output: Array, cleaned: Array) -> None:
    for n in range(len(desired)):
        estimate = desired[n] - error[n]
        heard = abs2(desired[n]) if output[n] != 0 else 0.0  # Exact silence has no offset.
        removed = _gain(guard) * estimate
        left = abs2(desired[n] - removed)
        if _is_harmful(guard, heard, left):
            removed, left = 0 * removed, heard
        output[n], cleaned[n] = output[n] - removed, desired[n] - removed
        guard.power = guard.lately * guard.power + (1 - guard.lately) * left + TINY
        guard.before = guard.report_memory * guard.before + heard + TINY
        guard.after = guard.report_memory * guard.after + left + TINY
        if heard:
            _update_fit(guard, heard, abs2(estimate), (desired[n] * estimate.conjugate()).real)


def _gain(guard: Any) -> Any:
    fit = guard.cross / (guard.estimated + guard.handicap)
    return min(max((fit - LEAST_FIT) * (1 / (FULL_FIT - LEAST_FIT)), 0.0), 1.0)


def _update_fit(guard: Any, heard: float, estimated: float, cross: float) -> None:
    """Every moment but a pause has the same say, so that one burst cannot spoil the fit."""
    guard.loudness = guard.lately * guard.loudness + (1 - guard.lately) * (heard + estimated) + TINY
    guard.usual = guard.usual_memory * guard.usual + (1 - guard.usual_memory) * heard + TINY
    say = 1 / (guard.loudness + PAUSE * guard.usual)
    guard.cross = guard.fit_memory * guard.cross + say * cross + TINY
    guard.estimated = guard.fit_memory * guard.estimated + say * estimated + TINY
    saved = say * (2 * cross - estimated)
    guard.handicap = min(max(guard.handicap - saved, 0.0), guard.most_handicap)


def _is_harmful(guard: Any, heard: float, left: float) -> Any:
    """Take in a sample's power before and after subtracting."""
    excess, allowed = max(guard.excess + left - LOUDER * heard, 0.0), guard.allowance * guard.power
    guard.faint = guard.faint + 1 if DEEP * heard < guard.power else 0
    muted = left > DEEP * heard and (left > JUMP * guard.power or guard.faint > guard.run)
    guard.bypassed = muted or excess > allowed or (guard.bypassed != 0 and excess > 0)
    guard.excess = min(excess, allowed)
    return guard.bypassed
