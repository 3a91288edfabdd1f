"""Running an equaliser through the record on its own decisions, with a loop for the carrier."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.filters import LMS, DecisionDirected, DecisionFeedback, Filter, Stream
from adaptlab.jobs import selection
from adaptlab.jobs.common import fill_delay_line
from adaptlab.jobs.equalize.equalizer import Equalizer
from adaptlab.jobs.equalize.receiver import Receiver

STEPS = (0.003, 0.02, 0.08, 0.3)
"""Times the number of weights, for a signal of unit power."""
PHASE_STEPS = (0.0, 0.03, 0.12, 0.3)
TOLERANCE = 0.03
"""Faster steps make cycle slips likelier, so they must gain 0.13 dB."""
BLOCK = 1024
"""Symbols after which the carrier loop is given the newest weights."""
LOCK_UP = 0.15
"""The power of the forward part is over 1, and that of the weakest run of 4-PAM is 0.2."""
FEEDBACK_DAMPING = 4
"""The carrier loop's input is raised by this, so its feedback adapts 16 times slower."""


@dataclass(frozen=True)
class Speed:
    step: float
    phase_step: float


@dataclass(frozen=True, eq=False)
class Tracked:
    receiver: Receiver
    known: Array
    start: Equalizer
    speed: Speed
    symbols: Array
    turns: Array
    """The angle by which the carrier loop turned each symbol."""
    is_locked_up: Array
    """Where feedback has locked up: it repeats its own decisions, whatever the signal says."""
    states: list[Equalizer]
    """The weights after each block."""

    @property
    def filter(self) -> Filter:
        return tracking_filter(self.start, self.speed.step, self.receiver.alphabet.name)

    @cached_property
    def decisions(self) -> Array:
        return self.receiver.alphabet.decide(self.symbols)

    @cached_property
    def targets(self) -> Array:
        """What it adapted towards: the training symbols, and then its decisions."""
        return np.concatenate([self.known, self.decisions[len(self.known) :]])

    @cached_property
    def squared_errors(self) -> Array:
        """Each symbol's squared distance from its target, before it was learned from."""
        squares = abs(self.symbols - self.targets) ** 2
        return np.asarray(np.where(self.is_locked_up, np.maximum(squares, 0.5), squares))

    def error_rate(self, mse: Array) -> Array:
        """The share of wrong decisions that these mean squared distances let one expect."""
        # A wrong decision that is fed back breeds others, which fit as well as right ones do.
        propagation = 1 + self.start.feedback_energy
        return np.minimum(propagation * self.receiver.alphabet.error_rate(mse), 1)

    @property
    def whole(self) -> int:
        """The symbols for which the filter does not reach past the end of the recording."""
        ahead = min(self.start.lookahead, self.receiver.count // 4)
        return min(len(self.symbols), self.receiver.count - ahead)

    def cut(self, count: int) -> "Tracked":
        """Only the first symbols, and the weights from before the rest came."""
        return replace(
            self,
            receiver=replace(self.receiver, count=count),
            known=self.known[:count],
            symbols=self.symbols[:count],
            turns=self.turns[:count],
            is_locked_up=self.is_locked_up[:count],
            states=self.states[: count // BLOCK] or [self.start],
        )

    def losses(self) -> Array:
        """On symbols that come late in the trial, and that every candidate has whole."""
        count = min(len(self.symbols), self.receiver.trial)
        late = self.squared_errors[count // 4 : count - min(count // 4, 64)]
        return selection.block_losses(late**0.5) + 1e-12


def tracking_filter(start: Equalizer, step: float, constellation: str) -> Filter:
    if feedback := len(start.feedback):
        return DecisionFeedback(
            LMS(start.taps, step), feedback=feedback, constellation=constellation
        )
    return DecisionDirected(start.taps, step, constellation=constellation)


def best_tracking(receiver: Receiver, start: Equalizer, known: Array) -> Tracked:
    """The trial symbols, at the slowest steps that keep up with the channel and the carrier."""
    window = start.window(receiver, receiver.trial)

    @cache
    def trial(speed: Speed) -> Tracked:
        return _track(receiver, start, known, speed, window)

    def slowest(speeds: Iterable[Speed]) -> Speed:
        return selection.choose(speeds, lambda speed: trial(speed).losses(), TOLERANCE).winner

    def behind(phase_step: float) -> list[Speed]:
        return [Speed(float(f"{step / start.size:.1g}"), phase_step) for step in STEPS]

    if receiver.alphabet.is_real:
        return trial(slowest(behind(0.0)))
    # One at a time. The first step is chosen behind a fast loop, lest it follow the carrier too.
    # The slowest of all stands by in case that loop diverges.
    step = slowest([*behind(PHASE_STEPS[-2]), behind(0.0)[0]]).step
    phase_step = slowest(Speed(step, each) for each in PHASE_STEPS).phase_step
    if phase_step == PHASE_STEPS[-1]:
        phase_step = slowest(Speed(step, k * phase_step) for k in (1, 2)).phase_step
    return trial(slowest(behind(phase_step)))


def track(receiver: Receiver, start: Equalizer, known: Array, speed: Speed) -> Tracked:
    """All the symbols: on the `known` ones while they last, and then on decisions."""
    return _track(receiver, start, known, speed, start.window(receiver, receiver.count))


def _track(
    receiver: Receiver, start: Equalizer, known: Array, speed: Speed, window: Array
) -> Tracked:
    name, fill = receiver.alphabet.name, start.taps - 1
    count = len(window) - fill
    known = known[:count]
    stream = start.loaded(tracking_filter(start, speed.step, name))
    fill_delay_line(stream, window[:fill])
    # One tap follows the carrier's phase far faster than many can. It turns their input back, and
    # runs ahead of them by the time that a row takes to reach the weights that matter.
    loop = _carrier_loop(start, speed.phase_step, name) if speed.phase_step else None
    lead, done = start.onset, 0
    symbols, turns = np.empty(count, window.dtype), np.zeros(count + lead + 1)
    states, is_locked_up = [start], np.zeros(count, bool)
    for first in range(0, count, BLOCK):
        stop = min(first + BLOCK, count)
        rows = window[fill + first : fill + stop]
        if loop:
            until = min(stop + lead, count)
            if until > done:
                rough = FEEDBACK_DAMPING * states[-1].forward(window[done : until + fill])
                gains = _process(loop, rough[:, None], known[done:until], history=True)
                turns[done + 1 : until + 1] = np.angle(gains.reshape(len(gains), -1)[:, 0])
                turns[until + 1 : until + lead + 1], done = turns[until], until
            rows = rows * np.exp(1j * turns[first + lead : stop + lead, None])
        symbols[first:stop] = _process(stream, rows, known[first:stop])
        states.append(start.updated(stream))
        if len(start.feedback):
            heard = abs(states[-1].forward(window[first : stop + fill])) ** 2
            is_locked_up[first:stop] = scipy.ndimage.uniform_filter1d(heard, 32) < LOCK_UP
    return Tracked(receiver, known, start, speed, symbols, turns[:count], is_locked_up, states[1:])


def _carrier_loop(start: Equalizer, phase_step: float, constellation: str) -> Stream:
    """One tap on the equaliser's forward part, with the same feedback."""
    tap = Equalizer(np.full((1, 1), 1 / FEEDBACK_DAMPING), 0, start.feedback)
    # The forward part holds the echoes that feedback removes, as well as the symbol.
    power = FEEDBACK_DAMPING**2 * (1 + start.feedback_energy)
    return tap.loaded(tracking_filter(tap, phase_step / power, constellation))


def _process(stream: Stream, rows: Array, known: Array, history: bool = False) -> Array:
    """The outputs, or the weights' history, for rows of which the first have known symbols."""
    parts = ((rows[: len(known)], known), (rows[len(known) :], None))
    results = [stream.process(x, symbols, history=history) for x, symbols in parts if len(x)]
    return np.concatenate([r.output if r.history is None else r.history for r in results])
