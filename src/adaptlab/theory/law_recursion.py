"""The recursion of independence theory, for a law whose coefficients depend on the excess MSE ξ.

Each mode's share κ of ξ obeys

    κ ← (1 − 2 mean_gain(ξ) + feedback(ξ)) κ + noise_gain(ξ) (noise + overlap · ξ) + drift

`feedback` and `overlap` allow for the error being larger on the regressors that move the mode most.
A leak draws the error towards the optimal weights, so it needs two more moments of each mode:
the optimum's power, and its cross-correlation with the error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.moments import root
from adaptlab.theory.recursion import log_power
from adaptlab.theory.width import Width

SPACING = 0.125  # Between the logs of the tabulated levels of ξ.
_STRIDE_CHANGE = 0.1  # The most that ln ξ may move while the coefficients are held.
_RANGE = 1e40  # A curve that has moved this far from the tables goes on at its last rate.


@dataclass(frozen=True, eq=False)
class Table:
    """Mean gain, feedback and noise gain at each level of ξ, and beyond the ends as powers of ξ."""

    levels: Array
    rows: Array
    overlap: Array
    noise: float
    persistence: Callable[[float], float]  # A factor on the noise, given the sum of the mean gains.

    def __call__(self, level: float) -> Array:
        place = math.log(level / self.levels[0]) / SPACING
        last = len(self.rows) - 1
        if 0 <= place < last:
            below, above = self.rows[int(place) : int(place) + 2]
            return np.asarray(below + (above - below) * (place % 1))
        end, inner, beyond = (0, 1, -place) if place < 0 else (last, last - 1, place - last)
        # The feedback is a derivative, which may be all rounding, so it follows the noise gain.
        outer, before = self.rows[[end, inner]][:, [0, 2, 2]].sum(axis=-1, keepdims=True)
        with np.errstate(all="ignore"):
            growth = np.where(outer * before > 0, outer / before, 1) ** beyond
        return np.asarray(self.rows[end] * np.minimum(growth, _RANGE**2))


@dataclass(frozen=True, eq=False)
class LawRecursion:
    coordinates: Coordinates
    table: Table
    width: Width | None
    scale: float  # Of the step, over that of the table.
    leak: float  # The share of the weights that each update loses.
    first_order: bool = False  # Whether the steady state ignores the feedback of the excess error.

    def _terms(self, level: float, seen: float, spread: float = 0.0) -> tuple[Array, Array, Array]:
        """The decay of each mode's mean and of its power, and the gradient noise that it gets."""
        mean_gain, feedback, noise_gain = self.table(max(level, 1e-300))
        slope, power = self.width.factors(level, spread) if self.width and spread else (1, 1)
        mean_gain, leak, power = slope * self.scale * mean_gain, self.leak, power * self.scale**2
        decay = leak * (2 - leak) + 2 * (1 - leak) * mean_gain - power * feedback
        noise = self.table.noise * (self.table.persistence(mean_gain.sum()) if seen else 1)
        return leak + mean_gain, decay, power * noise_gain * (noise + self.table.overlap * seen)

    def excess(self, optimum: Array, drift: Array, correlation: float) -> float:
        """The least ξ that the recursion keeps: where a filter that has converged will stay."""
        coordinates, levels = self.coordinates, self.table.levels
        steps, power = coordinates.powers_of(drift), abs(coordinates.into @ optimum) ** 2
        if correlation < 1:
            power = steps / (1 - correlation**2)
        slip = self.leak - (1 - correlation)

        def kept(level: float) -> float:
            mean_gain, decay, feed = self._terms(level, level)
            if self.first_order:
                mean_gain, _, feed = self._terms(levels[0], 0.0)
                decay = 2 * mean_gain
            force = feed + steps
            if slip:
                cross = (correlation * slip * power + steps) / (
                    1 - correlation + correlation * mean_gain
                )
                force = force + slip * (2 * (1 - mean_gain) * cross + slip * power)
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
        coordinates, levels, leak = self.coordinates, self.table.levels, self.leak
        target, error = coordinates.into @ optimum, coordinates.into @ start
        walk, power = coordinates.powers_of(drift), abs(target) ** 2

        def advanced(state: Array, middle: Array, now: float, stride: int) -> Array:
            mean_gain, decay, feed = self._terms(level := float(middle[0].sum()), level, spread)
            lost = leak * (power + now * walk)
            forces = feed + walk + leak * (2 * (1 - mean_gain) * middle[1] + lost), lost + walk
            moved = _iterated(state, np.array([decay, mean_gain]), np.array(forces), stride)
            moved[0] = moved[0].clip(0)
            return moved

        state = np.array([abs(error) ** 2, (error * target.conj()).real])
        readers = np.array([np.ones(len(power)), coordinates.metric.diagonal().real])
        times, values, stride = [0], [readers @ state[0]], 1
        spread = self.width.settled(values[0][0]) if self.width else 0.0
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
                if self.width:
                    spread = self.width.followed(spread, middle[0].sum(), stride)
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
        rows = self.coordinates.unexcited
        if not len(rows):
            return np.full(steps, -np.inf)
        kept, weights = (1 - self.leak) ** np.arange(steps), rows @ (optimum - start)
        cross, own = np.vdot(rows @ optimum, weights).real, np.vdot(weights, weights).real
        still = np.exp(self.coordinates.log_unexcited_error(optimum, drift, steps))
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
