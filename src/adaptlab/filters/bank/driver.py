"""The compiled loop that carries a rule through many signals, one in each lane.

It applies a stream's guards to each lane by itself. When some lanes must start again,
the sample is run once more, and the others then get back what they had.
"""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.across import scalars
from adaptlab.compiled.columns import load_lanes, store_lanes
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere, copy, where
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import window
from adaptlab.filters.streaming.driver import BURST, RUNAWAY, is_false_start
from adaptlab.filters.streaming.level import ONSET, follow, new_level, power_of

PIECE = 32  # Samples that one group of lanes takes before the next has its turn.


def new_guards(power: float, dtype: np.dtype[Any]) -> dict[str, Any]:
    """What a lane's guards forget at a new start. `gain` is (Σ |first weights|)²."""
    sums = dict.fromkeys(["gain", "error_energy", "desired_energy"], 0.0)
    return {"level": new_level(power, dtype)} | sums


def new_work(line: Array, state_cells: int, guard_cells: int) -> LanesRecord:
    """Room that the groups use in turn."""
    return LanesRecord(
        {"line": line, "desired": line[:1], "error": line[:1], "peak": 0.0}
        | {"restart": np.zeros(1), "power": np.zeros(1), "is_fresh": 0, "exposes": 0}
        | {"spare_state": np.zeros(state_cells), "spare_guards": np.zeros(guard_cells)},
        WIDTH,
    )


def _attempt(rule: Any, settings: Any, state: Any, guards: Any, work: Any, x: Array) -> Value:
    """Run a sample, and return the power at which each lane must start again, or 0 if it need not.

    A lane that has failed gets infinity.
    """
    level, newest, restart = guards.level, window(x, 0, settings.channels), 0.0 * guards.gain
    if settings.follows_level:
        power, lowest = level.power, level.lowest
        changed = follow(level, newest, settings.channels, 0) == 0
        if changed and settings.restarts:
            moved = (level.power != power) | (level.lowest != lowest)
            restart = where(moved & is_false_start(guards), level.power, 0.0)
        if anywhere(level.power == 0):
            for c in range(len(newest)):
                newest[c] = where(level.power == 0, 0.0, newest[c])
        if changed or work.is_fresh:
            work.power[0] = where(level.power > 0, level.power, 1.0)
            call_through(rule[1], (state, work.power))
    call_through(rule[0], (state, x, work.desired, work.error, work.exposes != 0))

    wanted, missed = power_of(work.desired[0]), power_of(work.error[0])
    guards.desired_energy += wanted
    guards.error_energy += missed
    peak, total = max(wanted, missed) if settings.frozen else wanted, wanted
    for c in range(len(newest)):
        peak, total = max(peak, guards.gain * power_of(newest[c])), total + power_of(newest[c])
    work.peak = where(restart > 0, work.peak, max(work.peak, peak))
    if not anywhere(~((missed <= BURST**2 * work.peak) & (total < math.inf))):
        return restart

    loudest = where(level.power > 0, level.power, 1.0)
    for k in range(len(x)):
        loudest = max(loudest, power_of(x[k]))
    bursts = ~(missed <= BURST**2 * work.peak) & (loudest > ONSET * level.lowest)
    goes_on = where((missed <= RUNAWAY**2 * work.peak) & (missed < math.inf), 0.0, math.inf)
    outcome = where(bursts & (settings.restarts != 0), loudest, goes_on)
    return where(total < math.inf, where(restart > 0, restart, outcome), math.inf)


def _start_again(record: Any, start: Any, group: int, powers: Array) -> None:
    """Give each lane whose power is not 0 the first values for that power."""
    cells, own = scalars(record.cells), min(group, len(start.values) - 1)
    for lane in range(WIDTH):
        if powers[lane]:
            for k in range(lane, len(cells), WIDTH):
                value, exponent = start.values[own, k], start.exponents[own, k]
                cells[k] = value * powers[lane] ** exponent if exponent else value


def _keep_where(chosen: Value, cells: Array, otherwise: Array) -> None:
    for k in range(len(cells)):
        cells[k] = where(chosen, cells[k], otherwise[k])


def _sample(
    rule: Any, settings: Any, group: int, state: Any, guards: Any, work: Any, x: Array
) -> bool:
    """Return whether every lane got through. If not, `work.restart` says which did not."""
    work.restart[0], redone = 0.0, False
    while True:
        chosen, desired, error = work.restart[0] > 0, work.desired[0], work.error[0]
        restart = _attempt(rule, settings, state, guards, work, x)
        if redone:
            _keep_where(chosen, state.cells, work.spare_state)
            _keep_where(chosen, guards.cells, work.spare_guards)
            work.desired[0] = where(chosen, work.desired[0], desired)
            work.error[0] = where(chosen, work.error[0], error)
            restart = where(chosen, restart, 0.0)
        work.restart[0], work.is_fresh = restart, 0
        if not anywhere(restart > 0):
            return True
        if anywhere(restart == math.inf):
            return False
        copy(work.spare_state, state.cells)
        copy(work.spare_guards, guards.cells)
        _start_again(state, settings.state, group, scalars(work.restart))
        _start_again(guards, settings.guards, group, scalars(work.restart))
        work.is_fresh, redone = 1, True


def _store_weights(target: Array, start: int, stride: int, weights: Array, work: Any) -> bool:
    for k in range(len(weights)):
        store_lanes(target, start + k * stride, weights[k])
        finite = abs(weights[k].real) + abs(weights[k].imag) < math.inf
        work.restart[0] = where(finite, work.restart[0], math.inf)
    return not anywhere(work.restart[0] > 0)


@Kernel
def drive(
    rule: Any,
    settings: Any,
    records: tuple[Any, ...],
    reference: Array,
    desired: Array,
    output: Array,
    error: Array,
    weights: Array,
    start: int,
    stop: int,
) -> int:
    """Run rows `start` to `stop` of flat arrays. Return `stop`, or the row at which a lane failed.

    In that case `settings.first` is the first signal of its group. `weights` has room for those
    after each row, or for the last only.
    """
    states, all_guards, memories, work = records[0], records[1], records[2], records[3][0]
    signals, channels, count = settings.signals, settings.channels, len(states.weights)
    has_history = len(weights) > count * signals
    for begin in range(start, stop, PIECE):
        end = min(begin + PIECE, stop)
        for group in range(-(-signals // WIDTH)):
            first = min(group * WIDTH, signals - WIDTH)  # The last group overlaps the one before.
            state, guards, memory = states[group], all_guards[group], memories[group]
            size, work.peak, work.is_fresh = len(memory.recent) + channels, memory.peak, 1
            copy(window(work.line, (end - begin) * channels, len(memory.recent)), memory.recent)
            for n in range(begin, end):
                x = window(work.line, (end - 1 - n) * channels, size)
                for c in range(channels):
                    x[c] = load_lanes(reference, (n * channels + c) * signals + first)
                if not settings.blind:
                    work.desired[0] = load_lanes(desired, n * signals + first)
                work.exposes = has_history or n == stop - 1
                ok = _sample(rule, settings, group, state, guards, work, x)
                if ok and work.exposes:
                    place = n * has_history * count * signals + first
                    ok = _store_weights(weights, place, signals, state.weights, work)
                if not ok:
                    settings.first = first
                    return n
                store_lanes(output, n * signals + first, work.desired[0] - work.error[0])
                store_lanes(error, n * signals + first, work.error[0])
            copy(memory.recent, work.line)
            memory.peak = work.peak
    return stop
