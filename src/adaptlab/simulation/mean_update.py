"""The matrix A in the mean update v ← (I − step · A) v of a linear filter's weight error.

A mode of A whose eigenvalue has a negative real part grows at every step, however small. Sampled
rates miss that, since they end long before such a mode has emerged from the others.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import (
    LMS,
    NLMS,
    AffineProjection,
    BlockLMS,
    Filter,
    LMSNewton,
    Structure,
    Subband,
)
from adaptlab.filters.rule import describe
from adaptlab.scenarios import Generated, Recorded
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import Population
from adaptlab.simulation.speed import speed_for
from adaptlab.simulation.workers import Monitor, Workers

_TINY = 1e-8  # The misadjustment of a step at which the error stands all but still.
_MOST_WEIGHTS = 512  # The whole matrix costs their cube.
_SURE = 5.0  # Standard errors, of eight samples: chance passes that once in a thousand times.


def applied(
    pool: Workers, quiet: Experiment, vectors: Array, runs: int, populations: int, steps: int
) -> Array:
    """A v for each row v, on the same signals, with shape (vectors, populations, weights)."""
    step, seed = speed_for(quiet.filter, _TINY), pool.seed()
    slow, settling = quiet.at_speed(step), _settling(quiet)
    jobs = [partial(_move, slow.but(weights=vector), settling) for vector in vectors]
    moves = [pool.map(job, [runs] * populations, settling + steps, seed) for job in jobs]
    return np.asarray(np.array([list(each) for each in moves]) / (steps * step))


def unstable_mode(pool: Workers, experiment: Experiment) -> Array | None:
    """A weight error that the mean update makes grow, if one is surely there."""
    filter, scenario = experiment.filter, experiment.scenario
    weights = experiment.rule.initial_state()["weights"]
    if (
        not (experiment.traits.symmetries.scaling and filter.speed_parameter == "step")
        or _only_descends(filter)
        or describe(filter).derived_weights
        or isinstance(filter, Structure)
        or isinstance(scenario, Generated)
        or len(weights) > _MOST_WEIGHTS
    ):
        return None
    no_plant = np.zeros_like(scenario.response[:1])
    quiet = replace(scenario, plant=no_plant, noise=0.0, drift=0.0, jump=None)
    experiment = Experiment(experiment.rule, quiet, experiment.traits)
    steps = 256 + 8 * len(weights)

    basis = np.eye(len(weights), dtype=weights.dtype)
    matrix = applied(pool, experiment, basis, WIDTH, 1, steps)[:, 0].T
    if not np.isfinite(matrix).all():
        return None
    eigenvalues, lefts, rights = linalg.eig(matrix, left=True)  # type: ignore[misc]
    worst, rounding = eigenvalues.real.argmin(), 1e-7 * abs(eigenvalues).max()
    if eigenvalues[worst].real > -rounding:
        return None

    # Noise can make a small eigenvalue negative, so it is measured again on fresh signals.
    left, mode = lefts[:, worst].conj(), rights[:, worst]
    if isinstance(scenario.input, Recorded):
        steps = max(steps, len(scenario.input.loop) // 64)
    parts = np.array([mode.real, mode.imag], weights.dtype)
    real, imaginary = applied(pool, experiment, parts, 64, 8, steps)
    found = ((real + 1j * imaginary) @ left / (mode @ left)).real
    if found.mean() + _SURE * found.std(ddof=1) / math.sqrt(len(found)) > -rounding:
        return None
    return np.asarray(mode if np.iscomplexobj(weights) else mode.real)


def _only_descends(filter: Filter) -> bool:
    """Whether A is a weighted covariance, perhaps times a positive matrix: it has no such mode."""
    if type(filter) is Subband:
        return _only_descends(filter.law)
    known = LMS, NLMS, BlockLMS, AffineProjection, LMSNewton
    return describe(filter).is_rank_one or type(filter) in known


def _settling(experiment: Experiment) -> int:
    """Steps for the filter's own delay lines, blocks and averages to fill."""
    filter = experiment.filter
    memory = min(experiment.rule.numbers - filter.size, 2048)
    return 60 + memory + 4 * (filter.parameters().get("block") or 0)


def _move(
    experiment: Experiment,
    settling: int,
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    monitor: Monitor,
) -> Array:
    population = Population(experiment, runs, seed)
    population.advance(settling, monitor)
    before = population.weights.mean(axis=0)
    population.advance(steps - settling, monitor)
    return np.asarray(before - population.weights.mean(axis=0))
