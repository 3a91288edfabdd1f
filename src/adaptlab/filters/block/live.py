"""`FrequencyKalman`, set up to meet speech with no warning and no second pass."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, dot, energy
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.block.kalman import FrequencyKalman, under_prior
from adaptlab.filters.block.partitioned import fold, unfold
from adaptlab.filters.block.transform import backward, forward
from adaptlab.filters.gradient import ratio
from adaptlab.filters.streaming.level import PAUSE, follow, new_level

EMPHASIS = 0.8  # The zero of a filter that flattens speech, so that low bins leak less into high.
# Inputs come at about unit power. Blocks with less than this share of it barely move the prior,
# which their noise would otherwise make vast.
FAINT = 1e-4
RANGE = 1e7  # Signals within this factor of one are safe in single precision.
NOTCH = 0.005  # Where the whitener's power gain is below this, the noise counts for more.
MOST_COLOUR = 4.0  # A gain this much higher on plain signals than on whitened ones is a nuisance's.
LEAP = 10.0  # A prior that rises so at once belies the past, as when a gated microphone opens.
TRUSTED = 0.05  # The uncertainty of weights from an earlier call, as a share of their energy.
MEAN_MEMORY = 0.97  # Per block: a quarter of a second, over which sound has no mean.
CHANCE_MEAN = 0.1  # Of its power. Noise as deep as speech reaches a tenth of this.
LEVEL_SAMPLES = 2**16  # Several seconds of sound: longer than a phrase, so the floor stays steady.


class LiveKalman(FrequencyKalman):
    """It learns from whitened errors, and several states can share one's reference.

    A loud tone in the error would leak into every bin. So it is given the error as a whitener has
    filtered it, and undoes that filter bin by bin, which leaves the tone in its own bins.

    The prior comes from the desired signal's power, and the weights shrink when it falls. Those
    that were fitted to noise while the reference was faint thus vanish as it starts in earnest.
    """

    # These gave the best first seconds and double talk on speech, in rooms real and made up.
    noise_memory = 0.85
    floor_share = 0.02
    tilt = 10.0
    observed_share = 0.15
    prior_inflation = 5.0
    change_inflation = 64.0

    single_precision = True

    def start(self) -> dict[str, Any]:
        return super().start() | {
            "position": 0,
            "all_sums": np.array([0.0, (FAINT * self.hop) ** 2]),
            "level": new_level(0.0, self.real_type),
            "pause": 0,  # In blocks.
            "mean": np.zeros(1, np.result_type(self.signal.dtype, float)),  # Of the inputs, lately,
            "mean_share": 0.0,  # and its power over that of the emphasised ones, beyond chance.
            "loaded": False,  # Whether the weights are newer than their spectra.
            "head": self.zeros(self.hop * self.channels),  # The first partition, backwards.
            "tail": self.zeros(self.hop),  # What the others put out in this block.
            "whitener": np.zeros(self.bins, self.complex_type),
            "left": 0.0,
            "unexplained": np.zeros(2),
            "last_input": np.zeros(self.channels, np.result_type(self.signal.dtype, float)),
            "last": np.zeros(2, np.result_type(self.signal.dtype, float)),  # Estimate and error.
        }

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"], state["loaded"] = weights, True

    def trust(self, state: Record) -> None:
        """Fix the prior near the present weights, so that it neither shrinks nor shakes them."""
        gain = TRUSTED * np.linalg.norm(state["weights"]) ** 2 / self.prior_inflation
        state["all_sums"] = 1e60 * float(gain), 1e60

    def resume(self, state: Record) -> None:
        state["position"] = 0

    def take_in(self, shared: State, inputs: Array) -> None:
        """Add inputs, a column for each channel, that do not pass the end of a block."""
        if shared.position == self.hop:
            self.begin_block(shared)
            for k in range(self.bins):  # The first partition is left out of `convolve`.
                for c in range(self.channels):
                    shared.spectra[k, c] = 0
        for c in range(self.channels):
            last, block = shared.last_input[c], shared.inputs[self.hop + shared.position :, c]
            for n in range(len(inputs)):
                block[n], last = inputs[n, c] - EMPHASIS * last, inputs[n, c]
            shared.last_input[c] = last
        shared.position += len(inputs)

    def estimate(self, state: State, shared: State, estimates: Array) -> None:
        """Give the outputs for the inputs just taken in.

        The first partition is applied directly, so that not even rounding depends on later ones.
        """
        hop, channels, first = self.hop, self.channels, shared.position - len(estimates)
        if not first:
            self.prepare(state, shared.spectra)
        line, estimate = shared.inputs.reshape(-1), state.last[0]
        for n in range(len(estimates)):
            direct = dot(state.head, window(line, (first + n + 1) * channels, hop * channels))
            estimates[n] = estimate = direct + state.tail[first + n] + EMPHASIS * estimate
        state.last[0] = estimate

    def prepare(self, state: State, spectra: Array) -> None:
        if state.loaded:
            self.transform_weights(state)
            state.loaded = False
        self.convolve(state, spectra)
        for n in range(self.hop):
            state.tail[n] = unfold(state.residual, self.hop + n, state.tail[n])
        for n in range(min(self.hop, self.taps)):
            for c in range(self.channels):
                tap = state.weights[n * self.channels + c]
                state.head[(self.hop - 1 - n) * self.channels + c] = tap

    def close_block(self, shared: State) -> None:
        """Get the reference ready for `learn`, once every state has given its outputs."""
        self.transform_inputs(shared)
        block = shared.inputs[self.hop :].reshape(-1)
        follow_recent(shared.level, block, self.channels)
        sounds = energy(block) > PAUSE * len(block) * shared.level.power
        shared.pause = 0 if sounds else shared.pause + 1
        total = block[0]
        for n in range(len(block) - 1):
            total += block[n + 1]
        shared.mean[0] += (1 - MEAN_MEMORY) * (total / len(block) / (1 - EMPHASIS) - shared.mean[0])
        shared.mean_share = max(ratio(abs2(shared.mean[0]), shared.level.power) - CHANCE_MEAN, 0.0)

    def learn(
        self, state: State, shared: State, whitener: Array, estimates: Array, errors: Array
    ) -> None:
        """Adapt to a block, whose estimates and errors have been through the whitener."""
        last, heard = state.last[1], 0.0
        for n in range(self.hop):
            state.errors[n], last = errors[n] - EMPHASIS * last, errors[n]
        for n in range(self.hop - 1):
            heard += abs2(state.errors[n + 1] + estimates[n + 1] - EMPHASIS * estimates[n])
        state.last[1] = last
        if shared.pause > self.partitions or not 1 / RANGE**2 < heard < RANGE**2:
            return
        response, residual = state.whitener, state.residual
        fold(response, whitener, 0)
        forward(response, self.factors)
        fold(residual, state.errors, self.hop)
        forward(residual, self.factors)
        plain = whitened = 0.0
        for k in range(self.bins):
            residual[k] *= response[k].conjugate() * (1 / self.power_around(response, k))
            power = dot(shared.powers[k], self.profile)
            plain, whitened = plain + power, whitened + power * abs2(response[k])
        state.left = left = energy(state.errors)
        gain = min(ratio(energy(residual), self.bins * left), MOST_COLOUR * ratio(plain, whitened))
        state.unexplained[0], state.unexplained[1] = gain * heard, gain * left
        state.reference_power = shared.level.power
        self.correct(state, shared.spectra, shared.powers)
        backward(state.response.reshape(-1), self.factors)
        self.constrain(state)

    def disturbance(self, state: State, k: int) -> Value:
        """No bin counts as quieter than the whitened error's mean, some of which leaks into it.

        The prior is inflated so that an echo is soon learned, but a tone must not be.
        """
        power = self.power_around(state.residual, k) + state.left
        return power * (1 + NOTCH / (abs2(state.whitener[k]) + 1e-9))

    def unexplained(self, state: State) -> tuple[Value, Value]:
        return state.unexplained[0], state.unexplained[1]

    @outlined
    def change_prior(self, state: State, prior: Value) -> None:
        """A weight is its uncertainty times what the data say, so the two fall together."""
        old = state.prior if prior < LEAP * state.prior else 0.0
        for k in range(self.bins):
            uncertainty, change = state.uncertainty[k], state.response[k]
            for p in range(len(uncertainty)):
                revised = under_prior(uncertainty[p], old, prior, self.profile[p])
                change[p] *= revised / uncertainty[p] - 1 if revised < uncertainty[p] else 0.0
                uncertainty[p] = revised
        if prior < state.prior:
            backward(state.response.reshape(-1), self.factors)
            self.constrain(state)
        state.prior = prior


def follow_recent(level: Any, inputs: Array, channels: int) -> None:
    """Follow the level as a stream does, but forget it in time: a call may go on for hours."""
    done = 0
    while done * channels < len(inputs):
        done = follow(level, inputs, channels, done) + 1
    kept = min(LEVEL_SAMPLES / level.count, 1.0)
    level.total, level.count = kept * level.total, kept * level.count
