"""Least squares at the cost of a few LMS filters, and what keeps that running for ever.

Each regressor is the last one shifted along, so the gain vector of RLS follows from the last one:
a forward predictor takes in the newest sample, and a backward predictor lets go of the oldest.
Several channels are one interleaved signal, with a pair of predictors for each channel in turn.

Rounding errors in the predictors grow. Feeding them back cures that on steady, rich input, but not
on speech or tones. The predictors depend on the reference alone, though. So at the first sign of
trouble a *reserve* set starts from nothing, and it takes over once it has heard nearly all that the
*active* set remembers. The weights stay as they are.

A set keeps a delay line of its own, since its recursions hold only for the samples that it has
seen. Its vectors are the conjugates of those that would multiply x, as the gain of `RLS` is.
"""

import math
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import (
    abs2,
    add_conjugate,
    add_scaled,
    anywhere,
    dot,
    energy,
    inner,
    push,
    where,
)
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import State
from adaptlab.filters.least_squares import LeastSquares

# Bounds on the squared rounding error of a backward prediction, over the energy of all of them.
DEGRADED = 1e-16  # Half of the digits are gone, and the reserve starts.
BROKEN = 1e-6  # The reserve takes over, however little it has heard.
WARM_UP = 4.0  # Memories. The reserve has then heard 98% of what the active set remembers.
FADED = 1e-30  # The weight at which samples from before the start no longer count.


class FastRLS(LeastSquares):
    """Least squares at a cost linear in taps: the stabilised fast transversal filter.

    k ← [0, k] + a aᴴx / (λ α),   k ← k − b k[taps],   w ← w + e · conj(k) / (1 + xᴴk)

    a and b predict the newest sample and the oldest, and α is the energy of a's errors. It equals
    `LatticeRLS`, and so `RLS` once the start has faded. When rounding errors grow, or the input
    leaves a direction unexcited, fresh predictors take over, with no change to the weights.

    Parameters
    ----------
    taps, forgetting, regularization
        As in `RLS`. The cost grows with the square of the number of channels.

    References
    ----------
    D. T. M. Slock and T. Kailath, "Numerically stable fast transversal filters for recursive least
    squares adaptive filtering", IEEE Transactions on Signal Processing 39(1), 1991.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> al.FastRLS(2).run(x, np.convolve(x, [1, 2])[:2000]).weights.round(1)
    array([1., 2.])
    """

    name = "fast-rls"
    linear = True
    needs_delay_line = True
    max_size = 2**16

    def start(self) -> dict[str, Any]:
        rows = self.signal.channels
        checks.count("taps × channels²", rows * self.size, most=2**24)
        forward, backward = self.zeros(2, rows, self.size + 1)
        forward[:, 0] = backward[:, -1] = 1
        predictors = {
            "line": self.zeros(self.size + 1),
            "gain": self.zeros(self.size + 1),
            "forward": forward,
            "backward": backward,
            "forward_energy": np.full(rows, self.delta),
            "backward_energy": np.full(rows, self.delta * self.tilt),
            "leverage": 0.0,  # xᴴk
            "rounding": 0.0,
            "age": 0.0,  # Samples heard. Zero in a reserve that is not running.
        }
        return {
            "active": predictors,
            "reserve": predictors,
            "past": self.zeros(self.size),
            "past_energy": -FADED,
            "quiet": 0.0,  # Samples of silence in a row.
            "rescues": 0.0,
            "started": 0,
            "in_step": 0,  # Whether the predictors have seen all that is in the delay line.
        }

    @property
    def tilt(self) -> float:
        """The first correlation matrix is this much larger after the last tap than at the first."""
        return 1 / max(self.retention**self.taps, 1e-100)

    @property
    def warm_up(self) -> float:
        return max(WARM_UP / max(1 - self.retention, 1e-18), self.taps + 1)

    def resume(self, state: Record) -> None:
        state["in_step"] = 0

    def update(self, state: State, x: Array, desired: Value) -> Value:
        error = desired - dot(state.weights, x)
        active, reserve = state.active, state.reserve
        if not state.started:
            self.take_in_past(state, x)

        # Forgetting can stop without upsetting the recursions only while their line is empty.
        heard = self.retained(state, x) == self.retention
        state.quiet = where(heard, 0.0, state.quiet + 1)
        keep = where(state.quiet > self.taps, 1.0, self.retention)
        unseen = window(x, 0, len(active.forward) if state.in_step else len(x))
        state.in_step = 1
        if not anywhere(state.quiet <= self.taps):
            return error
        predict(active, unseen, heard, keep)
        if anywhere(reserve.age > 0):
            predict(reserve, unseen, heard & (reserve.age > 0), keep)
        self.watch(state)

        add_conjugate(state.weights, error / (1 + active.leverage), window(active.gain, 0, len(x)))
        if anywhere(state.past_energy < -FADED):
            self.allow_for_past(state, keep)
        return error

    def watch(self, state: State) -> None:
        """Start the reserve in time for it to take over before the energy falls to the floor."""
        active, reserve = state.active, state.reserve
        least = active.forward_energy[0]  # A predictor points along the weakest directions.
        for row in range(len(active.forward)):
            least = min(least, active.forward_energy[row] / energy(active.forward[row]))
        starved = (least < math.exp(WARM_UP) * self.floor(state)) & (active.age > self.warm_up)
        intact = active.rounding < BROKEN
        running = (reserve.age > 0) & (reserve.rounding < BROKEN)
        needed = ~running & (starved | (active.rounding > DEGRADED) | ~intact)
        if anywhere(needed):
            # With a whole regressor's energy, it is as gentle as NLMS if it must take over early.
            clear(reserve, needed, len(state.past) * state.reference_power, self.tilt)
        ready = (running & (reserve.age > self.warm_up)) | ~intact
        if anywhere(ready):
            take_over(state, ready)

    @outlined
    def take_in_past(self, state: State, x: Array) -> None:
        """Start on a delay line that need not be empty.

        The shifted correlation matrix then holds one regressor more than the true one: that from
        before the start. It acts as a further predictor, of negative energy, until it has faded.
        """
        active, rows = state.active, len(state.active.forward)
        for k in range(len(x) - rows):
            inverse = self.retention ** (k // rows) / active.forward_energy[0]
            active.line[k] = x[k + rows]
            state.past[k] = active.gain[k] = inverse * x[k + rows]
        active.leverage = inner(active.gain, active.line).real
        state.past_energy = where(active.leverage > 0, -1 - active.leverage, -FADED)
        state.started = state.in_step = 1

    @outlined
    def allow_for_past(self, state: State, keep: Value) -> None:
        state.past_energy = min(extend(state.active, state.past, keep * state.past_energy), -FADED)


@outlined
def predict(predictors: State, samples: Array, heard: Value, keep: Value) -> None:
    """Take in samples, which come newest first. Silence is taken in as zeros."""
    line, gain = predictors.line, predictors.gain
    predictors.age += where(heard, 1.0, 0.0)
    for k in range(len(samples) - 1, -1, -1):
        row = k % len(predictors.forward)
        push(line, where(heard, samples[k], 0.0))
        push(gain, 0.0)
        kept = keep * predictors.forward_energy[row]
        predictors.forward_energy[row] = extend(predictors, predictors.forward[row], kept)
        kept = keep * predictors.backward_energy[row]
        predictors.backward_energy[row] = shorten(predictors, predictors.backward[row], kept)


def extend(predictors: State, forward: Array, kept: Value) -> Value:
    """Bring a forward prediction into the gain. Update its predictor, and return the new energy."""
    gain, error = predictors.gain, inner(forward, window(predictors.line, 0, len(forward)))
    to_gain, to_forward = error / kept, error.conjugate() / (1 + predictors.leverage)
    for k in range(len(forward)):
        gain[k], forward[k] = gain[k] + to_gain * forward[k], forward[k] - to_forward * gain[k]
    predictors.leverage += abs2(error) / kept
    return kept + (to_forward * error).real


def shorten(predictors: State, backward: Array, kept: Value) -> Value:
    """Take the oldest sample out of the gain. Update its predictor, and return the new energy.

    The prediction error is known in two ways, which differ by rounding alone. Slock and Kailath
    feed back that difference with fixed gains. Those overshoot where the leverage is large, as at
    an onset, so here the gain falls with it.
    """
    gain, line = predictors.gain, predictors.line
    error, last = inner(backward, line), gain[len(gain) - 1]
    rounding = error - kept * last
    share = 1 / (1 + predictors.leverage - (last.conjugate() * error).real)
    error += share * rounding
    add_scaled(gain, -last, backward)
    add_scaled(backward, -share * error.conjugate(), gain)
    predictors.leverage = inner(gain, line).real
    predictors.rounding = abs2(rounding) * abs(share / kept)
    return kept + share * abs2(error)


@outlined
def clear(predictors: State, chosen: Value, delta: Value, tilt: float) -> None:
    """Start afresh in the chosen runs, from a correlation matrix of `delta` at the first tap."""
    forward, backward, last = predictors.forward, predictors.backward, len(predictors.line) - 1
    for k in range(last + 1):
        predictors.line[k] = where(chosen, 0.0, predictors.line[k])
        predictors.gain[k] = where(chosen, 0.0, predictors.gain[k])
        for row in range(len(forward)):
            forward[row, k] = where(chosen, 1.0 if k == 0 else 0.0, forward[row, k])
            backward[row, k] = where(chosen, 1.0 if k == last else 0.0, backward[row, k])
    for row in range(len(forward)):
        predictors.forward_energy[row] = where(chosen, delta, predictors.forward_energy[row])
        kept = predictors.backward_energy[row]
        predictors.backward_energy[row] = where(chosen, delta * tilt, kept)
    predictors.leverage = where(chosen, 0.0, predictors.leverage)
    predictors.rounding = where(chosen, 0.0, predictors.rounding)
    predictors.age = where(chosen, 1.0, predictors.age)


@outlined
def take_over(state: State, chosen: Value) -> None:
    """Make the reserve the active set, in the chosen runs."""
    old, new = state.active, state.reserve
    _copy_where(chosen, old.line, new.line)
    _copy_where(chosen, old.gain, new.gain)
    _copy_where(chosen, old.forward_energy, new.forward_energy)
    _copy_where(chosen, old.backward_energy, new.backward_energy)
    for row in range(len(old.forward)):
        _copy_where(chosen, old.forward[row], new.forward[row])
        _copy_where(chosen, old.backward[row], new.backward[row])
    old.leverage = where(chosen, new.leverage, old.leverage)
    old.age, new.age = where(chosen, new.age, old.age), where(chosen, 0.0, new.age)
    for k in range(len(state.past)):
        state.past[k] = where(chosen, 0.0, state.past[k])
    state.past_energy = where(chosen, -FADED, state.past_energy)
    state.rescues += where(chosen, 1.0, 0.0)


def _copy_where(chosen: Value, old: Array, new: Array) -> None:
    for k in range(len(old)):
        old[k] = where(chosen, new[k], old[k])
