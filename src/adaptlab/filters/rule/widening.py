"""Gives a user's state the types and the room that the rule turns out to need."""

from itertools import chain, combinations, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.freezing import reach
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record, leaves
from adaptlab.filters.rule.probing import update

if TYPE_CHECKING:
    from adaptlab.filters.rule.description import Rule

_settled: dict[Any, dict[str, Any]] = {}


def fitted(rule: "Rule", state: dict[str, Any], methods: tuple[str, ...]) -> dict[str, Any]:
    """A user's state, with what it needs to hold all that the rule's methods assign."""
    arrays = {name for name, value in leaves(state) if "." not in name and np.ndim(value)}
    if any(arrays & method.assigned for method in reach(rule.filter, *methods)[0].values()):
        state = state | {BINDINGS: np.zeros((len(arrays) + 1, 2), int)}
    return _widened(rule, state)


def _widened(rule: "Rule", state: dict[str, Any]) -> dict[str, Any]:
    """`0` may have meant `0.0`, and `[1, 1]` may have meant floats."""
    kinds = {name: np.asarray(value).dtype for name, value in leaves(state) if "." not in name}
    narrow = "biuf" if rule.filter.zeros().dtype.kind == "c" else "biu"
    if not {name for name in kinds if kinds[name].kind in narrow} - {"reference_power", BINDINGS}:
        return state

    from adaptlab.compiled.assignment import TooNarrow  # Only users' rules need all of Numba.

    def cast(types: dict[str, Any]) -> dict[str, Any]:
        return state | {name: np.asarray(state[name], kind) for name, kind in types.items()}

    def completed(types: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The types that the rule asks for, and whether it then compiles."""
        try:
            update.specialised(constants, Record(cast(types)), *[rule.filter.zeros(1)] * 3)
        except TooNarrow as found:
            if found.name not in kinds or types.get(found.name) is found.kind:
                raise RuleError(
                    f"give {found.name} a {found.kind.__name__} to start from"
                ) from None
            return completed(types | {found.name: found.kind})
        except RuleError:  # It may still be run as plain Python.
            return types, False
        return types, True

    constants = rule.compiled()
    key = (
        constants._numba_type_,
        *((name, kind, np.ndim(state[name])) for name, kind in kinds.items()),
    )
    if key not in _settled:
        lists = [n for n in kinds if isinstance(state[n], list) and kinds[n].kind in "iu"]
        # Some lists may be needed as whole numbers, as indices are.
        choices = (c for size in range(len(lists), -1, -1) for c in combinations(lists, size))
        attempts = (completed(dict.fromkeys(c, float)) for c in islice(choices, 16))
        first = next(attempts)
        _settled[key] = next((each for each in chain([first], attempts) if each[1]), first)[0]
    return cast(_settled[key])
