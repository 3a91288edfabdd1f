"""The functions of Python, NumPy and `adaptlab.rules` that a rule may call.

A *handler* takes the body that is being written and the call's arguments, and returns its value.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from adaptlab.compiled import butterflies, hermitian, primitives, views
from adaptlab.exporting.c import arithmetic, arrays, indexing, loops, scalars
from adaptlab.exporting.c.arithmetic import operate
from adaptlab.exporting.c.arrays import Array, Computed, Indices, Records, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import Kind, Scalar, Type, Untranslatable, binary, scalar

Handler = Callable[..., Any]


@dataclass(frozen=True)
class Intrinsic:
    """A function that exists only in translation."""

    handler: Handler


@dataclass(frozen=True)
class Iteration:
    """What a `for` loop runs over: `item(k)` for k in a range. With no `item` it is k itself."""

    start: Scalar
    stop: Scalar
    step: int = 1
    item: Callable[[Scalar], Any] | None = None
    unrolled: bool = False


def iteration(body: Body, values: Any) -> Iteration:
    if isinstance(values, Iteration):
        return values
    if isinstance(values, Records):
        return Iteration(scalar(0), values.shape[0], item=lambda k: values.at((k,)))
    view = body.in_memory(_array(values))
    return Iteration(scalar(0), view.shape[0], item=partial(indexing.subscript, body, view))


def _range(_: Body, *limits: Scalar) -> Iteration:
    start, stop = (scalar(0), *limits) if len(limits) == 1 else limits[:2]
    (step,) = limits[2:] or [scalar(1)]
    if any(scalar(each).kind != Kind.INT for each in limits) or not step.known:
        raise Untranslatable("range needs whole numbers, and a step that does not change")
    return Iteration(start, stop, step.known)


def _zip(body: Body, *sequences: Any) -> Iteration:
    each = [iteration(body, sequence) for sequence in sequences]
    if any(one.start.known != 0 or one.step != 1 for one in each):
        raise Untranslatable("only ranges that count up from 0 can be zipped or enumerated")
    stop = _extreme(body, tuple(one.stop for one in each), pick=min)
    return Iteration(scalar(0), stop, item=lambda k: tuple((one.item or scalar)(k) for one in each))


def _reversed(body: Body, sequence: Any) -> Iteration:
    forward = iteration(body, sequence)
    if forward.step != 1:
        raise Untranslatable("only a range with a step of 1 can be reversed")
    return Iteration(forward.stop - 1, forward.start - 1, -1, forward.item)


def _array(value: Any) -> Array:
    if not isinstance(value, Array):
        raise Untranslatable("an array is needed here")
    return value


def _length(_: Body, values: Any) -> Scalar:
    if isinstance(values, tuple):
        return scalar(len(values))
    return (values if isinstance(values, Records) else _array(values)).shape[0]


# Reductions.


def _reduced(body: Body, values: Any, hint: str, first: Scalar, join: Handler) -> Scalar:
    if isinstance(values, tuple):
        return scalar(reduce(join, values, first))
    array = indexing.flat(body, values) if isinstance(values, Scalar) else _array(values)
    type = first.type | array.type
    variable = body.variable(hint, Type(Kind.INT, scalars.INT64) if type.kind == Kind.INT else type)
    body.assign(variable, first)
    total = body.read(variable)
    body.for_each(array.shape, lambda at: body.assign(variable, join(total, array.at(at))))
    return total


def _sum(body: Body, values: Any) -> Scalar:
    return _reduced(body, values, "total", scalar(0), partial(binary, "+"))


def _mean(body: Body, values: Any) -> Scalar:
    return binary("/", _sum(body, values), arrays.size_of(_array(values)))


def _variance(body: Body, values: Any) -> Scalar:
    values = body.in_memory(_array(values))
    return _mean(body, _abs2(body, operate(body, values, _mean(body, values), symbol="-")))


def _norm(body: Body, values: Any) -> Scalar:
    return scalars.libm("sqrt", _sum(body, _abs2(body, values)))


def _extreme(body: Body, *values: Any, pick: Callable[..., int]) -> Scalar:
    join = partial(arithmetic.extreme, body, pick=pick)
    if len(values) > 1 or isinstance(values[0], tuple):
        return scalar(reduce(join, values if len(values) > 1 else values[0]))
    array = indexing.flat(body, values[0])
    return _reduced(body, array, f"{pick.__name__}_value", array.at((scalar(0),)), join)


def _logical(body: Body, values: Any, *, symbol: str) -> Scalar:
    truths = operate(body, values, scalar(0), symbol="!=")
    return _reduced(body, truths, "found", scalar(symbol == "&"), partial(binary, symbol))


def _argmax(body: Body, values: Any) -> Scalar:
    vector = indexing.flat(body, _array(values))
    return indexing.known_to_lie(body.call(loops.argmax, vector), vector.shape[0] - 1)


def _sorted(body: Body, values: Any) -> View:
    (_,) = _array(values).shape
    ordered = body.copied(values, "ordered")
    body.call(loops.sort, ordered)
    return ordered


def _median(body: Body, values: Any) -> Scalar:
    ordered = _sorted(body, indexing.flat(body, _array(values)))
    (size,) = arrays.fixed(ordered.shape)
    low, high = (ordered.at((scalar(k),)) for k in ((size - 1) // 2, size // 2))
    return low if size % 2 else binary("/", low + high, scalar(2))


@arithmetic.elementwise
def _abs2(body: Body, z: Scalar) -> Scalar:
    if z.kind == Kind.COMPLEX:
        return scalar(body.call(loops.abs2, z))
    return scalar(operate(body, z, scalar(2), symbol="**"))


# Products.


def _primitive(body: Body, first: Any, *rest: Any, loop: Callable[..., Any]) -> Any:
    """Call a loop that runs along `first`, and along its last argument if that is an array."""
    first = body.in_memory(_array(first))
    if body.checked and rest:
        last = _array(rest[-1])
        if len(first.shape) + len(last.shape) != 2 or not arrays.same_size(
            *first.shape, *last.shape
        ):
            raise arrays.unequal(first.shape, last.shape)
        if len(rest) > 1 and isinstance(last, View) and arrays.overlap(first.storage, last.storage):
            rest = *rest[:-1], body.copied(last)
    return body.call(loop, first, *rest)


def _energy(body: Body, x: Any) -> Any:
    return getattr(x, "energy", None) or _primitive(body, x, loop=loops.energy)


def _delay(body: Body, line: View, places: Scalar) -> None:
    if places.known == 1 and (line.shape[0].lies_in(1, math.inf) or not body.checked):
        body.call(loops.delay_by_one, line)
    else:
        body.unit.translate(body, primitives.delay, (line, places), {})


def matmul(body: Body, a: Any, b: Any) -> Any:
    a, b = body.in_memory(_array(a)), body.in_memory(_array(b))
    if max(len(a.shape), len(b.shape)) > 2:
        raise Untranslatable("a product needs vectors or matrices")
    rows, columns = a.shape[:-1], b.shape[1:]

    def at(indices: Indices) -> Scalar:
        row = indexing.select(body, a, indices[: len(rows)])
        column = indexing.select(body, b, (slice(None), *indices[len(rows) :]))
        return scalar(_primitive(body, row, column, loop=loops.dot))

    if not rows + columns:
        return at(())
    return body.copied(Computed(rows + columns, at), "product")


def _outer(body: Body, a: Any, b: Any) -> Any:
    column = indexing.select(body, body.in_memory(indexing.flat(body, a)), (slice(None), None))
    return operate(body, column, indexing.flat(body, b), symbol="*")


def _solve(body: Body, matrix: Any, vector: Any) -> View:
    if arrays.fixed(_array(matrix).shape) != 2 * arrays.fixed(_array(vector).shape):
        raise Untranslatable("np.linalg.solve needs a square matrix, and a vector as long")
    type = matrix.type | vector.type | scalars.REAL
    factors = body.buffer("factors", type, matrix.shape)
    solution = body.buffer("solution", type, vector.shape)
    body.store_all(factors, matrix)
    body.store_all(solution, vector)
    body.call(loops.solve, factors, solution)
    return solution


# New arrays.


def _fresh(_: Body, values: Any) -> Computed:
    return Computed(_array(values).shape, values.at)


def _filled(_: Body, example: Any, *, value: int) -> Computed:
    number = scalar((bool, int, float, complex)[_array(example).type.kind](value))
    return Computed(example.shape, lambda _: number)


def _joined(body: Body, pieces: tuple[Any, ...]) -> View:
    parts = [indexing.flat(body, piece) for piece in pieces]
    sizes = [arrays.fixed(part.shape)[0] for part in parts]
    type = reduce(Type.__or__, (part.type for part in parts))
    joined = body.buffer("joined", type, (scalar(sum(sizes)),))
    for k, part in enumerate(parts):
        body.store_all(indexing.window(body, joined, scalar(sum(sizes[:k])), *part.shape), part)
    return joined


def _concatenate(body: Body, pieces: tuple[Any, ...]) -> View:
    if any(len(_array(piece).shape) > 1 for piece in pieces):
        raise Untranslatable("only vectors can be concatenated")
    return _joined(body, pieces)


def _from_items(body: Body, items: Any) -> Array:
    if isinstance(items, tuple):
        return _joined(body, tuple(map(scalar, items)))
    return _fresh(body, items)


def _clip(body: Body, values: Any, low: Any, high: Any) -> Any:
    for limit, pick in ((low, max), (high, min)):
        values = values if limit is None else arithmetic.extreme(body, values, limit, pick=pick)
    return values


def _rounded(body: Body, value: Scalar, *, name: str) -> Any:
    whole = value.kind < Kind.REAL
    return value if whole else arithmetic.as_whole(body, scalars.libm(name, value))


def _dtype(_: Body, values: Any) -> Any:
    return np.dtype((bool, int, float, complex)[_array(values).type.kind])


def _of_libm() -> dict[Any, Handler]:
    same = "sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh hypot copysign fabs"
    spellings = {name: name for name in same.split()}
    spellings |= {
        f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "tanh")
    }
    functions = {getattr(np, own): name for own, name in spellings.items()}
    functions |= {getattr(math, name): name for name in (*spellings.values(), "erf", "erfc", "pow")}
    functions |= {getattr(cmath, name): name for name in ("exp", "sin", "cos", "tanh")}
    functions |= {
        np.floor: "floor",
        np.ceil: "ceil",
        np.trunc: "trunc",
        np.rint: "rint",
        np.round: "rint",
    }
    handlers = {
        each: partial(arithmetic.real_function, name=name) for each, name in functions.items()
    }
    return handlers | {
        getattr(module, name): partial(arithmetic.classify, name=name)
        for module in (math, np)
        for name in ("isnan", "isinf", "isfinite")
    }


_SYNONYMS: dict[tuple[Any, ...], Handler] = {
    (range,): _range,
    (zip,): _zip,
    (enumerate,): lambda body, values: _zip(
        body, replace(iteration(body, values), item=None), values
    ),
    (reversed,): _reversed,
    (len,): _length,
    (bool, primitives.anywhere): lambda _, value: scalars.truth(scalar(value)),
    (int, np.int64, np.uintp): arithmetic.as_whole,
    (float, np.float64): arithmetic.as_real,
    (complex, primitives.as_complex): arithmetic.as_complex,
    (primitives.from_parts,): arithmetic.from_parts,
    (math.floor,): partial(_rounded, name="floor"),
    (math.ceil,): partial(_rounded, name="ceil"),
    (round,): partial(_rounded, name="rint"),
    (abs, np.abs): arithmetic.absolute,
    (primitives.abs2,): _abs2,
    (np.square,): lambda body, values: operate(body, values, scalar(2), symbol="**"),
    (pow, np.power): partial(operate, symbol="**"),
    (np.sign,): arithmetic.signum,
    (np.real,): arithmetic.real,
    (np.imag,): arithmetic.imag,
    (np.conj,): arithmetic.conjugate,
    (np.angle, cmath.phase): arithmetic.angle,
    (np.where, primitives.where): arithmetic.where,
    (np.clip,): _clip,
    (np.minimum,): partial(arithmetic.extreme, pick=min),
    (np.maximum,): partial(arithmetic.extreme, pick=max),
    (min,): partial(_extreme, pick=min),
    (max,): partial(_extreme, pick=max),
    (np.min, np.amin): lambda body, values: _extreme(body, values, pick=min),
    (np.max, np.amax): lambda body, values: _extreme(body, values, pick=max),
    (sum, np.sum): _sum,
    (np.mean,): _mean,
    (np.var,): _variance,
    (np.std,): lambda body, values: scalars.libm("sqrt", _variance(body, values)),
    (np.median,): _median,
    (np.sort,): _sorted,
    (np.argmax,): _argmax,
    (np.argmin,): lambda body, values: _argmax(body, arithmetic.negative(body, values)),
    (np.linalg.norm,): _norm,
    (np.any,): partial(_logical, symbol="|"),
    (np.all,): partial(_logical, symbol="&"),
    (np.dot, np.matmul): matmul,
    (np.vdot,): partial(_primitive, loop=loops.inner),
    (np.outer,): _outer,
    (np.linalg.solve,): _solve,
    (np.copy,): _fresh,
    (np.array,): _from_items,
    (np.zeros_like, np.empty_like): partial(_filled, value=0),
    (np.ones_like,): partial(_filled, value=1),
    (np.append,): lambda body, first, second: _joined(body, (first, second)),
    (np.concatenate, np.hstack): _concatenate,
    (np.roll,): indexing.rolled,
    (np.ravel,): indexing.flat,
    (np.reshape,): indexing.reshaped,
    (np.transpose,): indexing.transposed,
    (views.window,): indexing.window,
    (views.on_stack,): lambda _, example, length: arrays.Blank(example.type, (length,)),
    (views.measured,): lambda _, x, energy: replace(x, energy=energy),
    (primitives.energy,): _energy,
    (primitives.delay,): _delay,
    (hermitian.sweep,): lambda body, *arguments: body.call(hermitian.sweep_rows, *arguments),
}
HANDLERS: dict[Any, Handler] = {
    **_of_libm(),
    **{function: handler for functions, handler in _SYNONYMS.items() for function in functions},
    **{
        getattr(primitives, name): partial(_primitive, loop=getattr(loops, name))
        for name in ("dot", "inner", "add_scaled", "add_conjugate", "mix", "blend")
    },
    **{
        getattr(butterflies, name): lambda body, *arguments, name=name: body.call(
            getattr(loops, name), *arguments
        )
        for name in ("split", "join", "split_twice", "join_twice")
    },
}

#: The attributes of numbers and arrays.
ATTRIBUTES: dict[str, Handler] = {
    "real": arithmetic.real,
    "imag": arithmetic.imag,
    "T": indexing.transposed,
    "shape": lambda _, values: _array(values).shape,
    "size": lambda _, values: arrays.size_of(_array(values)),
    "ndim": lambda _, values: scalar(len(_array(values).shape)),
    "dtype": _dtype,
}
_METHODS = (
    "conj conjugate sum mean var std min max argmin argmax any all dot copy ravel reshape transpose"
)
#: Their methods, as the functions that do the same.
METHODS = {name: getattr(np, name) for name in _METHODS.split()}
