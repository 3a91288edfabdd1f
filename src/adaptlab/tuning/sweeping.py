"""The steady-state error against a parameter of the filter or the scenario, beside theory."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from adaptlab import checks, theory
from adaptlab.checks import Array, Seed
from adaptlab.filters import Filter
from adaptlab.results import Estimate, Summary
from adaptlab.results.estimate import Bound
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation import blind
from adaptlab.simulation.excess import DIVERGED
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.floor import with_extrapolated_floor, with_floor
from adaptlab.simulation.mean_update import unstable_mode
from adaptlab.simulation.speed import safe_step
from adaptlab.simulation.steady import Steady, steady_state
from adaptlab.simulation.workers import workers
from adaptlab.tuning.varying import VARIED, varied

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SweepMetric = Literal["mse", "emse", "misadjustment"]


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Summary):
    """The steady state that experiments show, at each value of one parameter.

    Attributes
    ----------
    parameter : str
    values : ndarray
    mse, emse, misadjustment : ndarray
        The steady error, its excess over `floor`, and that over `floor`. Infinite if runs diverge.
    error : ndarray
        The standard error of `mse` and `emse`.
    floor : ndarray
        The least mean-square error that the filter can reach.
    settled : ndarray of bool
        False where the error was still moving when the runs had to end, or where runs from the
        filter's own start did not meet runs from the optimum. The error is then the former's.
    emse_from_optimum : ndarray
        The excess error of runs that start at the optimum. It is `emse` wherever the two meet.
    theory_mse, theory_emse, theory_misadjustment : ndarray
        The same by the formula that `theory_method` names. NaN where there is none.
    theory_bounds : tuple of {None, "lower", "upper"}
        Set at the values for which that formula gives only a bound.

    Examples
    --------
    >>> scenario = al.Scenario(al.Independent(np.eye(8)), plant=[1.0], noise=0.01)
    >>> found = al.sweep(al.LMS(8), scenario, step=[0.02], rng=0)
    >>> print(found.misadjustment.round(2), found.theory_misadjustment.round(2))
    [0.09] [0.09]
    """

    label: str
    parameter: str
    values: Array
    emse: Array
    error: Array
    floor: Array
    settled: Array
    theory_emse: Array
    theory_method: str
    _from_optimum: Array | None = None
    _methods: tuple[str, ...] = ()
    _of_scenario: bool = False
    theory_bounds: tuple[Bound, ...] = ()

    @property
    def emse_from_optimum(self) -> Array:
        return self.emse if self._from_optimum is None else self._from_optimum

    @property
    def mse(self) -> Array:
        return np.asarray(self.floor + self.emse)

    @property
    def misadjustment(self) -> Array:
        return self._over_floor(self.emse)

    @property
    def theory_mse(self) -> Array:
        return np.asarray(self.floor + self.theory_emse)

    @property
    def theory_misadjustment(self) -> Array:
        return self._over_floor(self.theory_emse)

    def _over_floor(self, excess: Array) -> Array:
        return np.asarray(excess / np.where(self.floor > 0, self.floor, np.nan))

    def plot(self, ax: "Axes | None" = None, *, metric: SweepMetric = "emse") -> "Axes":
        """Draw the simulated points with their 95% bars, and the theory."""
        from adaptlab.report.plots import plot_sweep

        return plot_sweep(self, ax, metric=metric)

    def title(self) -> str:
        whose = "the scenario's" if self._of_scenario else "its"
        return f"Steady state of {self.label} against {whose} {self.parameter}"

    def rows(self) -> dict[str, str]:
        rows = {f"{value:.7g}": self._describe(k) for k, value in enumerate(self.values)}
        return rows | {"theory": self.theory_method}

    def _describe(self, k: int) -> str:
        text = "runs diverge"
        if self.emse[k] < math.inf:
            text = f"mse {self.mse[k]:.4g}, excess {self.emse[k]:.4g} ± {self.error[k]:.2g}"
        if (optimal := self.emse_from_optimum[k]) != self.emse[k]:
            text += f" ({self._methods[k]}), not steady" * bool(self.emse[k] < math.inf)
            text += f"; runs from the optimum keep {optimal:.4g}"
        elif optimal < math.inf and not self.settled[k]:
            text += ", not yet steady"
        if self.theory_emse[k] == math.inf:
            return f"{text}; unstable in theory"
        if math.isnan(self.theory_emse[k]):
            return text
        side = {None: "", "lower": "at least ", "upper": "at most "}
        bound = self.theory_bounds[k] if self.theory_bounds else None
        return f"{text}; theory {side[bound]}{self.theory_emse[k]:.4g}"


def sweep(
    filter: Filter,
    scenario: Scenario,
    *,
    runs: int = 1024,
    rng: Seed = None,
    executor: Executor | None = None,
    **parameter: Iterable[float],
) -> Sweep:
    """Simulate a filter's steady-state error at each value of a parameter, or of noise or drift.

    Each point is what experiments show: the median of 16 averages, from runs that start at the
    optimum and are made longer until their error has stopped moving. Runs from the filter's own
    start must reach the same level. If they don't, the point is theirs, and is not `settled`.

    Parameters
    ----------
    filter : Filter
    scenario : Scenario
        If its plant jumps, the plant after the jump is used. A blind filter is judged on the symbol
        that its output is nearest, whatever the delay and the phase.
    **parameter : sequence of float
        One of the filter's parameters, and its values: ``step=[0.01, 0.02]``. Or the scenario's
        `noise` power or `drift`, each of which keeps its shape. Where the filter has a parameter
        of that name, write `scenario_noise` or `scenario_drift`.
    runs : int
        Runs for each value. A small step gets fewer and longer ones, but at least 256.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=np.ones(16) / 4, noise=0.01)
    >>> found = al.sweep(al.LMS(16), scenario, step=[0.005, 0.01], rng=0)
    >>> print(found.misadjustment.round(2))
    [0.04 0.09]
    """
    check_pair(filter, scenario)
    kind, names = type(filter).__name__, list(filter.parameters())
    if len(parameter) != 1:
        raise ValueError("sweep takes one parameter and its values, as in step=[0.01, 0.02]")
    ((name, given),) = parameter.items()
    if of_scenario := name not in names:
        name = name.removeprefix("scenario_")
        if name not in VARIED:
            raise ValueError(
                f"{kind} has no {name}; it has {', '.join(names)}, "
                f"and the scenario has {' and '.join(VARIED)}"
            )
    if not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list of values, not {given!r}")
    values = list(given)
    checks.count(f"the number of values of {name}", len(values), most=1000)
    runs = checks.count("runs", runs, most=checks.MAX_RUNS)
    scenario = scenario.after_jump()
    cases = [
        (filter, varied(scenario, name, v))
        if of_scenario
        else (filter.replace(**{name: v}), scenario)
        for v in values
    ]
    keeps_floor = name == ("drift" if of_scenario else filter.speed_parameter)

    points: list[Steady] = []
    floors: list[float] = []
    experiment: Experiment | None = None
    with workers(f"Sweeping the {name} of {kind}", executor, rng) as pool:
        seed = pool.seed()
        for case in cases:
            last, experiment = experiment, _experiment(*case)
            # The floor does not depend on the speed or the drift, and may be costly to find.
            if last and keeps_floor:
                experiment = experiment.but(
                    floors=last.floors, extrapolated_floor=last.extrapolated_floor
                )
            elif experiment.knows_the_optimum:
                experiment = with_floor(experiment)
            else:
                experiment = with_extrapolated_floor(pool, experiment)
            count, steps = _first_size(experiment, runs)
            if not (points and (keeps_floor or of_scenario)):
                unstable = unstable_mode(pool, experiment) is not None
            diverged = Steady(DIVERGED, steps, settled=False)
            points.append(
                diverged if unstable else steady_state(pool, experiment, count, steps, seed)
            )
            floors.append(experiment.floor.value)

    formulas = [_in_theory(*case) for case in cases]
    plainest = min(formulas, key=lambda each: (math.isnan(each.value), bool(each.bound)))
    label = kind if name == "taps" else f"{kind} with {filter.taps} taps"
    return Sweep(
        label=str(filter) if of_scenario else label,
        parameter=name,
        values=np.array(values),
        emse=np.array([point.excess.value for point in points]),
        error=np.array([point.excess.error for point in points]),
        floor=np.array(floors),
        settled=np.array([point.settled for point in points]),
        theory_emse=np.array([each.value for each in formulas]),
        theory_method=plainest.method,
        _from_optimum=np.array([(point.from_optimum or point.excess).value for point in points]),
        _methods=tuple(point.excess.method for point in points),
        _of_scenario=of_scenario,
        theory_bounds=tuple(each.bound for each in formulas),
    )


def _experiment(filter: Filter, scenario: Scenario) -> Experiment:
    experiment = Experiment.of(filter, scenario)
    if not filter.blind:
        return experiment
    if recovery := blind.recovery(experiment):
        return Experiment.of(filter, recovery)
    raise ValueError(
        f"{type(filter).__name__} is blind, so it has an excess error only as a linear equaliser "
        "of symbols, with no drift: use Scenario.equalization, or learning_curve"
    )


def _first_size(experiment: Experiment, runs: int) -> tuple[int, int]:
    """Runs and steps. At a small step, weak modes rise too slowly for short runs to see it."""
    filter, steps = experiment.filter, 256 + 32 * experiment.filter.taps
    step = filter.parameters().get("step")
    if not (step and experiment.traits.symmetries.scaling):
        return runs, steps
    time_constant = filter.size * safe_step(filter) / (2 * step)
    longer = float(np.clip(16 * time_constant / steps, 1, 16))
    return round(runs / longer), round(steps * longer)


def _in_theory(filter: Filter, scenario: Scenario) -> Estimate:
    """Independence theory, which follows experiments where a delay line's true mean does not."""
    try:
        found = theory.tracking(filter, scenario, independence=True)
    except theory.NoTheory as refusal:
        return Estimate(math.nan, 0.0, refusal.reason)
    return Estimate(found.excess_mse, 0.0, found.method, found.exact, found.bound)
