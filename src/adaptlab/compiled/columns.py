"""Moves neighbouring numbers of an ordinary array into lanes, and back."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from adaptlab.compiled.lanes import as_lanes, pack, unpack
from adaptlab.compiled.loops import Operand, real_type
from adaptlab.compiled.vectors import F64, WIDTH, ComplexVector


@intrinsic
def load_lanes(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`, unchecked."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        source = Operand(context, builder, array, values[0])
        chunk = source.load(values[1], WIDTH).convert("fpext", F64)
        if source.parts == 1:
            return pack(builder, chunk)
        parts = (chunk.shuffle(list(range(part, 2 * WIDTH, 2))) for part in (0, 1))
        return pack(builder, ComplexVector(*parts))

    return as_lanes(array.dtype)(array, types.int64), lower


@intrinsic
def store_lanes(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + WIDTH] = lanes`, unchecked."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        target, chunk = Operand(context, builder, array, values[0]), unpack(builder, values[2])
        if target.parts == 2:
            order = [lane + part for lane in range(WIDTH) for part in (0, WIDTH)]
            chunk = chunk.real.join(chunk.imag).shuffle(order)
        element = context.get_value_type(real_type(array.dtype))
        target.store(values[1], chunk.convert("fptrunc", element))
        return context.get_dummy_value()

    return types.none(array, types.int64, as_lanes(array.dtype)), lower
