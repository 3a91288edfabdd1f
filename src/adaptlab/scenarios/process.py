"""What every random signal is: its second-order statistics, and a recipe for drawing it."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from adaptlab.checks import Array
from adaptlab.scenarios.distributions import Distribution


def _nothing() -> Array:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to draw a signal. One compiled generator follows any recipe.

    Independent innovations of this `distribution` and `power` go through the filter
    (1 + Σ feedforward[k] z^-(k+1)) / (1 − Σ feedback[k] z^-(k+1)), and tones are added.
    """

    distribution: Distribution | None = None  # None is Gaussian, and complex if the scenario is.
    power: float = 1.0
    feedback: Array = field(default_factory=_nothing)
    feedforward: Array = field(default_factory=_nothing)  # No longer than `feedback`.
    frequencies: Array = field(default_factory=_nothing)  # Of the tones, in cycles a sample.
    impulses: tuple[float, float] = (0.0, 0.0)  # The share of loud innovations, and their power.
    stability: float = 2.0  # Below 2, the innovations are α-stable with this α.
    mixing: Array = field(default_factory=lambda: np.zeros((0, 0)))  # For vectors of innovations.
    recording: Array | None = None  # Played in place of all that. It may have channels.

    @property
    def is_linear(self) -> bool:
        """Whether it is innovations through a filter, and nothing more."""
        return self.recording is None and not len(self.frequencies)


class Source:
    """Anything that a scenario can draw from."""

    @property
    def is_complex(self) -> bool:
        raise NotImplementedError

    def recipe(self) -> Recipe:
        raise TypeError(
            f"{type(self).__name__} does not say how to draw its samples. "
            "To simulate a signal of your own, use Scenario.generated"
        )

    def memory(self, runs: int, rng: np.random.Generator) -> Array:
        """What each run remembers of the signal at its start, with shape (runs, anything)."""
        return np.zeros((runs, 0))


class Process(Source):
    """A stationary signal."""

    def autocorrelation(self, lags: int) -> Array:
        """E[x(n) conj(x(n − k))] for k from 0 to lags − 1."""
        raise NotImplementedError

    def covariance_of(self, length: int) -> Array:
        """E[x xᴴ] for `length` samples, newest first."""
        matrix: Array = linalg.toeplitz(self.autocorrelation(length).conj())
        return matrix

    def _set(self, **values: object) -> None:
        vars(self).update(values)


def square_root(covariance: Array) -> Array:
    """The Hermitian square root, which exists for singular matrices too."""
    eigenvalues, vectors = np.linalg.eigh(covariance)
    root: Array = vectors * np.sqrt(eigenvalues.clip(0)) @ vectors.conj().T
    return root
