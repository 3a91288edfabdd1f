"""A filter in a scenario, and how its runs are to be sampled."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import LanesRecord, Record, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import Filter
from adaptlab.filters.base import Signal
from adaptlab.results import Estimate
from adaptlab.scenarios import Independent, Process, Recorded, Scenario
from adaptlab.simulation import speed
from adaptlab.simulation.few_runs import FewRunsRule
from adaptlab.simulation.rule import LanesRule, Symmetries
from adaptlab.simulation.sources import can_shift, can_tilt, source_constants
from adaptlab.simulation.tone import Tone, tone_constants
from adaptlab.simulation.traits import Traits

_OPTIMAL_LEAD_IN = 512  # Steps for the optimal filter's own memory to fill.
_LARGE = 2**16  # Numbers in a state. Such a filter is cut to 16 taps to have its traits found.


@dataclass(frozen=True, eq=False)
class Floor:
    """The optimal filter, where it is not the Wiener filter. See `floor.py`."""

    mse: Estimate
    rule: LanesRule
    state: Array
    weights: Array | None  # None if they don't hold all that was learnt.


@dataclass(frozen=True, eq=False)
class Experiment:
    """All that a worker needs. With the defaults, runs are a plain ensemble."""

    rule: LanesRule
    scenario: Scenario
    traits: Traits
    floors: tuple[Floor, ...] = ()  # Before and after any jump; none for the Wiener filter's.
    resamples: bool = False
    tilt: float = 1.0  # Draw the input louder; see `source_constants`.
    tone: Tone = Tone()  # Shift the input's mean.  # noqa: RUF009
    moment: float = 1.0  # Clone in proportion to this power of a run's size.
    reserve: float = 0.1  # The share of clones that is chosen otherwise; see `weigh`.
    stop_above: float = math.inf  # Count a run as lost once its squared error passes this.
    weights: Array | None = None  # Start from these, not from the filter's own.
    state: Array | None = None  # Or from this whole state, as `Population.mean_state` gives it.
    tracked: tuple[str, ...] = ()  # The parts of the state whose mean is recorded.
    alongside: tuple[int, int] = (0, 0)  # The `lead_in` and `cells` of others on the same signals.

    @classmethod
    def of(cls, filter: Filter, scenario: Scenario, runs: float = math.inf) -> Self:
        """Give `runs` only for one plain ensemble from the filter's own weights, untracked."""
        check_pair(filter, scenario)
        if filter.needs_delay_line and isinstance(scenario.input, Independent):
            raise ValueError(
                f"{type(filter).__name__} is built on a delay line, which Independent regressors "
                "lack: use White or AR input"
            )
        scenario.span(filter.taps)
        prepared = tried = _prepared(filter, scenario)
        large = _numbers_in(prepared.initial_state()) > _LARGE
        if large and filter.taps > 16:
            with suppress(ValueError):  # Its other parameters may fix the length.
                tried = _prepared(filter.replace(taps=16), scenario)
        traits = Traits.of(rule := LanesRule(tried))
        if large and runs <= WIDTH // 2 and filter.normalized and traits.transversal:
            return cls(FewRunsRule(prepared, int(runs)), scenario, traits).with_symmetries(
                Symmetries()
            )
        return cls(rule if tried is prepared else LanesRule(prepared), scenario, traits)

    @classmethod
    def at_any_speed(cls, filter: Filter, scenario: Scenario) -> Self:
        """For callers that will choose the speed, so that it may be missing."""
        check_pair(filter, scenario)
        name = filter.speed_parameter
        missing = name and filter.parameters()[name] is None
        return cls.of(speed.at_speed(filter, 1e-3) if missing else filter, scenario)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def at_speed(self, value: float) -> Self:
        filter = speed.at_speed(self.filter, value).prepared(self.filter.signal)
        return self.but(rule=LanesRule(filter))

    def with_symmetries(self, symmetries: Symmetries) -> Self:
        return self.but(traits=replace(self.traits, symmetries=symmetries))

    def cloning(self) -> Self:
        # Clones of a run on a recording would all meet the same future.
        recorded = isinstance(self.scenario.input, Recorded)
        return self.but(resamples=not (recorded or isinstance(self.rule, FewRunsRule)))

    @property
    def filter(self) -> Filter:
        return self.rule.filter

    @property
    def can_tilt(self) -> bool:
        return can_tilt(self.scenario.input) and not self.filter.normalized

    @property
    def can_shift(self) -> bool:
        return can_shift(self.scenario.input) and not self.filter.normalized

    @property
    def white_noise(self) -> float:
        """The power of the part of the error that is independent of all that the filter does."""
        separable = self.traits.a_priori and self.scenario.has_white_noise
        return self.scenario.noise_power if separable else 0.0

    @property
    def floor(self) -> Estimate:
        """The least mean-square error that the filter can reach, before any jump."""
        if self.floors:
            return self.floors[0].mse
        wiener = self.scenario.minimum_mse(self.filter.taps)
        if self.traits.transversal:
            return Estimate(wiener, 0.0, "the Wiener filter's", exact=True)
        return Estimate(
            wiener, 0.0, "the Wiener filter's: this rule has no speed to find its own by"
        )

    @property
    def hop(self) -> int:
        """Input samples drawn per step."""
        source = self.scenario.input
        return len(source.matrix) if isinstance(source, Independent) else 1

    @property
    def line(self) -> int:
        """Past input samples that a run holds."""
        independent = isinstance(self.scenario.input, Independent)
        return 0 if independent else self.scenario.span(self.filter.taps) - 1

    @property
    def lead_in(self) -> int:
        """Steps of input that are drawn before the filter starts."""
        own = self.line + _OPTIMAL_LEAD_IN * bool(self.floors)
        return max(own, len(self.sources[4]["ramp"]), self.alongside[0])

    @cached_property
    def cells(self) -> int:
        """Roughly, the numbers that one run holds, and so the work of one step."""
        state = _numbers_in(self.rule.initial_state()) * (2 if self.floors else 1)
        parts = self.filter.zeros().itemsize // 8
        return parts * (state + self.scenario.span(self.filter.taps) + self.hop) + 8

    @cached_property
    def sources(self) -> tuple[Record, ...]:
        """Constants for the input, the noise, the reference noise, the drift and the shift."""
        scenario, dtype, taps = self.scenario, self.filter.signal.dtype, self.filter.taps
        law = "complex" if scenario.is_complex else "gaussian"
        others: list[Process | Independent] = [
            scenario.as_process(scenario.noise),
            scenario.as_process(scenario.reference_noise),
            Independent(scenario.drift_covariance(taps) if scenario.drifts else [0.0], law),
        ]
        return (
            Record(source_constants(scenario.input, dtype, self.tilt)),
            *(Record(source_constants(other, dtype)) for other in others),
            Record(tone_constants(self.tone, scenario, taps)),
        )

    @cached_property
    def constants(self) -> tuple[Record, ...]:
        """The driver's constants, before and after any jump."""
        stages = [self.scenario, self.scenario.after_jump()][: 2 if self.scenario.jump else 1]
        return tuple(Record(self._constants(stage, index)) for index, stage in enumerate(stages))

    def _constants(self, scenario: Scenario, stage: int) -> dict[str, Any]:
        taps, dtype, power = self.filter.taps, self.filter.signal.dtype, self.filter.signal.power
        drift = np.trace(scenario.drift_covariance(taps)).real if scenario.drifts else 0
        channel = [1] if scenario.channel is None else scenario.channel
        floor = self.floors[stage].mse.value if self.floors else scenario.minimum_mse(taps)
        scaled = ("weights", *self.filter.scaled_state) if self.traits.symmetries.scaling else ()
        return {
            "independent": isinstance(scenario.input, Independent),
            "hop": self.hop,
            "lead_in": self.lead_in,
            "channel": np.asarray([] if scenario.is_direct else channel, dtype),
            "fits": scenario.fits(taps),
            "plant": scenario.response.astype(dtype),
            "wiener": scenario.wiener(taps).astype(dtype),
            "power": power,
            "floor": float(floor + power * drift),
            "has_optimal": bool(self.floors),
            "white_noise": float(self.white_noise > 0),
            "scaled_cells": len(self._cells_of(scaled)),
            "tracked": self._cells_of(self.tracked),
            "resamples": self.resamples,
            "weighted": self.tilt != 1 or self.tone.strength > 0,
            "moment": float(self.moment),
            "reserve": float(self.reserve),
            "stop_above": float(self.stop_above),
        }

    def _cells_of(self, names: tuple[str, ...]) -> Array:
        layout = LanesRecord(self.rule.initial_state() if names else {"weights": 0.0}, 1)
        return np.array([cell for name in names for cell in layout.cells_of(name)], int)


def _prepared(filter: Filter, scenario: Scenario) -> Filter:
    signal = Signal(
        power=scenario.reference_power(filter.taps),
        dtype=np.complex128 if scenario.is_complex or filter.is_complex else np.float64,
        covariance=partial(scenario.covariance, filter.taps),
    )
    return filter.prepared(signal)


def _numbers_in(state: Mapping[str, Any]) -> int:
    return sum(np.size(value) for _, value in leaves(state))


def check_pair(filter: Filter, scenario: Scenario) -> None:
    if not isinstance(filter, Filter):
        raise TypeError(f"expected a filter such as LMS(taps=8, step=0.01), not {filter!r}")
    if not isinstance(scenario, Scenario):
        raise TypeError(f"expected a Scenario, not {type(scenario).__name__}")
