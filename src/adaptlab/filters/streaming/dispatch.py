"""Chooses the pass for each way of going through a block, and gets it ready for the driver."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numba
import numpy as np

from adaptlab.compiled import plain
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record
from adaptlab.filters.rule import Rule, describe, inherits
from adaptlab.filters.rule.held import PlainHeld
from adaptlab.filters.streaming.driver import BLIND, FOLLOWS_LEVEL, FROZEN, RESTARTS, drive
from adaptlab.filters.streaming.look_ahead import hold_weights
from adaptlab.filters.streaming.passes import adapt, emit, hold

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


class Way(NamedTuple):
    frozen: bool
    blind: bool
    history: bool = False
    dry_run: bool = False  # It is only to see what the filter would put out.


@dataclass(slots=True)
class Pass:
    """The driver and its first arguments, for one state and one `Way`."""

    drive: Callable[..., int]
    rule: tuple[Any, ...]
    mode: int
    frozen: bool
    blind: bool
    dry_run: bool
    constants: Any = None  # Keeps what `rule` points to in memory.
    compiled_as: Any = None  # The kernel, and the types of its constants and state.

    def on(self, state: Record) -> "Pass":
        """The same compiled pass on a copy of its state."""
        constants = copy.copy(self.constants) if self.frozen else self.constants  # `Held` writes.
        rule, way = (self.rule[0], constants.handle, state.handle), (self.frozen, self.blind)
        return Pass(self.drive, rule, self.mode, *way, self.dry_run, constants)


def compiled_pass(filter: "Filter", state: Record, work: Record, way: Way) -> Pass:
    rule = describe(filter)
    kernel = _choose(rule, state, way, quickest=not (way.blind or way.history))
    nothing, mode = filter.zeros(0), _mode(filter, way)
    if kernel is hold_weights:  # It reads only the weights, which come first in every state.
        constants, seen = Record({}), Record({"weights": nothing})
    elif kernel is hold and rule.held:
        constants, seen = rule.held.compiled(), state
    else:
        constants, seen = rule.compiled("emit") if kernel is emit else rule.compiled(), state
    kinds = constants._numba_type_, seen._numba_type_
    address = kernel.address(*kinds, work._numba_type_, *[numba.typeof(nothing)] * 4)
    pointers = address, constants.handle, state.handle
    entry = drive.specialised(pointers, mode, work, *[nothing] * 5, 0)
    flags = way.frozen, way.blind, way.dry_run
    return Pass(entry, pointers, mode, *flags, constants, (kernel, *kinds))


def plain_pass(filter: "Filter", state: Record, namespace: plain.Namespace, way: Way) -> Pass:
    """A pass as plain Python, which leaves in the record what it did to the namespace."""
    kernel = _choose(rule := describe(filter), state, way, quickest=False)
    methods = PlainHeld(rule.held) if kernel is hold and rule.held else plain.Uncompiled(filter)

    def run(*signals: Any) -> None:
        plain.load(namespace)
        try:
            kernel.function(methods, namespace, *signals)
        finally:
            plain.store(namespace)

    entry = np.errstate(all="ignore")(drive.function)
    return Pass(entry, (run,), _mode(filter, way), way.frozen, way.blind, way.dry_run)


def _choose(rule: Rule, state: Record, way: Way, quickest: bool) -> Kernel:
    if way.dry_run and rule.emitted_shape is not None:
        return emit
    if not way.frozen:
        return rule.stream_kernel if quickest else adapt
    plainly = inherits(rule.filter, "respond", "hold_outputs") and not rule.held
    in_place = state["weights"].size == rule.filter.size and BINDINGS not in state
    return hold_weights if quickest and plainly and in_place else hold


def _mode(filter: "Filter", way: Way) -> int:
    guards = FOLLOWS_LEVEL * bool(filter.follows_level) | RESTARTS * bool(filter.restarts)
    return BLIND * way.blind | (FROZEN if way.frozen else guards)
