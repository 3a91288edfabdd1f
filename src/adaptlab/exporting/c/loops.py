"""Plain loops for what NumPy and the primitives do in one call. They are only ever translated.

Each becomes one C function for all lengths and values. Here `//` and `%` round as C's do.
"""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.views import window


def dot(a: Array, b: Array) -> Value:
    total = 0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


def inner(a: Array, b: Array) -> Value:
    total = 0
    for k in range(len(a)):
        total += a[k].conjugate() * b[k]
    return total


def energy(x: Array) -> Value:
    total = 0
    for k in range(len(x)):
        total += x[k].real ** 2 + x[k].imag ** 2
    return total


def add_scaled(y: Array, gain: Value, x: Array) -> None:
    for k in range(len(y)):
        y[k] += gain * x[k]


def add_conjugate(y: Array, gain: Value, x: Array) -> None:
    for k in range(len(y)):
        y[k] += gain * x[k].conjugate()


def mix(y: Array, keep: Value, gain: Value, x: Array) -> None:
    for k in range(len(y)):
        y[k] = keep * y[k] + gain * x[k]


def blend(y: Array, keep: Value, gain: Value, x: Array) -> None:
    for k in range(len(y)):
        y[k] = keep * y[k] + gain * x[k].conjugate()


def delay_by_one(line: Array) -> None:
    """Written as a copy, this would become a call of memmove, which may move single bytes."""
    carried = line[0]
    for k in range(len(line)):
        line[k], carried = carried, line[k]


#: Where filters spend their time.
HOT = dot, inner, energy, add_scaled, add_conjugate, mix, blend, delay_by_one


def abs2(z: Value) -> Value:
    return z.real**2 + z.imag**2


def square(value: Value) -> Value:
    return value * value


def minimum(a: Value, b: Value) -> Value:
    return b if b < a else a


def maximum(a: Value, b: Value) -> Value:
    return b if b > a else a


def magnitude(value: int) -> int:
    return -value if value < 0 else value


def signum(value: Value) -> Value:
    return (value > 0) - (value < 0)


def floor_divide(a: int, b: int) -> int:
    """The quotient, rounded down."""
    if b == 0:
        return 0
    return a // b - (a % b != 0 and (a < 0) != (b < 0))


def modulo(a: int, b: int) -> int:
    """The remainder, with the sign of `b`."""
    if b == 0:
        return 0
    return a % b + (b if a % b != 0 and (a < 0) != (b < 0) else 0)


def real_modulo(a: float, b: float) -> Value:
    return a - b * np.floor(a / b)


def slice_end(end: int, length: int) -> int:
    """An end of a slice. A negative one counts from the back."""
    return min(max(end + length if end < 0 else end, 0), length)


def checked_index(index: int, length: int, fault: Array) -> int:
    """A negative index counts from the back. One that is out of range is reported, and not used."""
    if index < -length or index >= length:
        fault[0] = 1
        return 0
    return index + length if index < 0 else index


def argmax(values: Array) -> int:
    best = 0
    for k in range(1, len(values)):
        if values[k] > values[best]:
            best = k
    return best


def sort(values: Array) -> None:
    """By insertion, which suits the few values that a rule keeps."""
    for i in range(1, len(values)):
        value, k = values[i], i
        while k > 0 and values[k - 1] > value:
            values[k] = values[k - 1]
            k -= 1
        values[k] = value


def solve(matrix: Array, vector: Array) -> None:
    """Gaussian elimination with pivoting, which leaves the solution in `vector`."""
    for i in range(len(vector)):
        pivot = i
        for j in range(i + 1, len(vector)):
            if abs(matrix[j, i]) > abs(matrix[pivot, i]):
                pivot = j
        for k in range(i, len(vector)):
            matrix[i, k], matrix[pivot, k] = matrix[pivot, k], matrix[i, k]
        vector[i], vector[pivot] = vector[pivot], vector[i]
        for j in range(i + 1, len(vector)):
            factor = matrix[j, i] / matrix[i, i]
            for k in range(i, len(vector)):
                matrix[j, k] -= factor * matrix[i, k]
            vector[j] -= factor * vector[i]
    for i in range(len(vector) - 1, -1, -1):
        for k in range(i + 1, len(vector)):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]


def split(cells: Array, factors: Array, node: int) -> None:
    """A step of the Fourier transform: the halves become low ± factors[node] · high."""
    half = len(cells) // 2
    for k in range(half):
        low, turned = cells[k], factors[node] * cells[half + k]
        cells[k], cells[half + k] = low + turned, low - turned


def join(cells: Array, factors: Array, node: int) -> None:
    """Undo `split`, but for a factor of two."""
    half = len(cells) // 2
    for k in range(half):
        low, high = cells[k], cells[half + k]
        cells[k], cells[half + k] = low + high, np.conj(factors[node]) * (low - high)


def split_twice(cells: Array, factors: Array, node: int) -> None:
    half = len(cells) // 2
    split(cells, factors, node)
    split(window(cells, 0, half), factors, 2 * node)
    split(window(cells, half, half), factors, 2 * node + 1)


def join_twice(cells: Array, factors: Array, node: int) -> None:
    half = len(cells) // 2
    join(window(cells, 0, half), factors, 2 * node)
    join(window(cells, half, half), factors, 2 * node + 1)
    join(cells, factors, node)
