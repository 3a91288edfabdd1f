"""The arrays that a stream is given and gives back: their types, shapes and checks."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import asarray

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters.rule import describe

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

Shape = tuple[int, ...]
ABSENT = np.empty((), "V1")  # The desired signal of a blind filter, with a type and a shape.


def as_array(name: str, values: Any) -> Array:
    """Numbers of any type. The driver finds those that are not finite, at less cost than here."""
    array = asarray(values)
    if array.dtype.kind in "fciub" and not hasattr(values, "_mask"):
        return array
    if values is ABSENT or (values is None and name == "desired"):
        return ABSENT
    return checks.numeric(name, values, (array.ndim,))


def check_shapes(filter: "Filter", x: Shape, d: Shape | None) -> None:
    """Both may be plain numbers, but not one alone."""
    if x or d:
        checks.dimensional("reference", x, (1, 2))
    if d is None:
        require_blind(filter)
    elif x:
        checks.dimensional("desired", d, (1, 2))
        if d[0] != x[0]:
            hint = "; channels go in columns" if d[0] in x[1:] or x[0] in d[1:] else ""
            raise ValueError(f"reference has {x[0]} samples but desired has {d[0]}{hint}")
    if len(x) > 1:
        checks.count("channels", x[1], most=filter.max_size)


def require_blind(filter: "Filter") -> None:
    if describe(filter).needs_desired:
        raise TypeError(f"{type(filter).__name__} is not blind: it needs a desired signal")


def require_finite(x: Array, d: Array) -> None:
    checks.require_finite("reference", x)
    if d is not ABSENT:
        checks.require_finite("desired", d)


def common_type(x: np.dtype[Any], d: np.dtype[Any]) -> np.dtype[Any]:
    return np.promote_types(checks.floating(x), checks.floating(x if d is ABSENT.dtype else d))


def shaped(weights: Array, shape: Shape, last: Shape = ()) -> Array:
    """A rule may keep more weights than its delay line has taps, and then they stay flat."""
    fits = -1 in shape or math.prod((*shape, *last)) == weights.size
    return weights.reshape(*(shape if fits else (-1,)), *last)
