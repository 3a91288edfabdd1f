"""What a bank in lanes needs before its first sample, and whether lanes suit its rule."""

from functools import lru_cache
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.bank.driver import new_guards
from adaptlab.filters.base import Filter, Signal
from adaptlab.filters.rule import describe, inherits, is_users
from adaptlab.filters.rule.lanes import LanesRule, Unsuited
from adaptlab.filters.rule.power_law import POWERS, power_law


class Prepared:
    """A filter's first values in lanes, and its compiled steps. It may raise `Unsuited`.

    `given` has first weights in a row for each lane. Without it, one group stands for all.
    """

    def __init__(
        self, filter: Filter, channels: int, dtype: np.dtype[Any], given: Array | None = None
    ) -> None:
        signal = Signal(1.0, channels, np.result_type(dtype, float).type, sliding=True)
        self.filter = filter = filter.prepared(signal)
        self._dtype, self._given, self._steps = dtype, given, dict[tuple[bool, bool], Any]()
        self.state = describe(filter).initial_state()
        _refuse_unsuited(filter, self.state)
        powers = POWERS if filter.restarts else POWERS[:1]
        states, guards = zip(*map(self._first, powers), strict=True)
        self.first_states, self.first_gains = states[0], guards[0]["gain"]
        self.laws = {"state": _law(states), "guards": _law(guards)}
        self.steps(False, False)
        if is_users(filter):  # Its output alone may be more than lanes can do.
            self.steps(True, False)

    def _first(self, power: float) -> tuple[LanesRecord, LanesRecord]:
        """The state and the guards at a start."""
        rule = describe(self.filter).on(power=power)
        state, lanes = rule.initial_state(), WIDTH if self._given is None else len(self._given)
        states = LanesRecord(state, lanes)
        guards = LanesRecord(new_guards(power, self._dtype), lanes)
        if self._given is not None:
            if self._given.shape[1] != len(state["weights"]):
                raise Unsuited  # A stream will say why.
            loaded = [Record(state) for _ in self._given]
            for record, weights in zip(loaded, self._given, strict=True):
                rule.filter.load_weights(record, weights)
            for path, _ in leaves(state):
                states[path] = np.stack([record[path] for record in loaded])
        guards["gain"] = abs(states["weights"]).sum(axis=1) ** 2
        return states, guards

    def steps(self, frozen: bool, blind: bool) -> tuple[Any, Any]:
        """The addresses of the rule, and of what tells it the level."""
        if (frozen, blind) not in self._steps:
            self._steps[frozen, blind] = LanesRule(self.filter, frozen, blind, strict=True)
        rule, follows = self._steps[frozen, blind], self.filter.follows_level and not frozen
        try:
            return rule.addresses, rule.level_addresses if follows else rule.addresses
        except RuleError as refusal:
            raise Unsuited from refusal


def prepare(filter: Filter, channels: int, dtype: np.dtype[Any], given: Array | None) -> Prepared:
    """Equal built-in filters share one. A user's code may have changed since it last ran."""
    shares = given is None and not is_users(filter)
    return _shared(filter, channels, dtype) if shares else Prepared(filter, channels, dtype, given)


_shared = lru_cache(maxsize=4)(Prepared)


def _refuse_unsuited(filter: Filter, state: dict[str, Any]) -> None:
    # A lone integer is one counter for sixteen lanes, which could not start again apart.
    counts = any(np.ndim(v) == 0 and np.asarray(v).dtype.kind in "biu" for _, v in leaves(state))
    if (
        (counts and filter.restarts)
        or filter.output_count > 1
        or not inherits(filter, "stream", "resume")
        or describe(filter).held
    ):
        raise Unsuited


def _law(starts: tuple[LanesRecord, ...]) -> dict[str, Array]:
    """Each cell's first value at unit power, and the exponent by which it scales with power."""
    values = [each.cells.reshape(each.groups, -1) for each in starts]
    exponents = power_law(values, 1e-13) if values[1:] else np.zeros_like(values[0])
    if exponents is None:
        raise Unsuited
    return {"values": values[0], "exponents": exponents}
