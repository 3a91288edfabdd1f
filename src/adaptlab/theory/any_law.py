"""Independence theory for any law w ← (1 − step · leak) w + correction(x, e) · conj(x).

The a priori excess error is taken to be Gaussian, as by Al-Naffouri and Sayed. The correction
then acts through its slope and its power, which depend on the excess MSE ξ alone. Each mode's
share κ of ξ obeys

    κ ← (1 − 2 pull(ξ) + swell(ξ)) κ + jitter(ξ) (noise + overlap · ξ) + drift

`pull` is the slope times the mode's input power, and `jitter` comes from the power. `swell` and
`overlap` allow for the error being larger on the regressors that push the mode hardest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import RectBivariateSpline

from adaptlab.checks import Array
from adaptlab.filters import LMS
from adaptlab.scenarios import Distribution, Scenario
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.error_density import ErrorDensity, Grid
from adaptlab.theory.independent import Modal
from adaptlab.theory.law import Law, is_signed
from adaptlab.theory.moments import root
from adaptlab.theory.recursion import log_power
from adaptlab.theory.regressors import Regressors

_SPACING = 0.125  # Between the logs of the tabulated levels of ξ.
_PROBED_ERRORS = 96
# For real and for complex errors: how many regressors and errors a correction is called on.
_FACTORED = {1: (1, 2048), 2: (1, 128**2)}
_TANGLED = {1: (96, 256), 2: (24, 40**2)}
_LAGS = 2 ** np.arange(-1, 5, 0.5)  # Of a width that follows the error, over its settled value.
_SPREAD_MEMORY = 32  # Steps, as in `typical_size`.
_STRIDE_CHANGE = 0.1  # The most that ln ξ may move while the coefficients are held.
_RANGE = 1e40  # A curve that has moved this far from the tables goes on at its last rate.


@dataclass(frozen=True, eq=False)
class Table:
    """The pull, swell and jitter at each level of ξ. Beyond the ends, they follow a power of ξ."""

    lowest: float
    rows: Array

    def __call__(self, level: float) -> Array:
        place = math.log(level / self.lowest) / _SPACING
        last = len(self.rows) - 1
        if 0 <= place < last:
            below, above = self.rows[int(place) : int(place) + 2]
            return np.asarray(below + (above - below) * (place % 1))
        end, inner, beyond = (0, 1, -place) if place < 0 else (last, last - 1, place - last)
        # The swell is a derivative, which may be all rounding, so it follows the jitter.
        outer, before = self.rows[[end, inner]][:, [0, 2, 2]].sum(axis=-1, keepdims=True)
        with np.errstate(all="ignore"):
            growth = np.where(outer * before > 0, outer / before, 1) ** beyond
        return np.asarray(self.rows[end] * np.minimum(growth, _RANGE**2))


@dataclass(frozen=True, eq=False)
class AnyLaw:
    """The theory of one law in one scenario, at the law's own step or any other."""

    law: Law
    coordinates: Coordinates
    regressors: Regressors
    density: ErrorDensity
    levels: Array

    @classmethod
    def of(
        cls, f: LMS, scenario: Scenario, coordinates: Coordinates, entries: Distribution, top: float
    ) -> Self:
        """`f` is prepared, and `top` is an excess MSE that must be covered."""
        parts = 2 if scenario.is_complex or f.is_complex else 1
        density = ErrorDensity.of(scenario, scenario.minimum_mse(f.taps), parts)
        top = 100 * (max(top, scenario.desired_power, density.powers.max()) or 1.0)
        lowest = (
            max(1e-5 * density.powers.min(), 1e-30 * top) if density.powers.all() else 1e-14 * top
        )
        levels = np.exp(np.arange(math.log(lowest), math.log(top), _SPACING))
        regressors = Regressors.of(coordinates, entries, is_signed(f))
        turns = np.arange(_PROBED_ERRORS)
        errors = np.geomspace(math.sqrt(lowest), 10 * math.sqrt(top), _PROBED_ERRORS)
        errors = errors * ((-1.0) ** turns if parts == 1 else np.exp(2.4j * turns))
        values = regressors.values.astype(errors.dtype)
        values.flags.writeable = False
        return cls(Law(f, values, errors), coordinates, regressors, density, levels)

    @property
    def is_modal(self) -> bool:
        """Whether its errors die away as a sum of exponentials, as those of LMS do."""
        return not self.law.filter.leak and self.law.is_linear and self.law.is_proportional

    def modal(self) -> Modal:
        gains = self._gains(self.law.errors[:1]) / self.law.errors[0] / self.law.filter.step
        sample, gains = self.regressors, gains.real
        pull, jitter = sample.mean(gains, sample.pulls), sample.mean(gains**2, sample.pushes)
        if pull.min() <= 0:
            self.law.refuse("its gain is not positive")
        own, overlap = sample.overlaps(gains**2)
        return Modal(replace(self.coordinates, gains=pull), own, jitter / pull**2, overlap)

    def _gains(self, error: Array) -> Array:
        return self.law.corrections(self.law.regressors, error)[:, 0]

    @cached_property
    def _form(self) -> tuple[Array, Grid, Array, Array]:
        """Regressor m's correction is Σ weights[g, m] f_g(e), with each f_g known on a grid.

        This gives the weights, the grid, those values, and their unit at each level.
        """
        law, density, levels = self.law, self.density, self.levels
        groups, size = (_FACTORED if law.pivot else _TANGLED)[density.parts]
        if law.pivot:
            chosen, error = law.pivot
            weights = (self._gains(error) / law.corrections(chosen, error)).real
        else:  # Regressors of like energy are all given the correction of the middle one.
            count = len(law.regressors)
            chosen = law.regressors[(np.arange(1, 2 * groups, 2) * count) // (2 * groups)]
            weights = np.eye(groups)[:, np.arange(count) * groups // count]
        finest = math.sqrt(max(levels[0], density.powers.min() / 16))
        largest, units = 10 * math.sqrt(levels[-1]), np.ones(len(levels))
        if law.follows_spread:
            coarse = Grid.spanning(
                finest, largest, 48**2 if density.parts == 2 else 512, density.parts
            )
            units = density.typical_sizes(coarse, levels)
            finest, largest = 0.25, 10 * np.max(np.sqrt(levels + density.powers.max()) / units)
        grid = Grid.spanning(finest, largest, size, density.parts)
        return weights, grid, law.corrections(chosen, grid.errors), units

    @cached_property
    def lagging_width(self) -> Callable[[float, float], tuple[float, float, float]]:
        """From ξ and `state.spread`: factors on the slope and the power while that
        lags behind the error, and the value towards which it moves.
        """
        weights, grid, values, units = self._form
        levels, units, shares = self.levels[::4], units[::4], abs(weights).sum(axis=1)
        moments = np.array(
            [self.density.moments(grid, values, levels, units * lag) for lag in _LAGS]
        )
        moments = np.maximum(moments @ shares, 1e-200)
        factors = np.log(moments / moments[np.searchsorted(_LAGS, 1)])
        splines = [
            RectBivariateSpline(np.log(_LAGS), np.log(levels), factors[:, k], kx=1, ky=1)
            for k in (0, 1)
        ]
        log_levels, log_units = np.log(levels), np.log(units)

        def lagging(level: float, spread: float) -> tuple[float, float, float]:
            log_level = np.log(max(level, 1e-300))
            inside = np.clip(log_level, log_levels[0], log_levels[-1])
            grows = log_level > inside or not self.floor
            log_unit = np.interp(inside, log_levels, log_units) + grows * (log_level - inside) / 2
            lag = np.log(spread) - log_unit if spread else 0.0
            slope, power = (np.exp(spline([lag], [inside])).item() for spline in splines)
            return slope, power, np.exp(log_unit)

        return lagging

    @cached_property
    def _tables(self) -> tuple[Table, Array]:
        """The table, and each mode's overlap."""
        (weights, grid, values, units), sample, levels = self._form, self.regressors, self.levels
        slopes, powers = self.density.moments(grid, values, levels, units)
        totals = np.maximum(powers.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        own, overlap = sample.overlaps(np.mean(powers / totals, axis=0) @ weights**2)
        pull = slopes @ sample.mean(weights, sample.pulls)
        jitter, logs = (powers @ sample.mean(weights**2, sample.pushes)).T, np.log(levels)
        shifts = np.log(overlap.clip(1e-6))
        jitter = np.array(
            [np.interp(logs + s, logs, j) for s, j in zip(shifts, jitter, strict=True)]
        ).T
        seen = np.outer(levels, overlap.clip(1e-6))
        growth = jitter + (self.floor + seen) * np.gradient(jitter, _SPACING, axis=0) / seen
        return Table(levels[0], np.stack([pull, (own - overlap) * growth, jitter], 1)), overlap

    @cached_property
    def floor(self) -> float:
        return float(self.density.shares @ self.density.powers)

    def at(self, step: float | None) -> "Stepped":
        """A law that is not in proportion to its step must be read again."""
        own, leak = self.law.filter.step, (step or 0.0) * self.law.filter.leak
        if step is None or own is None or step == own:
            return Stepped(self, *self._tables, 1.0, leak)
        if self.law.is_proportional:
            return Stepped(self, *self._tables, step / own, leak)
        return replace(self, law=self.law.at(step)).at(step)


@dataclass(frozen=True, eq=False)
class Stepped:
    """The recursion at one step. A leak ties the weight error to the optimum, so two more
    moments of each mode are needed: the optimum's `power`, and its `tie` with the error.
    """

    theory: AnyLaw
    table: Table
    overlap: Array
    scale: float  # Of the step, over that of the table.
    leak: float  # The share of the weights that each update loses.

    def _terms(self, level: float, seen: float, spread: float = 0.0) -> tuple[Array, Array, Array]:
        """The decay of each mode's mean and of its power, and the gradient noise that it gets."""
        pull, swell, jitter = self.table(max(level, 1e-300))
        slope, power, _ = self.theory.lagging_width(level, spread) if spread else (1, 1, 0)
        pull, leak, power = slope * self.scale * pull, self.leak, power * self.scale**2
        decay = leak * (2 - leak) + 2 * (1 - leak) * pull - power * swell
        return leak + pull, decay, power * jitter * (self.theory.floor + self.overlap * seen)

    def excess(self, optimum: Array, drift: Array, correlation: float, first_order: bool) -> float:
        """The least ξ that the recursion keeps: where a filter that has converged will stay."""
        coordinates, levels = self.theory.coordinates, self.theory.levels
        steps, power = coordinates.powers_of(drift), abs(coordinates.into @ optimum) ** 2
        if correlation < 1:
            power = steps / (1 - correlation**2)
        slip = self.leak - (1 - correlation)

        def kept(level: float) -> float:
            pull, decay, feed = self._terms(level, level)
            if first_order:
                pull, _, feed = self._terms(levels[0], 0.0)
                decay = 2 * pull
            force = feed + steps
            if slip:
                tie = (correlation * slip * power + steps) / (1 - correlation + correlation * pull)
                force = force + slip * (2 * (1 - pull) * tie + slip * power)
            if not force.any():
                return 0.0
            return float(np.sum(force / decay)) if decay.min() > 0 else math.inf

        with np.errstate(over="ignore"):
            low = float(levels[0])
            while kept(low) <= low:
                if (low := low / 16) < levels[0] / _RANGE:
                    return 0.0
            while kept(high := 1.5 * low) > high:
                if (low := high) > 1e6 * levels[-1]:
                    return math.inf
            return root(lambda level: 1 - min(kept(level) / level, 2), low, high, 1e-10)

    def log_curves(self, optimum: Array, start: Array, drift: Array, steps: int) -> Array:
        """Natural logs of ξ and the squared weight error, from an error of `start`.

        The coefficients change slowly, so each stride holds them at their values in its middle.
        """
        coordinates, levels, leak = self.theory.coordinates, self.theory.levels, self.leak
        target, error = coordinates.into @ optimum, coordinates.into @ start
        walk, power = coordinates.powers_of(drift), abs(target) ** 2

        def advanced(state: Array, middle: Array, now: float, stride: int) -> Array:
            pull, decay, feed = self._terms(level := float(middle[0].sum()), level, spread)
            lost = leak * (power + now * walk)
            forces = feed + walk + leak * (2 * (1 - pull) * middle[1] + lost), lost + walk
            moved = _iterated(state, np.array([decay, pull]), np.array(forces), stride)
            moved[0] = moved[0].clip(0)
            return moved

        state = np.array([abs(error) ** 2, (error * target.conj()).real])
        readers = np.array([np.ones(len(power)), coordinates.metric.diagonal().real])
        times, values, stride = [0], [readers @ state[0]], 1
        follows = self.theory.law.follows_spread
        spread = self.theory.lagging_width(values[0][0], 0.0)[2] if follows else 0.0
        with np.errstate(all="ignore"):
            while (now := times[-1]) < steps - 1:
                middle = (
                    (state + advanced(state, state, now, stride - 1)) / 2 if stride > 1 else state
                )
                moved = advanced(state, middle, now + (stride - 1) / 2, stride)
                after = readers @ moved[0]
                change = np.nan_to_num(abs(np.log(after[0] / values[-1][0])), nan=after[0])
                if stride > 1 and not change <= _STRIDE_CHANGE:
                    stride //= 2
                    continue
                if follows:
                    settled = self.theory.lagging_width(middle[0].sum(), 0.0)[2]
                    spread = settled + (spread - settled) * (1 - 1 / _SPREAD_MEMORY) ** stride
                state = moved
                times.append(now + stride)
                values.append(after)
                stride = min(stride * (2 if change < _STRIDE_CHANGE / 2 else 1), 1 + now // 16)
                if not levels[0] / _RANGE < after[0] < levels[-1] * _RANGE:
                    break
            logs = np.array(
                [_extended(times, each, steps) for each in log_power(np.array(values)).T]
            )
        logs[1] = np.logaddexp(logs[1], self._log_unexcited(optimum, start, drift, steps))
        return logs

    def _log_unexcited(self, optimum: Array, start: Array, drift: Array, steps: int) -> Array:
        """Where the input has no power, only the leak moves the weights."""
        rows = self.theory.coordinates.unexcited
        if not len(rows):
            return np.full(steps, -np.inf)
        kept, weights = (1 - self.leak) ** np.arange(steps), rows @ (optimum - start)
        cross, own = np.vdot(rows @ optimum, weights).real, np.vdot(weights, weights).real
        still = np.exp(self.theory.coordinates.log_unexcited_error(optimum, drift, steps))
        return log_power(still + kept * (kept * own - 2 * cross))


def _iterated(state: Array, decay: Array, force: Array, count: int) -> Array:
    """After `count` times state ← (1 − decay) state + force."""
    lost = np.where(decay < 0.5, -np.expm1(count * np.log1p(-decay)), 1 - (1 - decay) ** count)
    return np.asarray((1 - lost) * state + force * np.where(decay, lost / decay, count))


def _extended(times: list[int], logs: Array, steps: int) -> Array:
    """Logs at every step: interpolated, and past the last time at the last rate."""
    logs = np.where(np.isnan(logs), np.inf, logs)
    known, every = np.interp(np.arange(min(steps, times[-1] + 1)), times, logs), np.arange(steps)
    rate = (logs[-1] - logs[-2]) / (times[-1] - times[-2]) if len(times) > 1 else 0.0
    rate = rate if math.isfinite(rate) else 0.0
    return np.concatenate([known, logs[-1] + rate * (every[len(known) :] - times[-1])])
