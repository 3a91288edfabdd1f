"""The excess error of a blind equaliser, which may settle on any delay and any phase.

Each run is judged on the symbol that its output is nearest, turned upright. Its excess error is
then its mean-square error less the Wiener equaliser's for that symbol. That follows from the
run's weights, which are read at a few hundred steps.
"""

import numpy as np
from scipy import linalg

from adaptlab.checks import Array
from adaptlab.scenarios import Scenario
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import Population
from adaptlab.simulation.workers import Monitor
from adaptlab.theory.blind import symbol_recovery

_READINGS = 128  # Evenly spaced, and as many again that crowd towards the start.


def recovery(experiment: Experiment) -> Scenario | None:
    """The scenario that a blind filter's excess error is measured in, if it has one."""
    if not (experiment.filter.blind and experiment.traits.transversal):
        return None
    return symbol_recovery(experiment.filter, experiment.scenario)


def blind_excess(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> Array:
    """The mean over the runs, at each step."""
    scenario, taps = experiment.scenario, experiment.filter.taps
    channel = np.ones(1) if scenario.channel is None else np.asarray(scenario.channel)
    channel = channel * np.sqrt(scenario.input.covariance_of(1)[0, 0].real)
    mixing = linalg.convolution_matrix(channel, taps).T  # A column for each symbol.
    covariance = scenario.covariance(taps)
    explained = np.sum(mixing.conj() * np.linalg.lstsq(covariance, mixing)[0], axis=0).real

    spaced = np.linspace(0, steps - 1, _READINGS), np.geomspace(1, steps, _READINGS) - 1
    times = np.unique(np.round(spaced).astype(int))
    population, means = Population(experiment, runs, seed), []
    for wait in np.diff(times, prepend=0, append=steps):
        for _ in population.chunks(int(wait), monitor):
            pass
        with np.errstate(all="ignore"):
            weights = population.weights
            shares = abs(weights @ mixing)
            power = np.sum(weights @ covariance * weights.conj(), axis=1).real
            excess = power - 2 * shares.max(axis=1) + explained[shares.argmax(axis=1)]
            means.append(np.where(excess < driver.OVERFLOW, excess.clip(0), driver.OVERFLOW).mean())
    return np.asarray(np.interp(np.arange(steps), times, means[:-1]))
