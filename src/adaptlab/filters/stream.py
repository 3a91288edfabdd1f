"""A filter at work on one signal, block by block."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import asarray, empty, ndarray, zeros
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record
from adaptlab.filters.pickling import ForOneVersion
from adaptlab.filters.result import FilterResult
from adaptlab.filters.rule import describe
from adaptlab.filters.running import Running
from adaptlab.filters.streaming import failures
from adaptlab.filters.streaming.dispatch import Pass, Way
from adaptlab.filters.streaming.signals import (
    ABSENT,
    Shape,
    as_array,
    check_shapes,
    common_type,
    require_finite,
    shaped,
)
from adaptlab.filters.streaming.starting import starter_of

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter

_MAX_PLANS = 1024

# The reference's type and shape, those of the desired signal, history, and frozen.
Kind = tuple[Any, Shape, Any, Shape, bool, bool]


@dataclass(slots=True)
class _Plan:
    """How to take blocks of one kind. Only the first of them needs the checks."""

    kind: Kind
    running: Running
    how: Pass
    count: int  # Of samples.
    outputs: Shape  # Of one of them.
    shape: Shape | None  # The output's, unless it is flat.
    extra: Shape | None  # That of the history, or of what is emitted.
    weights: Array  # The state's own, in the shape that users see.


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
        self._weight_shape: Shape = ()
        self._output_shape: Shape = () if filter.output_count == 1 else (filter.output_count,)
        self._unanswered: tuple[Array, Array] | None = None  # The last reference and its output.
        self._starter = starter_of(filter, compiled)
        self._plans: dict[Any, _Plan] = {}  # Those for `_running`.
        self._last: _Plan | None = None
        self._last_kind: Kind | None = None  # Comparing with it is quicker than looking one up.
        if self._given is not None:
            rows = describe(filter).weight_shape(())[0]
            if rows not in (-1, len(self._given)):
                raise ValueError(f"{rows} taps need as many weights, not {len(self._given)}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_starter": None, "_plans": {}, "_last": None, "_last_kind": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._starter = starter_of(self.filter, self._compiled)

    @property
    def samples(self) -> int:
        """How many samples it has processed."""
        return self._running.samples if self._running else 0

    @property
    def weights(self) -> Array:
        """A copy of the present weights, in the shape that `FilterResult` describes."""
        return self._weights().copy()

    def _weights(self) -> Array:
        if self._running:
            return self._running.weights.reshape(self._weight_shape)
        if self._given is not None:
            return self._given
        return shaped(self._blank().weights, describe(self.filter).weight_shape(()))

    @property
    def state(self) -> dict[str, Any]:
        """A copy of all that the rule remembers, by the names that it gives in `start`."""
        running = self._running or self._blank()
        state, plain = _as_dict(running.state), running.plain_values
        copies = {name: copy.copy(plain.get(name, value)) for name, value in state.items()}
        return running.filter._readable(copies)

    def copy(self) -> Self:
        """An independent stream that goes on from the same state."""
        twin = object.__new__(type(self))
        vars(twin).update(
            self.__getstate__(), _running=copy.copy(self._running), _starter=self._starter
        )
        return twin

    __copy__ = copy

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, history: bool = False
    ) -> FilterResult:
        """Filter the next block. The arguments and the result are those of `Filter.run`.

        Two plain numbers are one sample, and the output and the error are then numbers too.
        """
        x: Any = reference
        d: Any = desired
        # An array or a list hides no mask, and if it is not of numbers it will have no plan.
        if type(x) is not ndarray:
            x = asarray(x) if type(x) is list else as_array("reference", x)
        if type(d) is not ndarray:
            d = asarray(d) if type(d) is list else as_array("desired", d)
        kind = x.dtype, x.shape, d.dtype, d.shape, history, self.frozen
        plan = self._last if kind == self._last_kind else self._plans.get(kind)
        if plan is None or self._unanswered:
            x, d = self._admitted(x, d)
            if not x.size:
                return self._nothing(x, d, history)
            plan = self._plan((x.dtype, x.shape, d.dtype, d.shape, history, self.frozen))
        past = None if plan.extra is None else empty(plan.extra, plan.running.dtype)
        try:
            output, error = plan.running.process(plan.how, x, d, plan.count, past)
        except BaseException as failure:
            failures.report(failure, self.filter, plan.running, x, d, plan.how.frozen)
        if plan is not self._last:
            self._adopt(plan)
        if plan.shape is not None:
            output, error = output.reshape(plan.shape)[()], error.reshape(plan.shape)[()]
        return FilterResult(output, error, plan.weights.copy(), past)

    def output(self, reference: ArrayLike) -> Array:
        """Give the output for the next block, in a loop where the error is measured afterwards.

        Follow it with `learn`. A block that gets no `learn` passes as if the stream were frozen.

        Parameters
        ----------
        reference : array_like, shape (n,) or (n, channels)
            A plain number is one sample, and the result then has no axis for time.

        Returns
        -------
        ndarray
            The output of the present weights. From a filtered-x filter it is the signal before
            the secondary path, with a column for each loudspeaker if there are several.

        Examples
        --------
        >>> stream = al.LMS(taps=1, step=0.5).stream()
        >>> for _ in range(3):
        ...     y = stream.output(1.0)
        ...     stream.learn(4 - y)
        >>> print(y)
        3.0
        """
        x = as_array("reference", reference)
        if lone := not x.ndim:
            x = x[None]
        shape = x.shape[:1] + self._output_shape
        if self._unanswered:
            self._admitted(x, zeros(shape))
        plan = self._plans.get(key := (x.dtype, x.shape)) or self._plan(
            (*key, x.dtype, shape, False, True), dry_run=True
        )
        dtype = plan.running.dtype
        x, d = x.astype(dtype), zeros(shape, dtype)
        sent = None if plan.extra is None else empty(plan.extra, dtype)
        try:
            output, _ = plan.running.process(plan.how, x, d, plan.count, sent)
        except BaseException as failure:
            failures.report(failure, self.filter, plan.running, x, d, plan.how.frozen)
        if plan.shape is not None:
            output = output.reshape(plan.shape)
        self._unanswered = x, output
        sent = output.copy() if sent is None else sent
        return sent[0] if lone else sent

    def learn(self, error: ArrayLike) -> None:
        """Adapt to the error that was measured for the last `output`.

        Parameters
        ----------
        error : array_like, shape (n,) or (n, outputs)
            The desired signal less the output, or less what became of it on its way there.
            For one sample, the axis for time may be left out.
        """
        x, measured = self._answering(error)
        try:
            self._answer(x, self._unanswered[1] + measured, self.frozen)  # type: ignore[index]
        except ValueError:
            checks.require_finite("error", measured)
            raise

    def _answering(self, error: ArrayLike) -> tuple[Array, Array]:
        """The reference of the last output, and the error in that output's shape."""
        if self._unanswered is None:
            raise RuntimeError("learn() needs the error of an output: call output() first")
        (x, output), measured = self._unanswered, as_array("error", error)
        if measured.shape != output.shape:
            if (1, *measured.shape) == output.shape:
                return x, measured[None]
            measured = checks.numeric("error", measured, (output.ndim,))
            if measured.shape != output.shape:
                raise ValueError(f"error must have shape {output.shape}, not {measured.shape}")
        return x, measured

    def _mark(self) -> Callable[[], None]:
        """A function that takes back the next `process`, if no `output` is waiting for `learn`."""
        saved, running, samples = vars(self).copy(), self._running, self.samples

        def take_back() -> None:
            if running and running.samples != samples:
                running.undo(samples)
            vars(self).update(saved)

        return take_back

    def _answer(self, x: Array, d: Array, frozen: bool) -> None:
        """Take the block of the last output."""
        unanswered, was_frozen, samples = self._unanswered, self.frozen, self.samples
        try:
            self._unanswered, self.frozen = None, frozen
            Stream.process(self, x, d)
        except BaseException:
            if self.samples == samples:  # Ctrl-C may come just after the block is taken.
                self._unanswered = unanswered
            raise
        finally:
            self.frozen = was_frozen

    def _admitted(self, x: Array, d: Array) -> tuple[Array, Array]:
        """Check a block, and then let pass any before it that got no `learn`."""
        x, d = as_array("reference", x), as_array("desired", d)
        check_shapes(self.filter, x.shape, None if d is ABSENT else d.shape)
        if self._unanswered:
            require_finite(x, d)
            self._answer(*self._unanswered, True)
        return x, d

    def _adopt(self, plan: _Plan) -> None:
        """Make the stream's own what a block has just succeeded with."""
        if plan.running is not self._running or plan.outputs != self._output_shape:
            self._plans, self._running, self._output_shape = {}, plan.running, plan.outputs
        self._weight_shape, self._last, self._last_kind = plan.weights.shape, plan, plan.kind

    def _plan(self, kind: Kind, dry_run: bool = False) -> _Plan:
        if plan := self._plans.get(key := kind[:2] if dry_run else kind):
            return plan
        x_type, x_shape, d_type, d_shape, history, frozen = kind
        blind, time, channels = d_type is ABSENT.dtype, x_shape[:1], x_shape[1:]
        if dry_run:
            check_shapes(self.filter, x_shape, d_shape)
        outputs, count = self._output_shape if blind else d_shape[1:], math.prod(time)
        dtype = self._dtype(x_type, d_type)
        running = self._running_for(math.prod(channels), math.prod(outputs), dtype)
        last = outputs if self.filter.output_count == 1 else ()
        weights = shaped(running.weights, describe(self.filter).weight_shape(channels), last)
        emitted = describe(running.filter).emitted_shape if dry_run else None
        extra = None if emitted is None else time + emitted
        if history:
            extra = time + weights.shape
            what = f"a history of shape {extra}"
            checks.fits_in_memory(what, count * weights.nbytes, "process shorter blocks")
        how = running.select(Way(frozen, blind, history, dry_run))
        shape = None if time and not outputs else time + outputs
        plan = _Plan(kind, running, how, count, outputs, shape, extra, weights)
        if running is self._running:
            if len(self._plans) == _MAX_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return plan

    def _nothing(self, x: Array, d: Array, history: bool) -> FilterResult:
        shape = (0, *self._output_shape) if d is ABSENT else d.shape
        nothing, weights = np.empty(shape, self._dtype(x.dtype, d.dtype)), self._weights().copy()
        past = np.empty((0, *weights.shape), nothing.dtype) if history else None
        return FilterResult(nothing, nothing.copy(), weights, past)

    def _dtype(self, x: np.dtype[Any], d: np.dtype[Any]) -> np.dtype[Any]:
        samples = common_type(x, d)
        if self._running:
            return np.promote_types(self._running.dtype, samples)
        return self._starter.dtype(samples, self._given)

    def _running_for(self, channels: int, outputs: int, dtype: np.dtype[Any]) -> Running:
        """The state to carry through this block. It becomes the stream's only if that succeeds."""
        if (running := self._running) is None:
            return self._starter.start(channels, outputs, dtype, self._given)
        if channels != running.filter.signal.channels:
            expected = running.filter.signal.channels
            raise ValueError(f"reference has {channels} channels, but the weights {expected}")
        if outputs != running.outputs:
            raise ValueError(
                f"desired has {outputs} columns, but the filter has {running.outputs} outputs"
            )
        return running if dtype == running.dtype else running.widened(dtype)

    def _blank(self) -> Running:
        """A state to show before the first block, for as few channels as the filter can take."""
        outputs, dtype = self.filter.output_count, self._starter.dtype(np.dtype(float), self._given)
        return self._starter.start(outputs if self.filter.blind else 1, outputs, dtype, None)


def _as_dict(value: Any) -> Any:
    if isinstance(value, Record):
        return {name: _as_dict(field) for name, field in value.items() if name != BINDINGS}
    return [_as_dict(each) for each in value] if isinstance(value, list) else value.copy()[()]
