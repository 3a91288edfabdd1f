"""Runs a filter whose state is huge, such as a long RLS, for fewer runs than there are lanes.

In lanes one run costs as much as sixteen: 2 GB for RLS with 4096 taps. Here only the weights are in
lanes, where the driver reads them. The runs' own states lie end to end behind them, as scalars.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.across import scalars
from adaptlab.compiled.binding import Dialect, with_arrays
from adaptlab.compiled.freezing import Freezable, freeze
from adaptlab.compiled.primitives import copy
from adaptlab.compiled.record_type import laid_over
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import window
from adaptlab.filters import Filter
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.lanes import LanesRule
from adaptlab.filters.rule.scalar_rule import put, scalar_run, take


class FewRunsRule(LanesRule):
    """Its runs can't be cloned or rescaled, and start from the filter's own weights."""

    def __init__(self, filter: Filter, runs: int) -> None:
        self.filter, self._runs, packed = filter, runs, _Packed(filter, runs)
        self.frozen, self.in_lanes, self.blind = False, False, filter.blind
        rows = -(-runs * packed.template.data.size // (8 * WIDTH))
        weights = packed.template["state.weights"].copy()
        self._initial = {"weights": weights, "started": 0, "memory": np.zeros(rows)}
        dialect = Dialect(filter.bounds_checked)
        self._compile(freeze(packed, "update_outputs", "expose_weights", dialect=dialect))

    def __reduce__(self) -> tuple[Any, ...]:
        return FewRunsRule, (self.filter, self._runs)


class _Packed(Freezable):
    def __init__(self, filter: Filter, runs: int) -> None:
        self.law, self.runs = filter, runs
        self.template: Any = scalar_run(filter, describe(filter).initial_state())

    def expose_weights(self, state: Any) -> None:
        """That is done for each run in its turn."""

    @with_arrays
    def update_outputs(
        self, state: Any, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        size = len(self.template.cells)
        for lane in range(WIDTH):
            if lane < self.runs:  # The spare lanes repeat the last run's results.
                memory = window(scalars(state.memory), lane * size, size)
                if not state.started:
                    copy(memory, self.template.cells)
                run = laid_over(self.template, memory)
                take(run.x, x, lane)
                take(run.desired, desired, lane)
                self.law.update_outputs(run.state, run.x, run.desired, run.error, blind)
                self.law.expose_weights(run.state)
            put(error, run.error, lane)
            put(state.weights, run.state.weights, lane)
        state.started = 1
