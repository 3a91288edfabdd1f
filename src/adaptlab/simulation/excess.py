"""The excess error that a filter's runs show in practice."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.results import Estimate
from adaptlab.scenarios import Recorded
from adaptlab.simulation import driver
from adaptlab.simulation.blind import blind_excess
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import populate
from adaptlab.simulation.tally import population_sizes
from adaptlab.simulation.workers import Monitor, Workers

POPULATIONS = 16
_MEDIAN_SPREAD = 1.25 * 1.4826  # From a median absolute deviation to the scatter of a median.
DIVERGED = Estimate(math.inf, 0.0, "runs diverge")


@dataclass(frozen=True, eq=False)
class Excess:
    """MSE less the optimal filter's, with shape (populations, steps)."""

    curves: Array
    on_recording: bool  # A recording holds no unboundedly rare events.

    @classmethod
    def sample(
        cls,
        pool: Workers,
        experiment: Experiment,
        runs: int,
        steps: int,
        seed: np.random.SeedSequence | None = None,
    ) -> "Excess":
        scenario = experiment.scenario
        sizes = population_sizes(experiment, runs, min(POPULATIONS, runs // WIDTH))
        job = blind_excess if experiment.filter.blind else _excess
        curves = np.array(list(pool.map(partial(job, experiment), sizes, steps, seed)))
        return cls(curves, isinstance(scenario.input, Recorded))

    def pooled(self, values: Array) -> Estimate:
        """One value for each population, made one. A median keeps a stray burst from ruling it."""
        middle = float(np.mean(values) if self.on_recording else np.median(values))
        if not abs(middle) < 1e100:
            return DIVERGED
        if self.on_recording:
            spread, method = values.std(ddof=1), "mean"
        else:
            spread, method = _MEDIAN_SPREAD * np.median(abs(values - middle)), "median"
        error = float(spread) / math.sqrt(len(values))
        return Estimate(middle, error, f"simulated, {method} of {len(values)} ensembles")

    def mean(self, start: int, stop: int | None = None) -> Estimate:
        return self.pooled(self.curves[:, start:stop].mean(axis=1))

    def less(self, other: "Excess") -> "Excess":
        """The difference from runs on the same signals."""
        return replace(self, curves=self.curves - other.curves)

    @property
    def steps(self) -> int:
        return int(self.curves.shape[1])

    @cached_property
    def early(self) -> Estimate:
        return self.mean(self.steps // 4, self.steps // 2)

    @cached_property
    def late(self) -> Estimate:
        return self.mean(self.steps // 2)


def _excess(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> Array:
    # Taking away the optimal filter's error on the same samples removes most of the noise.
    population = populate(experiment, runs, seed)
    record = population.advance(steps, monitor)
    fits = not experiment.floors and experiment.scenario.fits(experiment.filter.taps)
    measures = [driver.ERROR, driver.OPTIMAL_ERROR, driver.EXCESS]
    error, optimal, direct = np.exp(np.fmin(record[:, measures].T, 500))
    if experiment.white_noise and fits:
        # The optimal error is then white noise, and the cross term with it is only scatter.
        error, optimal = direct, 0.0
    excess: Array = np.where(error < driver.OVERFLOW, error - optimal, driver.OVERFLOW) / runs
    excess[int(population.status["finite_steps"]) :] = (
        driver.OVERFLOW
    )  # The sums leave out lost runs.
    return excess
