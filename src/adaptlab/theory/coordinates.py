"""The natural modes of an update w += step · P conj(x) e."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.recursion import log_power


def is_excited(powers: Array) -> Array:
    """Which eigenvalues of a covariance are more than rounding error."""
    return np.asarray(powers > 4 * len(powers) * np.finfo(float).eps * powers.max())


def is_diagonal(matrix: Array) -> bool:
    """Whether it is diagonal, but for the order of its columns or some that are missing."""
    return bool((np.count_nonzero(matrix, axis=0) <= 1).all())


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinates s of the weight error v in which |s|² is the excess MSE.

    The mean of s_i shrinks by 1 - step · gains[i] an update.
    """

    gains: Array
    into: Array  # s = into @ v
    back: Array  # v = back @ s, apart from what the input never excites
    metric: Array  # backᴴ back
    rotation: Array  # From s to the axes along which the regressor's entries are independent.
    unexcited: Array  # Orthonormal rows along which the input has no power.

    @classmethod
    def of(cls, covariance: Array, *, newton: bool = False, whitener: Array | None = None) -> Self:
        """For LMS, or for LMS/Newton, whose `whitener` may stand for a wrong λ_ave R⁻¹."""
        if not covariance.imag.any():
            covariance = covariance.real
        # The update runs along conj(x), whose covariance is the conjugate.
        if is_diagonal(covariance):
            powers, axes = covariance.diagonal().real, np.eye(len(covariance))
        else:
            powers, axes = np.linalg.eigh(covariance.conj())
        excited = is_excited(powers)
        if newton and not excited.all():
            raise NoTheory("Newton's method has no theory on an input whose covariance is singular")
        unexcited = axes[:, ~excited].conj().T
        powers, axes = powers[excited], axes[:, excited]
        into, back = (axes * np.sqrt(powers)).conj().T, axes / np.sqrt(powers)
        if whitener is None:
            gains = np.full_like(powers, powers.mean()) if newton else powers
            return cls(gains, into, back, np.diag(1 / powers), axes, unexcited)
        inverse = whitener.conj() if whitener.imag.any() else whitener.real
        gains, turn = np.linalg.eigh(into @ inverse @ into.conj().T)
        back = back @ turn
        return cls(gains, turn.conj().T @ into, back, back.conj().T @ back, axes @ turn, unexcited)

    def covariance_of(self, covariance: Array) -> Array:
        """The covariance of s, given that of v."""
        return np.asarray(self.into @ covariance @ self.into.conj().T)

    def powers_of(self, covariance: Array) -> Array:
        """The diagonal of that."""
        if is_diagonal(covariance):
            return np.asarray(abs(self.into) ** 2 @ covariance.diagonal().real)
        return self.covariance_of(covariance).diagonal().real

    def modes(self) -> list[Array]:
        """Indices in groups of equal gain. Differences within a group never reach the MSE."""
        order = np.argsort(self.gains)
        gains = self.gains[order]
        return np.split(order, np.flatnonzero(np.diff(gains) > 1e-9 * gains[1:]) + 1)

    def log_unexcited_error(self, plant: Array, drift: Array, steps: int) -> Array:
        """The log of the squared weight error that the input can neither reveal nor correct."""
        drift_power = np.vdot(self.unexcited, self.unexcited @ drift).real
        start = np.linalg.norm(self.unexcited @ plant) ** 2
        return log_power(start + drift_power * np.arange(steps))
