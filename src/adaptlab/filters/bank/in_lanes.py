"""A bank in lanes: sixteen signals share each instruction of the rule."""

import math
from functools import partial
from typing import Any, NoReturn

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.bank.driver import PIECE, drive, new_guards, new_work
from adaptlab.filters.bank.in_streams import about_signal
from adaptlab.filters.bank.preparing import prepare
from adaptlab.filters.base import Filter
from adaptlab.filters.result import DivergenceError, FilterResult
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.probing import explaining
from adaptlab.filters.streaming.signals import common_type, shaped
from adaptlab.progress import progress

_WORK_BETWEEN_PAUSES = 2**29  # Rows times bytes of state: about 0.1 s, for Ctrl-C's sake.


class _Failed(Exception):
    """Its arguments are a signal and a row."""


class InLanes:
    """Lanes compute in double precision, whatever `dtype` the signals have."""

    def __init__(
        self, filter: Filter, given: Array | None, row: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        """`row` is the shape of a row of the reference. It may raise `Unsuited`."""
        self.given, self.row, self.dtype, self.samples = given, row, dtype, 0
        *channel_shape, signals = row
        # The signal in each lane. The last group overlaps the one before, and so is full too.
        firsts = np.minimum(np.arange(0, signals, WIDTH), signals - WIDTH)
        self._signal_in = np.add.outer(firsts, np.arange(WIDTH)).ravel()
        by_lane = None if given is None else given.reshape(-1, signals).T[self._signal_in]
        channels, lanes = math.prod(channel_shape), len(self._signal_in)
        self._prepared = prepared = prepare(filter, channels, dtype, by_lane)
        self.filter = filter = prepared.filter

        flags = dict.fromkeys(["follows_level", "restarts", "frozen", "blind", "first"], 0)
        self._settings = Record({"signals": signals, "channels": channels} | flags | prepared.laws)
        memory = {"recent": filter.zeros(filter.size - channels), "peak": 0.0}
        self._fields = prepared.state, new_guards(0.0, dtype), memory
        self.records = states, guards, _ = [LanesRecord(each, lanes) for each in self._fields]
        states.cells[:] = prepared.first_states.cells
        guards["gain"] = np.resize(prepared.first_gains, lanes)
        line = filter.zeros(filter.size + PIECE * channels)
        work = new_work(line, states.cells.shape[1], guards.cells.shape[1])
        self._records = states.seen_as("weights"), *self.records[1:], work
        self._backups = [(each.data.data, each.data.copy().data) for each in self.records]
        self._between_pauses = max(1, _WORK_BETWEEN_PAUSES // states.data.size)
        shape = describe(filter).weight_shape(tuple(channel_shape))
        self._shape = *shaped(prepared.state["weights"], shape).shape, signals
        self._select(False, False)

    def _select(self, frozen: bool, blind: bool) -> None:
        filter, settings = self.filter, self._settings
        fixed = self._prepared.steps(frozen, blind), settings, self._records
        settings["follows_level"] = filter.follows_level and not frozen
        settings["restarts"] = filter.restarts and not frozen
        settings["frozen"], settings["blind"] = self._way = frozen, blind
        flat = np.empty(0, self.dtype)
        self._drive = partial(drive.specialised(*fixed, *[flat] * 5, 0, 0), *fixed)

    def __reduce__(self) -> tuple[Any, ...]:
        kept = self.samples, [each.data for each in self.records]
        return InLanes, (self.filter, self.given, self.row, self.dtype), kept

    def __setstate__(self, kept: tuple[int, list[Array]]) -> None:
        self.samples = kept[0]
        for record, data in zip(self.records, kept[1], strict=True):
            record.data[:] = data

    def fit_for(self, x: Array, d: Array | None) -> "InLanes":
        """Itself, or a copy in a wider type if these samples need one."""
        if d is not None and d.ndim > 2:
            raise ValueError(f"a row of desired had shape {self.row[-1:]}, and now {d.shape[1:]}")
        if x.dtype is self.dtype and (d is None or d.dtype is self.dtype):
            return self
        dtype = np.result_type(self.dtype, common_type(x.dtype, x.dtype if d is None else d.dtype))
        if dtype == self.dtype:
            return self
        wide = InLanes(self.filter, self.given, self.row, dtype)
        wide.samples = self.samples
        for new, old, fields in zip(wide.records, self.records, self._fields, strict=True):
            for path, _ in leaves(fields):
                new[path] = old[path]
        return wide

    @property
    def weights(self) -> Array:
        weights = np.empty(self._shape, self.dtype)
        weights.reshape(-1, self.row[-1])[:, self._signal_in] = self.records[0]["weights"].T
        return weights

    def process(self, x: Array, d: Array | None, history: bool, frozen: bool) -> FilterResult:
        if (frozen, d is None) != self._way:
            self._select(frozen, d is None)
        count, dtype = len(x), self.dtype
        both = np.empty((2, count, self.row[-1]), dtype)  # One block is quicker to get than two.
        output, error = both[0], both[1]
        weights = np.empty((count, *self._shape) if history else self._shape, dtype)
        flat = (
            np.asarray(x, dtype).ravel(),
            np.asarray(output if d is None else d, dtype).ravel(),
            *(output.ravel(), error.ravel(), weights.ravel()),
        )
        for memory, backup in self._backups:
            backup[:] = memory
        try:
            done = self._drive(*flat, 0, min(count, self._between_pauses))
            if done < count:
                self._finish(flat, done, count)
        except BaseException as failure:
            for memory, backup in self._backups:
                memory[:] = backup
            self._fail(failure, x, d)
        self.samples += count
        if history or not count:
            return FilterResult(output, error, self.weights, weights if history else None)
        return FilterResult(output, error, weights)

    def _finish(self, flat: tuple[Array, ...], done: int, count: int) -> None:
        with progress(f"Running a bank of {self.filter}", count) as advance:
            advance(done)
            while not (failed := self._records[3]["restart"] == np.inf).any():
                if done == count:
                    return
                stop = min(count, done + self._between_pauses)
                start, done = done, self._drive(*flat, done, stop)
                advance(done - start)
        raise _Failed(int(self._settings["first"] + failed.argmax()), done)

    def _fail(self, failure: BaseException, x: Array, d: Array | None) -> NoReturn:
        """Raise the error that best says what went wrong."""
        if not isinstance(failure, _Failed):
            with explaining(self.filter, len(x)):
                raise failure
        signal, row = failure.args
        step = None
        try:  # A stream finds a bad sample, or else a step that works.
            self.filter.run(x[..., signal], None if d is None else d[:, signal])
        except DivergenceError as again:
            step = again.step
        except ValueError as error:
            raise about_signal(signal, error) from None
        diverged = DivergenceError(str(self.filter), self.samples + row, step)
        raise about_signal(signal, diverged) from None
