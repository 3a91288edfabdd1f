"""The program for a `FixedPoint`: its law in integers, which needs no guards since it saturates."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.views import on_stack, window
from adaptlab.exporting import delay_line, words
from adaptlab.exporting.c.arrays import Struct, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import INDEX, word
from adaptlab.exporting.c.unit import Unit
from adaptlab.exporting.delay_line import enter, latest
from adaptlab.exporting.program import Program, Signals
from adaptlab.filters import FixedPoint
from adaptlab.filters.running import Running


def drive(
    law: Any, state: Any, work: Any, reference: Array, desired: Array, error: Array, count: int
) -> None:
    channels, outputs = work.channels, law.microphones
    missed = on_stack(work.line, outputs)
    for n in range(count):
        enter(work, window(reference, n * channels, channels), False)
        x = latest(work, 1)
        law.emit(state, x)
        law.measure(state, window(desired, n * outputs, outputs), missed)
        law.learn(state, x, missed)
        window(error, n * outputs, outputs)[:] = missed
    work.unanswered = 0


def give_output(law: Any, state: Any, work: Any, reference: Array, output: Array) -> None:
    enter(work, reference, False)
    law.emit(state, latest(work, 1))
    output[:], work.unanswered = state.outputs[: len(output)], 1


def take_error(law: Any, state: Any, work: Any, error: Array) -> None:
    if work.unanswered:
        missed = on_stack(work.line, len(error))
        missed[:] = error
        law.learn(state, latest(work, 1), missed)
        work.unanswered = 0


class Fixed(Program):
    single = True
    can_fail = False

    def __init__(self, name: str, filter: FixedPoint, weights: Array | None) -> None:
        self.law, self.scaling = filter.law, filter.scaling
        self._first = None if weights is None else Running(filter, weights, False).state["words"]
        self.signal, self.full_scale, self._filter = filter.signal, filter.full_scale, filter
        self.unit = Unit(words.HANDLERS, in_words=True)
        channels, sample = filter.signal.channels, word(filter.bits)
        self.signals = Signals(sample, channels, self.law.microphones, self.law.loudspeakers)
        bits = self.law.word_bits
        state = Struct.of(name, "state", self.law.start(), lambda key, _: word(bits[key]))
        state.constants = {"first_words": self._first, "has_first_words": weights is not None}
        blank = delay_line.blank(filter.taps, channels, int) | {"unanswered": 0}
        work = Struct.of(name, "work", blank, lambda key, _: sample if key == "line" else INDEX)
        work.constants = {"size": filter.size, "channels": channels}
        super().__init__(name, state, work)

    @property
    def weights(self) -> View:
        view: View = self.state["words"]
        return view

    def as_samples(self, values: Array) -> Array:
        if values.dtype.kind in "iu":
            return values.astype(int)
        top = 2 ** (self._filter.bits - 1)
        return np.asarray(np.rint(values / self._filter.unit).clip(-top, top - 1), int)

    def start(self, body: Body) -> None:
        if self._first is not None:
            body.store_all(self.weights, body.unit.table(self._first, "first_words"))

    def drive(self, body: Body, *arguments: Any, blind: bool) -> None:
        body.call(drive, self.law, *arguments)

    def output(self, body: Body, reference: View, output: View) -> None:
        self._call(body, give_output, reference, output)

    def learn(self, body: Body) -> str:
        self._call(body, take_error, self.signals.given("error", self.signals.outputs))
        return self.status

    def _call(self, body: Body, function: Any, *arguments: Any) -> None:
        body.call(function, self.law, self.state, self.work, *arguments)
