"""Structures whose regressor is a fixed function of the delay line."""

import math
from itertools import combinations_with_replacement

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, dot
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.least_squares import LeastSquares
from adaptlab.filters.rule import Rule
from adaptlab.filters.structures.base import Structure


class Volterra(Structure):
    """A polynomial filter: it weights every product of up to `order` samples of the delay line.

    The weights come in the order of `terms`: the samples, then the products of two, and so on.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of the delay line. The terms are strongly
        correlated, so `RLS` learns them far sooner than `NLMS`.
    order : int
        The degree of the polynomial.

    References
    ----------
    V. J. Mathews, "Adaptive polynomial filters", IEEE Signal Processing Magazine 8(3), 1991.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> filter = al.Volterra(al.RLS(1), order=3)
    >>> filter.terms(), filter.run(x, x + 0.5 * x**2 - 0.1 * x**3).weights.round(2)
    ([(0,), (0, 0), (0, 0, 0)], array([ 1. ,  0.5, -0.1]))
    """

    order: int = 2

    linear = True

    @property
    def headroom(self) -> float:  # type: ignore[override]
        """As in `MemoryPolynomial`, but so much would slow a gradient law on so many products."""
        return MemoryPolynomial.headroom if isinstance(self.filter, LeastSquares) else 4.0

    def terms(self, channels: int = 1) -> list[tuple[int, ...]]:
        """For each weight, the places in the delay line of the samples that it multiplies.

        Place `tap * channels + channel` holds that channel, `tap` samples ago.
        """
        places, degrees = range(self.taps * channels), range(1, self.order + 1)
        return [term for k in degrees for term in combinations_with_replacement(places, k)]

    @property
    def length(self) -> int:
        count = math.comb(self.size + self.order, self.order) - 1
        return checks.count("the number of terms", count, most=self.filter.max_size)

    @property
    def factors(self) -> Array:
        """Each term beyond the linear ones is an earlier term times a sample."""
        places = {term: k for k, term in enumerate(self.terms(self.signal.channels))}
        return np.array([(places.get(term[:-1], 0), term[-1]) for term in places])

    @property
    def exponents(self) -> Array:
        return np.array([(1 - len(term)) / 2 for term in self.terms(self.signal.channels)])

    def build(self, state: State, x: Array) -> None:
        terms, factors = state.regressor, self.factors
        copy(window(terms, 0, len(x)), x)
        for k in range(len(x), len(terms)):
            first, second = np.uintp(factors[k, 0]), np.uintp(factors[k, 1])  # So none can wrap.
            terms[np.uintp(k)] = terms[first] * x[second]

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(sum(energy**k for k in range(1, self.order + 1)))


class MemoryPolynomial(Structure):
    """An amplifier with memory, or its inverse: y[n] = Σ w[p, k] x[n − k] |x[n − k]|^p.

    Row p of the weights is the impulse response of the terms of degree p + 1, so row 0 is linear.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of the delay line. The terms are strongly
        correlated, so `RLS` learns them far sooner than `NLMS`.
    order : int
        The highest degree. p runs from 0 to `order` − 1.

    References
    ----------
    J. Kim and K. Konstantinou, "Digital predistortion of wideband signals based on power amplifier
    model with memory", Electronics Letters 37(23), 2001.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(2000, 2)) @ [1, 1j]
    >>> result = al.MemoryPolynomial(al.RLS(1), order=3).run(x, x - 0.1 * x * abs(x) ** 2)
    >>> abs(result.weights).round(2).ravel()
    array([1. , 0. , 0.1])
    """

    order: int = 5

    linear = True
    # Peaks are about 13 dB over the mean. If the terms were level at the mean, the highest would
    # rule the first few samples' fit, and the first peak would then burst.
    headroom = 20.0

    @property
    def length(self) -> int:
        count = self.order * self.size
        return checks.count("the number of terms", count, most=self.filter.max_size)

    @property
    def exponents(self) -> Array:
        return np.repeat(-np.arange(self.order) / 2, self.size)

    def build(self, state: State, x: Array) -> None:
        for k in range(len(x)):
            term, envelope = x[k], math.sqrt(abs2(x[k]))
            for p in range(self.order):
                state.regressor[p * len(x) + k] = term
                term = term * envelope

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(sum(energy**k for k in range(1, self.order + 1)))

    def _describe(self) -> Rule:
        return super()._describe().but(weight_axes=(self.order, self.taps, ...))


class WidelyLinear(Structure):
    """Filters a complex signal and also its conjugate: y = h · x + g · conj(x).

    That is needed where the two parts are treated differently, as by I/Q imbalance. The weights
    are h and then g.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of the delay line.

    References
    ----------
    B. Picinbono and P. Chevalier, "Widely linear estimation with complex data", IEEE Transactions
    on Signal Processing 43(8), 1995.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(500, 2)) @ [1, 1j]
    >>> abs(al.WidelyLinear(al.NLMS(1)).run(x, x + 0.1 * x.conj()).weights).round(2)
    array([1. , 0.1])
    """

    linear = True

    @property
    def length(self) -> int:
        return 2 * self.size

    def build(self, state: State, x: Array) -> None:
        direct = window(state.regressor, 0, len(x))
        mirrored = window(state.regressor, len(x), len(x))
        for k in range(len(x)):
            direct[k], mirrored[k] = x[k], x[k].conjugate()

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(2 * energy)


class RandomFeatures(Structure):
    """A kernel filter of fixed size: it weights cosines of random projections of the delay line.

    That approximates the Gaussian kernel exp(−‖x − x′‖² / (2 bandwidth²)), and so can learn any
    smooth function of a short line. The error of the approximation falls as 1 / √features.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of the delay line.
    features : int
        How many cosines, and so weights.
    bandwidth : float, optional
        The kernel's width, in the reference's units. Left out, it is √(taps × channels), which
        suits a reference of unit power.
    seed : int
        Picks the projections. Weights mean something only with the seed that they were learned on.

    References
    ----------
    A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS, 2007.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-2, 2, 2000)
    >>> error = al.RandomFeatures(al.RLS(1), features=32).run(x, np.tanh(x)).error
    >>> bool(error[1000:].std() < 0.01)
    True
    """

    features: int = 128
    bandwidth: float | None = None
    seed: int = 0

    linear = True
    follows_level = restarts = False  # The cosines have one level, whatever the reference's.

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("features", self.features, most=self.filter.max_size)
        checks.count("seed", self.seed, least=0)
        if self.bandwidth is not None:
            checks.number("bandwidth", self.bandwidth, above=0)

    @property
    def length(self) -> int:
        return self.features

    @property
    def frequencies(self) -> Array:
        checks.count("features × taps × channels", self.features * self.size, most=2**26)
        rng, shape = np.random.default_rng([self.seed, 0]), (self.features, self.size)
        drawn: Array = rng.normal(size=shape)
        if np.iscomplexobj(self.zeros()):  # The two parts count as two inputs.
            drawn = drawn - 1j * rng.normal(size=shape)
        return np.asarray(drawn / (self.bandwidth or math.sqrt(self.size)), self.signal.dtype)

    @property
    def phases(self) -> Array:
        return np.random.default_rng([self.seed, 1]).uniform(0, 2 * np.pi, self.features)

    def law_power(self, power: Value) -> Value:
        return 1 / self.features

    def build(self, state: State, x: Array) -> None:
        amplitude = math.sqrt(2 / self.features)
        for k in range(self.features):
            angle = dot(self.frequencies[k], x).real + self.phases[k]
            state.regressor[k] = amplitude * math.cos(angle)

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(2.0)
