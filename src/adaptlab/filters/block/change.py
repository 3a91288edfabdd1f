"""Telling a changed path from a second talker, which both make the error loud.

A talker's gradients point anywhere, so those of successive stretches are nearly orthogonal. After
a change they keep pointing at the new path.
"""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, add_scaled, energy, fill, inner, scale
from adaptlab.filters.base import State
from adaptlab.filters.block.partitioned import Partitioned
from adaptlab.filters.gradient import ratio

SHORTEST_EPOCH = 8  # In blocks. Within fewer, two voices of one pitch can seem related.
TREND_MEMORY = 0.85  # Per epoch: about six are remembered, which bridges the pauses of speech.
# The cosine of two random vectors of N numbers has a deviation of 1/√N. Smoothing halves that,
# so 1.5/√N is three deviations. Speech fills few bins at a time, which adds a constant.
CHANCE_DEVIATIONS, CHANCE_OF_SPEECH = 1.5, 0.05
# At the edge of a pause or in a vowel, a few bins can outweigh all the rest. So the deviation is
# also measured, from the bins' terms in the cosine, whose signs a talker leaves to chance.
MEASURED_DEVIATIONS = 3.0
MOST_CHANCE = 0.8  # Even the shortest filter must be able to pass it.


class ChangeDetector(Partitioned):
    """Adds a test of whether the gradient keeps its direction from one epoch to the next."""

    @property
    def epoch(self) -> int:
        """The blocks over which a gradient is summed."""
        return max(SHORTEST_EPOCH, self.partitions // 2)

    @property
    def chance(self) -> float:
        """The coherence that is reached with nothing left to learn, if many bins share in it."""
        return min(CHANCE_OF_SPEECH + CHANCE_DEVIATIONS / math.sqrt(self.size), MOST_CHANCE)

    def start(self) -> dict[str, Any]:
        cells = self.bins, self.columns
        return super().start() | {
            "gradient": np.zeros(cells, self.complex_type),  # Of this epoch.
            "trend": np.zeros(cells, self.complex_type),  # Of those before it.
            "coherence": 0.0,  # The smoothed cosine of the angle between the two.
            "variance": 0.0,  # Of the coherence, if the bins agree only by chance.
            "age": 0,
        }

    def add_gradient(
        self, state: State, k: int, spectra: Array, error_power: Value, input_power: Value
    ) -> None:
        """Add bin `k` of this block, whitened so that no loud bin or talker decides alone."""
        whitening = ratio(1.0, math.sqrt(error_power) * math.sqrt(input_power))
        add_conjugate(state.gradient[k], whitening * state.residual[k], spectra[k])

    def epoch_ends(self, state: State) -> bool:
        """Count a block."""
        state.age = (state.age + 1) % self.epoch
        return bool(state.age == 0)

    @outlined
    def excess_coherence(self, state: State) -> Value:
        """Close the epoch. The result is positive if the path has changed, and at most one."""
        gradient, trend = state.gradient.reshape(-1), state.trend.reshape(-1)
        lengths = math.sqrt(energy(trend) * energy(gradient))
        cosine = variance = 0.0
        for k in range(self.bins):
            term = ratio(inner(state.trend[k], state.gradient[k]).real, lengths)
            cosine, variance = cosine + term, variance + term * term
        state.coherence = 0.5 * (state.coherence + cosine)
        state.variance = 0.25 * (state.variance + variance)
        scale(trend, TREND_MEMORY)
        add_scaled(trend, 1.0, gradient)
        fill(gradient, 0.0)
        measured = min(MEASURED_DEVIATIONS * math.sqrt(state.variance), MOST_CHANCE)
        # This epoch must agree too, or a talker who starts now would inherit the past's evidence.
        return min(state.coherence, cosine) - max(self.chance, measured)
