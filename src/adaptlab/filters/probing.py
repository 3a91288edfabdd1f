"""Finds out, by trying it, what a user's rule has not declared."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import Dialect, is_ours
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.freezing import Freezable, freeze
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record, leaves

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

_SAMPLES = 64  # Enough for all of a rule's state to have come into play.
_settled: dict[Any, dict[str, Any]] = {}


@Kernel
def _update(rule: Any, state: Any, x: Array, desired: Array, error: Array) -> None:
    rule.update_outputs(state, x, desired, error, False)
    rule.expose_weights(state)


def widened(filter: "Filter", state: dict[str, Any]) -> dict[str, Any]:
    """The state in types that hold all that the rule assigns: `0` may have meant `0.0`."""
    from adaptlab.compiled.numpy_style import TooNarrow  # Only users' rules need all of Numba.

    kinds = {name: np.asarray(value).dtype for name, value in leaves(state) if "." not in name}
    narrow = "biuf" if filter.zeros().dtype.kind == "c" else "biu"
    suspects = [name for name, kind in kinds.items() if kind.kind in narrow]
    if suspects in ([], ["reference_power"]):
        return state

    def cast(types: dict[str, Any]) -> dict[str, Any]:
        return state | {name: np.asarray(state[name], kind) for name, kind in types.items()}

    def completed(types: dict[str, Any]) -> dict[str, Any]:
        try:
            _update.specialised(rule, Record(cast(types)), *[filter.zeros(1)] * 3)
        except TooNarrow as found:
            if found.name not in kinds or types.get(found.name) is found.kind:
                raise RuleError(
                    f"give {found.name} a {found.kind.__name__} to start from"
                ) from None
            return completed(types | {found.name: found.kind})
        return types

    rule = filter.compiled()
    key = rule._numba_type_, *((name, kind, np.ndim(state[name])) for name, kind in kinds.items())
    if key not in _settled:
        types = completed({})
        for name in suspects:
            if np.ndim(state[name]) and kinds[name].kind in "iu":
                with suppress(RuleError):  # They are needed as whole numbers, as indices are.
                    types = completed(types | {name: float})
        _settled[key] = types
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
    inner = getattr(filter, "law", filter)
    return not (is_ours(type(inner).update) and is_ours(type(inner).update_outputs))


def is_transversal(filter: "Filter") -> bool:
    """Whether the output of a prepared filter is `weights · x`, and nothing more."""
    if has_own_update(filter):
        return examine(filter).transversal
    return type(filter).hold_outputs.__qualname__ == "Filter.hold_outputs"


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


def frozen_form(filter: "Filter", state: Record) -> "Filter | Held":
    """What to call `hold_outputs` on."""
    kind = type(getattr(filter, "law", filter))
    if not (has_own_update(filter) and is_ours(kind.respond) and is_ours(kind.hold_outputs)):
        return filter
    findings = examine(filter)
    return filter if findings.transversal else Held(filter, state, findings.learned)
