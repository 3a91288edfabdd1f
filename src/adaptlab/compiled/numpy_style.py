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
from numba.extending import overload, overload_method
from numba.np.numpy_support import as_dtype

from adaptlab.compiled.assignment import assign, enter, leave, operand, regressor, storable
from adaptlab.compiled.diagnosis import no_return
from adaptlab.compiled.fragments import INLINED
from adaptlab.compiled.lanes import Lanes, as_lanes
from adaptlab.compiled.primitives import dot, inner, where
from adaptlab.compiled.views import read_only

_CHECKED = {"jit_options": INLINED | {"boundscheck": True}, "strict": False}


def _matmul(a: Any, b: Any) -> Any:
    """`a @ b`. Numba's needs equal types and contiguous arrays, and calls BLAS for a few taps."""


def _clip(value: Any, low: Any, high: Any) -> Any:
    """Numba's `np.clip` refuses a scalar."""


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Numba's `np.where` makes an array of a scalar."""


def _outer(a: Any, b: Any) -> Any:
    """Numba's `np.outer` takes as long to compile as all the rest of an RLS."""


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


@overload(_outer, **_CHECKED)
def _(a: Any, b: Any) -> Any:
    def of_vectors(a: Any, b: Any) -> Any:
        product = np.empty((len(a), len(b)), kind)
        for i in range(len(a)):
            for j in range(len(b)):
                product[i, j] = a[i] * b[j]
        return product

    if not all(getattr(each, "ndim", 0) == 1 for each in (a, b)):
        return lambda a, b: np.outer(a, b)
    kind = np.result_type(as_dtype(a.dtype), as_dtype(b.dtype)).type
    return of_vectors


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


_REPLACED: dict[Any, Any] = {np.dot: _matmul, np.matmul: _matmul, np.vdot: inner, np.outer: _outer}
_REPLACED |= {np.clip: _clip, np.where: _where}


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(FunctionPass):
    _name = "numpy_style"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        rewritten = {
            label: [new for old in block.body for new in _rewritten(old, block, state)]
            for label, block in code.blocks.items()
        }
        for label, body in rewritten.items():
            code.blocks[label].body = body
        code._definitions = build_definitions(code.blocks)
        return True


def _global_behind(variable: Any, code: Any) -> Any:
    """What a name such as `np.dot` stands for, or None."""
    source = guard(get_definition, code, variable)
    if getattr(source, "op", None) == "getattr":
        return getattr(_global_behind(source.value, code), source.attr, None)
    return source.value if isinstance(source, ir.Global | ir.FreeVar) else None


class _Writer:
    """Makes the statements that stand for one statement."""

    def __init__(self, scope: Any, place: Any) -> None:
        self.scope, self.place, self.lines = scope, place, list[Any]()

    def named(self, value: Any) -> Any:
        self.lines.append(ir.Assign(value, self.scope.make_temp(self.place), self.place))
        return self.lines[-1].target

    def call(self, function: Any, *arguments: Any) -> Any:
        callee = self.named(ir.Global(function.__name__, function, self.place))
        return self.named(ir.Expr.call(callee, arguments, (), self.place))


def _rewritten(statement: Any, block: Any, pipeline: Any) -> list[Any]:
    code, function = pipeline.func_ir, pipeline.func_id.func
    new, hook = _Writer(block.scope, statement.loc), function.hook
    state = hook and hook.state and ir.Var(block.scope, code.arg_names[hook.state], statement.loc)
    match statement:
        case ir.SetAttr():
            name = new.named(ir.Const(statement.attr, statement.loc))
            new.call(assign, statement.target, name, statement.value)
            return new.lines
        case ir.SetItem() | ir.StaticSetItem():
            if getattr(guard(get_definition, code, statement.target), "op", None) == "getattr":
                new.call(storable, statement.target, statement.value)
        case ir.Return() if hook:
            cast = get_definition(code, statement.value)
            returned = guard(get_definition, code, cast.value)
            if hook.returns and isinstance(returned, ir.Const) and returned.value is None:
                raise no_return(function)
            if state:
                new.call(leave, state)
        case ir.Assign(value=ir.Arg(index=index)) if hook and index == hook.state:
            new.lines.append(statement)
            new.call(enter, state)
            return new.lines
        case ir.Assign(value=ir.Arg(index=index)) if hook and index == hook.x:
            x, own = new.named(statement.value), hook.name == "update" and pipeline.flags.nrt
            statement.value = new.call(regressor, state, x) if own else new.call(read_only, x)
        case ir.Assign(value=ir.Expr() as value):
            statement.value = _expression(value, code, new)
    return [*new.lines, statement]


def _expression(value: Any, code: Any, new: _Writer) -> Any:
    if value.op == "binop" and value.fn is operator.matmul:
        return new.call(_matmul, value.lhs, value.rhs)
    if value.op == "inplace_binop":
        value.rhs = new.call(operand, value.lhs, value.rhs)
    elif value.op == "call" and not value.vararg:
        function = _global_behind(value.func, code)
        ours = next((new for old, new in _REPLACED.items() if old is function), None)
        if ours and not value.kws and len(value.args) == ours.__code__.co_argcount:
            return new.call(ours, *value.args)
        if isinstance(function, np.ufunc):
            given, outputs = value.args[: function.nin], [*value.args[function.nin :]]
            outputs += [each for keyword, each in value.kws if keyword == "out"]
            if len(outputs) == len(value.args) + len(value.kws) - function.nin == 1:
                value.args = [new.call(operand, *outputs, each) for each in given] + outputs
                value.kws = ()
    return value


class NumPyStyle(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_Rewrite, IRProcessing)
        pipeline.finalize()
        return [pipeline]
