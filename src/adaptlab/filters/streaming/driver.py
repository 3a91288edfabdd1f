"""The compiled loop that carries any rule through a block, and watches over it.

It feeds the delay line, follows the reference's level, calls a pass for each stretch in which
that level holds, and checks the errors. It is compiled once for each number type.

A filter that divides by its input's power fits the noise while the reference is faint, with
weights that would burst when it gets loud. So once the reference has become ONSET times louder,
the filter is started again if it had learned nothing, or at the first sample that would burst.
The second test bounds the error whatever the shape of the onset.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import copy, fill, where
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.streaming.level import ONSET, follow, new_level, power_of
from adaptlab.filters.streaming.passes import regressor

# The bits of its mode.
BLIND, FROZEN, FOLLOWS_LEVEL, RESTARTS = 1, 2, 4, 8
# Why the driver stopped short.
PAUSED, RESTART, FAILED = range(3)

BURST = 2.0  # An error this many times the desired signal's peak is worse than a reversed plant's.
RUNAWAY = 1e4  # This many times counts as divergence.
STALE = 1e10  # After such a rise in power, a least-squares state has too few digits left.

_PIECE_SAMPLES = 1024  # Stays in the processor's cache between the loops.
_WORK_BETWEEN_PAUSES = 2**30  # Samples times bytes of state: about 0.1 s, for Ctrl-C's sake.


@lru_cache(maxsize=8)
def blank_work(taps: int, channels: int, outputs: int, dtype: np.dtype[Any], cost: int) -> Record:
    """The driver's record, to be copied. Only `kept` matters from one block to the next."""
    between_pauses = max(1, _WORK_BETWEEN_PAUSES // max(cost, 512))
    piece = max(1, min(_PIECE_SAMPLES, 64 * _PIECE_SAMPLES // channels))
    kept = {
        "recent": np.zeros((taps - 1) * channels, dtype),  # The delay line, newest first.
        "level": new_level(0.0, dtype),
        "peak": 0.0,  # Of the desired signal, or of what the first weights could put out.
        "gain": 0.0,  # Σ |first weights|
        "error_energy": 0.0,  # Since the start.
        "desired_energy": 0.0,
    }
    overlapped = min(taps, max(piece, BLOCK)) & -BLOCK
    return Record(
        {"kept": kept, "size": taps * channels, "channels": channels, "outputs": outputs}
        | {"piece": piece, "between_pauses": between_pauses, "power": 1.0}
        | dict.fromkeys(["blind", "frozen", "follows_level", "restarts"], 0)
        | dict.fromkeys(["last", "lost_weights", "status"], 0)
        # The addresses that the driver will touch next, which a pass may fetch while it computes.
        | dict.fromkeys(["next_reference", "next_output"], 0)
        # Passes may read BLOCK samples before the newest, and a register past the oldest.
        | {"line": np.zeros((BLOCK + piece + taps) * channels + 16, dtype)}
        | {"targets": np.zeros(piece * outputs, dtype)}
        | {"overlaps": np.zeros(BLOCK * overlapped, dtype)}
    )


def _load(work: Any, line: Array, reference: Array) -> bool:
    """Put samples into the line. Return whether all are finite and none raises the peak."""
    channels, kept, count = work.channels, work.kept, len(reference)
    copy(window(line, count, len(kept.recent)), kept.recent)
    if channels == 1:
        for k in range(count):
            line[np.uintp(count - 1 - k)] = reference[k]
    else:
        for k in range(0, count, channels):
            copy(window(line, count - channels - k, channels), window(reference, k, channels))
    gain, limit, outliers = kept.gain**2, kept.peak**2, 0
    for k in range(count):
        outliers += not gain * power_of(reference[k]) <= limit
    return outliers == 0


def conclude(kept: Any, desired: Array, output: Array, error: Array) -> bool:
    """Fill `output`. Return whether no sample raises the peak or bursts."""
    limit, outliers = kept.peak**2 * (1 + 1e-6), 0
    desired_energy = error_energy = 0.0
    for k in range(len(error)):
        output[k] = desired[k] - error[k]
        wanted, missed = power_of(desired[k]), power_of(error[k])
        desired_energy, error_energy = desired_energy + wanted, error_energy + missed
        outliers += not (wanted <= limit) & (missed <= BURST**2 * limit)
    kept.desired_energy += desired_energy
    kept.error_energy += error_energy
    return outliers == 0


def first_fault(work: Any, line: Array, desired: Array, error: Array, trusted: float) -> int:
    """Follow the peak up to the first sample that must stop the driver, and return its index.

    A burst calls for a new start if the reference's power has passed `trusted`.
    """
    kept, outputs = work.kept, work.outputs
    for k in range(len(error)):
        x, peak, missed = regressor(work, line, k // outputs), abs(desired[k]), abs(error[k])
        finite = peak < math.inf
        for c in range(work.channels):
            finite &= abs(x[c]) < math.inf
            peak = max(peak, kept.gain * abs(x[c]))
        kept.peak = max(kept.peak, peak, missed if work.frozen else 0.0)
        if finite and work.restarts and not missed <= BURST * kept.peak:
            loudest = work.power
            for i in range(len(x)):
                loudest = max(loudest, power_of(x[i]))
            if loudest > trusted:
                work.status, work.power = RESTART, loudest
                return int(k // outputs)
        if not (finite and missed <= RUNAWAY * kept.peak and missed < math.inf):
            work.status = FAILED
            return int(k // outputs)
    return int(len(error) // outputs)


def is_false_start(kept: Any) -> Value:
    rise = where(2 * kept.error_energy >= kept.desired_energy, ONSET, STALE)
    return kept.level.power > rise * kept.level.at_start


def _piece(
    rule: Any, work: Any, line: Array, reference: Array, signals: tuple[Array, ...], final: bool
) -> int:
    """Run a piece stretch by stretch, and return how many of its samples are done."""
    channels, outputs, level = work.channels, work.outputs, work.kept.level
    desired, output, error, history = signals
    count, in_range = len(reference) // channels, _load(work, line, reference)
    start, searched, kept_weights = 0, 0, len(history) // count
    while start < count:
        work.power, trusted = level.power if level.power else 1.0, ONSET * level.lowest
        unheard = work.follows_level and level.power == 0
        end = follow(level, reference, channels, searched) if work.follows_level else count
        if unheard:  # What is too faint to have a level must count as silence in the rule too.
            fill(window(line, (count - end) * channels, (end - start) * channels), 0.0)
        if end > start:
            work.last = final and end == count
            first, length = start * outputs, (end - start) * outputs
            wanted, missed = window(desired, first, length), window(error, first, length)
            part = window(line, 0, len(line) - start * channels)
            past = window(history, start * kept_weights, (end - start) * kept_weights)
            call_through(rule, (work, part, wanted, missed, past))
            if not (
                conclude(work.kept, wanted, window(output, first, length), missed) and in_range
            ):
                fault = start + first_fault(work, part, wanted, missed, trusted)
                if fault < end:
                    return int(fault)
        if end < count and work.restarts and is_false_start(work.kept):
            work.status, work.power = RESTART, level.power
            return end
        start, searched = end, end + 1
    return int(count)


@Kernel
def drive(
    rule: Any,
    mode: int,
    work: Any,
    reference: Array,
    desired: Array,
    output: Array,
    error: Array,
    history: Array,
    start: int,
) -> int:
    """Go on from sample `start` of flat arrays, and return the first sample that is not done.

    If that is short of the end, `work.status` says why.
    """
    work.blind, work.frozen = mode & BLIND, mode & FROZEN
    work.follows_level, work.restarts = mode & FOLLOWS_LEVEL, mode & RESTARTS
    channels, outputs, recent = work.channels, work.outputs, work.kept.recent
    total = len(error) // outputs
    stop, kept_weights = min(total, start + work.between_pauses), len(history) // max(total, 1)
    work.status, work.lost_weights = PAUSED, 0
    while start < stop:
        count = min(work.piece, stop - start)
        first, length = start * outputs, count * outputs
        line = window(work.line, BLOCK * channels, count * channels + len(recent))
        signals = (
            window(work.targets, 0, length) if work.blind else window(desired, first, length),
            window(output, first, length),
            window(error, first, length),
            window(history, start * kept_weights, count * kept_weights),
        )
        samples = window(reference, start * channels, count * channels)
        work.next_reference = samples.ctypes.data + samples.nbytes
        work.next_output = signals[1].ctypes.data
        done = _piece(rule, work, line, samples, signals, start + count == total)
        copy(recent, window(line, (count - done) * channels, len(recent)))
        start += done
        if done < count:
            return start
    if work.lost_weights:
        work.status = FAILED
        return int(total - 1)
    return start
