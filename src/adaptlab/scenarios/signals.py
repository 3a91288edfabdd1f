"""Random signals, to serve as a scenario's input or as its noise."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, linalg, signal

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.scenarios.distributions import distribution


class Process:
    """A stationary signal."""

    @property
    def is_complex(self) -> bool:
        raise NotImplementedError

    def autocorrelation(self, lags: int) -> Array:
        """E[x(n) conj(x(n − k))] for k from 0 to lags − 1."""
        raise NotImplementedError

    def covariance_of(self, length: int) -> Array:
        """E[x xᴴ] for `length` samples, newest first."""
        matrix: Array = linalg.toeplitz(self.autocorrelation(length).conj())
        return matrix

    def _check(self, **values: object) -> None:
        vars(self).update(values)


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
        self._check(power=checks.number("power", self.power, least=0))
        distribution(self.distribution)

    @property
    def is_complex(self) -> bool:
        return distribution(self.distribution).is_complex

    def autocorrelation(self, lags: int) -> Array:
        return np.pad([self.power], (0, lags - 1))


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
        self._check(
            coefficients=checks.constant("coefficients", np.atleast_1d(self.coefficients)),
            power=checks.number("power", self.power, above=0),
        )
        checks.count("the order of an AR process", len(self.feedback), most=512)
        if self.distribution not in ("gaussian", "complex"):
            raise ValueError(f"an AR process is gaussian or complex, not {self.distribution!r}")
        if np.iscomplexobj(self.feedback):
            self._check(distribution="complex")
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
        memory = signal.lfiltic([1], self.polynomial, known[::-1])
        rest, _ = signal.lfilter([1], self.polynomial, np.zeros(lags), zi=memory)
        return np.concatenate([known, rest])[:lags]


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
        self._check(frequencies=frequencies, powers=np.broadcast_to(powers, frequencies.shape))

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
        self._check(samples=checks.constant("the recording", self.samples))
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


@dataclass(frozen=True, eq=False)
class Independent:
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


def square_root(covariance: Array) -> Array:
    """The Hermitian square root, which exists for singular matrices too."""
    eigenvalues, vectors = np.linalg.eigh(covariance)
    root: Array = vectors * np.sqrt(eigenvalues.clip(0)) @ vectors.conj().T
    return root
