"""Works out what to tell the user about a block that a stream could not get through."""

import copy
from bdb import BdbQuit
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError, explain_failure
from adaptlab.filters.result import DivergenceError
from adaptlab.filters.rule.probing import OF_A_RULE
from adaptlab.filters.running import Failed, Running
from adaptlab.filters.streaming.dispatch import Way
from adaptlab.filters.streaming.signals import ABSENT, require_finite

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


def report(
    failure: BaseException, filter: "Filter", running: Running, x: Array, d: Array, frozen: bool
) -> NoReturn:
    """Raise the error that best says what went wrong. `filter` is as the user gave it."""
    plain = not running.compiled and isinstance(failure, Exception)
    if plain and not isinstance(failure, Failed | RuleError | BdbQuit):
        raise explain_failure(failure, "the rule failed") from failure  # type: ignore[arg-type]
    if not isinstance(failure, (Failed, *OF_A_RULE)):
        raise failure
    x, d = np.atleast_1d(x), d if d is ABSENT else np.atleast_1d(d)
    require_finite(x, d)
    if not isinstance(failure, Failed):
        fresh = running if running.samples else Running(running.filter, running.given, True)
        failure = _locate(failure, fresh, x, d, frozen)
    if isinstance(failure, Failed):
        step = _working_step(running, x, d)
        failure = DivergenceError(str(filter), running.samples + failure.sample, step)
    raise failure from None


def _errors(running: Running, x: Array, d: Array, frozen: bool = False) -> Array:
    how = running.select(Way(frozen, blind=d is ABSENT))
    return running.process(how, x, d, len(x), None)[1]


def _working_step(running: Running, x: Array, d: Array) -> float | None:
    """Try ever smaller steps on this block, from a fresh start, until one shows no burst."""
    filter: Filter = running.filter
    if filter.speed_parameter != "step":
        return None
    line = np.concatenate([running.recent_reference, x.reshape(len(x), -1)]).astype(complex)
    energies = np.cumsum(np.sum(abs(line) ** 2, axis=1))
    loudest = np.max(energies - np.pad(energies, (filter.taps, 0))[: -filter.taps])
    step = min((filter.parameters()["step"] or np.inf) / 2, filter.safe_step(loudest or 1.0))
    for _ in range(12):
        step = float(f"{step:.2g}")
        gentler = filter.replace(step=step).prepared(filter.signal)
        trial = Running(gentler, running.given, running.compiled)
        with suppress(Failed, ValueError):  # Such as a singular matrix in a user's rule.
            if abs(_errors(trial, x, d)).max() <= 10 * trial.peak:
                return step
        step /= 4
    return None


def _locate(error: Exception, running: Running, x: Array, d: Array, frozen: bool) -> Exception:
    """Compiled code knows no line numbers. So find the sample, and run that as plain Python.

    If the filter had diverged before then, that is the cause, and `Failed` is returned.
    """
    done, count = 0, len(x)
    while count > 1:
        span, trial = slice(done, done + count // 2), copy.copy(running)
        try:
            _errors(trial, x[span], d if d is ABSENT else d[span], frozen)
        except Failed as failure:
            return Failed(done + failure.sample)
        except type(error):
            count //= 2
        else:
            running, done, count = trial, span.stop, count - count // 2

    summary = f"the rule failed at sample {running.samples}"
    running = running.as_plain()
    try:
        _errors(running, x[done : done + 1], d if d is ABSENT else d[done : done + 1], frozen)
    except Exception as again:
        return explain_failure(again, summary)
    return RuleError(summary, f"{type(error).__name__}: {error}")
