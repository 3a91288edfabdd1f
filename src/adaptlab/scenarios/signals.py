"""Random signals, to serve as a scenario's input or as its noise."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, linalg

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.scenarios.distributions import distribution
from adaptlab.scenarios.process import Process, Recipe, Source, square_root


@dataclass(frozen=True)
class White(Process):
    """Independent samples. As an input, they pass through the filter's delay line.

    Parameters
    ----------
    power : float
    distribution : str
        "gaussian", "uniform", "laplace", "binary", "complex", or a constellation such as "qpsk".

    Examples
    --------
    >>> al.White(2.0, "binary").autocorrelation(3)
    array([2., 0., 0.])
    """

    power: float = 1.0
    distribution: str = "gaussian"

    def __post_init__(self) -> None:
        self._set(power=checks.number("power", self.power, least=0))
        distribution(self.distribution)

    @property
    def is_complex(self) -> bool:
        return distribution(self.distribution).is_complex

    def autocorrelation(self, lags: int) -> Array:
        return np.pad([self.power], (0, lags - 1))

    def recipe(self) -> Recipe:
        return Recipe(distribution(self.distribution), self.power)


@dataclass(frozen=True)
class Impulsive(Process):
    """Independent Gaussian samples, of which a few are far louder than the rest.

    Parameters
    ----------
    background : float
        The power of most samples.
    probability, impulse : float
        The share of the loud samples, and their power.

    Examples
    --------
    >>> round(al.Impulsive(1e-3, probability=0.01, impulse=100).power, 3)
    1.001
    """

    background: float
    probability: float = 0.01
    impulse: float = 1.0

    def __post_init__(self) -> None:
        checks.number("background", self.background, least=0)
        checks.number("probability", self.probability, least=0, most=1)
        checks.number("impulse", self.impulse, least=0)

    @property
    def power(self) -> float:
        return (1 - self.probability) * self.background + self.probability * self.impulse

    @property
    def is_complex(self) -> bool:
        return False

    def autocorrelation(self, lags: int) -> Array:
        return White(self.power).autocorrelation(lags)

    def recipe(self) -> Recipe:
        if self.probability in (0, 1):
            return Recipe(power=self.power)
        if self.impulse < self.background:
            return Impulsive(self.impulse, 1 - self.probability, self.background).recipe()
        return Recipe(power=self.background, impulses=(self.probability, self.impulse))

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        """Whether the last sample was an impulse, for a search that draws them in clusters."""
        return np.zeros((runs, 1 if self.recipe().impulses[0] else 0))


@dataclass(frozen=True)
class Stable(Process):
    """Symmetric α-stable noise, whose characteristic function is exp(−|scale · t|^α).

    Below α = 2 it has no variance, so the mean-square error is infinite too. Judge a filter in it
    by a curve's `misalignment` or `emse`.

    Parameters
    ----------
    alpha : float
        From 0.1 to 2. The smaller, the heavier the tails: 1 is Cauchy, and 2 is Gaussian.
    scale : float
        The dispersion is `scale ** alpha`. At α = 2 the variance is `2 * scale ** 2`.

    References
    ----------
    J. M. Chambers, C. L. Mallows and B. W. Stuck, "A method for simulating stable random
    variables", Journal of the American Statistical Association 71, 1976.

    Examples
    --------
    >>> al.Stable(1.5, scale=0.1).power, al.Stable(2, scale=0.5).power
    (inf, 0.5)
    """

    alpha: float
    scale: float = 1.0

    def __post_init__(self) -> None:
        checks.number("alpha", self.alpha, least=0.1, most=2)
        checks.number("scale", self.scale, above=0)

    @property
    def power(self) -> float:
        return 2 * self.scale**2 if self.alpha == 2 else math.inf

    @property
    def is_complex(self) -> bool:
        return False

    def autocorrelation(self, lags: int) -> Array:
        return np.pad([self.power], (0, lags - 1))

    def recipe(self) -> Recipe:
        return Recipe(distribution("gaussian"), 2 * self.scale**2, stability=self.alpha)


@dataclass(frozen=True, eq=False)
class AR(Process):
    """x[n] = Σ a[k] x[n − 1 − k] + Gaussian innovation, stationary from the first sample.

    Parameters
    ----------
    coefficients : array_like
        The a[k]. Complex ones make the signal complex.
    power : float
        That of the signal, not of the innovation.
    distribution : {"gaussian", "complex"}

    Examples
    --------
    >>> al.AR([0.9]).autocorrelation(3).round(2)
    array([1.  , 0.9 , 0.81])
    """

    coefficients: ArrayLike
    power: float = 1.0
    distribution: str = field(default="gaussian", kw_only=True)

    def __post_init__(self) -> None:
        self._set(
            coefficients=checks.constant("coefficients", np.atleast_1d(self.coefficients)),
            power=checks.number("power", self.power, above=0),
        )
        checks.count("the order of an AR process", len(self.feedback), most=512)
        if self.distribution not in ("gaussian", "complex"):
            raise ValueError(f"an AR process is gaussian or complex, not {self.distribution!r}")
        if np.iscomplexobj(self.feedback):
            self._set(distribution="complex")
        radius = abs(np.roots(self.polynomial)).max()
        if radius >= 1 - 1e-9:
            raise ValueError(
                f"the AR process is not stationary: it has a pole of radius {radius:.4g}"
            )

    @property
    def feedback(self) -> Array:
        return np.asarray(self.coefficients)

    @property
    def polynomial(self) -> Array:
        return np.concatenate([[1], -self.feedback])

    @property
    def is_complex(self) -> bool:
        return self.distribution == "complex"

    @cached_property
    def _unit_memory(self) -> Array:
        """The covariance of the last `order` samples, for innovations of unit power."""
        shift = linalg.companion(self.polynomial)
        drive = np.zeros(shift.shape)
        drive[0, 0] = 1
        covariance: Array = linalg.solve_discrete_lyapunov(shift, drive)
        return covariance

    @property
    def innovation_power(self) -> float:
        return float(self.power / self._unit_memory[0, 0].real)

    def autocorrelation(self, lags: int) -> Array:
        # Past the order, the autocorrelation obeys the process's own recursion.
        known = self.innovation_power * self._unit_memory[0]
        order, values = len(known), np.pad(known, (0, max(lags - len(known), 0)))
        for lag in range(order, lags):
            values[lag] = self.feedback[::-1] @ values[lag - order : lag]
        return values[:lags]

    def recipe(self) -> Recipe:
        return Recipe(distribution(self.distribution), self.innovation_power, self.feedback)

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        shape = runs, len(self.feedback)
        draws: Array = rng.normal(size=shape)
        if self.is_complex:
            draws = (draws + 1j * rng.normal(size=shape)) / np.sqrt(2)
        return np.asarray(draws @ square_root(self.covariance_of(shape[1])).T)


@dataclass(frozen=True, eq=False)
class ARMA(Process):
    """x[n] = Σ a[k] x[n − 1 − k] + w[n] + Σ b[k] w[n − 1 − k], for Gaussian innovations w.

    It is stationary from the first sample.

    Parameters
    ----------
    autoregressive, moving_average : array_like
        The a[k], which may be none, and the b[k]. Complex ones make the signal complex.
    power : float
        That of the signal, not of the innovation.
    distribution : {"gaussian", "complex"}

    Examples
    --------
    >>> al.ARMA([], [1.0]).autocorrelation(3).round(2)
    array([1. , 0.5, 0. ])
    """

    autoregressive: ArrayLike
    moving_average: ArrayLike
    power: float = 1.0
    distribution: str = field(default="gaussian", kw_only=True)

    def __post_init__(self) -> None:
        b = checks.constant("moving_average", np.atleast_1d(self.moving_average))
        a = checks.samples("autoregressive", np.atleast_1d(self.autoregressive))
        name = "complex" if np.iscomplexobj(b) else self.distribution
        inner = AR(np.pad(a, (0, max(len(b) - len(a), 0))), distribution=name)
        power = checks.number("power", self.power, above=0)
        self._set(moving_average=b, power=power, distribution=inner.distribution, _inner=inner)
        self._set(_inner=replace(inner, power=power / self.autocorrelation(1)[0].real))

    _inner: AR = field(init=False, repr=False)  # The signal before its moving average.

    @property
    def is_complex(self) -> bool:
        return self._inner.is_complex

    def autocorrelation(self, lags: int) -> Array:
        numerator = np.concatenate([[1], np.asarray(self.moving_average)])
        order, inner = len(numerator) - 1, self._inner.autocorrelation(lags + len(numerator) - 1)
        both_sides = np.concatenate([inner[order:0:-1].conj(), inner])
        return np.convolve(both_sides, np.correlate(numerator, numerator, "full"), "valid")

    def recipe(self) -> Recipe:
        return replace(self._inner.recipe(), feedforward=np.asarray(self.moving_average))

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        return self._inner.memory(runs, rng)


@dataclass(frozen=True, eq=False)
class Tones(Process):
    """Sinusoids of random phase in white Gaussian noise.

    Parameters
    ----------
    frequencies : array_like
        In cycles per sample.
    powers : float or array_like
        One power for all the tones, or one for each.
    noise : float
        The power of the noise.
    distribution : {"gaussian", "complex"}
        With "complex" the tones are complex exponentials.

    Examples
    --------
    >>> al.Tones([0.1, 0.2], noise=0.5).power
    2.5
    """

    frequencies: ArrayLike
    powers: ArrayLike = 1.0
    noise: float = 0.0
    distribution: str = field(default="gaussian", kw_only=True)

    def __post_init__(self) -> None:
        frequencies = checks.constant("frequencies", np.atleast_1d(self.frequencies))
        powers = checks.constant("powers", np.atleast_1d(self.powers))
        if np.iscomplexobj(frequencies) or abs(frequencies).max() > 0.5:
            raise ValueError("frequencies are in cycles per sample, from -0.5 to 0.5")
        if np.iscomplexobj(powers) or powers.min() < 0 or len(powers) not in (1, len(frequencies)):
            raise ValueError("powers must be one non-negative number, or one for each tone")
        if self.distribution not in ("gaussian", "complex"):
            raise ValueError(
                f"the noise of Tones is gaussian or complex, not {self.distribution!r}"
            )
        checks.number("noise", self.noise, least=0)
        self._set(frequencies=frequencies, powers=np.broadcast_to(powers, frequencies.shape))

    @property
    def power(self) -> float:
        return float(np.sum(np.asarray(self.powers))) + self.noise

    @property
    def is_complex(self) -> bool:
        return self.distribution == "complex"

    def autocorrelation(self, lags: int) -> Array:
        turns = np.exp(2j * np.pi * np.outer(np.arange(lags), np.asarray(self.frequencies)))
        tones = (turns if self.is_complex else turns.real) @ np.asarray(self.powers)
        total: Array = tones + White(self.noise).autocorrelation(lags)
        return total

    def recipe(self) -> Recipe:
        samples = distribution(self.distribution)
        return Recipe(samples, self.noise, frequencies=np.asarray(self.frequencies))

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        """Each tone's last two samples."""
        frequencies, powers = np.asarray(self.frequencies), np.asarray(self.powers)
        turns = rng.random((runs, len(powers), 1)) - np.outer(frequencies, [0, 1])
        tones: Array = (np.sqrt(powers)[:, None] * np.exp(2j * np.pi * turns)).reshape(runs, -1)
        return tones if self.is_complex else np.sqrt(2) * tones.real


@dataclass(frozen=True, eq=False)
class Recorded(Process):
    """A recording, played from a random place in each run and looped at its end.

    Parameters
    ----------
    samples : array_like

    Examples
    --------
    >>> round(al.Recorded([1.0, -1.0, 2.0]).power, 2)
    2.0
    """

    samples: ArrayLike

    def __post_init__(self) -> None:
        self._set(samples=checks.constant("the recording", self.samples))
        checks.count("the length of a recording", len(self.loop), least=2, most=2**31 - 1)

    def __repr__(self) -> str:
        return f"Recorded({len(self.loop):,} samples)"

    @property
    def loop(self) -> Array:
        return np.asarray(self.samples)

    @property
    def power(self) -> float:
        return float(self._circular[0].real)

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self.loop)

    @cached_property
    def _circular(self) -> Array:
        correlation: Array = fft.ifft(abs(fft.fft(self.loop)) ** 2) / len(self.loop)
        return correlation if self.is_complex else correlation.real.copy()

    def autocorrelation(self, lags: int) -> Array:
        return self._circular.take(np.arange(lags), mode="wrap")

    def recipe(self) -> Recipe:
        return Recipe(recording=self.loop)

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        """Each start is uniform, and together they cover the recording evenly."""
        places: Array = (rng.permutation(runs) + rng.random()) / runs * len(self.loop)
        return places[:, None] // 1


@dataclass(frozen=True, eq=False)
class Independent(Source):
    """A fresh regressor at each step, √covariance · z for independent z: no delay line.

    This is what independence theory assumes.

    Parameters
    ----------
    covariance : array_like
        A matrix, or a vector for a diagonal one.
    distribution : str
        That of z, as for `White`.

    Examples
    --------
    >>> al.Independent([1.0, 16.0]).power
    8.5
    """

    covariance: ArrayLike
    distribution: str = "gaussian"

    def __post_init__(self) -> None:
        vars(self)["covariance"] = checks.covariance("covariance", self.covariance)
        if np.iscomplexobj(self.matrix) and self.distribution == "gaussian":
            vars(self)["distribution"] = "complex"
        distribution(self.distribution)

    def __repr__(self) -> str:
        return f"Independent({len(self.matrix)} × {len(self.matrix)}, {self.distribution!r})"

    @property
    def matrix(self) -> Array:
        return np.asarray(self.covariance)

    @property
    def power(self) -> float:
        return float(self.matrix.diagonal().real.mean())

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self.matrix) or distribution(self.distribution).is_complex

    def covariance_of(self, length: int) -> Array:
        if length > len(self.matrix):
            raise ValueError(
                f"the independent regressors have {len(self.matrix)} elements, "
                f"too few for {length} taps"
            )
        return self.matrix[:length, :length]

    def recipe(self) -> Recipe:
        samples = distribution(self.distribution)
        if np.array_equal(self.matrix, self.power * np.eye(len(self.matrix))):
            return Recipe(samples, self.power)
        return Recipe(samples, mixing=square_root(self.matrix))
