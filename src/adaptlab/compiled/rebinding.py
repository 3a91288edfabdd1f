"""Makes `state.name = array` mean what it does in Python: the name moves, and no element changes.

Each array of a record has a *home* in the record's buffer. A state whose rule assigns whole arrays
also has `BINDINGS`, a row for each array: how far from home it now lies, and what owns that memory.
When the user's code returns to ours, the arrays are copied home. A name that shares its array with
another keeps pointing into the other's home.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.diagnosis import SHARED
from adaptlab.compiled.record_type import OWNER, SHIFT, binding_of, home_of
from adaptlab.compiled.vectors import I64
from adaptlab.compiled.views import view_of

BYTES = types.Array(types.uint8, 1, "C")


def _decref(context: Any, builder: Any, owner: Any) -> None:
    kind = types.MemInfoPointer(types.voidptr)
    context.nrt.decref(builder, kind, builder.inttoptr(owner, cgutils.voidptr_t))


@intrinsic(prefer_literal=True)
def point(_: Any, record: Any, name: Any, array: Any) -> Any:
    """Make a name of the record stand for a contiguous array of the right type and shape."""

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        where = context, builder, record, values[0], name.literal_value
        new = context.make_array(array)(context, builder, values[2])
        shift, owner = binding_of(*where)
        context.nrt.incref(builder, array, values[2])
        _decref(context, builder, builder.load(owner))
        home = builder.ptrtoint(home_of(*where)[0], I64)
        builder.store(builder.sub(builder.ptrtoint(new.data, I64), home), shift)
        builder.store(builder.ptrtoint(new.meminfo, I64), owner)
        return context.get_dummy_value()

    return types.none(record, name, array), lower


@intrinsic
def _release(_: Any, owner: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        _decref(context, builder, values[0])
        return context.get_dummy_value()

    return types.none(types.int64), lower


@intrinsic
def homes(_: Any, record: Any) -> Any:
    """The address and the number of bytes of each array's home."""
    pair = types.UniTuple(types.int64, 2)

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        pairs = []
        for name in record.arrays:
            data, shape = home_of(context, builder, record, values[0], name)
            size = I64(record.find(name)[1].dtype.bitwidth // 8)
            for length in shape:
                size = builder.mul(size, length)
            pairs.append(context.make_tuple(builder, pair, [builder.ptrtoint(data, I64), size]))
        return context.make_tuple(builder, chosen.return_type, pairs)

    return types.UniTuple(pair, len(record.arrays))(record), lower


@intrinsic
def _memory(_: Any, address: Any, size: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], cgutils.voidptr_t)
        return view_of(context, builder, BYTES, data, [values[1]])

    return BYTES(types.int64, types.int64), lower


def _move(target: int, source: int, size: int) -> None:
    to, of = _memory(target, size), _memory(source, size)
    for k in range(size):
        to[k] = of[k]


def refuse_shared(bindings: Array, places: Any, own: int, address: int) -> None:
    """A view with gaps is stored as a copy, so it must not be a view of another name's array."""
    for k in range(len(places)):
        if k != own and 0 <= address - places[k][0] - bindings[k, SHIFT] < places[k][1]:
            raise ValueError(SHARED)


def _tie(bindings: Array, places: Any, k: int) -> int:
    """Where array k must lie from now on: in the home of the largest array that holds it."""
    (place, size), largest = places[k], -1
    start = place + bindings[k, SHIFT]
    for other in range(len(places)):
        home, length = places[other]
        offset = start - home - bindings[other, SHIFT]
        if 0 <= offset <= length - size:
            if length > largest:
                place, largest = home + offset, length
        elif 0 < offset < length:
            raise ValueError(SHARED)
    return int(place)


@with_arrays
def settle(bindings: Array, places: Any) -> None:
    """Bring the arrays home. They go by way of a copy, since one may lie in another's home."""
    count, moved = len(places), 0
    for k in range(count):
        moved += places[k][1] * (bindings[k, SHIFT] != 0)
    if not moved:
        return
    spare = np.empty(count + moved // 8 + 1, np.int64)
    contents: Any = np.int64(spare.ctypes.data) + 8 * count
    for k in range(count):
        home, size = places[k]
        spare[k] = _tie(bindings, places, k) - home
        if bindings[k, SHIFT]:
            _move(contents, home + bindings[k, SHIFT], size)
            contents += size
    for k in range(count - 1, -1, -1):
        home, size = places[k]
        if bindings[k, SHIFT]:
            contents -= size
            _move(home, contents, size)
        _release(bindings[k, OWNER])
        bindings[k, SHIFT], bindings[k, OWNER] = spare[k], 0
