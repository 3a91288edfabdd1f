"""A filter's rule compiled for lanes, which simulations and banks run."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba import types

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.kernels import Kernel, LanesKernel
from adaptlab.compiled.lanes import COMPLEX, REAL, Value
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import Measured, on_stack, window
from adaptlab.filters.base import Filter
from adaptlab.filters.rule import describe, trial
from adaptlab.filters.rule.probing import explaining
from adaptlab.filters.rule.scalar_rule import OneAtATime
from adaptlab.progress import say_once


def call_rule(rule: Any, state: Any, x: Array, desired: Value, expose: bool) -> Value:
    """The error of a rule with one output. With `expose`, its weights are up to date afterwards."""
    signals = on_stack(x, 2)
    signals[0] = desired
    call_through(rule, (state, x, window(signals, 0, 1), window(signals, 1, 1), expose))
    return signals[1]


def call_correction(rule: Any, state: Any, x: Array, desired: Value, error: Value) -> Value:
    result = on_stack(x, 1)
    call_through(rule, (state, x, desired, error, result))
    return result[0]


@cache
def _stepping(blind: bool, frozen: bool) -> Kernel:
    def step(rule: Any, state: Any, x: Array, desired: Array, error: Array, expose: bool) -> None:
        rule.update_outputs(state, x, desired, error, blind)
        if expose:
            rule.expose_weights(state)

    def hold(rule: Any, state: Any, x: Array, desired: Array, error: Array, expose: bool) -> None:
        rule.hold_outputs(state, x, desired, error, blind)

    return Kernel(hold if frozen else step)


@Kernel
def _follow(rule: Any, state: Any, power: Array) -> None:
    rule.follow_level(state, power[0])


@LanesKernel
def _correct(rule: Any, state: Any, x: Array, desired: Value, error: Value, result: Array) -> None:
    result[0] = rule.correction(state, x, desired, error)


@LanesKernel
def _replay(rule: Any, states: Any, signals: Any, channels: int, size: int) -> None:
    state, line, desired = states[0], signals[0].line, signals[0].desired
    for n in range(len(desired)):
        x = window(line, len(line) - size - n * channels, size)
        desired[n] = call_rule(rule, state, x, desired[n], n == len(desired) - 1)


@LanesKernel
def _once(rule: Any, states: Any, signals: Any) -> None:
    call_through(rule, (states[0], signals[0].x, signals[0].desired, signals[0].error, True))


_refused_by_lanes: set[Any] = set()


class Unsuited(Exception):
    """Lanes cannot do what the rule does."""


class LanesRule:
    """A prepared filter, as a function pointer. Drivers compile once and suit every rule.

    A rule that lanes cannot hold goes a run at a time, or if `strict` raises `Unsuited`.
    """

    def __init__(
        self, filter: Filter, frozen: bool = False, blind: bool | None = None, strict: bool = False
    ) -> None:
        self.filter, self.frozen, self._initial = filter, frozen, describe(filter).initial_state()
        self.blind = filter.blind and not frozen if blind is None else blind
        constants = describe(filter).compiled(in_lanes=True)
        self.in_lanes = constants._numba_type_ not in _refused_by_lanes
        if strict and not self.in_lanes:
            raise Unsuited
        try:
            self._compile(constants if self.in_lanes else OneAtATime(filter).compiled())
        except Exception as refusal:  # Numba has many ways to say that it lacks something.
            _refused_by_lanes.add(constants._numba_type_)
            if strict:
                raise Unsuited from refusal
            self._compile(OneAtATime(filter).compiled())
            self.in_lanes = False
            say_once(_why_it_is_slow(filter, refusal))

    def _compile(self, constants: Record) -> None:
        self._lanes = COMPLEX if np.iscomplexobj(self.filter.zeros()) else REAL
        self._constants, self._layout = constants, LanesRecord(self._initial, 0)
        array = types.Array(self._lanes, 1, "C")
        kernel = _stepping(self.blind, self.frozen)
        self.addresses = self._address_of(kernel, array, array, array, types.boolean)
        if not self.frozen:
            compiled_as = constants._numba_type_, self._layout._numba_type_
            trial.check(self.filter, self.blind, compiled_as, self._trial_step)

    def _trial_step(self) -> trial.Step:
        zeros, states = self.filter.zeros, LanesRecord(self._initial, WIDTH)
        outputs = zeros(self.filter.output_count)
        signals = LanesRecord(
            {"x": zeros(self.filter.size), "desired": outputs, "error": outputs}, 1
        )
        once = _once.specialised(self.addresses, states.seen_as("weights"), signals)

        def step(x: Array, desired: Array) -> tuple[Array, dict[str, Array]]:
            signals["x"], signals["desired"] = x, desired
            once(self.addresses, states, signals)
            return signals["error"][0], {path: states[path][0] for path, _ in leaves(self._initial)}

        return step

    def _address_of(self, kernel: Kernel, *kinds: Any) -> tuple[int, int]:
        records = self._constants._numba_type_, self._layout._numba_type_
        return kernel.address(*records, *kinds), self._constants.handle

    @property
    def is_rank_one(self) -> bool:
        return self.in_lanes and not self.frozen and describe(self.filter).is_rank_one

    def correction(self, measured: bool) -> tuple[int, int]:
        """The addresses of a rank-one law's `correction`, for regressors of known energy or not."""
        array = types.Array(self._lanes, 1, "C")
        x = Measured(self._lanes) if measured else array
        return self._address_of(_correct, x, self._lanes, self._lanes, array)

    @cached_property
    def level_addresses(self) -> tuple[int, int]:
        return self._address_of(_follow, types.Array(REAL, 1, "C"))

    def __reduce__(self) -> tuple[Any, ...]:
        return LanesRule, (self.filter, self.frozen, self.blind)

    def initial_state(self, weights: Array | None = None) -> Record:
        state = Record(self._initial)
        if weights is not None:
            self.filter.load_weights(state, weights)
        return state

    @cached_property
    def numbers(self) -> int:
        return numbers_in(self._initial)

    def cells_of(self, path: str) -> range:
        """Where a part of the state lies among a run's cells."""
        return self._layout.cells_of(path)

    def replay(self, states: LanesRecord, reference: Array, desired: Array) -> Array:
        """The errors of WIDTH runs on given signals, which have runs along their first axis.

        `reference` has shape (WIDTH, taps − 1 + n, channels): it starts with the delay line.
        """
        line = reference[:, ::-1].reshape(WIDTH, -1)
        zeros = self.filter.zeros
        signals = LanesRecord({"line": zeros(line.shape[1]), "desired": zeros(desired.shape[1])}, 1)
        signals["line"], signals["desired"] = line, desired
        sizes = reference.shape[2], self.filter.size
        with explaining(self.filter, desired.shape[1]):
            _replay(self.addresses, states.seen_as("weights"), signals, *sizes)
        return signals["desired"]


def numbers_in(state: Mapping[str, Any]) -> int:
    return sum(np.size(value) for _, value in leaves(state))


def _why_it_is_slow(filter: Filter, refusal: Exception) -> str:
    known = isinstance(refusal, RuleError) and refusal.place
    cause = f"`{refusal.source}` ({refusal.place})" if known else "something in it"  # type: ignore[attr-defined]
    return (
        f"adaptlab: {type(filter).__name__} is simulated one run at a time, which is slower, "
        f"because {cause} cannot work on {WIDTH} runs at once"
    )
