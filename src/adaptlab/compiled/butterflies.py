"""Machine code for the steps of a fast Fourier transform, which LLVM does not vectorise well.

Two steps are made in one pass, so that each cell is loaded and stored half as often.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from adaptlab.checks import Array
from adaptlab.compiled.binding import native
from adaptlab.compiled.lanes import COMPLEX, pack, unpack
from adaptlab.compiled.vectors import I64, ComplexVector, Vector, vector_of

_CHUNK_BITS = 256  # Wider chunks would not leave room for the factors in the registers.

_Turn = Callable[[Any], Any]  # Multiplies by a factor.


def _split(low: Any, high: Any, turn: _Turn) -> tuple[Any, Any]:
    turned = turn(high)
    return low + turned, low - turned


def _join(low: Any, high: Any, turn: _Turn) -> tuple[Any, Any]:
    return low + high, turn(low - high)


def _network(parts: list[Any], turns: list[_Turn], inverse: bool) -> list[Any]:
    """One butterfly on two parts, or four on four. The turns are a node's and its children's."""
    pairs = [(0, 1, 0)] if len(parts) == 2 else [(0, 2, 0), (1, 3, 0), (0, 1, 1), (2, 3, 2)]
    for i, j, k in reversed(pairs) if inverse else pairs:
        parts[i], parts[j] = (_join if inverse else _split)(parts[i], parts[j], turns[k])
    return parts


def _turn_by(builder: Any, factor: Any, inverse: bool, items: int | None) -> _Turn:
    """For lanes if `items` is None, and else for that many numbers with their parts interleaved."""
    real, imag = (builder.extract_value(factor, k) for k in (0, 1))
    imag = builder.fneg(imag) if inverse else imag
    if items is None:
        return ComplexVector(Vector.splat(builder, real), Vector.splat(builder, imag)).__mul__
    along, across = (Vector.splat(builder, part, 2 * items) for part in (real, imag))
    across = across * Vector(builder, across.value.type([-1.0, 1.0] * items))
    return lambda z: z * along + z.shuffle([k ^ 1 for k in range(z.width)]) * across


def _emit(count: int, inverse: bool, context: Any, builder: Any, chosen: Any, values: Any) -> Any:
    cells, table = (context.make_array(chosen.args[k])(context, builder, values[k]) for k in (0, 1))
    length, twice = builder.udiv(cells.nitems, I64(count)), builder.shl(values[2], I64(1))
    nodes = [values[2], twice, builder.add(twice, I64(1))][: count - 1]
    factors = [builder.load(builder.gep(table.data, [node])) for node in nodes]
    rows = [builder.gep(cells.data, [builder.mul(length, I64(k))]) for k in range(count)]

    def loop(start: Any, stop: Any, items: int | None) -> None:
        turns = [_turn_by(builder, factor, inverse, items) for factor in factors]
        with cgutils.for_range_slice(builder, start, stop, I64(items or 1)) as (index, _):
            places = [builder.gep(row, [index]) for row in rows]
            if items:
                chunk = vector_of(factors[0].type.elements[0], 2 * items)
                places = [builder.bitcast(place, chunk.as_pointer()) for place in places]
            parts = [unpack(builder, builder.load(place, align=4)) for place in places]
            for place, part in zip(places, _network(parts, turns, inverse), strict=True):
                builder.store(pack(builder, part), place, align=4)

    if chosen.args[0].dtype == COMPLEX:
        loop(I64(0), length, None)
    else:
        items = _CHUNK_BITS // chosen.args[0].dtype.bitwidth
        whole = builder.and_(length, I64(-items))
        loop(I64(0), whole, items)
        loop(whole, length, 1)
    return context.get_dummy_value()


def _define(name: str, count: int, inverse: bool) -> Callable[[Array, Array, int], None]:
    @native
    def step(cells: Array, factors: Array, node: int) -> None:
        own = factors[[node, 2 * node, 2 * node + 1][: count - 1]]
        turns: list[_Turn] = [
            partial(np.multiply, factor) for factor in (own.conj() if inverse else own)
        ]
        cells.reshape(count, -1)[:] = _network(list(cells.reshape(count, -1)), turns, inverse)

    @type_callable(step)
    def _(context: Any) -> Any:
        def result(cells: Any, factors: Any, node: Any) -> Any:
            fits = cells.layout == "C" and cells.dtype in (COMPLEX, factors.dtype)
            return types.none if fits else None

        return result

    step.__name__ = name
    lower_builtin(step, types.Array, types.Array, types.int64)(partial(_emit, count, inverse))
    return step


#: `split(cells, factors, node)`: with c = factors[node], the halves become low ± c · high.
split = _define("split", 2, inverse=False)
#: The same, and then a split of each half, as nodes 2 · node and 2 · node + 1.
split_twice = _define("split_twice", 4, inverse=False)
#: These undo them, but for a factor of two or four.
join = _define("join", 2, inverse=True)
join_twice = _define("join_twice", 4, inverse=True)
