"""The fit of a pole-zero model by least prediction error, and its uncertainty.

Filtering input and output alike leaves the plant as it is. If the filter whitens the noise, least
output error in that *view* is least prediction error, which feedback does not bias.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.least_squares import RIDGE, regress
from adaptlab.dsp.level import power
from adaptlab.dsp.whitening import whitened
from adaptlab.jobs.identify import rational
from adaptlab.jobs.identify.rational import Part, Rational, Structure, differences, poles_of
from adaptlab.jobs.identify.record import ScaledRecord, Start

ITERATIONS = 12
"""Of each method. A model of the right order needs half as many; others are not worth more."""
EXACT = 1e-13
"""A smaller share of the output's power is rounding, in normal equations."""
_UNFILTERED = np.ones(1)


class Prefiltered:
    """A record through a filter, which starts from rest as the plant may have."""

    def __init__(self, record: ScaledRecord, taps: Array = _UNFILTERED) -> None:
        self.record, self.taps = record, taps
        self.y, self.ones = whitened(record.y, taps), whitened(np.ones_like(record.y), taps)
        self.x = cache(lambda start: whitened(record.x - record.starts[start], taps).T.copy())


def fit(view: Prefiltered, structure: Structure, poles: list[Array], goal: float = 0.0) -> Rational:
    """The model of least error near these poles of each part, by Gauss and Newton's method.

    It gives up on a `goal` for the residual that it is approaching too slowly to reach. With an
    infinite one, Steiglitz and McBride's iteration first finds the right valley from far away.
    """
    problem = _Problem(view, structure)
    best = current = problem.solve(poles)
    for _ in range(ITERATIONS if goal == math.inf else 0):
        last, current = current, problem.moved(current, problem.step(current, measured=True))
        best = current if current.residual < best.residual else best
        if abs(current.residual - last.residual) < 0.01 * last.residual + EXACT:
            break
    # A gain of one in the log-likelihood, or of a thousandth in the error, decides nothing.
    enough = max(1 / len(problem.y), 1e-3)
    for _ in range(ITERATIONS):
        last, step = best, problem.step(best)
        promised = power(step @ best.rows)
        if promised < enough * best.residual + EXACT or 0 < goal < best.residual - 2 * promised:
            break
        trials = (problem.moved(last, share * step) for share in (1, 1 / 4, 1 / 16))
        best = next((trial for trial in trials if trial.residual < last.residual), last)
        if last.residual - best.residual < enough * last.residual:
            break
    return Rational(structure, best.parts, best.residual)


def step_errors(model: Rational, view: Prefiltered, length: int) -> Array:
    """The standard error of each input's step response, if the residual in this view is white.

    Integrators count as estimates too, since a slow lag can pass for one.
    """
    forms = tuple(form._replace(integrators=0) for form in model.structure.forms)
    problem = _Problem(view, Structure(forms, model.structure.start))
    problem.step(at := problem.solve([poles_of(part.a) for part in model.parts]))
    sizes = np.linalg.norm(at.rows, axis=1) + np.finfo(float).tiny
    gram = at.rows.conj() @ at.rows.T / sizes / sizes[:, None]
    spread = np.linalg.inv(np.linalg.cholesky(gram + RIDGE * np.eye(len(gram)))).conj() / sizes
    errors, ones = [], np.ones(length, view.y.dtype)
    for part, span, slopes in zip(model.parts, problem.spans, problem.slopes, strict=True):
        for k, (delay, b) in enumerate(zip(part.form.delays, part.b, strict=True)):
            by_b = differences(part.a, ones, len(b), -delay)
            by_a = differences(part.a, -b @ by_b, len(part.a), -1)
            changes = spread[:, span][:, k * len(b) :][:, : len(b)] @ by_b
            errors.append(np.linalg.norm(changes + spread[:, slopes] @ by_a, axis=0))
    return np.asarray(math.sqrt(at.residual) * np.transpose(errors))


class _Solution(NamedTuple):
    parts: tuple[Part, ...]
    rows: Array
    weights: Array
    error: Array
    residual: float


class _Problem:
    """Variable projection: given the poles, all else enters linearly, so only they are searched.

    The rows are a constant; each part's inputs and initial state, in `spans`; and the derivatives
    with respect to each denominator, in `slopes`.
    """

    def __init__(self, view: Prefiltered, structure: Structure) -> None:
        self.forms, start = structure
        self.first = structure.unknown + (len(view.taps) - 1) * (start is Start.RUNNING)
        self.x, self.y, self.ones = view.x(start), view.y[self.first :], view.ones[self.first :]
        sizes = [
            len(form.inputs) * form.terms + start.has_state * form.order for form in self.forms
        ]
        self.spans, self.linear = _consecutive(1, sizes), 1 + sum(sizes)
        self.slopes = _consecutive(self.linear, [form.order for form in self.forms])

    def solve(self, poles: list[Array]) -> _Solution:
        rows = np.empty((self.slopes[-1].stop, len(self.y)), self.y.dtype)
        rows[0], weights, parts = self.ones, np.empty(self.linear, self.y.dtype), []
        for form, own, span in zip(self.forms, poles, self.spans, strict=True):
            a, row = rational.denominator(own, form.integrators, self.y), span.start
            for k, delay in zip(form.inputs, form.delays, strict=True):
                differences(a, self.x[k], rows[row : (row := row + form.terms)], self.first - delay)
            if row < span.stop:  # With the constant, a step and its differences span every state.
                differences(a, self.ones, rows[row : span.stop])
            parts.append(Part(form, a, weights[span.start : row].reshape(-1, form.terms), own))
        weights[:] = regress(rows[: self.linear], self.y)
        error = self.y - weights @ rows[: self.linear]
        return _Solution(tuple(parts), rows, weights, error, power(error))

    def step(self, at: _Solution, measured: bool = False) -> Array:
        """Gauss and Newton's step, or with the `measured` output, Steiglitz and McBride's."""
        for part, span, slopes in zip(at.parts, self.spans, self.slopes, strict=True):
            output = -at.weights[span] @ at.rows[span]
            differences(part.a, output - at.error if measured else output, at.rows[slopes], -1)
            at.rows[slopes][: part.form.integrators] = 0
        return regress(at.rows, at.error)

    def moved(self, at: _Solution, step: Array) -> _Solution:
        """Poles that would grow are reflected into the unit circle."""
        pairs = zip(at.parts, self.slopes, strict=True)
        poles = (poles_of((part.a + step[own])[part.form.integrators :]) for part, own in pairs)
        return self.solve([each / np.maximum(abs(each), 1) ** 2 for each in poles])


def _consecutive(first: int, sizes: list[int]) -> list[slice]:
    return [slice(first, first := first + size) for size in sizes]
