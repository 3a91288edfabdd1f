"""Second moments of LMS and LMS/Newton when each regressor is independent of the past.

Let u = conj(x) = B z, where z has independent entries of unit power, and let the update be
w += step · P u e. In the coordinates s = Uᴴ B v, with B P B = U diag(h) Uᴴ, the excess MSE is the
trace of K = E[s sᴴ], and

    K ← K - step (h_i + h_j) K + step² h_i h_j (E[ξ ξᴴ K ξ ξᴴ] + noise I),    ξ = Uᴴ z.

For LMS the gains h are the input's eigenvalues; for LMS/Newton they all equal their mean.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg, eigsh

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates, is_diagonal
from adaptlab.theory.moments import Moments, Steady, log_factor, root, root_near
from adaptlab.theory.recursion import Recursion, strides


def independent_moments(coordinates: Coordinates, kurtosis: float, is_complex: bool) -> Moments:
    """The cheapest exact recursion for entries with the given E|z|⁴."""
    if len(coordinates.gains) == 1:  # Only one mixture of the entries is ever seen.
        mixture = coordinates.rotation.ravel()
        improper = 0 if is_complex else abs(mixture @ mixture) ** 2
        cumulant = _cumulant(kurtosis, is_complex)
        return Modal(coordinates, float(2 + improper + cumulant * np.sum(abs(mixture) ** 4)))
    gaussian = abs(_cumulant(kurtosis, is_complex)) < 1e-9
    rotates = gaussian and (is_complex or np.isrealobj(coordinates.rotation))
    if (rotates or is_diagonal(coordinates.rotation)) and is_diagonal(coordinates.metric):
        return Modal(coordinates, kurtosis)
    return Coupled(coordinates, kurtosis, is_complex)


@dataclass(frozen=True, eq=False)
class IndependentMoments(Moments):
    """A recursion in the coordinates s."""

    coordinates: Coordinates

    @abstractmethod
    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        """The recursion, for a plant and a drift already in the coordinates s."""

    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        coordinates = self.coordinates
        start, forcing = coordinates.into @ plant, coordinates.covariance_of(drift)
        logs = self.recursion(step, start, noise, forcing).log_outputs(steps)
        logs[1] = np.logaddexp(logs[1], coordinates.log_unexcited_error(plant, drift, steps))
        return logs


@dataclass(frozen=True, eq=False)
class Modal(IndependentMoments):
    """The diagonal of K closes by itself: for Gaussian entries, or uncorrelated ones.

    k_i ← (1 - 2 step h_i + (kurtosis - 1) step² h_i²) k_i + step² h_i² MSE

    A gain that varies with the regressor multiplies the step² terms by `noise_gain`, and makes an
    update meet `overlap` times the excess error of the other modes. `persistence` is a factor on
    the noise, as a function of Σ step h.
    """

    kurtosis: float | Array
    noise_gain: float | Array = 1.0
    overlap: float | Array = 1.0
    persistence: Callable[[float], float] | None = None

    def _terms(self, step: float) -> tuple[Array, Array, Array]:
        """Each mode's decay, and what it is fed of the excess MSE and of the noise."""
        gains = step * self.coordinates.gains
        noisy = self.noise_gain * gains**2
        decay = 2 * gains - (self.kurtosis - self.overlap) * noisy
        factor = self.persistence(gains.sum()) if self.persistence else 1
        return decay, self.overlap * noisy, factor * noisy

    def rate(self, step: float) -> float:
        # The top eigenvalue of a diagonal matrix plus one of rank one, by its secular equation.
        decay, feed, _ = self._terms(step)
        gaps = decay - decay.min()
        offset = root_near(lambda offset: 1 - float(np.sum(feed / (gaps + offset))), feed.sum(), 16)
        return float(log_factor(offset - decay.min()))

    def rates(self, step: float) -> Array:
        (decay, feed, _), modes = self._terms(step), self.coordinates.modes()
        roots, decays = np.sqrt([feed[mode].sum() for mode in modes]), decay[[m[0] for m in modes]]
        return log_factor(np.linalg.eigvalsh(np.outer(roots, roots) - np.diag(decays)))

    def _feedback(self, step: float) -> float:
        """The share S of the MSE that returns as excess MSE; stability needs S < 1."""
        decay, feed, _ = self._terms(step)
        return float(np.sum(feed / decay)) if decay.min() > 0 else math.inf

    def limit(self) -> float:
        guess = 1 / self.coordinates.gains.sum()
        return root_near(lambda step: min(self._feedback(step), 2) - 1, guess)

    def misadjustment(self, step: float) -> float:
        (decay, _, noisy), feedback = self._terms(step), self._feedback(step)
        return float(np.sum(noisy / decay)) / (1 - feedback) if feedback < 1 else math.inf

    def steady(self, step: float) -> Steady | None:
        feedback = self._feedback(step)
        if feedback >= 1:
            return None
        decay, into = self._terms(step)[0], self.coordinates.into
        area = (into.conj().T / decay) @ into / (1 - feedback)
        return Steady(self.misadjustment(step), area)

    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        decay, feed, noisy = self._terms(step)
        return Recursion(
            change=lambda powers: feed * powers.sum() - decay * powers,
            start=abs(plant) ** 2,
            forcing=noise * noisy + drift.diagonal().real,
            outputs=np.array([np.ones(len(feed)), self.coordinates.metric.diagonal().real]),
        )

    def seconds(self, steps: int) -> float:
        size = len(self.coordinates.gains)
        return steps * (5e-7 if strides(size + 1, steps) else 1.2e-5 + 5e-9 * size)


@dataclass(frozen=True, eq=False)
class FirstOrder(IndependentMoments):
    """Widrow's theory: time constants of 1 / (2 step h), and no feedback of gradient noise."""

    noise_gain: float | Array = 1.0  # As in `Modal`.

    def rates(self, step: float) -> Array:
        return -2 * step * self.coordinates.gains[[mode[0] for mode in self.coordinates.modes()]]

    def rate(self, step: float) -> float:
        return float(self.rates(step).max())

    def limit(self) -> float:
        return float(2 / self.coordinates.gains.max())

    def steady(self, step: float) -> Steady | None:
        if step >= self.limit():
            return None
        gains, into = step * self.coordinates.gains, self.coordinates.into
        return Steady(
            float(np.sum(self.noise_gain * gains) / 2), (into.conj().T / (2 * gains)) @ into
        )

    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        gains = step * self.coordinates.gains
        decay = -np.expm1(-2 * gains)
        return Recursion(
            change=lambda powers: -decay * powers,
            start=abs(plant) ** 2,
            forcing=decay
            * (noise * self.noise_gain * gains**2 + drift.diagonal().real)
            / (2 * gains),
            outputs=np.array([np.ones(len(gains)), self.coordinates.metric.diagonal().real]),
        )


@dataclass(frozen=True, eq=False)
class Coupled(IndependentMoments):
    """The whole of K is needed: correlated entries that are not Gaussian.

    The state is K_ij / √(h_i h_j), on which the recursion is symmetric, as a real vector.
    """

    kurtosis: float
    is_complex: bool

    @cached_property
    def _sums(self) -> Array:
        return np.add.outer(self.coordinates.gains, self.coordinates.gains).ravel()

    @cached_property
    def _means(self) -> Array:
        roots = np.sqrt(self.coordinates.gains)
        return np.outer(roots, roots).ravel()

    @cached_property
    def _trace(self) -> Array:
        return np.diag(self.coordinates.gains).ravel()

    def _fourth_order(self, state: Array) -> Array:
        """The step² term: E[z zᴴ K z zᴴ] = K + tr K + (Kᵀ if real) + cumulant · diag K."""
        rotation = self.coordinates.rotation
        matrix = rotation @ self._unpack(self._means * state) @ rotation.conj().T
        cumulant = _cumulant(self.kurtosis, self.is_complex)
        mean = matrix + np.diag(matrix.trace() + cumulant * matrix.diagonal())
        if not self.is_complex:
            mean += matrix.T
        return np.asarray(self._means * _pack(rotation.conj().T @ mean @ rotation))

    def _unpack(self, vector: Array) -> Array:
        square = vector.reshape(len(self.coordinates.gains), -1)
        if np.isrealobj(self.coordinates.rotation):
            return square  # Its antisymmetric part stands for the imaginary one, and acts like it.
        return np.asarray((square + square.T) / 2 + 0.5j * (square - square.T))

    def _feedback(self, decay: Array) -> "LinearOperator[np.float64]":
        """The step² term relative to a decay of each entry: symmetric and well conditioned."""
        weights = decay**-0.5
        return LinearOperator(
            (len(decay), len(decay)),
            matvec=lambda state: weights * self._fourth_order(weights * state.ravel()),
            dtype=np.float64,
        )

    def _largest_feedback(self, decay: Array) -> float:
        start = self._trace / self._means
        return float(eigsh(self._feedback(decay), 1, which="LA", v0=start, tol=1e-13)[0][0])

    def rate(self, step: float) -> float:
        gains = self.coordinates.gains
        gaps = (self._sums - self._sums.min()) / step
        offset = root(
            lambda offset: math.log(self._largest_feedback(gaps + offset)),
            gains.min() ** 2 / 2,
            (self.kurtosis + 3) * gains.sum() ** 2,
        )
        return float(log_factor(step * (step * offset - self._sums.min())))

    @cached_property
    def _limit(self) -> float:
        return 1 / self._largest_feedback(self._sums)

    def limit(self) -> float:
        return self._limit

    def steady(self, step: float) -> Steady | None:
        if step >= self._limit:
            return None
        feedback, weights = self._feedback(self._sums), self._sums**-0.5
        balance = LinearOperator(
            feedback.shape, matvec=lambda y: y - step * feedback.matvec(y), dtype=np.float64
        )
        solution, failed = cg(balance, weights * self._trace, rtol=1e-13)
        if failed:
            raise ArithmeticError("the steady state of the moment equations did not converge")
        area, into = weights * solution / step, self.coordinates.into
        return Steady(
            misadjustment=float(step**2 * area @ self._trace),
            area=into.conj().T @ self._unpack(area / self._means) @ into,
        )

    def recursion(self, step: float, plant: Array, noise: float, drift: Array) -> Recursion:
        return Recursion(
            change=lambda state: step * (step * self._fourth_order(state) - self._sums * state),
            start=_pack(np.outer(plant, plant.conj())) / self._means,
            forcing=noise * step**2 * self._trace + _pack(drift) / self._means,
            outputs=np.array([self._trace, self._means * _pack(self.coordinates.metric)]),
        )

    def seconds(self, steps: int) -> float:
        size = len(self.coordinates.gains)
        if strides(size**2 + 1, steps):
            return 0.1 + 5e-7 * steps
        return steps * (5e-5 + 1e-9 * size**3)


def _cumulant(kurtosis: float, is_complex: bool) -> float:
    """The excess of E|z|⁴ over that of a Gaussian."""
    return kurtosis - (2 if is_complex else 3)


def _pack(hermitian: Array) -> Array:
    """A Hermitian matrix as a real vector, with inner products kept."""
    return np.asarray(hermitian.real + hermitian.imag).ravel()
