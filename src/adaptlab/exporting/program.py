"""What every exported filter has: one struct for its memory, and the same few functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from adaptlab.checks import Array
from adaptlab.exporting.c.arrays import Member, Record, Struct, View
from adaptlab.exporting.c.body import Body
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

    def __init__(self, name: str, state: Struct, work: Struct) -> None:
        members = {"state": Member("state", state, ()), "work": Member("work", work, ())}
        self.name, self.struct = name, Struct(f"{name}_t", members)
        filter = Record("filter", self.struct, "filter")
        self.state: Record = filter["state"]
        self.work: Record = filter["work"]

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

    def process(self, body: Body) -> str:
        raise NotImplementedError

    def process_blind(self, body: Body) -> str:
        raise NotImplementedError

    def output(self, body: Body) -> None:
        raise NotImplementedError

    def learn(self, body: Body) -> str:
        raise NotImplementedError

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
            self.process,
            f"{given}reference",
            f"{given}desired",
            f"{taken}error",
            "int count",
        )
        if self.runs_blind:
            self._publish(
                "int",
                "process_blind",
                self.process_blind,
                f"{given}reference",
                f"{taken}output",
                "int count",
            )
        self._publish("void", "output", self.output, f"{given}reference", f"{taken}output")
        self._publish("int", "learn", self.learn, f"{given}error")
        self._publish(f"const {self.weights.type.name} *", "weights", self.expose_weights)

    def _init(self, body: Body) -> None:
        body.emit("memset(filter, 0, sizeof *filter);")
        self.start(body)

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
