"""Starts streams by copying, since preparing a filter takes as long as thousands of samples."""

import copy
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters.rule import is_users
from adaptlab.filters.running import Running

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter, Signal

_MOST_BYTES = 2**20  # A larger state is not worth its memory.
_MOST_KINDS = 4  # Of signal, for each filter.


class Starter:
    """Makes a filter's fresh state for each kind of signal. Get one from `starter_of`."""

    def __init__(self, filter: "Filter", compiled: bool, shared: bool = False) -> None:
        filter.prepared(filter.signal)  # Refuses a missing step now, not at the first block.
        self._filter, self._compiled, self._shared = filter, compiled, shared
        self._originals: dict[Any, Running] = {}
        self._least = np.dtype(np.float32 if filter.single_precision else np.float64)
        if filter.is_complex:
            self._least = np.promote_types(self._least, np.complex64)

    def dtype(self, samples: np.dtype[Any], given: Array | None) -> np.dtype[Any]:
        """The type in which it runs on such samples."""
        dtype = np.promote_types(self._least, samples)
        is_complex = given is not None and given.dtype.kind == "c"
        return np.promote_types(dtype, np.complex64) if is_complex else dtype

    def start(
        self, channels: int, outputs: int, dtype: np.dtype[Any], given: Array | None
    ) -> Running:
        if original := self._originals.get(key := (channels, outputs, dtype)):
            running = copy.copy(original)
        else:
            from adaptlab.filters.structures.sharing import with_outputs  # It subclasses Filter.

            filter = with_outputs(self._filter, outputs)
            signal = replace(filter.signal, channels=channels, dtype=dtype.type, sliding=True)
            running = Running(filter.prepared(signal), None, self._compiled)
            has_room = running.nbytes <= _MOST_BYTES and len(self._originals) < _MOST_KINDS
            if self._shared and has_room:
                running.keep_first_state()
                self._originals[key] = copy.copy(running)
        if given is not None:
            running.load(given)
        return running


def starter_of(filter: "Filter", compiled: bool) -> Starter:
    """Equal built-in filters share one. A user's code may have changed since it last ran."""
    if compiled and not is_users(filter):
        return _shared(filter, filter.signal)
    return Starter(filter, compiled)


@lru_cache(maxsize=16)
def _shared(filter: "Filter", signal: "Signal") -> Starter:
    return Starter(filter, compiled=True, shared=True)
