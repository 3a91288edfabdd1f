"""Laws that keep what depends on the reference alone apart from what depends on the desired signal.

Outputs that share a reference then share the first part, which is most of the work.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, State
from adaptlab.filters.rule import Rule
from adaptlab.filters.streaming.passes import adapt, adapting, regressor

#: A pass as (law, shared, outputs, work, line, desired, error), where `outputs[k]` is a state.
Loop = Callable[..., None]


class Separable(Filter):
    """An output's own state is its weights and its `scaled_state`. All the rest is shared."""

    def observe(self, shared: State, x: Array) -> None:
        """Do all that needs no desired sample."""

    def learn(self, shared: State, own: State, x: Array, desired: Value) -> Value:
        """Adapt one output to the regressor that was just observed, and return its error."""
        raise NotImplementedError

    def update(self, state: State, x: Array, desired: Value) -> Value:
        self.observe(state, x)
        return self.learn(state, state, x, desired)

    def block_loop(self, outputs: int) -> Loop | None:
        """What does the same as those two in less time, for whole blocks of a delay line."""
        return None

    def block_scratch(self, outputs: int) -> dict[str, Any]:
        """What that needs for several outputs, besides the state."""
        return {}

    def _describe(self) -> Rule:
        loop = self.block_loop(1)
        return super()._describe().but(stream_kernel=_for_one_output(loop) if loop else adapt)


def _completed(loop: Loop) -> Loop:
    """The loop, and then one sample at a time for those that do not fill a block."""

    def run(
        law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
    ) -> None:
        count = work.outputs
        whole = len(error) // count & -BLOCK
        if whole:
            loop(law, shared, outputs, work, line, desired, window(error, 0, whole * count))
        for n in range(whole, len(error) // count):
            x = regressor(work, line, n)
            law.observe(shared, x)
            for k in range(count):
                error[n * count + k] = law.learn(shared, outputs[k], x, desired[n * count + k])

    return run


@cache
def _for_one_output(loop: Loop) -> Kernel:
    run = _completed(loop)

    @adapting
    def alone(
        rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
    ) -> None:
        # A record is its own first item.
        run(rule, state, state, work, line, desired, error)

    return alone


@cache
def for_several_outputs(loop: Loop) -> Kernel:
    run = _completed(loop)

    @adapting
    def together(
        rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
    ) -> None:
        run(rule.law, state.shared, state.laws, work, line, desired, error)

    return together
