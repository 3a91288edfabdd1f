"""How much a plain average of runs scatters, from the fourth moment of the error."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.results import Estimate, Summary
from adaptlab.scenarios import Scenario
from adaptlab.theory.analysis import entries_of
from adaptlab.theory.error_density import kurtosis
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.recursion import log_filter, log_power
from adaptlab.theory.stability import multiplier


@dataclass(frozen=True, repr=False, eq=False)
class FourthMoments(Summary):
    """Natural logs of E|e|² and E|e|⁴ at each step.

    Attributes
    ----------
    log_second, log_fourth : ndarray
    relative_variance : ndarray
        The variance of one run's |e|² over its squared mean. For L runs, divide by L.

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> print(al.theory.fourth_moments(al.LMS(10, 0.08), fresh).relative_variance[0].round())
    2.0
    """

    log_second: Array
    log_fourth: Array

    exact = True
    method = "exact, from the moments of the multiplier"

    @property
    def relative_variance(self) -> Array:
        """The variance of one run's |e|² over its squared mean. For L runs, divide by L."""
        nonzero = self.log_second > -np.inf
        logs = np.subtract(
            self.log_fourth, 2 * self.log_second, out=np.zeros(len(nonzero)), where=nonzero
        )
        with np.errstate(over="ignore"):
            return np.asarray(np.maximum(np.expm1(logs), 0))

    def title(self) -> str:
        return "Scatter of the squared error"

    def rows(self) -> dict[str, str]:
        first, last = self.relative_variance[[0, -1]]
        return {
            "relative variance": f"{first:.6g} at first, {last:.6g} at last, for one run",
            "method": self.method,
        }


def fourth_moments(f: Filter, scenario: Scenario, steps: int = 1000) -> FourthMoments:
    """The second and fourth moments of the error, wherever `multiplier` is known.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    steps : int

    Returns
    -------
    FourthMoments

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> found = al.theory.fourth_moments(al.LMS(10, 0.08), fresh, 100)
    >>> print(found.relative_variance[-1].round(1))
    10.4
    """
    steps = checks.count("steps", steps, most=checks.MAX_STEPS)
    u = multiplier(f, scenario)
    if not scenario.identifies(f.taps) or scenario.drifts:
        raise NoTheory("fourth moments need a fixed plant that fits the filter, in white noise")
    samples, noise = entries_of(scenario), scenario.as_process(scenario.noise)
    kinds = {scenario.is_complex, noise.is_complex, bool(samples and samples.is_complex)}
    if len(kinds) > 1:
        raise NoTheory("fourth moments need input, plant and noise all real or all complex")
    plant = scenario.wiener(f.taps)
    log_start = float(log_power((plant @ scenario.covariance(f.taps) @ plant.conj()).real))
    log_noise = float(log_power(scenario.noise_power))
    log_noise_fourth = 2 * log_noise + math.log(kurtosis(noise))

    # With Y the excess MSE given the weights, g the regressor's entry along the error, ρ its energy
    # and n the noise:  Y ← u Y + 2 √Y Re(g n̄) gain (gain ρ - 1) + gain² |n|² ρ.
    quadrature, gain = u.quadrature, u.step * u.power
    energy, mean = quadrature.energies, quadrature.mean
    along = energy * quadrature.shares
    cross = 2.0 if scenario.is_complex else 4.0  # E[(2 Re g n̄)²] / E[|g|² |n|²]
    factor = np.exp(quadrature.log_multipliers(gain))
    mixed = gain**2 * mean(cross * along * (gain * energy - 1) ** 2 + 2 * factor * energy)

    feed = np.full(steps, log_noise + math.log(gain**2 * mean(energy)))
    first = log_filter(u.log_moment(1), log_start, feed)
    feed = np.logaddexp(
        first + log_noise + log_power(mixed),
        log_noise_fourth + math.log(gain**4 * mean(energy**2)),
    )
    second = log_filter(u.log_moment(2), 2 * log_start, feed)
    terms = [
        second + math.log(mean(along**2)),
        first + log_noise + math.log(2 + cross),
        np.full(steps, log_noise_fourth),
    ]
    return FourthMoments(np.logaddexp(first, log_noise), np.asarray(logsumexp(terms, axis=0)))


def runs_needed(
    f: Filter,
    scenario: Scenario,
    steps: int = 1000,
    *,
    accuracy: float = 0.1,
    confidence: float = 0.95,
) -> Estimate:
    """How many runs a plain average needs, to be within a relative `accuracy` at its worst step.

    Parameters
    ----------
    f : Filter
    scenario : Scenario
    steps : int
    accuracy, confidence : float
        The relative error allowed, and the probability of staying within it.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> fresh = al.Scenario(al.Independent(np.eye(10)), plant=[1.0])
    >>> al.theory.runs_needed(al.LMS(10, 0.16), fresh, 200).value > 1e8
    True
    """
    accuracy = checks.number("accuracy", accuracy, above=0)
    confidence = checks.number("confidence", confidence, above=0, below=1)
    variance = float(fourth_moments(f, scenario, steps).relative_variance.max())
    runs = variance * float(ndtri((1 + confidence) / 2) / accuracy) ** 2
    method = "the exact variance, with the average taken to be normally distributed"
    return Estimate(max(float(np.ceil(runs)), 1.0), 0.0, method)
