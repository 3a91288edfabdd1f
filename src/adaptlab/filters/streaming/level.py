"""Follows the power of a stream's reference, for the defaults that must scale with it."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import anywhere, where
from adaptlab.compiled.views import window

WINDOW = 32  # Samples in the short average.
ONSET = 100.0  # A signal this much louder than the past makes the past irrelevant.
PAUSE = 1e-4  # One this much quieter is a pause, which must not lower the level.
TOLERANCE = 2.0  # How far the mean may move before the level follows.

_DOUBLE = np.float64(1)  # Widens what it multiplies, even in plain NumPy.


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
    real, imag = _DOUBLE * z.real, _DOUBLE * z.imag
    return real * real + imag * imag


def follow(level: Any, reference: Array, channels: int, start: int) -> int:
    """Take in samples from `start` on, up to and including the first that changes the level.

    Return its index, or the number of samples if none does. It works on lanes too.
    """
    total, count, power = level.total, level.count, level.power
    recent = where(level.recent > level.faintest, level.recent, 0.0)  # Subnormal numbers are slow.
    dip, longest = where(level.lowest > 0, power * (1 / ONSET), -1.0), level.longest
    change = len(reference) // channels
    for n in range(start, change):
        sample = window(reference, n * channels, channels)
        latest = power_of(sample[0])
        if channels > 1:
            for c in range(1, channels):
                latest += power_of(sample[c])
            latest /= channels
        recent = recent * (1 - 1 / WINDOW) + latest * (1 / WINDOW)
        # The mean is total / count. A division here would cost more than all the rest.
        onset, sound = recent * count > ONSET * total, recent * count > PAUSE * total
        if anywhere(onset | (count >= longest)):  # One test, since this is rare.
            heard = (total > 0) | (latest > level.faintest)
            recent, onset, sound = where(heard, recent, 0.0), onset & heard, sound & heard
            latest = where(onset & (total > 0), recent, latest)
            total = where(onset, 0.0, total) + where(sound, latest, 0.0)
            count = where(onset, 0.0, count) + where(sound, 1.0, 0.0)
            share = where(count > longest, 0.5, 1.0)
            total, count = total * share, count * share
        elif anywhere(sound):
            total, count = total + where(sound, latest, 0.0), count + where(sound, 1.0, 0.0)
        moved = (total > TOLERANCE * power * count) | (TOLERANCE * total < power * count)
        if anywhere(moved | (recent < dip)):
            power, change = where(moved, total / count, power), n
            level.lowest = min(level.lowest, where(moved, power, where(recent < dip, 0.0, power)))
            break
    level.total, level.count, level.recent, level.power = total, count, recent, power
    return change
