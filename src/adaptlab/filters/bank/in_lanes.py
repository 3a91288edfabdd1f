"""A bank in lanes: sixteen signals share each instruction of the rule."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.bank.driver import PIECE, drive, new_guards, new_work
from adaptlab.filters.bank.in_streams import about_signal
from adaptlab.filters.base import Filter, Signal
from adaptlab.filters.result import DivergenceError, FilterResult
from adaptlab.filters.rule import describe, inherits, is_users
from adaptlab.filters.rule.lanes import LanesRule, Unsuited
from adaptlab.filters.rule.power_law import POWERS, power_law
from adaptlab.filters.rule.probing import explaining
from adaptlab.filters.streaming.signals import common_type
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
        channels = math.prod(channel_shape)
        signal = Signal(1.0, channels, np.result_type(dtype, float).type, sliding=True)
        self.filter = filter = filter.prepared(signal)
        state = describe(filter).initial_state()
        _refuse_unsuited(filter, state)
        # The signal in each lane. The last group overlaps the one before, and so is full too.
        firsts = np.minimum(np.arange(0, signals, WIDTH), signals - WIDTH)
        self._signal_in = np.add.outer(firsts, np.arange(WIDTH)).ravel()

        powers = POWERS if filter.restarts else POWERS[:1]
        states, guards = zip(*map(self._first, powers), strict=True)
        flags = dict.fromkeys(["follows_level", "restarts", "frozen", "blind", "first"], 0)
        sizes = {"signals": signals, "channels": channels}
        self._settings = Record(sizes | flags | {"state": _law(states), "guards": _law(guards)})
        memory = {"recent": filter.zeros(filter.size - channels), "peak": 0.0}
        self._fields = state, new_guards(0.0, dtype), memory
        self.records = [LanesRecord(each, len(self._signal_in)) for each in self._fields]
        self.records[0].cells[:] = states[0].cells
        self.records[1]["gain"] = np.resize(guards[0]["gain"], len(self._signal_in))
        line = filter.zeros(filter.size + PIECE * channels)
        work = new_work(line, states[0].cells.shape[1], guards[0].cells.shape[1])
        self._records = self.records[0].seen_as("weights"), *self.records[1:], work
        self._backups = [(each.data.data, each.data.copy().data) for each in self.records]
        self._between_pauses = max(1, _WORK_BETWEEN_PAUSES // self.records[0].data.size)
        shape, count = describe(filter).weight_shape(tuple(channel_shape)), len(state["weights"])
        self._shape = *(shape if math.prod(shape) == count else (count,)), signals
        self._select(False, False)
        if is_users(filter):  # Its output alone may be more than lanes can do.
            LanesRule(filter, frozen=True, strict=True)

    def _first(self, power: float) -> tuple[LanesRecord, LanesRecord]:
        """The state and the guards at a start: for every group, or for one if all are alike."""
        filter = self.filter.prepared(replace(self.filter.signal, power=power))
        state = describe(filter).initial_state()
        lanes = WIDTH if self.given is None else len(self._signal_in)
        states = LanesRecord(state, lanes)
        guards = LanesRecord(new_guards(power, self.dtype), lanes)
        if self.given is not None:
            columns = self.given.reshape(-1, self.row[-1]).T
            if columns.shape[1] != len(state["weights"]):
                raise Unsuited  # A stream will say why.
            loaded = [Record(state) for _ in columns]
            for record, weights in zip(loaded, columns, strict=True):
                filter.load_weights(record, weights)
            for path, _ in leaves(state):
                states[path] = np.stack([record[path] for record in loaded])[self._signal_in]
        guards["gain"] = abs(states["weights"]).sum(axis=1) ** 2
        return states, guards

    def _select(self, frozen: bool, blind: bool) -> None:
        filter, settings = self.filter, self._settings
        rule = LanesRule(filter, frozen, blind, strict=True)
        follows = filter.follows_level and not frozen
        try:
            addresses = rule.addresses, rule.level_addresses if follows else rule.addresses
        except RuleError as refusal:
            raise Unsuited from refusal
        settings["follows_level"], settings["restarts"] = follows, filter.restarts and not frozen
        settings["frozen"], settings["blind"] = frozen, blind
        fixed, flat = (addresses, settings, self._records), np.empty(0, self.dtype)
        self._drive = partial(drive.specialised(*fixed, *[flat] * 5, 0, 0), *fixed)
        self._rule = rule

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
        if frozen != self._rule.frozen or (d is None) != self._rule.blind:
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


def _refuse_unsuited(filter: Filter, state: dict[str, Any]) -> None:
    # A lone integer is one counter for sixteen lanes, which could not start again apart.
    counts = any(np.ndim(v) == 0 and np.asarray(v).dtype.kind in "biu" for _, v in leaves(state))
    if (
        (counts and filter.restarts)
        or filter.output_count > 1
        or not inherits(filter, "stream", "resume")
        or describe(filter).held
    ):
        raise Unsuited


def _law(starts: tuple[LanesRecord, ...]) -> dict[str, Array]:
    """Each cell's first value at unit power, and the exponent by which it scales with power."""
    values = [each.cells.reshape(each.groups, -1) for each in starts]
    exponents = power_law(values, 1e-13) if values[1:] else np.zeros_like(values[0])
    if exponents is None:
        raise Unsuited
    return {"values": values[0], "exponents": exponents}
