"""Several outputs from one reference, each with a filter of its own."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, blend, copy, push, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import on_stack, window
from adaptlab.filters.base import Filter, State
from adaptlab.filters.blind import Blind
from adaptlab.filters.rule import Rule, describe
from adaptlab.filters.streaming.passes import adapt, adapting
from adaptlab.filters.structures.base import Wrapper

CORRELATION_MEMORY = 256  # Samples. Unrelated outputs then show a correlation of about 0.045.
RELATED = 0.2  # A correlation that unrelated outputs reach about once in 10⁵ looks, or less.
REPULSION = 2.0  # The weight on the squared correlations; from 2 up, no wrong minimum is left.
_COLUMN = 1024  # Samples of one output that are taken at a time.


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

    def _describe(self) -> Rule:
        rule, law = super()._describe(), describe(self.law)
        is_quicker = law.stream_kernel is not adapt
        return rule.but(
            weight_count=law.weight_count,
            weight_axes=(*law.weight_axes, self.outputs),
            transversal=law.transversal,
            needs_desired=law.needs_desired,
            stream_kernel=_by_columns(law.stream_kernel) if is_quicker else adapt,
            stream_methods=("whole_law",) * is_quicker,
            emitted_shape=None if law.emitted_shape is None else (*law.emitted_shape, self.outputs),
            ceiling=law.ceiling,
        )

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"laws": [self.law._readable(each) for each in state["laws"]]}

    def law_of(self, output: int) -> Filter:
        """Blind filters each start on a channel of their own."""
        channels = self.signal.channels
        centre = self.taps // 2 * channels + output * channels // self.outputs
        return self.filter.prepared(replace(self.signal, centre=centre)) if self.blind else self.law

    def start(self) -> dict[str, Any]:
        laws = [describe(self.law_of(k)).initial_state() for k in range(self.outputs)]
        return {"weights": np.column_stack([law["weights"] for law in laws]).ravel(), "laws": laws}

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = weights
        for k, law in enumerate(state["laws"]):
            self.law.load_weights(law, weights[k :: self.outputs])

    def resume(self, state: Record) -> None:
        for law in state["laws"]:
            self.law.resume(law)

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

    @property
    def law_record(self) -> Record:
        return describe(self.law).compiled()

    def whole_law(self) -> Record:
        """`law` has only the methods that are called here, and its pass may need others."""
        return self.law_record

    def gather_weights(self, state: State) -> None:
        for k in range(self.outputs):
            own = state.laws[k].weights
            for i in range(len(own)):
                state.weights[i * self.outputs + k] = own[i]


@cache
def _by_columns(kernel: Kernel) -> Kernel:
    """A pass that gives each output's column in turn to the law's own quickest pass."""
    alone = kernel.function

    @adapting
    def by_columns(
        rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
    ) -> None:
        count, last = work.outputs, work.last
        wanted, missed = on_stack(line, _COLUMN), on_stack(line, _COLUMN)
        work.outputs, work.last = 1, 0
        for start in range(0, len(error) // count, _COLUMN):
            length = min(_COLUMN, len(error) // count - start)
            part = window(line, 0, len(line) - start * work.channels)
            column, errors = window(wanted, 0, length), window(missed, 0, length)
            for k in range(count):
                copy(column, desired[start * count + k :: count])
                alone(rule.whole_law(), state.laws[k], work, part, column, errors, history)
                copy(error[start * count + k :: count][:length], errors)
        work.outputs, work.last = count, last

    return by_columns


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

    def _describe(self) -> Rule:
        return super()._describe().but(stream_kernel=adapt)  # Its outputs are not independent.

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
