"""The search along the one parameter of a filter that trades speed against noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from adaptlab import theory
from adaptlab.filters import Filter
from adaptlab.filters.rule import describe
from adaptlab.results import Estimate
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.floor import with_extrapolated_floor, with_floor
from adaptlab.simulation.mean_update import unstable_mode
from adaptlab.simulation.search import crossing
from adaptlab.simulation.speed import greatest_speed, rounded, speed_for
from adaptlab.simulation.steady import ROUNDING, Steady, steady_from_optimum, steady_state
from adaptlab.simulation.workers import Workers

Reason = Literal["misadjustment", "risk", "tracking", "stalling", "recording"]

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
    misadjustment: Estimate  # What a user gets.
    from_optimum: Estimate | None = None  # If runs from the filter's own start did not meet it.
    stalls: bool = False  # Or else they diverge, or are those of a linear filter, and only slow.

    @property
    def diverges(self) -> bool:
        return self.misadjustment.value == math.inf

    @property
    def eventual(self) -> Estimate:
        return self.misadjustment if self.stalls else self.from_optimum or self.misadjustment

    @property
    def caveat(self) -> str:
        if not self.from_optimum:
            return ""
        course = (
            "stall or creep, and are left at"
            if self.stalls
            else "are so slow that they are still at"
        )
        course += f" a misadjustment of {self.misadjustment}"
        if self.diverges:
            course = "diverge"
        return (
            f"Runs from the filter's own start {course}, while runs from the optimum keep a "
            f"misadjustment of {self.from_optimum.value:.3g}."
        )


Measure = Callable[[float], Setting]


class Tuner:
    """Measures a filter's misadjustment at any speed, always on the same random numbers."""

    def __init__(self, pool: Workers, filter: Filter, scenario: Scenario, target: float) -> None:
        check_pair(filter, scenario)
        self.name, self.target = tuned_parameter(filter), target
        self._pool, self._seed = pool, pool.seed()
        self.tracks = scenario.drifts  # Whether the least misadjustment is sought, not the target.
        self.stalled = False  # Whether stalling kept it from the speed that it would have chosen.
        self._lowest = 0.0  # Of the misadjustments from the optimum.
        self._known: dict[
            tuple[float, int], Steady
        ] = {}  # From the optimum, by speed and first length.
        if unstable_mode(pool, Experiment.at_any_speed(filter, scenario)) is not None:
            raise ValueError(
                f"no step is stable for {type(filter).__name__} on this input: its mean update "
                "makes part of the weight error grow. A leak, or another filter, may cure that"
            )
        self.steady = steady_experiment(filter, scenario)
        if not self.steady.knows_the_optimum:
            self.steady = with_extrapolated_floor(pool, self.steady)
        if not self.steady.floor.value > ROUNDING * self.steady.scenario.desired_power:
            raise ValueError(_NEEDS_NOISE)
        self.fastest = greatest_speed(self.steady.filter)
        # A time constant is about weights / (4 · misadjustment) steps, so a run spans 32 of them,
        # and at least 16 updates of a block filter.
        self._steps = 256 + round(8 * describe(self.steady.filter).weight_count / min(target, 1))
        self._steps += 16 * (filter.parameters().get("block") or 0)

    def first_guess(self) -> float:
        filter = self.steady.filter
        if (
            self.steady.traits.symmetries.scaling
            or describe(filter).ideal.linear
            or self.name != "step"
        ):
            return min(speed_for(filter, self.target), self.fastest)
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
        """From the filter's own start as well as from the optimum."""
        speed = min(rounded(speed), self.fastest)
        experiment, floor = self.steady.at_speed(speed), self.steady.floor.value
        known = self._known.get((speed, self._steps))
        found = steady_state(self._pool, experiment, self._runs, self._steps, self._seed, known)
        self._steps = found.steps
        if not found.from_optimum:
            return Setting(speed, found.excess.over(floor))
        stalls = found.excess.value < math.inf and not experiment.traits.symmetries.scaling
        return Setting(speed, found.excess.over(floor), found.from_optimum.over(floor), stalls)

    def measure_from_optimum(self, speed: float) -> Setting:
        """From the optimum alone, which is quicker, and for most filters the same."""
        speed = min(rounded(speed), self.fastest)
        experiment, enough = self.steady.at_speed(speed), 10 * self.target
        found = steady_from_optimum(
            self._pool, experiment, self._runs, self._steps, self._seed, enough
        )
        if found.settled:
            self._known[speed, self._steps] = found
        self._steps = found.steps
        misadjustment = found.excess.over(experiment.floor.value)
        self._lowest = min(self._lowest, misadjustment.value)
        return Setting(speed, misadjustment)

    @property
    def _runs(self) -> int:
        return min(round(_SAMPLES / min(self.target, 1) / self._steps), _MOST_RUNS)

    def tune(self, *, may_track: bool = False) -> Setting:
        """The setting with the target misadjustment, or the least if the plant drifts.

        On a recording the filter may beat the Wiener filter by more than the target, as when the
        path moves. With `may_track` that counts as drift: a target above the floor is no aim then.
        """
        search = self._least if self.tracks else self._meet_target
        rough = search(self.measure_from_optimum, self.first_guess())
        if may_track and not self.tracks and self._lowest < -self.target:
            self.tracks, search = True, self._least
            rough = search(self.measure_from_optimum, self.first_guess())
        setting = self.measure(rough.speed)
        if not setting.stalls and abs(self._log_ratio(setting) - self._log_ratio(rough)) < MATCH:
            return setting
        if setting.stalls and not (self.allows(setting) or self.tracks):
            # Slower adaptation stalls sooner, so the target is met in a range of speeds, or none.
            self.stalled = True
            setting = self._least(self.measure, self._past_stalling(setting), until_allowed=True)
            if not self.allows(setting):
                return setting
        return search(self.measure, setting.speed)

    def _past_stalling(self, setting: Setting) -> float:
        """Roughly the best speed. Where no weight moves at all, no small change shows the way."""
        tried = [setting]
        while setting.stalls and setting.speed < self.fastest and len(tried) < _MOST_MOVES / 4:
            tried.append(setting := self.measure(min(4 * setting.speed, self.fastest)))
        return min(reversed(tried), key=self._log_ratio).speed

    def _meet_target(self, measure: Measure, guess: float) -> Setting:
        """The setting with the target misadjustment, or else the nearest below it, or else above.

        Near instability, bursts can make the measurements jump over the target.
        """
        tried: list[Setting] = []

        def log_excess(speed: float) -> float:
            tried.append(measure(speed))
            log_ratio = self._log_ratio(tried[-1])
            return log_ratio if log_ratio < math.log(1e3) else math.inf  # The runs diverge.

        crossing(log_excess, guess, tolerance=0.003, factor=4, highest=self.fastest, close=0.01)
        allowed = [each for each in tried if self.allows(each)]
        return min(allowed or tried, key=lambda setting: abs(self._log_ratio(setting)))

    def allows(self, setting: Setting) -> bool:
        return setting.eventual.value <= (1 + MATCH) * self.target

    def _least(self, measure: Measure, guess: float, until_allowed: bool = False) -> Setting:
        """The setting with the least misadjustment, which balances lag or stalling with noise."""
        measured: dict[int, Setting] = {}

        def cost(index: int) -> float:
            if index not in measured:
                measured[index] = measure(min(guess * _SPACING**index, self.fastest))
            return self._log_ratio(measured[index])

        index = 0
        while cost(index) > _DIVERGED and index > -_MOST_MOVES:
            index -= 4
        while abs(index) < _MOST_MOVES:
            if until_allowed and cost(index) < 0:
                return measured[index]
            if (best := min(index, index - 1, index + 1, key=cost)) == index:
                break
            index = best
        measured.clear()  # The runs may since have grown longer, and found more lag.
        # The minimum is flat, so noise would move it far. A parabola through five is steadier,
        # unless the fastest of them is already on the steep rise to instability.
        offsets = range(-2, 3) if cost(index + 2) < cost(index) + 0.5 else range(-1, 2)
        curvature, slope, _ = np.polyfit(offsets, [cost(index + k) for k in offsets], 2)
        vertex = np.clip(-slope / (2 * curvature), -1, 1) if curvature > 0 else 0
        refined = measure(min(guess * _SPACING ** float(index + vertex), self.fastest))
        # It stands unless it is worse than the grid's best by more than the noise of measuring.
        return refined if self._log_ratio(refined) < cost(index) + 0.05 else measured[index]

    def _log_ratio(self, setting: Setting) -> float:
        below_floor = self.tracks and self._lowest < 0  # Then the whole error is what to compare.
        return math.log(np.clip((setting.eventual.value + below_floor) / self.target, 1e-6, 1e100))


def tuned_parameter(filter: Filter) -> str:
    if filter.blind:
        raise ValueError(
            f"{type(filter).__name__} is blind: its error is taken from its own decisions, "
            "so it has no misadjustment to design for"
        )
    if not filter.speed_parameter:
        raise ValueError(f"{type(filter).__name__} has no step or forgetting factor to choose")
    return filter.speed_parameter


def steady_experiment(filter: Filter, scenario: Scenario) -> Experiment:
    """After any jumps, as in theory, and with a floor above zero for misadjustment to divide by."""
    scenario = scenario.after_jump()
    if not scenario.desired_power:
        raise ValueError("the scenario's desired signal is zero, so there is nothing to design for")
    if scenario.noise_power == math.inf:
        raise ValueError(
            "misadjustment is a ratio to the noise's power, and this noise's is infinite"
        )
    experiment = with_floor(Experiment.at_any_speed(filter, scenario))
    noisy = not scenario.noise_power <= ROUNDING * scenario.desired_power
    if noisy or experiment.floor.value > 1e-12 * scenario.desired_power:
        return experiment
    if scenario.drifts:
        raise ValueError(_NEEDS_NOISE)
    return steady_experiment(filter, replace(scenario, noise=_ADDED_NOISE * scenario.desired_power))
