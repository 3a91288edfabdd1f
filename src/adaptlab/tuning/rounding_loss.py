"""Measures what fixed point loses against floating point, from zero weights on the same signals."""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import scipy

from adaptlab.checks import Array
from adaptlab.compiled.vectors import WIDTH
from adaptlab.dsp.level import decibels, power
from adaptlab.filters import Filter, FixedPoint
from adaptlab.filters.fixed.filter import MOST_BITS
from adaptlab.results import Estimate
from adaptlab.results.curve import DB_PER_NEPER
from adaptlab.scenarios import Scenario
from adaptlab.scenarios.fitted import Fitted
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.floor import with_extrapolated_floor, with_floor
from adaptlab.simulation.population import populate
from adaptlab.simulation.steady import steady_from_optimum
from adaptlab.simulation.workers import Monitor, Workers

_POPULATIONS, _PARTS = 8, 16
_WORK = 2**30  # The most samples × weights for one word length.
_SETTLED = 1.02  # An error within this factor of its steady level has arrived.
_MOST_PASSES = 8
_CREST = 4  # A first guess at a random signal's peak over its rms.
_NOISELESS = 1e-18  # Of the desired signal's power. No word is long enough to match such an error.


@dataclass(frozen=True)
class Outcome:
    loss: Estimate  # In decibels.
    saturated: float  # A share of the samples.


class Baseline:
    """The signals, and the error of the filter in floating point."""

    peak: float  # Of a made-up scenario's signals.
    recording: Fitted | None = None

    def outcome(self, fixed: FixedPoint) -> Outcome:
        raise NotImplementedError


def baseline_for(pool: Workers, filter: Filter, scenario: Scenario) -> Baseline:
    if scenario.is_complex:
        raise TypeError("FixedPoint takes real signals only")
    if scenario.noise_power <= _NOISELESS * scenario.desired_power and scenario.fits(filter.taps):
        raise ValueError("with no noise, any rounding is an infinite loss: give the scenario some")
    if scenario.noise_power == math.inf:
        raise ValueError("the loss is a ratio of powers, and this noise's power is infinite")
    if isinstance(scenario, Fitted) and scenario.replays:
        return _Recording(filter, scenario)
    return _Simulation(pool, filter, scenario)


class _Recording(Baseline):
    """Plays the pair again and again, as long as floating point still gains by it.

    The loss is that of the worst part, since another stretch of signal may be like any of them.
    """

    def __init__(self, filter: Filter, scenario: Fitted) -> None:
        self.recording, (self.x, self.d) = scenario, _with_tail(scenario)
        stream, passes = filter.stream(), list[Array]()
        most = np.clip(_WORK // (self.x.size * filter.taps), 2, _MOST_PASSES)
        while len(passes) < most:
            passes.append(_parts(stream.process(self.x, self.d).error))
            if len(passes) > 1 and passes[-2].sum() < _SETTLED * passes[-1].sum():
                break
        self.floating, self._played = np.array(passes), cache(self._play)

    def _play(self, fixed: FixedPoint) -> tuple[Array, float]:
        stream = fixed.stream()
        played = np.array([_parts(stream.process(self.x, self.d).error) for _ in self.floating])
        return played, stream.saturated / stream.samples

    def outcome(self, fixed: FixedPoint) -> Outcome:
        (played, saturated), ideal = self._played(fixed), self.floating
        overall = decibels(float((played.sum(axis=1) / ideal.sum(axis=1)).max()))
        if fixed.filter.follows_level:
            # Any rounding may move a new start, after which the level changes at other moments.
            # That wins in some parts and loses in others, and no number of bits cures it.
            ideal = np.maximum(ideal, self._played(fixed.replace(weight_bits=MOST_BITS))[0])
        scale = np.maximum(ideal, ideal[-1].mean() / _PARTS)  # Near silence must not decide.
        worst = decibels(float(1 + ((played - ideal) / scale).max()))
        where = "in the recording's worst sixteenth" if worst >= overall else "over the recording"
        return Outcome(Estimate(max(worst, overall), 0.0, where), saturated)


def _with_tail(scenario: Fitted) -> tuple[Array, Array]:
    """The pair, and a silence in which its echo dies away, so that another pass can follow it."""
    x, response = scenario.input.loop, scenario.response
    echoes = scipy.signal.oaconvolve(
        x.reshape(len(x), -1), response.reshape(len(response), -1), axes=0
    )
    tail = echoes[len(x) :].sum(axis=1)
    return np.concatenate([x, np.zeros_like(x[: len(tail)])]), np.r_[scenario.pair[1], tail]


def _parts(error: Array) -> Array:
    return np.array([power(part) for part in np.array_split(error, _PARTS)])


class _Simulation(Baseline):
    """Runs until floating point has been steady for half the time, and compares that half."""

    def __init__(self, pool: Workers, filter: Filter, scenario: Scenario) -> None:
        self.pool, self.seed, self.scenario = pool, pool.seed(), scenario
        floating = Experiment.of(filter, scenario)
        signal, self.lead_in = floating.filter.signal, floating.lead_in
        self.peak = _CREST * max(signal.power, scenario.desired_power) ** 0.5

        known = with_floor(floating)
        known = known if known.knows_the_optimum else with_extrapolated_floor(pool, known)
        steady = steady_from_optimum(pool, known, 256, 256 + 32 * filter.taps, self.seed)
        if steady.excess.value == math.inf:
            raise ValueError(f"{filter} diverges here even in floating point")
        level, self.steps = known.floor.value + steady.excess.value, max(steady.steps, 2048)
        while True:
            self.floating = self._sample(floating)[0]
            noise = 3 * self.floating.std() / _POPULATIONS**0.5
            self.settled = self.floating.mean() < _SETTLED * level + min(noise, level / 10)
            if self.settled or 2 * self.steps * _POPULATIONS * WIDTH * floating.cells > _WORK:
                break
            self.steps *= 2

    def _sample(self, experiment: Experiment) -> Array:
        work = partial(_late_error, experiment.but(alongside=(self.lead_in, 0)))
        found = self.pool.map(work, [WIDTH] * _POPULATIONS, self.steps, self.seed)
        return np.array(list(found)).T

    def outcome(self, fixed: FixedPoint) -> Outcome:
        experiment = Experiment.of(fixed, self.scenario).but(tracked=("saturated",))
        powers, saturated = self._sample(experiment)
        ratio = powers.mean() / self.floating.mean()
        scatter = (powers - ratio * self.floating).std(ddof=1) / _POPULATIONS**0.5 / powers.mean()
        method = f"simulated, over steps {self.steps // 2:,} to {self.steps:,}"
        method += "" if self.settled else "; floating point is not yet steady"
        loss = Estimate(DB_PER_NEPER * math.log(ratio), DB_PER_NEPER * scatter, method)
        return Outcome(loss, float(saturated.mean()))


def _late_error(
    experiment: Experiment, runs: int, steps: int, seed: np.random.SeedSequence, monitor: Monitor
) -> tuple[float, float]:
    """The mean-square error over the second half, and the share of samples that saturated."""
    record = populate(experiment, runs, seed).advance(steps, monitor)
    saturated = record[-1, driver.TRACKED] / steps if experiment.tracked else 0.0
    return float(np.exp(record[steps // 2 :, driver.ERROR]).mean()) / runs, saturated / runs
