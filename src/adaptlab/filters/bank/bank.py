"""What users call: the bank, and its stream."""

import math
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.bank.in_lanes import InLanes
from adaptlab.filters.bank.in_streams import InStreams
from adaptlab.filters.base import Filter
from adaptlab.filters.immutable import Immutable
from adaptlab.filters.pickling import ForOneVersion
from adaptlab.filters.result import FilterResult
from adaptlab.filters.rule.lanes import Unsuited
from adaptlab.filters.streaming.signals import as_array, common_type, require_blind
from adaptlab.filters.streaming.starting import starter_of

MAX_SIGNALS = 2**20
# Once sixteen states outgrow the first cache, streams beat lanes, unless their calls are short.
_CACHE_BYTES, _FEW_ROWS = 2**15, 64


class Bank(Immutable):
    """One filter for each column, such as for each bin of an STFT or each sensor of an array.

    Each column gets what a stream of its own would give it, to rounding, guards included.

    Parameters
    ----------
    filter : Filter
        Any filter, structure or rule of your own.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(500, 3))
    >>> al.Bank(al.NLMS(1)).run(x, x * [1, 2, 3]).weights.round(3)
    array([[1., 2., 3.]])
    """

    filter: Filter

    def __post_init__(self) -> None:
        if not isinstance(self.filter, Filter):
            raise TypeError(f"Bank goes around a filter, such as RLS(4), not {self.filter!r}")

    def stream(self, weights: ArrayLike | None = None, *, compiled: bool = True) -> "BankStream":
        """A running copy of the bank. The arguments are those of `Filter.stream`."""
        return BankStream(self.filter, weights, compiled)

    def run(
        self,
        reference: ArrayLike,
        desired: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        history: bool = False,
        compiled: bool = True,
    ) -> FilterResult:
        """As `Filter.run`, with a last axis over the signals in every argument and result.

        Parameters
        ----------
        reference : array_like, shape (n, signals) or (n, channels, signals)
        desired : array_like, shape (n, signals) or (n, outputs, signals), optional
        weights : array_like, shape (taps, signals) or as results have them, optional
        history, compiled : bool

        Returns
        -------
        FilterResult

        Raises
        ------
        DivergenceError
            If any one signal diverges. The message says which.
        """
        return self.stream(weights, compiled=compiled).process(reference, desired, history=history)


class BankStream(ForOneVersion):
    """Holds a bank's state between blocks, as `Stream` does a filter's. See `Bank.stream`.

    Attributes
    ----------
    filter : Filter
    frozen : bool
        Set it to keep filtering with the present weights.
    samples : int
        How many rows it has processed.
    """

    def __init__(self, filter: Filter, weights: ArrayLike | None, compiled: bool) -> None:
        filter.stream()  # Refuses a missing step now.
        self.filter, self.frozen, self.samples, self._compiled = filter, False, 0, compiled
        self._given = None if weights is None else np.array(weights)
        if self._given is not None:
            checks.constant("weights", self._given, (2, 3, 4))
        self._columns: InLanes | InStreams | None = None
        self._row: tuple[int, ...] = ()

    @property
    def weights(self) -> Array:
        """A copy of the present weights, with a last axis over the signals."""
        if self._columns:
            return self._columns.weights
        if self._given is None:
            raise RuntimeError("the bank has no weights until a block says how many signals")
        return self._given.copy()

    def copy(self) -> Self:
        """An independent stream that goes on from the same state."""
        return self.__copy__()

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, history: bool = False
    ) -> FilterResult:
        """Filter the next rows. The arguments and the result are those of `Bank.run`."""
        x = _rows("reference", reference)
        d = None if desired is None else _rows("desired", desired)
        if d is None:
            require_blind(self.filter)
        elif (len(d), d.shape[-1]) != (len(x), x.shape[-1]):
            raise ValueError(
                f"reference has shape {x.shape} and desired {d.shape}, but both need a row for "
                "each sample and a last axis over the signals"
            )
        if self._columns and x.shape[1:] != self._row:
            raise ValueError(f"a row of reference had shape {self._row}, and now {x.shape[1:]}")
        columns = self._columns.fit_for(x, d) if self._columns else self._started(x, d)
        if history:
            size = len(x) * columns.weights.nbytes
            checks.fits_in_memory("the history", size, "process shorter blocks")
        result = columns.process(x, d, history, self.frozen)
        self._columns, self._row, self.samples = columns, x.shape[1:], self.samples + len(x)
        return result

    def _started(self, x: Array, d: Array | None) -> InLanes | InStreams:
        signals = checks.count("signals", x.shape[-1], most=MAX_SIGNALS)
        if self._given is not None and self._given.shape[-1] != signals:
            raise ValueError(
                f"weights have shape {self._given.shape}, but need a last axis of {signals} signals"
            )
        if self._given is not None:
            self.filter.stream(self._given[..., 0])  # Refuses them as a stream would.
        starter = starter_of(self.filter, self._compiled)
        samples = common_type(x.dtype, x.dtype if d is None else d.dtype)
        dtype, channels = starter.dtype(samples, self._given), math.prod(x.shape[1:-1])
        outputs = self.filter.output_count if d is None else math.prod(d.shape[1:-1])
        state = starter.start(checks.count("channels", channels), outputs, dtype, None).state
        advice = "the signals go in columns, and time in rows"
        checks.fits_in_memory(f"a bank of {signals:,} filters", signals * state.data.size, advice)
        fits = self._compiled and (d is None or d.ndim == 2)
        pays = WIDTH * state.data.size <= _CACHE_BYTES or len(x) <= _FEW_ROWS
        if fits and pays and signals >= WIDTH:
            with suppress(Unsuited):
                return InLanes(self.filter, self._given, x.shape[1:], dtype)
        return InStreams(self.filter, self._given, signals, self._compiled)


def _rows(name: str, values: ArrayLike) -> Array:
    """Integers stay as they are, since they are words to a filter in fixed point."""
    if (values := as_array(name, values)).ndim not in (2, 3):
        raise ValueError(
            f"{name} must have a column for each signal, but has shape {values.shape}. "
            "One row is x[n : n + 1]; and Filter.run takes one reference for many desired signals"
        )
    return values
