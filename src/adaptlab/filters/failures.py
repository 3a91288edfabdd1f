"""Works out what to tell the user about a block that a stream could not get through."""

import copy
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError, explain_failure
from adaptlab.filters.running import Failed, Running

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


OF_A_RULE = ValueError, LookupError, ArithmeticError, AssertionError  # What compiled code raises.


def _errors(running: Running, x: Array, d: Array | None, frozen: bool = False) -> Array:
    how = running.select(frozen, blind=d is None)
    return running.process(how, x, d, len(x), None)[1]


def working_step(running: Running, x: Array, d: Array | None) -> float | None:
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


def locate(
    error: Exception, running: Running, x: Array, d: Array | None, frozen: bool
) -> Exception:
    """Compiled code knows no line numbers. So find the sample, and run that as plain Python.

    If the filter had diverged before then, that is the cause, and `Failed` is returned.
    """
    done, count = 0, len(x)
    while count > 1:
        span, trial = slice(done, done + count // 2), copy.copy(running)
        try:
            _errors(trial, x[span], None if d is None else d[span], frozen)
        except Failed as failure:
            return Failed(done + failure.sample)
        except type(error):
            count //= 2
        else:
            running, done, count = trial, span.stop, count - count // 2

    summary = f"the rule failed at sample {running.samples}"
    running = running.as_plain()
    try:
        _errors(running, x[done : done + 1], None if d is None else d[done : done + 1], frozen)
    except Exception as again:
        return explain_failure(again, summary)
    return RuleError(summary, f"{type(error).__name__}: {error}")
