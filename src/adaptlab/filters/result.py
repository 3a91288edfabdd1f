"""What running a filter returns, or raises."""

from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.results import Summary


@dataclass(frozen=True, repr=False, eq=False, init=False)
class FilterResult(Summary):
    """What a filter made of a signal.

    Attributes
    ----------
    output, error : ndarray
        They are a priori, add up to the desired signal, and have its shape.
    weights : ndarray
        Those after the last sample, with shape (taps,). A reference with columns adds an axis for
        its channels, and a desired signal with columns a last one for the outputs. A structure
        says how its own are laid out.
    history : ndarray or None
        The weights after each sample, if they were asked for.

    Examples
    --------
    >>> result = al.LMS(1, step=0.5).run([1, 1], [4, 4])
    >>> result.output, result.error, result.weights
    (array([0., 2.]), array([4., 2.]), array([3.]))
    """

    output: Array
    error: Array
    weights: Array
    history: Array | None = None

    def __init__(
        self, output: Array, error: Array, weights: Array, history: Array | None = None
    ) -> None:
        own = self.__dict__  # A frozen dataclass's own way takes as long as a sample's filtering.
        own["output"], own["error"] = output, error
        own["weights"], own["history"] = weights, history

    def rows(self) -> dict[str, str]:
        rows = {"samples": f"{len(self.error):,}", "weights": f"shape {self.weights.shape}"}
        half = len(self.error) // 2
        error, desired = self.error[half:], self.error[half:] + self.output[half:]
        if error.any() and desired.any():
            reduction = 20 * np.log10(np.linalg.norm(desired) / np.linalg.norm(error))
            rows["error"] = f"{reduction:.1f} dB below the desired signal, over the second half"
        return rows


class DivergenceError(ArithmeticError):
    """The error grew out of all proportion to the desired signal.

    Attributes
    ----------
    sample : int
        Where that happened, counted from the start of the stream.
    step : float or None
        A smaller step that got through the same block from a fresh start.

    Examples
    --------
    >>> try:
    ...     al.LMS(1, step=3).run(np.ones(50), np.ones(50))
    ... except al.DivergenceError as error:
    ...     print(error)
    LMS(taps=1, step=3) diverged at sample 14; step=1 works on these samples
    """

    def __init__(self, label: str, sample: int, step: float | None) -> None:
        super().__init__(label, sample, step)
        self.label, self.sample, self.step = label, sample, step

    def __str__(self) -> str:
        advice = "" if self.step is None else f"; step={self.step:.2g} works on these samples"
        return f"{self.label} diverged at sample {self.sample}{advice}"
