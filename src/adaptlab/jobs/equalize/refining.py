"""Refining an equaliser that runs: learn from its decisions, and try feedback."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.jobs import selection
from adaptlab.jobs.equalize import design, sync
from adaptlab.jobs.equalize.equalizer import Equalizer
from adaptlab.jobs.equalize.receiver import Receiver
from adaptlab.jobs.equalize.tracking import Tracked, best_tracking

MOST_ROUNDS = 4
WORTH_ANOTHER_ROUND = 0.4
"""In decibels."""
PHASE_SMOOTHING = 64
"""Symbols: about the memory of the slower carrier loop."""
NEGLIGIBLE_ERRORS = 1e-5
"""A symbol error rate that feedback is not asked to improve on."""


def error_rates(tracked: Tracked) -> Array:
    """The symbol error rate that each block of the trial lets one expect."""
    return tracked.error_rate(tracked.losses()) + NEGLIGIBLE_ERRORS


def fewest_errors(candidates: Iterable[Tracked]) -> Tracked:
    """The first, unless a later one halves its errors. None is run after a faultless one.

    Feedback nearly always lowers the EVM, but one of its wrong decisions breeds others.
    """

    def needed() -> Iterator[Tracked]:
        for candidate in candidates:
            yield candidate
            if error_rates(candidate).mean() < 2 * NEGLIGIBLE_ERRORS:
                return

    return selection.choose(needed(), error_rates, tolerance=1).winner


def refine(tracked: Tracked, taps: int | None, feedback: int | None) -> Tracked:
    """Take the decisions for training symbols, for as long as that sharpens the constellation.

    They are many, so they support a longer filter than a preamble does, and show the true offset
    and carrier. `feedback` is 0 for a linear equaliser, and None for as many taps as pay.
    """
    for _ in range(MOST_ROUNDS):
        receiver, symbols = _decision_directed(tracked)
        choice = design.shape(receiver, symbols, taps, feedback)
        trial = best_tracking(receiver, design.fit(receiver, symbols, choice.winner), tracked.known)
        gain = selection.gain(trial.losses(), tracked.losses()).db
        if gain > 0 or bool(trial.start.feedback.size) != bool(tracked.start.feedback.size):
            tracked = trial
        if gain < WORTH_ANOTHER_ROUND:
            break
    return tracked


def _decision_directed(tracked: Tracked) -> tuple[Receiver, Array]:
    """A better front end, and the symbols as fixed weights should give them behind it."""
    receiver, start = tracked.receiver, tracked.start
    symbols = tracked.targets[: min(tracked.whole, receiver.trial)]
    aim = symbols - start.fed_back(symbols)
    output = start.forward(start.window(receiver, len(symbols)))
    spin = wander = np.ones(len(symbols))
    if not receiver.alphabet.is_real:
        agreement = output * aim.conj()
        retuned = receiver.retuned(sync.strongest_frequency(agreement, reach=0.01))
        spin = sync.derotation(retuned.carrier - receiver.carrier, np.arange(len(symbols)))
        receiver, output = retuned, output * spin
        # With no carrier loop the phase is steady, and smoothing it would only add noise.
        span = PHASE_SMOOTHING if tracked.speed.phase_step else 2 * len(symbols)
        wander = np.exp(1j * np.angle(scipy.ndimage.uniform_filter1d(agreement * spin, span)))
    return _centred(receiver, start, output - aim * wander), symbols * wander / wander[0]


def _centred(receiver: Receiver, equalizer: Equalizer, error: Array) -> Receiver:
    """The symbols' own mean passed for an offset. The error holds what a constant comes out as."""
    units = np.eye(receiver.samples.shape[1])
    if np.iscomplexobj(receiver.samples):
        units = np.r_[units, 1j * units]
    constants = (
        replace(receiver, samples=np.broadcast_to(unit, receiver.samples.shape), offset=0.0)
        for unit in units
    )
    trace = np.column_stack([equalizer.forward(equalizer.window(c, len(error))) for c in constants])
    shares = np.linalg.lstsq(np.r_[trace.real, trace.imag], np.r_[error.real, error.imag], 0.05)[0]
    return replace(receiver, offset=receiver.offset + shares @ units)
