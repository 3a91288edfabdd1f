"""A filter's rule compiled for lanes, and the symmetries that a driver may exploit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import COMPLEX, REAL
from adaptlab.compiled.record_type import call_rule
from adaptlab.compiled.records import LanesRecord, Record
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import window
from adaptlab.filters import Filter
from adaptlab.progress import say_once
from adaptlab.simulation.scalar_rule import OneAtATime


def _stepping(blind: bool) -> Kernel:
    def step(rule: Any, state: Any, x: Array, desired: Array, error: Array) -> None:
        rule.update_outputs(state, x, desired, error, blind)
        rule.expose_weights(state)

    return Kernel(step)


_STEPS = {blind: _stepping(blind) for blind in (False, True)}
_refused_by_lanes: set[Any] = set()


@Kernel
def _replay(rule: Any, states: Any, signals: Any, channels: int) -> None:
    state, line, desired = states[0], signals[0].line, signals[0].desired
    size = len(state.weights)
    for n in range(len(desired)):
        x = window(line, len(line) - size - n * channels, size)
        desired[n] = call_rule(rule, state, x, desired[n])


class LanesRule:
    """A prepared filter, as a function pointer. Drivers compile once and suit every rule."""

    def __init__(self, filter: Filter) -> None:
        self.filter = filter
        self._initial = filter.initial_state()
        constants = filter.compiled(in_lanes=True)
        if constants._numba_type_ not in _refused_by_lanes:
            try:
                self._compile(constants)
                return
            except Exception as refusal:  # Numba has many ways to say that it lacks something.
                self._compile(OneAtATime(filter).compiled())
                _refused_by_lanes.add(constants._numba_type_)
                say_once(_why_it_is_slow(filter, refusal))
        self._compile(OneAtATime(filter).compiled())

    def _compile(self, constants: Record) -> None:
        lanes = types.Array(COMPLEX if np.iscomplexobj(self.filter.zeros()) else REAL, 1, "C")
        kinds = constants._numba_type_, LanesRecord(self._initial, 1)._numba_type_, *[lanes] * 3
        self._constants = constants
        self.addresses = _STEPS[self.filter.blind].address(*kinds), constants.handle

    def __reduce__(self) -> tuple[Any, ...]:
        return LanesRule, (self.filter,)

    def initial_state(self, weights: Array | None = None) -> Mapping[str, Array]:
        state = Record(self._initial)
        if weights is not None:
            self.filter.load_weights(state, weights)
        return state

    def replay(self, states: LanesRecord, reference: Array, desired: Array) -> Array:
        """The errors of WIDTH runs on given signals, which have runs along their first axis.

        `reference` has shape (WIDTH, taps − 1 + n, channels): it starts with the delay line.
        """
        line = reference[:, ::-1].reshape(WIDTH, -1)
        zeros = self.filter.zeros
        signals = LanesRecord({"line": zeros(line.shape[1]), "desired": zeros(desired.shape[1])}, 1)
        signals["line"], signals["desired"] = line, desired
        _replay(self.addresses, states.seen_as("weights"), signals, reference.shape[2])
        return signals["desired"]


def _why_it_is_slow(filter: Filter, refusal: Exception) -> str:
    known = isinstance(refusal, RuleError) and refusal.place
    cause = f"`{refusal.source}` ({refusal.place})" if known else "something in it"  # type: ignore[attr-defined]
    return (
        f"adaptlab: {type(filter).__name__} is simulated one run at a time, which is slower, "
        f"because {cause} cannot work on {WIDTH} runs at once"
    )


@dataclass(frozen=True)
class Symmetries:
    """What can be done to a run, part way through, without changing its errors."""

    scaling: bool = False  # Multiply the weights and the desired signal by one factor.
    translation: bool = False  # Move the weights and the plant together.


def find_symmetries(filter: Filter) -> Symmetries:
    """Try both on a filter that claims to be linear, and refuse the claim if it is false."""
    if not filter.linear:
        return Symmetries()
    if "step" in filter.parameters():
        gentle = 0.1 * filter.safe_step(filter.taps * filter.signal.power)
        filter = filter.replace(step=gentle).prepared(filter.signal)
    rule, rng = LanesRule(filter), np.random.default_rng(0)
    taps, factors = filter.taps, np.ones((WIDTH, 1))
    factors[1:3, 0] = 2.0**100, 2.0**-100
    length = 32 + 2 * max(filter.parameters().get("block") or 0, taps * filter.needs_delay_line)
    x = rng.normal(0, filter.signal.power**0.5, taps - 1 + 2 * length)
    reference = np.tile(x[:, None], (WIDTH, 1, 1))
    desired = np.tile(rng.normal(0, filter.signal.power**0.5, 2 * length), (WIDTH, 1))

    states = LanesRecord(rule.initial_state(), WIDTH)
    rule.replay(states, reference[:, :-length], desired[:, :length])
    for name in ("weights", *filter.scaled_state):
        states[name] = (states[name].T * factors[:, 0]).T
    shift = np.zeros((WIDTH, taps))
    shift[3] = rng.normal(size=taps)
    states["weights"] = states["weights"] + shift
    desired[3, length:] += np.convolve(x[length:], shift[3], "valid")
    errors = rule.replay(states, reference[:, length:], desired[:, length:] * factors) / factors

    same = abs(errors - errors[0]).max(axis=1) <= 1e-9 * abs(errors[0]).max()
    if not same[1:3].all():
        raise TypeError(
            f"{type(filter).__name__} declares linear = True, but its errors do not scale with "
            "the desired signal. Remove that line, or name in scaled_state all that scales"
        )
    return Symmetries(scaling=True, translation=bool(same[3]))
