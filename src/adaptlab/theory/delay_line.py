"""Second moments of LMS on a delay line of independent samples, with no independence assumed."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import eigs, gmres

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.scenarios import distribution
from adaptlab.theory.closure import Closure, close, has_constant_modulus
from adaptlab.theory.moments import Moments, Steady, log_factor, root_near
from adaptlab.theory.recursion import Recursion, strides

_LONGEST = 7  # An eighth sample would not fit in a moment's key, nor its equations in memory.
_LARGEST_DENSE = 100  # Up to here dense solvers are quick, and surer than iterative ones.
_TINY_STEP = 1e-8  # Below it, first order is closer to the rate than rounding lets a solver get.


def longest_line(name: str) -> int:
    """Each tap brings ten times the equations, and complex samples sixteen: 952,722 at 7 taps."""
    one_fewer = distribution(name).is_complex and not has_constant_modulus(name)
    return _LONGEST - one_fewer


def delay_line_equations(taps: int, distribution: str = "gaussian") -> int:
    """How many moment equations the exact theory of this delay line needs.

    Parameters
    ----------
    taps : int
    distribution : str
        Of the input's samples, as for `White`.

    Returns
    -------
    int

    Examples
    --------
    >>> al.theory.delay_line_equations(4)
    330
    """
    taps = checks.count("taps", taps, least=2, most=longest_line(distribution))
    return len(close(distribution, taps).lift)


@dataclass(frozen=True)
class DelayLine(Moments):
    """The closure is built on first use, for unit power, and shared by every step and power."""

    distribution: str
    taps: int
    power: float

    @property
    def closure(self) -> Closure:
        return close(self.distribution, self.taps)

    @property
    def weakest_mode(self) -> float:
        """The least eigenvalue of the regressor's covariance, over the power."""
        return 1.0

    @property
    def spectral_peak(self) -> float:
        """The peak of the input's spectrum, over the power."""
        return 1.0

    def rate(self, step: float) -> float:
        return _rate(replace(self, power=1.0), step * self.power)

    def limit(self) -> float:
        return _limit(replace(self, power=1.0)) / self.power

    def steady(self, step: float) -> Steady | None:
        if (rate := self.rate(step)) >= 0:
            return None
        closure, step = self.closure, step * self.power
        # The adjoint solution is the area under the excess MSE that each moment leaves behind.
        # Moments of the weights alone change slowly; scaling their equations evens that out.
        scale = np.where(closure.change[0].diagonal() == 0, 1 / step, 1.0)
        balanced = csr_array(-(diags_array(scale) @ _change(closure, step)).T)
        areas = scale * self._solve(balanced, closure.outputs[0], conditioning=step / -rate)
        area = np.zeros((self.taps, self.taps))
        np.add.at(area, (closure.rows, closure.columns), self.power * areas * closure.lift)
        return Steady(float(step**2 * areas @ closure.noise), (area + area.T) / 2)

    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        closure = self.closure
        entries = closure.rows, closure.columns
        recursion = Recursion(
            change=_change(closure, step * self.power).__matmul__,
            start=closure.lift * np.outer(plant, plant.conj()).real[entries],
            forcing=step**2 * self.power * noise * closure.noise
            + closure.lift * drift.real[entries],
            outputs=closure.outputs * [[self.power], [1]],
        )
        return recursion.log_outputs(steps)

    def seconds(self, steps: int) -> float:
        if self.taps == _LONGEST and not has_constant_modulus(self.distribution):
            return 1.5 + 1e-2 * steps  # Not worth building just to ask.
        if self.taps == _LONGEST - 1 and not has_constant_modulus(self.distribution):
            return 0.3 + 1e-3 * steps
        if strides(len(self.closure.lift) + 1, steps):
            return 0.1 + 5e-7 * steps
        return steps * (2e-5 + 1.5e-9 * sum(part.nnz for part in self.closure.change))

    def _solve(self, matrix: csr_array, target: Array, conditioning: float) -> Array:
        if len(target) <= _LARGEST_DENSE:
            return np.asarray(np.linalg.solve(matrix.toarray(), target))
        # Near the limit, rounding allows no more.
        tolerance = min(1e-11 + 1e-13 * conditioning, 0.1)
        solution, failed = gmres(matrix, target, rtol=tolerance, restart=100, maxiter=20)
        if failed:
            raise ArithmeticError("the steady state of the moment equations did not converge")
        return np.asarray(solution)


def _change(closure: Closure, step: float) -> csr_array:
    constant, linear, quadratic = closure.change
    return csr_array(constant + step * linear + step**2 * quadratic)


def _slowest_mode(closure: Closure, step: float, start: Array) -> tuple[float, Array]:
    change = _change(closure, step)
    if len(start) <= _LARGEST_DENSE:
        return float(log_factor(np.linalg.eigvals(change.toarray()).real.max())), start
    # A mode that lives on very improbable input would be missed if the start held none of it.
    start = start / start[abs(start).argmax()] + 1e-2 * (_isotropic(closure) != 0)
    # Shifted away from zero, since the solver's tolerance is relative to the eigenvalue.
    values, vectors = eigs(change + eye_array(len(start)), 1, which="LR", v0=start, tol=1e-13)
    return float(log_factor(values[0].real - 1)), vectors[:, 0].real


def _isotropic(closure: Closure) -> Array:
    return np.asarray(closure.lift * (closure.rows == closure.columns))


@lru_cache(maxsize=256)
def _rate(line: DelayLine, step: float) -> float:
    if step < _TINY_STEP:
        return -2 * step * line.weakest_mode
    return _slowest_mode(line.closure, step, _isotropic(line.closure))[0]


@lru_cache(maxsize=64)
def _limit(line: DelayLine) -> float:
    closure = line.closure
    mode = _isotropic(closure)

    def rate(step: float) -> float:
        nonlocal mode  # Each search starts from the last one's answer.
        value, mode = _slowest_mode(closure, step, mode)
        return value

    # Limits lie near this guess, and short moves from it keep each mode a good start for the next.
    return root_near(rate, 0.9 / (line.taps * line.spectral_peak), 1.25, rtol=1e-11)
