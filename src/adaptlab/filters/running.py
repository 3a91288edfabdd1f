"""The state of a stream, and how it is carried through a block."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np
from numpy import asarray, empty  # Looking them up in `np` would add a twentieth to a short call.

from adaptlab.checks import Array
from adaptlab.compiled import plain
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Attributes, Record, leaves
from adaptlab.filters import driver, trial
from adaptlab.filters.driver import FAILED, PAUSED, RESTART, blank_work, drive
from adaptlab.filters.level import new_level
from adaptlab.filters.look_ahead import hold_weights
from adaptlab.filters.passes import adapt, emit, hold
from adaptlab.filters.probing import Held, PlainHeld, frozen_form
from adaptlab.progress import progress

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

_Code = tuple[Callable[..., int], int, int, Record]  # The driver, a pass, its mode and constants.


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


@dataclass(slots=True)
class Pass:
    """The driver and its first arguments, for one way of going through a block."""

    drive: Callable[..., int]
    rule: tuple[Any, ...]
    mode: int
    frozen: bool
    blind: bool
    rehearsal: bool  # It is only to see what the filter would put out.
    constants: Any = None  # Keeps what `rule` points to in memory.


class Running:
    """A prepared filter and all that it remembers."""

    _on_trial = False
    _namespace: plain.Namespace | None

    def __init__(self, filter: "Filter", given: Array | None, compiled: bool) -> None:
        self.filter, self.compiled, self.samples = filter, compiled, 0
        self._assemble(Record(filter.initial_state()))
        self._kept["peak"] = filter.ceiling
        self.load(given)

    def load(self, given: Array | None) -> None:
        """Start from these weights, if there are any, now and after every restart."""
        self.given = given
        if given is not None:
            if given.size != self.weights.size:
                raise ValueError(
                    f"with a reference of {self.filter.signal.channels} channels, {self.filter} "
                    f"has {self.weights.size} weights, but {given.size} were given"
                )
            self.filter.load_weights(self.state, given.ravel())
        self._kept["gain"] = abs(self.weights).sum() if np.count_nonzero(self.weights) else 0.0

    def _assemble(self, state: Record) -> None:
        """Make all that is derived from the state, or belongs to one process."""
        filter, self.dtype = self.filter, np.dtype(self.filter.signal.dtype)
        self.outputs, self._no_history = filter.output_count, np.empty(0, self.dtype)
        self._code: dict[Any, _Code] = {}  # Its copies share this.
        shape = filter.taps, filter.signal.channels, self.outputs
        self._attach(state, copy.copy(blank_work(*shape, self.dtype, state.data.size)))
        if not self.compiled:
            self._namespace = plain.typed_as(plain.Namespace(state), filter.initial_state())

    def _attach(self, state: Record, work: Record) -> None:
        self.state, self._work, self._kept = state, work, work["kept"]
        self.weights: Array = state["weights"]
        self._record: Any = work if self.compiled else Attributes(work)
        self._memory = state.data.data, self._kept.data.data
        self._backup: tuple[memoryview, ...] = ()
        self._namespace = None

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        if self.compiled:
            vars(twin).update(vars(self))
            twin._attach(copy.copy(self.state), copy.copy(self._work))
        else:
            twin.__setstate__(self.__getstate__())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        names = "filter", "given", "compiled", "samples", "state", "_kept"
        return {name: getattr(self, name) for name in names} | {"_values": self.plain_values}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        values = saved.pop("_values", {})
        vars(self).update(saved)
        if "_kept" in saved:  # Otherwise it is from another version, which the stream will say.
            self._assemble(copy.copy(saved["state"]))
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
        twin.compiled, twin._record = False, Attributes(twin._work)
        twin._namespace = plain.Namespace(twin.state, strict=True)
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
    def peak(self) -> float:
        return float(self._kept["peak"])

    @property
    def nbytes(self) -> int:
        return self.state.data.size + self._work.data.size

    def process(
        self, how: Pass, x: Array, d: Any, count: int, extra: Array | None
    ) -> tuple[Array, Array]:
        """Return the flat output and error, and fill `extra` with the history or what is emitted.

        The state is left as it was if anything is raised, and after a rehearsal.
        """
        dtype, before, size = self.dtype, self.samples, count * self.outputs
        if 2**13 < size < 2**21:  # Two arrays this long, freed together, would be unmapped.
            output, error = empty((2, size), dtype)
        else:
            output, error = empty(size, dtype), empty(size, dtype)
        x, d = asarray(x, dtype).ravel(), output if how.blind else asarray(d, dtype).ravel()
        flat = self._no_history if extra is None else extra.ravel()
        if self._backup:
            state, kept = self._backup
            state[:], kept[:] = self._memory
        elif before or how.rehearsal:  # If the first block fails, all this is thrown away.
            self._backup = tuple(memoryview(bytearray(each)) for each in self._memory)
        try:
            done = how.drive(how.rule, how.mode, self._record, x, d, output, error, flat, 0)
            if done < count:
                self._finish(how, (x, d, output, error, flat), done)
            if how.frozen:
                if how.rehearsal:
                    self.undo(before)
                    return output, error
                self.filter.resume(self.state)
                if extra is not None:
                    flat.reshape(count, -1)[:] = self.weights
            self.samples = before + count
        except BaseException:
            self.undo(before)
            raise
        return output, error

    def undo(self, samples: int) -> None:
        """Go back to before the last block, when so many samples had been processed."""
        self.samples = samples
        if self._backup:
            state, kept = self._memory
            state[:], kept[:] = self._backup

    def select(
        self, frozen: bool, blind: bool, history: bool = False, rehearsal: bool = False
    ) -> Pass:
        """Get the right pass ready."""
        way = frozen, blind, rehearsal
        if not self.compiled:
            kernel, rule = self._choose(frozen, False, rehearsal)
            methods = PlainHeld(rule) if isinstance(rule, Held) else plain.Uncompiled(rule)
            plainly = np.errstate(all="ignore")(drive.function)
            arguments = _synchronised(kernel), methods, self._namespace
            return Pass(plainly, arguments, self._mode(frozen, blind), *way)
        if (key := (frozen, blind, history, rehearsal)) not in self._code:
            self._code[key] = self._compile(*key)
        entry, address, mode, constants = self._code[key]
        if frozen:  # `Held` writes among its constants, so copies must not share them.
            constants = copy.copy(constants)
        return Pass(entry, (address, constants.handle, self.state.handle), mode, *way, constants)

    def _choose(
        self, frozen: bool, quickest: bool, rehearsal: bool
    ) -> tuple[Kernel, "Filter | Held"]:
        if rehearsal and self.filter.emitted_shape is not None:
            return emit, self.filter
        if frozen:
            rule = frozen_form(self.filter, self.state)
            return hold_weights if quickest and self._is_plain_sum(rule) else hold, rule
        return self.filter.stream_kernel if quickest else adapt, self.filter

    def _is_plain_sum(self, rule: "Filter | Held") -> bool:
        """Whether its frozen output is weights · x, on weights that stay in the record."""
        methods = (getattr(type(rule), name, None) for name in ("respond", "hold_outputs"))
        inherited = all(each and each.__qualname__.startswith("Filter.") for each in methods)
        return inherited and self.weights.size == self.filter.size and BINDINGS not in self.state

    def _mode(self, frozen: bool, blind: bool) -> int:
        mode = driver.BLIND * bool(blind) | driver.FROZEN * bool(frozen)
        if not (frozen or self._on_trial):
            mode |= driver.FOLLOWS_LEVEL * bool(self.filter.follows_level)
            mode |= driver.RESTARTS * bool(self.filter.restarts)
        return mode

    def _compile(self, frozen: bool, blind: bool, history: bool, rehearsal: bool) -> _Code:
        kernel, rule = self._choose(frozen, not (blind or history), rehearsal)
        if kernel is hold_weights:  # It reads only the weights, which come first in every state.
            constants, seen = Record({}), Record({"weights": self._no_history})
        else:
            seen = self.state
            constants = self.filter.compiled("emit") if kernel is emit else rule.compiled()
        records = [record._numba_type_ for record in (constants, seen, self._work)]
        address = kernel.address(*records, *[numba.from_dtype(self.dtype)[::1]] * 4)
        pointers, mode = (address, constants.handle, self.state.handle), self._mode(frozen, blind)
        entry = drive.specialised(pointers, mode, self._work, *[self._no_history] * 5, 0)
        if not (frozen or self._on_trial):
            compiled_as = kernel, *records[:2]
            trial.check(self.filter, blind, compiled_as, lambda: self._trial_step(blind, history))
        return entry, address, mode, constants

    def _trial_step(self, blind: bool, history: bool) -> trial.Step:
        """The same pass from a fresh state, with no guards."""
        fresh = Running(self.filter, None, True)
        fresh._on_trial = True
        how = fresh.select(False, blind, history)

        def step(x: Array, desired: Array) -> tuple[Array, Record]:
            newest, (output, error) = x[: self.filter.signal.channels], np.stack([desired] * 2)
            how.drive(how.rule, how.mode, fresh._work, newest, desired, output, error, x[:0], 0)
            return error * (np.nan if fresh._work["status"] == FAILED else 1), fresh.state

        return step

    def _finish(self, how: Pass, signals: tuple[Array, ...], done: int) -> None:
        """Answer each of the driver's stops, and send it on."""
        total = len(signals[3]) // self.outputs

        def onwards(done: int) -> int:
            if (status := self._work["status"].item()) == FAILED:
                raise Failed(done)
            if status == RESTART:
                self._restart(self._work["power"].item())
            return int(how.drive(how.rule, how.mode, self._record, *signals, done))

        while (done := onwards(done)) < total and self._work["status"].item() != PAUSED:
            pass
        if done == total:
            return
        given = signals[:1] if self._work["blind"] else signals[:2]
        if done < total / 16 and not all(np.isfinite(each).all() for each in given):
            raise Failed(done)  # A bad sample is found before the long wait.
        with progress(f"Running {self.filter}", total) as advance:
            advance(done)
            while done < total:
                advance((reached := onwards(done)) - done)
                done = reached

    def _restart(self, power: float) -> None:
        filter = self.filter.prepared(replace(self.filter.signal, power=power))
        self.state.update(filter.initial_state())
        self._kept.update(
            {"level": new_level(power, self.dtype), "error_energy": 0.0, "desired_energy": 0.0}
        )
        self.load(self.given)
