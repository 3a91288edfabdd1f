"""Machine code for working on `BLOCK` successive regressors of a delay line at once.

Regressor j of a block is `line[(BLOCK - 1 - j) * hop :]`, as time runs backwards along a line.
Each weight is loaded once for the whole block, and with one channel so is most of the input.
The weights and the line must have a register's width of spare memory after them.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from adaptlab.compiled.loops import Operand, real_type, signed, swap_parts
from adaptlab.compiled.vectors import I32, I64, Vector, vector_of

BLOCK = 8  # Enough independent sums to fill the multipliers, and few enough for the registers.
_UNROLL = 4

Load = Callable[[int, int], Vector]  # Register r of regressor j, counted from the loop's place.


def _for_each_hop(builder: Any, hop: Any) -> Iterator[Any]:
    """Emit the code twice. Knowing that `hop` is 1, LLVM sees which loads are the same."""
    with builder.if_else(builder.icmp_signed("==", hop, I64(1))) as branches:
        for branch, known in zip(branches, (I64(1), hop), strict=True):
            with branch:
                yield known


def _sweep(weights: Operand, line: Operand, hop: Any) -> Iterator[tuple[list[Any], Load]]:
    """Yield, inside loops over the weights, where their registers start, and the input there."""
    builder, items = weights.builder, weights.register_items
    wide = _UNROLL * items if isinstance(hop, ir.Constant) else items
    middle = builder.and_(weights.length, I64(-wide))
    for first, last, stride in ((I64(0), middle, wide), (middle, weights.length, items)):
        with cgutils.for_range_slice(builder, first, last, I64(stride)) as (index, _):
            starts = [builder.add(index, I64(offset)) for offset in range(0, stride, items)]

            def load(
                j: int, r: int, starts: Any = starts, masked: bool = first is middle
            ) -> Vector:
                place = builder.add(starts[r], builder.mul(hop, I64(BLOCK - 1 - j)))
                chunk = line.load(place, items)
                return _within(weights, starts[r]).select(chunk, 0.0) if masked else chunk

            yield starts, load


def _within(array: Operand, start: Any) -> Vector:
    """Which lanes of the register that begins at `start` lie inside the array."""
    builder, width = array.builder, array.register_items * array.parts
    left = Vector.splat(builder, builder.trunc(builder.sub(array.length, start), I32), width)
    lanes = vector_of(I32, width)([lane // array.parts for lane in range(width)])
    return Vector(builder, lanes).compare("<", left)


def _define(emit: Callable[..., None]) -> Any:
    """Make an intrinsic of three arrays and a hop, from the function that emits its code."""

    def typer(_: Any, first: Any, second: Any, line: Any, hop: Any) -> Any:
        def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
            typed = zip(chosen.args[:3], values[:3], strict=True)
            operands = [Operand(context, builder, *pair) for pair in typed]
            for known in _for_each_hop(builder, values[3]):
                emit(builder, *operands, known)
            return context.get_dummy_value()

        return types.none(first, second, line, types.int64), lower

    typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
    return intrinsic(typer)


@_define
def dot_block(builder: Any, outputs: Operand, weights: Operand, line: Operand, hop: Any) -> None:
    """outputs[j] = weights · regressor j"""
    items, parts = weights.register_items, weights.parts
    part = weights.context.get_value_type(real_type(weights.kind.dtype))
    zero = vector_of(part, items * parts)(None)
    for first in range(0, BLOCK, BLOCK // parts):  # A complex sum takes two registers.
        rows = range(first, first + BLOCK // parts)
        sums = {j: [cgutils.alloca_once_value(builder, zero) for _ in range(parts)] for j in rows}
        for starts, load in _sweep(weights, line, hop):
            for r, start in enumerate(starts):
                chunk = weights.load(start, items)
                factors = [chunk, swap_parts(chunk)] if parts == 2 else [chunk]
                for j in rows:
                    for total, factor in zip(sums[j], factors, strict=True):
                        added = load(j, r) * factor + Vector(builder, builder.load(total))
                        builder.store(added.value, total)

        totals = [Vector(builder, builder.load(total)) for j in rows for total in sums[j]]
        if parts == 2:  # (re·re, im·im) make the real part, and (re·im, im·re) the other.
            totals[::2] = [signed(total, 1.0, -1.0) for total in totals[::2]]
        outputs.store(I64(first), _sums_of(totals))


def _sums_of(vectors: list[Vector]) -> Vector:
    """The sum of each vector, side by side. Adding them in pairs shares the shuffles."""
    count = len(vectors)
    while len(vectors) * vectors[0].width > count:
        joined = [a.join(b) for a, b in zip(vectors[::2], vectors[1::2], strict=False)] or vectors
        lanes = list(range(joined[0].width))
        vectors = [each.shuffle(lanes[::2]) + each.shuffle(lanes[1::2]) for each in joined]
    return reduce(Vector.join, vectors)


@_define
def add_block(builder: Any, weights: Operand, gains: Operand, line: Operand, hop: Any) -> None:
    """weights += Σ gains[j] · conj(regressor j)"""
    items, parts = weights.register_items, weights.parts
    numbers = [gains.item(I64(j))[1] for j in range(BLOCK)]
    split = [cgutils.unpack_tuple(builder, each) if parts == 2 else [each] for each in numbers]
    factors = [[Vector.splat(builder, part, items * parts) for part in each] for each in split]
    for starts, load in _sweep(weights, line, hop):
        # The loads come first, or each store might change what they read.
        sums = [
            _added(weights.load(start, items), factors, load, r) for r, start in enumerate(starts)
        ]
        for start, total in zip(starts, sums, strict=True):
            weights.store(start, total)


def _added(old: Vector, factors: list[list[Vector]], load: Load, r: int) -> Vector:
    by_real = old if len(factors[0]) == 1 else signed(old, 1.0, -1.0)
    by_imag: list[Vector] = []
    for j, (real, *imag) in enumerate(factors):
        by_real = load(j, r) * real + by_real
        by_imag += [load(j, r) * each for each in imag]
    if not by_imag:
        return by_real
    return signed(by_real, 1.0, -1.0) + swap_parts(reduce(operator.add, by_imag))


@_define
def add_overlaps(builder: Any, sums: Operand, tally: Operand, line: Operand, hop: Any) -> None:
    """sums[j] += Σ over channels of row j of `line` · conj(its last row); then tally += sums.

    `line` has BLOCK rows of `hop` samples. So sums[BLOCK - 1 - lag] collects the product of a
    sample and the one that came `lag` later.
    """
    total = cgutils.alloca_once_value(builder, sums.load(I64(0), BLOCK).value)
    with cgutils.for_range(builder, hop) as channel:
        places = [builder.add(channel.index, builder.mul(hop, I64(j))) for j in range(BLOCK)]
        if isinstance(hop, ir.Constant):
            later = line.load(places[0], BLOCK)
        else:
            later = line.load(places[0], 1)
            for place in places[1:]:
                later = later.join(line.load(place, 1))
        sample = line.load(places[-1], 1)
        real = sample.shuffle([0] * later.width)
        added = later * real + Vector(builder, builder.load(total))
        if line.parts == 2:
            added = swap_parts(later) * signed(sample.shuffle([1] * later.width), 1.0, -1.0) + added
        builder.store(added.value, total)
    latest = Vector(builder, builder.load(total))
    sums.store(I64(0), latest)
    tally.store(I64(0), tally.load(I64(0), BLOCK) + latest)
