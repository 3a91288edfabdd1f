"""Arrays that compiled code lays over existing memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.lib.stride_tricks import as_strided

from adaptlab.checks import Array
from adaptlab.compiled.binding import native
from adaptlab.compiled.lanes import REAL, Lanes
from adaptlab.compiled.vectors import F64, I64, vector_of


def item_bytes(context: Any, kind: Any) -> Any:
    return I64(context.get_abi_sizeof(context.get_data_type(kind)))


def view_of(
    context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any = None
) -> Any:
    """A contiguous array of type `kind` over memory that something else owns."""
    itemsize = item_bytes(context, kind.dtype)
    strides = [itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=owner
    )
    return array._getvalue()


@native
def window(array: Array, start: int, length: int) -> Array:
    """Part of a contiguous array, which may go on into the next rows. It is not checked."""
    part = array[start : start + length]
    return part if len(part) == length else as_strided(part, (length,))


@type_callable(window)
def _type_window(_: Any) -> Any:
    return lambda array, start, length: array.copy()(array, types.int64, types.int64)


@lower_builtin(window, types.Array, types.int64, types.int64)
def _window(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
    whole = context.make_array(chosen.args[0])(context, builder, values[0])
    start = builder.gep(whole.data, [values[1]])
    return view_of(context, builder, chosen.return_type, start, [values[2]])


@intrinsic(prefer_literal=True)
def on_stack(_: Any, example: Any, length: Any) -> Any:
    """A short array of the same type as `example`, which can live in registers."""
    kind = types.Array(example.dtype, 1, "C")

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        data = cgutils.alloca_once(builder, ir.ArrayType(item, length.literal_value))
        return view_of(context, builder, kind, data, [I64(length.literal_value)])

    return kind(example, length), lower


@intrinsic
def read_only(_: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, values[0])
        return values[0]

    return (array.copy(readonly=True) if array.mutable else array)(array), lower


class Measured(types.Array):
    """An array whose energy is known, so that `energy` need not add it up.

    The number rides in the place of the array's owner, which only Python would look at. Lanes
    don't fit there, so their address does: such an array must not outlive its function.
    """

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "C", readonly=True, name=f"measured({dtype})")

    @property
    def key(self) -> Any:
        return self.name


register_model(Measured)(models.ArrayModel)


def _real_of(array: Any) -> Any:
    return REAL if isinstance(array.dtype, Lanes) else types.float64


@intrinsic
def measured(_: Any, array: Any, energy: Any) -> Any:
    kind = _real_of(array)

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        result = context.make_array(chosen.return_type)(context, builder, values[0])
        if kind == REAL:
            bits = builder.ptrtoint(cgutils.alloca_once_value(builder, values[1]), I64)
        else:
            bits = builder.bitcast(values[1], I64)
        result.parent = builder.inttoptr(bits, result.parent.type)
        return result._getvalue()

    return Measured(array.dtype)(array, kind), lower


@intrinsic
def known_energy(_: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        parent = context.make_array(array)(context, builder, values[0]).parent
        if chosen.return_type == REAL:
            return builder.load(builder.bitcast(parent, vector_of(F64).as_pointer()))
        return builder.bitcast(builder.ptrtoint(parent, I64), F64)

    return _real_of(array)(array), lower
