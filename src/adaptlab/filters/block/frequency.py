"""The partitioned frequency-domain filter, normalised in each bin."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.primitives import blend
from adaptlab.filters.base import State
from adaptlab.filters.block.partitioned import Partitioned
from adaptlab.filters.gradient import RELATIVE_REGULARIZATION, Regularized, ratio

RELEASE = 0.9  # How much of a bin's energy is remembered from one block to the next.


class BlockFrequency(Regularized, Partitioned):
    """Block NLMS with a step for each frequency, also called the multidelay filter.

    Wₚ ← Wₚ + step · E · conj(Xₚ) / (regularization + energy),  for each partition p

    `energy` is what ‖x‖² would be if every bin were as loud as this one. It rises at once and
    falls slowly. Left out, the regularization is a hundredth of the mean of ‖x‖².

    Parameters
    ----------
    taps : int
        The length of the filter.
    step : float
        The share of each bin's error that an update would take out.
    regularization : float, optional
        Added to each bin's energy.
    block : int, optional
        The samples between updates. Left out, it is up to 128, or more to keep to 32 partitions.

    References
    ----------
    J.-S. Soo and K. K. Pang, "Multidelay block frequency domain adaptive filter", IEEE Transactions
    on Acoustics, Speech, and Signal Processing 38 (2), 1990.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=4000)
    >>> al.BlockFrequency(4).run(x, np.convolve(x, [1, 2, 3, 4])[:4000]).weights.round(2)
    array([1., 2., 3., 4.])
    """

    step: float = 0.5
    regularization: float | None = None

    name = "block-frequency"
    linear = True
    scaled_state = ("errors",)

    @property
    def relative_regularization(self) -> float:
        return 10 * RELATIVE_REGULARIZATION * self.size

    def start(self) -> dict[str, Any]:
        return super().start() | {"energy": np.zeros(self.bins)}

    def correct(self, state: State, spectra: Array, powers: Array) -> None:
        epsilon = self.epsilon_at(state.reference_power)
        for k in range(self.bins):
            energy = 0.0
            for column in range(self.columns):
                energy += 0.5 * powers[k, column]  # Frames overlap by half.
            state.energy[k] = max(energy, RELEASE * state.energy[k] + (1 - RELEASE) * energy)
            gain = ratio(self.step, epsilon + state.energy[k])
            blend(state.response[k], 0.0, gain * state.residual[k], spectra[k])
