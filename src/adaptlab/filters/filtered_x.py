"""Filters whose output passes through a secondary path, as in active noise control."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined, with_arrays
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import delay, dot, energy
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, State
from adaptlab.filters.gradient import LMS, NLMS, ratio
from adaptlab.filters.rule import Rule, is_users
from adaptlab.filters.sliding import ROOM, SPARE, is_inexact, slide
from adaptlab.filters.streaming import filtered_look_ahead
from adaptlab.filters.streaming.passes import adapt


class FilteredX(Filter):
    """Filtered-x LMS: e = d − secondary ∗ y,   w ← w + step · e · conj(estimate ∗ x).

    The output that `run` reports is what arrives at the microphone, `secondary` ∗ y. To drive a
    real loudspeaker, use `Stream.output` and `Stream.learn`. With several microphones the updates
    add up, and with several loudspeakers the weights have a last axis for them.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.
    secondary : array_like, shape (length,) or (length, microphones, loudspeakers)
        The impulse response from the filter's output y to where the error is measured.
    estimate : array_like, optional
        The filter's model of `secondary`. Left out, it is a perfect one.

    References
    ----------
    S. J. Elliott, I. M. Stothers and P. A. Nelson, "A multiple error LMS algorithm and its
    application to the active control of sound and vibration", IEEE Transactions on Acoustics,
    Speech, and Signal Processing 35(10), 1987.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> control = al.FilteredX(1, step=0.05, secondary=[0, 0.5])
    >>> control.run(x, np.convolve(x, [0, 1])[:2000]).weights.round(2)
    array([2.])
    """

    step: float | None = None
    _: KW_ONLY
    leak: float = 0.0
    secondary: ArrayLike = (1.0,)
    estimate: ArrayLike | None = None

    name = "fxlms"
    linear = True
    scaled_state = ("outputs",)
    single_precision = True
    needs_delay_line = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("secondary",) if self.estimate is None else ("secondary", "estimate"):
            vars(self)[name] = response = checks.constant(name, getattr(self, name), (1, 3))
            checks.count(f"the length of {name}", len(response), most=checks.MAX_TAPS)
            if not response.any():
                raise ValueError(f"{name} is all zeros, so the filter could not affect the error")
            if response.shape[1:] != np.shape(self.secondary)[1:]:
                raise ValueError(
                    "estimate and secondary must have the same microphones and loudspeakers"
                )

    @property
    def output_count(self) -> int:
        return (*np.shape(self.secondary), 1)[1]

    @property
    def loudspeakers(self) -> int:
        return (*np.shape(self.secondary), 1, 1)[2]

    def _describe(self) -> Rule:
        rule, loudspeakers = super()._describe(), np.shape(self.secondary)[2:]
        return rule.but(
            weight_count=self.size * self.loudspeakers,
            weight_axes=(self.taps, ..., *loudspeakers),
            transversal=np.array_equal(self.secondary, [1]),
            stream_kernel=filtered_look_ahead.look_ahead if self.looks_ahead else adapt,
            emitted_shape=loudspeakers,
        )

    @property
    def law(self) -> LMS:
        """Updates the weights once for each microphone."""
        return LMS(self.taps, self.step, leak=self.leak / self.output_count).prepared(self.signal)

    @property
    def compensated(self) -> bool:
        """Whether to learn from the error that the present weights would have left."""
        return False

    @property
    def is_perfect(self) -> bool:
        return self.estimate is None

    def _by_microphone(self, response: ArrayLike | None) -> Array:
        """Shape (microphones, length, loudspeakers), with one length for both responses."""
        given = np.asarray(self.secondary if response is None else response)
        narrowest = np.complex64 if self.is_complex else np.float32
        length = max(
            np.shape(each)[0] for each in (self.secondary, self.estimate) if each is not None
        )
        paths = np.zeros(
            (length, self.output_count, self.loudspeakers),
            np.result_type(self.signal.dtype, narrowest),
        )
        paths[: len(given)] = given.reshape(len(given), *paths.shape[1:])
        return paths.transpose(1, 0, 2)

    @property
    def path(self) -> Array:
        return self._by_microphone(self.secondary).reshape(self.output_count, -1)

    @property
    def model_path(self) -> Array:
        return self._by_microphone(self.estimate).reshape(self.output_count, -1)

    @property
    def model(self) -> Array:
        return self._by_microphone(self.estimate).transpose(0, 2, 1)

    @property
    def mean_delay(self) -> float:
        """The centre of the model's energy, in samples."""
        energies = np.sum(abs(self.model) ** 2, axis=(0, 1))
        return float(np.average(np.arange(len(energies)), weights=energies))

    @property
    def power_gain(self) -> float:
        return float(np.sum(abs(self.model) ** 2, dtype=float))

    @property
    def room(self) -> int:
        return min(ROOM, max(self.taps, self.model.shape[2]))

    def start(self) -> dict[str, Any]:
        extra = self.room + (BLOCK + SPARE if self.looks_ahead else 0)
        length, hop = self.model.shape[2] + extra, self.signal.channels * self.loudspeakers
        return {
            "weights": self.zeros(self.size * self.loudspeakers),
            "reference_power": self.power_gain * self.signal.power,  # As the law sees it.
            "newest": 0,  # Of each of these three lines.
            "outputs": self.zeros(length * self.loudspeakers),
            "inputs": self.zeros(self.signal.channels, length),
            "filtered": self.zeros(self.output_count, (self.taps + extra) * hop),
        }

    def follow_level(self, state: State, power: float) -> None:
        state.reference_power = self.power_gain * power

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        self.play(state, x, desired, error, len(state.inputs), self.loudspeakers)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        if len(error) == len(state.inputs) == self.loudspeakers == 1:
            one = window(error, 0, 1)  # With the sizes spelled out, the loops over them vanish.
            self.play(state, x, desired, one, 1, 1)
            self.learn(state, desired, one, 1)
        else:
            self.hold_outputs(state, x, desired, error, False)
            self.learn(state, desired, error, len(state.inputs) * self.loudspeakers)

    def play(
        self, state: State, x: Array, desired: Array, error: Array, channels: int, speakers: int
    ) -> None:
        """Filter the reference, send the output along the paths, and find the errors."""
        hop = channels * speakers
        if state.newest == 0:
            self.make_room(state, hop)
        state.newest = newest = state.newest - 1
        sent = self.sent(state)
        for c in range(channels):
            state.inputs[c, newest] = x[c]
        for s in range(speakers):
            sent[s] = dot(state.weights, x) if speakers == 1 else dot(x, state.weights[s::speakers])
        for m in range(len(error)):
            filtered = self.filtered(state, m, hop)
            for c in range(channels):
                inputs = window(state.inputs[c], newest, self.model.shape[2])
                for s in range(speakers):
                    filtered[c * speakers + s] = dot(self.model[m, s], inputs)
            error[m] = desired[m] - dot(self.path[m], sent)
        self.follow_energy(state, len(error), hop)

    @outlined
    def make_room(self, state: State, hop: int) -> None:
        places, state.newest = self.room - state.newest, self.room
        delay(state.outputs, places * self.loudspeakers)
        for c in range(len(state.inputs)):
            delay(state.inputs[c], places)
        for m in range(len(state.filtered)):
            delay(state.filtered[m], places * hop)

    @with_arrays
    def sent(self, state: State) -> Array:
        """The outputs that are still on their way along the paths, newest first."""
        return window(state.outputs, state.newest * self.loudspeakers, self.path.shape[1])

    @with_arrays
    def filtered(self, state: State, microphone: int, hop: int) -> Array:
        """The regressor as it would reach a microphone, by the model."""
        return window(state.filtered[microphone], state.newest * hop, len(state.weights))

    def follow_energy(self, state: State, microphones: int, hop: int) -> None:
        """Keep what `step_in_force` needs to know of the filtered regressors."""

    def step_in_force(self, state: State) -> Value:
        return self.law.step

    def learn(self, state: State, desired: Array, error: Array, hop: int) -> None:
        gain = self.step_in_force(state)
        for m in range(len(error)):
            missed, filtered = error[m], self.filtered(state, m, hop)
            if self.compensated:
                disturbance = self.disturbance(state, m, desired[m], missed)
                missed = disturbance - dot(state.weights, filtered)
            self.law.descend(state, gain * missed, filtered)

    def disturbance(self, state: State, microphone: int, desired: Value, error: Value) -> Value:
        """What the microphone would have measured with the loudspeakers off, by the model."""
        if self.is_perfect:
            return desired
        return error + dot(self.model_path[microphone], self.sent(state))

    @property
    def looks_ahead(self) -> bool:
        is_single = self.output_count == self.loudspeakers == self.signal.channels == 1
        is_long = self.taps >= BLOCK and self.taps + self.model.shape[2] >= 128
        return is_single and is_long and not self.leak and not is_users(self)

    def emit(self, state: State, sent: Array) -> None:
        for s in range(len(sent)):
            sent[s] = self.sent(state)[s]

    def safe_step(self, energy: float) -> float:
        loudest = float(np.sum(abs(self.model).sum(axis=2) ** 2))
        return 1 / ((1.0 if self.normalized else energy * loudest) * (1 + self.mean_delay))


class FilteredXNLMS(FilteredX):
    """`FilteredX` with its step divided by regularization + ‖estimate ∗ x‖².

    Parameters
    ----------
    taps, regularization, leak
        As in `NLMS`.
    step : float, optional
        Left out, it is 0.5 / (1 + the path's mean delay), and the filter uses its model to take
        the path's lag out of the error (modified filtered-x). With a perfect model that is stable
        on any input, however the path rings.
    secondary, estimate
        As in `FilteredX`.

    References
    ----------
    E. Bjarnason, "Active noise cancellation using a modified form of the filtered-x LMS
    algorithm", EUSIPCO, 1992.

    Examples
    --------
    >>> hum = np.sin(0.2 * np.arange(2000))
    >>> left = al.FilteredXNLMS(8, secondary=[0, 0, 0.5]).run(hum, np.roll(hum, 9)).error
    >>> bool(abs(left[-100:]).max() < 1e-3)
    True
    """

    regularization: float | None = None

    name = "fxnlms"
    linear = True
    normalized = True
    needs_step = False

    @property
    def law(self) -> NLMS:
        step, leak = self.step or 0.5 / (1 + self.mean_delay), self.leak / self.output_count
        return NLMS(self.taps, step, self.regularization, leak=leak).prepared(self.signal)

    @property
    def compensated(self) -> bool:
        return self.step is None

    @property
    def follows_level(self) -> bool:
        return self.regularization is None

    def start(self) -> dict[str, Any]:
        return super().start() | {"energy": self.zeros(1), "accumulated": 0.0}

    def follow_energy(self, state: State, microphones: int, hop: int) -> None:
        size = len(state.weights)
        for m in range(microphones):
            line = window(state.filtered[m], state.newest * hop, size + hop)
            state.accumulated += slide(window(state.energy, 0, 1), line, line, size, hop)
        if is_inexact(state.energy, state.accumulated):
            state.energy[0], state.accumulated = 0.0, 0.0
            for m in range(microphones):
                state.energy[0] += energy(self.filtered(state, m, hop))

    def step_in_force(self, state: State) -> Value:
        """The microphones are normalised as one."""
        regularization = self.law.epsilon_at(state.reference_power)
        return ratio(self.law.step, regularization + state.energy[0].real)
