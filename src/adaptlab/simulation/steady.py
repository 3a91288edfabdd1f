"""The steady state: the error that runs reach from the filter's own start and from the optimum.

Many runs from the optimum measure it, since they need not converge first. They can't see a filter
stall on its way there, and may take a turning point for the end. So a few far longer runs check
them, from both starts. A few are enough because both starts meet the same signals.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from adaptlab.filters.rule import describe
from adaptlab.filters.streaming.driver import RUNAWAY
from adaptlab.results import Estimate
from adaptlab.scenarios import Generated, Recorded
from adaptlab.scenarios.generated import MAX_STEPS
from adaptlab.simulation import driver
from adaptlab.simulation.excess import DIVERGED, POPULATIONS, Excess
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.workers import Workers

_WORK = 2**33  # The most runs × steps × cells for one measurement.
_CHECK_WORK = 2**30  # The same for its check, unless the measurement took more.
_CHECK_RUNS, _LONGER = 64, 4
_LONG, _LONG_RUNS = 2**13, 128  # Runs of so many steps average their own noise, so fewer will do.
_PATIENCE = 2**15  # Steps for which runs that still draw closer are always followed.
_APART = 0.03  # Levels that differ by less than this share, and their noise, are the same.
ROUNDING = 1e-20  # Of the desired signal's power.


@dataclass(frozen=True)
class Steady:
    """`excess` is what a user gets. `from_optimum` is given only if it is something else."""

    excess: Estimate
    steps: int  # How long runs from the optimum had to be.
    settled: bool
    from_optimum: Estimate | None = None


def steady_state(
    pool: Workers,
    experiment: Experiment,
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    known: Steady | None = None,
) -> Steady:
    """The steady excess MSE, from runs of `steps` or more. The optimum's may be `known`."""
    experiment = experiment.but(watches_weights=False)
    found = known or steady_from_optimum(pool, experiment, runs, steps, seed)
    if found.excess.value == math.inf:
        return found
    own, optimal, met = _from_both_starts(pool, experiment, found, runs, seed)
    if optimal.late.value > _runaway(experiment):
        return Steady(DIVERGED, found.steps, settled=False)
    while _differ(experiment, optimal.late, found.excess) and found.steps < optimal.steps:
        if not _affordable(experiment, runs, steps := _LONGER * found.steps):
            found = Steady(_unsteady(optimal.late, optimal.steps), found.steps, settled=False)
            break
        found = steady_from_optimum(pool, experiment, runs, steps, seed)
    if met:
        return found
    if _diverges(experiment, own):
        return Steady(DIVERGED, found.steps, False, found.excess)

    reached = own.late
    if found.settled and own.on_recording:  # So few runs cover a recording badly, but both alike.
        gap = own.less(optimal).late
        value, error = found.excess.value + gap.value, math.hypot(found.excess.error, gap.error)
        reached = replace(gap, value=value, error=error)
    method = f"simulated from the start, by step {own.steps:,}"
    return Steady(replace(reached, method=method), found.steps, False, found.excess)


def steady_from_optimum(
    pool: Workers,
    experiment: Experiment,
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    enough: float = math.inf,
) -> Steady:
    """The excess MSE of runs from the optimum alone, made longer until it has stopped moving.

    A misadjustment that is above `enough` and still rising is not waited for.
    """
    experiment = _at_optimum(experiment).but(watches_weights=False)
    while True:
        excess = Excess.sample(pool, experiment, _runs(experiment, runs, steps), steps, seed)
        early, late = excess.early, excess.late
        if late.value > _runaway(experiment):
            return Steady(DIVERGED, steps, settled=False)
        # About as much of a change is still to come as has shown, so the test must be keen.
        noise = 2 * math.hypot(early.error, late.error) + _rounding(experiment)
        settled = not abs(late.value - early.value) > 0.01 * abs(late.value) + noise
        if settled or late.value > max(early.value, enough * experiment.floor.value):
            return Steady(late, steps, settled)
        if not _affordable(experiment, runs, 2 * steps):
            return Steady(_unsteady(late, steps), steps, settled)
        steps *= 2


def _from_both_starts(
    pool: Workers, experiment: Experiment, found: Steady, runs: int, seed: np.random.SeedSequence
) -> tuple[Excess, Excess, bool]:
    """Runs from the filter's own start and from the optimum, and whether they meet."""
    work = max(_CHECK_WORK, _runs(experiment, runs, found.steps) * found.steps * experiment.cells)
    longest = min(work // (_CHECK_RUNS * experiment.cells), MAX_STEPS)
    at_optimum, steps = _at_optimum(experiment), min(_LONGER * found.steps, MAX_STEPS)
    wait = math.inf
    while True:
        own = optimal = Excess.sample(pool, experiment, _CHECK_RUNS, steps, seed)
        precise = own.late.error < _APART * own.late.value / 2
        arrived = precise and not _differ(experiment, own.late, found.excess)
        if at_optimum is not experiment and not arrived:
            optimal = Excess.sample(pool, at_optimum, _CHECK_RUNS, steps, seed)
        if _diverges(experiment, own):
            return own, optimal, False
        wait, before = _steps_to_meet(experiment, own, optimal), wait
        # A linear filter can't stall: its error falls in the same way at every size.
        if wait <= MAX_STEPS * experiment.traits.symmetries.scaling:
            return own, optimal, True
        # A gap that closes ever more slowly is given up. That of a sign rule closes ever faster.
        creeps = wait > max(before, longest) and steps >= _PATIENCE
        if wait == math.inf or 2 * steps > longest or creeps:
            return own, optimal, False
        steps = min(_LONGER * steps, longest)


def _steps_to_meet(experiment: Experiment, own: Excess, optimal: Excess) -> float:
    """How much longer the gap between them would last, if it went on closing at its rate."""
    gap, level = own.less(optimal), abs(optimal.late.value)
    early, late = abs(gap.early.value), abs(gap.late.value)
    # Runs that stall scatter widely, and that scatter must not pass for agreement.
    noise = min(3 * gap.late.error, 0.25 * level + 3 * optimal.late.error)
    allowed = _APART * level + noise + _rounding(experiment)
    if late <= allowed:
        return 0.0
    if not late < 0.99 * early:
        return math.inf
    return 3 / 8 * own.steps * math.log(late / allowed) / math.log(early / late)


def _diverges(experiment: Experiment, check: Excess) -> bool:
    """Its runs are as many as make up one average, which any one of them would spoil."""
    return not check.curves[:, check.steps // 2 :].mean() < _runaway(experiment)


def _differ(experiment: Experiment, one: Estimate, other: Estimate) -> bool:
    noise = 3 * math.hypot(one.error, other.error) + _rounding(experiment)
    return abs(one.value - other.value) > _APART * abs(other.value) + noise


def _at_optimum(experiment: Experiment) -> Experiment:
    """The experiment itself, if its runs can't be started there."""
    filter, scenario = experiment.filter, experiment.scenario
    if experiment.floors:
        return experiment.but(state=experiment.floors[0].state)
    if describe(filter).derived_weights or isinstance(scenario, Generated):
        return experiment
    transversal = experiment.traits.transversal
    return experiment.but(weights=scenario.wiener(filter.taps)) if transversal else experiment


def _runs(experiment: Experiment, runs: int, steps: int) -> int:
    """Runs on a recording differ by where they start. Each population covers it four times."""
    source = experiment.scenario.input
    covering = 4 * len(source.loop) // (steps // 2) if isinstance(source, Recorded) else 0
    if steps >= _LONG and not covering:
        return _LONG_RUNS * max(runs // _LONG_RUNS, 1)  # No lane is left idle.
    return max(runs, POPULATIONS * int(np.clip(covering, 16, 512)))


def _affordable(experiment: Experiment, runs: int, steps: int) -> bool:
    return steps <= MAX_STEPS and steps * _runs(experiment, runs, steps) * experiment.cells <= _WORK


def _unsteady(level: Estimate, steps: int) -> Estimate:
    return replace(level, method=f"{level.method}; not yet steady by step {steps:,}")


def _runaway(experiment: Experiment) -> float:
    return RUNAWAY**2 * experiment.scenario.tamed.desired_power


def _rounding(experiment: Experiment) -> float:
    return ROUNDING * experiment.scenario.tamed.desired_power + driver.TINY
