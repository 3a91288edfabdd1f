"""The fit of a pole-zero model by least output error, and its uncertainty."""

import math
from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.least_squares import RIDGE, regress
from adaptlab.dsp.level import power
from adaptlab.jobs.identify.rational import (
    EXACT,
    Rational,
    Structure,
    differences,
    first_row,
    free_response,
    free_terms,
    poles_of,
)
from adaptlab.jobs.identify.record import Record

ITERATIONS = 12
"""Of each method. A model of the right order needs half as many; others are not worth more."""


def fit(
    record: Record,
    structure: Structure,
    poles: Array,
    *,
    explore: bool = False,
    goal: float = math.inf,
) -> Rational:
    """The model of least output error near these free poles, by Gauss and Newton's method.

    With `explore`, Steiglitz and McBride's iteration comes first. It need not end at a minimum,
    but it finds the right valley from far away. The search gives up on a `goal` for the residual
    that it is approaching too slowly to reach.
    """
    problem = _Problem(record, structure)
    best = current = problem.solve(problem.denominator(poles))
    if structure.order == structure.integrators:
        return best.model
    for _ in range(ITERATIONS if explore else 0):
        last = current.model
        current = problem.solve(problem.stable(last.a + problem.step(current, problem.y)))
        best = min(best, current, key=lambda solution: solution.model.residual)
        if abs(current.model.residual - last.residual) < 0.01 * last.residual + EXACT:
            break
    # A gain of one in the log-likelihood, or of a thousandth in the error, decides nothing.
    enough = max(1 / len(problem.y), 1e-3)
    for _ in range(ITERATIONS):
        last, step = best.model, problem.step(best, best.output)
        for share in (1, 1 / 4, 1 / 16):
            current = problem.solve(problem.stable(last.a + share * step))
            if current.model.residual < (1 + enough) * last.residual + EXACT:
                break
        best = min(best, current, key=lambda solution: solution.model.residual)
        progress = last.residual - best.model.residual
        if progress < enough * last.residual + EXACT or best.model.residual - 2 * progress > goal:
            break
    return best.model


def step_errors(model: Rational, record: Record, length: int) -> Array:
    """The standard error of each input's step response, if the residual on this record is white.

    Integrators count as estimates too, since a slow lag can pass for one.
    """
    problem = _Problem(record, replace(model.structure, integrators=0))
    at = problem.solve(model.a)
    problem.step(at, at.output)
    rows, channels = at.rows, len(model.b)
    sizes = np.linalg.norm(rows, axis=1, keepdims=True) + np.finfo(float).tiny
    rows /= sizes
    factor = np.linalg.cholesky(rows.conj() @ rows.T + RIDGE * np.eye(len(rows)))
    spread = (np.linalg.inv(factor).conj() / sizes.T)[:, problem.free :]

    errors, ones = np.empty((length, channels)), np.ones(length, model.a.dtype)
    for channel, delay in enumerate(model.structure.delays):
        slopes = np.zeros((spread.shape[1], length), model.a.dtype)
        own = slopes[channel * model.structure.terms :][: model.structure.terms]
        differences(model.a, ones, -delay, own)
        differences(model.a, -model.b[channel] @ own, -1, slopes[model.b.size :])
        errors[:, channel] = np.linalg.norm(spread @ slopes, axis=0)
    return math.sqrt(at.model.residual) * errors


@dataclass(frozen=True)
class _Solution:
    model: Rational
    rows: Array
    """The regressors, and room for the derivatives with respect to the denominator."""
    output: Array
    offset: complex
    """The part of the output that does not pass through the denominator."""


class _Problem:
    """Given the denominator, all else enters linearly, so only the denominator is searched."""

    def __init__(self, record: Record, structure: Structure) -> None:
        self.structure, self.at_rest = structure, record.at_rest
        self.start, self.free = first_row(structure, record), free_terms(structure, record)
        self.linear = self.free + structure.terms * len(structure.delays)
        self.x, self.y = np.ascontiguousarray(record.x.T), record.y[self.start :]

    def solve(self, a: Array) -> _Solution:
        rows = np.empty((self.linear + len(a), len(self.y)), a.dtype)
        free_response(a, rows[: self.free])
        forced = rows[self.free : self.linear].reshape(len(self.x), self.structure.terms, -1)
        for channel, delay in enumerate(self.structure.delays):
            differences(a, self.x[channel], self.start - delay, forced[channel])
        weights = regress(rows[: self.linear], self.y)
        output = weights @ rows[: self.linear]
        b = weights[self.free :].reshape(len(self.x), -1)
        model = Rational(self.structure, a, b, power(self.y - output))
        return _Solution(model, rows, output, weights[0] if self.at_rest else 0)

    def step(self, at: _Solution, output: Array) -> Array:
        """Gauss and Newton's step for the model's output, Steiglitz and McBride's for the true."""
        differences(at.model.a, at.offset - output, -1, at.rows[self.linear :])
        at.rows[self.linear : self.linear + self.structure.integrators] = 0
        return regress(at.rows, self.y - at.output)[self.linear :]

    def stable(self, a: Array) -> Array:
        """Poles that would grow are reflected into the unit circle."""
        poles = poles_of(a[self.structure.integrators :])
        if not (growing := abs(poles) > 1).any():
            return a
        poles[growing] = 1 / poles[growing].conj()
        return self.denominator(poles)

    def denominator(self, poles: Array) -> Array:
        a = np.zeros(self.structure.integrators + len(poles), complex)
        free = a[self.structure.integrators :]
        for order, pole in enumerate(poles):
            free[1 : order + 1] = (1 - pole) * free[1 : order + 1] + pole * free[:order]
            free[0] *= 1 - pole
            free[order] += 1 - pole
        return a if np.iscomplexobj(self.y) else a.real.copy()
