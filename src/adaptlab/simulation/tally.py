"""Runs independent populations, and pools what they found without keeping them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import special

from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.generated import GeneratedPopulation
from adaptlab.simulation.population import Population, populate
from adaptlab.simulation.workers import Monitor, Workers

_LARGEST_POPULATION = 8192  # Stays in the second-level cache for short filters.
_POPULATION_CELLS = 2**24  # 128 MB
_REPORTED = driver.DISTANCE + 1  # The measures that a curve reports.


@dataclass(frozen=True, eq=False)
class Levels:
    """Estimates and their 95% bands, as natural logs, with shape (measures, steps)."""

    value: Array
    low: Array
    high: Array

    def where(self, chosen: Array, other: "Levels") -> "Levels":
        """These levels at the chosen steps, and the other's elsewhere."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Levels(*(np.where(chosen, ours, theirs) for ours, theirs in pairs))


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over runs, as natural logs with shape (measures, steps). Separate tallies add."""

    runs: int
    lanes: int  # Until they are resampled, the runs of each lane are an independent sample.
    populations: int
    sums: Array
    lane_squares: Array  # Σ over lanes of their sum squared, over their number of runs.
    population_squares: Array  # The same over populations.
    log_errors: Array  # Σ over populations of ln(their mean own error).
    rarity: Array  # The log weight of the runs that carry the mean.
    plain_steps: int  # Until then no population had resampled.
    effective_share: float  # The least share of any population's runs that ever carried its mean.
    whole_steps: int  # From then on the sums lack a weighted run that overflowed.

    @classmethod
    def of(cls, population: Population | GeneratedPopulation, record: Array) -> "Tally":
        runs, status = population.size, population.status
        sums = np.nan_to_num(record.T[:_REPORTED], nan=math.inf, posinf=math.inf, neginf=-math.inf)
        finite, whole = int(status["finite_steps"]), len(record)
        if finite < whole and (population.experiment.is_weighted or status["plain_steps"] < finite):
            whole = finite  # The run that overflowed may be of any rarity. The others still count.
            known = np.where((sums < math.inf).all(axis=0), np.arange(len(record)), 0)
            sums = sums[:, np.maximum.accumulate(known)]
        else:
            sums[:, finite:] = math.inf  # One plain run's overflow makes the mean infinite.
        concentration = np.nan_to_num(record.T[driver.CONCENTRATION :][:_REPORTED], nan=1.0)
        return cls(
            runs=runs,
            lanes=population.lanes,
            populations=1,
            sums=sums,
            lane_squares=2 * sums + np.log(concentration.clip(1 / runs)),
            population_squares=2 * sums - math.log(runs),
            log_errors=sums[driver.OWN_ERROR] - math.log(runs),
            rarity=record[:, driver.RARITY].copy(),
            plain_steps=int(status["plain_steps"]),
            effective_share=float(status["least_effective_share"]),
            whole_steps=whole,
        )

    def __add__(self, other: "Tally") -> "Tally":
        with np.errstate(invalid="ignore"):
            lead = self.sums[driver.OWN_ERROR] - other.sums[driver.OWN_ERROR]
            share = np.nan_to_num(special.expit(lead), nan=0.5)
            log_errors = self.log_errors + other.log_errors
        return Tally(
            self.runs + other.runs,
            self.lanes + other.lanes,
            self.populations + other.populations,
            np.logaddexp(self.sums, other.sums),
            np.logaddexp(self.lane_squares, other.lane_squares),
            np.logaddexp(self.population_squares, other.population_squares),
            log_errors,
            share * self.rarity + (1 - share) * other.rarity,
            min(self.plain_steps, other.plain_steps),
            min(self.effective_share, other.effective_share),
            min(self.whole_steps, other.whole_steps),
        )

    @property
    def score(self) -> Array:
        """The mean log estimate. Of two unbiased estimators, the better scores higher."""
        return self.log_errors / self.populations

    @property
    def half_width(self) -> Array:
        """Of the 95% band on the log scale, by Student's t over lanes or else populations."""
        plain = np.arange(self.sums.shape[1]) < self.plain_steps
        count = np.where(plain, self.lanes, self.populations)
        squares = np.where(plain, self.lane_squares, self.population_squares)
        with np.errstate(all="ignore"):
            concentration = np.nan_to_num(np.exp(squares - 2 * self.sums))
            relative_error = np.sqrt((self.runs * concentration - 1).clip(0) / (count - 1))
        quantile = np.where(plain, *special.stdtrit([self.lanes - 1, self.populations - 1], 0.975))
        return np.where(count > 1, quantile * relative_error, math.inf)

    def levels(self) -> Levels:
        value, half_width = self.sums - math.log(self.runs), self.half_width
        with np.errstate(invalid="ignore"):
            low, high = value - half_width, value + half_width
        unknown = half_width == math.inf
        return Levels(value, np.where(unknown, -math.inf, low), np.where(unknown, math.inf, high))


def population_sizes(experiment: Experiment, runs: int, populations: int) -> list[int]:
    """That many populations, or a multiple if memory demands it. Not set by the cores."""
    cells = max(experiment.cells, experiment.alongside[1])
    largest = int(np.clip(_POPULATION_CELLS // cells, WIDTH, _LARGEST_POPULATION))
    count = min(populations * -(-runs // (largest * populations)), runs)
    size, extra = divmod(runs, count)
    return [size + 1] * extra + [size] * (count - extra)


def start_tally(
    pool: Workers, experiment: Experiment, runs: int, steps: int, populations: int = 16
) -> Callable[[], Tally]:
    """Set the work going, and return the function that waits for it."""
    # Cloning needs large populations, but an error bar needs several.
    count = min(int(np.clip(runs // 64, 4, populations)), -(-runs // WIDTH))
    sizes = population_sizes(experiment, runs, count)
    tallies: Iterable[Tally] = pool.map(partial(_tally, experiment), sizes, steps)
    return partial(reduce, Tally.__add__, tallies)


def _tally(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> Tally:
    population = populate(experiment, runs, seed)
    return Tally.of(population, population.advance(steps, monitor))
