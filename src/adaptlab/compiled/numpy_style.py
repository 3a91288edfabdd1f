"""Lets users' rules be written as NumPy would run them, where Numba is stricter or differs."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic, overload, overload_method

from adaptlab.compiled.lanes import Lanes, as_lanes
from adaptlab.compiled.primitives import dot, inner, where
from adaptlab.compiled.record_type import RecordType

_CHECKED = {"jit_options": {"boundscheck": True, "forceinline": True}, "strict": False}


class TooNarrow(Exception):
    """A rule assigns to a scalar of its state a value that the scalar's type would truncate."""

    def __init__(self, name: str, kind: type) -> None:
        self.name, self.kind = name, kind


def _matmul(a: Any, b: Any) -> Any:
    """`a @ b`. Numba's needs equal types and contiguous arrays, and calls BLAS for a few taps."""


def _clip(value: Any, low: Any, high: Any) -> Any:
    """Numba's `np.clip` refuses a scalar."""


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Numba's `np.where` makes an array of a scalar."""


def _assign(record: Any, name: str, value: Any) -> None:
    """`record.name = value`, which for an array means its elements."""


def _vector_by_vector(a: Any, b: Any) -> Any:
    return dot(a, b)


def _matrix_by_vector(a: Any, b: Any) -> Any:
    return np.array([dot(a[i], b) for i in range(len(a))])


def _vector_by_matrix(a: Any, b: Any) -> Any:
    return np.array([dot(a, b[:, j]) for j in range(b.shape[1])])


def _matrix_by_matrix(a: Any, b: Any) -> Any:
    cells = [dot(a[i], b[:, j]) for i in range(len(a)) for j in range(b.shape[1])]
    return np.array(cells).reshape(len(a), b.shape[1])


@overload(_matmul, **_CHECKED)
def _(a: Any, b: Any) -> Any:
    products = _vector_by_vector, _vector_by_matrix, _matrix_by_vector, _matrix_by_matrix
    by_dimensions = dict(zip([(1, 1), (1, 2), (2, 1), (2, 2)], products, strict=True))
    return by_dimensions.get((getattr(a, "ndim", 0), getattr(b, "ndim", 0)))


@overload(_clip, **_CHECKED)
def _(value: Any, low: Any, high: Any) -> Any:
    if low == types.none:
        return lambda value, low, high: np.minimum(value, high)
    if high == types.none:
        return lambda value, low, high: np.maximum(value, low)
    return lambda value, low, high: np.minimum(np.maximum(value, low), high)


@overload(_where, **_CHECKED)
def _(*kinds: Any) -> Any:
    choose = where if all(map(as_lanes, kinds)) else np.where
    return lambda *kinds: choose(*kinds)


@overload_method(types.Number, "conj")
@overload_method(Lanes, "conj")
def _(z):  # type: ignore[no-untyped-def]  # Numba matches annotations too.
    return lambda z: z.conjugate()


@intrinsic(prefer_literal=True)
def _set(_: Any, record: Any, name: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        stored = types.none(record, chosen.args[2])
        context.get_setattr(name.literal_value, stored)(builder, (values[0], values[2]))
        return context.get_dummy_value()

    return types.none(record, name, record.find(name.literal_value)[1]), lower


def _rank(kind: Any) -> int:
    """Whole numbers widen to real ones, and those to complex ones."""
    return 0 if isinstance(kind, types.Integer | types.Boolean) else max(as_lanes(kind).rank, 1)


@overload(_assign, prefer_literal=True, **_CHECKED)
def _(record: Any, name: Any, value: Any) -> Any:
    if not (isinstance(record, RecordType) and isinstance(name, types.StringLiteral)):
        return None
    attribute, field = name.literal_value, record.find(name.literal_value)[1]

    def assign_elements(record: Any, name: Any, value: Any) -> None:
        getattr(record, attribute)[:] = value

    if isinstance(field, types.Array):
        return assign_elements
    if as_lanes(field) and as_lanes(value) and _rank(value) > _rank(field):
        if isinstance(value, Lanes):  # A count that differs between runs: only scalars hold it.
            return None
        raise TooNarrow(attribute, complex if _rank(value) == 2 else float)
    return (lambda record, name, value: _set(record, attribute, value)) if field else None


_REPLACED = {np.dot: _matmul, np.matmul: _matmul, np.vdot: inner, np.clip: _clip, np.where: _where}


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(FunctionPass):
    _name = "numpy_style"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            block.body = [new for old in block.body for new in _rewritten(old, block.scope, state)]
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


def _global_behind(variable: Any, code: Any) -> Any:
    """What a name such as `np.dot` stands for, or None."""
    source = guard(get_definition, code, variable)
    if getattr(source, "op", None) == "getattr":
        return getattr(_global_behind(source.value, code), source.attr, None)
    return source.value if isinstance(source, ir.Global | ir.FreeVar) else None


def _rewritten(statement: Any, scope: Any, state: Any) -> list[Any]:
    place, lines = statement.loc, []

    def named(value: Any) -> Any:
        lines.append(ir.Assign(value, scope.make_temp(place), place))
        return lines[-1].target

    def call(function: Any, *arguments: Any) -> Any:
        return ir.Expr.call(
            named(ir.Global(function.__name__, function, place)), arguments, (), place
        )

    if isinstance(statement, ir.SetAttr):
        name = named(ir.Const(statement.attr, place))
        named(call(_assign, statement.target, name, statement.value))
        return lines
    value: Any = statement.value if isinstance(statement, ir.Assign) else None
    if getattr(value, "op", None) == "binop" and value.fn is operator.matmul:
        statement.value = call(_matmul, value.lhs, value.rhs)
    elif getattr(value, "op", None) == "call" and not (value.kws or value.vararg):
        function = _global_behind(value.func, state.func_ir)
        ours = next((new for old, new in _REPLACED.items() if old is function), None)
        if ours and len(value.args) == ours.__code__.co_argcount:
            statement.value = call(ours, *value.args)
    return [*lines, statement]


class NumPyStyle(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_Rewrite, IRProcessing)
        pipeline.finalize()
        return [pipeline]
