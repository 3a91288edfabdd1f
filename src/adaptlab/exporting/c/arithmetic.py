"""Operators and functions of numbers, as Python means them, on scalars or element by element."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce, wraps
from typing import Any

from adaptlab.exporting.c import arrays, loops, scalars
from adaptlab.exporting.c.arrays import Array, Computed
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import (
    BOOL,
    COMPLEX,
    REAL,
    Kind,
    Scalar,
    Span,
    Type,
    Untranslatable,
    binary,
    cast,
    libm,
    named,
    scalar,
)


def elementwise(function: Callable[..., Scalar]) -> Callable[..., Any]:
    """Extend a function of scalars to arrays, which broadcast."""

    @wraps(function)
    def extended(body: Body, *operands: Any, **options: Any) -> Scalar | Computed:
        given = [each for each in operands if isinstance(each, Array)]
        if not given:
            return function(body, *map(scalar, operands), **options)
        shape = arrays.common_shape(given)
        once = (each if isinstance(each, Array) else body.simple(scalar(each)) for each in operands)
        spread = [arrays.broadcast(each, shape) for each in once]
        return Computed(
            shape, lambda at: function(body, *(each.at(at) for each in spread), **options)
        )

    return extended


def _spanning(value: Scalar, span: Span | None) -> Scalar:
    return replace(value, type=Type(Kind.INT, span)) if value.kind == Kind.INT else value


@elementwise
def operate(body: Body, a: Scalar, b: Scalar, *, symbol: str) -> Scalar:
    if symbol == "**":
        return _power(body, a, b)
    if symbol not in ("//", "%"):
        return binary(symbol, a, b)
    if None not in (a.known, b.known) and b.known:
        return scalar(scalars.OPERATIONS[symbol](a.known, b.known))
    if max(a.kind, b.kind) > Kind.INT and symbol == "%":
        return scalar(body.call(loops.real_modulo, a, b))
    if max(a.kind, b.kind) > Kind.INT:
        return libm("floor", binary("/", a, b))
    if not body.checked or (a.lies_in(0, math.inf) and b.lies_in(1, math.inf)):
        return binary(symbol, a, b)
    if symbol == "%":
        span = b.span and (min(b.span[0] + 1, 0), max(b.span[1] - 1, 0))
        return _spanning(body.call(loops.modulo, a, b), span)
    return _spanning(body.call(loops.floor_divide, a, b), (a.type | scalars.negative(a).type).span)


def _power(body: Body, base: Scalar, exponent: Scalar) -> Scalar:
    if None not in (base.known, exponent.known) and exponent.known != 2:
        return scalar(base.known**exponent.known)
    if exponent.known in (1, 2, 3, 4):
        is_short = base.binding == scalars.ATOM and len(base.text) < 20 and base.text[0] != "_"
        if exponent.known == 2 and base.kind > Kind.INT and not is_short and base.known is None:
            return scalar(body.call(loops.square, base))
        base = base if is_short else body.simple(base)
        return reduce(partial(binary, "*"), [base] * int(exponent.known))
    if Kind.COMPLEX in (base.kind, exponent.kind):
        return libm("cpow", base, exponent, type=COMPLEX)
    return libm("sqrt", base) if exponent.known == 0.5 else libm("pow", base, exponent)


@elementwise
def negative(_: Body, value: Scalar) -> Scalar:
    return scalars.negative(value)


@elementwise
def invert(_: Body, value: Scalar) -> Scalar:
    return scalars.negation(value) if value.kind == Kind.BOOL else scalars.negative(value) - 1


@elementwise
def where(_: Body, condition: Scalar, chosen: Scalar, otherwise: Scalar) -> Scalar:
    return scalars.choice(condition, chosen, otherwise)


@elementwise
def real(_: Body, z: Scalar) -> Scalar:
    if z.kind != Kind.COMPLEX:
        return z
    return libm("creal", z) if z.known is None else scalar(z.known.real)


@elementwise
def imag(_: Body, z: Scalar) -> Scalar:
    if z.kind != Kind.COMPLEX:
        return scalar(0.0 if z.kind == Kind.REAL else 0)
    return libm("cimag", z) if z.known is None else scalar(z.known.imag)


@elementwise
def conjugate(_: Body, z: Scalar) -> Scalar:
    return libm("conj", z, type=COMPLEX) if z.kind == Kind.COMPLEX else z


@elementwise
def as_complex(_: Body, real: Scalar, imag: Scalar) -> Scalar:
    return real + imag * named("I", COMPLEX)


def from_parts(body: Body, example: Scalar, real: Scalar, imag: Scalar) -> Any:
    return as_complex(body, real, imag) if example.kind == Kind.COMPLEX else real


@elementwise
def as_real(_: Body, value: Scalar) -> Scalar:
    if value.known is not None:
        return scalar(float(value.known))
    return value if value.kind == Kind.REAL else cast(scalars.converted(value, REAL), REAL)


@elementwise
def as_whole(_: Body, value: Scalar) -> Scalar:
    if value.kind == Kind.BOOL:
        return replace(value, type=Type(Kind.INT, value.span))
    return scalars.converted(value, scalars.word(64))


@elementwise
def absolute(body: Body, value: Scalar) -> Scalar:
    if value.kind > Kind.INT:
        return libm("cabs" if value.kind == Kind.COMPLEX else "fabs", value)
    span = value.span and (0, min(max(map(abs, value.span)), scalars.INT64[1]))
    roomy = _spanning(value, span and (-span[1], span[1]))  # The most negative has no opposite.
    return _spanning(body.call(loops.magnitude, roomy), span)


@elementwise
def signum(body: Body, value: Scalar) -> Scalar:
    if value.kind == Kind.COMPLEX:
        value = body.simple(value)
        return scalars.choice(value, binary("/", value, absolute(body, value)), scalar(0))
    sign = _spanning(body.call(loops.signum, value), (-1, 1))
    return sign if value.kind < Kind.REAL else cast(sign, REAL)


@elementwise
def extreme(body: Body, a: Scalar, b: Scalar, *, pick: Callable[..., int]) -> Scalar:
    """The `min` or the `max` of two."""
    low, high = (a, b) if pick is min else (b, a)
    if binary("<=", low, high).known or b.known == -pick(-math.inf, math.inf):
        return a
    if binary(">=", low, high).known:
        return b
    span = a.span and b.span and (pick(a.span[0], b.span[0]), pick(a.span[1], b.span[1]))
    return _spanning(body.call(loops.minimum if pick is min else loops.maximum, a, b), span)


_ALSO_COMPLEX = {"sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh"}


@elementwise
def real_function(_: Body, *arguments: Scalar, name: str) -> Scalar:
    """One of libm's."""
    if all(each.kind < Kind.COMPLEX for each in arguments):
        return libm(name, *arguments)
    if name not in _ALSO_COMPLEX:
        raise Untranslatable(f"{name} needs a real number")
    return libm(f"c{name}", *arguments, type=COMPLEX)


@elementwise
def angle(_: Body, z: Scalar) -> Scalar:
    return libm("carg", z)


@elementwise
def classify(body: Body, z: Scalar, *, name: str) -> Scalar:
    """isnan, isinf or isfinite"""
    parts = (real(body, z), imag(body, z)) if z.kind == Kind.COMPLEX else (as_real(body, z),)
    tests = (binary("!=", named(f"{name}({p.text})", scalars.INDEX, p), scalar(0)) for p in parts)
    return replace(reduce(partial(binary, "&" if name == "isfinite" else "|"), tests), type=BOOL)
