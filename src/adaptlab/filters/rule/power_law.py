"""How a filter's first state depends on the reference's power, for code that can't call `start`."""

from collections.abc import Sequence

import numpy as np

from adaptlab.checks import Array

POWERS = 1.0, 4.0, 3e-11, 7e9  # Two find the exponents, and two check them.


def power_law(values: Sequence[Array], rtol: float, floor: float = 0.0) -> Array | None:
    """Given values at each of `POWERS`, the exponents by which they scale, if there are any.

    Errors count for nothing below `floor` times the largest value.
    """
    with np.errstate(all="ignore"):
        slopes = np.log2(abs(values[1] / values[0])) / 2
    exponents: Array = np.nan_to_num(slopes, posinf=0, neginf=0).round(3)
    for power, other in zip(POWERS[2:], values[2:], strict=True):
        atol = floor * abs(other[np.isfinite(other)]).max(initial=0)
        if not np.allclose(other, values[0] * power**exponents, rtol, atol):
            return None
    return exponents
