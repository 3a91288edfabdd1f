"""The one compiled call that does a frame's ordinary work.

It stops short when the supervisor has a decision to make: at a set time, or when something happens.
All of its state is in records, and is whole whenever Python runs. So Ctrl-C can cost a frame's
output or a decision, and nothing more.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import energy, from_parts
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.block.live import RANGE
from adaptlab.filters.streaming.level import ONSET, PAUSE
from adaptlab.jobs.live.engines import ORDER
from adaptlab.jobs.live.guard import new_guard, subtract, trust, update_fit
from adaptlab.jobs.live.history import part, record
from adaptlab.jobs.live.scales import Scales

FAINTEST = 1e-100  # Less power is silence. Squares of powers must fit a float.
SURGE = 0.5  # A tick with more error than this share of the fading sum: five times the mean.


def new_loop(channels: int, microphones: int, scales: Scales, dtype: np.dtype[Any]) -> Record:
    return Record(
        {
            "guards": [new_guard(scales)] * microphones,
            "cleaned": np.zeros((microphones, scales.tick), dtype),
            "first": 0,  # The number of the frame's first sample.
            "powers": np.full(channels + microphones, FAINTEST),  # Of each, when it last began.
            "onset": -np.inf,  # When a channel last did,
            "last_sound": -np.inf,  # and when one last sounded.
            # For the supervisor, which clears them.
            "begun": np.zeros(channels + microphones, int),
            "surged": False,
            # From the supervisor: when to stop, and outside which reductions.
            "due": 0.0,
            "low": 0.0,
            "high": np.inf,
            "poor": 0.0,  # Below this reduction, a surge in the error is a reason to stop too.
            "trusted": False,  # The path is newly known to lie on an echo.
            "found": False,
            "changed": 0.0,  # When an error last proved to be echo,
            "unlearned": 0.0,  # and the share of the echo that was still left then.
            "confirming": 0.0,  # Until this sample a first peak awaits a second search,
            "recovering": 0.0,  # and until this one a lost echo is sought.
        }
    )


@Kernel
def advance(
    loop: Any,
    history: Any,
    path: Any,
    run: tuple[int, int, int],
    suppress: tuple[int, int],
    reference: Array,
    frame: Array,
    limits: tuple[float, float],
    is_new: bool,
) -> bool:
    """Clean `frame` in place, and say if a decision is due. If so, call again after it.

    `limits` are those of the frame's type if it holds integers, and else zeros.
    """
    least, most = limits
    tick, rest, flat = loop.cleaned.shape[1], np.ceil((least + most) / 2), frame.reshape(-1)
    if is_new:
        call_through(run, (path, history, history.end))  # Catches up after an interrupt.
        for n in range(len(flat)):
            flat[n] -= rest
        loop.first = history.end
        record(history, reference, frame)
    for m in range(len(loop.cleaned) if loop.trusted else 0):
        trust(loop.guards[m])
    loop.trusted = False

    while path.now < history.end:
        start, left = path.now, path.left
        count = min(tick - start % tick, history.end - start)
        call_through(run, (path, history, start + count))
        output = frame[start - loop.first : start - loop.first + count]
        for m in range(len(loop.cleaned)):
            estimates = window(path.estimates[m], ORDER + start % tick, count)
            errors = window(path.errors[m], ORDER + start % tick, count)
            subtract(loop.guards[m], estimates, errors, output[:, m], loop.cleaned[m])
        if suppress[0]:
            call_through(suppress, (loop, history, path, output))
        if path.now % tick == 0 and _needs_decision(loop, history, path, left):
            return True

    for n in range(len(flat) if most else 0):
        flat[n] = from_parts(flat[n], min(max(np.rint(flat[n].real + rest), least), most), 0.0)
    return False


def _needs_decision(loop: Any, history: Any, path: Any, left_before: float) -> Any:
    tick, channels, begun, left = loop.cleaned.shape[1], len(path.lags), False, 0.0
    for m in range(len(loop.cleaned)):
        update_fit(loop.guards[m], path.energies[m])
        left += path.energies[m, 2]
        power = energy(part(history.desired[m], path.now - tick, tick)) / tick
        if power > RANGE * loop.powers[channels + m]:  # Its unit must follow.
            loop.powers[channels + m], loop.begun[channels + m], begun = power, 1, True
    for c in range(channels):
        power = energy(part(history.reference[c], path.now + history.skew - tick, tick)) / tick
        if power > ONSET * loop.powers[c]:
            loop.powers[c], loop.begun[c], begun = power, 1, True
            loop.onset = path.now
        if power > PAUSE * loop.powers[c]:
            loop.last_sound = path.now
    reduction = path.heard / path.left if path.left else 1.0
    loop.surged = reduction < loop.poor and left > SURGE * left_before
    return (
        begun
        or path.diverged
        or loop.surged
        or path.now >= loop.due
        or not loop.low <= reduction <= loop.high
    )
