"""The few operations on words that C does best in its own way, or in one Arm instruction."""

import math
from typing import Any

from adaptlab.compiled import primitives, words
from adaptlab.exporting.c import library, scalars
from adaptlab.exporting.c.arrays import View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.scalars import Kind, Scalar, Type, named, word

_SATURATE = """
/* The nearest value that a word of BITS bits holds. */
static int NAME(int value)
{
#if defined(__ARM_FEATURE_SAT)
    return __ssat(value, BITS);
#else
    return value < LEAST ? LEAST : value > MOST ? MOST : value;
#endif
}
"""

_NARROW = """
/* The nearest value that a word of 32 bits holds. */
static int NAME(int64_t value)
{
    int32_t low = (int32_t)value, high = (int32_t)(value >> 32);
    return high == low >> 31 ? low : INT32_MAX ^ (high >> 31);
}
"""

_DOT_OF_HALVES = """
/* The exact sum of products. Arm's DSP instructions take them two at a time. */
#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
__attribute__((noinline)) /* Inlined, it runs out of registers. */
#endif
static int64_t NAME(const int16_t *a, const int16_t *b, int length)
{
    int64_t total = 0;
    int whole = 0;
#if defined(__ARM_FEATURE_SIMD32) && (defined(__clang__) || __GNUC__ + 0 >= 10)
    whole = length / 16 * 16;
    for (int run = 0; run < whole; run += 16) {
        UNROLL
        for (int k = run; k < run + 16; k += 2) {
            int32_t two_of_a, two_of_b;
            memcpy(&two_of_a, &a[k], sizeof two_of_a);
            memcpy(&two_of_b, &b[k], sizeof two_of_b);
            total = __smlald(two_of_a, two_of_b, total);
        }
    }
#endif
    for (int k = whole; k < length; k++) {
        total += a[k] * b[k];
    }
    return total;
}
"""

_WRAPPING_DOT = """
/* The sum of products, in an accumulator that wraps around. */
static int64_t NAME(const int32_t *a, const int32_t *b, int length)
{
    uint64_t total = 0;
    for (int k = 0; k < length; k++) {
        total += (uint64_t)((int64_t)a[k] * b[k]);
    }
    return (int64_t)total;
}
"""

_BIT_LENGTH = """
/* How many bits a positive number has. */
static int NAME(int64_t value)
{
#if defined(__GNUC__)
    return 64 - __builtin_clzll((unsigned long long)value);
#else
    int length = 0;
    while (value >> length) {
        length++;
    }
    return length;
#endif
}
"""


def _saturate(body: Body, value: Scalar, bits: Scalar) -> Scalar:
    least, most = -(2 ** (bits.known - 1)), 2 ** (bits.known - 1) - 1
    if value.lies_in(least, most):
        return value
    if value.type.name != "int":
        name = body.unit.listing.add(["saturate_to_32_bits"], _NARROW)
        narrow = named(f"{name}({value.text})", Type(Kind.INT, scalars.INT32), value)
        return _saturate(body, narrow, bits)
    text = _SATURATE.replace("BITS", str(bits.known))
    text = text.replace("LEAST", str(least)).replace("MOST", str(most))
    name = body.unit.listing.add([f"saturate_to_{bits.known}_bits"], text)
    argument = scalars.converted(value, scalars.INDEX)
    return named(f"{name}({argument.text})", Type(Kind.INT, (least, most)), value)


def _wrap(_: Body, value: Scalar, bits: Scalar) -> Scalar:
    narrow = word(bits.known)
    fits = scalars.within(value.span, narrow.span or scalars.INT64)
    return value if fits else scalars.cast(value, narrow)


def _bit_length(body: Body, value: Scalar) -> Scalar:
    most = (value.span or scalars.INT64)[1].bit_length()
    name = body.unit.listing.add(["bit_length"], _BIT_LENGTH)
    return named(f"{name}({value.text})", Type(Kind.INT, (1, most)), value)


def _sum_of_products(body: Body, hint: str, text: str, a: View, b: View) -> Scalar:
    (length,) = a.shape
    spans = (each.span or scalars.INT32 for each in (a.type, b.type, length))
    largest = math.prod(max(-low, high) for low, high in spans)
    span = max(-largest, scalars.INT64[0]), min(largest, scalars.INT64[1])
    call = f"{body.unit.listing.add([hint], text)}({a.pointer}, {b.pointer}, {length.text})"
    reads = frozenset((storage, "*") for storage in a.storage | b.storage)
    return Scalar(call, Type(Kind.INT, span), reads=reads, wide=True)


def _dot(body: Body, a: View, b: View) -> Any:
    if a.type.name == b.type.name == "int16_t" and a.strides == b.strides == (1,):
        return _sum_of_products(body, "dot", _DOT_OF_HALVES, a, b)
    return library.HANDLERS[primitives.dot](body, a, b)


def _wrapping_dot(body: Body, a: View, b: View) -> Any:
    if a.type.name == "int16_t":  # It would take 2³³ taps to overflow.
        return _dot(body, a, b)
    return _sum_of_products(body, "wrapping_dot", _WRAPPING_DOT, a, b)


HANDLERS: dict[Any, library.Handler] = {
    words.saturate: _saturate,
    words.wrap: _wrap,
    words.bit_length: _bit_length,
    words.wrapping_dot: _wrapping_dot,
    primitives.dot: _dot,
    primitives.energy: lambda body, x: _dot(body, x, x),
}
