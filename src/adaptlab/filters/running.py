"""The state of a stream, and how it is carried through a block."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled import plain
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Attributes, Record, leaves
from adaptlab.filters import trial
from adaptlab.filters.driver import FAILED, RESTART, blank_work, drive
from adaptlab.filters.level import new_level
from adaptlab.filters.passes import adapt, hold
from adaptlab.filters.probing import Held, PlainHeld, frozen_form
from adaptlab.progress import progress

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


class Failed(Exception):
    """A sample, counted from the start of the block, or its error, is not fit to go on from."""

    def __init__(self, sample: int) -> None:
        self.sample = sample


def _synchronised(kernel: Kernel) -> Callable[..., None]:
    """A pass as plain Python, which leaves in the record what it did to the namespace."""

    def run(rule: Any, state: plain.Namespace, *signals: Any) -> None:
        plain.load(state)
        try:
            kernel.function(rule, state, *signals)
        finally:
            plain.store(state)

    return run


class Running:
    """A prepared filter and all that it remembers."""

    _on_trial = False

    def __init__(self, filter: "Filter", given: Array | None, compiled: bool) -> None:
        self.filter, self.given, self.compiled = filter, given, compiled
        self.samples = 0
        self._attach(self._fresh_state(filter))
        self._kept["gain"], self._kept["peak"] = abs(self.weights).sum(), filter.ceiling

    def _fresh_state(self, filter: "Filter") -> Record:
        state = Record(filter.initial_state())
        if self.given is not None:
            if self.given.size != state["weights"].size:
                raise ValueError(
                    f"with a reference of {filter.signal.channels} channels, {filter} has "
                    f"{state['weights'].size} weights, but {self.given.size} were given"
                )
            filter.load_weights(state, self.given.ravel())
        return state

    def _attach(self, state: Record) -> None:
        """Make all that is derived from the state, or belongs to one process."""
        filter, self.dtype = self.filter, np.dtype(self.filter.signal.dtype)
        self.state = state
        self.weights: Array = state["weights"]
        shape = filter.taps, filter.signal.channels, filter.output_count
        self._work = copy.copy(blank_work(*shape, self.dtype, state.data.size))
        self._kept = self._work["kept"]
        self._memory = state.data.data, self._kept.data.data
        self._backup: tuple[memoryview, ...] = ()
        self._no_history = np.empty(0, self.dtype)
        self._mode: tuple[bool, bool, bool] | None = None
        self._rules: dict[Any, tuple[Any, tuple[Any, ...]]] = {}
        self._namespace: plain.Namespace | None = None
        if not self.compiled:
            self._namespace = plain.typed_as(plain.Namespace(state), filter.initial_state())

    def __getstate__(self) -> dict[str, Any]:
        names = "filter", "given", "compiled", "samples", "state", "_kept"
        return {name: getattr(self, name) for name in names} | {"_values": self.plain_values}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        values = saved.pop("_values", {})
        vars(self).update(saved)
        if "_kept" in saved:  # Otherwise it is from another version, which the stream will say.
            self._attach(copy.copy(saved["state"]))
            self._kept.data[:] = saved["_kept"].data
            if self._namespace:
                plain.restore(self._namespace, copy.deepcopy(values))

    @property
    def plain_values(self) -> dict[str, Any]:
        """The state of a rule that runs as plain Python, which its record may hold only in part."""
        if not self._namespace:
            return {}
        plain.load(self._namespace)
        return plain.values(self._namespace)

    def as_plain(self) -> Self:
        """A copy that runs as plain Python, and refuses all that compiled code does."""
        twin = copy.copy(self)
        twin.compiled, twin._namespace = False, plain.Namespace(twin.state, strict=True)
        return twin

    def widened(self, dtype: np.dtype[Any]) -> Self:
        """A copy in a wider type, for complex or double samples that follow real or single ones."""
        filter = self.filter.prepared(replace(self.filter.signal, dtype=dtype.type))
        wide = type(self)(filter, None, self.compiled)
        wide.given, wide.samples = self.given, self.samples
        narrow = {path: value for path, value in leaves(self.state) if BINDINGS not in path}
        # A complex spectrum has more bins than a real one, and then only the weights fit.
        fits = all(value.shape == wide.state[path].shape for path, value in narrow.items())
        for path, value in narrow.items():
            if fits or path.endswith("weights"):
                wide.state[path] = value
        for path, value in leaves(self._kept):
            wide._kept[path] = value
        return wide

    @property
    def recent_reference(self) -> Array:
        """The last `taps - 1` samples, oldest first, with a column for each channel."""
        recent: Array = self._kept["recent"].reshape(-1, self.filter.signal.channels)[::-1]
        return recent

    @property
    def is_ready(self) -> bool:
        """Whether the rule has been compiled, so that an error must have come from running it."""
        return self._mode is not None

    @property
    def peak(self) -> float:
        return float(self._kept["peak"])

    def process(
        self,
        x: Array,
        d: Array | None,
        output: Array,
        error: Array,
        history: Array | None,
        frozen: bool,
    ) -> None:
        """Fill `output`, `error` and `history`. All are flat, and of the right type."""
        if self._mode != (mode := (frozen, d is None, history is None)):
            self._select(*mode)
        past = self._no_history if history is None else history
        done = self._drive(
            self._rule, self._record, x, output if d is None else d, output, error, past, 0
        )
        if done * self._outputs < len(error):
            self._finish((x, output if d is None else d, output, error, past), done)
        if frozen:
            self.filter.resume(self.state)
            past.reshape(-1, self.weights.size)[:] = self.weights
        self.samples += len(error) // self._outputs

    def checkpoint(self) -> None:
        self._samples_then = self.samples
        if self._backup:
            state, kept = self._backup
            state[:], kept[:] = self._memory
        elif self.samples:  # If the first block fails, all this is thrown away.
            self._backup = tuple(memoryview(bytearray(each)) for each in self._memory)

    def undo(self) -> None:
        """Go back to the checkpoint."""
        self.samples = self._samples_then
        for memory, backup in zip(self._memory, self._backup, strict=False):
            memory[:] = backup

    def _select(self, frozen: bool, blind: bool, no_history: bool) -> None:
        """Get the driver ready to run the right pass."""
        filter, work, self._mode = self.filter, self._work, None
        quickest = self.compiled and no_history and not blind
        kernel = hold if frozen else filter.stream_kernel if quickest else adapt
        if kernel not in self._rules:
            rule = frozen_form(filter, self.state) if frozen else filter
            if self.compiled:
                constants, flat = rule.compiled(), numba.typeof(self._no_history)
                records = (record._numba_type_ for record in (constants, self.state, work))
                address = kernel.address(*records, *[flat] * 4)
                self._rules[kernel] = constants, (address, constants.handle, self.state.handle)
            else:
                methods = PlainHeld(rule) if isinstance(rule, Held) else plain.Uncompiled(rule)
                self._rules[kernel] = rule, (_synchronised(kernel), methods, self._namespace)
        self._rule, self._outputs = self._rules[kernel][1], filter.output_count
        if self.compiled:
            self._record: Any = work
            self._drive = drive.specialised(self._rule, work, *[self._no_history] * 5, 0)
        else:
            self._record, self._drive = Attributes(work), np.errstate(all="ignore")(drive.function)
        work["blind"], work["frozen"] = blind, frozen
        work["follows_level"] = filter.follows_level and not frozen
        work["restarts"] = filter.restarts and not frozen
        if self.compiled and not (frozen or self._on_trial):
            compiled_as = kernel, self._rules[kernel][0]._numba_type_, self.state._numba_type_
            trial.check(filter, blind, compiled_as, lambda: self._trial_step(blind, no_history))
        self._mode = frozen, blind, no_history

    def _trial_step(self, blind: bool, no_history: bool) -> trial.Step:
        """The same pass from a fresh state, with no guards."""
        fresh = Running(self.filter, None, True)
        fresh._on_trial = True
        fresh._select(False, blind, no_history)
        fresh._work["follows_level"] = fresh._work["restarts"] = False

        def step(x: Array, desired: Array) -> tuple[Array, Record]:
            newest, (output, error) = x[: self.filter.signal.channels], np.stack([desired] * 2)
            fresh._drive(fresh._rule, fresh._work, newest, desired, output, error, x[:0], 0)
            return error * (np.nan if fresh._work["status"] == FAILED else 1), fresh.state

        return step

    def _finish(self, signals: tuple[Array, ...], done: int) -> None:
        """Answer each of the driver's stops, and send it on."""
        total, checked = len(signals[3]) // self._outputs, False
        with progress(f"Running {self.filter}", total) as advance:
            advance(done)
            while done < total:
                if self._work["status"] == FAILED:
                    raise Failed(done)
                if self._work["status"] == RESTART:
                    self._restart(float(self._work["power"]))
                elif not checked and done < total / 16:  # Find a bad sample before the long wait.
                    checked = True
                    given = signals[:1] if self._work["blind"] else signals[:2]
                    if not all(np.isfinite(each).all() for each in given):
                        raise Failed(done)
                reached = self._drive(self._rule, self._record, *signals, done)
                advance(reached - done)
                done = reached

    def _restart(self, power: float) -> None:
        filter = self.filter.prepared(replace(self.filter.signal, power=power))
        self.state.data[:] = self._fresh_state(filter).data
        level = self._kept["level"]
        for name, value in new_level(power, self.dtype).items():
            level[name] = value
        self._kept["gain"] = abs(self.weights).sum()
        self._kept["error_energy"] = self._kept["desired_energy"] = 0.0
