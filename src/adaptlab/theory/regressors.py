"""Averages over the regressor, mode by mode, by quasi-Monte Carlo on points that never change.

In the coordinates s, a regressor has uncorrelated entries z of unit power, and an update moves s
along t. For LMS t = λ z.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from scipy.special import ndtri

from adaptlab.checks import Array
from adaptlab.scenarios import Distribution
from adaptlab.scenarios.distributions import Family
from adaptlab.theory.coordinates import Coordinates

_NUMBERS = 2**19  # In all the points. A long regressor's energy varies little, so it needs few.
_FEWEST, _MOST = 2**9, 2**13
_POWER_ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class Regressors:
    """Each array has a row for each regressor, in order of energy."""

    values: Array
    squares: Array  # |z|²
    mean_gains: Array  # Re t conj(z)
    update_powers: Array  # |t|²
    coordinates: Coordinates

    @classmethod
    def of(
        cls, coordinates: Coordinates, entries: Distribution, signed: bool, tonal: int = 0
    ) -> Self:
        """If `signed`, the update runs along the signs of the regressor.

        Up to `tonal` of the strongest modes hold tones, whose energy never varies.
        """
        gains, into = coordinates.gains, coordinates.into
        z = _points(entries, len(gains))
        strongest = np.argsort(-gains)[:tonal]
        tones = strongest[gains[strongest] > 2 * gains.min() * (len(gains) > tonal)]
        z[:, tones] /= abs(z[:, tones])
        z /= np.sqrt(np.mean(abs(z) ** 2, axis=0))
        z = z[np.argsort(abs(z) ** 2 @ gains)]
        x, squares = z @ into, abs(z) ** 2
        if not signed:
            return cls(x, squares, gains * squares, gains**2 * squares, coordinates)
        # By Bussgang's theorem, sign(x) is a multiple of x plus something uncorrelated with it.
        signs, powers = np.sign(x.real) + 1j * np.sign(x.imag), np.mean(abs(x) ** 2, axis=0)
        multiples = np.mean((signs * x.conj()).real, axis=0) / np.where(powers, powers, 1)
        update_powers = abs(signs @ into.conj().T) ** 2
        return cls(x, squares, abs(into) ** 2 @ multiples * squares, update_powers, coordinates)

    def mean(self, weights: Array, values: Array) -> Array:
        """A weighted mean for each row of weights. Modes of equal power share one value."""
        means: Array = weights @ values / len(values)
        for mode in self.coordinates.modes():
            if len(mode) > 1:
                means[..., mode] = means[..., mode].mean(axis=-1, keepdims=True)
        return means

    def overlaps(self, weights: Array) -> tuple[Array, Array]:
        """How much louder than usual a mode, and all the others, are in the updates of that mode.

        For a constant gain these are the kurtosis and 1. The others are weighted as they share
        the excess error at the step limit, which then comes out right.
        """
        update_power = np.maximum(self.mean(weights, self.update_powers), np.finfo(float).tiny)
        own = self.mean(weights, self.update_powers * self.squares) / update_power
        if len(update_power) == 1:
            return own, np.minimum(own, 1)
        mean_gain = np.maximum(self.mean(np.sqrt(weights), self.mean_gains), np.finfo(float).tiny)
        whole = np.ones(len(update_power))
        for _ in range(_POWER_ITERATIONS):
            shares = whole * update_power / mean_gain
            shares /= shares.sum()
            whole = self.mean(weights * (self.squares @ shares), self.update_powers) / update_power
        return own, (whole - shares * own) / np.maximum(1 - shares, 1e-12)


def _points(entries: Distribution, size: int) -> Array:
    count = int(np.clip(2 ** round(math.log2(_NUMBERS / size)), _FEWEST, _MOST))
    parts = 2 if entries.is_complex and entries.is_gaussian else 1
    chances = (
        scipy.stats.qmc.Sobol(parts * size, rng=0).random(count) + 2.0**-31
    )  # Never 0, nor a half.
    if entries.points is not None:
        return np.take(entries.points, (chances * len(entries.points)).astype(int))
    if entries.family == Family.UNIFORM:
        return np.asarray(chances - 0.5)
    if entries.family == Family.LAPLACE:
        return np.asarray(np.sign(chances - 0.5) * np.log1p(-abs(2 * chances - 1)))
    return np.asarray(ndtri(chances).view(complex if entries.is_complex else float))
