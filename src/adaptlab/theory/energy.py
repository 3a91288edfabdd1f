"""The distribution of a regressor's energy |x|², and of its share along the weight error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.special import log_expit, logsumexp

from adaptlab.checks import Array
from adaptlab.scenarios import distribution
from adaptlab.theory.errors import NoTheory

_NEGLIGIBLE = 45.0  # Nepers below the peak.
_WHOLE_LINE = -250.0, 80.0  # Logs of an energy: wide, yet its square stays within a float's range.
_COARSE, _FINE = 64, 320  # Points along each axis: to find the peak, and then to integrate it.


class Density(Protocol):
    """A distribution of real samples, as in `scipy.stats`, smooth on each side of zero."""

    def logpdf(self, x: Any, /) -> Any: ...

    def support(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A quadrature rule over the energy and its share along the weight error."""

    energies: Array
    shares: Array
    log_weights: Array

    def mean(self, values: Array) -> float:
        return float(np.exp(self.log_weights - logsumexp(self.log_weights)) @ values)

    def is_cut_off(self, log_terms: Array) -> bool:
        """Whether a sum is still growing where the rule ends, as a heavy tail makes it."""
        last = self.energies.argmax()
        # The grid ends near an energy of e⁸⁰. Within 5 nepers of the peak, a term there matters.
        return bool(self.energies[last] > 1e30 and log_terms[last] > log_terms.max() - 5)

    def log_multipliers(self, step: float) -> Array:
        return _log_multiplier(step * self.energies, self.shares)


def _log_multiplier(gain: Array, share: Array) -> Array:
    """ln u, where u = 1 - share · gain · (2 - gain) multiplies the squared weight error."""
    change = share * gain * (gain - 2)
    small = np.log(np.maximum(1 - share + share * (1 - gain) ** 2, 1e-300))
    return np.asarray(np.where(change > -0.5, np.log1p(np.maximum(change, -0.5)), small))


@dataclass(frozen=True, eq=False)
class Energy:
    """Either a density, up to a constant, between `edges`, or equally likely `atoms`."""

    name: str
    log_density: Callable[[Array], Array] = np.zeros_like
    edges: tuple[float, ...] = (0.0, math.inf)
    atoms: Array | None = None
    share: tuple[float, float] | None = None  # Of a beta distribution. One tap takes it all.

    @property
    def largest(self) -> float:
        return self.edges[-1] if self.atoms is None else float(self.atoms.max())

    def quadrature(self, step: float, power: float = 0.0) -> Quadrature:
        """A rule that is accurate for u^power and, up to power 2, for anything milder as well."""
        if self.atoms is not None:
            return Quadrature(self.atoms, np.ones(len(self.atoms)), np.zeros(len(self.atoms)))
        # ln u is singular where step · energy is 1, and changes sign where it is 2.
        cuts = [cut for cut in (1 / step, 2 / step) if self.edges[0] < cut < self.edges[-1]]
        pieces = [
            self._piece(step, power, low, high)
            for low, high in pairwise(sorted({*self.edges, *cuts}))
        ]
        return Quadrature(*(np.concatenate(parts) for parts in zip(*pieces, strict=True)))

    def _piece(self, step: float, power: float, low: float, high: float) -> list[Array]:
        def nodes(along: Array, across: Array | None = None) -> tuple[Array, Array, Array]:
            energy, log_slopes = _stretched(along, low, high)
            log_weights = self.log_density(energy) + log_slopes
            if self.share is None or across is None:
                return energy, np.ones(1), log_weights
            log_share, log_rest = -np.logaddexp(0, -across), -np.logaddexp(0, across)
            log_weights = log_weights + self.share[0] * log_share + self.share[1] * log_rest
            return energy, np.exp(log_share), log_weights

        def log_integrand(*lines: Array) -> Array:
            energies, shares, log_weights = nodes(*lines)
            tilt = power * _log_multiplier(step * energies, shares)
            return np.asarray(log_weights + (np.logaddexp(0, tilt) if power <= 2 else tilt))

        lines, log_volume = _grid(log_integrand, 1 if self.share is None else 2)
        energies, shares, log_weights = nodes(*lines)
        return [a.ravel() for a in np.broadcast_arrays(energies, shares, log_weights + log_volume)]


def gaussian(taps: int, is_complex: bool) -> Energy:
    """An isotropic Gaussian vector of unit-power entries."""
    half = 1.0 if is_complex else 0.5  # Half the degrees of freedom of one entry.
    mean = float(taps)
    return Energy(
        "Gaussian",
        lambda energy: half * (taps * np.log(energy / mean) - energy + mean) - np.log(energy),
        share=(half, half * (taps - 1)) if taps > 1 else None,
    )


def scalar(density: str | Density) -> Energy:
    """One sample: of unit power if its distribution is given by name."""
    if not isinstance(density, str):
        return _from_density(density)
    named = distribution(density)
    if named.is_gaussian:
        return gaussian(1, named.is_complex)
    if named.points is not None:
        return Energy(density, atoms=np.round(abs(np.asarray(named.points)) ** 2, 14))
    if density == "uniform":
        return Energy(density, lambda energy: -np.log(energy) / 2, (0.0, 3.0))
    if density == "laplace":
        return Energy(density, lambda energy: -np.sqrt(2 * energy) - np.log(energy) / 2)
    raise NoTheory(f"the density of {density} samples is not known", "adaptlab.growth")


def _from_density(density: Density) -> Energy:
    def log_density(energy: Array) -> Array:
        size = np.sqrt(energy)
        with np.errstate(over="ignore", divide="ignore"):
            either_sign = np.logaddexp(density.logpdf(size), density.logpdf(-size))
            return np.asarray(either_sign - np.log(size))

    low, high = map(float, density.support())
    edges = {low**2, high**2} | ({0.0} if low < 0 < high else set())
    return Energy("given", log_density, tuple(sorted(edges)))


def _stretched(line: Array, low: float, high: float) -> tuple[Array, Array]:
    """The whole line mapped onto an interval, and the log of the map's slope.

    That makes singularities at the interval's ends harmless.
    """
    if np.isinf(high):
        scale = low or 1.0
        return low + scale * np.exp(line), line + np.log(scale)
    rising, falling = log_expit(line), log_expit(-line)
    return low + (high - low) * np.exp(rising), np.log(high - low) + rising + falling


def _grid(log_integrand: Callable[..., Array], dimensions: int) -> tuple[Sequence[Array], float]:
    """An open grid that resolves a peak somewhere in space, and the log of its cell's volume.

    The grid closes in on the region that matters. There the trapezoidal rule converges
    exponentially, since the integrand is smooth and vanishes at the edges.
    """
    box = [_WHOLE_LINE] * dimensions
    for _ in range(40):
        lines = [np.linspace(low, high, _COARSE) for low, high in box]
        logs = log_integrand(*np.ix_(*lines))
        cells = np.nonzero(logs >= logs.max() - _NEGLIGIBLE)
        spans = [(max(c.min() - 2, 0), min(c.max() + 2, _COARSE - 1)) for c in cells]
        box = [(line[a], line[b]) for line, (a, b) in zip(lines, spans, strict=True)]
        if all(b - a > 0.75 * _COARSE for a, b in spans):  # The peak fills the box.
            break
    volume = sum(np.log((high - low) / (_FINE - 1)) for low, high in box)
    return np.ix_(*(np.linspace(low, high, _FINE) for low, high in box)), float(volume)
