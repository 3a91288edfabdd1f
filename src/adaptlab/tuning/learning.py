"""How long a filter takes to learn, from a cold start."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from adaptlab.filters.rule import describe
from adaptlab.results import Estimate
from adaptlab.simulation.excess import Excess
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.workers import Workers

_PRECISION = 0.02  # Of both times.
_FEWEST_RUNS, _MOST_RUNS = 128, 1024
_SAMPLES = 2**20  # Runs × steps to try first. A slow filter averages its own noise.
_LONGEST, _WORK = 2**19, 2**35  # The most steps, and runs × steps × cells: some seconds of work.


@dataclass(frozen=True)
class Learning:
    time: Estimate  # Widrow's: the area under the transient, over its height.
    settling: Estimate  # Steps until the excess error is within 3 dB of its steady level.

    @property
    def spread(self) -> float:
        """The larger of their relative errors."""
        return max(
            each.error / (abs(each.value) or math.inf) for each in (self.time, self.settling)
        )


NO_LEARNING = Learning(*[Estimate(math.nan, 0.0, "none: it settles no lower than it starts")] * 2)


def measure_learning(pool: Workers, experiment: Experiment, misadjustment: Estimate) -> Learning:
    """`misadjustment` is the steady level that the filter is on its way to."""
    experiment = experiment.but(watches_weights=False)
    taps, floor = describe(experiment.filter).weight_count, experiment.floor.value
    height, steady = experiment.scenario.desired_power - floor, misadjustment.over(1 / floor)
    if not steady.value < height:
        return NO_LEARNING

    # A time constant is about taps / (4 · misadjustment) steps. Try 16, then three times as long.
    steps = 256 + round(4 * taps / np.clip(abs(misadjustment.value), 1e-3, 1))
    # A filter that beats the floor has no excess to come within 3 dB of, so its whole error counts.
    level = steady.value if steady.value > 0 else steady.value + floor
    while True:
        runs = int(np.clip(_SAMPLES // 2 ** (steps.bit_length() - 1), _FEWEST_RUNS, _MOST_RUNS))
        excess = Excess.sample(pool, experiment, runs, steps)
        end = excess.mean(steps - steps // 8)
        affordable = 3 * steps <= min(_LONGEST, _WORK // (_FEWEST_RUNS * experiment.cells))
        if _has_settled(end, steady, level) or not affordable or end.value == math.inf:
            break
        steps *= 3

    found = _times(excess, replace(steady, error=0.0), height, level)  # More runs can't cut that.
    most = min(_MOST_RUNS, _WORK // (steps * experiment.cells))
    if found.spread > _PRECISION and most > 2 * runs:
        needed = min(2 * runs * (found.spread / _PRECISION) ** 2, most)
        excess = Excess.sample(pool, experiment, round(needed), steps)
    return _times(excess, steady, height, level)


def _has_settled(end: Estimate, steady: Estimate, level: float) -> bool:
    return end.value < steady.value + 0.1 * level + 2 * end.error


def _times(excess: Excess, steady: Estimate, height: float, level: float) -> Learning:
    steps, end = excess.steps, excess.mean(excess.steps - excess.steps // 8)
    area = excess.pooled((excess.curves - steady.value).sum(axis=1) / height)
    area = replace(area, error=math.hypot(area.error, steps * steady.error / height))
    smooth = ndimage.uniform_filter1d(excess.curves, 1 + steps // 100)
    arrived = np.pad(smooth < steady.value + level, ((0, 0), (0, 1)), constant_values=True)
    settling = excess.pooled(arrived.argmax(axis=1))
    if not _has_settled(end, steady, level):
        area = replace(area, method=f"{area.method}; over the first {steps:,} steps only")
    if end.value > steady.value + level:
        settling = Estimate(
            steps, 0.0, "at least: it had not settled when the runs ended", bound="lower"
        )
    return Learning(area, settling)
