"""What a stream and its driver do, in a form that suits firmware. It is only ever translated.

The guards are the stream's own. What differs is the bookkeeping around them: there is a ring for a
delay line, and a new start is made in place.
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.primitives import dot
from adaptlab.compiled.views import on_stack, window
from adaptlab.exporting.c.library import Intrinsic
from adaptlab.exporting.c.scalars import BOOL, INDEX, Kind, named
from adaptlab.exporting.delay_line import enter, latest, read_only, withdraw
from adaptlab.exporting.look_ahead import BLOCK, forget_overlaps, lone_regressor, look_ahead
from adaptlab.filters.streaming.driver import FAILED, RESTART, conclude, first_fault, is_false_start
from adaptlab.filters.streaming.level import ONSET, follow

RUNNING = 0

#: A known number as if it were not, so that a C function serves this call as well as others.
passed: Any = Intrinsic(
    lambda _, number: named(number.text, BOOL if number.kind == Kind.BOOL else INDEX)
)


def restart(rule: Any, state: Any, work: Any, power: float) -> None:
    """Start again from the first weights, for a reference of this power: 0 if it is unknown."""
    work.power, work.status = power if power else 1.0, RUNNING
    work.start(state, work.power)
    if work.follows_level:
        work.start_level(work.kept.level, power)
        rule.follow_level(state, work.power)
    if work.looks_ahead:
        forget_overlaps(work)
    if work.has_first_weights:
        work.kept.gain = abs(state.weights).sum()
    work.kept.error_energy = work.kept.desired_energy = 0.0


def stretch(
    rule: Any,
    state: Any,
    work: Any,
    reference: Array,
    desired: Array,
    result: Array,
    start: int,
    end: int,
    trusted: float,
    unheard: bool,
    blind: bool,
) -> int:
    """Run the samples from `start` to `end`, or up to the first fault. Return where it stopped."""
    channels, outputs = work.channels, work.outputs
    most = BLOCK if work.looks_ahead else outputs
    wanted = on_stack(work.line, most)
    output = on_stack(work.line, most)
    error = on_stack(work.line, most)
    while start < end and work.status == RUNNING:
        count = BLOCK if work.looks_ahead and end - start >= BLOCK else 1
        for n in range(count):
            enter(work, window(reference, (start + n) * channels, channels), unheard)
            for k in range(outputs):
                wanted[n * outputs + k] = 0.0 if blind else desired[(start + n) * outputs + k]

        if count > 1:
            look_ahead(rule, state, work, wanted, error)
        elif work.frozen:
            work.hold(state, latest(work, 1), wanted, error)
            rule.resume(state)
            if work.looks_ahead:
                forget_overlaps(work)
        else:
            x = lone_regressor(work, rule.normalized) if work.looks_ahead else latest(work, 1)
            rule.update_outputs(state, x, wanted[:outputs], error[:outputs], blind)

        done = count
        calm = conclude(work.kept, wanted, output, window(error, 0, count * outputs))
        if work.has_first_weights or not calm:
            done = first_fault(
                work, latest(work, count), wanted, window(error, 0, count * outputs), trusted
            )
            withdraw(work, count - done)
        for k in range(done * outputs):
            result[start * outputs + k] = output[k] if blind else error[k]
        start += done
    return start


def drive(
    rule: Any,
    state: Any,
    work: Any,
    reference: Array,
    desired: Array,
    result: Array,
    count: int,
    blind: bool,
) -> None:
    """Fill `result` with the errors, or with the outputs if the filter runs blind."""
    start = 0
    if work.follows_level:
        level, searched = work.kept.level, 0
        while start < count and work.status == RUNNING:
            trusted = ONSET * level.lowest
            # What is too faint to have a level must count as silence in the rule too.
            unheard = level.power == 0 and not work.frozen
            end = count
            if not work.frozen:
                end = follow(
                    level, window(reference, 0, count * work.channels), work.channels, searched
                )
            start = stretch(
                rule, state, work, reference, desired, result, start, end, trusted, unheard, blind
            )
            searched = end + 1

            if work.status == RUNNING and end < count:
                work.power = level.power if level.power else 1.0
                rule.follow_level(state, work.power)
                if work.restarts and is_false_start(work.kept):
                    work.status = RESTART
            if work.restarts and work.status == RESTART:
                restart(rule, state, work, work.power)
                searched = start
    else:
        start = stretch(rule, state, work, reference, desired, result, 0, count, 0.0, False, blind)

    # A filter that has diverged puts out nothing.
    for k in range(start * work.outputs, count * work.outputs):
        result[k] = 0.0 if blind else desired[k]


def answer(rule: Any, state: Any, work: Any, frozen: bool, blind: bool) -> None:
    """Run the sample whose output has been given, if there is one. Frozen, it learns nothing."""
    if work.unanswered:
        work.unanswered, work.frozen = 0, frozen
        error = on_stack(work.line, work.outputs)
        drive(
            rule,
            state,
            work,
            read_only(work.reference),
            read_only(work.desired),
            error,
            passed(1),
            blind,
        )
        work.frozen = 0


def give_output(rule: Any, state: Any, work: Any, reference: Array, output: Array) -> None:
    if work.status == FAILED:
        output[:] = 0.0
        return
    work.reference[:], work.unanswered = reference, 1

    enter(work, work.reference, passed(False) if work.follows_level else False)
    x = latest(work, 1)
    rule.expose_weights(state)
    if work.has_loudspeakers:
        for k in range(len(output)):
            output[k] = dot(state.weights[k :: len(output)], x)

    # The desired signal is the error to come, plus what the output does where that is measured.
    if work.has_known_path:
        speakers = len(output)
        for m in range(work.outputs):
            path = rule.path[m]
            earlier = dot(path[speakers:], rule.sent(state)[:-speakers])
            work.desired[m] = dot(path[:speakers], output) + earlier
    else:
        error = on_stack(work.line, work.outputs)
        work.desired[:] = 0.0
        work.rehearse(state, x, work.desired, error)  # This leaves the state as it was.
        work.desired[:] = -error
    if not work.has_loudspeakers:
        output[:] = work.desired
    withdraw(work, passed(1))
