"""Subtracting an estimate of the echo only while that does no harm.

There are two checks. The slow one fades the estimate in and out by its fit: the share of it that
has been found in the whitened signal. The quick one is a cumulative sum of the energy that
subtracting adds. When that passes a small allowance, the signal goes through untouched until the
sum is back at zero.
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.primitives import abs2
from adaptlab.jobs.live.history import TINY
from adaptlab.jobs.live.scales import Scales

FIT_SECONDS = 0.4  # Within much less, an unrelated voice can seem to match the estimate.
# Subtracting pays once more than half of the estimate is in the signal. The gain rises around that.
LEAST_FIT, FULL_FIT = 0.4, 0.6
# Until an echo is known to be there, the fit bears a handicap of this many ticks of failure. A
# filter that helps works it off, so that a weak tone, which no search finds, is removed too.
HANDICAP = 0.6
LOUDER = 1.1  # The output may have this much more power than the input for any length of time,
ALLOWANCE_SECONDS = 0.012  # and this much of its own besides: two voices may cancel for a period.
LATELY_SECONDS = 0.03  # The memory of the output's power: a few periods of a voice.
# A sample 30 dB below what would be left of it may be a zero crossing, or a microphone just muted.
# It is taken for a mute if the output would jump to four deviations, or if such samples run on.
DEEP, JUMP, RUN_SECONDS = 1000.0, 16.0, 0.0003
REPORT_SECONDS = 0.1  # The memory of `before` and `after`.


def new_guard(scales: Scales) -> dict[str, Any]:
    second = scales.second
    return dict.fromkeys(
        ("cross", "estimated", "loudest", "power", "excess", "before", "after"), TINY
    ) | {
        "handicap": HANDICAP,
        "most_handicap": HANDICAP,
        "bypassed": 0,
        "faint": 0,
        "fit_memory": scales.memory(FIT_SECONDS),
        "lately": 1 - 1 / (LATELY_SECONDS * second),
        "report_memory": 1 - 1 / (REPORT_SECONDS * second),
        "allowance": ALLOWANCE_SECONDS * second,
        "run": RUN_SECONDS * second,
    }


def trust(guard: Any) -> None:
    """Start afresh with a filter that is known to lie on an echo."""
    guard.cross = guard.estimated = HANDICAP
    guard.handicap = guard.most_handicap = 0


def update_fit(guard: Any, energies: Array) -> None:
    """Loud ticks count the most, but no one burst can outweigh the past."""
    heard, estimated, left = energies[0], energies[1], energies[2]
    if heard:
        loudest = max(heard + estimated, guard.fit_memory**2 * guard.loudest)
        weight, kept = 1 / loudest, guard.fit_memory * min(max(guard.loudest / loudest, 0.3), 1.0)
        guard.cross = kept * guard.cross + weight * (heard + estimated - left) / 2
        guard.estimated, guard.loudest = kept * guard.estimated + weight * estimated + TINY, loudest
        saved = weight * (heard - left)
        guard.handicap = min(max(guard.handicap - saved, 0.0), guard.most_handicap)


@outlined
def subtract(guard: Any, estimates: Array, errors: Array, output: Array, cleaned: Array) -> None:
    """Take from `output` what is safe of the estimates. `cleaned` gets that, less its offset."""
    fit = guard.cross / (guard.estimated + guard.handicap)
    gain = min(max((fit - LEAST_FIT) / (FULL_FIT - LEAST_FIT), 0.0), 1.0)
    for n in range(len(output)):
        desired, removed = estimates[n] + errors[n], gain * estimates[n]
        heard = abs2(desired) if output[n] != 0 else 0.0  # Exact silence has no offset.
        left = abs2(desired - removed)
        if _is_harmful(guard, heard, left):
            removed, left = 0 * removed, heard
        output[n], cleaned[n] = output[n] - removed, desired - removed
        guard.power = guard.lately * guard.power + (1 - guard.lately) * left + TINY
        guard.before = guard.report_memory * guard.before + heard + TINY
        guard.after = guard.report_memory * guard.after + left + TINY


def _is_harmful(guard: Any, heard: float, left: float) -> Any:
    """Take in a sample's power before and after subtracting."""
    excess, allowed = max(guard.excess + left - LOUDER * heard, 0.0), guard.allowance * guard.power
    guard.faint = guard.faint + 1 if DEEP * heard < guard.power else 0
    muted = left > DEEP * heard and (left > JUMP * guard.power or guard.faint > guard.run)
    guard.bypassed = muted or excess > allowed or (guard.bypassed != 0 and excess > 0)
    guard.excess = min(excess, allowed)
    return guard.bypassed
