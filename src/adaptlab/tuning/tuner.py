"""The search along the one parameter of a filter that trades speed against noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from adaptlab import theory
from adaptlab.filters import Filter
from adaptlab.results import Estimate
from adaptlab.scenarios import Scenario
from adaptlab.simulation.excess import steady_state
from adaptlab.simulation.experiment import Experiment, check_pair
from adaptlab.simulation.floor import with_floor, with_limit
from adaptlab.simulation.search import crossing
from adaptlab.simulation.speed import speed_for
from adaptlab.simulation.workers import Workers

MATCH = 0.1  # A misadjustment within this share of its target (0.4 dB) has met it.

_NEEDS_NOISE = "misadjustment is a ratio to the noise: give the scenario some noise"
_ADDED_NOISE = 1e-4  # 40 dB below the desired signal, for a scenario that has none.
_SAMPLES, _MOST_RUNS = 3e5, 4096  # Divided by the target, enough to measure it within 2% or so.
_SPACING = 2**0.5  # Between the speeds tried for tracking. Off its best by that, a step costs 6%.
_MOST_MOVES = 60  # A factor of 10⁹ from the first guess.
_DIVERGED = 30.0  # The log of a misadjustment over its target that no steady state has.


@dataclass(frozen=True)
class Setting:
    speed: float
    misadjustment: Estimate


class Tuner:
    """Measures a filter's misadjustment at any speed, always on the same random numbers."""

    def __init__(self, pool: Workers, filter: Filter, scenario: Scenario, target: float) -> None:
        check_pair(filter, scenario)
        if filter.blind:
            raise ValueError(
                f"{type(filter).__name__} is blind: its error is taken from its own decisions, "
                "so it has no misadjustment to design for"
            )
        if not (name := filter.speed_parameter):
            raise ValueError(f"{type(filter).__name__} has no step or forgetting factor to choose")
        self.name, self.target = name, target
        self._pool, self._seed = pool, pool.seed()
        self.steady = steady_experiment(filter, scenario)
        if not self.steady.knows_the_optimum:
            self.steady = with_limit(pool, self.steady)
        if not self.steady.floor.value > 1e-20 * scenario.desired_power:
            raise ValueError(_NEEDS_NOISE)
        # A time constant is about weights / (4 · misadjustment) steps, so a run spans 32 of them,
        # and at least 16 updates of a block filter.
        self._steps = 256 + round(8 * self.steady.filter.weight_count / min(target, 1))
        self._steps += 16 * (filter.parameters().get("block") or 0)

    @property
    def fastest(self) -> float:
        """A forgetting factor stops at one half, which is a memory of two samples."""
        return 0.5 if self.name == "forgetting" else math.inf

    def first_guess(self) -> float:
        filter = self.steady.filter
        if filter.linear or self.name != "step":
            return speed_for(filter, self.target)
        # Such rules as sign-error LMS have a step in the error's units too.
        return speed_for(filter, min(self.target, 0.1) / 2) * min(self.steady.floor.value**0.5, 1)

    def textbook(self) -> Estimate:
        filter, scenario = self.steady.filter, self.steady.scenario
        try:
            if scenario.drifts:
                best = theory.best_tracking(filter, scenario, first_order=True, independence=True)
                return Estimate(best.filter.parameters()[self.name], 0.0, best.method)
            return theory.step_for_misadjustment(filter, scenario, self.target)
        except theory.NoTheory:
            return Estimate(math.nan, 0.0, "no formula covers this case")

    def measure(self, speed: float) -> Setting:
        experiment = self.steady.at_speed(speed)
        runs = min(round(_SAMPLES / min(self.target, 1) / self._steps), _MOST_RUNS)
        found = steady_state(
            self._pool, experiment, runs, self._steps, self._seed, 10 * self.target
        )
        self._steps = found.steps
        return Setting(speed, found.excess.over(experiment.floor.value))

    def meet_target(self) -> Setting:
        """The setting with the target misadjustment, or else the nearest below it, or else above.

        Near instability, bursts can make the measurements jump over the target.
        """
        tried: list[Setting] = []

        def log_excess(speed: float) -> float:
            tried.append(self.measure(speed))
            log_ratio = self._log_ratio(tried[-1])
            return log_ratio if log_ratio < math.log(1e3) else math.inf  # The runs diverge.

        guess = self.first_guess()
        crossing(log_excess, guess, tolerance=0.003, factor=4, highest=self.fastest, close=0.01)
        allowed = [each for each in tried if self.allows(each)]
        return min(allowed or tried, key=lambda setting: abs(self._log_ratio(setting)))

    def allows(self, setting: Setting) -> bool:
        return setting.misadjustment.value <= (1 + MATCH) * self.target

    def track_best(self) -> Setting:
        """The setting with the least misadjustment, which balances lag against noise."""
        measured: dict[int, Setting] = {}
        guess = self.first_guess()

        def cost(index: int) -> float:
            if index not in measured:
                measured[index] = self.measure(min(guess * _SPACING**index, self.fastest))
            return self._log_ratio(measured[index])

        index = 0
        while cost(index) > _DIVERGED and index > -_MOST_MOVES:
            index -= 4
        while abs(index) < _MOST_MOVES:
            if (best := min(index, index - 1, index + 1, key=cost)) == index:
                break
            index = best
        measured.clear()  # The runs may since have grown longer, and found more lag.
        # The minimum is flat, so noise would move it far. A parabola through five is steadier,
        # unless the fastest of them is already on the steep rise to instability.
        offsets = range(-2, 3) if cost(index + 2) < cost(index) + 0.5 else range(-1, 2)
        curvature, slope, _ = np.polyfit(offsets, [cost(index + k) for k in offsets], 2)
        vertex = np.clip(-slope / (2 * curvature), -1, 1) if curvature > 0 else 0
        refined = self.measure(min(guess * _SPACING ** float(index + vertex), self.fastest))
        # It stands unless it is worse than the grid's best by more than the noise of measuring.
        return refined if self._log_ratio(refined) < cost(index) + 0.05 else measured[index]

    def _log_ratio(self, setting: Setting) -> float:
        return math.log(np.clip(setting.misadjustment.value / self.target, 1e-6, 1e100))


def steady_experiment(filter: Filter, scenario: Scenario) -> Experiment:
    """With no jump, and with a floor above zero: misadjustment is a ratio to it."""
    if not scenario.desired_power:
        raise ValueError("the scenario's desired signal is zero, so there is nothing to design for")
    if scenario.noise_power == math.inf:
        raise ValueError(
            "misadjustment is a ratio to the noise's power, and this noise's is infinite"
        )
    scenario = replace(scenario, jump=None) if scenario.jumps else scenario
    experiment = with_floor(Experiment.at_any_speed(filter, scenario))
    if scenario.noise_power or experiment.floor.value > 1e-12 * scenario.desired_power:
        return experiment
    if scenario.drifts:
        raise ValueError(_NEEDS_NOISE)
    return steady_experiment(filter, replace(scenario, noise=_ADDED_NOISE * scenario.desired_power))
