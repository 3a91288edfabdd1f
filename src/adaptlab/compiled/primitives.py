"""What rules are written with. Each works on scalars, real or complex, and on lanes."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

import adaptlab.compiled.arithmetic  # noqa: F401  (registers the operators)
from adaptlab.checks import Array
from adaptlab.compiled.binding import native
from adaptlab.compiled.fragments import INLINED
from adaptlab.compiled.lanes import BOOLEAN, COMPLEX, REAL, Value, bits_of, extend, widest
from adaptlab.compiled.loops import define_sum, define_update
from adaptlab.compiled.vectors import ComplexVector, Vector
from adaptlab.compiled.views import Measured, known_energy


@native
def where(condition: Value, chosen: Value, otherwise: Value) -> Value:
    """`chosen if condition else otherwise`, for runs that may disagree about the condition."""
    return chosen if condition else otherwise


@native
def anywhere(condition: Value) -> bool:
    """Whether the condition holds in any run, for skipping work that no run needs."""
    return bool(condition)


@native
def as_complex(real: Value, imag: Value) -> Value:
    """`real + 1j * imag`"""
    return complex(real, imag)


@native
def from_parts(example: Value, real: Value, imag: Value) -> Value:
    """`real + 1j * imag` if `example` is complex, and `real` alone if not."""
    return complex(real, imag) if np.iscomplexobj(example) else real


def abs2(z: Value) -> Value:
    """The squared magnitude of a real or complex number."""
    return (z * z.conjugate()).real


def sign(z: Value) -> Value:
    """The sign of a real number, or of each part of a complex one."""
    return from_parts(z, np.sign(z.real), np.sign(z.imag))


@native
def dot(a: Array, b: Array) -> Value:
    """Σ a[k] b[k], with no conjugate: the output of weights `a` on regressor `b`."""
    return a @ b


@native
def inner(a: Array, b: Array) -> Value:
    """Σ conj(a[k]) b[k]"""
    return np.vdot(a, b)


@native
def energy(x: Array) -> Value:
    """Σ |x[k]|²"""
    return inner(x, x).real


@native
def add_scaled(y: Array, gain: Value, x: Array) -> None:
    """y += gain · x"""
    y += gain * x


@native
def add_conjugate(y: Array, gain: Value, x: Array) -> None:
    """y += gain · conj(x)"""
    y += gain * x.conj()


@native
def blend(y: Array, keep: Value, gain: Value, x: Array) -> None:
    """y = keep · y + gain · conj(x)"""
    y[:] = keep * y + gain * x.conj()


@native
def mix(y: Array, keep: Value, gain: Value, x: Array) -> None:
    """y = keep · y + gain · x"""
    y[:] = keep * y + gain * x


def scale(y: Array, gain: Value) -> None:
    """y = gain · y"""
    for k in range(len(y)):
        y[k] *= gain


def fill(y: Array, value: Value) -> None:
    """y[:] = value"""
    for k in range(len(y)):
        y[k] = value


def copy(y: Array, x: Array) -> None:
    """y[:] = x[: len(y)]"""
    for k in range(len(y)):
        y[k] = x[k]


def delay(line: Array, places: int) -> None:
    """Move the contents of a delay line along, to make room at its front."""
    if places == 1:  # Spelled out, this compiles to a block move.
        for k in range(len(line) - 1, 0, -1):
            line[np.uintp(k)] = line[np.uintp(k - 1)]  # Unsigned, so that no index can wrap round.
    else:
        for k in range(len(line) - 1, places - 1, -1):
            line[np.uintp(k)] = line[np.uintp(k - places)]


def push(line: Array, sample: Value) -> None:
    """Put a new sample at the front of a delay line."""
    delay(line, 1)
    line[0] = sample


def _select(mask: Vector, chosen: Any, otherwise: Any) -> Any:
    if isinstance(chosen, Vector):
        return mask.select(chosen, otherwise)
    return ComplexVector(
        mask.select(chosen.real, otherwise.real), mask.select(chosen.imag, otherwise.imag)
    )


def _any(mask: Vector) -> Any:
    bits = bits_of(mask)
    return mask.builder.icmp_unsigned("!=", bits, bits.type(0))


def on_scalars(function: Any, implement: Any) -> None:
    """Compile a function of numbers as what `implement` returns, given their types."""

    @overload(function, strict=False, jit_options=INLINED)
    def _(*kinds: Any) -> Any:
        if all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
            return implement(*kinds)
        return None


@overload(energy, strict=False, jit_options=INLINED)
def _energy(x: Any) -> Any:
    return (lambda x: known_energy(x)) if isinstance(x, Measured) else lambda x: inner(x, x).real


extend(where, lambda _, a, b: (widest(a, b), BOOLEAN, widest(a, b), widest(a, b)), _select)
extend(anywhere, lambda mask: (types.boolean, BOOLEAN), _any)
extend(as_complex, lambda real, imag: (COMPLEX, REAL, REAL), ComplexVector)
extend(
    from_parts,
    lambda example, real, imag: (example, example, REAL, REAL),
    lambda example, real, imag: real if isinstance(example, Vector) else ComplexVector(real, imag),
)
on_scalars(where, lambda *_: lambda *a: a[1] if a[0] else a[2])
on_scalars(anywhere, lambda _: lambda *a: bool(a[0]))
on_scalars(as_complex, lambda *_: lambda *a: complex(a[0], a[1]))
on_scalars(
    from_parts,
    lambda example, *_: (
        (lambda *a: complex(a[1], a[2])) if isinstance(example, types.Complex) else lambda *a: a[1]
    ),
)
define_sum(dot, conjugate=False)
define_sum(inner, conjugate=True)
define_update(add_scaled, conjugate=False)
define_update(add_conjugate, conjugate=True)
define_update(mix, conjugate=False)
define_update(blend, conjugate=True)
