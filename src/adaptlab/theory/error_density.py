"""The distribution of an error that is a scenario's noise plus a Gaussian excess error.

A function f of that error enters the theory through its slope E f′(e) and its power E |f(e)|².
Both are sums over the cells of a grid, weighted by exact probabilities, so f may have steps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtr

from adaptlab.checks import Array
from adaptlab.scenarios import Impulsive, Process, Recorded, Scenario, White, distribution
from adaptlab.scenarios.distributions import Family


@dataclass(frozen=True, eq=False)
class Grid:
    """Errors that are evenly spaced near zero, and geometrically far from it."""

    nodes: Array
    edges: Array  # Of the cell around each node.
    parts: int  # Two if the errors are complex. Each part then has these nodes.

    @classmethod
    def spanning(cls, smallest: float, largest: float, size: int, parts: int) -> Self:
        """With about `size` errors, none of them zero."""
        count = 2 * round(size ** (1 / parts) / 2)
        line = smallest * np.sinh(
            np.linspace(-1, 1, 2 * count + 1) * np.arcsinh(largest / smallest)
        )
        return cls(line[1::2], line[::2], parts)

    @property
    def errors(self) -> Array:
        return self.nodes if self.parts == 1 else np.add.outer(self.nodes, 1j * self.nodes).ravel()


@dataclass(frozen=True, eq=False)
class ErrorDensity:
    """The noise as a mixture. In each member, the real and imaginary parts are independent."""

    shares: Array
    means: Array  # With a row for each member and a column for each part, as `variances` has.
    variances: Array
    bound: float = 0.0  # Of a uniform term in the real part.

    @classmethod
    def of(cls, scenario: Scenario, floor: float, parts: int) -> Self:
        """What the Wiener filter leaves besides white noise is taken to be Gaussian."""
        noise = scenario.as_process(scenario.noise)
        recipe = (noise if scenario.has_white_noise else White(0.0)).recipe()
        samples, power, (chance, impulse) = recipe.distribution, recipe.power, recipe.impulses
        shares, means, variances, bound = np.ones(1), np.zeros(1), np.array([power]), 0.0
        if chance:
            shares, variances = np.array([1 - chance, chance]), np.array([power, impulse])
        elif samples and samples.family == Family.UNIFORM:
            variances, bound = np.zeros(1), math.sqrt(3 * power)
        elif (
            samples and samples.family == Family.LAPLACE
        ):  # A Gaussian whose variance is exponential.
            roots, weights = np.polynomial.legendre.leggauss(12)
            sizes = 2.25 * (roots + 1)
            shares, variances = weights * sizes * np.exp(-(sizes**2)), power * sizes**2
        elif samples and samples.points is not None:
            shares, variances = np.ones(len(samples.points)), np.zeros(1)
            means = math.sqrt(power) * samples.points
        split = (
            np.eye(parts)[0] if samples and not samples.is_complex else np.full(parts, 1 / parts)
        )
        rest = max(floor - scenario.noise_power * scenario.has_white_noise, 0.0)
        members = np.zeros((len(shares), parts))
        return cls(
            shares / shares.sum(),
            members + np.column_stack([means.real, means.imag])[:, :parts],
            members + np.outer(variances, split) + rest / parts,
            bound,
        )

    @property
    def parts(self) -> int:
        return int(self.means.shape[1])

    @property
    def powers(self) -> Array:
        """That of each member."""
        return np.asarray(np.sum(self.means**2 + self.variances, axis=1) + self.bound**2 / 3)

    @property
    def power(self) -> float:
        return float(self.shares @ self.powers)

    def moments(
        self, grid: Grid, values: Array, levels: Array, units: Array
    ) -> tuple[Array, Array]:
        """The slope of each row of `values`, and its power over the error's, at each excess MSE.

        At each level, the grid and the values are in multiples of that level's `units`.
        """
        count, nodes = len(grid.nodes), np.outer(units, grid.nodes)
        shape = (-1, *[count] * self.parts)
        squares = abs(np.vstack([values, grid.errors]).reshape(shape)) ** 2
        power = self._mean(squares, [np.outer(units, grid.edges)] * self.parts, levels)
        slope: Array = np.zeros((len(levels), len(values)))
        for part, component in enumerate((values.real, values.imag)[: self.parts]):
            edges = [nodes if k == part else np.outer(units, grid.edges) for k in range(self.parts)]
            widths = np.diff(grid.nodes).reshape(-1, *[1] * (self.parts - 1 - part))
            rises = np.diff(component.reshape(shape), axis=1 + part)
            slope += self._mean(rises / widths, edges, levels) / self.parts
        return slope, power[:, :-1] / power[:, -1:]

    def beyond(self, sizes: Array, levels: Array) -> Array:
        """About the chance that the error exceeds each size, at its own excess MSE."""
        offsets = np.linalg.norm(self.means, axis=1, keepdims=True) + self.bound
        squares = (sizes - offsets).clip(0) ** 2 / (self.variances.sum(axis=1)[:, None] + levels)
        return np.asarray(self.shares @ chdtrc(self.parts, self.parts * squares))

    def typical_sizes(self, grid: Grid, levels: Array) -> Array:
        """Where `typical_size` settles at each excess MSE: s = E min(|e|, 3 s)."""
        sizes, edges = abs(grid.errors), [grid.edges] * self.parts
        chances = sum(
            share * (first if not rest else first[:, :, None] * rest[0][:, None])
            for share, (first, *rest) in self._chances(edges, levels)
        )
        chances = np.reshape(chances, (len(levels), -1))
        typical = chances @ sizes
        for _ in range(12):  # Newton's method, which here can't overshoot.
            capped = sizes > 3 * typical[:, None]
            typical = (chances * ~capped) @ sizes / (1 - 3 * np.sum(chances * capped, axis=1))
        return np.asarray(typical)

    def _mean(self, cells: Array, edges: list[Array], levels: Array) -> Array:
        """Of functions that are constant in each cell, with shape (levels, functions)."""
        mean = np.zeros((len(levels), len(cells)))
        for share, (*others, last) in self._chances(edges, levels):
            summed = cells @ last.T
            mean += share * (np.einsum("fil,li->lf", summed, *others) if others else summed.T)
        return mean

    def _chances(self, edges: list[Array], levels: Array) -> Iterator[tuple[float, list[Array]]]:
        """Each member's share, and for each part the chance of each cell at each level."""
        for share, means, variances in zip(self.shares, self.means, self.variances, strict=True):
            deviations = np.sqrt(np.add.outer(variances, levels / self.parts))[:, :, None]
            members = zip(edges, means, deviations, (self.bound, 0.0), strict=False)
            yield share, [_between(at - mean, size, bound) for at, mean, size, bound in members]


def kurtosis(signal: Process) -> float:
    """E|x|⁴ over the squared power."""
    if isinstance(signal, Recorded):
        return float(np.mean(abs(signal.loop) ** 4) / signal.power**2)
    if isinstance(signal, Impulsive) and signal.power:
        loud, quiet = signal.impulse / signal.power, signal.background / signal.power
        return 3 * (signal.probability * loud**2 + (1 - signal.probability) * quiet**2)
    return distribution(signal.distribution).kurtosis if isinstance(signal, White) else 3.0


def _between(edges: Array, deviation: Array, bound: float) -> Array:
    """The chance that a Gaussian plus a uniform number lies in each cell, exact in both tails."""
    z = -abs(edges) / deviation
    if bound:
        reach = np.maximum(bound / deviation, 1e-4)  # Any less is lost in rounding.
        tails = (_integrated_ndtr(z + reach) - _integrated_ndtr(z - reach)) / (2 * reach)
    else:
        tails = ndtr(z)
    return np.asarray(np.diff(np.where(edges > 0, -tails, tails)) + np.diff(edges > 0))


def _integrated_ndtr(z: Array) -> Array:
    return np.asarray(z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
