"""The decision-feedback equaliser."""

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import copy, push
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.constellations import Deciding, nearest
from adaptlab.filters.rule import Rule
from adaptlab.filters.structures.base import Structure


class DecisionFeedback(Deciding, Structure):
    """An equaliser that subtracts the echo of past symbols: y = f · x − Σ b[k] s[n − 1 − k].

    It opens a channel with a null without lifting the noise there. Given the symbols as the
    desired signal, it trains on them and feeds them back. Given none, it goes on with its own
    decisions, which are `output + error`. The weights are f and then b.

    Parameters
    ----------
    filter : Filter
        The law, whose `taps` is the length of f.
    feedback : int
        The length of b.
    constellation : str, optional
        Left out, it is BPSK for a real signal and QPSK for a complex one.

    References
    ----------
    C. A. Belfiore and J. H. Park, "Decision feedback equalization", Proceedings of the IEEE
    67(8), 1979.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 600)
    >>> received = np.convolve(sent, [1, 1])[:600]
    >>> stream = al.DecisionFeedback(al.RLS(1), feedback=1).stream()
    >>> stream.process(received[:100], sent[:100]).weights.round(2)
    array([1., 1.])
    >>> np.array_equal(np.sign(stream.process(received[100:]).output), sent[100:])
    True
    """

    feedback: int = 4
    constellation: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("feedback", self.feedback, most=checks.MAX_TAPS)

    @property
    def length(self) -> int:
        return self.size + self.feedback

    @property
    def exponents(self) -> Array:
        return np.repeat([0, 0.5], [self.size, self.feedback])

    def _describe(self) -> Rule:
        return super()._describe().but(needs_desired=False)

    def build(self, state: State, x: Array) -> None:
        copy(window(state.regressor, 0, len(x)), x)

    def blind_target(self, output: Value) -> Value:
        return nearest(output, self.symbols)

    def remember(self, state: State, output: Value, desired: Value) -> None:
        push(window(state.regressor, self.size, self.feedback), -desired)

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(energy + self.feedback)
