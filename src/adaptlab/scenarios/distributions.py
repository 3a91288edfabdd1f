"""The distributions of single samples, each at zero mean and unit power."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters.constellations import constellation


class Family(IntEnum):
    GAUSSIAN = 0
    UNIFORM = 1
    LAPLACE = 2
    DISCRETE = 3


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str
    family: Family
    is_complex: bool = False
    points: Array | None = None  # Equally likely, in a discrete distribution.

    @property
    def is_gaussian(self) -> bool:
        return self.family == Family.GAUSSIAN

    @property
    def kurtosis(self) -> float:
        """E |z|⁴"""
        return self.moment(2, 2).real

    def moment(self, p: int, q: int = 0) -> complex:
        """E[z^p conj(z)^q]; a float for real distributions."""
        if self.points is not None:
            mean: complex = np.mean(self.points**p * self.points.conj() ** q).item()
            return mean if abs(mean) > 1e-12 * abs(self.points).max() ** (p + q) else 0.0
        if self.is_complex:
            return float(math.factorial(p)) if p == q else 0.0
        half, odd = divmod(p + q, 2)
        if odd:
            return 0.0
        if self.family == Family.UNIFORM:
            return 3.0**half / (2 * half + 1)
        if self.family == Family.LAPLACE:
            return math.factorial(2 * half) / 2.0**half
        return float(math.prod(range(1, 2 * half, 2)))


_CONTINUOUS = {
    "gaussian": (Family.GAUSSIAN, False),
    "complex": (Family.GAUSSIAN, True),
    "uniform": (Family.UNIFORM, False),
    "laplace": (Family.LAPLACE, False),
}


@cache
def distribution(name: str) -> Distribution:
    """By name: gaussian, complex (Gaussian), uniform, laplace, binary, or a constellation."""
    if name in _CONTINUOUS:
        return Distribution(name, *_CONTINUOUS[name])
    try:
        points = constellation(name)
    except ValueError:
        raise ValueError(
            f"unknown distribution {name!r}: use {', '.join(_CONTINUOUS)}, binary, "
            "or a constellation such as qpsk, pam4, psk8 or qam16"
        ) from None
    return Distribution(name, Family.DISCRETE, np.iscomplexobj(points), points)
