"""A filter at work on one signal, block by block."""

import copy
import math
from bdb import BdbQuit
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError, explain_failure
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record
from adaptlab.filters import failures
from adaptlab.filters.pickling import ForOneVersion
from adaptlab.filters.result import DivergenceError, FilterResult
from adaptlab.filters.running import Failed, Running

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

_MAX_HISTORY_BYTES = 2**33


class Stream(ForOneVersion):
    """Holds a filter's state between blocks. Any split of a signal gives the same result.

    Make one with `Filter.stream`. It can be copied, and pickled for the same version of adaptlab.
    A block that raises an error leaves the stream as it was.

    Attributes
    ----------
    filter : Filter
    frozen : bool
        Set it to keep filtering with the present weights.

    Examples
    --------
    >>> stream = al.LMS(taps=1, step=0.5).stream()
    >>> stream.process([1, 1], [4, 4]).error, stream.process([1], [4]).error
    (array([4., 2.]), array([1.]))
    """

    def __init__(
        self, filter: "Filter", weights: ArrayLike | None = None, *, compiled: bool = True
    ) -> None:
        self.filter, self.frozen, self._compiled = filter, False, compiled
        self._given = None if weights is None else checks.constant("weights", weights, (1, 2, 3))
        self._running: Running | None = None
        self._usual: np.dtype[Any] | None = None  # The last block's type, if it was all flat.
        self._weight_shape: tuple[int, ...] = ()
        self._output_shape = () if filter.output_count == 1 else (filter.output_count,)
        self._unanswered: tuple[Array, Array] | None = None  # The last reference and its output.
        filter.prepared(filter.signal)  # Refuses a missing step now, not at the first block.
        rows = filter.weight_shape(())[0]
        if self._given is not None and rows not in (-1, len(self._given)):
            raise ValueError(f"{rows} taps need as many weights, not {len(self._given)}")

    @property
    def samples(self) -> int:
        """How many samples it has processed."""
        return self._running.samples if self._running else 0

    @property
    def weights(self) -> Array:
        """A copy of the present weights, in the shape that `FilterResult` describes."""
        if self._running:
            return self._running.weights.reshape(self._weight_shape).copy()
        if self._given is not None:
            return self._given.copy()
        return _shaped(self._started().weights, self.filter.weight_shape(())).copy()

    @property
    def state(self) -> dict[str, Any]:
        """A copy of all that the rule remembers, by the names that it gives in `start`."""
        running = self._running or self._started()
        state, plain = _as_dict(running.state), running.plain_values
        return {name: copy.copy(plain.get(name, value)) for name, value in state.items()}

    def copy(self) -> Self:
        """An independent stream that goes on from the same state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _running=copy.copy(self._running))
        return twin

    __copy__ = copy

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, history: bool = False
    ) -> FilterResult:
        """Filter the next block. The arguments and the result are those of `Filter.run`."""
        x: Any = reference
        d: Any = desired
        if (  # A short block of one channel must not pay for more than this.
            type(x) is type(d) is np.ndarray
            and x.dtype is d.dtype is self._usual
            and x.ndim == d.ndim == 1
            and (count := len(x)) == len(d) > 0
            and not (history or self._unanswered)
        ):
            running: Any = self._running
            output, error = np.empty(count, self._usual), np.empty(count, self._usual)
            running.checkpoint()
            try:
                running.process(x.ravel(), d.ravel(), output, error, None, self.frozen)
            except BaseException as failure:
                self._fail(failure, running, x, d, self.frozen)
            return FilterResult(output, error, running.weights.copy())
        x, d = self._checked(reference, desired)
        self._skip_unanswered()
        return self._process(x, d, history, self.frozen)

    def output(self, reference: ArrayLike) -> Array:
        """Give the output for the next block, in a loop where the error is measured afterwards.

        Follow it with `learn`. A block that gets no `learn` passes as if the stream were frozen.

        Parameters
        ----------
        reference : array_like, shape (n,) or (n, channels)

        Returns
        -------
        ndarray
            The output of the present weights. From a filtered-x filter it is the signal before
            the secondary path, with a column for each loudspeaker if there are several.

        Examples
        --------
        >>> stream = al.LMS(taps=1, step=0.5).stream()
        >>> for _ in range(3):
        ...     y = stream.output([1.0])
        ...     stream.learn(4 - y)
        >>> y
        array([3.])
        """
        x = checks.samples("reference", reference, (1, 2))
        x, d = self._checked(x, np.zeros((len(x), *self._output_shape), x.dtype))
        self._skip_unanswered()
        running = self._running_for(x, d)
        x, d = x.astype(running.dtype), d.astype(running.dtype)
        line = np.concatenate(
            [running.recent_reference, x.reshape(len(x), running.filter.signal.channels)]
        )
        output, error = np.empty_like(d), np.empty_like(d)
        if len(x):
            self._advance(running, (x, d, output, error, None), True)
            running.undo()
        self._unanswered = x, output
        return running.filter.emitted(running.weights, line, output.copy())

    def learn(self, error: ArrayLike) -> None:
        """Adapt to the error that was measured for the last `output`.

        Parameters
        ----------
        error : array_like, shape (n,) or (n, outputs)
            The desired signal less the output, or less what became of it on its way there.
        """
        if self._unanswered is None:
            raise RuntimeError("learn() needs the error of an output: call output() first")
        x, output = self._unanswered
        measured = checks.samples("error", error, (output.ndim,))
        if measured.shape != output.shape:
            raise ValueError(f"error must have shape {output.shape}, not {measured.shape}")
        self._process(x, output + measured, False, self.frozen)
        self._unanswered = None

    def _skip_unanswered(self) -> None:
        if self._unanswered:
            self._process(*self._unanswered, False, True)
            self._unanswered = None

    def _checked(self, reference: ArrayLike, desired: ArrayLike | None) -> tuple[Array, Any]:
        x = _signal("reference", reference)
        d = None if desired is None else _signal("desired", desired)
        if d is None and self.filter.needs_desired:
            raise TypeError(f"{type(self.filter).__name__} is not blind: it needs a desired signal")
        if d is not None and len(d) != len(x):
            hint = (
                "; channels go in columns" if len(d) in x.shape[1:] or len(x) in d.shape[1:] else ""
            )
            raise ValueError(f"reference has {len(x)} samples but desired has {len(d)}{hint}")
        checks.count("channels", math.prod(x.shape[1:]), most=self.filter.max_size)
        return x, d

    def _process(self, x: Array, d: Array | None, history: bool, frozen: bool) -> FilterResult:
        output_shape = self._output_shape if d is None else d.shape[1:]
        if not len(x):
            nothing = np.empty((0, *output_shape), self._dtype(x, d))
            past = np.empty((0, *self.weights.shape), nothing.dtype) if history else None
            return FilterResult(nothing, nothing.copy(), self.weights, past)
        running = self._running_for(x, d)
        shape = self._shape_of_weights(running, x.shape[1:], output_shape)
        if history and len(x) * running.weights.nbytes > _MAX_HISTORY_BYTES:
            raise ValueError(
                f"a history of shape {(len(x), *shape)} is over 8 GB; process shorter blocks"
            )
        past = np.empty((len(x), *shape), running.dtype) if history else None
        output, error = (np.empty((len(x), *output_shape), running.dtype) for _ in range(2))
        x, d = np.asarray(x, running.dtype), None if d is None else np.asarray(d, running.dtype)
        self._advance(running, (x, d, output, error, past), frozen)
        self._running, self._weight_shape, self._output_shape = running, shape, output_shape
        self._usual = running.dtype if x.ndim == output.ndim == len(shape) == 1 else None
        return FilterResult(output, error, self.weights, past)

    def _advance(self, running: Running, signals: tuple[Any, ...], frozen: bool) -> None:
        """The signals are the reference, desired, output, error and history. Some may be None."""
        flat: list[Any] = [each if each is None else each.ravel() for each in signals]
        x, d, output, error, past = flat
        running.checkpoint()
        try:
            running.process(x, d, output, error, past, frozen)
        except BaseException as failure:
            self._fail(failure, running, signals[0], signals[1], frozen)

    def _fail(
        self, failure: BaseException, running: Running, x: Array, d: Array | None, frozen: bool
    ) -> NoReturn:
        """Undo the block, and raise the error that best says what went wrong."""
        running.undo()
        plain = running.is_ready and not running.compiled and isinstance(failure, Exception)
        if plain and not isinstance(failure, Failed | RuleError | BdbQuit):
            raise explain_failure(failure, "the rule failed") from failure  # type: ignore[arg-type]
        if not isinstance(failure, (Failed, *failures.OF_A_RULE)):
            raise failure
        for name, samples in (("reference", x), ("desired", x if d is None else d)):
            checks.samples(name, samples, (1, 2))
        if not isinstance(failure, Failed):
            if not running.is_ready:
                raise failure
            fresh = running if running.samples else Running(running.filter, self._given, True)
            failure = failures.locate(failure, fresh, x, d, frozen)
        if isinstance(failure, Failed):
            step = failures.working_step(running, x, d)
            failure = DivergenceError(str(self.filter), self.samples + failure.sample, step)
        raise failure from None

    def _dtype(self, x: Array, d: Array | None) -> np.dtype[Any]:
        if self._running:
            return np.result_type(self._running.dtype, x, x if d is None else d)
        floor = np.float32 if self.filter.single_precision else np.float64
        is_complex = self.filter.is_complex or np.iscomplexobj(self._given)  # type: ignore[arg-type]
        return np.result_type(
            floor, x, x if d is None else d, np.complex64 if is_complex else floor
        )

    def _running_for(self, x: Array, d: Array | None) -> Running:
        """The state to carry through this block. It becomes the stream's only if that succeeds."""
        channels, dtype, running = math.prod(x.shape[1:]), self._dtype(x, d), self._running
        outputs = math.prod(self._output_shape if d is None else d.shape[1:])
        if running is None:
            return self._started(channels, outputs, dtype)
        if channels != running.filter.signal.channels:
            expected = running.filter.signal.channels
            raise ValueError(f"reference has {channels} channels, but the weights {expected}")
        if outputs != running.filter.output_count:
            expected = running.filter.output_count
            raise ValueError(
                f"desired has {outputs} columns, but the filter has {expected} outputs"
            )
        return running if dtype == running.dtype else running.widened(dtype)

    def _started(self, channels: int = 0, outputs: int = 0, dtype: Any = None) -> Running:
        from adaptlab.filters.structures.outputs import with_outputs  # It subclasses Filter.

        filter = with_outputs(self.filter, outputs or self.filter.output_count)
        fewest = filter.output_count if filter.blind else 1
        dtype = dtype or self._dtype(np.zeros(0), None)
        signal = replace(filter.signal, channels=channels or fewest, dtype=dtype.type)
        return Running(filter.prepared(signal), self._given if channels else None, self._compiled)

    def _shape_of_weights(
        self, running: Running, channel_shape: tuple[int, ...], output_shape: tuple[int, ...]
    ) -> tuple[int, ...]:
        shape = self.filter.weight_shape(channel_shape)
        last = output_shape if self.filter.output_count == 1 else ()
        return _shaped(running.weights, shape, last).shape


def _shaped(weights: Array, shape: tuple[int, ...], last: tuple[int, ...] = ()) -> Array:
    """A rule may keep more weights than its delay line has taps, and then they stay flat."""
    fits = -1 in shape or math.prod((*shape, *last)) == weights.size
    return weights.reshape(*(shape if fits else (-1,)), *last)


def _signal(name: str, values: ArrayLike) -> Array:
    """The driver finds samples that are not finite, at less cost than a check here."""
    if type(values) is np.ndarray and values.dtype.char in "fdFD":
        checks.dimensional(name, values.shape, (1, 2))
        return values
    return checks.samples(name, values, (1, 2))


def _as_dict(value: Any) -> Any:
    if isinstance(value, Record):
        return {name: _as_dict(field) for name, field in value.items() if name != BINDINGS}
    return [_as_dict(each) for each in value] if isinstance(value, list) else value.copy()[()]
