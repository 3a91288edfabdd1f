"""Machine code for working on `BLOCK` successive regressors of a delay line at once.

Regressor j of a block is `line[(BLOCK - 1 - j) * hop :]`, as time runs backwards along a line.
Each weight is loaded once for the whole block, and with one channel so is most of the input.
The weights and the line must have a register's width of spare memory after them.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import groupby, product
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


@intrinsic
def for_each_in_block(typing_context: Any, function: Any, arguments: Any) -> Any:
    """Call `function(j, *arguments)` for each j, unrolled, to keep small arrays in registers."""
    called = function.get_call_type(typing_context, (types.int64, *arguments), {})

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        call = context.get_function(function, called)
        context.add_linking_libs(call.libs)
        for j in range(BLOCK):
            call(builder, (I64(j), *cgutils.unpack_tuple(builder, values[1])))
        return context.get_dummy_value()

    return types.none(function, arguments), lower


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring memory into the cache. Any address will do."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, I32(0), I32(2), I32(1)])  # Read data into the second level.
        return context.get_dummy_value()

    return types.none(types.int64), lower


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
    # A load that straddles two cache lines costs double, and with registers as wide as a line most
    # do. There every second regressor is shuffled out of its neighbour's registers instead.
    shuffles = isinstance(hop, ir.Constant) and items * line.kind.dtype.bitwidth == 512
    middle = builder.and_(weights.length, I64(-wide))
    for first, last, stride in ((I64(0), middle, wide), (middle, weights.length, items)):
        with cgutils.for_range_slice(builder, first, last, I64(stride)) as (index, _):
            starts = [builder.add(index, I64(offset)) for offset in range(0, stride, items)]

            def load(
                j: int, r: int, starts: Any = starts, masked: bool = first is middle
            ) -> Vector:
                shift = (BLOCK - 1 - j) % 2 if shuffles and not masked else 0
                place = builder.add(starts[r], builder.mul(hop, I64(BLOCK - 1 - j - shift)))
                chunk = line.load(place, items)
                if shift:
                    after = line.load(builder.add(place, I64(items)), items)
                    lanes = range(shift * line.parts, shift * line.parts + chunk.width)
                    chunk = chunk.join(after).shuffle(list(lanes))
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
        outputs.store(I64(first), sums_of(totals))


def sums_of(vectors: list[Vector]) -> Vector:
    """The sum of each vector, side by side. Adding them in pairs shares the shuffles."""
    count, width, reach = len(vectors), vectors[0].width, 1
    while reach < min(width, count):
        own = [lane + width * bool(lane & reach) for lane in range(width)]
        joined = [a.join(b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        vectors = [
            each.shuffle(own) + each.shuffle([lane ^ reach for lane in own]) for each in joined
        ]
        reach *= 2
    return reduce(Vector.join, vectors).fold(operator.add, count)


@_define
def add_block(builder: Any, weights: Operand, gains: Operand, line: Operand, hop: Any) -> None:
    """weights += Σ gains[j] · conj(regressor j)"""
    items, parts = weights.register_items, weights.parts
    for first in range(0, BLOCK, BLOCK // parts):  # A complex gain takes two registers.
        # Regressors that are a register apart share their loads, so they go together.
        rows = sorted(range(first, first + BLOCK // parts), key=lambda j: j % items)
        factors = {j: _factors(gains.load(I64(j), 1), items) for j in rows}
        for starts, load in _sweep(weights, line, hop):
            sums: list[list[Any]] = [
                [weights.load(start, items), *[None] * (parts - 1)] for start in starts
            ]
            for _, together in groupby(rows, lambda j: j % items):
                for r, j in product(reversed(range(len(starts))), together):
                    for k, factor in enumerate(factors[j]):
                        term = load(j, r) * factor
                        sums[r][k] = term if sums[r][k] is None else term + sums[r][k]
            for start, (total, *crossed) in zip(starts, sums, strict=True):
                weights.store(start, sum(map(swap_parts, crossed), total))


def _factors(gain: Vector, items: int) -> list[Vector]:
    """g · conj(x) is (Re g, −Re g) · x, plus Im g · x with its parts swapped."""
    real, *imag = (gain.shuffle([part] * items * gain.width) for part in range(gain.width))
    return [signed(real, 1.0, -1.0), *imag] if imag else [real]


@_define
def keep_overlaps(builder: Any, sums: Operand, tally: Operand, line: Operand, hop: Any) -> None:
    """Take a sample into the sums; then tally = sums."""
    tally.store(I64(0), _slide(builder, sums, line, hop))


@_define
def add_overlaps(builder: Any, sums: Operand, tally: Operand, line: Operand, hop: Any) -> None:
    """Take a sample into the sums; then tally += sums."""
    tally.store(I64(0), _slide(builder, sums, line, hop) + tally.load(I64(0), BLOCK))


def _slide(builder: Any, sums: Operand, line: Operand, hop: Any) -> Vector:
    """sums[j] += Σ over channels of row j of `line` · conj(its last row)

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
        products = later * sample.shuffle([0] * later.width)
        if line.parts == 2:
            products += swap_parts(later) * signed(sample.shuffle([1] * later.width), 1.0, -1.0)
        builder.store((products + Vector(builder, builder.load(total))).value, total)
    latest = Vector(builder, builder.load(total))
    sums.store(I64(0), latest)
    return latest
