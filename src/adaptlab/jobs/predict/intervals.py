"""The forecast past a signal's end, with an interval from the errors at each horizon."""

import math

import numpy as np
from scipy.special import stdtrit

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs.predict.methods import Method

RECENT_ERRORS = 200
"""Independent errors enough to know an interval's width within 5%, and few enough to be current."""
EXACT_HORIZONS = 16
"""Further ahead, horizons within a sixteenth of each other share a run, which bounds the time."""
RERUN_SAMPLES = 4000


def forecast(method: Method, x: Array, extended: Array) -> Array:
    """The samples after the end, and the lower and upper ends of a 95% interval for each.

    Near samples are predicted better than far ones, so the method is run again for nearer horizons.
    Those count from the last sample that is known.
    """
    ahead, late = len(extended) - len(x), int(np.argmax(~np.isnan(x)[::-1]))
    if late:
        x = x[:-late]
        extended = method.predict(x, ahead + late)[0]
    horizon = ahead + late
    values, margin = extended[len(x) :].copy(), np.full(horizon, _margin(method, x, extended))
    size = method.smoothing.season + method.taps
    while (horizon := horizon - 1 - horizon // EXACT_HORIZONS) > late:
        if len(x) > (enough := max(RERUN_SAMPLES, 20 * (size + horizon))):
            x = x[-enough:]
            method = method.started(x)
        extended = method.predict(x, horizon)[0]
        values[:horizon] = extended[len(x) :]
        margin[:horizon] = min(_margin(method, x, extended), margin[0])
    sides = np.array([[0], [-1], [1]]) * (1 + 1j if x.dtype.kind == "c" else 1)
    return method.back(method.forward(values) + sides * margin)[:, late:]


def _margin(method: Method, x: Array, extended: Array) -> float:
    """Errors that overlap in time are alike, so only one in each horizon counts as independent."""
    horizon = len(extended) - len(x)
    errors = method.forward(x) - method.forward(extended[: len(x)])
    errors = errors[~np.isnan(errors)]
    errors = errors[len(errors) // 2 :][-RECENT_ERRORS * horizon :]
    deviation = math.sqrt(method.optimism * power(errors))
    return float(stdtrit(max(len(errors) / horizon, 2), 0.975)) * deviation
