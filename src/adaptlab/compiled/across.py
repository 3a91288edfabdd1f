"""Operations across the lanes of a value. Drivers need them; rules never do."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from adaptlab.compiled import elementary
from adaptlab.compiled.lanes import REAL, as_lanes, pack
from adaptlab.compiled.vectors import F64, I32, I64, WIDTH, ComplexVector, Vector, vector_of
from adaptlab.compiled.views import view_of


def _of_one_vector(result: Any, emit: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return pack(builder, emit(Vector(builder, values[0])))

    return result(REAL), lower


@intrinsic
def first(_: Any, lanes: Any) -> Any:
    return _of_one_vector(types.float64, lambda x: x[0])


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    return _of_one_vector(types.float64, lambda x: x.fold(operator.add)[0])


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    return _of_one_vector(types.float64, lambda x: x.fold(Vector.maximum)[0])


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    return _of_one_vector(REAL, elementary.power_of_two)


def _cut_into(pieces: int, item: Any, array: Any) -> Any:
    flat = types.Array(item, 1, "C")

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        return view_of(context, builder, flat, whole.data, [builder.mul(whole.nitems, I64(pieces))])

    return flat(array), lower


@intrinsic
def scalars(_: Any, array: Any) -> Any:
    """A contiguous array of real lanes, seen as an array of floats WIDTH times as long."""
    return _cut_into(WIDTH, types.float64, array)


@intrinsic
def parts(_: Any, array: Any) -> Any:
    """A contiguous array, seen as a real one: twice as long, if it was complex."""
    if isinstance(array.dtype, types.Number):
        return _cut_into(array.dtype.bitwidth // 64, types.float64, array)
    return _cut_into(1 if array.dtype == REAL else 2, REAL, array)


@intrinsic
def look_up(_: Any, table: Any, positions: Any) -> Any:
    """`table[int(position)]` in each lane, unchecked."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        data = context.make_array(table)(context, builder, values[0]).data
        indices = Vector(builder, values[1]).convert("fptosi", I32)
        is_complex = isinstance(table.dtype, types.Complex)
        parts = [vector_of(F64)(ir.Undefined)] * (1 + is_complex)
        for lane in range(WIDTH):
            item = builder.load(builder.gep(data, [indices[lane]]))
            numbers = cgutils.unpack_tuple(builder, item) if is_complex else [item]
            parts = [
                builder.insert_element(*p, I32(lane)) for p in zip(parts, numbers, strict=True)
            ]
        vectors = [Vector(builder, part) for part in parts]
        return pack(builder, ComplexVector(*vectors) if is_complex else vectors[0])

    return as_lanes(table.dtype)(table, REAL), lower
