"""An equaliser's weights, and how they enter and leave an adaptive filter."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.convolution import fir_output
from adaptlab.dsp.level import powers
from adaptlab.filters import Filter, Stream
from adaptlab.jobs.equalize.receiver import Receiver

NO_SYMBOLS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Equalizer:
    """symbol[k] = Σ weights[j] · rows[k + lookahead − j] − Σ feedback[j] · decision[k − 1 − j]"""

    weights: Array
    lookahead: int
    feedback: Array = field(default_factory=lambda: np.empty(0))
    learned_by: Filter | None = None
    """None if the weights are a batch solution."""

    @property
    def taps(self) -> int:
        return len(self.weights)

    @property
    def size(self) -> int:
        return self.weights.size + len(self.feedback)

    @property
    def feedback_energy(self) -> float:
        return float(powers(self.feedback).sum())

    @property
    def onset(self) -> int:
        """The lag at which the weights reach a tenth of their energy."""
        energy = powers(self.weights).sum(axis=1).cumsum()
        return int(np.argmax(energy >= 0.1 * energy[-1]))

    def window(self, receiver: Receiver, count: int) -> Array:
        return receiver.window(self.taps, self.lookahead, count)

    def forward(self, window: Array) -> Array:
        """The part of each symbol that comes from the signal."""
        return fir_output(self.weights, window)[self.taps - 1 :]

    def fed_back(self, decisions: Array) -> Array:
        """The part of each symbol that comes from the decisions before it."""
        return np.convolve(decisions, np.r_[0, -self.feedback])[: len(decisions)]

    def scaled(self, factor: Array | complex) -> Self:
        return replace(self, weights=self.weights * factor)

    def loaded(self, filter: Filter) -> Stream:
        """A stream of `filter` that starts from these weights."""
        has_feedback = len(self.feedback) > 0
        return filter.stream(
            np.r_[self.weights.ravel(), self.feedback] if has_feedback else self.weights
        )

    def updated(self, stream: Stream) -> Self:
        """With the weights that the stream has now."""
        forward, feedback = np.split(stream.weights.ravel(), [self.weights.size])
        weights = forward.reshape(self.weights.shape)
        return replace(self, weights=weights, feedback=feedback, learned_by=stream.filter)
