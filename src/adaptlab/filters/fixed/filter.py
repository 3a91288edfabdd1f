"""A filter in integers, seen from outside as one in floats."""

import math
from dataclasses import KW_ONLY, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import copy, where
from adaptlab.compiled.records import Record
from adaptlab.compiled.words import saturate, whole
from adaptlab.filters.base import Signal, State
from adaptlab.filters.filtered_x import FilteredX, FilteredXNLMS
from adaptlab.filters.fixed.laws import CmsisLMS, WordFilteredX, WordLMS
from adaptlab.filters.fixed.level import FollowingLevel
from adaptlab.filters.fixed.stream import FixedStream
from adaptlab.filters.gradient import LMS, NLMS
from adaptlab.filters.rule import Rule, describe
from adaptlab.filters.shaped import SignData, SignError, SignSign
from adaptlab.filters.structures.base import Wrapper
from adaptlab.progress import say_once

if TYPE_CHECKING:
    from adaptlab.filters.fixed.stream import FixedResult

LAWS = LMS, NLMS, SignError, SignData, SignSign, FilteredX, FilteredXNLMS
FEWEST_BITS, MOST_BITS = 4, 32


class FixedPoint(Wrapper):
    """A filter in integer arithmetic, as a microcontroller, a DSP or an FPGA would run it.

    Floats are rounded to words, with a full scale of 1. Integers are the words themselves, and
    then the output, the error and the weights come back as words too.

    Parameters
    ----------
    filter : Filter
        `LMS`, `NLMS`, `SignError`, `SignData`, `SignSign`, `FilteredX` or `FilteredXNLMS`.
    bits : int
        The word length of the signals, from 4 to 32.
    weight_bits : int, optional
        That of the weights. Left out, it is `bits`.
    headroom : int, optional
        The weights saturate at ±2^headroom. Left out, it is a bit for every four that they have
        beyond 16, and 0 with ``arithmetic="cmsis"``.
    rounding : {"nearest", "floor"}, optional
        What a shift does. Left out, it is "nearest". "floor" is truncation, which is biased.
    arithmetic : {"saturating", "cmsis"}
        "cmsis" is `arm_lms_q15` or `arm_lms_q31` bit for bit, which truncate and may wrap around.
    full_scale : float
        The float that stands for the full range of a signal's word.

    Examples
    --------
    >>> x = np.random.default_rng(0).integers(-8000, 8000, 4000)
    >>> al.FixedPoint(al.NLMS(2), bits=16).run(x, x // 2).weights.round(-2)
    array([16400,     0], dtype=int16)
    """

    bits: int = 16
    weight_bits: int = None  # type: ignore[assignment]  # It is a number once it is made.
    _: KW_ONLY
    headroom: int | None = None
    rounding: Literal["nearest", "floor"] | None = None
    arithmetic: Literal["saturating", "cmsis"] = "saturating"
    full_scale: float = 1.0

    single_precision = follows_level = restarts = False
    _TRAITS = "taps", "normalized", "needs_delay_line"  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.filter) not in LAWS:
            names = ", ".join(law.__name__ for law in LAWS)
            raise TypeError(f"FixedPoint runs {names}; not {type(self.filter).__name__}")
        own = vars(self)
        own["weight_bits"] = self.bits if self.weight_bits is None else self.weight_bits
        for name in ("bits", "weight_bits"):
            own[name] = checks.count(name, own[name], FEWEST_BITS, MOST_BITS)
        if self.headroom is not None:
            own["headroom"] = checks.count("headroom", self.headroom, 0, self.weight_bits - 2)
        own["full_scale"] = checks.number("full_scale", self.full_scale, least=1e-30, most=1e30)
        if self.rounding not in (None, "nearest", "floor"):
            raise ValueError(f"rounding must be 'nearest' or 'floor', not {self.rounding!r}")
        if self.arithmetic not in ("saturating", "cmsis"):
            raise ValueError(f"arithmetic must be 'saturating' or 'cmsis', not {self.arithmetic!r}")
        if self.arithmetic == "cmsis" and not (
            type(self.filter) is LMS
            and not self.filter.leak
            and self.bits == self.weight_bits in (16, 32)
            and self.rounding != "nearest"
        ):
            raise ValueError(
                "arithmetic='cmsis' is LMS with no leak, on signals and weights of 16 bits or both "
                "of 32, and it always rounds down"
            )

    @property
    def fraction(self) -> int:
        """How many bits of a weight lie after the binary point."""
        usual = 0 if self.arithmetic == "cmsis" else max(self.weight_bits - 16, 0) // 4
        return self.weight_bits - 1 - (usual if self.headroom is None else self.headroom)

    @property
    def unit(self) -> float:
        """The float that a signal's word of 1 stands for."""
        return math.ldexp(self.full_scale, 1 - self.bits)

    @property
    def weight_unit(self) -> float:
        return 2.0**-self.fraction

    @property
    def scaling(self) -> str:
        """What its words mean and what happens when they overflow. It must be prepared."""
        reach = 2 ** (self.weight_bits - 1 - self.fraction)
        return (
            f"Signals are {self.bits}-bit words, in which {2 ** (self.bits - 1)} stands for "
            f"{self.full_scale:g}. Weights are {self.weight_bits}-bit words with {self.fraction} "
            f"bits after the point, so they lie between -{reach} and {reach}. {self.law.explain()}"
        )

    def weight_words(self, weights: ArrayLike) -> Array:
        """The words nearest to these weights. Integers are words already."""
        given, top = np.asarray(weights), 2 ** (self.weight_bits - 1)
        words = given if given.dtype.kind in "iu" else np.rint(given / self.weight_unit)
        return np.asarray(np.clip(words.astype(float), -top, top - 1), int)

    @property
    def output_count(self) -> int:
        return self.filter.output_count

    @property
    def loudspeakers(self) -> int:
        return getattr(self.filter, "loudspeakers", 1)

    def _describe(self) -> Rule:
        rule, ideal = super()._describe(), describe(self.filter.prepared(self.signal))
        greatest = (2 ** (self.bits - 1) - 1) * self.weight_unit / self.full_scale**2
        return rule.but(
            ideal=ideal.filter,
            weight_count=ideal.weight_count,
            weight_axes=ideal.weight_axes,
            transversal=ideal.transversal,
            emitted_shape=ideal.emitted_shape or (),
            greatest_step=greatest if self.wraps else math.inf,
            ceiling=self.full_scale,
        )

    def safe_step(self, energy: float) -> float:
        return self.filter.replace(step=1.0).prepared(self.signal).safe_step(energy)

    def law_for(self, signal: Signal) -> Any:
        if self.is_complex or np.issubdtype(signal.dtype, np.complexfloating):
            raise TypeError("FixedPoint takes real signals only")
        if signal.covariance and signal.power > (self.full_scale / 2) ** 2:
            say_once(
                f"adaptlab: an input of rms {signal.power**0.5:.3g} will clip at FixedPoint's full "
                f"scale of {self.full_scale:g}. Lower the scenario's level, or raise full_scale"
            )
        law: Any = self.filter.prepared(replace(signal, dtype=np.float64))
        if self.arithmetic == "cmsis":
            return CmsisLMS(self, law)
        words = (WordFilteredX if isinstance(law, FilteredX) else WordLMS)(self, law)
        in_scenario = signal.covariance is not None  # There the level is known, and stays.
        return FollowingLevel(self, words) if law.follows_level and not in_scenario else words

    def start(self) -> dict[str, Any]:
        state: dict[str, Any] = self.law.start()
        signals = np.zeros(self.output_count, int)
        return state | {
            "weights": np.zeros(describe(self).weight_count),
            "first_words": state["words"].copy(),
            "has_first_words": 0,
            "x": np.zeros(self.size, int),
            "desired": signals,
            "error": signals,
            "saturated": 0.0,  # Samples.
            "measured": 0,  # Whether the desired signal is really the error, in a control loop.
        }

    def load_weights(self, state: Record, weights: Array) -> None:
        state["words"] = state["first_words"] = self.weight_words(weights)
        state["has_first_words"] = 1
        state["weights"] = state["words"] * self.weight_unit

    def emit(self, state: State, sent: Array) -> None:
        for s in range(len(sent)):
            sent[s] = state.outputs[s] * self.unit

    def to_word(self, value: Value) -> Value:
        limited = min(max(value * self.words_per_unit, -(2.0**32)), 2.0**32)
        return saturate(whole(limited), self.bits)

    @property
    def words_per_unit(self) -> float:
        return 1 / self.unit

    def hold_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        state.saturated += where(self.listen(state, x, desired, error), 1.0, 0.0)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        clipped = self.listen(state, x, desired, error)
        self.law.learn(state, state.x, state.error)
        for m in range(len(error)):  # A law that starts again finds a new error.
            error[m] = state.error[m] * self.unit
        words, weights, largest = state.words, state.weights, 0
        for k in range(len(words)):
            weights[k], largest = words[k] * self.weight_unit, max(largest, abs(words[k]))
        state.saturated += where(clipped | _on_a_rail(largest, self.weight_bits), 1.0, 0.0)

    def listen(self, state: State, x: Array, desired: Array, error: Array) -> Value:
        """Find the errors. Return whether a signal has met the end of its range."""
        words, largest = state.x, 0
        for k in range(len(x)):
            words[k] = self.to_word(x[k])
        self.law.emit(state, words)
        for m in range(len(error)):
            state.desired[m] = self.to_word(desired[m])
        self.law.measure(state, state.desired, state.error)
        if state.measured:
            copy(state.error, state.desired)
        for m in range(len(error)):
            error[m] = state.error[m] * self.unit
            largest = max(largest, max(abs(state.desired[m]), abs(state.error[m])))
        for k in range(self.channels):
            largest = max(largest, abs(words[k]))
        for k in range(self.loudspeakers):
            largest = max(largest, abs(state.outputs[k]))
        if self.wraps and not state.measured:
            largest = max(largest, abs(state.desired[0] - state.outputs[0]))
        return _on_a_rail(largest, self.bits)

    @property
    def channels(self) -> int:
        return self.signal.channels

    @property
    def wraps(self) -> bool:
        return self.arithmetic == "cmsis"

    def stream(self, weights: ArrayLike | None = None, *, compiled: bool = True) -> FixedStream:
        return FixedStream(self, weights, compiled=compiled)

    if TYPE_CHECKING:

        def run(self, *signals: Any, **options: Any) -> FixedResult: ...

    def _always_shown(self) -> str:
        return "bits"


def _on_a_rail(size: Value, bits: int) -> Value:
    return size >= (1 << (bits - 1)) - 1
