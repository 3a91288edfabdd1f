"""What every live canceller asks of a frame, and how it hands one back."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array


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
    plain = type(values) is np.ndarray and frame.dtype.kind in "iufc" and frame.ndim in (1, 2)
    if not (plain and (frame.dtype.kind in "iu" or np.isfinite(frame).all())):
        frame = frame if frame.dtype.kind in "iufc" else checks.numeric(name, values)
        checks.samples(name, np.where(np.isnan(frame), 0, frame) if gaps else values, (1, 2))
    given, wanted = frame.shape[1] if frame.ndim == 2 else 1, channels or 1
    if given != wanted and frame.shape != (0,):
        hint = "; channels go in columns" if len(frame) == wanted or frame.ndim == 1 else ""
        raise ValueError(f"{name} has shape {frame.shape}, and (n, {wanted}) is needed{hint}")
    return frame


def like(cleaned: Array, frame: Array) -> Array:
    """`cleaned`, which may be overwritten, in the shape and type of `frame`.

    Integers are rounded, and clipped so that they do not wrap around.
    """
    if frame.dtype.kind in "iu":
        least, most = _limits(frame.dtype)
        np.minimum(np.maximum(np.rint(cleaned, cleaned), least, out=cleaned), most, out=cleaned)
    kind = frame.dtype
    if cleaned.dtype.kind == "c":
        kind = np.result_type(kind, np.complex64)
    return cleaned.astype(kind, copy=False).reshape(frame.shape)


@cache
def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    limits = np.iinfo(dtype)
    return float(limits.min), float(np.floor(np.nextafter(limits.max + 1.0, 0)))
