"""Where the mains and its harmonics may lie. Frequencies here are in cycles a sample."""

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array

MAINS = 50.0, 60.0
TOLERANCE = 0.02  # How far from its nominal frequency the mains is looked for.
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
