"""What every filter is: parameters, a starting state, and a rule for one sample."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import is_ours
from adaptlab.compiled.freezing import Freezable
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import dot
from adaptlab.compiled.records import Record
from adaptlab.filters.immutable import Immutable
from adaptlab.filters.result import FilterResult
from adaptlab.filters.rule import Rule, inherits
from adaptlab.filters.stream import Stream

State = Any  # A record: `weights`, `reference_power` and what `start` declares, as attributes.

FILTERS: dict[str, type["Filter"]] = {}


@dataclass(frozen=True)
class Signal:
    """What a driver knows of the reference, for defaults that must not depend on units."""

    power: float = 1.0  # When the filter starts. From then on it is `state.reference_power`.
    channels: int = 1
    dtype: type = np.float64
    covariance: Callable[[], Array] | None = None  # Known in a scenario, but not in a stream.
    centre: int | None = None  # Where a blind filter's spike goes, if not at the middle tap.
    #: Whether each regressor is the last one shifted along, and only the rule moves the weights.
    sliding: bool = False


class Filter(Immutable, Freezable):
    """An immutable description of an adaptive filter, and the base class of every one.

    A subclass lists its parameters as annotated fields, and defines `update`. That method is
    compiled, with the methods, properties and plain functions that it uses.

    Parameters
    ----------
    taps : int
        The length of the delay line.

    Examples
    --------
    >>> class MyLMS(al.Filter):
    ...     step: float = 0.5
    ...     def update(self, state, x, desired):
    ...         error = desired - x @ state.weights
    ...         state.weights += self.step * error * x
    ...         return error
    >>> MyLMS(taps=1).run([1, 1, 1], [4, 4, 4]).error
    array([4., 2., 1.])
    """

    taps: int

    # A filter is these two. All that follows is optional, or is for its callers.

    def start(self) -> dict[str, Any]:
        """The state before the first sample: numbers and arrays, by name.

        Weights of zero are supplied unless it gives others.
        """
        return {}

    def update(self, state: State, x: Array, desired: Value) -> Value:
        """Adapt to one sample, and return the a priori error. `x[0]` is the newest sample."""
        raise NotImplementedError

    # What a rule can use.

    signal = Signal()  # Not a parameter: `prepared` sets it on a copy.

    @property
    def size(self) -> int:
        """The length of `x`: taps times channels."""
        return self.taps * self.signal.channels

    def zeros(self, *shape: int) -> Array:
        """An array of the signal's type, real or complex."""
        return np.zeros(shape, self.signal.dtype)

    # What users call.

    def stream(self, weights: ArrayLike | None = None, *, compiled: bool = True) -> Stream:
        """A running copy of the filter, to be fed block by block.

        Parameters
        ----------
        weights : array_like, optional
            The weights to start from, in the shape that results have.
        compiled : bool
            If false, the rule runs as plain Python, where `print` and a debugger work.

        Returns
        -------
        Stream
        """
        return Stream(self, weights, compiled=compiled)

    def run(
        self,
        reference: ArrayLike,
        desired: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        history: bool = False,
        compiled: bool = True,
    ) -> FilterResult:
        """Filter a whole signal.

        Parameters
        ----------
        reference : array_like, shape (n,) or (n, channels)
            The filter's input.
        desired : array_like, shape (n,) or (n, outputs), optional
            What its output should be. A blind filter may go without.
        weights, compiled
            As in `stream`.
        history : bool
            Whether to keep the weights after every sample.

        Returns
        -------
        FilterResult

        Raises
        ------
        DivergenceError
            If the error grows out of all proportion to the desired signal.

        Examples
        --------
        >>> x = np.random.default_rng(0).normal(size=500)
        >>> al.NLMS(taps=2).run(x, np.convolve(x, [1, 2])[:500]).weights.round(3)
        array([1., 2.])
        """
        if isinstance(reference, float | int):
            checks.dimensional("reference", (), (1, 2))
        return self.stream(weights, compiled=compiled).process(reference, desired, history=history)

    # What a rule may declare.

    #: Its name on the command line and in `FILTERS`. Subclasses do not inherit it.
    name: ClassVar[str]
    #: Whether scaling the desired signal scales the weights and errors alike. If so, curves can
    #: pass the range of a float, and growth rates exist. Subclasses must declare it again.
    linear: ClassVar[bool] = False
    #: The state, besides the weights, that scales with the desired signal in a linear filter.
    scaled_state: ClassVar[tuple[str, ...]] = ()
    #: Whether the update divides by the input's power, so that loud input cannot upset it.
    normalized: ClassVar[bool] = False
    #: Whether single-precision input may be processed in single precision.
    single_precision: ClassVar[bool] = False
    #: Whether it relies on each regressor being the last one shifted along.
    needs_delay_line: ClassVar[bool] = False
    #: The parameter that sets its speed: the first of these that it has.
    tuned_by: ClassVar[str | tuple[str, ...]] = ("step", "forgetting")
    #: Whether a step of None must be replaced before it can run.
    needs_step: ClassVar[bool] = True
    #: The most weights, over all channels, that it accepts.
    max_size: ClassVar[int] = 2**20
    #: Whether indices in code from outside adaptlab are checked.
    bounds_checked: ClassVar[bool] = True

    #: Whether it is meant to adapt with no desired signal. Defining `blind_target` sets this.
    blind: ClassVar[bool] = False

    # What a rule may define. Those that take a `State` are compiled, as `update` is.

    def respond(self, state: State, x: Array) -> Value:
        """The output for one sample, with no adaptation."""
        return dot(state.weights, x)

    def blind_target(self, output: Value) -> Value:
        """What stands in for the desired sample when there is none."""
        return output

    def expose_weights(self, state: State) -> None:
        """Bring `state.weights` up to date, in a filter that does not work on them directly."""

    def load_weights(self, state: Record, weights: Array) -> None:
        """Make a fresh state start from these weights."""
        state["weights"] = weights

    def resume(self, state: Record) -> None:
        """Learn that samples went through the delay line unseen, while the stream was frozen."""

    def safe_step(self, energy: float) -> float:
        """A step likely to be stable on regressors of up to this energy. It is tried before use."""
        return 1.0 if self.normalized else 1 / energy

    @property
    def follows_level(self) -> bool:
        """Whether a stream must keep `state.reference_power` up to date."""
        return False

    @property
    def restarts(self) -> bool:
        """Whether a stream may start it again when the reference gets far louder."""
        return self.follows_level

    def follow_level(self, state: State, power: float) -> None:
        """Take in the reference's power, whenever a stream may have revised it."""
        state.reference_power = power

    # What a filter with several outputs defines instead of `update` and `respond`.

    @property
    def output_count(self) -> int:
        """How many desired signals it takes."""
        return 1

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        """Adapt to one sample, and fill `error`. If `blind`, fill `desired` first."""
        if blind:
            desired[0] = self.blind_target(self.respond(state, x))
        error[0] = self.update(state, x, desired[0])

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        """The same with no adaptation."""
        output = self.respond(state, x)
        if blind:
            desired[0] = self.blind_target(output)
        error[0] = desired[0] - output

    # What drivers use. The rest of what they know is in `rule.describe`.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A subclass may bend its parent's rule, and a false claim would give wrong curves.
        cls.linear = vars(cls).get("linear", False)
        cls.blind = cls.blind_target is not Filter.blind_target
        if "name" in vars(cls) and is_ours(cls):
            FILTERS[cls.name] = cls

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count(f"taps of {type(self).__name__}", self.taps, most=self.max_size)

    @property
    def speed_parameter(self) -> str | None:
        """The name of the parameter that trades speed against noise, if there is one."""
        names = (self.tuned_by,) if isinstance(self.tuned_by, str) else self.tuned_by
        return next((name for name in names if name in self.__dataclass_fields__), None)

    @property
    def is_complex(self) -> bool:
        """Whether its parameters make it complex even on real signals."""
        return any(np.iscomplexobj(value) for value in self.parameters().values())

    def prepared(self, signal: Signal) -> Self:
        """A copy that knows its signal, and so its size, type and defaults."""
        if self.needs_step and self.parameters().get("step", 0) is None:
            raise ValueError(
                f"{type(self).__name__} needs a step: none is safe for every input. "
                "Give one, or let design() choose it"
            )
        checks.count("taps × channels", self.taps * signal.channels, most=self.max_size)
        prepared = copy.copy(self)
        vars(prepared)["signal"] = signal
        return prepared

    def _describe(self) -> Rule:
        """What drivers must know of it, once it is prepared."""
        return Rule(
            self,
            ideal=self,
            weight_count=self.size,
            weight_axes=(self.taps, ...),
            derived_weights=not inherits(self, "expose_weights"),
            transversal=inherits(self, "hold_outputs"),
            needs_desired=not self.blind,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Less what `describe` has kept, which would be wrong for a copy that is then changed."""
        return {name: value for name, value in vars(self).items() if name != "_rule"}

    def _readable(self, state: dict[str, Any]) -> dict[str, Any]:
        """A copy of the state as users see it, for a rule that keeps some in another form."""
        return state

    def _always_shown(self) -> str | None:
        return self.speed_parameter
