"""Lattices: stages of prediction make the regressor orthogonal, and a ladder weights the result.

Stage m turns forward and backward prediction errors of order m into those of order m + 1:

    f ← f − forward_reflection · b′,   b ← b′ − backward_reflection · f,   b′ being the last b.

Several channels are one interleaved signal, with a set of stages for each channel in turn. So
most state has a row per channel, and b′ comes from the next row, or for the last from the first.

A ladder means nothing without the stages that it was learned with. Weights that must survive
a change in them are held apart in `base`, and the ladder learns what those leave over.
"""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import add_scaled, copy, where
from adaptlab.compiled.records import Record
from adaptlab.filters.base import Filter, State


class Lattice(Filter):
    """What lattices share: their state, and the way from it to transversal weights."""

    scaled_state = ("base", "ladder")
    normalized = True
    needs_delay_line = True
    max_size = 4096

    def start(self) -> dict[str, Any]:
        vectors = "base", "ladder", "spare"
        tables = "backward", "forward_reflection", "backward_reflection"
        predictors = "forward_predictor", "backward_predictor"  # Scratch for `expose_weights`.
        return (
            {name: self.zeros(self.size) for name in vectors}
            | {name: self.zeros(self.signal.channels, self.size) for name in tables + predictors}
            | {"age": 0}  # Samples since rebasing was last considered.
            | {"in_step": 0}  # Whether the stages have seen all that is in the delay line.
        )

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"] = state["base"] = weights

    def resume(self, state: Record) -> None:
        state["in_step"] = 0

    def rebase(self, state: State, chosen: Value) -> None:
        """Move all that the ladder has learned into `base`, in the chosen runs."""
        for k in range(len(state.ladder)):
            state.base[k] = where(chosen, state.weights[k], state.base[k])
            state.ladder[k] = where(chosen, 0.0, state.ladder[k])

    def last_predictor(self, state: State, m: int) -> None:
        """Put in `spare` the first row's backward predictor of order m, as of one sample ago."""
        copy(state.spare[: m + 1], state.backward_predictor[0])

    @outlined
    def expose_weights(self, state: State) -> None:
        """Levinson's recursion, which takes time quadratic in taps."""
        forward, backward = state.forward_predictor, state.backward_predictor
        rows = len(forward)
        copy(state.weights, state.base)
        for row in range(rows):
            forward[row, 0] = backward[row, 0] = 1.0
        for m in range(len(state.ladder)):
            add_scaled(state.weights[: m + 1], state.ladder[m], backward[0, : m + 1])
            self.last_predictor(state, m)
            for row in range(rows if m + 1 < len(state.ladder) else 0):
                f, b = forward[row], backward[row]
                last = backward[row + 1] if row + 1 < rows else state.spare
                to_f, to_b = state.forward_reflection[row, m], state.backward_reflection[row, m]
                f[m + 1], b[0] = 0.0, -to_b
                for k in range(m + 1):
                    f[k + 1], b[k + 1] = f[k + 1] - to_f * last[k], last[k] - to_b * f[k + 1]
