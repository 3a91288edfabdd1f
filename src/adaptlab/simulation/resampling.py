"""Compiled code that clones the runs which carry the mean, and weights them to keep it unbiased."""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import first, highest, scalars, total
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import LanesKernel
from adaptlab.compiled.primitives import abs2, where
from adaptlab.compiled.random import uniform
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import on_stack, window
from adaptlab.simulation.draws import exchange

RESAMPLE_BELOW = 0.5  # Effective runs, as a share of all runs.


@LanesKernel
def credit(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """The pass that finds the log weight paid for loud input whose effect is yet to come.

    A loud sample costs weight at once, but acts for as long as the input's memory and the delay
    line hold it. Crediting the run with that keeps it from being dropped in the meantime.
    """
    exchange(run.log_ratios, batch.log_ratios, len(span))
    foreseen = 0j * run.phasor
    for k in range(len(run.innovations)):
        foreseen += plan.tone.foresight[k] * run.innovations[k]
    paid, length = math.sqrt(abs2(foreseen)), len(run.log_ratios)
    for k in range(length):
        paid -= run.log_ratios[k] * (plan.effect_to_come * (1 - k / length))
    run.credit = paid


@outlined
def weigh(plan: Any, runs: Any, batch: Any, status: Any) -> None:
    """Set each run's chance of being cloned, and sum up the population in `status`.

    The chance is mostly in proportion to weight · size^moment. A share `plan.reserve` goes
    to runs that this would lose. Usually those are the ordinary runs, which are needed again when
    a burst has passed. Under a shift they are the runs that carry the mean now, but not later.
    """
    chances, reserve, groups = batch.chances, batch.reserve_chances, len(batch.chances)
    top = top_reserve = unit = -math.inf
    for g in range(groups):
        run = runs[g]
        log_power = plan.moment * run.log_size
        chances[g] = run.log_weight + run.credit + log_power
        reserve[g] = run.log_weight + (log_power if plan.tone.amplitude else run.credit)
        top, top_reserve = max(top, chances[g]), max(top_reserve, reserve[g])
        unit = max(unit, run.log_weight + run.log_size)
    if highest(top) == -math.inf:  # Every run is lost.
        status.effective_share = 0.0
        return

    largest, largest_reserve = highest(top), highest(top_reserve)
    mass = mass_reserve = rarity = 0.0
    for g in range(groups):
        chances[g] = math.exp(chances[g] - largest)
        reserve[g] = math.exp(reserve[g] - largest_reserve)
        mass, mass_reserve = mass + chances[g], mass_reserve + reserve[g]
        rarity += where(chances[g] > 0, chances[g] * runs[g].log_weight, 0.0)
    share = (1 - plan.reserve) / total(mass)
    share_reserve = plan.reserve / total(mass_reserve)
    concentration = 0.0
    for g in range(groups):
        chances[g] = share * chances[g] + share_reserve * reserve[g]
        concentration += chances[g] * chances[g]

    status.effective_share = 1 / (status.runs * total(concentration))
    status.log_moment = largest + math.log(total(mass) / status.runs)
    status.rarity = total(rarity) / total(mass)
    status.least_effective_share = min(status.least_effective_share, status.effective_share)
    status.unit = highest(unit)


def _next_stride(stride: int, longest: int, before: float, after: float, change: float) -> int:
    """Weigh the runs often enough to resample in time, and to rescale before anything overflows."""
    if change > 100 or after < 0.6 * before:
        return stride // 2 if stride > 1 else 1
    if change < 30 and after > 0.85 * before:
        return min(2 * stride, longest)
    return stride


@LanesKernel
def steer(plan: Any, states: Any, runs: Any, batch: Any, status: Any) -> None:
    """After `weigh`, choose the next stride, and resample if too few runs carry the mean."""
    before, after = status.last_effective_share, status.effective_share
    status.stride = _next_stride(status.stride, len(batch.sums), before, after, status.change)
    if 0 < after < RESAMPLE_BELOW:
        _resample(plan, states, runs, batch, status)


@outlined
def _clone(first_group: Array, parents: Array, group: int) -> None:
    """Copy each lane's parent, if it has one, into a group. Go by rows, which share cache lines."""
    cells, size = scalars(first_group), len(first_group) * WIDTH
    sources, targets, count = on_stack(parents, WIDTH), on_stack(parents, WIDTH), 0
    for lane in range(WIDTH):
        if parents[lane] >= 0:
            sources[count] = parents[lane] // WIDTH * size + parents[lane] % WIDTH
            targets[count] = group * size + lane
            count += 1
    for row in range(0, size if count else 0, WIDTH):
        for k in range(count):
            window(cells, targets[k], 0)[row] = window(cells, sources[k], 0)[row]


def _resample(plan: Any, states: Any, runs: Any, batch: Any, status: Any) -> None:
    """Systematic resampling, in place: clones take the places of runs that leave no offspring."""
    chances, offspring = scalars(batch.chances), scalars(batch.reserve_chances)
    position, placed = first(uniform(batch.words)), 0
    for run in range(status.runs):
        position += status.runs * chances[run]
        reached = min(int(position), status.runs)
        offspring[run], placed = reached - placed, reached

    unit = -math.inf
    for g in range(len(batch.chances)):
        group, survives = runs[g], batch.reserve_chances[g] > 0
        fair = group.log_weight - math.log(status.runs * batch.chances[g])
        group.log_weight = where(survives & (batch.chances[g] > 0), fair, -math.inf)
        unit = max(unit, group.log_weight + group.log_size)

    parents, parent = on_stack(plan.tracked, WIDTH), 0
    for g in range(len(batch.chances)):
        for lane in range(WIDTH):
            parents[lane], run = -1, g * WIDTH + lane
            if run < status.runs and not offspring[run]:
                while parent < status.runs and offspring[parent] < 2:
                    parent += 1
                if parent < status.runs:
                    parents[lane] = parent
                    offspring[parent] -= 1
        for k in range(1 + plan.has_optimal):
            _clone(states[k].cells, parents, g)
        _clone(runs.cells, parents, g)
    status.unit, status.effective_share = highest(unit), 1.0
    status.plain_steps = min(status.plain_steps, status.step)
