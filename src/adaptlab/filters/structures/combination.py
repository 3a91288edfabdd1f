"""Two filters side by side, and a mixture of their outputs that moves towards the better."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_scaled, copy, fill, mix
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, Signal, State
from adaptlab.filters.gradient import ratio
from adaptlab.filters.rule import Rule, describe, user_wrote
from adaptlab.filters.structures.base import Structure, Wrapper

LIMIT = 4.5  # Of the logit. Further out the sigmoid is too flat for the mixture to come back.
EDGE = 1 / (1 + math.exp(LIMIT))  # The sigmoid there, which is stretched to reach 0 and 1.
MEMORY = 256  # Samples in the mean power. It lags behind a jump, which hurries the mixture.


class Combination(Wrapper):
    """A convex mixture of two filters, which is about as good as whichever is better just now.

    y = λ y₁ + (1 − λ) y₂,   a ← a + mixing_step · s (1 − s) Re(e conj(y₁ − y₂)) / p

    Each filter adapts on its own error. s = 1 / (1 + exp(−a)), and λ is s, stretched to reach 0
    and 1 at the limits of a. p is the recent mean of |e|² + |y₁ − y₂|², so units do not matter.

    The weights are the same mixture of the filters' own. Unless both have one for each tap, they
    are the first filter's, then the second's, then λ.

    Parameters
    ----------
    filter, other : Filter
        Any two, such as a fast one and a slow one. Their lengths may differ.
    mixing_step : float
        How quickly the mixture moves.

    References
    ----------
    J. Arenas-García, A. R. Figueiras-Vidal and A. H. Sayed, "Mean-square performance of a convex
    combination of two adaptive filters", IEEE Transactions on Signal Processing 54(3), 2006.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 8000))
    >>> stream = al.Combination(al.LMS(4, 0.1), al.LMS(4, 0.002)).stream()
    >>> for part in slice(0, 200), slice(200, None):
    ...     _ = stream.process(x[part], x[part] + 0.1 * noise[part])
    ...     print(stream.state["mixture"].round())  # The fast one, and later the slow one.
    1.0
    0.0
    """

    other: Filter
    mixing_step: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("mixing_step", self.mixing_step, above=0)
        parts = first, second = self.filter, self.other
        for part in parts:
            if not isinstance(part, Filter) or part.output_count > 1:
                raise TypeError(f"Combination mixes two filters with one output, not {part!r}")
            if part.needs_step and part.parameters().get("step", 0) is None:
                raise ValueError(f"{part} needs a step here: design() keeps the two steps' ratio")
        if _loudspeakers(first) != _loudspeakers(second):
            raise TypeError(f"{first} and {second} do not play through the same loudspeakers")
        shared = "normalized", "single_precision", "bounds_checked", "blind"
        vars(self).update(
            {name: all(getattr(part, name) for part in parts) for name in shared},
            taps=max(first.taps, second.taps),
            needs_delay_line=first.needs_delay_line or second.needs_delay_line,
        )

    def parameters(self) -> dict[str, Any]:
        return self.other.parameters() | super().parameters() | {"taps": self.taps}

    def replace(self, **changes: Any) -> Self:
        """A parameter goes to each filter that has it, but their speeds keep their ratio."""
        own = self._arguments()
        own |= {name: changes.pop(name) for name in list(own) if name in changes}
        first, second = own.pop("filter"), own.pop("other")
        of_second = {name: changes[name] for name in changes if name in second.parameters()}
        only_second = of_second.keys() - first.parameters().keys()
        changed = first.replace(**{k: changes[k] for k in changes.keys() - only_second})
        if first.speed_parameter in changes and _speed(first) and _speed(second):
            speed, name = _speed(second) * _speed(changed) / _speed(first), second.speed_parameter
            of_second[name] = 1 - min(speed, 0.5) if name == "forgetting" else speed
        return type(self)(changed, second.replace(**of_second), **own)

    @property
    def is_complex(self) -> bool:
        return self.filter.is_complex or self.other.is_complex

    @property
    def follows_level(self) -> bool:
        return self.filter.follows_level or self.other.follows_level

    @property
    def restarts(self) -> bool:
        return self.filter.restarts or self.other.restarts

    def law_for(self, signal: Signal) -> Filter:
        return self._prepared_part(self.filter, signal)

    def _prepared_part(self, part: Filter, signal: Signal) -> Filter:
        """The shorter filter sees only the front of the delay line, and has its own middle."""
        size, nearer = part.taps * signal.channels, self.taps // 2 - part.taps // 2
        covariance = signal.covariance and partial(_corner, signal.covariance, size)
        centre = signal.centre and signal.centre - nearer * signal.channels
        return part.prepared(replace(signal, covariance=covariance, centre=centre))

    @property
    def other_law(self) -> Any:
        return vars(self)["_other_law"]

    def prepared(self, signal: Signal) -> Self:
        prepared = super().prepared(signal)
        vars(prepared)["_other_law"] = self._prepared_part(self.other, signal)
        return prepared

    @property
    def part_sizes(self) -> Array:
        return np.array([self.law.size, self.other_law.size])

    @property
    def mixes_weights(self) -> bool:
        return _has_a_weight_a_tap(self.law) and _has_a_weight_a_tap(self.other_law)

    def _describe(self) -> Rule:
        rule, first, second = super()._describe(), describe(self.law), describe(self.other_law)
        return rule.but(
            weight_count=max(first.weight_count, second.weight_count),
            weight_axes=rule.weight_axes if self.mixes_weights else (-1,),
            derived_weights=first.derived_weights or second.derived_weights,
            transversal=first.transversal and second.transversal,
            needs_desired=first.needs_desired or second.needs_desired,
            emitted_shape=_loudspeakers(self.filter),
            ceiling=max(first.ceiling, second.ceiling),
        )

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        parts = {"first": self.law, "second": self.other_law}
        return state | {name: part._readable(state[name]) for name, part in parts.items()}

    def blind_target(self, output: Value) -> Value:
        return self.law.blind_target(output)

    def emit(self, state: State, sent: Array) -> None:
        self.law.emit(state.first, sent)
        self.other_law.emit(state.second, state.sent)
        mix(sent, state.mixture, 1 - state.mixture, state.sent)

    def start(self) -> dict[str, Any]:
        parts = {
            "first": describe(self.law).initial_state(),
            "second": describe(self.other_law).initial_state(),
        }
        first, second = (part["weights"] for part in parts.values())
        if self.mixes_weights:
            weights = sum(np.pad(each, (0, self.size - len(each))) for each in (first, second)) / 2
        else:
            weights = np.r_[first, second, 0.5]
        return parts | {
            "weights": weights,
            "mixture": 0.5,
            "logit": 0.0,
            "power": 0.0,
            "signals": self.zeros(2),  # The second filter's desired sample and its error.
            "sent": self.zeros(math.prod(describe(self).emitted_shape or ())),
        }

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = weights
        ends = len(state["first"]["weights"]), len(state["second"]["weights"])
        self.law.load_weights(state["first"], weights[: ends[0]])
        if self.mixes_weights:
            self.other_law.load_weights(state["second"], weights[: ends[1]])
            share = 0.5 + 0.5 * np.sign(ends[0] - ends[1])  # Only the longer can hold them all.
        else:
            self.other_law.load_weights(state["second"], weights[ends[0] : -1])
            share = np.clip(weights[-1].real, 0, 1)
        sigmoid = EDGE + share * (1 - 2 * EDGE)
        state["mixture"], state["logit"] = share, math.log(sigmoid / (1 - sigmoid))

    def resume(self, state: Record) -> None:
        self.law.resume(state["first"])
        self.other_law.resume(state["second"])

    def follow_level(self, state: State, power: float) -> None:
        self.law.follow_level(state.first, power)
        self.other_law.follow_level(state.second, power)

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        wanted, missed = window(state.signals, 0, 1), window(state.signals, 1, 1)
        wanted[0] = desired[0]
        first, second = window(x, 0, self.part_sizes[0]), window(x, 0, self.part_sizes[1])
        self.law.hold_outputs(state.first, first, desired, error, blind)
        self.other_law.hold_outputs(state.second, second, wanted, missed, blind)
        self.combine(state, desired, error, blind)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        wanted, missed = window(state.signals, 0, 1), window(state.signals, 1, 1)
        wanted[0] = desired[0]
        first, second = window(x, 0, self.part_sizes[0]), window(x, 0, self.part_sizes[1])
        self.law.update_outputs(state.first, first, desired, error, blind)
        self.other_law.update_outputs(state.second, second, wanted, missed, blind)
        gap = self.combine(state, desired, error, blind)

        state.power += (abs2(error[0]) + abs2(gap) - state.power) / MEMORY
        sigmoid = EDGE + state.mixture * (1 - 2 * EDGE)
        slope = sigmoid * (1 - sigmoid) * (error[0] * gap.conjugate()).real
        logit = state.logit + self.mixing_step * ratio(slope, state.power)
        state.logit = min(max(logit, -LIMIT), LIMIT)
        state.mixture = (1 / (1 + math.exp(-state.logit)) - EDGE) / (1 - 2 * EDGE)

    def combine(self, state: State, desired: Array, error: Array, blind: bool) -> Value:
        """Turn the first filter's signals into the mixture's, and return y₁ − y₂."""
        gap = desired[0] - state.signals[0] + (state.signals[1] - error[0])
        error[0] += (1 - state.mixture) * gap
        if blind:
            output = desired[0] - error[0]
            desired[0] = self.blind_target(output)
            error[0] = desired[0] - output
        return gap

    def expose_weights(self, state: State) -> None:
        self.law.expose_weights(state.first)
        self.other_law.expose_weights(state.second)
        weights, first, second = state.weights, state.first.weights, state.second.weights
        if self.mixes_weights:
            fill(weights, 0.0)
            add_scaled(window(weights, 0, len(first)), state.mixture, first)
            add_scaled(window(weights, 0, len(second)), 1 - state.mixture, second)
        else:
            copy(window(weights, 0, len(first)), first)
            copy(window(weights, len(first), len(second)), second)
            weights[len(weights) - 1] = state.mixture


def _has_a_weight_a_tap(part: Filter) -> bool:
    rule = describe(part)
    if isinstance(part, Structure) or rule.weight_shape(()) != (part.taps,):
        return False
    return not user_wrote(part, "start") or len(rule.initial_state()["weights"]) == part.size


def _loudspeakers(filter: Filter) -> tuple[int, ...] | None:
    return describe(filter).emitted_shape if "secondary" in filter.parameters() else None


def _speed(filter: Filter) -> float:
    """Its step, or one minus its forgetting factor. Zero if it chooses that as it runs."""
    name = filter.speed_parameter
    value = filter.parameters()[name] if name else None
    if name == "forgetting":
        return 1 - float(value or getattr(filter, "retention", 1))
    return float(value or 0)


def _corner(covariance: Any, size: int) -> Array:
    return np.asarray(covariance()[:size, :size])
