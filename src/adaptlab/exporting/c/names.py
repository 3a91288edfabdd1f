"""Identifiers and comments. No text that a user wrote can break out of either."""

import re
import textwrap
import unicodedata
from collections.abc import Container, Mapping
from functools import lru_cache

WIDTH = 100

_KEYWORDS = """
    alignas alignof and asm auto bool break case catch char class compl complex const constexpr
    continue default delete do double else enum explicit export extern false float for friend goto
    if imaginary inline int linux long main mutable namespace new not nullptr operator or private
    protected public register restrict return short signed sizeof static struct switch template this
    throw true try typedef typename typeof union unix unsigned using virtual void volatile while xor
"""
_LIBM = """
    acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt
    ccos ccosh ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan
    ctanh drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma
    hypot ilogb infinity j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround
    modf nan nearbyint nextafter nexttoward pow remainder remquo rint round scalb scalbln scalbn
    significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
_MACROS = """
    DOMAIN HUGE I INFINITY MAXFLOAT NAN NULL OVERFLOW PLOSS SING TLOSS UNDERFLOW UNROLL errno
    fpclassify isfinite isgreater isinf isless isnan isnormal math_errhandling offsetof signbit
"""
_RESERVED = {*_KEYWORDS.split(), *_MACROS.split()}
_OF_A_STANDARD_HEADER = re.compile(
    r"(u?int\w*|size|ptrdiff|wchar|float|double)_t|(U?INT|FLT|DBL|FP|M|HUGE|MATH)\d*_\w+"
    r"|(S?CHAR|SHRT|L?LONG|SIZE|PATH|NAME|LINE)_(MAX|MIN|BIT)|(mem|str)(cpy|set|move|cmp|len|chr)"
)
#: A file may not define these, though a function that does not call one may have such a variable.
LIBRARY = {name + suffix for name in _LIBM.split() for suffix in ("", "f", "l")} | {
    *("abs", "div", "exit", "free", "index", "rand", "random", "remove", "signal", "time")
}
_WORD = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*(?![\w\0])")


def is_reserved(name: str) -> bool:
    return name in _RESERVED or bool(_OF_A_STANDARD_HEADER.fullmatch(name))


def identifier(hint: str, *taken: Container[str]) -> str:
    """The nearest name that is legal and free. Greek letters are spelled out."""
    spelled = "".join(
        c if c.isascii() else unicodedata.name(c, "x").split()[-1].lower() for c in hint
    )
    stem = re.sub(r"\W", "_", spelled, flags=re.ASCII).lstrip("_0123456789") or "value"
    if is_reserved(stem):
        stem = f"the_{stem}" if stem.islower() else f"THE_{stem}"
    name, count = stem, 1
    while any(name in names for names in taken):
        count += 1
        name = f"{stem}_{count}"
    return name


@lru_cache(maxsize=2**14)
def words(code: str) -> frozenset[str]:
    """The identifiers in a piece of code, apart from members of structs and functions of libm."""
    return frozenset(_WORD.findall(code))


def renamed(code: str, changes: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: changes.get(word[0], word[0]), code)


def escaped(text: str) -> str:
    """Text for the inside of a comment: no delimiter, trigraph, line splice or hidden character."""
    visible = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)
    return re.sub(r"\\[\\ ]*$", "", spaced, flags=re.MULTILINE)


def comment(text: str, indent: str = "") -> list[str]:
    """The lines of a comment. Those that are too long are wrapped."""
    room = WIDTH - len(indent) - 3
    lines = [
        piece
        for paragraph in text.strip().split("\n\n")
        for piece in ["", *_wrapped(paragraph, room)]
    ]
    lines = [escaped(line) for line in lines[1:]]
    if len(lines) == 1 and len(lines[0]) <= room - 3:
        return [f"{indent}/* {lines[0]} */"]
    return [f"{indent}/*", *(f"{indent} * {line}".rstrip() for line in lines), f"{indent} */"]


def _wrapped(paragraph: str, room: int) -> list[str]:
    lines = paragraph.splitlines()
    return lines if all(len(line) <= room for line in lines) else textwrap.wrap(paragraph, room)
