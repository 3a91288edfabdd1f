"""What every live canceller asks of a frame, and how it hands one back."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array

LOUDEST = 1e50  # Products of two powers must fit a float.


def checked_frame(
    name: str, values: ArrayLike, channels: int | None = None, gaps: bool = False
) -> Array:
    """The frame as an array of its own type, or an error that says what is wrong with it.

    With `channels` it may have that many columns. One channel may be flat or a column. With
    `gaps` it may hold NaN.
    """
    if isinstance(values, bytes | bytearray):
        raise TypeError(f"{name} is bytes; give np.frombuffer({name}, np.int16) or the like")
    frame = np.asarray(values)
    kind = frame.dtype.kind if type(values) is np.ndarray and frame.ndim in (1, 2) else "?"
    if not (kind in "iu" or (kind in "fc" and float(np.vdot(frame, frame).real) < LOUDEST**2)):
        numbers = checks.numeric(name, values, (1, 2))
        known = checks.samples(name, np.where(gaps & np.isnan(numbers), 0, numbers), (1, 2))
        if (peak := float(abs(known).max(initial=0))) > LOUDEST:
            raise ValueError(f"{name} reaches {peak:.3g}, and samples are limited to {LOUDEST:g}")
        frame = frame if frame.dtype.kind in "iufc" else numbers
    given, wanted = frame.shape[1] if frame.ndim == 2 else 1, channels or 1
    if given != wanted and frame.shape != (0,):
        hint = "; channels go in columns" if len(frame) == wanted or frame.ndim == 1 else ""
        raise ValueError(f"{name} has shape {frame.shape}, and (n, {wanted}) is needed{hint}")
    return frame


def like(cleaned: Array, frame: Array) -> Array:
    """`cleaned`, which may be overwritten, in the shape and type of `frame`.

    Integers are rounded, and clipped so that they do not wrap around.
    """
    kind, (least, most) = returned_as(frame.dtype, cleaned.dtype)
    if most:
        np.minimum(np.maximum(np.rint(cleaned, cleaned), least, out=cleaned), most, out=cleaned)
    return cleaned.astype(kind, copy=False).reshape(frame.shape)


@cache
def returned_as(given: np.dtype[Any], used: np.dtype[Any]) -> tuple[Any, tuple[float, float]]:
    """The type in which a frame goes back, and its limits if it is an integer, or else zeros."""
    if used.kind == "c" or given.kind not in "iu":
        return np.result_type(given, np.complex64) if used.kind == "c" else given, (0.0, 0.0)
    limits = np.iinfo(given)
    return given, (float(limits.min), float(np.floor(np.nextafter(limits.max + 1.0, 0))))
