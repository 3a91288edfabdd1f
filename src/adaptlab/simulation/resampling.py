"""Compiled code that clones the runs which carry the mean, and weights them to keep it unbiased."""

import math
from typing import Any

from adaptlab.compiled.across import first, highest, scalars, total
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, where
from adaptlab.compiled.random import uniform
from adaptlab.compiled.vectors import WIDTH

RESAMPLE_BELOW = 0.5  # Effective runs, as a share of all runs.


def _prepaid(constants: Any, tone: Any, run: Any) -> Value:
    """The log weight that a run has paid for loud input whose effect on the filter is yet to come.

    A loud sample costs weight at once, but acts for as long as the input's memory and the delay
    line hold it. Crediting the run with that keeps it from being dropped in the meantime.
    """
    foreseen = 0j * run.phasor
    for k in range(len(run.innovations)):
        foreseen += tone.foresight[k] * run.innovations[k]
    credit, span = math.sqrt(abs2(foreseen)), len(run.log_ratios)
    for k in range(span):
        credit -= run.log_ratios[k] * (constants.effect_to_come * (1 - k / span))
    return credit


@outlined
def weigh(constants: Any, tone: Any, runs: Any, batch: Any, status: Any) -> None:
    """Set each run's chance of being cloned, and sum up the population in `status`.

    The chance is mostly in proportion to weight · size^moment. A share `constants.reserve` goes
    to runs that this would lose. Usually those are the ordinary runs, which are needed again when
    a burst has passed. Under a shift they are the runs that carry the mean now, but not later.
    """
    chances, reserve, groups = batch.chances, batch.reserve_chances, len(batch.chances)
    top = top_reserve = unit = -math.inf
    for g in range(groups):
        run = runs[g]
        credit, log_power = _prepaid(constants, tone, run), constants.moment * run.log_size
        chances[g] = run.log_weight + credit + log_power
        reserve[g] = run.log_weight + (log_power if tone.amplitude else credit)
        top, top_reserve = max(top, chances[g]), max(top_reserve, reserve[g])
        unit = max(unit, run.log_weight + run.log_size)
    if highest(top) == -math.inf:  # Every run is lost.
        status.agreement = 0.0
        return

    largest, largest_reserve = highest(top), highest(top_reserve)
    mass = mass_reserve = rarity = 0.0
    for g in range(groups):
        chances[g] = math.exp(chances[g] - largest)
        reserve[g] = math.exp(reserve[g] - largest_reserve)
        mass, mass_reserve = mass + chances[g], mass_reserve + reserve[g]
        rarity += where(chances[g] > 0, chances[g] * runs[g].log_weight, 0.0)
    share, share_reserve = (
        (1 - constants.reserve) / total(mass),
        constants.reserve / total(mass_reserve),
    )
    concentration = 0.0
    for g in range(groups):
        chances[g] = share * chances[g] + share_reserve * reserve[g]
        concentration += chances[g] * chances[g]

    status.agreement = 1 / (status.runs * total(concentration))
    status.log_moment = largest + math.log(total(mass) / status.runs)
    status.rarity = total(rarity) / total(mass)
    status.least_agreement = min(status.least_agreement, status.agreement)
    status.unit = highest(unit)


def _clone(record: Any, parent: int, child: int) -> None:
    source, target = scalars(record[parent // WIDTH].cells), scalars(record[child // WIDTH].cells)
    for row in range(0, len(source), WIDTH):
        target[row + child % WIDTH] = source[row + parent % WIDTH]


@outlined
def resample(constants: Any, states: Any, runs: Any, batch: Any, status: Any) -> None:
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

    vacant = 0
    for parent in range(status.runs):
        for _ in range(int(offspring[parent]) - 1):
            while offspring[vacant]:
                vacant += 1
            for state in range(1 + constants.has_optimal):
                _clone(states[state], parent, vacant)
            _clone(runs, parent, vacant)
            vacant += 1
    status.unit, status.agreement = highest(unit), 1.0
    status.plain_steps = min(status.plain_steps, status.step)
