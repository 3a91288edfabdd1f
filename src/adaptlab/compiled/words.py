"""What rules over whole numbers are written with.

In a stream a word is a 64-bit integer. In lanes it is a double, which is exact up to 53 bits.
"""

import operator

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from adaptlab.checks import Array
from adaptlab.compiled.binding import native
from adaptlab.compiled.elementary import power_of_two
from adaptlab.compiled.lanes import REAL, Value, extend
from adaptlab.compiled.primitives import dot, on_scalars
from adaptlab.compiled.vectors import F64, I64, Vector


@native
def whole(value: Value) -> Value:
    """The nearest whole number, or of two the even one."""
    return np.int64(np.rint(value))


def saturate(value: Value, bits: int) -> Value:
    """The nearest value that a signed word of so many bits holds."""
    top = (1 << (bits - 1)) - 1
    return min(max(value, -top - 1), top)


@native
def wrap(value: Value, bits: int) -> Value:
    """The low bits of a value, as a signed word."""
    half = 1 << (int(bits) - 1)
    return np.int64((int(value) + half) % (2 * half) - half)


@native
def bit_length(value: Value) -> Value:
    """How many bits a positive number has."""
    return int(value).bit_length()


def wrapping_dot(a: Array, b: Array) -> Value:
    """`dot`, in an accumulator of 64 bits that may overflow."""
    return wrap(dot(a, b), 64)


def _shift_right(value: Vector, places: Vector) -> Vector:
    return (value * power_of_two(-places)).call("floor")


def _wrap(value: Vector, bits: Vector) -> Vector:
    turns = _shift_right(value + power_of_two(bits - 1.0), bits)
    return value - turns * power_of_two(bits)


def _bit_length(value: Vector) -> Vector:
    return ((value.convert("bitcast", I64) >> 52) - 1022).convert("sitofp", F64)


on_scalars(whole, lambda _: lambda *a: np.int64(np.rint(a[0])))
on_scalars(wrap, lambda *_: lambda *a: (a[0] << (64 - a[1])) >> (64 - a[1]))
on_scalars(bit_length, lambda _: lambda *a: 64 - leading_zeros(a[0]))
extend(whole, lambda value: (REAL, REAL), lambda value: value.call("rint"))
extend(bit_length, lambda value: (REAL, REAL), _bit_length)
for _function, _emit in {
    wrap: _wrap,
    operator.rshift: _shift_right,
    operator.lshift: lambda value, places: value * power_of_two(places),
    operator.floordiv: lambda a, b: (a / b).call("floor"),
}.items():
    extend(_function, lambda a, b: (REAL,) * 3 if max(a.rank, b.rank) < 2 else None, _emit)
