"""How long a filter takes to learn on a recording, from starts spread over its second half.

Each start is measured against the filter that has run since the beginning, on the same samples, so
that the recording's changes of level cancel.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from adaptlab.checks import Array
from adaptlab.filters import DivergenceError
from adaptlab.results import Estimate, LearningCurve
from adaptlab.results.curve import DB_PER_NEPER
from adaptlab.theory.recursion import log_power
from adaptlab.tuning.learning import NO_LEARNING, Learning
from adaptlab.tuning.recorded import Playback, late_part

_GROUPS = 8  # Of starts, for the standard errors.
_MOST_STARTS, _LONGEST_CURVE = 256, 20_000


def fresh_starts(played: Playback) -> tuple[Learning, LearningCurve]:
    samples, first = len(played.squares), late_part(played.recording).start
    longest = max(samples // 4, 1)
    steps = min(256 + 32 * played.filter.taps, longest)
    while True:
        runs = _GROUPS * int(np.clip(samples // steps, _GROUPS, _MOST_STARTS) // _GROUPS)
        starts = np.linspace(first, samples - steps, runs, dtype=int)
        squares = np.array([_squares(played, start, steps) for start in starts])
        groups = squares.reshape(-1, _GROUPS, 3, steps).mean(axis=0)
        area, settling = _times(*groups.mean(axis=0))
        if 2 * settling <= steps or steps == longest:
            break
        steps = min(4 * steps, longest)

    errors = np.std([_times(*each) for each in groups], axis=0, ddof=1) / math.sqrt(_GROUPS)
    method = f"from {runs} starts in the recording"
    time = Estimate(area, float(errors[0]), method)
    if math.isnan(area):
        time = NO_LEARNING.time
    settled = Estimate(settling, float(errors[1]), method)
    if settling == steps:
        settled = Estimate(steps, 0.0, "at least: the recording is too short", bound="lower")
    return Learning(time, settled), _curve(played, squares[:, 0, :_LONGEST_CURVE], method)


def _squares(played: Playback, start: int, steps: int) -> Array:
    """Those of a new filter's error, of the old one's, and of the desired signal."""
    x, d = played.recording.excerpt(start, steps)
    try:
        error = played.filter.run(x, d).error
    except DivergenceError:
        error = np.full(steps, math.inf)
    return np.array([abs(error) ** 2, played.squares[start : start + steps], abs(d) ** 2])


def _times(new: Array, old: Array, desired: Array) -> tuple[float, int]:
    """The area under the transient over its height, and when it is last 3 dB above the old."""
    height = float(np.mean(desired - old))
    area = float(np.sum(new - old)) / height if height > 0 else math.nan
    new, old = ndimage.uniform_filter1d([new, old], 1 + len(new) // 16)
    return area, int(np.flatnonzero(new > 2 * old).max(initial=-1)) + 1


def _curve(played: Playback, squares: Array, method: str) -> LearningCurve:
    runs, steps = squares.shape
    mean, margin = squares.mean(axis=0), 2 * squares.std(axis=0, ddof=1) / math.sqrt(runs)
    levels = [mean, (mean - margin).clip(0), mean + margin, np.median(squares, axis=0)]
    mse, low, high, typical = DB_PER_NEPER * log_power(np.array(levels))
    verdict = f"The mean {method}. It says nothing of other signals."
    unknown = np.full((3, steps), math.nan)
    with np.errstate(invalid="ignore"):
        blank = LearningCurve.derived(
            str(played.filter), unknown, played.floor, exact=False, verdict=verdict
        )
    diverged = float(np.isinf(squares[:, -1]).mean())
    return replace(
        blank,
        method="ensemble",
        runs=runs,
        mse_db=mse,
        low_db=low,
        high_db=high,
        typical_db=typical,
        diverged=diverged,
    )
