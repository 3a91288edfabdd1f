"""The one way in which a job chooses among models, and the evidence for its verdict.

Each candidate is scored by its loss on each of the same few blocks of data that it did not learn
from: held-out samples, or a priori errors. Blocks are long enough to be nearly independent, so
the scatter of a difference between two candidates, block by block, gives its standard error.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy.special import stdtrit

from adaptlab.checks import Array
from adaptlab.filters import DivergenceError

T = TypeVar("T")

BLOCKS = 16
"""Enough to know a standard error within a fifth, and few enough to keep each block long."""
CONFIDENCE = 0.975
"""Of a gain's lower bound: the lower end of the usual 95% interval."""


@dataclass(frozen=True)
class Gain:
    """How far one loss lies below another, in decibels."""

    db: float
    error: float
    """The standard error of `db`."""
    at_least: float
    """A lower confidence bound. The gain is clear if this is above zero."""

    def __str__(self) -> str:
        return f"{self.db:.1f} ± {self.error:.1f} dB"


@dataclass(frozen=True)
class Choice(Generic[T]):
    """The winner, and its loss on each block."""

    winner: T
    losses: Array


def block_losses(error: Array, blocks: int = BLOCKS) -> Array:
    """The mean of |error|² in each of `blocks` stretches of the first axis, or in each sample."""
    count = min(blocks, len(error))
    edges = np.arange(count + 1) * len(error) // count * error[0].size
    squares = np.square(abs(error) if np.iscomplexobj(error) else error, dtype=float).ravel()
    return np.asarray(np.add.reduceat(squares, edges[:-1]) / (edges[1:] - edges[:-1]))


def choose(
    candidates: Iterable[T], losses_of: Callable[[T], Array], tolerance: float = 0.0
) -> Choice[T]:
    """The first candidate whose mean loss is within one standard error of the least.

    List the candidates simplest first. A further share `tolerance` of the least loss is forgiven,
    for a difference that is real but not worth having. A candidate whose losses are not finite,
    or that raises `DivergenceError`, loses. If all do, the error is raised.
    """
    scored: list[tuple[T, Array]] = []
    failures: list[ArithmeticError] = []
    for candidate in candidates:
        try:
            losses = np.asarray(losses_of(candidate), float)
        except DivergenceError as failure:
            failures.append(failure)
            continue
        if np.isfinite(losses).all():
            scored.append((candidate, losses))
        else:
            failures.append(ArithmeticError("every model that was tried diverged"))
    if not scored:
        raise failures[0]
    best = min((losses for _, losses in scored), key=np.mean)

    def is_as_good(losses: Array) -> bool:
        # Unclipped, one burst of any size would be excused by the scatter that it causes.
        scatter = _standard_error(np.minimum(losses - best, best))
        return bool(losses.mean() <= (1 + tolerance) * best.mean() + scatter)

    winner, losses = next(pair for pair in scored if is_as_good(pair[1]))
    return Choice(winner, losses)


def gain(losses: Array, baseline: Array) -> Gain:
    """The ratio of the mean losses on the same blocks, with its error by the delta method."""
    floor = 1e-30 * max(losses.mean(), baseline.mean()) + np.finfo(float).tiny
    ours, theirs = losses.mean() + floor, baseline.mean() + floor
    db = 10 * math.log10(theirs / ours)
    if len(losses) < 2:
        return Gain(db, math.inf, -math.inf)
    error = 10 / math.log(10) * _standard_error(baseline / theirs - losses / ours)
    return Gain(db, error, db - float(stdtrit(len(losses) - 1, CONFIDENCE)) * error)


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else 0.0
