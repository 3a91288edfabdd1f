"""What `=` and `+=` compile to in a user's rule. Numba's own would differ from NumPy's."""

from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, register_jitable

from adaptlab.compiled import rebinding
from adaptlab.compiled.binding import bind_callee
from adaptlab.compiled.diagnosis import FIXED, RESHAPED
from adaptlab.compiled.fragments import INLINED
from adaptlab.compiled.lanes import REAL, Lanes, as_lanes
from adaptlab.compiled.rebinding import homes, point
from adaptlab.compiled.record_type import RecordType
from adaptlab.compiled.views import read_only

_OPTIONS = {"jit_options": INLINED, "strict": False}
_settle, _refuse_shared = (
    bind_callee(function, (), None).value
    for function in (rebinding.settle, rebinding.refuse_shared)
)


class TooNarrow(Exception):
    """A rule assigns to a name of its state a value that the name's type would truncate."""

    def __init__(self, name: str, kind: type) -> None:
        self.name, self.kind = name, kind


def assign(record: Any, name: str, value: Any) -> None:
    """`record.name = value`"""


def operand(target: Any, value: Any) -> Any:
    """The value in `target += value`. Numba checks neither its shape, nor that the two overlap."""


def storable(target: Any, value: Any) -> None:
    """Refuses `target[k] = value` where it would cut off a fraction, which is rarely meant."""


def regressor(state: Any, x: Any) -> Any:
    """The x that `update` gets. A rule that may keep it needs a copy."""


def enter(state: Any) -> None:
    """The last binding counts how many of the user's methods are under way."""


def leave(state: Any) -> None:
    """When none is, the arrays go home."""


def _refusal(cause: str) -> Exception:
    return TypingError(f"In a rule, {cause}")  # type: ignore[no-any-return]


def _rank(kind: Any) -> int:
    """Whole numbers widen to real ones, and those to complex ones."""
    kind = kind.dtype if isinstance(kind, types.Array) else kind
    if isinstance(kind, types.Integer | types.Boolean) or not as_lanes(kind):
        return 0
    return int(max(as_lanes(kind).rank, 1))


@intrinsic(prefer_literal=True)
def _set(_: Any, record: Any, name: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        stored = types.none(record, chosen.args[2])
        context.get_setattr(name.literal_value, stored)(builder, (values[0], values[2]))
        return context.get_dummy_value()

    return types.none(record, name, record.find(name.literal_value)[1]), lower


@overload(assign, prefer_literal=True, **_OPTIONS)
def _(record: Any, name: Any, value: Any) -> Any:
    if not (isinstance(record, RecordType) and isinstance(name, types.StringLiteral)):
        return None
    if record.methods:
        raise _refusal(FIXED)
    attribute, field = name.literal_value, record.find(name.literal_value)[1]
    if not field:
        raise _refusal(f"{attribute} is unknown. State must be declared in start()")
    dimensions = {getattr(kind, "ndim", 0) for kind in (field, value)}
    if not as_lanes(getattr(value, "dtype", value)) or isinstance(value, types.Sequence):
        raise _refusal(f"{attribute} must be given a number or an array")
    if isinstance(value, types.Array) and len(dimensions) > 1:
        raise _refusal(RESHAPED)
    widens = isinstance(value, Lanes) and _rank(value) > _rank(field)
    if record.cell == REAL and (widens or dimensions != {0}):  # Only scalars can do these.
        return None
    if _rank(value) > _rank(field):
        raise TooNarrow(attribute, complex if _rank(value) == 2 else float)
    if dimensions == {0}:
        return lambda record, name, value: _set(record, attribute, value)
    return _assign_array(record, attribute, value)


def _assign_array(kind: RecordType, attribute: str, given: Any) -> Any:
    def in_place(record: Any, name: Any, value: Any) -> None:
        """All that is left to do after `+=`."""
        if not _same(getattr(record, attribute), value):
            raise ValueError("this array cannot be replaced. Assign to its elements, with [:]")

    def to_zero(record: Any, name: Any, value: Any) -> None:
        if value != 0:  # Zero stands in for an array in any sum or product.
            raise ValueError(RESHAPED)
        point(record, attribute, np.zeros_like(getattr(record, attribute)))

    def to_array(record: Any, name: Any, value: Any) -> None:
        if value.shape != getattr(record, attribute).shape:
            raise ValueError(RESHAPED)
        if not value.flags.c_contiguous:
            _refuse_shared(record._bindings, homes(record), own, np.int64(value.ctypes.data))
        point(record, attribute, _contiguous(value, getattr(record, attribute)))

    if attribute not in kind.arrays:
        return in_place if isinstance(given, types.Array) else None
    if not isinstance(given, types.Array):
        return to_zero
    own = kind.arrays.index(attribute)
    return to_array


def _contiguous(value: Any, like: Any) -> Any:
    """The array itself, if a name of the state can stand for it, or else a copy."""


@overload(_contiguous, **_OPTIONS)
def _(value: Any, like: Any) -> Any:
    if value.dtype == like.dtype and value.mutable:
        return lambda value, like: np.ascontiguousarray(value)
    return lambda value, like: value.copy().astype(like.dtype)


@register_jitable(**INLINED)
def _same(a: Any, b: Any) -> bool:
    return bool(a.ctypes.data == b.ctypes.data and a.shape == b.shape and a.strides == b.strides)


@register_jitable(**INLINED)
def _extent(array: Any) -> tuple[int, int]:
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = array.strides[axis] * (array.shape[axis] - 1)
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + array.itemsize  # type: ignore[return-value]


@overload(operand, **_OPTIONS)
def _(target: Any, value: Any) -> Any:
    def checked(target: Any, value: Any) -> Any:
        for axis in range(1, value.ndim + 1):
            if value.shape[-axis] != target.shape[-axis] and value.shape[-axis] != 1:
                raise ValueError("the arrays' shapes differ")
        (low, high), (start, stop) = _extent(target), _extent(value)
        return value.copy() if low < stop and start < high else value

    if not isinstance(target, types.Array):
        return lambda target, value: value
    if not target.mutable:
        raise _refusal(FIXED)
    if getattr(value, "ndim", 0) > target.ndim:
        raise _refusal("the right side has more dimensions than the left")
    return checked if getattr(value, "ndim", 0) else lambda target, value: value


@overload(storable, **_OPTIONS)
def _(target: Any, value: Any) -> Any:
    if isinstance(target, types.Array) and _rank(target) == 0 < _rank(value):
        raise _refusal("an array of integers would cut this value. Start from floats, or use int()")
    return lambda target, value: None


@overload(regressor, **_OPTIONS)
def _(state: Any, x: Any) -> Any:
    return (lambda state, x: x.copy()) if state.arrays else lambda state, x: read_only(x)


@overload(enter, **_OPTIONS)
def _(state: Any) -> Any:
    def count(state: Any) -> None:
        state._bindings[-1, 0] += 1

    return count if state.arrays else lambda state: None


@overload(leave, **_OPTIONS)
def _(state: Any) -> Any:
    def count(state: Any) -> None:
        state._bindings[-1, 0] -= 1
        if state._bindings[-1, 0] == 0:
            _settle(state._bindings, homes(state))

    return count if state.arrays else lambda state: None
