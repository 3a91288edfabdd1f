"""Many outputs of a law that moves each one's weights along the same vector, by its own error.

The weights are laid out with the outputs along the processor's vectors. One pass over them then
makes an update and finds the next errors, with no sums across a vector.
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.primitives import add_conjugate, add_scaled, copy, fill, mix
from adaptlab.compiled.views import on_stack, window
from adaptlab.filters.base import Filter
from adaptlab.filters.streaming.passes import regressor

GROUP = 32  # Outputs that are worked on at once.


def pays(outputs: int) -> bool:
    """A group costs as much as about twelve outputs that are taken one by one."""
    return outputs >= 12


def scratch(law: Filter, outputs: int) -> dict[str, Any]:
    groups = -(-outputs // GROUP)
    return {"across": law.zeros(groups, law.size, GROUP), "errors": law.zeros(groups, GROUP)}


def adapt(
    law: Any, shared: Any, outputs: Any, work: Any, line: Array, desired: Array, error: Array
) -> None:
    """After `law.observe`, the update is `law.step_along` · error · conj(`shared.direction`)."""
    count, size, across = work.outputs, work.size, shared.across
    for k in range(count):
        copy(across[k // GROUP, :, k % GROUP], outputs[k].weights)
    for n in range(len(error) // count):
        x, step = regressor(work, line, n), law.step_along(shared) if n else 0.0  # Of the last one.
        for g in range(len(across)):
            amounts, sums = on_stack(line, GROUP), on_stack(line, GROUP)
            fill(amounts, 0.0)
            fill(sums, 0.0)
            add_scaled(amounts, step, shared.errors[g])
            for i in range(size):
                weights = window(across[g, 0], i * GROUP, GROUP)
                add_scaled(weights, shared.direction[i].conjugate(), amounts)
                add_scaled(sums, -x[i], weights)
            mix(window(shared.errors[g], 0, GROUP), 0.0, 1.0, sums)
        missed = window(shared.errors[0], 0, count)
        add_scaled(missed, 1.0, window(desired, n * count, count))
        copy(window(error, n * count, count), missed)
        law.observe(shared, x)
    for k in range(count):
        weights = outputs[k].weights
        copy(weights, across[k // GROUP, :, k % GROUP])
        amount = law.step_along(shared) * shared.errors[k // GROUP, k % GROUP]
        add_conjugate(weights, amount, window(shared.direction, 0, size))
