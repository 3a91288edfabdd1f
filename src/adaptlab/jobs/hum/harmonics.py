"""Where the mains and its harmonics may lie. Frequencies here are in cycles a sample."""

import math

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array

MAINS = 50.0, 60.0
TOLERANCE = 0.02  # How far from its nominal frequency the mains is looked for.
GRID_TOLERANCE = 0.015  # The notes nearest to a harmonic series of the mains, G and D, are 2% off.
FAINT = 1e-5  # A line with this share of another's power may be its echo, by rounding or aliasing.
TOWERING = 100  # Above the third, a harmonic with this many times any other's power is a tone.
MAX_HARMONICS = 1024
MAX_FOLDED = 21  # Instruments that let harmonics past half the rate still weaken the higher ones.
NEAR_ZERO = 0.06  # In multiples of the mains. A line folded below this is lost in the baseline.
MAX_CYCLE = 5000  # In samples.


def nominal_frequencies(rate: float, mains: float | None) -> list[float]:
    """Those that the rate can hold."""
    wanted = MAINS if mains is None else (checks.number("mains", mains, above=0),)
    nominals = [each / rate for each in wanted if each * (1 + TOLERANCE) < 0.49 * rate]
    if not nominals:
        raise ValueError(f"a rate of {rate:g} Hz is too low to hold hum at {wanted[0]:g} Hz")
    if 1 / nominals[0] > MAX_CYCLE:
        raise ValueError(
            f"the rate is limited to {MAX_CYCLE:,} times the mains; resample the signal"
        )
    return nominals


def harmonics_of(frequency: float) -> Array:
    """The orders of all that lie below half the rate, and of the first that fold back."""
    orders = np.arange(1, max(min(int(0.5 / frequency), MAX_HARMONICS), MAX_FOLDED) + 1)
    return orders[folded(orders * frequency) > NEAR_ZERO * frequency]


def folded(frequencies: Array) -> Array:
    """Where sampling puts them, from zero to a half."""
    return np.asarray(abs(frequencies - np.rint(frequencies)))


def are_mains(orders: Array, is_there: Array, deviation: float) -> bool:
    """Whether lines at these multiples of a frequency, `deviation` from the nominal, are hum.

    The fundamental is enough. Any other line has 1/order of its weight, since that many times as
    many tones lie near it by chance. Together they must have over half, and not all be multiples
    of some higher note, although hum may have only even harmonics, or only every third.
    """
    weight, spacing = 0.0, 0
    for k in range(len(orders)):
        if is_there[k]:
            weight, spacing = weight + 1 / orders[k], math.gcd(spacing, int(orders[k]))
    return bool(is_there[0] or (weight > 0.5 and spacing <= 3 and abs(deviation) < GRID_TOLERANCE))
