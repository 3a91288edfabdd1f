"""A frozen stream's rule, where a user has not said how to give the output without adapting."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import Dialect
from adaptlab.compiled.freezing import Freezable, freeze
from adaptlab.compiled.plain import Namespace, Uncompiled, restore, values
from adaptlab.compiled.records import Record

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


class Held(Freezable):
    """Freezes a rule whose output only `update` can give, by undoing all that it learns."""

    def __init__(self, filter: "Filter", state: Record, learned: tuple[str, ...]) -> None:
        self.law, self.paths = filter, learned
        self.learned = np.array([cell for path in learned for cell in state.cells_of(path)])
        self.saved = np.zeros(len(self.learned))

    def compiled(self) -> Record:
        return freeze(self, "hold_outputs", dialect=Dialect(self.law.bounds_checked))

    def hold_outputs(self, state: Any, x: Array, desired: Array, error: Array, blind: bool) -> None:
        for k in range(len(self.learned)):
            self.saved[k] = state.cells[self.learned[k]]
        self.law.update_outputs(state, x, desired, error, blind)
        for k in range(len(self.learned)):
            state.cells[self.learned[k]] = self.saved[k]


class PlainHeld:
    """The same in plain Python, where the state has no cells."""

    def __init__(self, held: Held) -> None:
        self.law, self.paths = Uncompiled(held.law), held.paths

    def hold_outputs(self, state: Namespace, *arguments: Any) -> None:
        saved = {path: copy.copy(now) for path, now in values(state).items() if path in self.paths}
        self.law.update_outputs(state, *arguments)
        restore(state, saved)
