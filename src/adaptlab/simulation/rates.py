"""Sampled growth rates of the squared weight error, with no noise and no plant to learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import Filter, Structure
from adaptlab.scenarios import Generated, Impulsive, Recorded, Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.population import Population
from adaptlab.simulation.tally import population_sizes
from adaptlab.simulation.tone import loudest_tone
from adaptlab.simulation.workers import Monitor, Workers
from adaptlab.theory.coordinates import is_excited

#: How the input is drawn: at this many times its power, or shifted towards the loudest tone.
Proposal = float | Literal["shift"]

TILTS = (1.0, 1.6, 2.5, 4.0, 7.0, 14.0, 30.0)
_LONGEST_STRETCH = 10_000  # Of a recording.
_FULL_SIZE_WORK = 20_000  # Steps × cells.


@dataclass(frozen=True)
class Rate:
    value: float
    error: float
    rarity: float  # The log probability of the paths that carried it.


@dataclass(frozen=True, eq=False)
class Dynamics:
    """How a linear filter's weight error evolves when left to itself."""

    experiment: Experiment
    settling: int  # Steps for the error's direction, and the filter's own state, to settle.
    window: int

    @classmethod
    def of(cls, filter: Filter, scenario: Scenario) -> Self:
        check_pair(filter, scenario)
        if (
            isinstance(filter, Structure)
            or isinstance(scenario, Generated)
            or scenario.channels > 1
        ):
            raise ValueError(
                "growth rates and step limits are for a filter on one delay line, in a scenario "
                "of built-in signals. Use burst_risk() or design()"
            )
        quiet = replace(scenario, plant=[0.0], noise=0.0, drift=0.0, jump=None)
        experiment = Experiment.at_any_speed(filter, quiet).but(reserve=0.0)
        if not experiment.traits.symmetries.scaling:
            raise ValueError(
                f"{type(filter).__name__} has no growth rates or step limits: it is not linear in "
                "its error, so how fast an error grows depends on its size. Use burst_risk() or "
                "design()"
            )
        powers, modes = np.linalg.eigh(quiet.covariance(filter.taps).conj())
        if not is_excited(powers).all():
            raise ValueError(
                "this input never excites a part of the weights, whose error can neither grow nor "
                "decay, so no rate can be sampled. Add a little noise to it, or use burst_risk()"
            )
        # The slowest mode rules a decay, and must be there from the start. The strongest rules
        # a growth, and soon emerges from a trace.
        experiment = experiment.but(weights=modes[:, 0] + 1e-2 * modes[:, -1])
        if isinstance(scenario.input, Recorded):
            stretch = int(np.clip(len(scenario.input.loop), 1000, _LONGEST_STRETCH))
            return cls(experiment.but(weights=modes.mean(axis=1)), 1, stretch)
        settling = 60 + 6 * filter.taps + 4 * (filter.parameters().get("block") or 0)
        return cls(experiment, settling, 2 * settling)

    @property
    def proposals(self) -> tuple[Proposal, ...]:
        """The shift comes early, since on coloured input it leaves the tilts nothing to find."""
        if not self.experiment.can_tilt:
            return TILTS[:1]
        return (TILTS[0], "shift", *TILTS[1:]) if self.experiment.can_shift else TILTS

    @property
    def within_reach(self) -> bool:
        """Whether samples that agree can be believed.

        On coloured input the mean is carried by a loud tone that is held for ever. Without a
        shift, clones may never climb to it, and then all miss it alike.
        """
        experiment = self.experiment
        coloured = experiment.scenario.channel is not None
        unshifted = coloured and experiment.can_tilt and not experiment.can_shift
        return not (unshifted or experiment.untilted)

    def misses_impulses(self, samples: float) -> bool:
        """Whether so many plain samples leave the input's power unsure by over 1%."""
        scenario = self.experiment.scenario
        for source in (scenario.input, scenario.reference_noise):
            if isinstance(source, Impulsive) and source.power:
                chance, power = source.recipe().impulses
                unsure = min(math.sqrt(3 / (chance * samples)), 1) if chance else 0
                if unsure * chance * power > 0.01 * source.power:
                    return True
        return False

    def at(self, step: float) -> Self:
        return replace(self, experiment=self.experiment.at_speed(step))

    def along(self, mode: Array) -> Self:
        """From this weight error, with a trace of the usual one."""
        weights = mode / np.linalg.norm(mode) + 1e-2 * np.asarray(self.experiment.weights)
        return replace(self, experiment=self.experiment.but(weights=weights))

    def longer(self, factor: int) -> Self:
        return replace(self, settling=factor * self.settling, window=factor * self.window)

    def start(
        self,
        pool: Workers,
        moment: float,
        runs: int,
        proposal: Proposal = 1.0,
        seed: np.random.SeedSequence | None = None,
    ) -> Callable[[], Rate]:
        """Begin to sample ln E[u^moment] / moment per step, which at moment 0 is E ln u."""
        experiment = self.experiment
        if moment:
            experiment = experiment.cloning().but(moment=moment).with_impulses(0.0)
        if moment and proposal == "shift":
            tone = loudest_tone(experiment.rule, experiment.scenario, moment)
            experiment = experiment.but(tone=tone)
        elif moment:
            experiment = experiment.but(tilt=proposal)
        # A shift acts over the input's memory, which each run must hold and outlast.
        settling = max(self.settling, experiment.lead_in)
        memory = experiment.lead_in - experiment.line
        window = max(self.window, 2 * memory)
        if (rarest := max(experiment.rarest_impulse, experiment.impulse_chance)) < 1:
            window = int(np.clip(1 / rarest, window, 4 * window))  # For a run to meet one.
        # Long filters make do with fewer runs, so that a search still ends in reasonable time.
        runs = max(runs // max(window * (experiment.cells + memory) // _FULL_SIZE_WORK, 1), 64)
        job = partial(_sample, experiment, moment, settling)
        sizes = population_sizes(experiment, runs, 4 if runs <= 8192 else 8)
        results = pool.map(job, sizes, settling + window, seed)

        def wait() -> Rate:
            rates, rarities = np.array(list(results)).T
            if not np.isfinite(rates).all():
                return Rate(math.inf, 0.0, 0.0)
            error = rates.std(ddof=1) / math.sqrt(len(rates))
            return Rate(float(rates.mean()), float(error), float(rarities.mean()))

        return wait


def _sample(
    experiment: Experiment,
    moment: float,
    settling: int,
    runs: int,
    steps: int,
    seed: np.random.SeedSequence,
    monitor: Monitor,
) -> tuple[float, float]:
    population = Population(experiment, runs, seed)

    def log_size_after(steps: int) -> float:
        population.advance(steps, monitor)
        if population.status["overflowed"]:
            return math.inf
        if moment:
            return float(population.status["log_moment"]) / moment
        return float(population.runs["log_size"][:runs].mean())

    before, after = log_size_after(settling), log_size_after(steps - settling)
    rarity = min(float(population.status["rarity"]), -math.log(runs))
    return (after - before) / (steps - settling), rarity
