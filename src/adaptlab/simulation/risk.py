"""The chance that a run bursts."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np
import scipy  # Its `signal` is slow to import, and is loaded only if it is used.

from adaptlab import checks
from adaptlab.checks import Seed
from adaptlab.filters import Filter
from adaptlab.results import Estimate
from adaptlab.scenarios import Fitted, Generated, Impulsive, Recorded, Scenario
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import populate
from adaptlab.simulation.tally import population_sizes
from adaptlab.simulation.workers import Monitor, Workers, workers

BURST = 100.0  # A burst is a squared error this many times the desired signal's power.
_TILTS = (1.0, 1.15, 1.5, 2.5)
_TRIAL_RUNS = 1024


def burst_level(scenario: Scenario) -> float:
    """Raised, if need be, above the desired signal's own peaks, which are no filter's fault."""
    level = BURST * max(stage.desired_power for stage in scenario.tamed.stages)
    if isinstance(scenario, Generated | Fitted):
        level = max(level, 4 * scenario.desired_peak**2)
    elif isinstance(scenario.input, Recorded):
        columns = scenario.response.reshape(len(scenario.response), -1)
        peak = abs(scipy.signal.convolve(scenario.input.loop[:, None], columns)).max(axis=0).sum()
        level = max(level, 4 * peak**2)
    if isinstance(scenario.noise, Recorded):
        level = max(level, 4 * abs(scenario.noise.loop).max() ** 2)
    if isinstance(scenario.noise, Impulsive):
        level = max(level, BURST * scenario.noise.impulse)
    return level


def burst_risk(
    filter: Filter,
    scenario: Scenario,
    horizon: int = 10_000,
    runs: int = 20_000,
    *,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Estimate:
    """The probability that a run bursts: that e² passes 100 times the desired signal's power.

    For recordings and impulsive noise, that level is raised above the signal's own peaks.

    Parameters
    ----------
    filter : Filter
    scenario : Scenario
    horizon : int
        The number of steps within which a burst counts.
    runs : int
        Runs to simulate. Cloning lets them see risks well below ``1 / runs``.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> scenario = al.Scenario(al.AR([0.9]), plant=np.ones(8), noise=0.01)
    >>> print(al.burst_risk(al.LMS(8, 0.2), scenario, horizon=500, runs=2000, rng=0).value > 0.8)
    True
    """
    horizon = checks.count("horizon", horizon, most=checks.MAX_STEPS)
    runs = checks.count("runs", runs, least=16, most=checks.MAX_RUNS)
    experiment = Experiment.of(filter, scenario, horizon)
    with workers(f"Sampling bursts of {filter}", executor, rng) as pool:
        return sample_risk(pool, experiment, horizon, runs, runs)


def sample_risk(
    pool: Workers, experiment: Experiment, horizon: int, runs: int, tilted_runs: int
) -> Estimate:
    """With `tilted_runs` runs if some tilt helps, since that sees risks far below 1 / runs."""
    experiment = experiment.cloning().but(stop_above=burst_level(experiment.scenario), reserve=0.3)

    def start(tilt: float, runs: int) -> Iterator[float]:
        sizes = population_sizes(experiment, runs, 8 if runs > _TRIAL_RUNS else 4)
        return pool.map(partial(_risk, experiment.but(tilt=tilt)), sizes, horizon)

    best = 1.0
    if experiment.can_tilt:
        trials = {tilt: start(tilt, _TRIAL_RUNS) for tilt in _TILTS}
        spreads = {tilt: _relative_spread(list(risks)) for tilt, risks in trials.items()}
        best = min(spreads, key=spreads.__getitem__)
    runs = runs if best == 1 else tilted_runs
    risks = np.array(list(start(best, runs)))
    if not risks.any():
        return Estimate(0.0, 1 / runs, f"no burst in {runs:,} runs of {horizon:,} steps")
    error = risks.std(ddof=1) / math.sqrt(len(risks))
    method = f"sampled, {runs:,} runs of {horizon:,} steps"
    return Estimate(min(float(risks.mean()), 1.0), float(error), method)


def _relative_spread(risks: list[float]) -> float:
    """Infinite unless the populations roughly agree, as they do under a tilt that suits."""
    return max(risks) / min(risks) if max(risks) < 30 * min(risks) else math.inf


def _risk(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> float:
    population = populate(experiment, runs, seed)
    for _ in population.chunks(steps, monitor):
        if population.status["lost"] > 0.999 * runs:
            break
    return float(population.status["lost"]) / runs
