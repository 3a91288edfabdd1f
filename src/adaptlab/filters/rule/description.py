"""The one description of a rule that streams, lanes, theory and `export` read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import Dialect, is_ours
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.freezing import freeze
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.records import Record
from adaptlab.filters.rule.held import Held
from adaptlab.filters.rule.probing import Findings, examine
from adaptlab.filters.rule.widening import fitted
from adaptlab.filters.streaming.passes import adapt

if TYPE_CHECKING:
    from adaptlab.filters.base import Filter
    from adaptlab.filters.rule.symmetries import Symmetries

_HOOKS = "update_outputs", "hold_outputs", "expose_weights", "follow_level"
_UPDATES = "update", "update_outputs"


def describe(filter: "Filter") -> "Rule":
    """A filter that is not yet prepared is described for one real channel of unit power."""
    # Before Python 3.12 `cached_property` takes a lock, on which two threads here would deadlock.
    if (rule := vars(filter).get("_rule")) is None:
        if "signal" not in vars(filter):
            rule = describe(filter.prepared(filter.signal))
        elif (rule := filter._describe()).has_own_update:  # Quicker passes would not call it.
            rule = rule.but(is_rank_one=False, stream_kernel=adapt, stream_methods=())
        vars(filter)["_rule"] = rule
    return rule


def is_users(filter: "Filter") -> bool:
    """Whether a user wrote its class, or that of a filter inside it."""
    return not is_ours(type(filter)) or any(map(is_users, _parts(filter)))


def inherits(filter: "Filter", *hooks: str) -> bool:
    """Whether all these are as `Filter` defines them."""
    methods = (getattr(type(filter), name) for name in hooks)
    return all(is_ours(each) and each.__qualname__.startswith("Filter.") for each in methods)


def user_wrote(filter: "Filter", *hooks: str) -> bool:
    """Whether any of these is a user's."""
    return not all(is_ours(getattr(type(filter), name)) for name in hooks)


@dataclass(eq=False)
class Rule:
    """The fields are what a built-in filter declares, in its `_describe`.

    The properties are found by looking at the code, or for a user's rule by trying it.
    """

    filter: "Filter"  # Prepared for a signal.
    #: The same in exact arithmetic. Its least error is the floor.
    ideal: "Filter"
    #: How many weights adapt together.
    weight_count: int
    #: The shape in which users see them, with `...` for that of one reference sample.
    weight_axes: tuple[Any, ...]
    #: Whether they follow from other state, by `expose_weights`.
    derived_weights: bool
    #: Whether, unless a user has changed the update, the output is `weights · x` and no more.
    transversal: bool
    needs_desired: bool
    #: Whether all that it does is w += `correction` · conj(x), which never reads w. A driver may
    #: then find the outputs and move the weights in any way that is quicker.
    is_rank_one: bool = False
    #: The quickest pass that does what `adapt` does, given a desired signal and no history.
    stream_kernel: Kernel = adapt
    #: The methods that this pass calls, besides the hooks.
    stream_methods: tuple[str, ...] = ()
    #: The shape of a sample that it sends into the world, if that is not its output. Its compiled
    #: method `emit(state, sent)` fills one in, just after `hold_outputs`.
    emitted_shape: tuple[int, ...] | None = None
    #: The largest step that its arithmetic can hold.
    greatest_step: float = np.inf
    #: Where its errors saturate, if they do. Errors up to there are not divergence.
    ceiling: float = 0.0
    #: Names that `Stream.state` works out for its reader, and that `start` therefore cannot set.
    derived_state: tuple[str, ...] = ()

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def weight_shape(self, channel_shape: tuple[int, ...]) -> tuple[int, ...]:
        axes = (channel_shape if axis is ... else (axis,) for axis in self.weight_axes)
        return sum(axes, ())

    def initial_state(self) -> dict[str, Any]:
        """The weights first, then the state that scales with them, then the rest."""
        filter, kind = self.filter, type(self.filter)
        state = {"weights": filter.zeros(filter.size), "reference_power": filter.signal.power}
        state |= filter.start()
        weights: Array = np.asarray(state["weights"])
        state["weights"] = weights.astype(filter.signal.dtype, casting="same_kind")
        unchecked = not (user_wrote(filter, "update") or inherits(filter, "update"))
        if weights.ndim != 1 or (len(weights) != filter.size and unchecked):
            raise ValueError(f"start() must give {filter.size} weights, not shape {weights.shape}")
        for name in state.keys() & self.derived_state:
            raise RuleError(
                f"start() cannot set {name}, which the update of {kind.__name__} never reads",
                "Write an update of your own that does",
            )
        first = "weights", *(path.partition(".")[0] for path in filter.scaled_state)
        state = {name: state[name] for name in first} | state
        return state if is_ours(kind) else fitted(self, state, _HOOKS)

    def compiled(self, *methods: str, in_lanes: bool = False) -> Record:
        """Its parameters, properties and methods, as compiled code takes them for `self`."""
        if inherits(self.filter, *_UPDATES):
            name = type(self.filter).__name__
            raise TypeError(f"{name} must define update(self, state, x, desired)")
        dialect = Dialect(checked=self.filter.bounds_checked, allocates=not in_lanes)
        methods += () if in_lanes else self.stream_methods
        return freeze(self.filter, *_HOOKS, *methods, dialect=dialect)

    @property
    def layers(self) -> list["Filter"]:
        """The filter, and those that it is built around."""
        return list(_layers(self.filter))

    @property
    def is_users(self) -> bool:
        return is_users(self.filter)

    @property
    def has_own_update(self) -> bool:
        """Whether a user wrote the code that forms its output."""
        return any(user_wrote(layer, *_UPDATES) for layer in self.layers)

    @cached_property
    def findings(self) -> Findings:
        return examine(self) if self.has_own_update else Findings(transversal=self.transversal)

    @property
    def suits_a_structure(self) -> bool:
        """Whether another filter can hand it any regressor, and take its weights for the output."""
        return self.findings.transversal and not inherits(self.filter, "update")

    @cached_property
    def symmetries(self) -> "Symmetries":
        from adaptlab.filters.rule.symmetries import find_symmetries  # Only studies need lanes.

        return find_symmetries(self)

    @cached_property
    def held(self) -> Held | None:
        """What to call `hold_outputs` on, if only the user's `update` can give the output."""
        if not _lacks_respond(self.filter):
            return None
        if self.findings.transversal and self.filter.output_count == 1:
            return None
        return Held(self.filter, Record(self.initial_state()), self.findings.learned)

    def gentle(self) -> "Rule":
        """The same at a step that will not diverge in a trial on white noise."""
        filter = self.filter
        if filter.speed_parameter != "step":
            return self
        step = 0.1 * filter.safe_step(filter.size * filter.signal.power)
        return describe(filter.replace(step=step).prepared(filter.signal))

    def on(self, **changes: Any) -> "Rule":
        """The same for a signal that differs so."""
        return describe(self.filter.prepared(replace(self.filter.signal, **changes)))


def _parts(filter: "Filter") -> list["Filter"]:
    values = (getattr(filter, name) for name in filter._argument_names)
    return [value for value in values if hasattr(value, "update_outputs")]


def _layers(filter: "Filter") -> Iterator["Filter"]:
    yield filter
    for part in _parts(filter):
        yield from _layers(part)


def _lacks_respond(filter: "Filter") -> bool:
    """Whether a user wrote an update in it, and did not say how that gives its output frozen."""
    if user_wrote(filter, "respond", "hold_outputs"):
        return False
    return user_wrote(filter, *_UPDATES) or any(map(_lacks_respond, _parts(filter)))
