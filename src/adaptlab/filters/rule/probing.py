"""Finds out what a user's update does, by trying it on noise."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record, leaves
from adaptlab.filters.result import DivergenceError

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter
    from adaptlab.filters.rule.description import Rule

OF_A_RULE = ValueError, LookupError, ArithmeticError, AssertionError  # What compiled code raises.
_SAMPLES = 64  # Enough for all of a rule's state to have come into play.


@Kernel
def update(rule: Any, state: Any, x: Array, desired: Array, error: Array) -> None:
    rule.update_outputs(state, x, desired, error, False)
    rule.expose_weights(state)


@dataclass(frozen=True)
class Findings:
    #: The output is `weights · x`, and nothing more.
    transversal: bool
    #: The error is the desired sample less an output that was made without it.
    a_priori: bool = True
    #: It holds all the weights of one output, then those of the next, rather than tap by tap.
    by_output: bool = False
    #: The state that must stand still when the filter is frozen.
    learned: tuple[str, ...] = ()


def examine(rule: "Rule") -> Findings:
    """Run the rule on noise, and at each sample also on a desired sample that differs.

    State is *memory* if it moves without depending on the desired signal, as past outputs do, or
    if it only stores that signal or the error. All the rest is learned.
    """
    rule = rule.gentle().on(dtype=np.result_type(rule.filter.zeros(), float).type)
    filter, constants, state = rule.filter, rule.compiled(), Record(rule.initial_state())
    rng, deviation = np.random.default_rng(0), filter.signal.power**0.5
    x, channels, outputs = filter.zeros(filter.size), filter.signal.channels, filter.output_count
    layouts = {"C", "F"} if state["weights"].size == len(x) * outputs else set()
    moved, taught, a_priori = set(), {"weights"}, True
    for _ in range(samples := _SAMPLES + 2 * (filter.parameters().get("block") or 0)):
        x = np.r_[rng.normal(0, deviation, channels), x[:-channels]]
        before, other, signals = copy.copy(state), copy.copy(state), filter.zeros(2, 2, outputs)
        signals[:, 0] = rng.normal(0, deviation, (2, outputs))
        for record, (desired, error) in zip((state, other), signals, strict=True):
            with explaining(filter, samples):
                update(constants, record, x, desired, error)
        if not np.isfinite(signals).all():
            break
        output, other_output = signals[:, 0] - signals[:, 1]
        a_priori &= _close(output, other_output, deviation)
        for order in list(layouts):
            linear = x @ before["weights"].reshape((-1, outputs), order=order)
            if not _close(output, linear, deviation):
                layouts.remove(order)
        for (path, now), (_, then), (_, instead) in zip(
            *map(leaves, (state, before, other)), strict=True
        ):
            if not np.array_equal(now, then):
                moved.add(path)
            differing = now[~np.isclose(now, instead, rtol=1e-9, atol=0)]
            if not np.isin(abs(differing), abs(signals[0])).all():
                taught.add(path)
    learned = tuple(path for path, _ in leaves(state) if path in taught or path not in moved)
    return Findings(bool(layouts), a_priori, layouts == {"F"}, learned)


@contextmanager
def explaining(filter: "Filter", steps: int) -> Iterator[None]:
    """Compiled code knows no line numbers. If it fails, a stream on noise may find the line."""
    try:
        yield
    except OF_A_RULE as failure:
        rng = np.random.default_rng(0)
        x = rng.normal(0, filter.signal.power**0.5, (steps, filter.signal.channels))
        with suppress(DivergenceError):
            filter.run(x + filter.zeros(), rng.normal(size=(steps, filter.output_count)).squeeze())
        cause = f"{type(failure).__name__}: {failure}"
        raise RuleError("the rule failed in one of the runs", cause) from None


def _close(a: Array, b: Array, scale: float) -> bool:
    return bool(np.all(abs(a - b) <= 1e-9 * (abs(a) + scale)))
