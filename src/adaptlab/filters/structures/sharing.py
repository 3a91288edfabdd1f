"""Several outputs that do only once whatever depends on their reference alone."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import dot, mix
from adaptlab.compiled.records import Record
from adaptlab.filters.base import Filter, State
from adaptlab.filters.gradient import LMS, NLMS
from adaptlab.filters.qr import QRRLS
from adaptlab.filters.rule import Rule, describe, is_users
from adaptlab.filters.separable import Separable, for_several_outputs
from adaptlab.filters.streaming import side_by_side
from adaptlab.filters.streaming.passes import adapt, adapting
from adaptlab.filters.structures.outputs import Parallel

_CACHED = 4096  # So many weights stay in the fastest cache.


def with_outputs(filter: Filter, count: int) -> Filter:
    """The filter as it runs on a desired signal with so many columns."""
    if count == filter.output_count:
        return filter
    if filter.output_count > 1:
        raise ValueError(
            f"desired has {count} columns, but the filter has {filter.output_count} outputs"
        )
    if is_users(filter):  # A subclass may have changed what depends on what.
        return Parallel(filter, count)
    if isinstance(filter, Separable):
        return (SharingRotations if isinstance(filter, QRRLS) else Sharing)(filter, count)
    return (SharingGain if type(filter) in (LMS, NLMS) else Parallel)(filter, count)


class _Quicker(Parallel):
    """It gives the same results as `Parallel`, and goes by that name."""

    def __str__(self) -> str:
        return str(Parallel(self.filter, self.outputs))


class Sharing(_Quicker):
    """The outputs of a `Separable` law share all of its state that is not their own."""

    def start(self) -> dict[str, Any]:
        shared = describe(self.law).initial_state() | self.law.block_scratch(self.outputs)
        own = {name: shared.pop(name) for name in ("weights", *self.law.scaled_state)}
        weights = np.repeat(own["weights"], self.outputs)
        return {"weights": weights, "laws": [own] * self.outputs, "shared": shared}

    def resume(self, state: Record) -> None:
        self.law.resume(state["shared"])

    def follow_level(self, state: State, power: float) -> None:
        self.law.follow_level(state.shared, power)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        self.law.observe(state.shared, x)
        for k in range(self.outputs):
            error[k] = self.law.learn(state.shared, state.laws[k], x, desired[k])

    def _describe(self) -> Rule:
        loop = self.law.block_loop(self.outputs)
        return super()._describe().but(stream_kernel=for_several_outputs(loop) if loop else adapt)

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        shared = self.law._readable(state.pop("shared"))
        return state | {"laws": [own | shared for own in state["laws"]]}


class SharingRotations(Sharing):
    """The outputs of `QRRLS` also share its repairs, and the triangle that gives their weights."""

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        Sharing.update_outputs(self, state, x, desired, error, blind)
        row = self.law.next_repair(state.shared, 0)
        while row:
            for k in range(self.outputs):
                self.law.follow_repair(state.shared, state.laws[k])
            row = self.law.next_repair(state.shared, row)

    def expose_weights(self, state: State) -> None:
        for k in range(self.outputs):
            self.law.find_weights(state.shared, state.laws[k])
        self.gather_weights(state)


class SharingGain(_Quicker):
    """The outputs of `LMS` or `NLMS` share the step in force, and so the regressor's norm."""

    @property
    def is_side_by_side(self) -> bool:
        fits = self.size * self.outputs <= _CACHED
        return describe(self.law).is_rank_one and side_by_side.pays(self.outputs) and fits

    def start(self) -> dict[str, Any]:
        scratch = side_by_side.scratch(self, self.outputs) | {"direction": self.zeros(self.size)}
        return super().start() | (scratch if self.is_side_by_side else {})

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        gain = self.law.gain(state.laws[0], x, 0.0)
        for k in range(self.outputs):
            error[k] = missed = desired[k] - dot(state.laws[k].weights, x)
            self.law.descend(state.laws[k], gain * missed, x)

    def observe(self, state: State, x: Array) -> None:
        mix(state.direction, 0.0, self.law.gain(state.laws[0], x, 0.0), x)

    def step_along(self, state: State) -> Value:
        return 1.0

    def _describe(self) -> Rule:
        rule, methods = super()._describe(), ("observe", "step_along")
        if self.is_side_by_side:
            return rule.but(stream_kernel=_side_by_side, stream_methods=methods)
        return rule


_one_by_one = adapt.function


@adapting
def _side_by_side(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    if len(error) < BLOCK * work.outputs:  # Laying the weights out would take longer.
        _one_by_one(rule, state, work, line, desired, error, history)
    else:
        side_by_side.adapt(rule, state, state.laws, work, line, desired, error)
