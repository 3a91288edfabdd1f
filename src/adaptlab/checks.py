"""Argument checks, so that every entry point refuses bad input in the same words."""

import math
import sys
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_TAPS = 65_536
MAX_CHANNELS = 1024
MAX_STEPS = 10_000_000
MAX_RUNS = 1_000_000_000

_FLOATING = {"f": np.float32, "F": np.complex64, "D": np.complex128, "G": np.complex128}


def count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """A whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if int(value) > most:
        raise ValueError(f"{name} is limited to {most:,}, and {int(value):,} is more")
    return int(value)


def number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    most: float = math.inf,
) -> float:
    """A finite real number within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    result = float(value)
    if not (above < result < below and least <= result <= most):
        bounds = {"above": above, "at least": least, "below": below, "at most": most}
        wanted = [f"{words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound)]
        if not math.isfinite(result):
            wanted.insert(0, "finite")
        raise ValueError(f"{name} must be {' and '.join(wanted)}, not {value}")
    return result


def fits_in_memory(what: str, nbytes: int, advice: str) -> None:
    if nbytes > 2**33:
        raise ValueError(f"{what} is over 8 GB; {advice}")


def dimensional(name: str, shape: tuple[int, ...], dimensions: tuple[int, ...]) -> None:
    if len(shape) not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} must be {wanted}-dimensional, but has shape {shape}")


def numeric(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (1,)) -> Array:
    """A floating-point array. Integers become float64; single precision is kept.

    Where only one dimension will do, a single column counts as one.
    """
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked samples; fill them first")
    array = np.asarray(values)
    if array.dtype == object:
        array = _unboxed(array)
    if array.shape[1:] == (1,) and 1 in dimensions and 2 not in dimensions:
        array = array[:, 0]
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype.name}")
    dimensional(name, array.shape, dimensions)
    return array.astype(floating(array.dtype), copy=False)


def floating(dtype: np.dtype[Any]) -> type:
    """The type in which to compute on numbers of this type."""
    return _FLOATING.get(dtype.char, np.float64)


def _unboxed(array: Array) -> Array:
    """pandas and Arrow give nullable columns as Python numbers, with None or NA for a gap."""
    gap = getattr(sys.modules.get("pandas"), "NA", None)
    items = [math.nan if item is None or item is gap else item for item in array.flat]
    kinds = set(map(type, items))
    if not all(issubclass(kind, Number | np.bool_) for kind in kinds):
        return array
    is_complex = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
    return np.array(items, complex if is_complex else float).reshape(array.shape)


def samples(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (1,)) -> Array:
    """A `numeric` array whose values are all finite."""
    array = numeric(name, values, dimensions)
    require_finite(name, array)
    return array


def require_finite(name: str, array: Array) -> None:
    finite = np.isfinite(array)
    if np.count_nonzero(finite) < finite.size:
        first = tuple(np.argwhere(~finite)[0])
        place = f" at sample {first[0]}" if first else ""
        raise ValueError(f"{name} is {array[first]}{place}") from None


def constant(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (1,)) -> Array:
    """A read-only copy in double precision, fit to keep in an immutable description."""
    array = samples(name, values, dimensions)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    array = array.astype(np.result_type(array, float))
    array.flags.writeable = False
    return array


def covariance(name: str, values: ArrayLike) -> Array:
    """A Hermitian, positive semi-definite matrix. A vector stands for a diagonal one."""
    matrix = constant(name, values, (1, 2))
    if matrix.ndim == 1:
        matrix = constant(name, np.diag(matrix), (2,))
    tolerance = 1e-6 * abs(matrix).max()
    if matrix.shape != matrix.T.shape or abs(matrix - matrix.conj().T).max() > tolerance:
        raise ValueError(f"{name} must be a square, symmetric (or Hermitian) matrix")
    if np.linalg.eigvalsh(matrix)[0] < -tolerance:
        raise ValueError(f"{name} has a negative eigenvalue, so it is not a covariance")
    return matrix
