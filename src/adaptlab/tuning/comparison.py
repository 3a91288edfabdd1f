"""Widrow's fair comparison: tune filters to equal misadjustment, then see which learns first."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from adaptlab import checks, theory
from adaptlab.checks import Seed
from adaptlab.filters import Filter, LMSNewton
from adaptlab.results import Estimate, LearningCurve, Summary
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.curve import simulate
from adaptlab.simulation.experiment import Experiment, on_the_same_signals
from adaptlab.simulation.floor import with_floor
from adaptlab.simulation.readout import label_among
from adaptlab.simulation.speed import at_speed
from adaptlab.simulation.workers import Workers, workers
from adaptlab.tuning.ideal import Ideal, is_from_theory
from adaptlab.tuning.learning import measure_learning
from adaptlab.tuning.recorded import is_recorded
from adaptlab.tuning.safe_step import check_misadjustment
from adaptlab.tuning.tuner import MATCH, Tuner, steady_experiment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The curves are only drawn. A long one has many steps to a pixel, and needs fewer runs.
_CURVE_SAMPLES, _CURVE_RUNS, _LONGEST_CURVE = 2**21, (96, 2048), 2**16
_RUNS_FOR_A_SEARCH = 512  # With fewer, the search for the true mean would be cut short anyway.
_THEORY_SECONDS = 0.25
_STALLS = "Any slower, and it stalls, so it can't reach this misadjustment."
_SINGULAR = 1e13  # A condition number past which rounding spoils the inverse.


@dataclass(frozen=True, eq=False)
class Contender:
    """A tuned filter. If it is not `matched`, no setting gave the misadjustment asked for.

    Like the times, `curve` is what experiments show. `caveat` says so if runs from the filter's own
    start did not meet runs from the optimum, at this speed or a slower one.
    """

    filter: Filter
    matched: bool
    misadjustment: Estimate
    floor: Estimate
    learning_time: Estimate
    settling_time: Estimate
    curve: LearningCurve
    caveat: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Summary):
    """Filters that are tuned to one misadjustment, and how soon each learns.

    Attributes
    ----------
    ranking : tuple of Contender
        By learning time, from the quickest, with unmatched filters last. Each has `filter`,
        `matched`, `misadjustment`, `floor`, `learning_time`, `settling_time` and `curve`.
    settling_ranking : tuple of Contender
        The same by settling time.
    rankings_differ : bool
        Whether some filter clearly learns sooner than another, but settles later.
    newton : Contender or None
        The ideal LMS/Newton filter, unless the input's covariance is singular. A long one comes
        from theory, as the `method` of its times says. To simulate it, list it among the filters.
    least_squares : Estimate
        The settling time of a batch fit, which bounds them all.
    verdict : str

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=0.01)
    >>> print(al.compare([al.LMS(2)], scenario, rng=0).rankings_differ)
    False
    """

    misadjustment: float
    ranking: tuple[Contender, ...]
    newton: Contender | None
    least_squares: Estimate

    @property
    def settling_ranking(self) -> tuple[Contender, ...]:
        return tuple(sorted(self.ranking, key=lambda each: _rank(each, each.settling_time)))

    @property
    def rankings_differ(self) -> bool:
        return bool(self._reversals())

    @property
    def verdict(self) -> str:
        caveats = (f"{each.filter}: {each.caveat}" for each in self.ranking if each.caveat)
        return " ".join([self._order(), *caveats])

    def _order(self) -> str:
        if not (reversals := self._reversals()):
            return "Learning time and settling time give the same order, within their errors."
        learner, settler = reversals[0]
        return (
            f"The two times rank differently: {learner.filter} learns sooner, but "
            f"{settler.filter} settles sooner. Learning time weighs the first decibels of the "
            "fall, and settling time the last."
        )

    def _reversals(self) -> list[tuple[Contender, Contender]]:
        return [
            (a, b)
            for a, b in combinations((each for each in self.ranking if each.matched), 2)
            if _sooner(a.learning_time, b.learning_time)
            and _sooner(b.settling_time, a.settling_time)
        ]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each filter's curve, beside the ideal one."""
        from adaptlab.report.plots import plot_comparison

        return plot_comparison(self, ax)

    def title(self) -> str:
        return f"Learning and settling times at a misadjustment of {100 * self.misadjustment:.3g}%"

    def rows(self) -> dict[str, str]:
        rows = {str(place): self._describe(each) for place, each in enumerate(self.ranking, 1)}
        if self.newton and self.newton not in self.ranking:
            rows["ideal"] = self._describe(self.newton)
        return rows | {"least squares": f"settles in {self.least_squares}", "verdict": self.verdict}

    def _describe(self, each: Contender) -> str:
        if not each.matched:
            reached = each.misadjustment.value
            return f"{each.filter}: not ranked; its misadjustment is {reached:.3g}"
        time, settling = each.learning_time, each.settling_time
        ratio = (
            f" ({time.value / self.newton.learning_time.value:.2f} × ideal)" if self.newton else ""
        )
        settles = f"in {settling.value:,.0f} ± {settling.error:.0f}"
        if settling.bound == "lower":
            settles = f"after more than {settling.value:,.0f}"
        learns = f"learns in {time.value:.4g} ± {time.error:.2g} steps{ratio}"
        if not each.curve.runs:
            learns, settles = f"learns in {time.value:.4g} steps", f"in {settling.value:,.0f}"
            settles += f" ({time.method})"
        return f"{each.filter}: {learns}, settles {settles}"


def compare(
    filters: Iterable[Filter],
    scenario: Scenario,
    misadjustment: float = 0.1,
    *,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Comparison:
    """Tune each filter to the misadjustment by simulation, and see which learns first.

    On a recorded pair each filter is tuned as by `design`, and they are ranked by how much they
    remove from it. Their lengths may then differ.

    Parameters
    ----------
    filters : iterable of Filter
        All of one length. Their own steps or forgetting factors are ignored.
    scenario : Scenario
        If its plant jumps, the plant after the last jump is used.
    misadjustment : float
        The steady excess error, over the least error that each filter can reach.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    Comparison

    References
    ----------
    B. Widrow, "On the speed of convergence of adaptive algorithms".

    Examples
    --------
    >>> scenario = al.Scenario(al.AR([0.9]), plant=[1, -0.8], noise=0.01)
    >>> found = al.compare([al.LMS(2), al.RLS(2)], scenario, rng=0)
    >>> [type(each.filter).__name__ for each in found.ranking]
    ['RLS', 'LMS']
    """
    filters, target = list(filters), check_misadjustment(misadjustment)
    checks.count("the number of filters", len(filters), most=64)
    for filter in filters:
        check_pair(filter, scenario)
    if is_recorded(scenario):
        from adaptlab.tuning.recorded_comparison import RecordedComparison  # A subclass.

        return RecordedComparison.of(filters, scenario, target)
    taps = filters[0].taps
    if any(filter.taps != taps for filter in filters):
        raise ValueError("misadjustments compare only between filters with the same number of taps")
    if scenario.drifts:
        raise ValueError(
            "with a drifting plant two steps give each misadjustment: "
            "compare the filters' best tracking with design()"
        )
    scenario = steady_experiment(filters[0], scenario).scenario
    newton, distinct, ideal = LMSNewton(taps), list(dict.fromkeys(filters)), None
    powers = np.linalg.eigvalsh(scenario.covariance(taps))
    if newton not in distinct and powers[-1] < _SINGULAR * powers[0]:
        if is_from_theory(scenario, taps):
            ideal = Ideal(scenario, taps, target)
        else:
            distinct.append(newton)

    with workers("Comparing filters", executor, rng) as pool:
        tuners = [Tuner(pool, filter, scenario, target) for filter in distinct]
        trials, stages = [], 2 * len(tuners) + 1
        for k, tuner in enumerate(tuners):
            pool.bar.begin(2 * k, of=stages)
            setting = tuner.tune()
            pool.bar.begin(2 * k + 1, of=stages)
            experiment = tuner.steady.at_speed(setting.speed)
            trials.append((setting, measure_learning(pool, experiment, setting.eventual)))
        pool.bar.begin(stages - 1, of=stages)
        slowest = np.nanmax([0, *(learning.settling.value for _, learning in trials)])
        steps = int(np.clip(1.5 * slowest, 200, _LONGEST_CURVE))
        tuned = [at_speed(f, trial[0].speed) for f, trial in zip(distinct, trials, strict=True)]
        curves = _curves(pool, tuned, scenario, steps)

    contenders = {
        distinct[k]: Contender(
            filter=tuned[k],
            matched=abs(setting.eventual.value / target - 1) < MATCH and not setting.diverges,
            misadjustment=setting.misadjustment,
            floor=tuners[k].steady.floor,
            learning_time=learning.time,
            settling_time=learning.settling,
            curve=curves[k],
            caveat=setting.caveat
            or _STALLS * (tuners[k].stalled and not tuners[k].allows(setting)),
        )
        for k, (setting, learning) in enumerate(trials)
    }
    if ideal:
        times = ideal.learning.time, ideal.learning.settling
        contenders[newton] = Contender(
            ideal.filter, True, ideal.misadjustment, ideal.floor, *times, ideal.curve(steps)
        )
    ranking = sorted((contenders[f] for f in filters), key=lambda c: _rank(c, c.learning_time))
    # A fit to N Gaussian regressors has misadjustment taps / (N − taps − 1), less the 1 if complex.
    # It has settled when that is twice the target.
    samples = taps / (2 * target) + taps + (not scenario.is_complex)
    batch = Estimate(samples, 0.0, "a batch fit, if the regressors were independent Gaussians")
    return Comparison(target, tuple(ranking), contenders.get(newton), batch)


def _curves(
    pool: Workers, filters: list[Filter], scenario: Scenario, steps: int
) -> list[LearningCurve]:
    runs, seed = int(np.clip(_CURVE_SAMPLES // steps, *_CURVE_RUNS)), pool.seed()
    experiments = [with_floor(Experiment.of(filter, scenario, steps)) for filter in filters]
    curves = []
    for filter, experiment in zip(filters, on_the_same_signals(experiments), strict=True):
        known = theory.exact_curve(filter, scenario, steps, within=_THEORY_SECONDS)
        sampled = experiment.but(searches=bool(known) or runs >= _RUNS_FOR_A_SEARCH)
        curve = simulate(pool, sampled, steps, runs, "observed", known, seed)
        curves.append(replace(curve, label=label_among(filter, filters)))
    return curves


def _rank(contender: Contender, time: Estimate) -> tuple[bool, float]:
    return not contender.matched, math.inf if math.isnan(time.value) else time.value


def _sooner(time: Estimate, other: Estimate) -> bool:
    """By more than chance, and than the 2% by which two tunings may differ."""
    margin = 2 * math.hypot(time.error, other.error) + 0.02 * other.value
    return time.bound is None and time.value < other.value - margin
