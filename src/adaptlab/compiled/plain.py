"""A rule as plain Python, on ordinary NumPy values. This is what compiled code must equal."""

from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from adaptlab.checks import Array
from adaptlab.compiled.binding import Hook
from adaptlab.compiled.diagnosis import FIXED, NOT_COMPLEX, RESHAPED, SHARED, no_return
from adaptlab.compiled.freezing import Freezable, hook_of
from adaptlab.compiled.record_type import BINDINGS, SHIFT
from adaptlab.compiled.records import Record, leaves


class Namespace:
    """A copy of a record as a `SimpleNamespace`, but for refusing what no record could hold.

    If `strict`, it also refuses the views that compiled code does, to find the line of one.
    """

    __slots__ = "__dict__", "_record", "_seen", "_strict"
    _record: Record
    _seen: dict[str, bytes]  # What the record held when the two last agreed.
    _strict: bool

    def __init__(self, record: Record, strict: bool = False) -> None:
        for name, value in {"_record": record, "_seen": {}, "_strict": strict}.items():
            object.__setattr__(self, name, value)
        memory, arrays = record.data.copy(), record._numba_type_.arrays
        for name, field in record.items():
            if isinstance(field, Record):
                vars(self)[name] = Namespace(field, strict)
            elif isinstance(field, list):
                vars(self)[name] = [Namespace(each, strict) for each in field]
            elif name != BINDINGS:
                start = 8 * record.cells_of(name).start
                start += record[BINDINGS][arrays.index(name), SHIFT] if name in arrays else 0
                vars(self)[name] = np.ndarray(field.shape, field.dtype, memory, start)[()]
                self._seen[name] = field.tobytes()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name} is unknown. State must be declared in start()")

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        field = self._record[name]
        if np.shape(value) != field.shape and (np.ndim(value) or value != 0):
            raise ValueError(f"{RESHAPED}: {field.shape}, not {np.shape(value)}")
        if np.iscomplexobj(value) and not np.iscomplexobj(field):
            raise TypeError(NOT_COMPLEX)
        if self._strict and any(_tangled(value, vars(self)[n]) for n in self._seen if n != name):
            raise ValueError(SHARED)
        fixed = isinstance(value, np.ndarray) and not value.flags.writeable
        vars(self)[name] = value.copy() if fixed else value


def _tangled(a: Array, b: Array) -> bool:
    """Whether two arrays share elements, and neither is simply a stretch of the other."""
    if not np.shares_memory(a, b):
        return False
    (low, high), (start, stop) = byte_bounds(a), byte_bounds(b)
    return (low - start) * (high - stop) > 0 or not a.flags.c_contiguous


def fields(state: Namespace, prefix: str = "") -> Iterator[tuple[str, Namespace, str]]:
    """The path of every number and array, with the namespace that holds it and its name there."""
    for name, value in vars(state).items():
        if name in state._seen:
            yield prefix + name, state, name
        elif isinstance(value, Namespace):
            yield from fields(value, f"{prefix}{name}.")
        else:
            for k, each in enumerate(value):
                yield from fields(each, f"{prefix}{name}.{k}.")


def values(state: Namespace) -> dict[str, Any]:
    return {path: getattr(holder, name) for path, holder, name in fields(state)}


def restore(state: Namespace, saved: dict[str, Any]) -> None:
    for path, holder, name in fields(state):
        vars(holder)[name] = saved.get(path, vars(holder)[name])


def typed_as(state: Namespace, start: dict[str, Any]) -> Namespace:
    """A record holds booleans and short integers in 64 bits. NumPy's arrays keep their types."""
    arrays, now = ((p, a) for p, a in leaves(start) if isinstance(a, np.ndarray)), values(state)
    short = [
        (p, a.dtype) for p, a in arrays if p in now and a.dtype.kind in "biu" and a.dtype != int
    ]
    restore(state, {path: now[path].astype(dtype) for path, dtype in short})
    return state


def load(state: Namespace) -> None:
    """Take in whatever has been written to the record from outside."""
    for _, holder, name in fields(state):
        if (field := holder._record[name]).tobytes() != holder._seen[name]:
            held = getattr(holder, name)
            is_short = isinstance(held, np.ndarray) and held.dtype.kind in "biu"
            vars(holder)[name] = field.astype(held.dtype if is_short else field.dtype)[()]
            holder._seen[name] = field.tobytes()


def store(state: Namespace) -> None:
    for _, holder, name in fields(state):
        holder._record[name] = getattr(holder, name)
        holder._seen[name] = holder._record[name].tobytes()


def _fixed(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Uncompiled:
    """Stands for `self`, as a frozen record does in compiled code."""

    def __init__(self, owner: object) -> None:
        vars(self)["_owner"] = owner

    def __getattr__(self, name: str) -> Any:
        kind = type(self._owner)
        value: Any
        if isinstance(function := getattr(kind, name, None), FunctionType):
            hook = hook_of(kind, name)
            value = MethodType(_called_as(hook, function) if hook else function, self)
        elif isinstance(value := getattr(self._owner, name), Freezable):
            value = Uncompiled(value)
        elif isinstance(value, np.ndarray):
            value = _fixed(value)
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(FIXED)


def _called_as(hook: Hook, function: FunctionType) -> Any:
    """The arrays that a driver passes are its own, and it will use their memory again."""

    def method(*given: Any, **named: Any) -> Any:
        arguments = list(given)
        if hook.x and hook.x < len(given):
            x = given[hook.x]
            arguments[hook.x] = x.copy() if hook.name == "update" else _fixed(x)
        result = function(*arguments, **named)
        if hook.returns and result is None:
            raise no_return(function)
        lent = [each for k, each in enumerate(given) if type(each) is np.ndarray and k != hook.x]
        for _, holder, name in fields(given[hook.state]) if lent and hook.state else ():
            if any(np.may_share_memory(each, value := getattr(holder, name)) for each in lent):
                vars(holder)[name] = value.copy()
        return result

    return method
