"""Prepares plain Python functions for Numba, and fingerprints everything that they depend on.

Numba's disk cache watches only the file of the outermost function, so it would run stale code
after an edit to a rule, a helper or a constant. Here each function is copied with its globals
resolved, and the cache is keyed on a digest of all that the copy can reach.
"""

import dis
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import is_jitted

from adaptlab.compiled.fragments import Fragment

# Full `fastmath` would delete the checks for NaN. Without Numba's runtime nothing can allocate,
# and views cost no reference counting.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_KNOWN_TO_NUMBA = {"builtins", "cmath", "math", "numba", "numpy", "operator"}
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
class Bound:
    """A value as compiled code will see it."""

    value: Any
    fingerprint: str
    own_attributes: frozenset[str] = frozenset()  # The names that it reads from `self`.
    names: frozenset[str] = frozenset()  # Every global and attribute that it can reach.


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", None)).partition(".")[0] == "adaptlab"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def toolchain() -> str:
    """A digest of this folder, whose code generators no function's bytecode shows."""
    return digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _inspect(outermost: CodeType) -> tuple[str, list[str], list[str], frozenset[str]]:
    """A digest of the code, its global names, all its names, and those it reads from `self`."""
    codes = list(_nested(outermost))
    instructions = [each for code in codes for each in dis.get_instructions(code)]
    own_attributes = frozenset(
        attribute.argval
        for owner, attribute in pairwise(instructions)
        if attribute.opname in ("LOAD_ATTR", "LOAD_METHOD")
        and (owner.argval[-1:] if type(owner.argval) is tuple else (owner.argval,)) == ("self",)
    )
    constants = [[c for c in code.co_consts if not isinstance(c, CodeType)] for code in codes]
    return (
        digest([(code.co_code, code.co_names, code.co_varnames) for code in codes], constants),
        sorted({each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}),
        sorted({name for code in codes for name in code.co_names}),
        own_attributes,
    )


def _combined(value: Any, own: Bound, reached: list[Bound]) -> Bound:
    return Bound(
        value,
        digest(own.fingerprint, [bound.fingerprint for bound in reached]),
        own.own_attributes.union(*(bound.own_attributes for bound in reached)),
        own.names.union(*(bound.names for bound in reached)),
    )


def bind_function(
    function: Any, parents: tuple[Any, ...] = (), dialect: Dialect | None = None
) -> Bound:
    """A copy of `function` whose globals and closure are ready for Numba."""
    code_digest, global_names, names, own_attributes = _inspect(function.__code__)
    parents = (*parents, function)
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
    own = Bound(function, code_digest, own_attributes, frozenset(names))
    return _combined(copy, own, [*scope.values(), *cells, bind(function.__defaults__)])


_callees: dict[str, Any] = {}


def _bind_callee(function: Any, parents: tuple[Any, ...], dialect: Dialect | None) -> Bound:
    bound = bind_function(function, parents, dialect)
    mark = getattr(function, "compile_as", None)
    fingerprint = digest(bound.fingerprint, mark, dialect)
    if fingerprint not in _callees:
        bound.value.__qualname__ = f"{function.__name__}_{fingerprint}"  # A symbol of its own.
        options = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        options |= {"forceinline": mark != "outlined", "_nrt": mark == "with_arrays"}
        options |= {"pipeline_class": Fragment}
        if dialect:
            from adaptlab.compiled.numpy_style import NumPyStyle  # It is built on this module.

            options |= {"boundscheck": dialect.checked, "_nrt": dialect.allocates}
            options |= {"pipeline_class": NumPyStyle}
        _callees[fingerprint] = numba.njit(**options)(bound.value)
    return replace(bound, value=_callees[fingerprint], fingerprint=fingerprint)


@cache
def _bind_own_callee(function: Any, dialect: Dialect | None) -> Bound:
    """Our own functions are bound once. Users' may change under the same name in a notebook."""
    return _bind_callee(function, (), dialect)


def bind(
    value: Any,
    names: list[str] | None = None,
    parents: tuple[Any, ...] = (),
    dialect: Dialect | None = None,
) -> Bound:
    """Make any global ready for Numba. `names` are the attributes that may be read from it."""
    if is_jitted(value):
        value = value.py_func
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    is_code = callable(value) or isinstance(value, ModuleType)
    known = str(home).partition(".")[0] in _KNOWN_TO_NUMBA

    if any(value is parent for parent in parents):
        return Bound(value, "a cycle")
    if isinstance(value, type) and hasattr(value, "_fields"):  # A named tuple.
        return Bound(value, digest(home, value.__name__, value._fields))
    if is_code and (known or getattr(value, "compile_as", None) == "native"):
        return Bound(value, digest(home, getattr(value, "__name__", None)))
    if isinstance(value, FunctionType) and is_ours(value):
        # Only the primitives take on a dialect. Our rules lean on their unchecked forms.
        return _bind_own_callee(value, dialect if home == _PRIMITIVES else None)
    if isinstance(value, FunctionType):
        return _bind_callee(value, parents, dialect)
    if isinstance(value, ModuleType | type):
        used = [name for name in names or () if hasattr(value, name)]
        members = [bind(getattr(value, name), names, (*parents, value), dialect) for name in used]
        stand_in = ModuleType(value.__name__)
        vars(stand_in).update(zip(used, (bound.value for bound in members), strict=True))
        return _combined(stand_in, Bound(value, digest(used)), members)
    if isinstance(value, np.ndarray):
        return Bound(value, digest(value.dtype, value.shape, value.tobytes()))
    if isinstance(value, tuple):
        items = [bind(item, names, parents).fingerprint for item in value]
        return Bound(value, digest(getattr(value, "_fields", None), items))
    return Bound(value, digest(type(value), getattr(value, "__name__", value)))
