"""Finds out, by trying it, what a user's rule has not declared."""

import copy
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import Dialect, is_ours
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.freezing import Freezable, freeze, reach
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.plain import Namespace, Uncompiled, restore, values
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record, leaves

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

_SAMPLES = 64  # Enough for all of a rule's state to have come into play.
_settled: dict[Any, dict[str, Any]] = {}


@Kernel
def _update(rule: Any, state: Any, x: Array, desired: Array, error: Array) -> None:
    rule.update_outputs(state, x, desired, error, False)
    rule.expose_weights(state)


def fitted(filter: "Filter", state: dict[str, Any], methods: tuple[str, ...]) -> dict[str, Any]:
    """A user's state, with what it needs to hold all that the rule's methods assign."""
    arrays = {name for name, value in leaves(state) if "." not in name and np.ndim(value)}
    if any(arrays & method.assigned for method in reach(filter, *methods)[0].values()):
        state = state | {BINDINGS: np.zeros((len(arrays) + 1, 2), int)}
    return _widened(filter, state)


def _widened(filter: "Filter", state: dict[str, Any]) -> dict[str, Any]:
    """`0` may have meant `0.0`, and `[1, 1]` may have meant floats."""
    kinds = {name: np.asarray(value).dtype for name, value in leaves(state) if "." not in name}
    narrow = "biuf" if filter.zeros().dtype.kind == "c" else "biu"
    if not {name for name in kinds if kinds[name].kind in narrow} - {"reference_power", BINDINGS}:
        return state

    from adaptlab.compiled.assignment import TooNarrow  # Only users' rules need all of Numba.

    def cast(types: dict[str, Any]) -> dict[str, Any]:
        return state | {name: np.asarray(state[name], kind) for name, kind in types.items()}

    def completed(types: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The types that the rule asks for, and whether it then compiles."""
        try:
            _update.specialised(rule, Record(cast(types)), *[filter.zeros(1)] * 3)
        except TooNarrow as found:
            if found.name not in kinds or types.get(found.name) is found.kind:
                raise RuleError(
                    f"give {found.name} a {found.kind.__name__} to start from"
                ) from None
            return completed(types | {found.name: found.kind})
        except RuleError:  # It may still be run as plain Python.
            return types, False
        return types, True

    rule = filter.compiled()
    key = rule._numba_type_, *((name, kind, np.ndim(state[name])) for name, kind in kinds.items())
    if key not in _settled:
        lists = [n for n in kinds if isinstance(state[n], list) and kinds[n].kind in "iu"]
        # Some lists may be needed as whole numbers, as indices are.
        choices = (c for size in range(len(lists), -1, -1) for c in combinations(lists, size))
        attempts = (completed(dict.fromkeys(c, float)) for c in islice(choices, 16))
        first = next(attempts)
        _settled[key] = next((each for each in chain([first], attempts) if each[1]), first)[0]
    return cast(_settled[key])


@dataclass(frozen=True)
class Findings:
    transversal: bool = True  # Whether the output is `weights · x`, and nothing more.
    learned: tuple[str, ...] = ()  # The state that must stand still when the filter is frozen.


def examine(filter: "Filter") -> Findings:
    """Run the rule on noise, and at each sample also on a desired sample that differs.

    State is *memory* if it moves without depending on the desired signal, as past outputs do, or
    if it only stores that signal or the error. All the rest is learned.
    """
    if filter.speed_parameter == "step":
        gentle = 0.1 * filter.safe_step(filter.size * filter.signal.power)
        filter = filter.replace(step=gentle).prepared(filter.signal)
    filter = filter.prepared(
        replace(filter.signal, dtype=np.result_type(filter.zeros(), float).type)
    )
    rng, rule, state = np.random.default_rng(0), filter.compiled(), Record(filter.initial_state())
    moved, taught, transversal = set(), {"weights"}, True
    samples = _SAMPLES + 2 * (filter.parameters().get("block") or 0)
    for _ in range(samples):
        x, before = filter.zeros(filter.size), copy.copy(state)
        x += rng.normal(0, filter.signal.power**0.5, len(x))
        other, signals = copy.copy(state), filter.zeros(2, 2, filter.output_count)
        signals[:, 0] = rng.normal(0, filter.signal.power**0.5, signals[:, 0].shape)
        for record, (desired, error) in zip((state, other), signals, strict=True):
            _update(rule, record, x, desired, error)
        (desired, error), weights = signals[0], before["weights"]
        if not np.isfinite(error).all():
            break
        transversal &= weights.shape == x.shape and _close(desired - error, weights @ x, desired)
        for (path, now), (_, then), (_, instead) in zip(
            *map(leaves, (state, before, other)), strict=True
        ):
            if not np.array_equal(now, then):
                moved.add(path)
            differing = now[~np.isclose(now, instead, rtol=1e-9, atol=0)]
            if not np.isin(abs(differing), abs(signals[0])).all():
                taught.add(path)
    paths = [path for path, _ in leaves(state)]
    return Findings(transversal, tuple(p for p in paths if p in taught or p not in moved))


def _close(a: Array, b: Array, scale: Array) -> bool:
    return bool(np.all(abs(a - b) <= 1e-9 * (abs(a) + abs(scale))))


def has_own_update(filter: "Filter") -> bool:
    """Whether a user wrote the code that forms its output."""
    inner = getattr(filter.ideal, "law", filter).ideal
    return not (is_ours(type(inner).update) and is_ours(type(inner).update_outputs))


def is_transversal(filter: "Filter") -> bool:
    """Whether the output of a prepared filter is `weights · x`, and nothing more."""
    if has_own_update(filter):
        return examine(filter).transversal
    return type(filter.ideal).hold_outputs.__qualname__ == "Filter.hold_outputs"


class Held(Freezable):
    """Freezes a rule whose output only `update` can give, by undoing all that it learns."""

    def __init__(self, filter: "Filter", state: Record, learned: tuple[str, ...]) -> None:
        self.law, self.paths = filter, learned
        self.learned = np.array([cell for path in learned for cell in state.cells_of(path)])
        self.saved = np.zeros(len(self.learned))

    def compiled(self) -> Record:
        return freeze(self, "hold_outputs", dialect=Dialect(self.law.bounds_checked))

    def hold_outputs(self, state: Any, x: Array, desired: Array, error: Array, blind: bool) -> None:
        for k in range(len(self.learned)):
            self.saved[k] = state.cells[self.learned[k]]
        self.law.update_outputs(state, x, desired, error, blind)
        for k in range(len(self.learned)):
            state.cells[self.learned[k]] = self.saved[k]


class PlainHeld:
    """The same in plain Python, where the state has no cells."""

    def __init__(self, held: Held) -> None:
        self.law, self.paths = Uncompiled(held.law), held.paths

    def hold_outputs(self, state: Namespace, *arguments: Any) -> None:
        saved = {path: copy.copy(now) for path, now in values(state).items() if path in self.paths}
        self.law.update_outputs(state, *arguments)
        restore(state, saved)


def frozen_form(filter: "Filter", state: Record) -> "Filter | Held":
    """What to call `hold_outputs` on."""
    kind = type(getattr(filter, "law", filter))
    if not (has_own_update(filter) and is_ours(kind.respond) and is_ours(kind.hold_outputs)):
        return filter
    findings = examine(filter)
    return filter if findings.transversal else Held(filter, state, findings.learned)
