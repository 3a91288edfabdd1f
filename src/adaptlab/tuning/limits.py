"""The four steps at which a filter stops being stable in one sense or another."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from adaptlab import theory
from adaptlab.checks import Seed
from adaptlab.filters import Filter
from adaptlab.filters.rule import describe
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.pairing import check_pair
from adaptlab.simulation.edge import FEW, find_edge
from adaptlab.simulation.mean_update import applied, unstable_mode
from adaptlab.simulation.rates import Dynamics
from adaptlab.simulation.speed import safe_step
from adaptlab.simulation.stability import noting_a_recording
from adaptlab.simulation.workers import Workers, workers

# Each limit is where this moment of |weight error|² begins to grow. Each bounds the next.
_MOMENTS = {"almost_sure": 0, "mean_square": 1, "averaging": 2}


@dataclass(frozen=True, repr=False)
class StepLimits(Summary):
    """The largest steps at which the weights converge, in four senses.

    Attributes
    ----------
    averaging : Estimate
        Above it, an average of runs has infinite variance.
    mean_square : Estimate
        Above it, the true mean-square error diverges.
    almost_sure : Estimate
        Above it, the runs themselves diverge.
    mean : Estimate
        The textbook's bound on the mean weights, which says little of the others.

    Examples
    --------
    >>> limits = al.step_limits(al.LMS(10), al.Scenario(al.Independent(np.eye(10)), [1.0]))
    >>> print(limits.averaging.value < limits.mean_square.value < limits.almost_sure.value)
    True
    """

    label: str
    mean: Estimate
    averaging: Estimate
    mean_square: Estimate
    almost_sure: Estimate

    def title(self) -> str:
        return f"Step limits of {self.label}"

    def rows(self) -> dict[str, str]:
        names = "averaging", "mean_square", "almost_sure", "mean"
        return {name.replace("_", " "): str(getattr(self, name)) for name in names}


def step_limits(
    filter: Filter,
    scenario: Scenario,
    *,
    exact: bool = True,
    rng: Seed = None,
    executor: Executor | None = None,
) -> StepLimits:
    """The steps at which a linear filter stops converging, in four senses.

    Parameters
    ----------
    filter : Filter
        Its own step is ignored, and may be left out.
    scenario : Scenario
        Only its input matters: the plant and the noise play no part.
    exact : bool
        Whether to use a closed form where one exists. The rest is sampled.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    StepLimits

    Examples
    --------
    >>> limits = al.step_limits(al.LMS(10), al.Scenario(al.Independent(np.eye(10)), [1.0]))
    >>> print(round(limits.mean_square.value, 4), round(limits.almost_sure.value, 4))
    0.1667 0.1799
    """
    check_pair(filter, scenario)
    label = f"{type(filter).__name__} with {filter.taps} taps"
    if filter.speed_parameter != "step":
        raise ValueError(f"{type(filter).__name__} has no step, so it has no step limits")
    dynamics = Dynamics.of(filter, scenario)
    known = theory.known_limits(filter, scenario) if exact else {}
    with workers(f"Sampling the limits of {label}", executor, rng) as pool:
        if unstable_mode(pool, dynamics.experiment) is not None:
            none = Estimate(0.0, 0.0, "no step is stable: the mean update makes an error grow")
            return StepLimits(label, none, none, none, none)
        ceiling = None
        for name, moment in _MOMENTS.items():
            pool.bar.begin(moment, of=len(_MOMENTS))
            if name not in known:
                known[name] = noting_a_recording(_limit(pool, dynamics, moment, ceiling), dynamics)
            ceiling = known[name]
        if "mean" not in known:
            known["mean"] = _mean_limit(pool, dynamics)
    return StepLimits(label, **known)


def _first_guess(dynamics: Dynamics) -> float:
    """Impulses may upset steps far below those that their share of the power suggests."""
    experiment = dynamics.experiment
    loudest = experiment.scenario.input.recipe().impulses[1]
    return min(
        safe_step(experiment.filter), experiment.filter.safe_step(loudest) if loudest else math.inf
    )


def _unless_impulses_are_missed(limit: Estimate, dynamics: Dynamics, samples: float) -> Estimate:
    if not dynamics.misses_impulses(samples):
        return limit
    method = f"upper estimate, from runs that meet too few impulses; {limit.method}"
    return Estimate(limit.value + 2 * limit.error, limit.error, method, bound="upper")


def _limit(pool: Workers, dynamics: Dynamics, moment: int, ceiling: Estimate | None) -> Estimate:
    # Common random numbers steady a plain search. With clones, they would only repeat bad luck.
    seed, safe = None if moment else pool.seed(), safe_step(dynamics.experiment.filter)
    first = _first_guess(dynamics)
    # Each limit lies a little below the last. The search gives up at 10⁴ safe steps.
    limit = find_edge(
        lambda step, runs, proposal: dynamics.at(step).start(pool, moment, runs, proposal, seed),
        dynamics,
        guess=0.8 * ceiling.value if ceiling and 0 < ceiling.value < math.inf else first,
        highest=1e4 * safe,
        cloned=moment > 0,
    )
    if not moment:
        limit = _unless_impulses_are_missed(limit, dynamics, FEW * dynamics.window)
    # A higher moment cannot last longer than a lower one; only sampling noise can say so.
    return replace(limit, value=ceiling.value) if ceiling and limit.value > ceiling.value else limit


def _mean_limit(pool: Workers, dynamics: Dynamics) -> Estimate:
    """2 / the largest eigenvalue of the mean update, found by power iteration at a tiny step."""
    experiment, steps = dynamics.experiment, 2 * dynamics.window
    if describe(experiment.filter).derived_weights:
        return Estimate(math.nan, 0.0, "does not exist: the step alone does not move these weights")
    _, modes = np.linalg.eigh(experiment.scenario.covariance(experiment.filter.taps))
    direction = modes[:, -1].conj()
    for _ in range(8):  # Few are needed, since it starts from the answer for LMS.
        (updates,) = applied(pool, experiment, direction[None], 64, 8, steps)
        gains = (updates @ direction.conj()).real
        direction = updates.mean(axis=0) / np.linalg.norm(updates.mean(axis=0))
    limit = float(2 / gains.mean())
    error = limit * float(gains.std(ddof=1) / gains.mean()) / math.sqrt(len(gains))
    found = Estimate(limit, error, "sampled, and assumes independent regressors")
    return _unless_impulses_are_missed(found, dynamics, 64 * 8 * steps)
