"""Plain runs: their average, what such averages usually show, and what single runs do."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.streaming.driver import RUNAWAY
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import populate
from adaptlab.simulation.risk import burst_level
from adaptlab.simulation.tally import Levels, Tally, population_sizes
from adaptlab.simulation.typical import Typical
from adaptlab.simulation.workers import Monitor, Workers

_MOST_AVERAGES = 16
_FEWEST_AVERAGES = 6  # With fewer, even their extremes are no 95% band for the median.
_AVERAGE_RUNS = 64  # The median of smaller averages lies over 0.05 dB low even on calm runs.
_TRACED_RUNS = 2048  # In all, for the typical run.


@dataclass(frozen=True, eq=False)
class Ensemble:
    tally: Tally
    averages: Array  # Their logs, with shape (averages, measures, steps).
    typical: Array  # The log of the median run's own error.
    tracked: Array  # The mean of each tracked cell, with shape (steps, cells).
    burst: float  # Shares of the runs.
    diverged: float

    @property
    def runs_per_average(self) -> int:
        return self.tally.runs // len(self.averages)

    def observed(self) -> Levels:
        """The median of the averages, within the order statistics that hold it 19 times in 20."""
        count = len(self.averages)
        if count == 1:
            return self.tally.levels()
        ordered = np.sort(self.averages, axis=0)
        outside = int(np.sum(special.bdtr(np.arange(count), count, 0.5) <= 0.025)) - 1
        with np.errstate(invalid="ignore"):
            middle = (ordered[(count - 1) // 2].astype(float) + ordered[count // 2]) / 2
        low, high = ordered[[outside, -1 - outside]].astype(float)
        return Levels(np.where(np.isnan(middle), math.inf, middle), low, high)


@dataclass(frozen=True, eq=False)
class _Part:
    tally: Tally
    typical: Array
    tracked: Array
    burst: int
    diverged: int


def start_ensemble(
    pool: Workers, experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence
) -> Callable[[], Ensemble]:
    """Set the work going, and return the function that waits for it."""
    count = 1
    if runs >= _FEWEST_AVERAGES * WIDTH:
        count = int(np.clip(runs // _AVERAGE_RUNS, _FEWEST_AVERAGES, _MOST_AVERAGES))
    sizes, scenario = population_sizes(experiment, runs, count), experiment.scenario
    runaway = RUNAWAY**2 * max(stage.desired_power for stage in scenario.tamed.stages)
    job = partial(_simulate, experiment, _TRACED_RUNS // count, (burst_level(scenario), runaway))
    parts = pool.map(job, sizes, steps, seed)

    def wait() -> Ensemble:
        whole = next(parts)
        tally, tracked, typical = whole.tally, whole.tracked, [whole.typical]
        burst, diverged = whole.burst, whole.diverged
        # Single precision holds a log to a millionth of a decibel, and halves the memory.
        sums = np.full((count, *tally.sums.shape), -math.inf, np.float32)
        sums[0] = tally.sums
        for index, part in enumerate(parts, 1):
            sums[index % count] = np.logaddexp(sums[index % count], part.tally.sums)
            with np.errstate(all="ignore"):
                tally, tracked = tally + part.tally, tracked + part.tracked
            burst, diverged = burst + part.burst, diverged + part.diverged
            typical += [part.typical] * (index < _MOST_AVERAGES)
        sums -= np.log([sum(sizes[k::count]) for k in range(count)])[:, None, None]
        median = np.sort(typical, axis=0)[(len(typical) - 1) // 2 : len(typical) // 2 + 1]
        return Ensemble(
            tally, sums, median.mean(axis=0), tracked / runs, burst / runs, diverged / runs
        )

    return wait


def _simulate(
    experiment: Experiment,
    traced: int,
    levels: tuple[float, float],
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    monitor: Monitor,
) -> _Part:
    population = populate(experiment, runs, seed, min(traced, runs))
    typical, records = Typical(), []
    for record in population.chunks(steps, monitor):
        records.append(record)
        typical.add(population.traces(len(record)))
    record = np.concatenate(records)
    lost = population.runs["log_weight"][:runs] == -math.inf
    peaks = np.where(lost, math.inf, population.runs["peak"][:runs])
    # With no desired signal there is no scale for a burst, and only an overflow counts.
    burst, diverged = (int(np.sum(peaks > (level or driver.OVERFLOW))) for level in levels)
    tracked = record[:, driver.TRACKED :].copy()
    return _Part(Tally.of(population, record), typical.log_errors(), tracked, burst, diverged)
