"""Runs a rule that lanes cannot hold, such as one with an `if` on a signal, a run at a time."""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.across import parts, scalars
from adaptlab.compiled.binding import Dialect, with_arrays
from adaptlab.compiled.freezing import Freezable, freeze
from adaptlab.compiled.primitives import energy
from adaptlab.compiled.record_type import laid_over
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Filter
from adaptlab.filters.rule import describe

LOST = 1e150  # A run with such a weight is counted as diverged, and NumPy would refuse to go on.


def scalar_run(filter: Filter, state: dict[str, Any]) -> Record:
    """One run's state, with room for the signals of one sample."""
    outputs = filter.zeros(filter.output_count)
    return Record(
        {"state": state, "x": filter.zeros(filter.size), "desired": outputs, "error": outputs}
    )


class OneAtATime(Freezable):
    """Stands in for a filter in lanes. It copies each run out to scalars, and back."""

    def __init__(self, filter: Filter) -> None:
        self.law, state = filter, describe(filter).initial_state()
        self.template: Any = scalar_run(filter, state)
        lanes = LanesRecord(state, 0)
        self.places, self.whole = np.zeros((2, lanes.cells.shape[1]), int)
        for path, value in leaves(self.template["state"]):
            self.places[lanes.cells_of(path)] = self.template.cells_of(f"state.{path}")
            self.whole[lanes.cells_of(path)] = value.dtype.kind == "i"

    def compiled(self) -> Record:
        dialect = Dialect(self.law.bounds_checked)
        return freeze(self, "update_outputs", "expose_weights", dialect=dialect)

    def expose_weights(self, state: Any) -> None:
        """That is done for each run while it is out."""

    @with_arrays
    def update_outputs(
        self, state: Any, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        floats = np.empty(len(self.template.cells))
        integers, run = floats.view(np.int64), laid_over(self.template, floats)
        cells = scalars(state.cells)
        for lane in range(WIDTH):
            for row in range(len(self.places)):
                if self.whole[row]:
                    integers[self.places[row]] = cells[row * WIDTH + lane]
                else:
                    floats[self.places[row]] = cells[row * WIDTH + lane]
            take(run.x, x, lane)
            take(run.desired, desired, lane)
            if _is_lost(run.state.weights):
                run.error[:] = math.nan
            else:
                self.law.update_outputs(run.state, run.x, run.desired, run.error, blind)
                self.law.expose_weights(run.state)
            put(error, run.error, lane)
            for row in range(len(self.places)):
                place = self.places[row]
                cells[row * WIDTH + lane] = integers[place] if self.whole[row] else floats[place]
        floats[0] = 0  # The record does not own the memory, which must last until here.


def take(numbers: Array, lanes: Array, lane: int) -> None:
    given, taken = scalars(parts(lanes)), parts(numbers)
    for k in range(len(taken)):
        taken[k] = given[k * WIDTH + lane]


def put(lanes: Array, numbers: Array, lane: int) -> None:
    given, taken = parts(numbers), scalars(parts(lanes))
    for k in range(len(given)):
        taken[k * WIDTH + lane] = given[k]


def _is_lost(weights: Array) -> bool:
    return not energy(weights) < LOST**2
