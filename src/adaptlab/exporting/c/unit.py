"""The translation of one file: it turns Python's objects into values, and decides each call."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache, partial
from numbers import Number
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled import primitives
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.freezing import Freezable
from adaptlab.exporting.c import arithmetic, code, functions, library, loops, scalars
from adaptlab.exporting.c.arrays import Computed, Record, Records, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.expressions import Local
from adaptlab.exporting.c.functions import OUT_OF_RANGE, Function
from adaptlab.exporting.c.listing import Listing, Routine, type_of
from adaptlab.exporting.c.scalars import Kind, Scalar, Untranslatable, scalar
from adaptlab.exporting.c.sharing import Sharing
from adaptlab.exporting.c.source import Source
from adaptlab.exporting.c.statements import MustBeInlined

Keywords = dict[str, Any]

_LIBRARIES = {"builtins", "cmath", "math", "numpy"}
_RUN_TIME = Scalar | View | Computed | Record | Records | library.Iteration


class Unit:
    """`in_words` says that the code is fixed-point arithmetic, whose whole numbers may be large."""

    out_of_range = OUT_OF_RANGE

    def __init__(
        self, handlers: Mapping[Any, library.Handler] | None = None, in_words: bool = False
    ) -> None:
        self.listing = Listing()
        self.sharing = Sharing()
        self._handlers, self._in_words = library.HANDLERS | dict(handlers or {}), in_words
        self._attributes: dict[tuple[int, str], tuple[Any, Any]] = {}
        self._specialised: dict[Hashable, tuple[Any, Function | None]] = {}
        self._active: list[Hashable] = []
        self._source = cache(Source)

    def publish(
        self, result: str, name: str, parameters: list[str], fill: Callable[[Body], None]
    ) -> None:
        """Add a function of the interface. Its result's type and its parameters are given as C."""
        declared = [re.split(r"\W", each)[-1] for each in parameters]

        def fill_all(body: Body, _: Any) -> None:
            body.reserve(declared)
            fill(body)

        function = functions.build(self, {}, fill_all)
        used = code.words(function.block)
        block = [
            code.Line(f"(void){each};") for each in declared if each not in used
        ] + function.block
        heading = f"{result} NAME({', '.join(parameters)})".replace("* ", "*")
        self.listing.add([name], Routine(heading, block, stack=function.stack))
        self.sharing.check()

    def is_hot(self, function: FunctionType) -> bool:
        """Whether its loops over the taps are where the time goes."""
        return self._in_words or function in loops.HOT

    # Python's objects as values.

    def lift(self, value: Any, name: str = "") -> Any:
        """A number or an array as a constant of that name. Anything else is left as it is."""
        if isinstance(value, tuple) and not hasattr(value, "_fields"):
            return tuple(map(self.lift, value))
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biufc":
            return self.table(value, name or "table")
        if not isinstance(value, Number | np.bool_ | np.ndarray):
            return value
        literal = scalar(value)
        if not name or literal.kind == Kind.BOOL:
            return literal
        return replace(
            literal, text=self.listing.add([name.upper()], literal), binding=scalars.ATOM
        )

    def table(self, values: Array, name: str) -> View:
        flat = values.ravel()
        base = self.listing.add([name.upper()], flat)
        view = View.over(base, type_of(flat), values.shape, "constants")
        return replace(view, read_only=f"the constant {name}", table=flat)

    def attribute(self, owner: Any, name: str) -> Any:
        """A property is evaluated once, as it is for compiled code."""
        if (id(owner), name) not in self._attributes:
            if not hasattr(owner, name):
                raise Untranslatable(f"{name} is unknown")
            is_library = isinstance(owner, ModuleType) and owner.__name__ in _LIBRARIES
            value = self.lift(getattr(owner, name), "" if is_library else name)
            self._attributes[id(owner), name] = owner, value
        return self._attributes[id(owner), name][1]

    # Calls.

    def call(self, body: Body, callee: Any, arguments: tuple[Any, ...], keywords: Keywords) -> Any:
        if isinstance(callee, library.Intrinsic):
            return callee.handler(body, *arguments)
        if isinstance(callee, MethodType):
            callee, arguments = callee.__func__, (callee.__self__, *arguments)
        if kernel := getattr(callee, "_dispatcher", None):  # From `numba.vectorize`.
            return arithmetic.elementwise(lambda body, *a: body.call(kernel, *a))(body, *arguments)
        callee, name = getattr(callee, "py_func", callee), getattr(callee, "__name__", "this")
        home = "numpy" if isinstance(callee, np.ufunc) else str(getattr(callee, "__module__", ""))
        is_library = home.partition(".")[0] in _LIBRARIES
        is_pure = callee in self._handlers if home == "builtins" else "random" not in home
        if is_library and is_pure and (known := self._folded(callee, arguments, keywords)):
            return known
        if handler := self._handlers.get(callee):
            return _handled(handler, name, body, arguments, keywords)
        is_native = getattr(callee, "compile_as", "") == "native"
        if is_library or is_native or not isinstance(callee, FunctionType):
            raise Untranslatable(f"{name} has no form in C. Write it as a loop")
        return self.translate(body, callee, arguments, keywords)

    def _folded(self, callee: Any, arguments: tuple[Any, ...], keywords: Keywords) -> Any:
        """The number or the array that a function of known numbers gives, or None."""
        try:
            result = callee(*_known(arguments), **{k: _known(v) for k, v in keywords.items()})
        except (LookupError, ArithmeticError, TypeError, ValueError):
            return None
        if not isinstance(result, np.ndarray) or not result.ndim:
            return scalar(result) if isinstance(result, Number | np.bool_ | np.ndarray) else None
        values = np.zeros_like(result) if callee is np.empty else result
        table, first = self.table(values, callee.__name__), values.flat[:1]
        is_uniform = values.size and (values == first[0]).all()
        return Computed(table.shape, (lambda _: scalar(first[0])) if is_uniform else table.at)

    def translate(
        self, body: Body, python: Any, arguments: tuple[Any, ...], keywords: Keywords
    ) -> Any:
        """Call a Python function, by way of its source."""
        owners = [id(each) for each in arguments[:1] if isinstance(each, Freezable)]
        if (call := (python, *owners)) in self._active:  # Another object's method is no recursion.
            raise Untranslatable(f"{python.__name__} calls itself, and the C has no recursion")
        source = self._source(python)
        given = {
            name: body.copied(value, name) if isinstance(value, Computed) else self.lift(value)
            for name, value in source.bind(arguments, keywords).items()
        }
        # A primitive is checked if its caller is. Otherwise one C function serves all its calls.
        is_primitive = python.__module__ == primitives.__name__
        checked = source.is_users or (is_primitive and body.checked)
        for_all = python.__module__ == loops.__name__ or (is_primitive and not checked)
        seen = {name: functions.generic(value, for_all) for name, value in given.items()}

        self._active.append(call)
        try:
            if not (function := self._function_for(source, seen, checked)):
                scope = {name: Local(value, body.block) for name, value in given.items()}
                return functions.translate(body, scope, source, checked, inlined=True)
        finally:
            self._active.pop()
        if not for_all:
            return function.call(body, source.hints, source.doc, given, seen)
        first = next(iter(given.values()))
        if isinstance(first, View) and first.shape[0].known == 0 and not function.result:
            return None
        hint = source.hints[0] + self._variant(python, first)
        return function.call(body, [hint], source.doc, given, seen)

    def _function_for(self, source: Source, seen: dict[str, Any], checked: bool) -> Function | None:
        """None if it must be inlined."""
        if any(isinstance(value, tuple | Records) for value in seen.values()):
            return None
        key = source, checked, *map(functions.signature, seen.values())
        if key not in self._specialised:
            fill = partial(functions.translate, source=source, checked=checked)
            try:
                function = functions.build(self, seen, fill)
            except MustBeInlined:
                function = None
            self._specialised[key] = seen, function  # The key holds the ids of what is `seen`.
        return self._specialised[key][1]

    def _variant(self, python: FunctionType, first: Scalar | View) -> str:
        """What tells a function from its namesakes for other kinds of number."""
        if first.type.name == "int64_t":
            return "_64"
        is_always_whole = self._in_words or next(iter(python.__annotations__.values())) is int
        if first.type.kind == Kind.INT and not is_always_whole:
            return "_int"
        return "_complex" if first.type.kind == Kind.COMPLEX else ""


def _known(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_known, value))
    if isinstance(value, _RUN_TIME) and getattr(value, "known", None) is None:
        raise LookupError
    return getattr(value, "known", value)


def _handled(
    handler: library.Handler, name: str, body: Body, arguments: tuple[Any, ...], keywords: Keywords
) -> Any:
    if keywords:
        raise Untranslatable(f"{name} has no form in C with {min(keywords)}=")
    try:
        return handler(body, *arguments)
    except (TypeError, AttributeError, ValueError) as error:
        if isinstance(error, RuleError):
            raise
        raise Untranslatable(f"{name} has no form in C with these arguments") from error
