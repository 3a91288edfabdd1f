"""How fast a filter learns: the Wiener solution, modes, learning times and the fastest step."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Scenario
from adaptlab.theory.analysis import dynamics, is_rls
from adaptlab.theory.coordinates import is_excited
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.moments import minimizer


def _listed(values: Array) -> str:
    return np.array2string(values, precision=6, separator=", ", threshold=12, max_line_width=999)


@dataclass(frozen=True, repr=False, eq=False)
class Wiener(Summary):
    """The best fixed filter, its error, and the eigenvalues of its input in ascending order.

    Attributes
    ----------
    weights : ndarray
    minimum_mse : float
    eigenvalues : ndarray
    spread : float
        The largest eigenvalue over the smallest.

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> al.theory.wiener(bowl, 2).eigenvalues
    array([ 1., 16.])
    """

    weights: Array
    minimum_mse: float
    eigenvalues: Array

    exact = True
    method = "exact for the scenario's covariance"

    @property
    def spread(self) -> float:
        """λ_max / λ_min: infinite if some direction has no power."""
        smallest, largest = self.eigenvalues[[0, -1]]
        return float(largest / smallest) if smallest else math.inf

    def title(self) -> str:
        return f"Wiener solution with {len(self.weights)} taps"

    def rows(self) -> dict[str, str]:
        return {
            "weights": _listed(self.weights),
            "minimum mse": f"{self.minimum_mse:.6g}",
            "eigenvalue spread": f"{self.spread:.6g}",
            "method": self.method,
        }


def wiener(scenario: Scenario, taps: int) -> Wiener:
    """The best fixed filter of this length, and the eigenvalues of its input.

    Parameters
    ----------
    scenario : Scenario
    taps : int

    Returns
    -------
    Wiener

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> al.theory.wiener(bowl, 2).spread
    16.0
    """
    taps = checks.count("taps", taps)
    eigenvalues = np.linalg.eigvalsh(scenario.covariance(taps))
    eigenvalues[~is_excited(eigenvalues)] = 0
    return Wiener(scenario.wiener(taps), scenario.minimum_mse(taps), eigenvalues)


@dataclass(frozen=True, repr=False, eq=False)
class Modes(Summary):
    """The exponentials that make up the MSE, slowest first, as natural logs of a step's factor.

    Attributes
    ----------
    rates, time_constants : ndarray
        For each mode, the log of its factor in a step, and the steps that it takes to fall by e.
    growth : float
        The slowest mode's factor in a step. Above 1, the mean diverges.
    complete : bool
        Whether every mode is listed.

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> round(al.theory.modes(al.LMS(2, 0.125), bowl).growth, 3)
    9.008
    """

    rates: Array
    complete: bool  # False where only the slowest is listed: the others run into thousands.
    exact: bool
    method: str

    @property
    def time_constants(self) -> Array:
        """Steps for each mode to fall by a factor of e; infinite if it does not fall."""
        with np.errstate(divide="ignore"):
            return np.where(self.rates < 0, -1 / self.rates, np.inf)

    @property
    def growth(self) -> float:
        """The factor by which the slowest mode changes in a step. Above 1, the mean diverges."""
        return math.exp(self.rates[0])

    def title(self) -> str:
        return "Modes of the mean-square error" if self.complete else "Slowest mode of the error"

    def rows(self) -> dict[str, str]:
        return {
            "time constants": _listed(self.time_constants),
            "slowest factor": f"{self.growth:.9g} a step",
            "method": self.method,
        }


def modes(
    f: Filter, scenario: Scenario, *, independence: bool = False, first_order: bool = False
) -> Modes:
    """The modes and time constants of the learning curve.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    independence, first_order : bool
        As for `learning_curve`.

    Returns
    -------
    Modes

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> al.theory.modes(al.LMS(2, 5.8e-4), bowl).time_constants.round()
    array([862.,  54.])
    """
    analysis = dynamics(
        f, scenario, independence=independence, first_order=first_order, instead="adaptlab.growth"
    )
    step = analysis.step(f)
    rates = analysis.moments.rates(step)
    listed = np.array([analysis.moments.rate(step)]) if rates is None else np.sort(rates)[::-1]
    return Modes(listed, rates is not None, analysis.exact, analysis.method)


@dataclass(frozen=True, repr=False, eq=False)
class LearningTime(Summary):
    """The area under the excess MSE that an initial error leaves, over its initial height.

    For a single exponential that is its time constant. All are infinite if it never dies away.

    Attributes
    ----------
    given, average, worst, best : float
        For the scenario's plant, for a random initial error, and for the two extreme ones.

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> times = al.theory.learning_time(al.LMS(2, 5.8e-4), bowl)
    >>> times.best < times.given < times.worst
    True
    """

    given: float  # From zero weights to the scenario's plant; NaN if that is zero too.
    average: float  # Mean area over mean height, for a random initial error.
    worst: float
    best: float
    exact: bool
    method: str

    def title(self) -> str:
        return "Learning time, in steps"

    def rows(self) -> dict[str, str]:
        return {
            "this plant": f"{self.given:.6g}",
            "average": f"{self.average:.6g}",
            "range": f"{self.best:.6g} to {self.worst:.6g}",
            "method": self.method,
        }


def learning_time(
    f: Filter,
    scenario: Scenario,
    *,
    initial: ArrayLike | None = None,
    independence: bool = False,
    first_order: bool = False,
) -> LearningTime:
    """Widrow's learning time: the area under the excess MSE's transient, over its height.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    initial : array_like, optional
        The covariance of the random initial error that `average` is over. Left out, every
        direction is as likely as any other.
    independence, first_order : bool
        As for `learning_curve`.

    Returns
    -------
    LearningTime

    Examples
    --------
    >>> bowl = al.Scenario(al.Independent([1.0, 16.0]), plant=[1, 1], noise=1.0)
    >>> round(al.theory.learning_time(al.LMSNewton(2, 5.8e-4), bowl).average)
    102
    """
    if is_rls(f):
        raise NoTheory("RLS does not start as a sum of exponentials", "adaptlab.compare")
    analysis = dynamics(f, scenario, independence=independence, first_order=first_order)
    spread = np.eye(f.taps) if initial is None else checks.covariance("initial", initial)
    if len(spread) != f.taps:
        raise ValueError(f"initial must be {f.taps} × {f.taps}, to match the taps")
    steady = analysis.moments.steady(analysis.step(f))
    if steady is None:
        return LearningTime(math.inf, math.inf, math.inf, math.inf, analysis.exact, analysis.method)
    into, back = analysis.coordinates.into, analysis.coordinates.back

    def time(covariance: Array) -> float:
        height = float(np.vdot(into, into @ covariance).real)
        return steady.cost(covariance) / height if height else math.nan

    plant = scenario.wiener(f.taps)
    extremes = np.linalg.eigvalsh(back.conj().T @ steady.area @ back)
    return LearningTime(
        given=time(np.outer(plant, plant.conj())),
        average=time(spread),
        worst=float(extremes[-1]),
        best=float(extremes[0]),
        exact=analysis.exact,
        method=analysis.method,
    )


def fastest_step(f: Filter, scenario: Scenario, *, independence: bool = False) -> Estimate:
    """The step at which the slowest mode of the mean square dies away fastest.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    independence : bool
        Use independence theory even where there is an exact one.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> round(al.theory.fastest_step(al.LMS(10), fresh).value, 4)
    0.0833
    """
    if is_rls(f):
        raise NoTheory("RLS has no step", "adaptlab.compare")
    analysis = dynamics(f, scenario, independence=independence, instead="adaptlab.growth")
    limit = analysis.moments.limit()
    share = minimizer(lambda share: math.expm1(analysis.moments.rate(share * limit)), 0, 1)
    return analysis.estimate(share * limit)
