"""Blanking spikes and bursts, any of which would decide every least-squares estimate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import size_of

BLOCK = 32
"""Samples. The shortest message fills two."""
CREST = 3
"""Times the upper quartile of the loudest blocks: about 4.5 deviations of Gaussian noise."""


@dataclass(frozen=True, eq=False)
class Blanked:
    samples: Array
    """With no mean, in units of `scale`, and zero where an impulse was."""
    scale: float
    erased: Array
    """The numbers of those samples."""


def blankings(values: Array) -> Iterator[Blanked]:
    """The columns without what rises above their loudest stretch, for ever longer stretches.

    A burst in a message looks like a message in silence. Only equalising can tell them apart.
    """
    parts = np.ascontiguousarray(values).view(float)
    # The median of two levels would be one of them.
    values = values - np.quantile(parts[:: len(parts) // 4096 | 1], [0.25, 0.75], axis=0).mean(
        axis=0
    ).view(values.dtype)
    sizes = abs(values).max(axis=1)
    levels = np.sort(sizes[: len(sizes) // BLOCK * BLOCK].reshape(-1, BLOCK))[:, 3 * BLOCK // 4]
    ceiling, span = np.inf, min(5, len(levels))
    while span <= len(levels):
        level = scipy.ndimage.median_filter(levels, span, mode="constant").max()
        if ceiling == np.inf or 0 < 2 * level < ceiling:
            ceiling = level or sizes.max()
            yield _blanked(values, sizes > CREST * ceiling)
        span *= 3


def _blanked(values: Array, outliers: Array) -> Blanked:
    samples = np.where(outliers[:, None], 0, values - values[~outliers].mean(axis=0))
    scale = float(size_of(samples.ravel()))
    return Blanked(samples / scale, scale, np.flatnonzero(outliers))
