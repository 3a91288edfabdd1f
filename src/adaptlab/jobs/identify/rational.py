"""Pole-zero models, and their fit by least output error.

A model is y = Σ B(q)/A(q) · x(t − delay) over the input's channels, plus a constant and the decay
of an unknown initial state. Its polynomials are written in powers of the difference Δ = 1 − q⁻¹:

    A = Δⁿ + q⁻¹ Σ a[k] Δᵏ,      B = Σ b[k] Δᵏ.

Slow poles crowd together near 1, where coefficients of q⁻¹ cannot tell them apart and these can.
An integrator is a[0] = 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyadd

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.jobs.batch import RIDGE, regress
from adaptlab.jobs.choosing import power
from adaptlab.jobs.identify.record import Record

EXACT = 1e-13
"""A smaller share of the output's power is rounding, in normal equations."""
ITERATIONS = 12
"""Of each method. A model of the right order needs half as many; others are not worth more."""


@dataclass(frozen=True)
class Structure:
    order: int
    """The number of poles, integrators included."""
    terms: int
    """In each numerator, from its delay on: at most `order + 1`."""
    delays: tuple[int, ...]
    integrators: int = 0

    @property
    def size(self) -> int:
        return self.order - self.integrators + self.terms * len(self.delays)


@dataclass(frozen=True)
class Rational:
    structure: Structure
    a: Array
    b: Array
    """Of shape (channels, terms)."""
    residual: float
    """The mean squared error on the record that it was fitted to."""

    @property
    def gain(self) -> Array:
        """For each input, at 0 Hz and without the integrators."""
        return np.asarray(self.b[:, 0] / np.r_[self.a, 1][self.structure.integrators])

    @cached_property
    def free_poles(self) -> Array:
        """The poles other than the integrators."""
        return _poles(self.a[self.structure.integrators :])

    def criterion(self, samples: int) -> float:
        """Schwarz's information criterion. Each pole also brings an initial state."""
        parameters = self.structure.size + self.structure.order
        return samples * math.log(self.residual + EXACT) + parameters * math.log(samples)

    def polynomials(self) -> tuple[Array, Array]:
        """The numerators, one a column, and the denominator, in powers of q⁻¹."""
        order, terms, delays = self.structure.order, self.structure.terms, self.structure.delays
        numerators = np.zeros((max(delays) + terms, len(delays)), self.b.dtype)
        for column, b, delay in zip(numerators.T, self.b, delays, strict=True):
            column[delay : delay + terms] = _in_lags(b)
        return numerators, polyadd(_in_lags(np.eye(order + 1)[-1]), np.r_[0, _in_lags(self.a)])

    def respond(self, x: Array, start: int = 0) -> Array:
        """What each channel of `x` adds to the output from sample `start` on, from rest."""
        rows = np.empty((self.structure.terms, len(x) - start), self.a.dtype)
        parts = np.empty((len(self.b), len(x) - start), self.a.dtype)
        for channel, delay in enumerate(self.structure.delays):
            _differences(self.a, np.ascontiguousarray(x[:, channel]), start - delay, rows)
            parts[channel] = self.b[channel] @ rows
        return parts.T

    def impulse_response(self, length: int) -> Array:
        impulse = np.zeros((length, len(self.b)), self.a.dtype)
        impulse[0] = 1
        return self.respond(impulse)

    def simulate(self, record: Record, known: int) -> tuple[Array, complex]:
        """The output, with its constant and initial state fitted to the first `known` samples.

        Also returns the constant, as a term added to B·x or, after rest, to the output.
        """
        start = _first_row(self.structure, record)
        forced = self.respond(record.x, start).sum(axis=1)
        free = np.empty((_free_terms(self.structure, record), len(forced)), self.a.dtype)
        _free_response(self.a, free)
        state = regress(free[:, : known - start], record.y[start:known] - forced[: known - start])
        output = forced + state @ free
        return np.concatenate([np.full(start, output[0]), output]), state[0]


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


def gain_errors(model: Rational, record: Record) -> Array:
    """The standard error of each input's gain, if the residual on this record is white."""
    structure, problem = model.structure, _Problem(record, model.structure)
    at = problem.solve(model.a)
    problem.step(at, at.output)
    steady = problem.linear + structure.integrators
    slopes = np.zeros((len(at.rows), len(model.b)), model.a.dtype)
    slopes[problem.free : problem.linear : structure.terms] = np.eye(len(model.b))
    slopes[steady : steady + 1] = -model.gain
    slopes /= np.r_[model.a, 1][structure.integrators]
    sizes = np.linalg.norm(at.rows, axis=1, keepdims=True) + np.finfo(float).tiny
    rows, slopes = at.rows / sizes, slopes / np.where(slopes, sizes, 1)
    solved = np.linalg.solve(rows.conj() @ rows.T + RIDGE * np.eye(len(rows)), slopes.conj())
    return np.asarray(np.sqrt(at.model.residual * abs((slopes * solved).sum(axis=0))))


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
        self.start, self.free = _first_row(structure, record), _free_terms(structure, record)
        self.linear = self.free + structure.terms * len(structure.delays)
        self.x, self.y = np.ascontiguousarray(record.x.T), record.y[self.start :]

    def solve(self, a: Array) -> _Solution:
        rows = np.empty((self.linear + len(a), len(self.y)), a.dtype)
        _free_response(a, rows[: self.free])
        forced = rows[self.free : self.linear].reshape(len(self.x), self.structure.terms, -1)
        for channel, delay in enumerate(self.structure.delays):
            _differences(a, self.x[channel], self.start - delay, forced[channel])
        weights = regress(rows[: self.linear], self.y)
        output = weights @ rows[: self.linear]
        b = weights[self.free :].reshape(len(self.x), -1)
        model = Rational(self.structure, a, b, power(self.y - output))
        return _Solution(model, rows, output, weights[0] if self.at_rest else 0)

    def step(self, at: _Solution, output: Array) -> Array:
        """Gauss and Newton's step for the model's output, Steiglitz and McBride's for the true."""
        _differences(at.model.a, at.offset - output, -1, at.rows[self.linear :])
        at.rows[self.linear : self.linear + self.structure.integrators] = 0
        return regress(at.rows, self.y - at.output)[self.linear :]

    def stable(self, a: Array) -> Array:
        """Poles that would grow are reflected into the unit circle."""
        poles = _poles(a[self.structure.integrators :])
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


def _first_row(structure: Structure, record: Record) -> int:
    """Before this sample the output depends on input from before the record."""
    return 0 if record.at_rest else max(structure.delays)


def _free_terms(structure: Structure, record: Record) -> int:
    return 1 if record.at_rest else structure.order + 1


def _free_response(a: Array, rows: Array) -> None:
    """A lone offset, or a step through 1/A and its differences, which span every initial state."""
    rows[0] = 1
    if len(rows) > 1:
        _differences(a, rows[0], 0, rows)


def _poles(a: Array) -> Array:
    if len(a) < 2:
        return 1 - a
    lags = np.arange(len(a))
    return 1 + np.linalg.eigvals((lags[:, None] < lags) - a)


def _in_lags(coefficients: Array) -> Array:
    lags = coefficients[-1:]
    for coefficient in coefficients[-2::-1]:
        lags = np.convolve(lags, [1, -1])
        lags[0] += coefficient
    return lags


def _differences(a: Array, signal: Array, shift: int, rows: Array) -> None:
    """rows[k, t] = Δᵏ/A · signal[t + shift], from rest at t = 0."""
    _advance(a, signal, shift, rows, np.zeros(len(a) + 1, rows.dtype))


@Kernel
def _advance(a: Array, signal: Array, shift: int, rows: Array, state: Array) -> None:
    order = len(a)
    for t in range(rows.shape[1]):
        value = signal[t + shift] if t + shift >= 0 else 0
        for k in range(order):
            value -= a[k] * state[k]
        if abs(value.real) + abs(value.imag) < 1e-100:
            value = 1e-100  # A decaying state would become subnormal, which is slow.
        state[order] = value
        for k in range(order - 1, -1, -1):
            value += state[k]
            state[k] = value
        for k in range(len(rows)):
            rows[k, t] = state[k]
