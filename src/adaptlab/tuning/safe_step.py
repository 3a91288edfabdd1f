"""Chooses the largest step that meets both a misadjustment and a risk of bursts."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from adaptlab import checks
from adaptlab.checks import Seed
from adaptlab.filters import Filter
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Fitted, Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.risk import sample_risk
from adaptlab.simulation.search import crossing, side
from adaptlab.simulation.speed import at_speed, rounded
from adaptlab.simulation.workers import workers
from adaptlab.tuning import recorded
from adaptlab.tuning.fresh_starts import fresh_starts
from adaptlab.tuning.learning import measure_learning
from adaptlab.tuning.tuner import MATCH, Reason, Setting, Tuner

LEAST_RISK = 1e-9  # Rarer bursts than this, no experiment meets.
_BURSTS = 6  # Plain runs are enough to expect this many at the risk allowed,
_FEWEST_RUNS, _MOST_RUNS = 1024, 2**16  # within bounds. Rarer bursts are left to the tilted runs.
_TILTED_RUNS = 2048


@dataclass(frozen=True, repr=False)
class Design(Summary):
    """A tuned filter, and what simulation measured of it.

    Attributes
    ----------
    filter : Filter
    parameter : str
        What was chosen, such as "step" or "forgetting".
    bound_by : {"misadjustment", "risk", "tracking", "stalling", "recording"}
        What keeps it from being faster.
    misadjustment, floor : Estimate
        The steady excess error over the floor, which is the least error that this filter can reach.
        If runs from the filter's own start stall, or are very slow, it is what they reach.
    risk : Estimate
        The probability of a burst within the horizon.
    learning_time, settling_time : Estimate
        The area under the transient over its height, and the steps until the excess error is
        within 3 dB of its steady level.
    textbook : Estimate
        The usual formula's value for the parameter.
    verdict : str

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=0.01)
    >>> found = al.design(al.NLMS(8), scenario, risk=0.01, horizon=200, rng=0)
    >>> print(found.parameter, found.bound_by)
    step misadjustment
    """

    filter: Filter
    parameter: str
    bound_by: Reason
    misadjustment: Estimate
    floor: Estimate
    risk: Estimate
    learning_time: Estimate
    settling_time: Estimate
    textbook: Estimate
    verdict: str

    def title(self) -> str:
        return f"Design: {self.filter}"

    def rows(self) -> dict[str, str]:
        return {
            self.parameter: f"{self.filter.parameters()[self.parameter]:.6g}",
            "textbook": self.textbook.method
            if np.isnan(self.textbook.value)
            else str(self.textbook),
            "bound by": self.bound_by,
            "misadjustment": str(self.misadjustment),
            "floor": str(self.floor),
            "burst risk": str(self.risk),
            "learning time": str(self.learning_time),
            "settling time": str(self.settling_time),
            "verdict": self.verdict,
        }


def design(
    filter: Filter,
    scenario: Scenario,
    misadjustment: float = 0.1,
    risk: float = 1e-3,
    horizon: int = 10_000,
    *,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Design:
    """The fastest step, or forgetting factor, that simulation finds to meet both demands.

    If the plant drifts, it is the one that tracks the plant best, unless the risk forbids that.
    On a recorded pair the filter is run, and not simulated. It is judged on the second half, and
    must not burst even at twice its speed, whatever the `risk`.

    Parameters
    ----------
    filter : Filter
        Its own step or forgetting factor is ignored, and may be left out.
    scenario : Scenario
        If its plant jumps, the misadjustment is that after the last jump. The risk covers them all.
    misadjustment : float
        The steady excess error allowed, over the least error that this filter can reach.
    risk, horizon
        The probability allowed that a run bursts within that many steps. See `burst_risk`.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    Design

    Examples
    --------
    >>> scenario = al.Scenario(al.Independent(np.eye(8)), plant=[1.0], noise=0.01)
    >>> found = al.design(al.LMS(8), scenario, 0.1, risk=0.01, horizon=200, rng=0)
    >>> print(round(found.filter.step, 3))
    0.022
    """
    target = check_misadjustment(misadjustment)
    risk = checks.number("risk", risk, least=LEAST_RISK, below=1)
    horizon = checks.count("horizon", horizon, most=checks.MAX_STEPS)
    if recorded.is_recorded(scenario):
        return _on_recording(filter, scenario, target, horizon)
    with workers(f"Designing {type(filter).__name__}", executor, rng) as pool:
        tuner = Tuner(pool, filter, scenario, target)
        pool.bar.begin(0, of=3)
        setting = tuner.tune(may_track=True)
        if not (tuner.allows(setting) or tuner.tracks or tuner.stalled):
            raise ValueError(
                f"no {tuner.name} gives {type(filter).__name__} a misadjustment of {target:.3g} "
                f"here: the least found was {setting.misadjustment.value:.3g}"
            )
        as_given = Experiment.at_any_speed(filter, scenario)

        def risk_at(speed: float, effort: int) -> Estimate:
            runs = effort * int(np.clip(_BURSTS / risk, _FEWEST_RUNS, _MOST_RUNS))
            tuned = as_given.at_speed(speed)
            return sample_risk(pool, tuned, horizon, runs, tilted_runs=effort * _TILTED_RUNS)

        pool.bar.begin(1, of=3)
        speed, found = _safe_speed(risk_at, setting.speed, risk)
        bound_by: Reason = "misadjustment"
        if speed < setting.speed:
            setting, bound_by = tuner.measure(speed), "risk"
        elif tuner.tracks:
            bound_by = "tracking"
        elif not tuner.allows(setting):
            bound_by = "stalling"
        if setting.diverges and found.value:  # The risk counts those runs, and allows for them.
            setting = Setting(speed, setting.eventual)
        pool.bar.begin(2, of=3)
        learning = measure_learning(pool, tuner.steady.at_speed(speed), setting.eventual)

    measured = setting.eventual.value
    verdict = {
        "misadjustment": "The misadjustment sets the speed, and bursts are rare enough.",
        "risk": f"Any faster, and more than {risk:.2g} of runs would burst in {horizon:,} steps.",
        "tracking": f"This {tuner.name} tracks the plant best.",
        "stalling": f"This {tuner.name} leaves the least error that the filter was found to reach.",
    }[bound_by]
    if not tuner.allows(setting):
        cause = "The drift" if tuner.tracks else "Stalling" if tuner.stalled else "The risk"
        verdict += f" {cause} rules out the misadjustment of {target:.3g} that was asked for."
    elif bound_by == "misadjustment" and measured < (1 - MATCH) * target:
        verdict += f" No {tuner.name} was found that uses all of the misadjustment allowed."
    if measured < 0:
        verdict += (
            " It beats the best fixed filter, so the path moves, or the filter also removes some "
            "of what the reference does not explain."
        )
    if found.value + found.error > 2 * risk:
        verdict += (
            f" Simulation could bound the risk only to about {found.value + found.error:.1g}."
        )
    return Design(
        filter=at_speed(filter, speed),
        parameter=tuner.name,
        bound_by=bound_by,
        misadjustment=setting.misadjustment,
        floor=tuner.steady.floor,
        risk=found,
        learning_time=learning.time,
        settling_time=learning.settling,
        textbook=tuner.textbook(),
        verdict=f"{verdict} {setting.caveat}".strip(),
    )


def _on_recording(filter: Filter, recording: Fitted, target: float, horizon: int) -> Design:
    check_pair(filter, recording)
    found = recorded.tune(filter, recording, target)
    learning, samples = fresh_starts(found)[0], len(found.squares)
    no_burst = f"no burst in the {samples:,} recorded samples, even at twice the speed"
    return Design(
        filter=found.filter,
        parameter=str(filter.speed_parameter),
        bound_by=found.bound_by,
        misadjustment=found.misadjustment,
        floor=found.floor,
        risk=Estimate(0.0, min(horizon / samples, 1.0), no_burst),
        learning_time=learning.time,
        settling_time=learning.settling,
        textbook=Estimate(math.nan, 0.0, "no formula covers a recorded pair"),
        verdict=found.verdict,
    )


def check_misadjustment(misadjustment: float) -> float:
    return checks.number("misadjustment", misadjustment, least=1e-3, most=100)


def _safe_speed(
    risk_at: Callable[[float, int], Estimate], fastest: float, allowed: float
) -> tuple[float, Estimate]:
    """Home in with small samples, then step back until a large one confirms the risk."""
    few, many = 1, 5
    speed, found = fastest, risk_at(fastest, few)
    # At the risk allowed, five bursts were due, and none would come less than once in 100 times.
    if found.value == 0 and found.error < allowed / 5:
        return speed, found
    if found.value > allowed:
        speed = crossing(
            lambda speed: side(risk_at(speed, few).value > allowed),
            fastest / 1.5,
            tolerance=0.04,
            factor=1.5,
            lowest=1e-3 * fastest,
            highest=fastest,
        ).low
        if not speed:
            raise ValueError(
                f"no step brings the risk of a burst down to {allowed:.2g}: "
                "in this scenario, bursts do not come from the step"
            )
    while (found := risk_at(speed := min(rounded(speed), fastest), many)).value > allowed:
        # The risk rises as a high power of the step, so a small step back cuts it by much.
        speed /= 1.03 * min(found.value / allowed, 100) ** 0.06
    return speed, found
