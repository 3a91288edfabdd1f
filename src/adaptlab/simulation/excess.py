"""The excess error that a filter's runs show in practice: where it settles, and how soon."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import stats

from adaptlab.checks import Array
from adaptlab.filters.driver import RUNAWAY
from adaptlab.results import Estimate
from adaptlab.scenarios import Generated, Recorded
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import populate
from adaptlab.simulation.tally import population_sizes
from adaptlab.simulation.workers import Monitor, Workers

_POPULATIONS = 16
_WORK = 2**33  # The most runs × steps × cells for one measurement of the steady state.
_DIVERGED = Estimate(math.inf, 0.0, "runs diverge")


@dataclass(frozen=True, eq=False)
class Excess:
    """MSE less the optimal filter's, with shape (populations, steps)."""

    curves: Array
    is_bounded: bool  # Whether the input is a recording, which holds no unboundedly rare events.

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
        sizes = population_sizes(experiment, runs, _POPULATIONS)
        curves = np.array(list(pool.map(partial(_excess, experiment), sizes, steps, seed)))
        return cls(curves, isinstance(scenario.input, Recorded))

    def pooled(self, values: Array) -> Estimate:
        """One value for each population, made one. A median keeps a stray burst from ruling it."""
        middle = float(np.mean(values) if self.is_bounded else np.median(values))
        if not middle < 1e100:
            return _DIVERGED
        if self.is_bounded:
            spread, method = values.std(ddof=1), "mean"
        else:
            spread, method = 1.25 * stats.median_abs_deviation(values, scale="normal"), "median"
        error = float(spread) / math.sqrt(len(values))
        return Estimate(middle, error, f"simulated, {method} of {len(values)} ensembles")

    def mean(self, start: int, stop: int | None = None) -> Estimate:
        return self.pooled(self.curves[:, start:stop].mean(axis=1))


@dataclass(frozen=True)
class Steady:
    excess: Estimate
    steps: int  # How long the runs had to be.
    settled: bool


def steady_state(
    pool: Workers,
    experiment: Experiment,
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    enough: float = math.inf,
) -> Steady:
    """The steady excess MSE, from runs that are made longer until it has stopped moving.

    A misadjustment that is above `enough` and still rising is not waited for.
    """
    filter, scenario = experiment.filter, experiment.scenario
    if experiment.floors:  # Skip the convergence.
        experiment = experiment.but(state=experiment.floors[0].state)
    elif experiment.traits.transversal and not (
        filter.derived_weights or isinstance(scenario, Generated)
    ):
        experiment = experiment.but(weights=scenario.wiener(filter.taps))
    # Runs on a recording differ by where they start, so it takes many to cover it.
    runs = max(runs, 8192 if isinstance(scenario.input, Recorded) else 256)
    runaway = RUNAWAY**2 * scenario.tamed.desired_power
    while True:
        excess = Excess.sample(pool, experiment, runs, steps, seed)
        early, late = excess.mean(steps // 4, steps // 2), excess.mean(steps // 2)
        if late.value > runaway:
            return Steady(_DIVERGED, steps, settled=False)
        # About as much of a change is still to come as has shown, so the test must be keen.
        noise = 2 * math.hypot(early.error, late.error)
        settled = not abs(late.value - early.value) > 0.01 * abs(late.value) + noise
        if settled or late.value > max(early.value, enough * experiment.floor.value):
            return Steady(late, steps, settled)
        if 2 * steps * runs * experiment.cells > _WORK:
            return Steady(replace(late, method=f"{late.method}; not yet steady"), steps, settled)
        steps *= 2


def _excess(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> Array:
    # Taking away the optimal filter's error on the same samples removes most of the noise.
    record = populate(experiment, runs, seed).advance(steps, monitor)
    logs = np.nan_to_num(record[:, [driver.ERROR, driver.OPTIMAL_ERROR]], nan=math.inf, neginf=-745)
    error, residual = np.exp(logs.clip(max=500).T)
    if (
        experiment.white_noise
        and not experiment.floors
        and experiment.scenario.fits(experiment.filter.taps)
    ):
        # The optimal error is then white noise, and the cross term with it is only scatter.
        direct = np.nan_to_num(record[:, driver.EXCESS], nan=math.inf, neginf=-745)
        error, residual = np.exp(direct.clip(max=500)), 0.0
    excess: Array = np.where(error < 1e200, error - residual, 1e200) / runs
    return excess
