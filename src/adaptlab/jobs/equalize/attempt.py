"""One attempt at the symbols, with one symbol clock: acquire, refine, track and judge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.jobs.equalize import blind, scoring, training
from adaptlab.jobs.equalize.alphabet import Alphabet
from adaptlab.jobs.equalize.causes import Fault
from adaptlab.jobs.equalize.clock import SymbolClock
from adaptlab.jobs.equalize.equalizer import NO_SYMBOLS
from adaptlab.jobs.equalize.impulses import Blanked
from adaptlab.jobs.equalize.options import Options
from adaptlab.jobs.equalize.refining import fewest_errors, refine
from adaptlab.jobs.equalize.scoring import OPENING, SHUT, Match, Score, signal_end
from adaptlab.jobs.equalize.tracking import Tracked, track
from adaptlab.jobs.equalize.verdict import judge


@dataclass(frozen=True, eq=False)
class Attempt:
    scores: list[Score]
    """One for each polarisation."""
    fault: Fault | None
    acquisition: Filter | None
    start: float
    """The symbol period in which the first output's first symbol arrives."""

    @property
    def opens(self) -> bool:
        """Whether every eye is open for the first few stretches, whatever happens later."""
        if self.fault and self.fault.cause == "pattern":
            return False
        return all(np.median(score.expected[:OPENING]) < SHUT for score in self.scores)


def with_training(
    received: Blanked,
    clock: SymbolClock,
    options: Options,
    alphabet: Alphabet,
    sent: Array,
    count: int,
) -> Attempt | None:
    """None if the first `count` symbols of `sent` are not found."""
    samples = clock.resample(received.samples)
    found = [training.find(samples, clock, alphabet, column[:count]) for column in sent.T]
    arrivals = [arrival for arrival in found if arrival]
    if len(arrivals) < len(found):
        return None
    scores, filters = [], []
    for arrival, column in zip(arrivals, sent.T, strict=True):
        acquire = partial(training.acquire, arrival, options.request)
        first = acquire(options.feedbacks[0])
        scores.append(Score(_finished(first, options, acquire), column, Match(-arrival.missed)))
        filters.append(first.start.learned_by)
    return Attempt(scores, judge(scores, options, received.erased), filters[0], arrivals[0].time)


def blindly(
    received: Blanked,
    clock: SymbolClock,
    options: Options,
    alphabet: Alphabet | None,
    sent: Array | None,
) -> Attempt:
    """`sent` only aligns and scores the outputs."""
    firsts = blind.acquire(clock.resample(received.samples), clock, options.request, alphabet)
    outputs = [_finished(first, options) for first in firsts]
    if sent is None:
        scores = [Score(output, NO_SYMBOLS, Match()) for output in outputs]
    else:
        scores = scoring.matched(outputs, sent)
    return Attempt(
        scores,
        judge(scores, options, received.erased),
        firsts[0].start.learned_by,
        firsts[0].receiver.first,
    )


def _finished(
    first: Tracked, options: Options, acquire: Callable[[int | None], Tracked] | None = None
) -> Tracked:
    """All the symbols, from the best equaliser that `first` or `acquire(feedback)` leads to."""

    def candidates() -> Iterator[Tracked]:
        tracked = first
        for feedback in options.feedbacks:
            if acquire and feedback != options.feedbacks[0]:
                # In a deep null, the linear equaliser's decisions are too poor to learn from.
                tracked = fewest_errors([tracked, acquire(feedback)])
            # The weights of a filter that was named are kept, unless feedback must be added.
            if not options.request.names_filter or (feedback and not len(tracked.start.feedback)):
                tracked = refine(tracked, options.request.taps, feedback)
            yield tracked

    best = fewest_errors(candidates())
    speed = replace(best.speed, step=options.tracking_step or best.speed.step)
    final = track(best.receiver, best.start, best.known, speed)
    return final.cut(end) if (end := signal_end(final)) else final
