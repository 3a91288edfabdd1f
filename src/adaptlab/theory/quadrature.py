"""Integration of a positive function known by its logarithm, however narrow or remote its peak."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from adaptlab.checks import Array

_NEGLIGIBLE = 45.0  # Nepers below the peak.
_WHOLE_LINE = -250.0, 80.0  # Logs of an energy: wide, yet its square stays within a float's range.
_COARSE, _FINE = 64, 320  # Points along each axis: to find the peak, and then to integrate it.


@dataclass(frozen=True, eq=False)
class Points:
    """Points of an interval, with the log of dx/dy for the map y → x from the whole line."""

    values: Array
    log_slopes: Array


def stretch(line: Array, low: float, high: float) -> Points:
    """Map the whole line onto an interval, which makes singularities at its ends harmless."""
    if np.isinf(high):
        scale = low or 1.0
        return Points(low + scale * np.exp(line), line + np.log(scale))
    rising, falling = log_expit(line), log_expit(-line)
    return Points(low + (high - low) * np.exp(rising), np.log(high - low) + rising + falling)


def grid(log_integrand: Callable[..., Array], dimensions: int) -> tuple[Sequence[Array], float]:
    """An open grid that resolves a peak somewhere in space, and the log of its cell's volume.

    The grid closes in on the region that matters. There the trapezoidal rule converges
    exponentially, since the integrand is smooth and vanishes at the edges.
    """
    box = [_WHOLE_LINE] * dimensions
    for _ in range(40):
        lines = [np.linspace(low, high, _COARSE) for low, high in box]
        logs = log_integrand(*np.ix_(*lines))
        cells = np.nonzero(logs >= logs.max() - _NEGLIGIBLE)
        spans = [(max(c.min() - 2, 0), min(c.max() + 2, _COARSE - 1)) for c in cells]
        box = [(line[a], line[b]) for line, (a, b) in zip(lines, spans, strict=True)]
        if all(b - a > 0.75 * _COARSE for a, b in spans):  # The peak fills the box.
            break
    volume = sum(np.log((high - low) / (_FINE - 1)) for low, high in box)
    return np.ix_(*(np.linspace(low, high, _FINE) for low, high in box)), float(volume)
