"""Machine code for dot products and scaled additions, where filters spend their time.

Rules see arrays of lanes in a simulation, and contiguous arrays of scalars in a stream. The
first are walked an element at a time. The second are walked a vector of taps at a time, and then
by halves, so that no length falls back on a scalar loop as an auto-vectorised one would.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from adaptlab.compiled.lanes import Lanes, as_lanes
from adaptlab.compiled.vectors import I64, Vector, vector_of

_CHUNK_REGISTERS = 4  # Enough independent sums to hide the adder's latency.


@dataclass
class _Emitter:
    context: Any
    builder: Any

    def apply(self, function: Any, *typed: tuple[Any, Any]) -> tuple[Any, Any]:
        """Emit `function` on (type, value) pairs, as Numba would for Python source."""
        chosen = _signature(self.context.typing_context, function, *(kind for kind, _ in typed))
        values = [self.cast(pair, kind) for pair, kind in zip(typed, chosen.args, strict=True)]
        return chosen.return_type, self.context.get_function(function, chosen)(self.builder, values)

    def cast(self, typed: tuple[Any, Any], kind: Any) -> Any:
        return self.context.cast(self.builder, typed[1], typed[0], kind)

    def conjugate(self, typed: tuple[Any, Any]) -> tuple[Any, Any]:
        kind, value = typed
        if not (isinstance(kind, types.Complex) or kind.name == "complex_lanes"):
            return typed
        imag = self.builder.fneg(self.builder.extract_value(value, 1))
        return kind, self.builder.insert_value(value, imag, 1)


def _signature(typing_context: Any, function: Any, *kinds: Any) -> Any:
    return typing_context.resolve_function_type(
        typing_context.resolve_value_type(function), kinds, {}
    )


class Operand:
    """A one-dimensional array, as seen by a code generator."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.length = builder.extract_value(self.array.shape, 0)
        self.parts = 2 if isinstance(kind.dtype, types.Complex) else 1

    def pointer(self, index: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, [index])

    def item(self, index: Any) -> tuple[Any, Any]:
        return self.kind.dtype, self.builder.load(self.pointer(index))

    def _chunk_pointer(self, index: Any, items: int) -> Any:
        part = self.context.get_value_type(real_type(self.kind.dtype))
        kind = vector_of(part, items * self.parts)
        return self.builder.bitcast(self.pointer(index), kind.as_pointer())

    def load(self, index: Any, items: int) -> Vector:
        """`items` neighbours as one vector, with complex parts interleaved."""
        return Vector(self.builder, self.builder.load(self._chunk_pointer(index, items), align=4))

    def store(self, index: Any, chunk: Vector) -> None:
        pointer = self._chunk_pointer(index, chunk.width // self.parts)
        self.builder.store(chunk.value, pointer, align=4)

    @property
    def register_items(self) -> int:
        *_, features = self.context.codegen().magic_tuple()
        return int((512 if "+avx512f" in features else 256) // self.kind.dtype.bitwidth)

    @property
    def chunk_items(self) -> int:
        return _CHUNK_REGISTERS * self.register_items

    def require_length_of(self, other: "Operand") -> None:
        """In code whose indices are checked, raise an error unless the lengths are equal."""
        if self.context.enable_boundscheck:
            unequal = self.builder.icmp_signed("!=", self.length, other.length)
            with cgutils.if_unlikely(self.builder, unequal):
                message = "the arrays' lengths differ"
                self.context.call_conv.return_user_exc(self.builder, ValueError, (message,))

    def whole_chunks(self) -> Iterator[Any]:
        """Yield once, inside a loop over the whole chunks, the index where each starts."""
        end = self.builder.and_(self.length, I64(-self.chunk_items))
        with cgutils.for_range_slice(self.builder, I64(0), end, I64(self.chunk_items)) as loop:
            yield loop[0]

    def remainders(self) -> Iterator[tuple[Any, int]]:
        """Yield a start and a size for each binary digit of the rest, inside a test for it."""
        builder = self.builder
        for items in (self.chunk_items >> k for k in range(1, self.chunk_items.bit_length())):
            present = builder.icmp_unsigned("!=", builder.and_(self.length, I64(items)), I64(0))
            with builder.if_then(present):
                yield builder.and_(self.length, I64(-2 * items)), items


def real_type(kind: Any) -> Any:
    return kind.underlying_float if isinstance(kind, types.Complex) else kind


def _in_chunks(a: Any, b: Any) -> bool:
    floating = isinstance(a.dtype, types.Float | types.Complex)
    return floating and a.dtype == b.dtype and a.layout == b.layout == "C"


def swap_parts(chunk: Vector) -> Vector:
    return chunk.shuffle([k ^ 1 for k in range(chunk.width)])


def signed(chunk: Vector, real: float, imag: float) -> Vector:
    return chunk * Vector(chunk.builder, chunk.value.type([real, imag] * (chunk.width // 2)))


def _sum_in_chunks(a: Operand, b: Operand, conjugate: bool) -> list[Any]:
    """The parts of Σ a b. Complex sums collect (re·re, im·im) and (re·im, im·re) side by side."""
    builder = a.builder

    def products(index: Any, items: int) -> list[Vector]:
        left, right = a.load(index, items), b.load(index, items)
        return [left * right] if a.parts == 1 else [left * right, left * swap_parts(right)]

    def accumulate(totals: list[Any], terms: list[Vector]) -> None:
        for total, term in zip(totals, terms, strict=True):
            builder.store((term + Vector(builder, builder.load(total))).value, total)

    part = a.context.get_value_type(real_type(a.kind.dtype))
    wide, narrow = (
        [cgutils.alloca_once_value(builder, vector_of(part, width)(None)) for _ in range(a.parts)]
        for width in (a.chunk_items * a.parts, a.parts)
    )
    for index, items in a.remainders():
        accumulate(narrow, [term.fold(operator.add, a.parts) for term in products(index, items)])
    with builder.if_then(builder.icmp_signed(">=", a.length, I64(a.chunk_items))):
        for index in a.whole_chunks():
            accumulate(wide, products(index, a.chunk_items))
        sums = [Vector(builder, builder.load(total)) for total in wide]
        accumulate(narrow, [total.fold(operator.add, a.parts) for total in sums])

    sums = [Vector(builder, builder.load(total)) for total in narrow]
    if a.parts == 2:
        flip = -1.0 if conjugate else 1.0
        sums = [signed(sums[0], 1.0, -flip), signed(sums[1], 1.0, flip)]
    return [total.fold(operator.add)[0] for total in sums]


def _times(factor: Any, chunk: Vector, conjugate: bool, plus: Vector | None = None) -> Vector:
    """A real or complex scalar times a chunk, or its conjugate, in fused multiply-adds."""
    builder, flip = chunk.builder, -1.0 if conjugate else 1.0
    if factor.type == chunk.element:
        real = Vector.splat(builder, factor, chunk.width)
    else:
        real, imag = (
            Vector.splat(builder, builder.extract_value(factor, k), chunk.width) for k in (0, 1)
        )
        crossed = signed(imag, -flip, 1.0) * swap_parts(chunk)
        plus = crossed if plus is None else crossed + plus
    product = (signed(real, 1.0, flip) if conjugate else real) * chunk
    return product if plus is None else product + plus


def _update_in_chunks(y: Operand, keep: Any, gain: Any, x: Operand, conjugate: bool) -> None:
    def update(index: Any, items: int) -> None:
        kept = y.load(index, items) if keep is None else _times(keep, y.load(index, items), False)
        y.store(index, _times(gain, x.load(index, items), conjugate and y.parts == 2, kept))

    for index in y.whole_chunks():
        update(index, y.chunk_items)
    for index, items in y.remainders():
        update(index, items)


def _define(function: Any, result: Any, lower: Any) -> None:
    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            arrays = all(isinstance(a, types.Array) and a.ndim == 1 for a in (kinds[0], kinds[-1]))
            returned = arrays and not keywords and result(self.context, *kinds)
            return signature(returned, *map(types.unliteral, kinds)) if returned else None

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(lower)


def define_sum(function: Any, conjugate: bool) -> None:
    """Compile `function(a, b)` as Σ a b, or Σ conj(a) b, over the length of `a`."""

    def result(typing_context: Any, a: Any, b: Any) -> Any:
        return _signature(typing_context, operator.mul, a.dtype, b.dtype).return_type

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        a, b = (Operand(context, builder, *pair) for pair in zip(chosen.args, values, strict=True))
        a.require_length_of(b)
        if _in_chunks(a.kind, b.kind):
            parts = _sum_in_chunks(a, b, conjugate)
            return parts[0] if a.parts == 1 else cgutils.make_anonymous_struct(builder, parts)
        emit, kind = _Emitter(context, builder), chosen.return_type
        total = cgutils.alloca_once_value(builder, context.get_constant_null(kind))
        with cgutils.for_range(builder, a.length) as loop:
            left = emit.conjugate(a.item(loop.index)) if conjugate else a.item(loop.index)
            term = emit.apply(operator.mul, left, b.item(loop.index))
            builder.store(emit.apply(operator.add, term, (kind, builder.load(total)))[1], total)
        return builder.load(total)

    _define(function, result, lower)


def define_update(function: Any, conjugate: bool) -> None:
    """Compile `function(y, [keep,] gain, x)` as y = keep y + gain x, over the length of `y`."""

    def result(typing_context: Any, y: Any, *rest: Any) -> Any:
        held, given = y.dtype, [*rest[:-1], rest[-1].dtype]
        fits = all(as_lanes(kind) and as_lanes(kind).rank <= as_lanes(held).rank for kind in given)
        lanes_into_scalars = not isinstance(held, Lanes) and any(
            isinstance(k, Lanes) for k in given
        )
        return types.none if y.mutable and fits and not lanes_into_scalars else None

    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        first, *kept, gain, last = zip(chosen.args, values, strict=True)
        y, x = Operand(context, builder, *first), Operand(context, builder, *last)
        y.require_length_of(x)
        emit, kind = _Emitter(context, builder), y.kind.dtype
        if _in_chunks(y.kind, x.kind):
            *keep, factor = (
                emit.cast(each, kind if isinstance(each[0], types.Complex) else real_type(kind))
                for each in (*kept, gain)
            )
            _update_in_chunks(y, keep[0] if keep else None, factor, x, conjugate)
            return context.get_dummy_value()
        with cgutils.for_range(builder, y.length) as loop:
            old, term = y.item(loop.index), x.item(loop.index)
            old = emit.apply(operator.mul, old, kept[0]) if kept else old
            term = emit.apply(operator.mul, gain, emit.conjugate(term) if conjugate else term)
            builder.store(
                emit.cast(emit.apply(operator.add, old, term), kind), y.pointer(loop.index)
            )
        return context.get_dummy_value()

    _define(function, result, lower)
