"""The program for a filter in floating point: its own rule, inside the driver and its guards."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import is_ours
from adaptlab.compiled.record_type import BINDINGS
from adaptlab.compiled.records import Record as Values
from adaptlab.exporting import delay_line, driver, holding, look_ahead
from adaptlab.exporting.c import arithmetic, scalars
from adaptlab.exporting.c.arrays import Member, Struct, View
from adaptlab.exporting.c.body import Body
from adaptlab.exporting.c.library import Intrinsic
from adaptlab.exporting.c.scalars import BOOL, COMPLEX, INDEX, REAL, Scalar, Type, named, scalar
from adaptlab.exporting.c.unit import Unit
from adaptlab.exporting.program import Program, Signals
from adaptlab.exporting.starting import starter
from adaptlab.filters import QRRLS, Filter, FilteredX, LatticeRLS, LMSNewton
from adaptlab.filters.least_squares import LeastSquares
from adaptlab.filters.rule import describe
from adaptlab.filters.running import Running
from adaptlab.filters.streaming.level import new_level


class Floating(Program):
    def __init__(
        self, name: str, rule: Filter, weights: Array | None, dtype: np.dtype[Any]
    ) -> None:
        self.rule, self.signal, self._given, self._dtype = rule, rule.signal, weights, dtype
        self.single = np.finfo(dtype).bits == 32 and not any(
            map(_needs_double, describe(rule).layers)
        )
        self.runs_blind = not describe(rule).needs_desired
        self.checks_indices = describe(rule).is_users
        self.unit, self.scaling = Unit(), _scaling(rule, dtype, self.single)

        first, outputs = self._first_state(1.0), rule.output_count
        constants = self._constants(first)
        emitted = first["weights"].size // rule.size if constants["has_loudspeakers"] else outputs
        sample = _sample_type(dtype, self.single)
        self.signals = Signals(sample, rule.signal.channels, outputs, emitted)

        whole = scalars.word(64) if self.checks_indices else INDEX  # A user's may count for ever.
        state = Struct.of(name, "state", first, partial(_member_type, whole))
        super().__init__(name, state, self._work(name, constants))

    def _first_state(self, power: float) -> dict[str, Any]:
        rule = self.rule.prepared(replace(self.signal, power=power))
        return _declared(Running(rule, self._given, compiled=False).state)

    def _constants(self, first: dict[str, Any]) -> dict[str, Any]:
        """What the driver knows of the filter, and the functions that are made for it."""
        rule, inner = self.rule, np.dtype(np.float32 if self.single else np.float64)
        frozen = describe(rule).held or rule
        return {
            "size": rule.size,
            "channels": rule.signal.channels,
            "outputs": rule.output_count,
            "follows_level": bool(rule.follows_level),
            "restarts": bool(rule.restarts),
            "looks_ahead": look_ahead.pays(rule) and not self.runs_blind,
            "has_loudspeakers": any(isinstance(each, FilteredX) for each in describe(rule).layers),
            "has_known_path": isinstance(rule, FilteredX) and is_ours(type(rule)),
            "has_first_weights": bool(first["weights"].any()),
            "start": starter("start", "state", self._first_state, varies=rule.restarts),
            "start_level": starter("new_level", "level", partial(new_level, dtype=inner), True),
            "hold": Intrinsic(partial(holding.hold, frozen)),
            "rehearse": Intrinsic(partial(holding.rehearse, frozen)),
        }

    def _work(self, name: str, constants: dict[str, Any]) -> Struct:
        """The driver's memory."""
        rule, signals, looks_ahead = self.rule, self.signals, constants["looks_ahead"]
        kept: dict[str, Any] = {
            "peak": 0.0,
            "gain": 0.0,
            "error_energy": 0.0,
            "desired_energy": 0.0,
        }
        if rule.follows_level:
            kept["level"] = new_level(0.0, self._dtype)
        # Looking ahead needs a block of new samples, and overlaps that reach a block further back.
        length = rule.taps + (2 * look_ahead.BLOCK if looks_ahead else 1)
        blank = delay_line.blank(length, signals.channels, self.signal.dtype)
        blank |= look_ahead.blank(self.signal.dtype) if looks_ahead else {}
        blank |= {"kept": kept, "power": 0.0, "status": 0, "frozen": 0, "unanswered": 0}
        blank |= {"out_of_range": 0} if self.checks_indices else {}
        work = Struct.of(name, "work", blank, partial(_member_type, INDEX))
        for key, count in (("reference", signals.channels), ("desired", signals.outputs)):
            work.members[key] = Member(key, signals.type, (count,))  # Of the unanswered sample.
        work.constants = constants
        return work

    @property
    def weights(self) -> View:
        view: View = self.state["weights"]
        return view

    def as_samples(self, values: Array) -> Array:
        return values.astype(self._dtype, casting="same_kind")

    def start(self, body: Body) -> None:
        self._call(body, driver.restart, scalar(0.0))

    def skip_unanswered(self, body: Body) -> None:
        self._answer(body, frozen=True)

    def drive(self, body: Body, *arguments: Any, blind: bool) -> None:
        body.call(driver.drive, self.rule, *arguments, self._blind(blind))

    def output(self, body: Body, reference: View, output: View) -> None:
        self._call(body, driver.give_output, reference, output)

    def learn(self, body: Body) -> str:
        desired, error = self.work["desired"], self.signals.given("error", self.signals.outputs)
        body.store_all(desired, arithmetic.operate(body, desired, error, symbol="+"))
        self._answer(body, frozen=False)
        return self.status

    def expose_weights(self, body: Body) -> str:
        body.call(self.rule.expose_weights, self.state)
        return self.weights.pointer

    def _answer(self, body: Body, frozen: bool) -> None:
        self._call(body, driver.answer, named(scalar(frozen).text, BOOL), self._blind(False))

    def _blind(self, blind: bool) -> Scalar:
        """If it can be either, it is passed as the C runs, so that one function serves both."""
        return named(scalar(blind).text, BOOL) if self.runs_blind else scalar(blind)

    def _call(self, body: Body, function: Callable[..., None], *arguments: Any) -> None:
        body.call(function, self.rule, self.state, self.work, *arguments)

    @property
    def status(self) -> str:
        status = f"filter->work.status ? {self.name.upper()}_DIVERGED : 0"
        if self.checks_indices:
            return f"*out_of_range ? {self.name.upper()}_OUT_OF_RANGE : {status}"
        return status


def _declared(record: Values) -> dict[str, Any]:
    """The state as the rule knows it, without what only compiled Python needs."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(each) for each in value]
        return _declared(value) if isinstance(value, Values) else value

    return {name: plain(value) for name, value in record.items() if name != BINDINGS}


def _needs_double(filter: Filter) -> bool:
    """The inverse of a correlation matrix loses too many digits in single precision, and bursts."""
    if isinstance(filter, LMSNewton):
        return filter.covariance is None
    return isinstance(filter, LeastSquares) and not isinstance(filter, QRRLS | LatticeRLS)


def _sample_type(dtype: np.dtype[Any], single: bool) -> Type:
    type = COMPLEX if dtype.kind == "c" else REAL
    is_own = single == (np.finfo(dtype).bits == 32)
    return type if is_own else replace(type, stored_as=scalars.spelled(type.name, single=True))


def _member_type(whole: Type, _: str, value: Array) -> Type:
    return {"f": REAL, "c": COMPLEX}.get(value.dtype.kind, whole)


def _scaling(rule: Filter, dtype: np.dtype[Any], single: bool) -> str:
    precision = f"It computes in {'single' if single else 'double'} precision"
    if not single and np.finfo(dtype).bits == 32:
        precision += ", since it would burst in single. QRRLS and LatticeRLS can do without that"
    if rule.follows_level:
        units = "It follows the level of the reference, so the signals may be in any units."
    else:
        units = "Its parameters suit signals at the level that they were chosen for."
    return f"{precision}. {units}"
