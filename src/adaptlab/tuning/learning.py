"""How long a filter takes to learn, from a cold start."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from adaptlab.results import Estimate
from adaptlab.simulation.excess import Excess
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.workers import Workers

_RUNS = 1024  # Enough to find a learning time within 2%.
_LONGEST, _WORK = 2**18, 2**34  # The most steps, and runs × steps × cells: some seconds of work.


@dataclass(frozen=True)
class Learning:
    time: Estimate  # Widrow's: the area under the transient, over its height.
    settling: Estimate  # Steps until the excess error is within 3 dB of its steady level.


def measure_learning(pool: Workers, experiment: Experiment, misadjustment: Estimate) -> Learning:
    """`misadjustment` is the steady level that the filter is on its way to."""
    taps, floor = experiment.filter.weight_count, experiment.floor.value
    height, steady = experiment.scenario.desired_power - floor, misadjustment.over(1 / floor)
    if not steady.value < height:
        nothing = Estimate(math.nan, 0.0, "none: it settles no lower than it starts")
        return Learning(nothing, nothing)

    # A time constant is about taps / (4 · misadjustment) steps. Try 16, then three times as long.
    steps = 256 + round(4 * taps / np.clip(abs(misadjustment.value), 1e-3, 1))
    # A filter that beats the floor has no excess to come within 3 dB of, so its whole error counts.
    level = steady.value if steady.value > 0 else steady.value + floor
    while True:
        excess = Excess.sample(pool, experiment, _RUNS, steps)
        end = excess.mean(steps - steps // 8)
        settled = end.value < steady.value + 0.1 * level + 2 * end.error
        affordable = 3 * steps <= min(_LONGEST, _WORK // (_RUNS * experiment.cells))
        if settled or not affordable or end.value == math.inf:
            break
        steps *= 3

    area = excess.pooled((excess.curves - steady.value).sum(axis=1) / height)
    area = replace(area, error=math.hypot(area.error, steps * steady.error / height))
    smooth = ndimage.uniform_filter1d(excess.curves, 1 + steps // 100)
    arrived = np.pad(smooth < steady.value + level, ((0, 0), (0, 1)), constant_values=True)
    settling = excess.pooled(arrived.argmax(axis=1))
    if not settled:
        area = replace(area, method=f"{area.method}; over the first {steps:,} steps only")
    if end.value > steady.value + level:
        settling = Estimate(
            steps, 0.0, "at least: it had not settled when the runs ended", bound="lower"
        )
    return Learning(area, settling)
