"""What filters that are built around another filter share."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import with_arrays
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_scaled, anywhere, dot
from adaptlab.compiled.records import Record
from adaptlab.filters.base import Filter, Signal, State
from adaptlab.filters.rule import Rule, describe


class Wrapper(Filter):
    """Takes its taps, its speed and its traits from `filter`, and answers for its parameters."""

    taps: int = field(init=False, repr=False)
    filter: Filter

    _TRAITS = "taps", "normalized", "single_precision", "bounds_checked"
    needs_step = False

    def __post_init__(self) -> None:
        if not isinstance(self.filter, Filter):
            kind = type(self).__name__
            raise TypeError(f"{kind} goes around a filter, such as RLS(8), not {self.filter!r}")
        vars(self).update({name: getattr(self.filter, name) for name in self._TRAITS})
        super().__post_init__()

    def parameters(self) -> dict[str, Any]:
        return self.filter.parameters() | self._arguments()

    def replace(self, **changes: Any) -> Self:
        own = {name: changes.pop(name) for name in self._arguments() if name in changes}
        return super().replace(
            **own | {"filter": own.get("filter", self.filter).replace(**changes)}
        )

    @property
    def speed_parameter(self) -> str | None:
        return self.filter.speed_parameter

    @property
    def is_complex(self) -> bool:
        return self.filter.is_complex or super().is_complex

    @property
    def follows_level(self) -> bool:
        return self.filter.follows_level

    @property
    def restarts(self) -> bool:
        return self.filter.restarts

    def safe_step(self, energy: float) -> float:
        return self.filter.safe_step(energy)

    def law_for(self, signal: Signal) -> Filter:
        """The filter inside, prepared for what it will be given."""
        return self.filter.prepared(signal)

    @property
    def law(self) -> Any:
        return vars(self)["_law"]

    def prepared(self, signal: Signal) -> Self:
        self.filter.prepared(signal)  # Refuses a missing step, in its own name.
        prepared = super().prepared(signal)
        vars(prepared)["_law"] = prepared.law_for(signal)
        return prepared


class Structure(Wrapper):
    """A way to make the regressor, around any transversal filter. That filter is its *law*.

    A subclass gives the regressor's `length`, and fills it in `build`. The output is
    `weights · regressor`. The law sees the regressor as channels of a filter with one tap, and
    the weights move as the law's own do.

    Parameters
    ----------
    filter : Filter
        The law. Its `taps` is the length of the delay line.

    Examples
    --------
    >>> class WithOffset(al.Structure):
    ...     @property
    ...     def length(self):
    ...         return self.size + 1
    ...     def build(self, state, x):
    ...         state.regressor[:-1] = x
    ...         state.regressor[-1] = 1
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> WithOffset(al.NLMS(1)).run(x, 2 * x + 5).weights.round(2)
    array([2., 5.])
    """

    #: The terms are brought to one level at this multiple of the reference's power.
    headroom: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.filter, Wrapper) or self.filter.output_count > 1:
            raise TypeError(f"{type(self).__name__} needs a transversal filter, not {self.filter}")
        vars(self).update(
            linear=type(self).linear and self.filter.linear,
            blind=self.filter.blind,
            scaled_state=(
                "law_weights",
                *(f"law.{n}" for n in ("weights", *self.filter.scaled_state)),
            ),
        )

    # What a structure defines.

    @property
    def length(self) -> int:
        """The number of weights."""
        raise NotImplementedError

    def build(self, state: State, x: Array) -> None:
        """Fill `state.regressor`, given the delay line."""
        raise NotImplementedError

    def remember(self, state: State, output: Value, desired: Value) -> None:
        """Keep what later regressors need of this sample."""

    @property
    def exponents(self) -> Array:
        """For each term, the power of the reference's power that brings it to the same level.

        A law whose defaults follow the level sees the terms so scaled, and units do not matter.
        """
        return np.zeros(self.length)

    @with_arrays
    def direction(self, state: State) -> Array:
        """The gradient of the output with respect to the weights, which the law follows."""
        regressor: Array = state.regressor
        return regressor

    def move(self, state: State, change: Array) -> None:
        """Apply the change that the law asks for."""
        add_scaled(state.weights, 1.0, change)

    def law_power(self, power: Value) -> Value:
        """The power of the terms as the law sees them."""
        return power

    # What they share.

    def law_for(self, signal: Signal) -> Filter:
        centre = self.taps // 2 * signal.channels
        power = self.law_power(signal.power)
        terms = Signal(power, self.length, signal.dtype, centre=centre % self.length, sliding=True)
        law = self.filter.replace(taps=1).prepared(terms)
        if not describe(law).suits_a_structure:
            raise TypeError(
                f"{type(self).__name__} needs a filter whose output is weights · x, "
                f"and that of {self.filter} is not"
            )
        return law

    @property
    def scale_exponents(self) -> Array:
        return self.exponents * self.restarts

    def start(self) -> dict[str, Any]:
        law = describe(self.law).initial_state()
        scales = (self.headroom * self.signal.power) ** self.scale_exponents
        return {
            "weights": (law["weights"] * scales).astype(self.signal.dtype),
            "law_weights": law["weights"],  # As they were after the last sample.
            "law": law,
            "scales": scales,
            "regressor": self.zeros(self.length),
            "scratch": self.zeros(self.length),
        }

    def load_weights(self, state: Record, weights: Array) -> None:
        state["law_weights"] += (weights - state["weights"]) / state["scales"]
        self.law.load_weights(state["law"], state["law_weights"])
        state["weights"] = weights

    def follow_level(self, state: State, power: float) -> None:
        if anywhere(power != state.reference_power):
            for k in range(len(state.scales)):
                state.scales[k] = (self.headroom * power) ** self.scale_exponents[k]
        state.reference_power = power
        self.law.follow_level(state.law, self.law_power(power))

    def respond(self, state: State, x: Array) -> Value:
        self.build(state, x)
        return dot(state.weights, state.regressor)

    def blind_target(self, output: Value) -> Value:
        return self.law.blind_target(output)

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        Filter.hold_outputs(self, state, x, desired, error, blind)
        self.remember(state, desired[0] - error[0], desired[0])

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        Filter.hold_outputs(self, state, x, desired, error, blind)
        self.learn(state, error[0])
        self.remember(state, desired[0] - error[0], desired[0])

    def learn(self, state: State, error: Value) -> None:
        """Give the law the desired sample that leaves it with this error, and copy its move."""
        direction, scratch, scales = self.direction(state), state.scratch, state.scales
        before = state.law_weights
        for k in range(len(scratch)):
            scratch[k] = scales[k] * direction[k]
        self.law.update(state.law, scratch, error + dot(before, scratch))
        self.law.expose_weights(state.law)
        after = state.law.weights
        for k in range(len(scratch)):
            scratch[k], before[k] = scales[k] * (after[k] - before[k]), after[k]
        self.move(state, scratch)

    def _describe(self) -> Rule:
        return super()._describe().but(weight_count=self.length, weight_axes=(-1,))

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"law": self.law._readable(state["law"])}
