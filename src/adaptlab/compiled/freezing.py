"""Turns an object into a record, on which compiled code can call the object's methods."""

from types import FunctionType, MethodType
from typing import Any

import numpy as np

from adaptlab.compiled.binding import Bound, Dialect, bind, digest
from adaptlab.compiled.record_type import METHODS
from adaptlab.compiled.records import Record


class Freezable:
    """An object whose methods may be called from another's compiled methods."""


def reach(
    owner: object, *entry_points: str, dialect: Dialect | None = None
) -> tuple[dict[str, Bound], set[str]]:
    """The methods that the entry points lead to, and all else that those read from `self`."""
    methods: dict[str, Bound] = {}
    attributes: set[str] = set()
    waiting = set(entry_points)
    while waiting:
        name = waiting.pop()
        if isinstance(function := getattr(type(owner), name, None), FunctionType):
            methods[name] = bind(function, dialect=dialect)
            waiting |= methods[name].own_attributes - methods.keys() - attributes
        else:
            attributes.add(name)
    return methods, attributes


def freeze(owner: object, *entry_points: str, dialect: Dialect | None = None) -> Record:
    """An object as its compiled methods see it. Properties are evaluated now, once."""
    methods, attributes = reach(owner, *entry_points, dialect=dialect)
    constants: dict[str, Any] = {}
    for name in sorted(attributes):
        if isinstance(value := getattr(owner, name, None), Freezable):
            names = frozenset[str]().union(*(bound.names for bound in methods.values()))
            called = [n for n in names if isinstance(getattr(type(value), n, None), FunctionType)]
            constants[name] = freeze(value, *called, dialect=dialect)
        elif isinstance(value, Record) or np.asarray(value).dtype.kind in "biufc":
            constants[name] = value
    key = digest(sorted((name, bound.fingerprint) for name, bound in methods.items()))
    METHODS[key] = {name: bound.value for name, bound in methods.items()}
    return Record(constants, key)


class Uncompiled:
    """The same for methods that run as plain Python."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getattr__(self, name: str) -> Any:
        if isinstance(function := getattr(type(self._owner), name, None), FunctionType):
            return MethodType(function, self)
        value = getattr(self._owner, name)
        vars(self)[name] = Uncompiled(value) if isinstance(value, Freezable) else value
        return vars(self)[name]
