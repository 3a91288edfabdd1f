"""Follows the power of a stream's reference, for the defaults that must scale with it."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.views import window

WINDOW = 32  # Samples in the short average.
ONSET = 100.0  # A signal this much louder than the past makes the past irrelevant.
PAUSE = 1e-4  # One this much quieter is a pause, which must not lower the level.
TOLERANCE = 2.0  # How far the mean may move before the level follows.


def new_level(power: float, dtype: np.dtype[Any]) -> dict[str, float]:
    """The level just after a start at this power, which is zero until the first sound."""
    single = np.finfo(dtype).bits == 32
    return {
        "power": power,  # The level in use.
        "total": power,  # With `count`, the mean since the last onset.
        "count": 1.0,
        "recent": power,
        "at_start": power,
        "lowest": power,  # Since the start. A dip by the factor ONSET makes it zero.
        # Below this a signal counts as silence, since its reciprocal powers would overflow.
        "faintest": 1e-32 if single else 1e-120,
        # The count is halved here, since single precision could not go on adding to it.
        "longest": 2.0**22 if single else 2.0**52,
    }


def power_of(z: Value) -> Value:
    """|z|², in the widest precision at hand."""
    return np.float64(z.real) ** 2 + np.float64(z.imag) ** 2


def follow(level: Any, reference: Array, channels: int, start: int) -> int:
    """Take in samples from `start` on, up to and including the first that changes the level.

    Return its index, or the number of samples if none does.
    """
    total, count, power, dip = level.total, level.count, level.power, level.power / ONSET
    recent = level.recent if level.recent > level.faintest else 0.0  # Subnormal numbers are slow.
    dip, longest = dip if level.lowest else -1.0, level.longest
    change = len(reference) // channels
    for n in range(start, change):
        sample = window(reference, n * channels, channels)
        latest = power_of(sample[0])
        if channels > 1:
            for c in range(1, channels):
                latest += power_of(sample[c])
            latest /= channels
        if total == 0 and not latest > level.faintest:
            continue
        recent = recent * (1 - 1 / WINDOW) + latest * (1 / WINDOW)
        # The mean is total / count. A division here would cost more than all the rest.
        if recent * count > ONSET * total:
            total, count = latest if total == 0 else recent, 1.0
        elif recent * count > PAUSE * total:
            total, count = total + latest, count + 1
            if count > longest:
                total, count = total / 2, count / 2
        if total > TOLERANCE * power * count or TOLERANCE * total < power * count:
            power, change = total / count, n
            level.lowest = min(level.lowest, power)
            break
        if recent < dip:
            level.lowest, change = 0.0, n
            break
    level.total, level.count, level.recent, level.power = total, count, recent, power
    return change
