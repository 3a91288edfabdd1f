"""Tries a user's compiled rule against plain Python, so that no difference becomes a result."""

import contextlib
import copy
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError, explain_failure, in_the_rule
from adaptlab.compiled.plain import Namespace, Uncompiled, typed_as, values
from adaptlab.compiled.records import Record
from adaptlab.filters.rule.description import describe, is_users

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

# Takes a regressor and a desired sample, and gives the error and then the state.
Step = Callable[[Array, Array], tuple[Array, Mapping[str, Any]]]
Outcome = dict[str, Array]

ERROR = "the error"
_SAMPLES = 40
_SECONDS = 0.2  # A slow rule is tried on fewer samples.
_passed: set[Any] = set()
_one_at_a_time = threading.RLock()


def check(filter: "Filter", blind: bool, compiled_as: Any, start: Callable[[], Step]) -> None:
    """Raise `RuleError` unless the step that `start` makes does what the rule does in NumPy.

    A rule may magnify rounding errors, or draw random numbers. So NumPy runs it twice, on signals
    that differ in their last bits, and only a far larger difference than theirs counts.
    """
    settings = filter.parameters() | {filter.speed_parameter: None, "filter": None}
    if not is_users(filter) or (key := (compiled_as, blind, repr(settings))) in _passed:
        return
    rng, epsilon = np.random.default_rng(0), np.finfo(filter.zeros().dtype).eps
    samples, compiled = _signals(filter, rng), start()
    with _unobserved():
        expected, failure = _outcomes(_Plain(filter, blind), samples, _SECONDS)
        samples = samples[: len(expected) + 1]
        nudged = [
            (x * (1 + 16 * epsilon * rng.normal(size=len(x))), d * (1 + 16 * epsilon))
            for x, d in samples
        ]
        rounded, _ = _outcomes(_Plain(filter, blind), nudged)
        got, _ = _outcomes(compiled, samples, paths=list(expected[0])[:-1] if expected else [])
        if failure and len(got) > len(expected) and not _is_of_range(failure):
            raise explain_failure(failure, "the rule fails in NumPy") from failure
        if difference := _first_difference(got, expected, rounded, epsilon):
            sample, path = difference
            cause = (
                f"On noise, at sample {sample}, {path} is {_shown(got[sample][path])} and not "
                f"{_shown(expected[sample][path])}. Write it another way, or use compiled=False"
            )
            place = _last_change(_Plain(filter, blind), samples[: sample + 1], path)
            raise RuleError("compiled, the rule differs from NumPy at or before", cause, *place)
    _passed.add(key)


def _signals(filter: "Filter", rng: np.random.Generator) -> list[tuple[Array, Array]]:
    def noise(*shape: int) -> Array:
        real, imag = rng.normal(0, filter.signal.power**0.5, (2, *shape))
        zeros = filter.zeros()
        return np.asarray(real + 1j * imag if np.iscomplexobj(zeros) else real, zeros.dtype)

    hop = filter.signal.channels
    line = np.append(noise(_SAMPLES * hop), filter.zeros(filter.size - hop))
    starts = range((_SAMPLES - 1) * hop, -1, -hop)
    return [(line[k : k + filter.size], noise(filter.output_count)) for k in starts]


@contextlib.contextmanager
def _unobserved() -> Iterator[None]:
    """The trial must not print for the rule, or use up the user's random numbers."""
    with _one_at_a_time, np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
        random = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(random)  # noqa: NPY002


class _Plain:
    def __init__(self, filter: "Filter", blind: bool) -> None:
        self.rule, self.blind = Uncompiled(filter), blind
        self.state = typed_as(Namespace(Record(start := describe(filter).initial_state())), start)

    def __call__(self, x: Array, desired: Array) -> tuple[Array, Mapping[str, Any]]:
        error = np.empty_like(desired)
        self.rule.update_outputs(self.state, x, desired, error, self.blind)
        self.rule.expose_weights(self.state)
        return error, values(self.state)


def _outcomes(
    step: Step,
    samples: list[tuple[Array, Array]],
    seconds: float = np.inf,
    paths: list[str] | None = None,
) -> tuple[list[Outcome], Exception | None]:
    """The state and the error after each sample, until the rule fails or overflows."""
    outcomes: list[Outcome] = []
    deadline = time.thread_time() + seconds
    for x, desired in samples:
        try:
            error, state = step(x, desired.copy())
        except Exception as failure:
            return outcomes, failure
        outcome = {path: np.array(state[path]) for path in (state if paths is None else paths)}
        if not np.isfinite(error).all():
            break
        outcomes.append(outcome | {ERROR: error.copy()})
        if time.thread_time() > deadline:
            break
    return outcomes, None


def _is_of_range(failure: Exception) -> bool:
    """Where Python's `math` raises an error, NumPy and compiled code give infinity or NaN."""
    return isinstance(failure, ArithmeticError) or any(
        words in str(failure) for words in ("math domain", "expected a")
    )


def _first_difference(
    got: list[Outcome], expected: list[Outcome], rounded: list[Outcome], epsilon: float
) -> tuple[int, str] | None:
    count, found = min(map(len, (got, expected, rounded))), []
    for order, path in enumerate(expected[0] if count else ()):
        ours, plain, other = (
            np.array([np.resize(run[n][path], got[0][path].size) for n in range(count)], complex)
            for run in (got, expected, rounded)
        )
        size = np.maximum.accumulate(np.where(abs(plain) < np.inf, abs(plain), 0).max(1, initial=0))
        size = np.maximum(size, np.finfo(float).tiny)[:, None]
        doubt = np.nanmax(abs(other - plain) / size, initial=0)
        differs = abs(ours - plain) / size > epsilon**0.5 + min(1000 * doubt, 1e300)
        differs |= np.isnan(ours) & np.isfinite(plain)
        if differs.any() and doubt < 1e-3:
            found.append((int(differs.any(axis=1).argmax()), path != ERROR, order, path))
    return min(found)[::3] if found else None


def _shown(array: Array) -> str:
    return np.array2string(array.squeeze(), precision=6, threshold=6, edgeitems=2)


def _last_change(step: _Plain, samples: list[tuple[Array, Array]], path: str) -> tuple[str, int]:
    """The last of the user's lines to change a part of the state, or else the last to run."""
    latest, changed, seen = ("", 0), None, copy.copy(values(step.state).get(path))

    def trace(frame: Any, event: str, _: Any) -> Any:
        nonlocal latest, changed, seen
        if not (place := in_the_rule([(frame.f_code.co_filename, frame.f_lineno)]))[0]:
            return None
        if not np.array_equal(now := values(step.state).get(path), seen):  # type: ignore[arg-type]
            changed, seen = latest, copy.copy(now)
        latest = place
        return trace

    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        for x, desired in samples:
            step(x, desired.copy())
    finally:
        sys.settrace(tracer)
    return changed or latest
