"""The partitioned frequency-domain Kalman filter, which needs no step and survives double talk."""

from typing import Any, ClassVar

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import (
    add_scaled,
    anywhere,
    as_complex,
    blend,
    dot,
    energy,
    fill,
    mix,
    scale,
    where,
)
from adaptlab.filters.base import State
from adaptlab.filters.block.change import ChangeDetector
from adaptlab.filters.gradient import ratio

QUIET = 0.1  # A block under this share of the mean power says little of the path's gain.
# A new prior costs a pass over all the cells. One that is too low slows learning; too high is mild.
PRIOR_RISE, PRIOR_FALL = 1.2, 0.5


class FrequencyKalman(ChangeDetector):
    """A Kalman filter for each frequency and partition, on a path that wanders.

    Kₚ = Pₚ / (noise + ½ Σ Pₚ |Xₚ|²),   Wₚ ← Wₚ + Kₚ · E · conj(Xₚ),
    Pₚ ← λ Pₚ (1 − ¼ Kₚ |Xₚ|²) + (1 − λ) ‖wₚ‖²,   λ = forgetting ^ block

    `noise` is the recent power of the error, so a second talker slows it down instead of leading it
    astray. The uncertainty P starts from the ratio of the error's power to the reference's, and
    returns there when the gradient keeps pointing one way, as it does after the path has changed.

    The textbook has |Wₚ|² for ‖wₚ‖², its mean over the bins. Gains that jump from bin to bin as
    that does make the weights run away on band-limited input.

    Parameters
    ----------
    taps : int
        The length of the filter.
    forgetting : float
        How much of the path is expected to remain from one sample to the next.
    block : int, optional
        The samples between updates. Left out, it is up to 128, or more to keep to 32 partitions.

    References
    ----------
    G. Enzner and P. Vary, "Frequency-domain adaptive Kalman filter for acoustic echo control in
    hands-free telephones", Signal Processing 86 (2006).

    F. Kuech, E. Mabande and G. Enzner, "State-space architecture of the partitioned-block-based
    acoustic echo controller", ICASSP 2014.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=4000)
    >>> al.FrequencyKalman(4).run(x, np.convolve(x, [1, 2, 3, 4])[:4000]).weights.round(2)
    array([1., 2., 3., 4.])
    """

    forgetting: float = 1 - 4e-6

    name = "frequency-kalman"
    follows_level = True

    #: Per block: about a syllable, so that a talker is noticed as it starts.
    noise_memory: ClassVar[float] = 0.93
    #: Bins weaker than this share of the reference's mean power count for less.
    floor_share: ClassVar[float] = 5e-3
    #: At the start, the last partition is expected to be e⁷ (30 dB) weaker than the first.
    tilt: ClassVar[float] = 7.0
    #: The error fills half of a frame, and so reaches a quarter of the power of a bin.
    observed_share: ClassVar[float] = 0.25
    #: Treating bins and partitions as independent overrates what a block teaches, so the first
    #: uncertainty is this many times the gain that it stands for.
    prior_inflation: ClassVar[float] = 8.0
    #: The same after a change, over the quarter that the coherence then reaches.
    change_inflation: ClassVar[float] = 32.0

    @property
    def retention(self) -> float:
        return self.forgetting**self.hop

    @property
    def profile(self) -> Array:
        """The share of the path's energy that each column is expected to hold."""
        decay = np.exp(-self.tilt * np.arange(self.partitions) / self.partitions)
        return np.repeat(decay / decay.sum() / self.channels, self.channels).astype(self.real_type)

    def start(self) -> dict[str, Any]:
        cells = self.bins, self.columns
        return super().start() | {
            "uncertainty": np.zeros(cells, self.real_type),
            "floors": np.zeros(self.columns, self.real_type),
            "energies": np.zeros(self.columns, self.real_type),
            "observed": np.zeros(cells, self.real_type),  # P² |X|²
            "shares": np.zeros(self.bins),
            "noise": np.zeros(self.bins),
            "prior": 0.0,  # The path's power gain that `uncertainty` started from.
            "all_sums": np.zeros(2),  # For regressing the error's power on the reference's.
            "recent_sums": np.zeros(2),
        }

    def correct(self, state: State, spectra: Array, powers: Array) -> None:
        self.revise_uncertainty(state, spectra, powers)
        self.weigh_partitions(state)
        for k in range(self.bins):
            uncertainty = state.uncertainty[k]
            unlearned = dot(uncertainty, powers[k]) + dot(uncertainty, state.floors)
            state.shares[k] = ratio(1.0, state.noise[k] + 0.5 * unlearned)
            blend(state.response[k], 0.0, state.shares[k] * state.residual[k], spectra[k])
        # A loop over one row is too short to vectorise well.
        changes, sizes = state.response.reshape(-1), state.uncertainty.reshape(-1)
        observed, inputs = state.observed.reshape(-1), powers.reshape(-1)
        for i in range(len(sizes)):
            changes[i] = as_complex(sizes[i] * changes[i].real, sizes[i] * changes[i].imag)
            observed[i] = sizes[i] * inputs[i] * sizes[i]
        for k in range(self.bins):
            uncertainty = state.uncertainty[k]
            add_scaled(uncertainty, -self.observed_share * state.shares[k], state.observed[k])
            mix(uncertainty, self.retention, 1 - self.retention, state.energies)

    def weigh_partitions(self, state: State) -> None:
        """Find ‖wₚ‖² for each column."""
        channels, length = self.channels, self.hop * self.channels
        for p in range(self.partitions):
            part = state.weights[p * length : (p + 1) * length]
            for c in range(channels):
                own = energy(part) if channels == 1 else energy(part[c::channels])
                state.energies[p * channels + c] = own

    def disturbance(self, state: State, k: int) -> Value:
        """The power in bin `k` of this block that is taken for noise."""
        return self.power_around(state.residual, k)

    def unexplained(self, state: State) -> tuple[Value, Value]:
        """The block's energy that is taken for the path's: by the prior, and after a change."""
        left = energy(state.errors)
        return left, left

    @outlined
    def revise_uncertainty(self, state: State, spectra: Array, powers: Array) -> None:
        """Measure the block, and move the uncertainty if the path's gain or the path is new."""
        # The reference's frame holds two blocks, and the error's one.
        floor = self.floor_share * 2 * self.hop * state.reference_power
        fill(state.floors, floor)
        level, memory = 0.0, self.noise_memory
        for k in range(self.bins):
            error_power = self.disturbance(state, k)
            state.noise[k] = memory * state.noise[k] + (1 - memory) * error_power
            input_power = dot(powers[k], self.profile)
            self.add_gradient(state, k, spectra, state.noise[k], input_power + floor)
            level += input_power * (1 / self.bins)
        heard, left = self.unexplained(state)
        state.all_sums[0] += level * 2 * heard
        state.all_sums[1] += level * level
        state.recent_sums[0] += level * 2 * left
        state.recent_sums[1] += level * level + (floor * QUIET / self.floor_share) ** 2

        prior = self.prior_inflation * ratio(state.all_sums[0], state.all_sums[1])
        moved = (prior > PRIOR_RISE * state.prior) | (prior < PRIOR_FALL * state.prior)
        if anywhere(moved):
            self.change_prior(state, where(moved, prior, state.prior))
        if self.epoch_ends(state):
            gain = ratio(state.recent_sums[0], state.recent_sums[1])
            least = self.change_inflation * self.excess_coherence(state) * gain
            scale(state.recent_sums, 0.5)
            if anywhere(least > 0):
                for k in range(self.bins):
                    uncertainty = state.uncertainty[k]
                    for p in range(len(uncertainty)):
                        uncertainty[p] = max(uncertainty[p], least * self.profile[p])

    @outlined
    def change_prior(self, state: State, prior: Value) -> None:
        for k in range(self.bins):
            uncertainty = state.uncertainty[k]
            for p in range(len(uncertainty)):
                uncertainty[p] = under_prior(uncertainty[p], state.prior, prior, self.profile[p])
        state.prior = prior


def under_prior(uncertainty: Value, old: Value, new: Value, share: float) -> Value:
    """Keep what the data have taught, 1/P − 1/prior, as though the new prior had been the first."""
    untaught = uncertainty / (old * share)
    revised = uncertainty * new / (new + untaught * (old - new))
    return where(untaught < 1, revised, where(new == old, uncertainty, new * share))
