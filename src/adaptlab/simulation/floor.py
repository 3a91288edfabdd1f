"""The floor: the least mean-square error that a filter's own structure can reach.

For a transversal filter that is the Wiener filter's. Feedback or a nonlinearity may take a filter
below it, and a secondary path may keep one above it. There the floor is found by the rule itself.
Averaging the states of many runs removes their gradient noise, and the rule then holds that state,
frozen or at a negligible speed. Adapting ever longer and more slowly, the error of the held state
settles.
"""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.lanes import LanesRule
from adaptlab.filters.rule.symmetries import Symmetries
from adaptlab.results import Estimate
from adaptlab.scenarios import Generated
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment, Floor
from adaptlab.simulation.population import Population
from adaptlab.simulation.speed import speed_for
from adaptlab.simulation.steady import steady_from_optimum
from adaptlab.simulation.workers import Monitor, Workers

_RUNS = 64
_WORK = 2**32  # Runs × steps × cells for the whole search: a second or two.
_HELD = 1e-13  # Of the first speed. A forgetting factor can still tell it from nothing.
_AGE = 2**15  # Steps. Least squares of this age adds a misadjustment of taps / 32,768.
_SETTLED = 0.997  # A round that gains less than this is lost in the noise of measuring it.
_MOST_HALVINGS = 8
_SEED = np.random.SeedSequence(0)  # The floor is a property of the problem, not of a study.


def with_floor(experiment: Experiment) -> Experiment:
    """The experiment with the floor of each stage of its scenario, if that must be measured."""
    scenario, filter = experiment.scenario, experiment.filter
    if (
        experiment.traits.transversal
        or not filter.speed_parameter
        or isinstance(scenario, Generated)
    ):
        return experiment
    stages = scenario.tamed.stages
    plain = experiment.with_symmetries(Symmetries()).but(weights=None, tracked=())
    return experiment.but(floors=tuple(_find(plain.but(scenario=s.steady())) for s in stages))


def with_extrapolated_floor(pool: Workers, experiment: Experiment) -> Experiment:
    """The experiment with a floor, where each run may have an optimum of its own that is unknown.

    The excess error is in proportion to a slow speed, so halving that shows how much is left.
    """
    filter, zero = experiment.filter, Estimate(0.0, 0.0, "")
    speed = speed_for(filter, 0.04)
    steps = 256 + 200 * describe(filter).weight_count
    seed = pool.seed()

    def steady_mse(speed: float) -> Estimate:
        tuned = experiment.at_speed(speed).but(extrapolated_floor=zero)
        return steady_from_optimum(pool, tuned, 256, steps, seed).excess

    faster = steady_mse(speed)
    for _ in range(_MOST_HALVINGS):
        slower = steady_mse(speed := speed / 2)
        if faster.value < 1.05 * slower.value < math.inf:
            break
        faster, steps = slower, steps * 3 // 2
    excess = max(faster.value - slower.value, 0.0)
    method = "extrapolated to no speed, from two slow ones"
    return experiment.but(extrapolated_floor=Estimate(slower.value - excess, slower.error, method))


def _rounded(experiment: Experiment) -> Floor:
    """Adapting in fixed point may stall, so the weights are found in floating point."""
    weights = _find(experiment.but(rule=LanesRule(describe(experiment.filter).ideal))).weights
    held = experiment.but(rule=LanesRule(experiment.filter, frozen=True))
    state = Population(held.but(weights=weights), 1, _SEED).mean_state()
    mse, method = _held_mse(held, state), "that of the best weights in floating point, rounded"
    return Floor(Estimate(mse.value, mse.error, method), held.rule, state, weights)


def _find(experiment: Experiment) -> Floor:
    if describe(experiment.filter).ideal is not experiment.filter:
        return _rounded(experiment)
    speed = speed_for(experiment.filter, 0.1)
    steps = 256 + 32 * describe(experiment.filter).weight_count
    held = experiment.at_speed(_HELD * speed)
    if not describe(experiment.filter).has_own_update:
        held = held.but(rule=LanesRule(held.filter, frozen=True))
    state = Population(held, 1, _SEED).mean_state()
    best, work, stalls = _held_mse(held, state), 0, 0
    negligible = 1e-20 * experiment.scenario.desired_power
    while stalls < 3 and work < _WORK and best.value > negligible:
        candidate = _adapted(experiment.at_speed(speed), state, steps)
        work += _RUNS * steps * experiment.cells
        found = _held_mse(held, candidate)
        if not found.value < 2 * best.value:  # It diverged.
            speed /= 4
            continue
        stalled = found.value > _SETTLED * best.value
        if found.value < best.value:
            best, state = found, candidate
        speed, stalls = (speed / 2, stalls + 1) if stalled else (speed, 0)
        steps *= 2
    # Least squares that forgets nothing still learns, ever more slowly. Age it until it is still.
    age = min(_AGE, _WORK // (_RUNS * experiment.cells))
    candidate = _adapted(experiment.at_speed(_HELD * speed), state, age)
    if (found := _held_mse(held, candidate)).value < best.value:
        best, state = found, candidate
    method = "the least that this filter reached, by ever slower adaptation"
    if not stalls and best.value > negligible:
        best = Estimate(best.value, best.error, f"{method}; it was still falling", bound="upper")
    else:
        best = Estimate(best.value, best.error, method)
    return Floor(best, held.rule, state, _whole_weights(held, state, best))


def _adapted(experiment: Experiment, state: Array, steps: int) -> Array:
    population = Population(experiment.but(state=state), _RUNS, np.random.SeedSequence(steps))
    for _ in population.chunks(steps, Monitor()):
        pass
    return population.mean_state()


def _held_mse(held: Experiment, state: Array) -> Estimate:
    """On the same signals every time, so that small gains show."""
    population = Population(held.but(state=state), _RUNS, np.random.SeedSequence(1))
    record = population.advance(4096, Monitor())[512:]  # Its memories must refill first.
    with np.errstate(all="ignore"):
        parts = np.exp(record[:, driver.OWN_ERROR]).reshape(8, -1).mean(axis=1) / _RUNS
        error = float(parts.std(ddof=1)) / math.sqrt(len(parts))
    value = math.inf if population.status["overflowed"] else float(parts.mean())
    return Estimate(value + held.white_noise, error, "")


def _whole_weights(held: Experiment, state: Array, floor: Estimate) -> Array | None:
    """The state's weights, if a fresh filter reaches the floor from them alone."""
    weights: Array = Population(held.but(state=state), 1, _SEED).weights[0]
    if describe(held.filter).derived_weights:
        return weights
    fresh = Population(held.but(weights=weights), 1, _SEED).mean_state()
    excess = _held_mse(held, fresh).value - floor.value
    return weights if excess < 0.01 * floor.value + 1e-12 * held.scenario.desired_power else None
