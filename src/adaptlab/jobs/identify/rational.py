"""Pole-zero models, and their response to a signal.

A model is y = Σ B(q)/A(q) · x(t − delay) over the inputs, plus a constant and the decay of an
initial state. Inputs that share a denominator form a *part*. The polynomials are written in powers
of the difference Δ = 1 − q⁻¹:

    A = Δⁿ + q⁻¹ Σ a[k] Δᵏ,      B = Σ b[k] Δᵏ.

Slow poles crowd together near 1, where coefficients of q⁻¹ cannot tell them apart and these can.
An integrator is a[0] = 0.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp.least_squares import regress
from adaptlab.jobs.identify.record import ScaledRecord, Start


class Form(NamedTuple):
    """The shape of one part. `order` counts the integrators, and `terms` is at most one more."""

    inputs: tuple[int, ...]
    delays: tuple[int, ...]
    order: int
    terms: int
    integrators: int = 0


class Structure(NamedTuple):
    forms: tuple[Form, ...]
    start: Start

    @property
    def size(self) -> int:
        """The number of parameters, without those of the initial state."""
        return sum(f.order - f.integrators + f.terms * len(f.inputs) for f in self.forms)

    @property
    def order(self) -> int:
        return sum(form.order for form in self.forms)

    @property
    def unknown(self) -> int:
        """How many of the first outputs depend on inputs that are unknown."""
        return max(max(form.delays) for form in self.forms) if self.start is Start.RUNNING else 0


class Part(NamedTuple):
    """`b` has a row for each input, and `poles` leaves out the integrators."""

    form: Form
    a: Array
    b: Array
    poles: Array


class Rational(NamedTuple):
    structure: Structure
    parts: tuple[Part, ...]
    residual: float
    """The mean squared error in the view that it was fitted to."""

    @property
    def poles(self) -> list[Array]:
        return [part.poles for part in self.parts]

    @property
    def slowest(self) -> float:
        """The largest radius of any pole."""
        return float(max(abs(poles_of(part.a)).max() for part in self.parts))

    def respond(self, x: Array) -> Array:
        """What each channel of `x` adds to the output, from rest."""
        outputs = np.zeros_like(x)
        for form, a, numerators, _ in self.parts:
            for channel, delay, b in zip(form.inputs, form.delays, numerators, strict=True):
                signal = x[: max(len(x) - delay, 0), channel].copy()
                outputs[delay:, channel] = b @ differences(a, signal, form.terms)
        return outputs

    def impulse_response(self, length: int) -> Array:
        impulse = np.zeros((length, sum(len(part.b) for part in self.parts)), self.parts[0].a.dtype)
        impulse[0] = 1
        return self.respond(impulse)

    def simulate(self, record: ScaledRecord, known: int | None = None) -> tuple[Array, Array]:
        """The output, with its constant and initial state fitted to the first `known` samples.

        Also returns the constant, and with a state, one for each part that is added to its B·x.
        """
        first, start = self.structure.unknown, self.structure.start
        forced = self.respond(record.x - record.starts[start]).sum(axis=1)[first:]
        ones = np.ones_like(forced)
        free = [differences(part.a, ones, len(part.a)) for part in self.parts if start.has_state]
        rows, fitted = np.vstack([ones, *free]), slice(known and known - first)
        state = regress(rows[:, fitted], (record.y[first:] - forced)[fitted])
        output = np.pad(forced + state @ rows, (first, 0), "edge")
        return output, state[np.cumsum([0, 1, *map(len, free)])[:-1]]


def poles_of(a: Array) -> Array:
    if len(a) < 2:
        return 1 - a
    lags = np.arange(len(a))
    companion: Array = (lags[:, None] < lags) - a
    if a.dtype.kind == "c":
        return 1 + np.linalg.eigvals(companion)
    # NumPy's checks would take several times as long as the roots do.
    real, imaginary, *_ = lapack.dgeev(companion, compute_vl=0, compute_vr=0)
    return np.asarray(1 + real + 1j * imaginary if imaginary.any() else 1 + real)


def denominator(poles: Array, integrators: int, like: Array) -> Array:
    """The inverse of `poles_of`, real if `like` is."""
    a: list[complex] = []
    for pole in [*poles.tolist(), *[1] * integrators]:
        a = [(1 - pole) * x + pole * y for x, y in zip([*a, 0], [0, *a], strict=True)]
        a[-1] += 1 - pole
    return np.array(a if like.dtype.kind == "c" else np.real(a), like.dtype)


def in_lags(coefficients: Array) -> Array:
    """A polynomial in Δ as one in q⁻¹."""
    lags = coefficients[-1:]
    for coefficient in coefficients[-2::-1]:
        lags = np.convolve(lags, [1, -1])
        lags[0] += coefficient
    return lags


def differences(a: Array, signal: Array, rows: int | Array, shift: int = 0) -> Array:
    """So many new rows, or these, with rows[k, t] = Δᵏ/A · signal[t + shift], from rest."""
    rows = np.empty((rows, len(signal)), a.dtype) if isinstance(rows, int) else rows
    _advance_for(a.dtype)(a, signal, shift, rows, np.zeros(len(a), a.dtype))
    return rows


@cache
def _advance_for(dtype: np.dtype[Any]) -> Callable[..., None]:
    """A short record's search would spend a tenth of its time on checking these types."""
    row = np.zeros(1, dtype)
    return _advance.specialised(row, row, 0, np.zeros((1, 1), dtype), row)


@Kernel
def _advance(a: Array, signal: Array, shift: int, rows: Array, state: Array) -> None:
    order, fed_back = len(a), 0 * a[0]
    for t in range(rows.shape[1]):
        value = (signal[t + shift] if t + shift >= 0 else 0) - fed_back
        if abs(value.real) + abs(value.imag) < 1e-100:
            value = 1e-100  # A decaying state would become subnormal, which is slow.
        if order < len(rows):
            rows[order, t] = value
        fed_back = 0
        for k in range(order - 1, -1, -1):
            state[k] = value = value + state[k]
            fed_back += a[k] * value
            if k < len(rows):
                rows[k, t] = value
