"""What every exported filter has: one struct for its memory, and the same few functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adaptlab.checks import Array
from adaptlab.exporting import bulk_delay
from adaptlab.exporting.c.arrays import Member, Record, Struct, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.library import Intrinsic
from adaptlab.exporting.c.scalars import INDEX, Type, named, spelled
from adaptlab.exporting.c.unit import Unit
from adaptlab.filters.base import Signal

COUNT = named("count", INDEX)


@dataclass(frozen=True)
class Signals:
    """The type of a sample, and how many numbers each signal has at one instant."""

    type: Type
    channels: int
    outputs: int
    emitted: int  # What `output` gives. For filtered-x that is one for each loudspeaker.

    def taken(self, name: str, length: int = 0) -> View:
        """An array of the caller's to be filled. It may be the same memory as one that is given."""
        return View.over(name, self.type, [length], "signals")

    def given(self, name: str, length: int = 0) -> View:
        return replace(self.taken(name, length), read_only=name)


class Program:
    """A subclass writes the body of each function, and returns the C for its result, if any."""

    unit: Unit
    signals: Signals
    single: bool  # Whether its floating-point arithmetic is in single precision.
    scaling: str  # For the header: what the numbers mean, and what keeps them in range.
    signal: Signal
    full_scale = 2.0**40  # Made-up signals stay well within this.
    runs_blind = False
    checks_indices = False
    can_fail = True
    delay = 0

    def __init__(self, name: str, state: Struct, work: Struct) -> None:
        members = {"state": Member("state", state, ()), "work": Member("work", work, ())}
        self.name, self.struct = name, Struct(f"{name}_t", members)
        self.memory = Record("filter", self.struct, "filter")
        self.state: Record = self.memory["state"]
        self.work: Record = self.memory["work"]

    def delay_by(self, samples: int) -> None:
        """Hold back the reference, or if negative, the desired signal."""
        signals, self.delay = self.signals, samples
        columns = signals.channels if samples > 0 else signals.outputs
        members = (
            Member("ring", signals.type, (abs(samples) * columns,)),
            Member("next", INDEX, ()),
        )
        known = {"holds_reference": samples > 0, "columns": columns, "outputs": signals.outputs}
        delay = Struct(f"{self.name}_delay_t", {each.name: each for each in members}, known)
        self.struct.members["delay"] = Member("delay", delay, ())

    @property
    def weights(self) -> View:
        raise NotImplementedError

    @property
    def sample_type(self) -> str:
        return spelled(self.signals.type.name, self.single)

    def as_samples(self, values: Array) -> Array:
        """Signals as the C takes them."""
        raise NotImplementedError

    def start(self, body: Body) -> None:
        """What `init` does after it has cleared the memory."""
        raise NotImplementedError

    def skip_unanswered(self, body: Body) -> None:
        """Let the last sample pass without adapting, if its output was given but not its error."""

    def drive(self, body: Body, *arguments: Any, blind: bool) -> None:
        """Run a block. It is given the state, the work, three signals and their length."""
        raise NotImplementedError

    def output(self, body: Body, reference: View, output: View) -> None:
        raise NotImplementedError

    def learn(self, body: Body) -> str:
        raise NotImplementedError

    @property
    def status(self) -> str:
        return "0"

    def expose_weights(self, body: Body) -> str:
        return self.weights.pointer

    def translate(self) -> None:
        """Put all the functions of the interface into `unit`."""
        sample = self.signals.type.name
        given, taken = f"const {sample} *", f"{sample} *"
        self._publish("void", "init", self._init)
        self._publish(
            "int",
            "process",
            partial(self._process, blind=False),
            f"{given}reference",
            f"{given}desired",
            f"{taken}error",
            "int count",
        )
        if self.runs_blind:
            self._publish(
                "int",
                "process_blind",
                partial(self._process, blind=True),
                f"{given}reference",
                f"{taken}output",
                "int count",
            )
        if self.delay >= 0:  # Otherwise an output would be needed before its reference.
            self._publish("void", "output", self._output, f"{given}reference", f"{taken}output")
            self._publish("int", "learn", self.learn, f"{given}error")
        self._publish(f"const {self.weights.type.name} *", "weights", self.expose_weights)

    def _init(self, body: Body) -> None:
        body.emit("memset(filter, 0, sizeof *filter);")
        self.start(body)

    def _process(self, body: Body, blind: bool) -> str:
        given, taken = self.signals.given, self.signals.taken
        desired, result = ("output", "output") if blind else ("desired", "error")
        arguments = self.state, self.work, given("reference"), given(desired), taken(result), COUNT
        self.skip_unanswered(body)
        if self.delay > 0 or (self.delay and not blind):
            drive = Intrinsic(partial(self.drive, blind=blind))
            body.call(bulk_delay.drive_delayed, drive, self.memory["delay"], *arguments)
        else:
            self.drive(body, *arguments, blind=blind)
        return self.status

    def _output(self, body: Body) -> None:
        signals = self.signals
        reference = signals.given("reference", signals.channels)
        self.skip_unanswered(body)
        if self.delay:
            late = body.buffer("late", reference.type, reference.shape)
            body.call(bulk_delay.delay_sample, self.memory["delay"], reference, late)
            reference = late
        self.output(body, reference, signals.taken("output", signals.emitted))

    def _publish(
        self, result: str, name: str, write: Callable[[Body], Any], *parameters: str
    ) -> None:
        def fill(body: Body) -> None:
            if self.checks_indices:
                body.emit("int *out_of_range = &filter->work.out_of_range;", sets="out_of_range")
            if returned := write(body):
                body.emit(f"return {returned};")

        self.unit.publish(
            result, f"{self.name}_{name}", [f"{self.struct.name} *filter", *parameters], fill
        )
