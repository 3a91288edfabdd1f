"""Several outputs from one reference, each with a filter of its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import is_ours
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, blend, push, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, State
from adaptlab.filters.blind import Blind
from adaptlab.filters.passes import adapt
from adaptlab.filters.qr import QRRLS
from adaptlab.filters.separable import Separable, for_several_outputs
from adaptlab.filters.structures.base import Wrapper

CORRELATION_MEMORY = 256  # Samples. Unrelated outputs then show a correlation of about 0.045.
RELATED = 0.2  # A correlation that unrelated outputs reach about once in 10⁵ looks, or less.
REPULSION = 2.0  # The weight on the squared correlations; from 2 up, no wrong minimum is left.


class Parallel(Wrapper):
    """A copy of one filter for each column of the desired signal."""

    outputs: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("outputs", self.outputs, most=checks.MAX_CHANNELS)
        inner, names = self.filter, ("weights", *self.filter.scaled_state)
        scaled = tuple(f"laws.{k}.{name}" for k in range(self.outputs) for name in names)
        vars(self).update(
            linear=inner.linear,
            blind=inner.blind,
            needs_delay_line=inner.needs_delay_line,
            scaled_state=scaled,
        )

    @property
    def output_count(self) -> int:
        return self.outputs

    @property
    def weight_count(self) -> int:
        return int(self.law.weight_count)

    @property
    def needs_desired(self) -> bool:
        return self.filter.needs_desired

    def weight_shape(self, channel_shape: tuple[int, ...]) -> tuple[int, ...]:
        return *self.filter.weight_shape(channel_shape), self.outputs

    def law_of(self, output: int) -> Filter:
        """Blind filters each start on a channel of their own."""
        channels = self.signal.channels
        centre = self.taps // 2 * channels + output * channels // self.outputs
        return self.filter.prepared(replace(self.signal, centre=centre)) if self.blind else self.law

    def start(self) -> dict[str, Any]:
        laws = [self.law_of(k).initial_state() for k in range(self.outputs)]
        return {"weights": np.column_stack([law["weights"] for law in laws]).ravel(), "laws": laws}

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = weights
        for k, law in enumerate(state["laws"]):
            self.law.load_weights(law, weights[k :: self.outputs])

    def resume(self, state: Record) -> None:
        for law in state["laws"]:
            self.law.resume(law)

    @property
    def emitted_shape(self) -> tuple[int, ...] | None:
        shape = getattr(self.filter, "emitted_shape", None)
        return None if shape is None else (*shape, self.outputs)

    def emit(self, state: State, sent: Array) -> None:
        for k in range(self.outputs):
            self.law.emit(state.laws[k], sent[k :: self.outputs])

    def follow_level(self, state: State, power: float) -> None:
        for k in range(self.outputs):
            self.law.follow_level(state.laws[k], power)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        for k in range(self.outputs):
            self.law.update_outputs(
                state.laws[k], x, window(desired, k, 1), window(error, k, 1), blind
            )

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        for k in range(self.outputs):
            self.law.hold_outputs(
                state.laws[k], x, window(desired, k, 1), window(error, k, 1), blind
            )

    def expose_weights(self, state: State) -> None:
        for k in range(self.outputs):
            self.law.expose_weights(state.laws[k])
        self.gather_weights(state)

    def gather_weights(self, state: State) -> None:
        for k in range(self.outputs):
            own = state.laws[k].weights
            for i in range(len(own)):
                state.weights[i * self.outputs + k] = own[i]


class Sharing(Parallel):
    """The same for a `Separable` law, whose outputs share all that depends on the reference."""

    def start(self) -> dict[str, Any]:
        shared = self.law.initial_state() | self.law.block_scratch(self.outputs)
        own = {name: shared.pop(name) for name in ("weights", *self.law.scaled_state)}
        weights = np.repeat(own["weights"], self.outputs)
        return {"weights": weights, "laws": [own] * self.outputs, "shared": shared}

    def resume(self, state: Record) -> None:
        self.law.resume(state["shared"])

    def follow_level(self, state: State, power: float) -> None:
        self.law.follow_level(state.shared, power)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        self.law.observe(state.shared, x)
        for k in range(self.outputs):
            error[k] = self.law.learn(state.shared, state.laws[k], x, desired[k])

    @property
    def stream_kernel(self) -> Kernel:
        loop = self.law.block_loop(self.outputs)
        return for_several_outputs(loop) if loop else adapt

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        shared = self.law._readable(state.pop("shared"))
        return state | {"laws": [own | shared for own in state["laws"]]}


class SharingRotations(Sharing):
    """The outputs of `QRRLS` also share its repairs, and the triangle that gives their weights."""

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        Sharing.update_outputs(self, state, x, desired, error, blind)
        row = self.law.next_repair(state.shared, 0)
        while row:
            for k in range(self.outputs):
                self.law.follow_repair(state.shared, state.laws[k])
            row = self.law.next_repair(state.shared, row)

    def expose_weights(self, state: State) -> None:
        for k in range(self.outputs):
            self.law.find_weights(state.shared, state.laws[k])
        self.gather_weights(state)


def with_outputs(filter: Filter, count: int) -> Filter:
    """The filter as it runs on a desired signal with so many columns."""
    if count == filter.output_count:
        return filter
    if filter.output_count > 1:
        raise ValueError(
            f"desired has {count} columns, but the filter has {filter.output_count} outputs"
        )
    if isinstance(filter, Separable) and is_ours(type(filter)):
        return (SharingRotations if isinstance(filter, QRRLS) else Sharing)(filter, count)
    return Parallel(filter, count)


class Butterfly(Parallel):
    """Separates mixed sources blindly, such as the two polarisations of an optical link.

    Left to themselves, two blind filters may find the same source. So each is also pushed away
    from whatever it shares with the recent outputs of the others. While the outputs are unrelated
    that push is zero. The sources come out in any order, each with its own delay and phase.

    The weights have shape (taps, channels, outputs).

    Parameters
    ----------
    filter : Filter
        A blind filter: `CMA`, `MultiModulus` or `DecisionDirected`.
    outputs : int
        How many sources. The reference needs at least as many channels; with more, put those of
        one receiver side by side.

    References
    ----------
    C. B. Papadias and A. J. Paulraj, "A constant modulus algorithm for multiuser signal separation
    in presence of delay spread using antenna arrays", IEEE Signal Processing Letters 4(6), 1997.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice(al.constellation("qpsk"), (5000, 2))
    >>> received = sent @ [[0.8, 0.6], [-0.6, 0.8]]
    >>> abs(al.Butterfly(al.CMA(1)).run(received).weights[0]).round(1)
    array([[0.8, 0.6],
           [0.6, 0.8]])
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.filter, Blind):
            raise TypeError(
                f"Butterfly needs a blind filter such as CMA, not {self.filter}. To train any "
                "filter on several outputs, give it a desired signal with a column for each"
            )

    def start(self) -> dict[str, Any]:
        if self.signal.channels < self.outputs:
            raise ValueError(
                f"{self.outputs} sources need as many channels, not {self.signal.channels}"
            )
        return super().start() | {
            "recent": self.zeros(self.outputs, self.taps),
            "correlations": self.zeros(self.outputs, self.outputs, self.taps),
        }

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        Parallel.update_outputs(self, state, x, desired, error, blind)
        for k in range(self.outputs):
            push(state.recent[k], desired[k] - error[k])
        for k in range(self.outputs if blind else 0):
            shared = self.shared_part(state, k)
            if anywhere(abs2(shared) > 0):
                law = state.laws[k]
                self.law.descend(law, -REPULSION * self.law.gain(law, x, shared) * shared, x)

    def shared_part(self, state: State, k: int) -> Value:
        """As much of output k as the other outputs explain by more than chance."""
        output, share = state.recent[k, 0], 1 / CORRELATION_MEMORY
        shared = 0 * output
        for other in range(self.outputs):
            if other != k:
                correlations, recent = state.correlations[k, other], state.recent[other]
                blend(correlations, 1 - share, share * output, recent)
                for lag in range(len(recent)):
                    related = abs2(correlations[lag]) > RELATED**2
                    shared += where(related, correlations[lag] * recent[lag], 0.0)
        return shared
