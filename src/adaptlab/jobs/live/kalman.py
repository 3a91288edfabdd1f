"""`FrequencyKalman`, set up to meet speech with no warning and no second pass."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, energy
from adaptlab.filters import FrequencyKalman
from adaptlab.filters.base import State
from adaptlab.filters.block.kalman import under_prior
from adaptlab.filters.block.partitioned import unfold
from adaptlab.filters.block.transform import backward
from adaptlab.filters.gradient import ratio

EMPHASIS = 0.8  # The zero of a filter that flattens speech, so that low bins leak less into high.
LEVEL_SAMPLES = 2**16  # Several seconds of sound: longer than a phrase, so the floor stays steady.
# Inputs come at about unit power. Blocks with less than this share of it barely move the prior,
# which their noise would otherwise make vast.
FAINT = 1e-4
PAUSE = 1e-4  # A block this much quieter than the level is a pause.
PAUSE_WEIGHT = 0.02  # Only a pause of minutes lowers the level: it is then the signal itself.


class LiveKalman(FrequencyKalman):
    """It learns from pre-emphasised signals, which have the same path between them.

    The prior comes from the desired signal's power, and the weights shrink when it falls. Those
    that were fitted to noise while the reference was faint thus vanish as it starts in earnest.
    """

    # These gave the best first seconds and double talk on speech, in rooms real and made up.
    noise_memory = 0.8
    floor_share = 0.02
    tilt = 9.0
    observed_share = 0.18
    prior_inflation = 3.0
    change_inflation = 64.0

    def start(self) -> dict[str, Any]:
        return super().start() | {
            "position": 0,
            "all_sums": np.array([0.0, (FAINT * self.hop) ** 2]),
            "reference_power": 0.0,
            "level_samples": 0.0,
            "pause": 0,  # In blocks.
            "desired_energy": 0.0,
            "last_input": self.zeros(self.channels),
            "last": self.zeros(2),  # The estimate and the error.
        }

    def take_in(self, state: State, inputs: Array, desired: Array, error: Array) -> None:
        """Filter and adapt. With no desired samples, only take in whole blocks of inputs."""
        n, hop = 0, self.hop
        while n < len(inputs):
            count = min(hop - state.position, len(inputs) - n)
            for c in range(self.channels):
                last, block = state.last_input[c], state.inputs[hop + state.position :, c]
                for i in range(count):
                    block[i], last = inputs[n + i, c] - EMPHASIS * last, inputs[n + i, c]
                state.last_input[c] = last
            if len(desired):
                self.find_errors(state, desired[n : n + count], error[n : n + count])
            else:
                self.transform_inputs(state)
                self.begin_block(state)
            if state.position == hop:
                self.measure_level(state)
                if state.pause > self.partitions:  # The delay line holds nothing to learn from.
                    self.begin_block(state)
                else:
                    self.adapt(state)
                state.desired_energy = 0.0
            n += count
        if not len(desired):
            self.transform_weights(state)

    def find_errors(self, state: State, desired: Array, error: Array) -> None:
        self.convolve(state)
        frame, first, heard = state.residual, state.position, 0.0
        estimate, last_error = state.last[0], state.last[1]
        for n in range(len(desired)):
            output = unfold(frame, self.hop + first + n, estimate)
            estimate = output + EMPHASIS * estimate
            if desired[n] != desired[n]:
                desired[n], last_error = estimate, 0.0
            error[n] = desired[n] - estimate
            state.errors[first + n], last_error = error[n] - EMPHASIS * last_error, error[n]
            heard += abs2(output + state.errors[first + n])
        state.last[0], state.last[1] = estimate, last_error
        state.desired_energy += heard
        state.position += len(desired)

    def measure_level(self, state: State) -> None:
        """Keep the reference's mean power, as there is no stream to do so, and count a pause."""
        power = energy(state.inputs.reshape(-1)) / state.inputs.size
        sounds = power > PAUSE * state.reference_power
        state.pause = 0 if sounds else state.pause + 1
        weight = self.hop * (1.0 if sounds else PAUSE_WEIGHT * (power > 0))
        state.level_samples = min(state.level_samples + weight, max(LEVEL_SAMPLES, self.hop))
        share = ratio(weight, state.level_samples)
        state.reference_power += share * (power - state.reference_power)

    def unexplained(self, state: State) -> Value:
        return state.desired_energy

    @outlined
    def change_prior(self, state: State, prior: Value) -> None:
        """A weight is its uncertainty times what the data say, so the two fall together."""
        for k in range(self.bins):
            uncertainty, change = state.uncertainty[k], state.response[k]
            for p in range(len(uncertainty)):
                revised = under_prior(uncertainty[p], state.prior, prior, self.profile[p])
                change[p] *= revised / uncertainty[p] - 1 if revised < uncertainty[p] else 0.0
                uncertainty[p] = revised
        if prior < state.prior:
            backward(state.response.reshape(-1), self.factors)
            self.constrain(state)
        state.prior = prior
