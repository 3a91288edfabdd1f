"""Pole-zero models, and their response to a signal.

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

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp.least_squares import regress
from adaptlab.jobs.identify.record import Record

EXACT = 1e-13
"""A smaller share of the output's power is rounding, in normal equations."""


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
        return poles_of(self.a[self.structure.integrators :])

    @property
    def slowest(self) -> float:
        """The largest radius of any pole."""
        return 1.0 if self.structure.integrators else float(abs(self.free_poles).max())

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
        return numerators, _in_lags(np.eye(order + 1)[-1]) + np.r_[0, _in_lags(self.a)]

    def respond(self, x: Array, start: int = 0) -> Array:
        """What each channel of `x` adds to the output from sample `start` on, from rest."""
        rows = np.empty((self.structure.terms, len(x) - start), self.a.dtype)
        parts = np.empty((len(self.b), len(x) - start), self.a.dtype)
        for channel, delay in enumerate(self.structure.delays):
            differences(self.a, np.ascontiguousarray(x[:, channel]), start - delay, rows)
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
        start = first_row(self.structure, record)
        forced = self.respond(record.x, start).sum(axis=1)
        free = np.empty((free_terms(self.structure, record), len(forced)), self.a.dtype)
        free_response(self.a, free)
        state = regress(free[:, : known - start], record.y[start:known] - forced[: known - start])
        output = forced + state @ free
        return np.concatenate([np.full(start, output[0]), output]), state[0]


def first_row(structure: Structure, record: Record) -> int:
    """Before this sample the output depends on input from before the record."""
    return 0 if record.at_rest else max(structure.delays)


def free_terms(structure: Structure, record: Record) -> int:
    return 1 if record.at_rest else structure.order + 1


def free_response(a: Array, rows: Array) -> None:
    """A lone offset, or a step through 1/A and its differences, which span every initial state."""
    rows[0] = 1
    if len(rows) > 1:
        differences(a, rows[0], 0, rows)


def poles_of(a: Array) -> Array:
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


def differences(a: Array, signal: Array, shift: int, rows: Array) -> None:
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
