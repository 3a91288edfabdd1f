"""The signals from which a filter learns, and their second-order statistics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.progress import say_once
from adaptlab.scenarios.process import Process
from adaptlab.scenarios.signals import Impulsive, Independent, White

if TYPE_CHECKING:
    from adaptlab.scenarios.fitted import Fitted

MAX_LENGTH = 4096  # Of filters, plants and channels: their covariance is held as a matrix.


def padded(values: Array, length: int) -> Array:
    return np.pad(values, (0, length - len(values)))


@dataclass(frozen=True, eq=False)
class Jump:
    """An abrupt change of the plant.

    Parameters
    ----------
    at : int
        The first step at which the new plant is in force.
    plant : array_like

    Examples
    --------
    >>> al.Scenario(al.White(), [1.0], jump=al.Jump(at=300, plant=[-1.0])).after_jump().plant
    array([-1.])
    """

    at: int
    plant: ArrayLike

    def __post_init__(self) -> None:
        checks.count("at", self.at)
        vars(self)["plant"] = checks.constant("plant", self.plant, (1, 2))


@dataclass(frozen=True, eq=False)
class Scenario:
    """desired = plant ∗ input + noise, and reference = channel ∗ input + reference noise.

    With no `channel` the filter sees the input itself, and identifies the plant.

    Parameters
    ----------
    input : White, AR, ARMA, Tones, Impulsive, Recorded or Independent
    plant : array_like
        The impulse response to be matched. It may be longer than the filter. If it has a column
        for each of several channels, each is fed an independent copy of `input`.
    noise, reference_noise : float or signal
        A number is the variance of white Gaussian noise.
    drift : float or array_like
        The variance per step and tap, or the covariance, of a random walk of the optimal weights.
    jump : Jump or sequence of Jump, optional
    channel : array_like, optional
        The impulse response through which the filter sees the input.

    Examples
    --------
    >>> scenario = al.Scenario(al.White(), plant=[1, 0.5], noise=0.01)
    >>> print(scenario.wiener(taps=1), round(scenario.minimum_mse(taps=1), 2))
    [1.] 0.26
    """

    input: Process | Independent
    plant: ArrayLike
    noise: float | Process = 0.0
    drift: ArrayLike = 0.0
    _: KW_ONLY
    jump: Jump | Sequence[Jump] | None = None
    channel: ArrayLike | None = None
    reference_noise: float | Process = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.input, Process | Independent):
            raise TypeError(
                "input must be White, AR, ARMA, Independent, Tones or Recorded(samples), "
                f"not {type(self.input).__name__}"
            )
        if not self.input.covariance_of(1).any():
            raise ValueError("the input is silent")
        for each in (self.input, self.reference_noise):
            if isinstance(each, Process) and np.isinf(each.autocorrelation(1)[0]):
                raise ValueError(
                    "a signal of infinite power can only be the desired signal's noise"
                )
        for name in ("plant", "channel") if self.channel is not None else ("plant",):
            dimensions = (1, 2) if name == "plant" else (1,)
            vars(self)[name] = checks.constant(name, np.atleast_1d(getattr(self, name)), dimensions)
            checks.count(f"the length of the {name}", len(getattr(self, name)), most=MAX_LENGTH)
        for name in ("noise", "reference_noise"):
            if not isinstance(getattr(self, name), Process):
                vars(self)[name] = checks.number(name, getattr(self, name), least=0)
        if np.ndim(self.drift):
            vars(self)["drift"] = checks.covariance("drift", self.drift)
        else:
            vars(self)["drift"] = checks.number("drift", self.drift, least=0)
        if isinstance(self.input, Independent) and not self.is_direct:
            raise ValueError("Independent regressors have no delay line for a channel or its noise")
        if isinstance(self.input, Independent):
            self.input.covariance_of(len(self.response))  # Refuses too long a plant.
        if self.channels > 1 and (isinstance(self.input, Independent) or not self.is_direct):
            raise ValueError(
                "a plant with several channels takes independent signals directly. "
                "For anything else, use Scenario.generated"
            )
        if any(np.shape(jump.plant)[1:] != self.response.shape[1:] for jump in self.jumps):
            raise ValueError("a jump must keep the plant's number of channels")
        if any(a.at >= b.at for a, b in pairwise(self.jumps)):
            raise ValueError("jumps must be in order, each at a later step")

    @staticmethod
    def generated(draw: Callable[[np.random.Generator, int], tuple[Any, ...]]) -> "Scenario":
        """A scenario whose signals come from a NumPy function, which is called once for each run.

        Runs start with an empty delay line, as `Filter.run` does. Only plain runs can be drawn,
        so a study cannot search for the true mean, and says so.

        Parameters
        ----------
        draw : callable
            `draw(rng, steps)` returns the reference and the desired signal, shaped as for
            `Filter.run`, and perhaps the true weights. Those have the shape of the filter's, or
            another axis first, over the steps. They are needed for `emse` and `misalignment`.

        Returns
        -------
        Scenario

        Examples
        --------
        >>> def draw(rng, steps):
        ...     plant, x = rng.normal(size=4), rng.normal(size=steps)
        ...     return x, np.convolve(x, plant)[:steps] + rng.laplace(0, 0.01, steps), plant
        >>> curve = al.learning_curve(al.NLMS(4), al.Scenario.generated(draw), 200, 100, rng=0)
        >>> print(curve.misalignment_db[0].round(), curve.misalignment_db[-1] < -40)
        0.0 True
        """
        from adaptlab.scenarios.generated import Generated  # A subclass.

        return Generated(draw)

    @staticmethod
    def fitted(
        reference: ArrayLike,
        desired: ArrayLike,
        taps: int,
        *,
        delay: int | None = None,
        secondary: ArrayLike | None = None,
    ) -> "Fitted":
        """A scenario that replays a recorded pair, each run from a place of its own.

        Its `input` is the reference, its `plant` the Wiener filter, and its `noise` the rest of
        the desired signal. Offsets stay in, since a filter would meet them too.

        Parameters
        ----------
        reference : array_like, shape (n,) or (n, channels)
        desired : array_like, shape (n,)
        taps : int
            The length of the plant. Filters of any length can be studied.
        delay : int, optional
            Samples by which to delay the reference first; if negative, the desired signal is
            delayed. Left out, it is zero unless the strongest path lies outside the taps.
        secondary : array_like, optional
            The path of a filtered-x filter. It supplies a part of the delay, and the rest is
            never negative.

        Returns
        -------
        Scenario
            Its `delay` is the one applied, which the filter will need in front of it too: give it
            to `export`. Its `pair` holds the two signals with that delay, to give to `run`.

        Examples
        --------
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
        >>> scenario = al.Scenario.fitted(x, np.convolve(x, [1, 0.5])[:20_000] + 0.1 * noise, 2)
        >>> print(scenario.plant.round(2), round(scenario.noise_power, 3), scenario.delay)
        [1.  0.5] 0.01 0
        """
        from adaptlab.scenarios.fitted import Fitted  # A subclass.

        scenario = Fitted.of(reference, desired, taps, delay, secondary)
        if scenario.delay and delay is None:
            say_once(
                f"adaptlab: the echo lies outside the filter's {taps} taps, so this scenario "
                f"delays the {'reference' if scenario.delay > 0 else 'desired signal'} by "
                f"{abs(scenario.delay):,} samples. Run the filter on scenario.pair, and export it "
                "with delay=scenario.delay"
            )
        return scenario

    @classmethod
    def equalization(
        cls, channel: ArrayLike, *, delay: int, symbols: str = "qpsk", noise: float | Process = 0.0
    ) -> Self:
        """Recover the symbol sent `delay` steps ago from the noisy output of a channel."""
        plant = np.eye(1, checks.count("delay", delay, 0, MAX_LENGTH - 1) + 1, delay)[0]
        return cls(White(1.0, symbols), plant, channel=channel, reference_noise=noise)

    @classmethod
    def prediction(cls, input: Process, ahead: int = 1) -> Self:
        """Predict a signal from its samples of `ahead` steps ago and earlier."""
        delay = np.eye(1, checks.count("ahead", ahead, 1, MAX_LENGTH - 1) + 1, ahead)[0]
        return cls(input, [1.0], channel=delay)

    @property
    def response(self) -> Array:
        """The plant, as an array."""
        return np.asarray(self.plant)

    @property
    def channels(self) -> int:
        return math.prod(self.response.shape[1:])

    @property
    def outputs(self) -> int:
        return 1

    @property
    def jumps(self) -> tuple[Jump, ...]:
        return (self.jump,) if isinstance(self.jump, Jump) else tuple(self.jump or ())

    @cached_property
    def stages(self) -> tuple[Self, ...]:
        """The scenario as it is at the start, and after each jump."""
        return self, *(replace(self, plant=jump.plant, jump=None) for jump in self.jumps)

    @cached_property
    def tamed(self) -> Self:
        """The same with noise of finite power, to give errors a scale when the noise has none."""
        if self.noise_power != math.inf:
            return self
        return replace(self, noise=self.as_process(self.noise).recipe().power)

    @property
    def is_direct(self) -> bool:
        """Whether the filter sees the input itself."""
        return self.channel is None and self.reference_noise == 0

    @cached_property
    def is_complex(self) -> bool:
        signals = [self.input, self.noise, self.reference_noise]
        arrays = [self.plant, self.channel, self.drift, *(jump.plant for jump in self.jumps)]
        return any(getattr(each, "is_complex", False) for each in signals) or any(
            np.asarray(array).dtype.kind == "c" for array in arrays
        )

    @property
    def drifts(self) -> bool:
        return bool(np.any(self.drift))

    @property
    def has_white_noise(self) -> bool:
        return isinstance(self.as_process(self.noise), White | Impulsive)

    @property
    def noise_power(self) -> float:
        return float(self.as_process(self.noise).autocorrelation(1)[0].real)

    @cached_property
    def desired_power(self) -> float:
        columns = self.response.reshape(len(self.response), -1).T
        return sum(map(self._output_power, columns)) + self.noise_power

    def as_process(self, noise: float | Process) -> Process:
        """A variance stands for white Gaussian noise, complex if the scenario is."""
        if isinstance(noise, Process):
            return noise
        return White(noise, "complex" if self.is_complex else "gaussian")

    def memories(self, runs: int, rng: np.random.Generator) -> dict[str, Array]:
        """What each run remembers of each signal at its start."""
        return {
            "input_memory": np.hstack([self.input.memory(runs, rng) for _ in range(self.channels)]),
            "noise_memory": self.as_process(self.noise).memory(runs, rng),
            "sensor_memory": self.as_process(self.reference_noise).memory(runs, rng),
        }

    def after_jump(self) -> Self:
        """The scenario as it is after its last jump."""
        return self.stages[-1]

    def lasting(self, steps: int) -> Self:
        """The same, knowing how long its runs will be."""
        return self

    def steady(self) -> Self:
        """The same with a plant that neither jumps nor drifts."""
        return replace(self, jump=None, drift=0.0)

    def fits(self, taps: int) -> bool:
        """Whether the plant itself is the best that a filter of this length can do."""
        return self.is_direct and not self.response[taps:].any()

    def identifies(self, taps: int) -> bool:
        """Whether this is the textbook case: a plant that fits and stays, and white noise."""
        return self.fits(taps) and self.has_white_noise and not self.jumps and self.channels == 1

    def span(self, taps: int) -> int:
        """How many input samples the regressor and the desired signal depend on."""
        checks.count("taps in a scenario", taps, most=MAX_LENGTH)
        reach = taps + len(self._channel) - 1
        return max(reach, *(len(stage.response) for stage in self.stages))

    def covariance(self, taps: int) -> Array:
        """R = E[x xᴴ] of the regressor."""
        if self.is_direct:
            checks.count("taps in a scenario", taps * self.channels, most=MAX_LENGTH)
            one = self.input.covariance_of(taps)
            return one if self.channels == 1 else np.kron(one, np.eye(self.channels))
        mixing = self._mixing(taps)
        covariance: Array = mixing @ self.input.covariance_of(self.span(taps)) @ mixing.conj().T
        return covariance + self.as_process(self.reference_noise).covariance_of(taps)

    def reference_power(self, taps: int) -> float:
        """The mean eigenvalue of the regressor's covariance."""
        size = taps if isinstance(self.input, Independent) else 1  # Others are stationary.
        return float(self.covariance(size).diagonal().real.mean())

    def wiener(self, taps: int) -> Array:
        """The weights of least mean-square error; the smallest such, if there are many.

        Several channels are interleaved, as in a filter's `weights.ravel()`.
        """
        if self.fits(taps):
            return padded(self.response[:taps].ravel(), taps * self.channels)
        if self.response.ndim > 1:
            return np.column_stack([each.wiener(taps) for each in self._by_channel()]).ravel()
        if taps not in self._solutions:
            span = self.span(taps)
            plant = padded(self.response, span)
            cross = self._mixing(taps) @ self.input.covariance_of(span) @ plant.conj()
            self._solutions[taps] = np.linalg.lstsq(self.covariance(taps), cross)[0].conj()
        return self._solutions[taps].copy()

    def unexplained(self, taps: int) -> Array:
        """The response from the input to the Wiener filter's error."""
        response = padded(self.response, self.span(taps))
        return response - padded(np.convolve(self.wiener(taps), self._channel), len(response))

    def minimum_mse(self, taps: int) -> float:
        if self.fits(taps):
            return self.noise_power
        if self.response.ndim > 1:
            return sum(each.minimum_mse(taps) for each in self._by_channel()) + self.noise_power
        wiener = self.wiener(taps)
        sensed = wiener @ self.as_process(self.reference_noise).covariance_of(taps) @ wiener.conj()
        return self._output_power(self.unexplained(taps)) + float(sensed.real) + self.noise_power

    def drift_covariance(self, taps: int) -> Array:
        drift, size = np.asarray(self.drift), taps * self.channels
        if drift.ndim and len(drift) != size:
            raise ValueError(
                f"drift is {len(drift)} × {len(drift)}, but the filter has {size} weights"
            )
        return drift if drift.ndim else drift * np.eye(size)

    def _by_channel(self) -> list[Self]:
        return [replace(self, plant=each, noise=0.0, jump=None) for each in self.response.T]

    @cached_property
    def _solutions(self) -> dict[int, Array]:
        return {}

    @property
    def _channel(self) -> Array:
        return np.ones(1) if self.channel is None else np.asarray(self.channel)

    def _mixing(self, taps: int) -> Array:
        """The matrix that makes a regressor from the last `span` input samples."""
        row = padded(self._channel, self.span(taps))
        matrix: Array = linalg.toeplitz(padded(row[:1], taps), row)
        return matrix

    def _output_power(self, response: Array) -> float:
        if isinstance(self.input, Independent):
            power = response @ self.input.covariance_of(len(response)) @ response.conj()
        else:  # Without the matrix, which for a long plant would cost more than a small study.
            terms = np.correlate(response, response, "full")[len(response) - 1 :]
            terms = terms * self.input.autocorrelation(len(response)).conj()
            power = 2 * terms.sum() - terms[0]
        return max(float(power.real), 0)
