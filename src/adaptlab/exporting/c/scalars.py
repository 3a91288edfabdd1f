"""C expressions for numbers.

Each knows its type, and its value if that is fixed. A whole number also knows the range that it
lies in, which decides between 32 and 64 bits, and whether an index needs a check.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np

from adaptlab.exporting.c import names

#: Ends each type, function and literal whose spelling depends on the precision. See `spelled`.
F = "\0"

Span = tuple[int, int]
INT32: Span = -(2**31), 2**31 - 1
INT64: Span = -(2**63), 2**63 - 1


class Untranslatable(Exception):
    """Why the statement at hand cannot become C."""


class Kind(IntEnum):
    BOOL, INT, REAL, COMPLEX = range(4)


@dataclass(frozen=True)
class Type:
    kind: Kind
    #: Where a whole number lies. None is for our own counters and indices, which fit an int.
    span: Span | None = None
    #: How it is stored, if not as its kind and span imply.
    stored_as: str = ""

    @property
    def name(self) -> str:
        whole = "int" if within(self.span, INT32) else "int64_t"
        return self.stored_as or ("bool", whole, f"real{F}", f"real{F} _Complex")[self.kind]

    def __or__(self, other: "Type") -> "Type":
        """The type that holds both."""
        kind = max(self.kind, other.kind)
        if kind > Kind.INT:
            return Type(kind)
        if self.span and other.span:
            return Type(kind, (min(*self.span, *other.span), max(*self.span, *other.span)))
        return Type(kind, None if self.name != "int64_t" != other.name else INT64)


BOOL, INDEX = Type(Kind.BOOL, (0, 1)), Type(Kind.INT)
REAL, COMPLEX = Type(Kind.REAL), Type(Kind.COMPLEX)


def word(bits: int) -> Type:
    """A two's complement number, in the least of the usual sizes that holds it."""
    size = next(size for size in (16, 32, 64) if bits <= size)
    return Type(Kind.INT, (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1), f"int{size}_t")


def within(span: Span | None, limits: Span) -> bool:
    return span is None or (limits[0] <= span[0] and span[1] <= limits[1])


# How tightly C's operators bind.
_LEVELS = ["?:", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "prefix"]
_BINDING = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
CHOICE, SUM, PREFIX, ATOM = _BINDING["?:"], _BINDING["+"], _BINDING["prefix"], len(_LEVELS)


@dataclass(frozen=True)
class Scalar:
    """An expression with no side effect."""

    text: str
    type: Type
    binding: int = ATOM
    known: Any = None
    #: The memory that it reads, as pairs of a storage's name and an element's text.
    reads: frozenset[tuple[str, str]] = frozenset()
    #: Whether C works it out in 64 bits.
    wide: bool = False
    #: If it is a sum, a product or the like: its left side, its operator, and its right side.
    parts: tuple[str, str, str] | None = None

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def span(self) -> Span | None:
        return self.type.span

    def lies_in(self, low: float, high: float) -> bool:
        return self.span is not None and low <= self.span[0] and self.span[1] <= high

    def enclosed(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __add__(self, other: "Scalar | int") -> "Scalar":
        return binary("+", self, scalar(other))

    def __sub__(self, other: "Scalar | int") -> "Scalar":
        return binary("-", self, scalar(other))

    def __mul__(self, other: "Scalar | int") -> "Scalar":
        return binary("*", self, scalar(other))


def named(text: str, type: Type, *parts: Scalar) -> Scalar:
    """A variable, an element, or the result of a call on `parts`."""
    wide = type.name == "int64_t"
    return Scalar(text, replace(type, stored_as=""), reads=_reads(*parts), wide=wide)


def _reads(*parts: Scalar) -> frozenset[tuple[str, str]]:
    return frozenset[tuple[str, str]]().union(*(part.reads for part in parts))


_NOT_FINITE = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}


def scalar(value: Any) -> Scalar:
    """The literal for a number."""
    if isinstance(value, Scalar):
        return value
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, bool):
        return Scalar(str(value).lower(), Type(Kind.BOOL, (int(value),) * 2), known=value)
    if isinstance(value, int):
        text = {INT32[0]: "INT32_MIN", INT64[0]: "INT64_MIN"}.get(value, str(value))
        type, wide = Type(Kind.INT, (value, value)), not within((value, value), INT32)
        if not within(type.span, INT64):
            raise Untranslatable(f"{value} does not fit 64 bits")
        return Scalar(text, type, PREFIX if text[0] == "-" else ATOM, value, wide=wide)
    if isinstance(value, float):
        text = f"{value!r}{F}" if math.isfinite(value) else _NOT_FINITE[repr(value)]
        return Scalar(text, REAL, PREFIX if text[0] == "-" else ATOM, value)
    if isinstance(value, complex):
        if value == 1j:
            return Scalar("I", COMPLEX, known=value)
        sign, size = "-" if value.imag < 0 else "+", scalar(abs(value.imag))
        return Scalar(f"{scalar(value.real).text} {sign} {size.text} * I", COMPLEX, SUM, value)
    what = "nothing" if value is None else f"a {value.__class__.__name__.lower()}"
    raise Untranslatable(f"a number is needed here, not {what}")


def spelled(code: str, single: bool) -> str:
    """Code in its final form, for one precision."""

    def literal(match: re.Match[str]) -> str:
        value = float(match[1])
        if not single or not value:
            return match[1] + "f" * single
        # Such constants stand for "next to nothing" and "no limit", and must go on doing so.
        return f"{np.float32(1e-30 if value < 1e-37 else 1e30 if value > 3e38 else value)!s}f"

    code = re.sub(rf"\breal{F}", "float" if single else "double", code)
    code = re.sub(rf"(?<![\w.])(\d[\d.]*(?:e[-+]\d+)?){F}", literal, code)
    return code.replace(F, "f" * single)


def cast(value: Scalar, type: Type) -> Scalar:
    return replace(named(f"({type.name}){value.enclosed(PREFIX)}", type, value), binding=PREFIX)


def converted(value: Scalar, type: Type) -> Scalar:
    """The value, fit to be stored in this type. Whatever C would narrow silently gets a cast."""
    if value.kind == Kind.COMPLEX != type.kind:
        raise Untranslatable("a complex value cannot go into a real array. Use self.zeros()")
    if type.kind == Kind.BOOL:
        return truth(value)
    if value.known is not None:
        return scalar(int(value.known)) if type.kind == Kind.INT < value.kind else value
    narrows = value.wide and type.name != "int64_t"
    if type.name == "int16_t":
        narrows = not value.text.endswith("]")
    if narrows or value.kind > type.kind or (type.stored_as and type.kind > Kind.INT):
        return cast(value, type)
    return value


def truth(value: Scalar) -> Scalar:
    return value if value.kind == Kind.BOOL else binary("!=", value, scalar(0))


def negation(value: Scalar) -> Scalar:
    if value.known is not None:
        return scalar(not value.known)
    if value.kind != Kind.BOOL:
        return binary("==", value, scalar(0))
    return replace(value, text=f"!{value.enclosed(ATOM)}", binding=PREFIX)


def negative(value: Scalar) -> Scalar:
    if value.known is not None and (value.kind < Kind.REAL or not value.text.isidentifier()):
        return scalar(-value.known)
    difference = binary("-", scalar(0), value)
    operand = cast(value, difference.type) if difference.wide > value.wide else value
    return replace(difference, text=f"-{operand.enclosed(ATOM)}", binding=PREFIX)


def choice(condition: Scalar, chosen: Scalar, otherwise: Scalar) -> Scalar:
    condition = truth(condition)
    if condition.known is not None:
        return chosen if condition.known else otherwise
    if chosen.kind == Kind.BOOL and otherwise == condition:
        return binary("&", condition, chosen)
    if otherwise.kind == Kind.BOOL and chosen == condition:
        return binary("|", condition, otherwise)
    test, first, second = (each.enclosed(CHOICE + 1) for each in (condition, chosen, otherwise))
    reads, wide = _reads(condition, chosen, otherwise), chosen.wide or otherwise.wide
    return Scalar(
        f"{test} ? {first} : {second}", chosen.type | otherwise.type, CHOICE, None, reads, wide
    )


def libm(name: str, *arguments: Scalar, type: Type = REAL) -> Scalar:
    return named(f"{name}{F}({', '.join(each.text for each in arguments)})", type, *arguments)


OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}


def binary(symbol: str, a: Scalar, b: Scalar) -> Scalar:
    """Python's operator, but that `//` and `%` are for whole numbers that are not negative."""
    kind = max(a.kind, b.kind)
    if kind > Kind.INT and symbol not in {"+", "-", "*", "/", *_COMPARISONS}:
        raise Untranslatable(f"{symbol} needs whole numbers")
    if a.known is not None and b.known is not None:
        return _folded(symbol, a, b)
    if symbol in _COMPARISONS:
        return _comparison(symbol, a, b)
    if kind == Kind.BOOL and symbol in "&|":
        if fixed := next((each for each in (a, b) if each.known is not None), None):
            return fixed if fixed.known == (symbol == "|") else b if fixed is a else a
        return _infix(2 * symbol, a, b, BOOL)
    if symbol == "/" and kind < Kind.REAL:
        a = scalar(float(a.known)) if a.known is not None else cast(a, REAL)
        kind = Kind.REAL
    if a.kind == kind > Kind.BOOL and b.known == _NEUTRAL.get(symbol, math.nan):
        return a
    if b.kind == kind > Kind.BOOL and symbol in "+*" and a.known == _NEUTRAL[symbol]:
        return b
    return _infix(symbol, a, b, Type(kind)) if kind > Kind.INT else _whole(symbol, a, b)


_NEUTRAL = {"+": 0, "-": 0, "<<": 0, ">>": 0, "*": 1, "/": 1, "//": 1}


def _infix(symbol: str, a: Scalar, b: Scalar, type: Type) -> Scalar:
    level = _BINDING[symbol]
    left, right = level, level + 1
    if symbol in ("&&", "||"):  # Compilers ask for brackets wherever readers hesitate.
        left, right = (level if each.binding == level else _BINDING["=="] for each in (a, b))
    elif symbol in _COMPARISONS:
        left = right = SUM if a.kind != Kind.BOOL else ATOM
    elif level <= _BINDING["<<"]:
        left = right = PREFIX
    text = f"{a.enclosed(left)} {symbol} {b.enclosed(right)}"
    parts = (a.text, symbol, b.text) if symbol in "+-*/" else None
    return Scalar(text, type, level, None, _reads(a, b), parts=parts)


def _folded(symbol: str, a: Scalar, b: Scalar) -> Scalar:
    """The result, which keeps its operands' names unless single precision would then spoil it."""
    operation = OPERATIONS[symbol]
    with np.errstate(all="ignore"):
        by_zero = symbol in ("/", "//", "%") and not b.known
        result = scalar(operation(np.asarray(a.known) if by_zero else a.known, b.known))
        if result.kind != Kind.REAL or not result.known or not names.words(f"{a.text} {b.text}"):
            return result
        rounded = operation(np.float32(a.known), np.float32(b.known))
    if not math.isclose(rounded, result.known, rel_tol=2e-7):
        return result
    unknown = (replace(each, known=None) if names.words(each.text) else each for each in (a, b))
    return replace(binary(symbol, *unknown), known=result.known)


def _comparison(symbol: str, a: Scalar, b: Scalar) -> Scalar:
    is_order = symbol not in ("==", "!=")
    if is_order and Kind.COMPLEX in (a.kind, b.kind):
        raise Untranslatable("complex numbers have no order")
    if a.text == b.text and a.kind <= Kind.INT:
        return scalar(OPERATIONS[symbol](0, 0))
    if a.span and b.span and (is_order or a.span[1] < b.span[0] or b.span[1] < a.span[0]):
        outcomes = {OPERATIONS[symbol](p, q) for p in a.span for q in b.span}
        if len(outcomes) == 1:
            return scalar(outcomes.pop())
    return _infix(symbol, a, b, BOOL)


def _whole(symbol: str, a: Scalar, b: Scalar) -> Scalar:
    if (symbol == "*" and 0 in (a.known, b.known)) or (symbol == "%" and b.known == 1):
        return scalar(0)
    if symbol in ("+", "-") and b.known is not None and b.text.startswith("-"):
        return _whole("-" if symbol == "+" else "+", a, scalar(-b.known))
    if symbol == "<<" and not a.lies_in(0, math.inf):  # C leaves that undefined.
        return a * binary("<<", scalar(1), b)
    type = Type(Kind.INT, _span_of(symbol, a, b))
    is_shift = symbol in ("<<", ">>")
    wide = a.wide or (b.wide and not is_shift)
    if not wide and (type.name == "int64_t" or (is_shift and not within(b.span, (-99, 31)))):
        a, wide = cast(a, word(64)), True
    return replace(_infix(symbol.replace("//", "/"), a, b, type), wide=wide)


def _span_of(symbol: str, a: Scalar, b: Scalar) -> Span | None:
    if symbol in ("%", "&") and b.span and b.span[0] >= 0:
        return 0, max(b.span[1] - (symbol == "%"), 0)
    if not (a.span and b.span):
        return INT64 if a.wide or b.wide else None
    if symbol in ("%", "&", "|", "^"):
        bound = 2 ** reduce(max, (abs(end).bit_length() for end in (*a.span, *b.span)))
        ends = [-bound if min(a.span[0], b.span[0]) < 0 else 0, bound - 1]
    elif symbol == "//" and b.span[0] < 1:
        ends = [0, *a.span, *([-end for end in a.span] if b.span[0] < 0 else [])]
    else:
        seconds = [min(max(end, 0), 63) for end in b.span] if symbol in ("<<", ">>") else b.span
        ends = [OPERATIONS[symbol](p, q) for p in a.span for q in seconds]
    return max(min(ends), INT64[0]), min(max(ends), INT64[1])
