"""A filter in a scenario, and how its runs are to be sampled."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.records import Record
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import Filter
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.lanes import LanesRule, numbers_in
from adaptlab.filters.rule.symmetries import Symmetries
from adaptlab.filters.structures.sharing import with_outputs
from adaptlab.results import Estimate
from adaptlab.scenarios import Generated, Independent, Process, Recorded, Scenario, Tones, White
from adaptlab.scenarios.pairing import check_pair, in_scenario
from adaptlab.scenarios.process import Source
from adaptlab.simulation import generated, plan, speed
from adaptlab.simulation.few_runs import FewRunsRule
from adaptlab.simulation.sources import can_shift, can_tilt
from adaptlab.simulation.tone import Tone, tone_constants
from adaptlab.simulation.traits import Traits

_OPTIMAL_LEAD_IN = 512  # Steps for the optimal filter's own memory to fill.
_MOST_IMPULSES = 0.1  # In a delay line, on average, when they are made common.
_LARGE = 2**15  # Numbers in a state. Such a filter is cut to 16 taps to have its traits found.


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
    floors: tuple[Floor, ...] = ()  # One for each stage, unless it is the Wiener filter's.
    extrapolated_floor: Estimate | None = None  # Where no optimal filter is known at all.
    resamples: bool = False
    tilt: float = 1.0  # Draw the input louder; see `source_record`.
    impulse_chance: float = 0.0  # Draw the impulses of every signal at least this often.
    tone: Tone = Tone()  # Shift the input's mean.  # noqa: RUF009
    moment: float = 1.0  # Clone in proportion to this power of a run's size.
    reserve: float = 0.1  # The share of clones that is chosen otherwise; see `weigh`.
    stop_above: float = math.inf  # Count a run as lost once its squared error passes this.
    weights: Array | None = None  # Start from these, not from the filter's own.
    state: Array | None = None  # Or from this whole state, as `Population.mean_state` gives it.
    tracked: tuple[str, ...] = ()  # The parts of the state whose mean is recorded.
    searches: bool = True  # Whether the true mean is wanted.
    watches_weights: bool = True  # If not, their distances are right only after each stride.
    alongside: tuple[int, int] = (0, 0)  # The `lead_in` and `cells` of others on the same signals.
    longest_stride: int = 128

    @classmethod
    def of(cls, filter: Filter, scenario: Scenario, steps: int = 0, runs: float = math.inf) -> Self:
        """Give `runs` only for one plain ensemble from the filter's own weights, untracked."""
        check_pair(filter, scenario)
        scenario = scenario.lasting(steps) if steps else scenario
        if filter.needs_delay_line and isinstance(scenario.input, Independent):
            raise ValueError(
                f"{type(filter).__name__} is built on a delay line, which Independent regressors "
                "lack: use White or AR input"
            )
        scenario.span(filter.taps)
        prepared = tried = in_scenario(with_outputs(filter, scenario.outputs), scenario)
        if isinstance(scenario, Generated):
            return cls(LanesRule(prepared), scenario, Traits.of(prepared, given_signals=True))
        large = numbers_in(describe(prepared).initial_state()) > _LARGE
        if large and filter.taps > 16:
            with suppress(ValueError):  # Its other parameters may fix the length.
                short = with_outputs(filter.replace(taps=16), scenario.outputs)
                tried = in_scenario(short, scenario)
        traits = Traits.of(tried)
        if large and runs <= WIDTH // 2 and filter.normalized and traits.transversal:
            few = cls(FewRunsRule(prepared, int(runs)), scenario, traits)
            return few.with_symmetries(Symmetries())
        return cls(LanesRule(prepared), scenario, traits)

    @classmethod
    def at_any_speed(cls, filter: Filter, scenario: Scenario) -> Self:
        """For callers that will choose the speed, so that it may be missing."""
        check_pair(filter, scenario)
        return cls.of(speed.with_some_speed(filter), scenario)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def at_speed(self, value: float) -> Self:
        filter = speed.at_speed(self.filter, value).prepared(self.filter.signal)
        return self.but(rule=LanesRule(filter))

    def with_symmetries(self, symmetries: Symmetries) -> Self:
        return self.but(traits=replace(self.traits, symmetries=symmetries))

    def cloning(self) -> Self:
        # Clones of a run on given signals would all meet the same future.
        given = isinstance(self.scenario.input, Recorded) or isinstance(self.scenario, Generated)
        return self.but(resamples=not (given or isinstance(self.rule, FewRunsRule)))

    def with_impulses(self, least: float) -> Self:
        """With at least this many in a delay line on average, unless they are that common already.

        Impulses matter where they undo the filter's decay, so their share of the mean is about
        its rate. To draw them much more often than that would only add noise.
        """
        filter, decay = self.filter, 0.0
        if step := filter.parameters().get("step"):
            decay = 2 * self.moment * step / speed.safe_step(filter)
        chance = float(np.clip(decay, least, _MOST_IMPULSES)) / filter.size
        clusters = self.can_tilt and self.has_impulsive_input
        helps = self.resamples and (self.rarest_impulse < chance or clusters)
        return self.but(impulse_chance=chance) if helps else self

    @property
    def has_impulsive_input(self) -> bool:
        return self.scenario.input.recipe().impulses[0] > 0

    @property
    def rarest_impulse(self) -> float:
        """Its probability, which is one if there are none."""
        signals = self.scenario.input, self.scenario.noise, self.scenario.reference_noise
        chances = (each.recipe().impulses[0] for each in signals if isinstance(each, Source))
        return min(filter(None, chances), default=1.0)

    @property
    def untilted(self) -> list[Process]:
        """The noises in the reference that could upset the filter, but are never drawn louder."""
        scenario = self.scenario
        noises = [scenario.as_process(scenario.reference_noise)]
        if isinstance(scenario.input, Tones):
            noises.append(White(scenario.input.noise, scenario.input.distribution))
        loud = [each for each in noises if can_tilt(each) and each.autocorrelation(1).any()]
        return loud if self._can_be_louder else []

    @property
    def is_weighted(self) -> bool:
        return self.tilt != 1 or self.tone.strength > 0 or self.impulse_chance > 0

    @property
    def filter(self) -> Filter:
        return self.rule.filter

    @property
    def can_tilt(self) -> bool:
        return self._can_be_louder and can_tilt(self.scenario.input)

    @property
    def can_shift(self) -> bool:
        return self._can_be_louder and can_shift(self.scenario.input)

    @property
    def _can_be_louder(self) -> bool:
        return not (self.filter.normalized or self.why_no_search)

    @property
    def why_no_search(self) -> str:
        """Why the true mean cannot be searched for, or nothing if it can."""
        scenario = self.scenario
        if not self.searches:
            return "Unlike learning_curve(), this did not search for the true mean"
        if isinstance(scenario, Generated):
            return (
                "A generated scenario gives only plain runs, so it can't search for the true mean"
            )
        if scenario.channels > 1 and not self.filter.normalized and can_tilt(scenario.input):
            return "With several channels it can't search for the true mean"
        return ""

    @cached_property
    def knows_the_optimum(self) -> bool:
        """Whether there is an optimal filter to measure the excess error from."""
        scenario = self.scenario
        return not isinstance(scenario, Generated) or generated.knows_the_optimum(
            self.filter, scenario, self.traits
        )

    @property
    def exposure_interval(self) -> int:
        """Steps between looks at the weights.

        A filter that slides along a delay line costs time in proportion to its taps, but finding
        its weights costs their square.
        """
        costly = describe(self.filter).derived_weights and self.filter.needs_delay_line
        interval = max(self.filter.taps // 8, 1) if costly and "weights" not in self.tracked else 1
        return interval if self.watches_weights else max(interval, self.stride)

    @property
    def tracked_cells(self) -> Array:
        return self.cells_of(self.tracked)

    def cells_of(self, names: tuple[str, ...]) -> Array:
        return np.array([cell for name in names for cell in self.rule.cells_of(name)], int)

    @property
    def white_noise(self) -> float:
        """The power of the part of the error that is independent of all that the filter does."""
        separable = self.traits.a_priori and self.scenario.has_white_noise
        return self.scenario.noise_power if separable else 0.0

    @cached_property
    def floor(self) -> Estimate:
        """The least mean-square error that the filter can reach, before any jump."""
        if self.floors:
            return self.floors[0].mse
        if isinstance(self.scenario, Generated):
            if self.knows_the_optimum:
                return generated.true_floor(self.filter, self.scenario, self.traits)
            return self.extrapolated_floor or Estimate(
                math.nan, 0.0, "not known without the true weights"
            )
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
        return len(source.matrix) if isinstance(source, Independent) else self.scenario.channels

    @property
    def line(self) -> int:
        """Past steps of input that a run holds."""
        independent = isinstance(self.scenario.input, Independent)
        return 0 if independent else self.scenario.span(self.filter.taps) - 1

    @property
    def lead_in(self) -> int:
        """Steps of input that are drawn before the filter starts."""
        if isinstance(self.scenario, Generated):
            return 0
        own = self.line + _OPTIMAL_LEAD_IN * bool(self.floors)
        return max(own, len(self.tone_constants["ramp"]), self.alongside[0])

    @cached_property
    def cells(self) -> int:
        """Roughly, the numbers that one run holds, and so the work of one step."""
        state = self.rule.numbers * (2 if self.floors else 1)
        parts = self.filter.zeros().itemsize // 8
        line = self.scenario.span(self.filter.taps) * self.scenario.channels
        return parts * (state + line + self.hop) + 8

    @property
    def stride(self) -> int:
        """The most steps for which one group runs before the next takes its turn.

        Their samples must fit the fastest cache. A long filter does not fit it anyway, and needs
        more steps to repay fetching it.
        """
        long = min(self.filter.taps // 128 * 64, 128)
        return min(max(240 // self.hop, 1), max(long, 32), self.longest_stride)

    @property
    def pays_in_advance(self) -> bool:
        """Whether a run's weight falls before its error rises: see `resampling.credit`."""
        loud = self.tilt != 1 or (self.impulse_chance > 0 and self.has_impulsive_input)
        return loud and not isinstance(self.scenario.input, Independent)

    @cached_property
    def tone_constants(self) -> dict[str, Any]:
        return tone_constants(self.tone, self.scenario, self.filter.taps)

    @cached_property
    def plans(self) -> tuple[Record, ...]:
        return plan.plans(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "plans"}


def on_the_same_signals(experiments: list[Experiment]) -> list[Experiment]:
    """The experiments, made to draw the same random numbers in the same order."""
    widest = max(e.lead_in for e in experiments), max(e.cells for e in experiments)
    stride = min(e.stride for e in experiments)
    return [each.but(alongside=widest, longest_stride=stride) for each in experiments]
