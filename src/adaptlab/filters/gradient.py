"""Stochastic-gradient filters: LMS, NLMS, and the one update that their relatives share."""

from dataclasses import field

from adaptlab.checks import Array
from adaptlab.compiled.freezing import reach
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_conjugate, blend, dot, energy, where
from adaptlab.filters.base import Filter, State
from adaptlab.filters.rule import Rule
from adaptlab.filters.streaming import look_ahead

# The default regularization, as a share of the regressor's mean energy.
RELATIVE_REGULARIZATION = 1e-3


class LMS(Filter):
    """Least mean squares: w ← (1 − step · leak) w + step · e · conj(x).

    Relatives change `influence`, the function of the error, or `gain`, the step in force.

    Parameters
    ----------
    taps : int
        The length of the delay line.
    step : float, optional
        Widrow's μ is `step / 2`. It may be left out for `step_limits`, `design` and `compare`.
    leak : float
        How strongly the weights are drawn towards zero.

    References
    ----------
    B. Widrow and M. E. Hoff, "Adaptive switching circuits", IRE WESCON Convention Record, 1960.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> al.LMS(2, step=0.05).run(x, np.convolve(x, [1, 2])[:1000]).weights.round(2)
    array([1., 2.])
    """

    step: float | None = None
    leak: float = field(default=0.0, kw_only=True)

    name = "lms"
    linear = True
    single_precision = True

    def influence(self, state: State, error: Value) -> Value:
        """The function of the error that drives the update."""
        return error

    def gain(self, state: State, x: Array, error: Value) -> Value:
        """The step in force at this sample."""
        return self.step

    def correction(self, state: State, x: Array, desired: Value, error: Value) -> Value:
        """The scalar g in w += g · conj(x)."""
        return self.gain(state, x, error) * self.influence(state, error)

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        self.descend(state, self.correction(state, x, desired, error), x)
        return error

    def descend(self, state: State, amount: Value, direction: Array) -> None:
        if self.leak:
            blend(state.weights, self.retention(state), amount, direction)
        else:
            add_conjugate(state.weights, amount, direction)

    def retention(self, state: State) -> Value:
        return 1 - self.step * self.leak  # type: ignore[operator]  # Prepared, it has a step.

    def _describe(self) -> Rule:
        rule, kind = super()._describe(), type(self)
        shared = "update", "update_outputs", "descend"
        if self.leak or any(getattr(kind, name) is not getattr(LMS, name) for name in shared):
            return rule
        methods = reach(self, "correction")[0].values()
        if any(each.names & {"weights", "cells", "getattr"} for each in methods):
            return rule
        if not look_ahead.pays(self.taps, self.signal.channels):
            return rule.but(is_rank_one=True)
        plain = kind.correction is LMS.correction and kind.influence is LMS.influence
        proportional = plain and kind.gain in (LMS.gain, NLMS.gain)
        kernel = look_ahead.for_proportional_gain if proportional else look_ahead.for_any_gain
        return rule.but(is_rank_one=True, stream_kernel=kernel)


class Regularized:
    """For a filter whose `regularization`, if it is left out, follows the reference's power."""

    regularization: float | None

    @property
    def relative_regularization(self) -> float:
        """The default for a reference of unit power."""
        return RELATIVE_REGULARIZATION * self.size  # type: ignore[attr-defined,no-any-return]

    @property
    def given_regularization(self) -> float:
        return self.regularization or 0.0

    @property
    def automatic(self) -> bool:
        return self.regularization is None

    follows_level = restarts = automatic

    @property
    def epsilon(self) -> float:
        """The regularization at the start, and all along in a scenario."""
        return float(self.epsilon_at(self.signal.power))  # type: ignore[attr-defined]

    def epsilon_at(self, power: Value) -> Value:
        """The regularization in force."""
        return self.relative_regularization * power if self.automatic else self.given_regularization


class NLMS(Regularized, LMS):
    """Normalised LMS: w ← (1 − step · leak) w + step · e · conj(x) / (regularization + ‖x‖²).

    Parameters
    ----------
    taps : int
        The length of the delay line.
    step : float
        Stable below 2, and fastest at 1.
    regularization : float, optional
        Left out, it is a thousandth of the mean of ‖x‖².
    leak : float
        How strongly the weights are drawn towards zero.

    References
    ----------
    J. Nagumo and A. Noda, "A learning method for system identification", IEEE Transactions on
    Automatic Control 12(3), 1967.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> al.NLMS(2).run(x, np.convolve(x, [1, 2])[:1000]).weights.round(2)
    array([1., 2.])
    """

    step: float = 0.5
    regularization: float | None = None

    name = "nlms"
    linear = True
    normalized = True

    def gain(self, state: State, x: Array, error: Value) -> Value:
        return ratio(self.step, self.epsilon_at(state.reference_power) + energy(x))


def ratio(numerator: Value, denominator: Value) -> Value:
    """A quotient that is zero where the denominator is, as on silence with no regularization."""
    return where(denominator > 0, numerator / denominator, 0.0)


def restraint(step: float, leverage: Value) -> Value:
    """A factor for a step that is normalised by average powers, which lag behind an onset.

    `leverage` is the regressor's energy over what those averages expect, so usually near 1.
    The factor is 1 unless that passes 4 and the update would also overshoot.
    """
    return 1 / max(leverage * min(step, 0.25), 1.0)
