"""The state of a stream, and how it is carried through a block."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import empty  # Looking it up in `np` would show in a short call.

from adaptlab.checks import Array
from adaptlab.compiled import plain
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Attributes, Record, leaves
from adaptlab.filters.rule import describe, inherits, trial
from adaptlab.filters.streaming.dispatch import Pass, Way, compiled_pass, plain_pass
from adaptlab.filters.streaming.driver import BLIND, FAILED, PAUSED, RESTART, blank_work
from adaptlab.filters.streaming.level import new_level
from adaptlab.progress import progress

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter


class Failed(Exception):
    """A sample, counted from the start of the block, or its error, is not fit to go on from."""

    def __init__(self, sample: int) -> None:
        self.sample = sample


class Running:
    """A prepared filter and all that it remembers."""

    # Its copies share these. Slots make a short call a tenth quicker.
    _SHARED = (
        *("filter", "given", "compiled", "samples", "dtype", "outputs"),
        *("_no_history", "_compiled_passes", "_first"),
    )
    __slots__ = (
        *_SHARED,
        *("state", "weights", "_work", "_kept", "_record"),
        *("_memory", "_backup", "_passes", "_namespace"),
    )
    _namespace: plain.Namespace | None

    def __init__(self, filter: "Filter", given: Array | None, compiled: bool) -> None:
        self.filter, self.compiled, self.samples = filter, compiled, 0
        self._assemble(Record(describe(filter).initial_state()))
        self._kept["peak"] = describe(filter).ceiling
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
        self._compiled_passes: dict[Way, Pass] = {}
        self._first: bytes | None = None  # See `keep_first_state`.
        shape = filter.taps, filter.signal.channels, self.outputs
        self._attach(state, copy.copy(blank_work(*shape, self.dtype, state.data.size)))
        if not self.compiled:
            start = describe(filter).initial_state()
            self._namespace = plain.typed_as(plain.Namespace(state), start)

    def _attach(self, state: Record, work: Record) -> None:
        self.state, self._work, self._kept = state, work, work["kept"]
        self.weights: Array = state["weights"]
        self._record: Any = work if self.compiled else Attributes(work)
        self._memory = state.data.data, self._kept.data.data
        self._backup: tuple[memoryview, ...] = ()
        self._passes: dict[Way, Pass] = {}
        self._namespace = None

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        if self.compiled:
            for name in self._SHARED:
                setattr(twin, name, getattr(self, name))
            twin._attach(copy.copy(self.state), copy.copy(self._work))
        else:
            twin.__setstate__(self.__getstate__())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        names = "filter", "given", "compiled", "samples", "state", "_kept"
        return {name: getattr(self, name) for name in names} | {"_values": self.plain_values}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "_kept" not in saved:  # It is from another version, which the stream will say.
            return
        for name in ("filter", "given", "compiled", "samples"):
            setattr(self, name, saved[name])
        self._assemble(copy.copy(saved["state"]))
        self._kept.data[:] = saved["_kept"].data
        if self._namespace:
            plain.restore(self._namespace, copy.deepcopy(saved.get("_values", {})))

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
        # A complex spectrum has more bins than a real one, so its filter keeps only the weights.
        resized = (path for path, value in narrow.items() if value.shape != wide.state[path].shape)
        records = tuple(path[: path.rfind(".") + 1] for path in resized)
        for path, value in narrow.items():
            if path.endswith("weights") or not path.startswith(records):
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

        The state is left as it was if anything is raised, and after a dry run.
        """
        dtype, before, size = self.dtype, self.samples, count * self.outputs
        if 2**13 < size < 2**21:  # Two such arrays would cost page faults on each call.
            output, error = empty((2, size), dtype)
        else:
            output, error = empty(size, dtype), empty(size, dtype)
        x = (x if x.dtype is dtype else x.astype(dtype)).ravel()
        d = output if how.blind else (d if d.dtype is dtype else d.astype(dtype)).ravel()
        flat = self._no_history if extra is None else extra.ravel()
        if self._backup:
            state, kept = self._backup
            state[:], kept[:] = self._memory
        elif before or how.dry_run:  # If the first block fails, all this is thrown away.
            self._backup = tuple(memoryview(bytearray(each)) for each in self._memory)
        try:
            done = how.drive(how.rule, how.mode, self._record, x, d, output, error, flat, 0)
            if done < count:
                self._finish(how, (x, d, output, error, flat), done)
            if how.frozen:
                if how.dry_run:
                    self.undo(before)
                    return output, error
                self.filter.resume(self.state)
                if extra is not None:
                    flat.reshape(count, -1)[:] = self.weights
            self.samples = before + count
        except BaseException:
            self._work["outputs"] = self.outputs  # A pass by columns changes it while it runs.
            self.undo(before)
            raise
        return output, error

    def undo(self, samples: int) -> None:
        """Go back to before the last block, when so many samples had been processed."""
        self.samples = samples
        if self._backup:
            state, kept = self._memory
            state[:], kept[:] = self._backup

    def select(self, way: Way) -> Pass:
        """Get the right pass ready."""
        if way not in self._passes:
            if self._namespace is not None:
                self._passes[way] = plain_pass(self.filter, self.state, self._namespace, way)
            else:
                shared = self._compiled_passes.get(way) or self._compile(way)
                self._passes[way] = shared.on(self.state)
        return self._passes[way]

    def _compile(self, way: Way) -> Pass:
        how = compiled_pass(self.filter, self.state, self._work, way)
        if not way.frozen:
            trial.check(self.filter, way.blind, how.compiled_as, lambda: self._trial_step(how))
        self._compiled_passes[way] = how
        return how

    def _trial_step(self, how: Pass) -> trial.Step:
        """The same pass from a fresh state, with no guards."""
        fresh = Running(self.filter, None, True)
        rule, mode = how.on(fresh.state).rule, how.mode & BLIND

        def step(x: Array, desired: Array) -> tuple[Array, Record]:
            newest, (output, error) = x[: self.filter.signal.channels], np.stack([desired] * 2)
            how.drive(rule, mode, fresh._work, newest, desired, output, error, x[:0], 0)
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
        given = signals[:1] if how.blind else signals[:2]
        if done < total / 16 and not all(np.isfinite(each).all() for each in given):
            raise Failed(done)  # A bad sample is found before the long wait.
        with progress(f"Running {self.filter}", total) as advance:
            advance(done)
            while done < total:
                advance((reached := onwards(done)) - done)
                done = reached

    def keep_first_state(self) -> None:
        """Let restarts copy the present state, if only `follow_level` would set it otherwise."""
        if self.filter.restarts and inherits(self.filter, "follow_level"):
            other = Record(self._initial_state(10 * self.filter.signal.power))
            other["reference_power"] = self.state["reference_power"]
            if np.array_equal(other.data, self.state.data):
                self._first = other.data.tobytes()

    def _initial_state(self, power: float) -> dict[str, Any]:
        return describe(self.filter).on(power=power).initial_state()

    def _restart(self, power: float) -> None:
        if self._first:
            self._memory[0][:] = self._first
        else:
            self.state.update(self._initial_state(power))
        level = new_level(power, self.dtype)
        self._kept.update({"level": level, "error_energy": 0.0, "desired_energy": 0.0})
        self.load(self.given)
