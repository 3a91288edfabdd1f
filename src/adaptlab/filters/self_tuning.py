"""Filters that choose their own step as they go: large to learn, and small to stay."""

import math
from dataclasses import KW_ONLY, field
from typing import Any

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, energy, inner
from adaptlab.filters.base import State
from adaptlab.filters.gradient import LMS, NLMS, ratio
from adaptlab.filters.shaped import typical_size


class GNGD(NLMS):
    """Generalised normalised gradient descent: NLMS whose ε also descends the squared error.

    ε ← ε − rate · step · Re(conj(e) e′ x′ᴴx) / (ε + ‖x′‖²)², where ′ marks the sample before.

    ε starts at `regularization`. A given `rate` has the signals' units. Left out, it is set at
    each sample so that ε + ‖x‖² moves by a few percent whatever the units, and ε is kept below
    about four times the mean of ‖x‖².

    Parameters
    ----------
    taps, step, regularization, leak
        As in `NLMS`.
    rate : float, optional
        How fast ε moves.

    References
    ----------
    D. P. Mandic, "A generalized normalized gradient descent algorithm", IEEE Signal Processing
    Letters 11(2), 2004.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.GNGD(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float = 1.0
    rate: float | None = field(default=None, kw_only=True)

    name = "gngd"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            checks.number("rate", self.rate, above=0)

    def start(self) -> dict[str, Any]:
        last = {"last_x": self.zeros(self.size), "last_error": self.zeros(), "last_divisor": 0.0}
        return last | {"added": 0.0, "error_power": 0.0}

    @property
    def fixed_rate(self) -> float:
        return float(self.rate or 0)

    @property
    def least_added(self) -> float:
        """The textbook lets ε turn negative, and then divides by zero."""
        return -(self.regularization or 0.0)

    @property
    def follows_level(self) -> bool:
        return self.automatic or self.rate is None

    def gain(self, state: State, x: Array, error: Value) -> Value:
        agreement = (error.conjugate() * state.last_error * inner(state.last_x, x)).real
        if self.fixed_rate:
            change, most = self.fixed_rate * ratio(agreement, state.last_divisor**2), math.inf
        else:
            mean_energy = len(x) * state.reference_power
            state.error_power += (abs2(error) - state.error_power) / 16
            correlation = ratio(agreement, state.error_power) / max(mean_energy, energy(x))
            # On coloured input the gradient misreads slow modes as noise, and would end learning.
            change, most = 0.02 * correlation * state.last_divisor, 4 * mean_energy
        state.added = min(max(state.added - self.step * change, self.least_added), most)
        copy(state.last_x, x)
        state.last_error = error
        state.last_divisor = self.epsilon_at(state.reference_power) + state.added + energy(x)
        return ratio(self.step, state.last_divisor)


class VariableStep(LMS):
    """Kwong and Johnston's LMS, with a step μ ← decay · μ + rate · |e|² for the next sample.

    μ starts at `step`, and stays between `least` · `step` and `step`. A given `rate` has the
    signals' units. Left out, μ starts to fall once the error is 20 dB below the desired signal.

    Parameters
    ----------
    taps, step, leak
        As in `LMS`.
    rate : float, optional
        How much a squared error raises the step.
    decay : float
        The share of the step that is kept from one sample to the next.
    least : float
        The smallest step, as a share of `step`.

    References
    ----------
    R. H. Kwong and E. W. Johnston, "A variable step size LMS algorithm", IEEE Transactions on
    Signal Processing 40(7), 1992.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.VariableStep(2, step=0.1).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    _: KW_ONLY
    rate: float | None = None
    decay: float = 0.97
    least: float = 0.05

    name = "variable-step"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            checks.number("rate", self.rate, above=0)
        checks.number("decay", self.decay, least=0, below=1)
        checks.number("least", self.least, least=0, most=1)

    def start(self) -> dict[str, Any]:
        return {"share": 1.0, "desired_power": 0.0}

    @property
    def fixed_rate(self) -> float:
        return (self.rate or 0) / (self.step or 1)

    def gain(self, state: State, x: Array, error: Value) -> Value:
        return state.share * self.step

    def correction(self, state: State, x: Array, desired: Value, error: Value) -> Value:
        amount = LMS.correction(self, state, x, desired, error)
        if self.fixed_rate:
            rise = self.fixed_rate * abs2(error)
        else:
            state.desired_power += (abs2(desired) - state.desired_power) / 256
            rise = 100 * (1 - self.decay) * ratio(abs2(error), state.desired_power)
        state.share = min(max(self.decay * state.share + rise, self.least), 1.0)
        return amount


class SetMembership(NLMS):
    """Set-membership NLMS: NLMS on e · max(0, 1 − bound / |e|), so small errors change nothing.

    With a step of 1 each update brings the error back to the bound, which is best set near √5
    times the noise's standard deviation. Left out, the bound is the recent mean of |e|.

    Parameters
    ----------
    taps, step, regularization, leak
        As in `NLMS`.
    bound : float, optional
        The largest error that causes no update.

    References
    ----------
    S. Gollamudi, S. Nagaraj, S. Kapoor and Y.-F. Huang, "Set-membership filtering and a set-
    membership normalized LMS algorithm with an adaptive step size", IEEE Signal Processing Letters
    5(5), 1998.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.SetMembership(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    step: float = 1.0
    bound: float | None = field(default=None, kw_only=True)

    name = "set-membership"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bound is not None:
            checks.number("bound", self.bound, above=0)

    def start(self) -> dict[str, Any]:
        return {"spread": 0.0}

    @property
    def fixed_bound(self) -> float:
        return float(self.bound or 0)

    def influence(self, state: State, error: Value) -> Value:
        bound = self.fixed_bound if self.fixed_bound else typical_size(state, error)
        return ratio(max(abs(error) - bound, 0.0), abs(error)) * error
