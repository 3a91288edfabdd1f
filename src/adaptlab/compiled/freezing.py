"""Turns an object into a record, on which compiled code can call the object's methods."""

from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from adaptlab.compiled.binding import Bound, Dialect, Hook, bind, bind_callee, digest, is_ours
from adaptlab.compiled.record_type import METHODS, Methods
from adaptlab.compiled.records import Record


class Freezable:
    """An object whose methods may be called from another's compiled methods."""


def hook_of(kind: type, name: str) -> Hook | None:
    """What our code expects of a method, if a user has replaced one of ours with it."""
    ours = next((vars(base)[name] for base in kind.__mro__ if is_ours(vars(base).get(name))), None)
    if not isinstance(ours, FunctionType) or is_ours(getattr(kind, name)):
        return None
    arguments = ours.__code__.co_varnames[: ours.__code__.co_argcount]
    places = {argument: k for k, argument in enumerate(arguments)}
    returns = ours.__annotations__.get("return") is not None
    return Hook(name, places.get("state"), places.get("x", places.get("direction")), returns)


@cache
def _own_method(function: FunctionType, dialect: Dialect | None) -> Bound:
    return bind(function, dialect=dialect)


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
            if is_ours(function):
                methods[name] = _own_method(function, dialect)
            elif hook := hook_of(type(owner), name):
                methods[name] = bind_callee(function, (), dialect, hook)
            else:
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
    users = [bound for name, bound in methods.items() if not is_ours(getattr(type(owner), name))]
    key = digest(sorted((name, bound.fingerprint) for name, bound in methods.items()))
    METHODS[key] = Methods(
        {name: bound.value for name, bound in methods.items()},
        frozenset[str]().union(*(bound.own_attributes for bound in users)),
        all(bound.lasting for bound in methods.values()),
    )
    return Record(constants, key)
