"""Prepares plain Python functions for Numba, and fingerprints everything that they depend on.

Numba's disk cache watches only the file of the outermost function, so it would run stale code
after an edit to a rule, a helper or a constant. Here each function is copied with its globals
resolved, and the cache is keyed on a digest of all that the copy can reach. Code that reaches
something with no digest, such as a `numba.vectorize` function, is not kept on disk.
"""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from numbers import Number
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted

from adaptlab.compiled.fragments import Callee, Fragment

# Full `fastmath` would delete the checks for NaN. Without Numba's runtime nothing can allocate,
# and views cost no reference counting.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_KNOWN_TO_NUMBA = {"builtins", "cmath", "math", "numba", "numpy", "operator"}
_TOLD_BY_REPR = Number, str, bytes, slice, range, np.bool_, np.dtype, type(None)
_PRIMITIVES = "adaptlab.compiled.primitives"

F = TypeVar("F", bound=Callable[..., Any])


def native(function: F) -> F:
    """Mark a function whose compiled form is registered with Numba, not taken from its body."""
    function.__dict__["compile_as"] = "native"
    return function


def outlined(function: F) -> F:
    """Mark a function as too large to copy into each of its callers."""
    function.__dict__["compile_as"] = "outlined"
    return function


def with_arrays(function: F) -> F:
    """Mark a function of ours that makes an array, or returns a view."""
    function.__dict__["compile_as"] = "with_arrays"
    return function


@dataclass(frozen=True)
class Dialect:
    """How users' functions are compiled, with all that they call. Ours need neither."""

    checked: bool = True  # An index out of range raises an error.
    allocates: bool = True  # Whole-array NumPy works. Lanes cannot have it.


@dataclass(frozen=True)
class Hook:
    """A user's method that our code calls, with the positions of its arguments."""

    name: str
    state: int | None
    x: int | None
    returns: bool


@dataclass(frozen=True)
class Bound:
    """A value as compiled code will see it."""

    value: Any
    fingerprint: str
    own_attributes: frozenset[str] = frozenset()  # The names that it reads from `self`.
    names: frozenset[str] = frozenset()  # Every global and attribute that it can reach.
    assigned: frozenset[str] = frozenset()  # The attributes that it sets with a plain `=`.
    lasting: bool = True  # Whether the fingerprint would mean the same in another process.


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", None)).partition(".")[0] == "adaptlab"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def toolchain() -> str:
    """A digest of this folder, whose code generators no function's bytecode shows."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return digest(sources, np.__version__)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _inspect(outermost: CodeType) -> tuple[Bound, list[str]]:
    """The code by itself, and its global names."""
    codes = list(_nested(outermost))
    every = (each for code in codes for each in dis.get_instructions(code))
    instructions = [each for each in every if each.opname not in ("COPY", "EXTENDED_ARG")]
    own_attributes = frozenset(
        attribute.argval
        for owner, attribute in pairwise(instructions)
        if attribute.opname in ("LOAD_ATTR", "LOAD_METHOD")
        and (owner.argval[-1:] if type(owner.argval) is tuple else (owner.argval,)) == ("self",)
    )
    assigned = frozenset(
        store.argval
        for before, store in pairwise(instructions)
        if store.opname == "STORE_ATTR" and before.opname != "SWAP"  # That would be `+=`.
    )
    constants = [[c for c in code.co_consts if not isinstance(c, CodeType)] for code in codes]
    parts = [(code.co_code, code.co_names, code.co_varnames) for code in codes]
    names = frozenset(name for code in codes for name in code.co_names)
    return (
        Bound(outermost, digest(parts, constants), own_attributes, names, assigned),
        sorted({each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}),
    )


def _combined(value: Any, own: Bound, reached: list[Bound]) -> Bound:
    return Bound(
        value,
        digest(own.fingerprint, [bound.fingerprint for bound in reached]),
        own.own_attributes.union(*(bound.own_attributes for bound in reached)),
        own.names.union(*(bound.names for bound in reached)),
        own.assigned.union(*(bound.assigned for bound in reached)),
        all(bound.lasting for bound in reached),
    )


def bind_function(
    function: Any, parents: tuple[Any, ...] = (), dialect: Dialect | None = None
) -> Bound:
    """A copy of `function` whose globals and closure are ready for Numba."""
    own, global_names = _inspect(function.__code__)
    names, parents = sorted(own.names), (*parents, function)
    scope = {
        name: bind(function.__globals__[name], names, parents, dialect)
        for name in global_names
        if name in function.__globals__
    }
    cells = [bind(c.cell_contents, names, parents, dialect) for c in function.__closure__ or ()]
    copy = FunctionType(
        function.__code__,
        {"__name__": __name__} | {name: bound.value for name, bound in scope.items()},
        function.__name__,
        function.__defaults__,
        tuple(CellType(bound.value) for bound in cells),
    )
    return _combined(copy, own, [*scope.values(), *cells, bind(function.__defaults__)])


_callees: dict[str, Any] = {}


def bind_callee(
    function: Any, parents: tuple[Any, ...], dialect: Dialect | None, hook: Hook | None = None
) -> Bound:
    """A function that only compiled code will call."""
    bound = bind_function(function, parents, dialect)
    mark = getattr(function, "compile_as", None)
    fingerprint = digest(bound.fingerprint, mark, dialect, hook)
    if fingerprint not in _callees:
        bound.value.__qualname__ = f"{function.__name__}_{fingerprint}"  # A symbol of its own.
        options = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        options |= {"forceinline": mark != "outlined", "_nrt": mark == "with_arrays"}
        options |= {"pipeline_class": Fragment}
        if dialect:
            from adaptlab.compiled.numpy_style import NumPyStyle  # It is built on this module.

            bound.value.hook = hook
            options |= {"boundscheck": dialect.checked, "_nrt": dialect.allocates}
            options |= {"pipeline_class": NumPyStyle}
        pipeline = options.pop("pipeline_class")
        kind = CPUDispatcher if dialect else Callee  # A user's tuple may need a literal index.
        _callees[fingerprint] = kind(bound.value, {}, options | {"nopython": True}, pipeline)
    return replace(bound, value=_callees[fingerprint], fingerprint=fingerprint)


@cache
def _bind_own_callee(function: Any, dialect: Dialect | None) -> Bound:
    """Our own functions are bound once. Users' may change under the same name in a notebook."""
    return bind_callee(function, (), dialect)


def bind(
    value: Any,
    names: list[str] | None = None,
    parents: tuple[Any, ...] = (),
    dialect: Dialect | None = None,
) -> Bound:
    """Make any global ready for Numba. `names` are the attributes that may be read from it."""
    if is_jitted(value):
        value = value.py_func
    home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)

    if any(value is parent for parent in parents):
        return Bound(value, "a cycle")
    if isinstance(value, type) and hasattr(value, "_fields"):  # A named tuple.
        return Bound(value, digest(home, name, value._fields, value.__new__.__defaults__))
    if _is_known_by_name(value):
        return Bound(value, digest(home, name))
    if isinstance(value, FunctionType) and is_ours(value):
        # Only the primitives take on a dialect. Our rules lean on their unchecked forms.
        return _bind_own_callee(value, dialect if home == _PRIMITIVES else None)
    if isinstance(value, FunctionType):
        return bind_callee(value, parents, dialect)
    if isinstance(value, ModuleType | type):
        used = [name for name in names or () if hasattr(value, name)]
        members = [bind(getattr(value, name), names, (*parents, value), dialect) for name in used]
        stand_in = ModuleType(value.__name__)
        vars(stand_in).update(zip(used, (bound.value for bound in members), strict=True))
        return _combined(stand_in, Bound(value, digest(used)), members)
    if isinstance(value, np.ndarray):
        return Bound(value, digest(value.dtype, value.shape, value.tobytes()))
    if isinstance(value, _TOLD_BY_REPR):
        return Bound(value, digest(type(value), value))
    if isinstance(value, tuple) and not any(map(is_jitted, value)):
        kind = Bound(value, digest(getattr(value, "_fields", None)))
        return _combined(value, kind, [bind(item, names, parents) for item in value])
    return Bound(value, digest(id(value)), lasting=False)  # `_callees` keeps the id in use.


def _is_known_by_name(value: Any) -> bool:
    """Whether it is a library's own, or one of our code generators, which `toolchain` covers."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _KNOWN_TO_NUMBA
    if is_ours(value) and callable(value) and not isinstance(value, type):
        return not isinstance(value, FunctionType) or vars(value).get("compile_as") == "native"
    home = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", None))
    listed = getattr(sys.modules.get(home), str(getattr(value, "__name__", None)), None)
    return callable(value) and value is listed and home.lstrip("_").split(".")[0] in _KNOWN_TO_NUMBA
