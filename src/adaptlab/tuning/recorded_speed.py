"""Chooses a step or a forgetting factor by running the filter on a recorded pair.

`design` aims at a misadjustment from the best fixed weights. On a real recording, with its pauses
and its moving path, that can ask for a step so small that the filter learns nothing.
"""

import math

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.filters import DivergenceError, Filter
from adaptlab.simulation.speed import at_speed, speed_for

WITHIN = 1.1  # Of the least error.
_SPACING, _MOST_TRIALS = 2**0.5, 48


def quickest(filter: Filter, prepared: Filter, x: Array, d: Array) -> Filter:
    """The quickest setting that leaves nearly the least error in the second half of the pair.

    It must also hold at twice that speed, or if it is not normalised, on signals 6 dB louder.
    """
    top, margin = 2 * speed_for(prepared, 2.0), 2 if filter.normalized else 4
    top = min(top, 0.5) if filter.speed_parameter == "forgetting" else top
    errors: dict[Filter, float] = {}
    calm, half = 0, len(d) // 2
    for k in range(_MOST_TRIALS):
        trial = at_speed(filter, float(f"{top / _SPACING**k:.3g}"))
        try:
            error = trial.run(x, d).error
        except DivergenceError:
            calm = 0
            continue
        calm = calm + 1 if power(error) < 2 * power(d) else 0
        if calm > margin:
            errors[trial] = power(error[half:])
            last = [*errors.values()][-4:]
            if len(last) == 4 and last == sorted(last) and last[-1] > 2 * min(errors.values()):
                break  # From here on it is only slower.
    least = min(errors.values(), default=math.inf)
    for trial, left in errors.items():
        if left <= WITHIN * least:
            return trial
    raise ValueError(f"{type(filter).__name__} bursts on these recordings at every speed")
