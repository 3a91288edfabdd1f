"""Acquiring with training symbols: find them and the carrier, and learn from them."""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.filters import DecisionFeedback, Filter
from adaptlab.jobs import selection
from adaptlab.jobs.common import fill_delay_line
from adaptlab.jobs.equalize import design, sync
from adaptlab.jobs.equalize.alphabet import Alphabet
from adaptlab.jobs.equalize.clock import SymbolClock
from adaptlab.jobs.equalize.equalizer import Equalizer
from adaptlab.jobs.equalize.receiver import Receiver
from adaptlab.jobs.equalize.tracking import Tracked, best_tracking
from adaptlab.jobs.request import Request

FEWEST_TRAINING = 8
SEGMENTS = (32, 4)
"""Symbols that are correlated coherently. Long is surer, and short allows a larger offset."""
FOUND = 0.7
"""The most of their power that an equaliser may miss, for the symbols to count as found."""
GRADIENT_UPDATES = 20_000
"""A gradient filter whose step is open goes over the symbols until it has had this many."""


@dataclass(frozen=True, eq=False)
class Arrival:
    receiver: Receiver
    missed: int
    """The training symbols that were sent before the recording began."""
    known: Array
    """The others."""
    time: float
    """The symbol period in which the first of those arrives."""


def find(samples: Array, clock: SymbolClock, alphabet: Alphabet, training: Array) -> Arrival | None:
    for segment in SEGMENTS:
        time = sync.find_training(samples, training, clock.phases, segment)
        row = round(time * clock.phases) // clock.phases
        missed = max(0, -row)
        known = training[missed : clock.count - row]
        if len(known) < FEWEST_TRAINING:
            continue
        receiver = Receiver.starting_at(row + missed, samples, clock, alphabet)
        if np.iscomplexobj(samples):
            receiver = _tuned(receiver, known, reach=min(1.5 / segment, 0.25))
        if design.linear(receiver, known, None).losses.mean() < FOUND * power(known):
            return Arrival(receiver, missed, known, time + missed)
    return None


def _tuned(receiver: Receiver, known: Array, reach: float) -> Receiver:
    """The training symbols give the carrier roughly, and all the trial's symbols finely."""
    # Real symbols too are taken as complex here, since their phase is what is wanted.
    order, as_complex = receiver.alphabet.symmetry, replace(receiver, alphabet=Alphabet("qpsk"))
    line = sync.strongest_line(as_complex.rows(0, len(known)) * known.conj()[:, None], reach)
    candidates = [as_complex, replace(as_complex, carrier=line)] if line else [as_complex]
    shapes = {each: design.linear(each, known, None) for each in candidates}
    rough = selection.choose(candidates, lambda each: shapes[each].losses).winner
    equalizer = design.fit(rough, known, shapes[rough].winner)
    output = equalizer.forward(equalizer.window(rough, rough.trial))
    residue = sync.strongest_line(output**order, order / min(len(known), rough.trial))
    return replace(rough.retuned((residue or 0) / order), alphabet=receiver.alphabet)


def acquire(arrival: Arrival, request: Request, feedback: int | None) -> Tracked:
    """The trial symbols, from weights that the requested filter learns on the training."""
    receiver, known = arrival.receiver, arrival.known
    shape = design.shape(receiver, known, request.taps, feedback).winner
    return best_tracking(receiver, _learn(request, receiver, known, shape), known)


def _learn(request: Request, receiver: Receiver, known: Array, shape: design.Shape) -> Equalizer:
    candidates = request.candidates("rls", shape.taps, receiver.channels, len(known))
    is_gradient = "step" in candidates[0].parameters() and len(candidates) > 1
    if shape.feedback:
        name = receiver.alphabet.name
        candidates = [
            DecisionFeedback(c, feedback=shape.feedback, constellation=name) for c in candidates
        ]
    passes = int(np.clip(GRADIENT_UPDATES // len(known), 1, 50)) if is_gradient else 1
    blank = Equalizer(
        np.zeros((shape.taps, receiver.channels)), shape.lookahead, np.zeros(shape.feedback)
    )
    window = blank.window(receiver, len(known))
    learned: dict[Filter, Equalizer] = {}

    def losses(filter: Filter) -> Array:
        stream = blank.loaded(filter)
        for _ in range(passes):
            fill_delay_line(stream, window[: shape.taps - 1])
            error = stream.process(window[shape.taps - 1 :], known).error
        learned[filter] = blank.updated(stream)
        return selection.block_losses(error[len(error) // 2 :])

    return learned[selection.choose(candidates, losses).winner]
