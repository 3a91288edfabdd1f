"""How fast the weight error grows or decays: for a typical run, on average, and in the tail."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

from adaptlab import theory
from adaptlab.checks import Seed
from adaptlab.filters import Filter
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Recorded, Scenario
from adaptlab.simulation.edge import FEW, MANY, described, find_edge
from adaptlab.simulation.mean_update import unstable_mode
from adaptlab.simulation.rates import TILTS, Dynamics
from adaptlab.simulation.workers import Workers, workers

_HIGHEST_INDEX = 64.0


@dataclass(frozen=True, repr=False)
class Growth(Summary):
    """Rates per step, as natural logs, for the one-step multiplier u of |weight error|².

    Attributes
    ----------
    typical : Estimate
        E ln u, which a single run follows.
    mean_square : Estimate
        ln E u, which the true mean follows.
    tail_index : Estimate
        The κ with E u^κ = 1: the order of the first moment that diverges.
    regime : str
        What those signs mean, in words.

    Examples
    --------
    >>> al.growth(al.LMS(10, 0.17), al.Scenario(al.Independent(np.eye(10)), [1.0])).regime
    'runs converge, but the mean diverges'
    """

    label: str
    typical: Estimate
    mean_square: Estimate
    tail_index: Estimate

    @property
    def regime(self) -> str:
        if self.typical.value >= 0:
            return "runs diverge"
        if self.mean_square.value >= 0:
            return "runs converge, but the mean diverges"
        if self.tail_index.value <= 2:
            return "the mean converges, but an average of runs has infinite variance"
        return "averages of runs work"

    def title(self) -> str:
        return f"Growth per step of {self.label}"

    def rows(self) -> dict[str, str]:
        return {
            "typical": str(self.typical),
            "mean square": str(self.mean_square),
            "tail index": str(self.tail_index),
            "regime": self.regime,
        }


def growth(
    filter: Filter,
    scenario: Scenario,
    *,
    exact: bool = True,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Growth:
    """How fast a linear filter's weight error grows or decays, in a run and on average.

    Parameters
    ----------
    filter : Filter
    scenario : Scenario
        Only its input matters: the plant and the noise play no part.
    exact : bool
        Whether to use a closed form where one exists. The rest is sampled.
    rng, executor
        As for `learning_curve`.

    Returns
    -------
    Growth

    Examples
    --------
    >>> found = al.growth(al.LMS(10, 0.16), al.Scenario(al.Independent(np.eye(10)), [1.0]))
    >>> print(round(found.typical.value, 4), round(found.mean_square.value, 4))
    -0.0319 -0.0129
    """
    dynamics = Dynamics.of(filter, scenario)
    filter.prepared(filter.signal)  # Refuses a missing step.
    known = theory.known_growth(filter, scenario) if exact else {}
    with workers(f"Sampling the growth of {filter}", executor, rng) as pool:
        if (mode := unstable_mode(pool, dynamics.experiment)) is not None:
            dynamics = dynamics.along(mode)
        if "typical" not in known:
            dynamics = _settled(pool, dynamics)
            rate = dynamics.start(pool, 0, FEW)()
            known["typical"] = noting_a_recording(
                Estimate(rate.value, rate.error, "sampled"), dynamics
            )
        if "mean_square" not in known:
            known["mean_square"] = noting_a_recording(_mean_square(pool, dynamics), dynamics)
        if known["typical"].value >= 0:
            known.setdefault("tail_index", Estimate(0.0, 0.0, "none, since typical runs grow"))
        if "tail_index" not in known:
            known["tail_index"] = noting_a_recording(_tail_index(pool, dynamics), dynamics)
    return Growth(str(filter), **known)


def noting_a_recording(estimate: Estimate, dynamics: Dynamics) -> Estimate:
    """A recording holds only so many events, and has no long run of its own."""
    if not isinstance(dynamics.experiment.scenario.input, Recorded):
        return estimate
    method = (
        f"sampled over {dynamics.window:,}-step stretches of the recording, and no rarer events"
    )
    return replace(estimate, method=method)


def _settled(pool: Workers, dynamics: Dynamics) -> Dynamics:
    """Lengthen the runs until the typical rate holds still, as it does late for slow filters."""
    if isinstance(dynamics.experiment.scenario.input, Recorded):
        return dynamics
    rate = dynamics.start(pool, 0, 256)()
    while dynamics.window * dynamics.experiment.cells < 2**21:
        longer = dynamics.longer(3)
        later = longer.start(pool, 0, 256)()
        noise = 4 * math.hypot(rate.error, later.error)
        if not abs(later.value - rate.value) > 0.02 * abs(later.value) + noise:
            break
        dynamics, rate = longer, later
    return dynamics


def _mean_square(pool: Workers, dynamics: Dynamics) -> Estimate:
    waits = {each: dynamics.start(pool, 1, FEW, each) for each in dynamics.proposals}
    trials = {each: wait() for each, wait in waits.items()}
    best = max(trials, key=lambda each: trials[each].value)
    rate = dynamics.start(pool, 1, MANY, best)()
    leeway = 0.02 * abs(rate.value) + 3 * math.hypot(rate.error, trials[best].error)
    moved = abs(rate.value - trials[best].value) > leeway
    settled = dynamics.within_reach and best != TILTS[-1] and not moved
    return described(rate.value, rate.error, rate, None if settled else "lower")


def _tail_index(pool: Workers, dynamics: Dynamics) -> Estimate:
    return find_edge(
        partial(dynamics.start, pool),
        dynamics,
        guess=2.0,
        highest=_HIGHEST_INDEX,
        cloned=True,
    )
