"""The compiled loop that advances a population of weighted runs.

Runs go a group of lanes at a time, for a stride of steps, so that a group's state stays in the
fastest cache. Between strides comes a census, and resampling if the runs have come to disagree.

A run's *size* is minimum MSE + input power · |weight error|². A linear filter's run is held
divided by 2^`exponent`, so that no size overflows or underflows.

`rules` and `states` are pairs: the filter, and the *optimal filter*, which is the same structure
held at its best weights. The second runs only where the Wiener filter can't stand in for it.
A third rule is the `correction` of a rank-one law.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import highest, power_of_two, total
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, add_scaled, anywhere, dot, energy, fill, where
from adaptlab.compiled.views import window
from adaptlab.filters.lanes import call_correction, call_rule
from adaptlab.simulation.draws import draw_batch, draw_vectors
from adaptlab.simulation.resampling import RESAMPLE_BELOW, resample, weigh

# What is squared and summed over runs at each step.
ERROR = 0
OWN_ERROR = 1  # The error less the white noise in the desired signal, which no filter can remove.
EXCESS = 2  # The error less the optimal filter's.
DISTANCE = 3  # The weights less the optimal filter's.
OPTIMAL_ERROR = 4
MEASURES = 5

# The columns of the driver's record: each measure's log sum, and how unevenly the lanes share it.
CONCENTRATION = MEASURES
RARITY = 2 * MEASURES  # The log weight of the runs that carry the mean.
TRACKED = RARITY + 1  # From here on, the sums of the tracked cells of the state.

LOG_4 = math.log(4)
TINY, OVERFLOW = 1e-300, 1e200


def _distance(weights: Array, optimum: Array, gain: Value) -> Value:
    if len(optimum) != len(weights):  # They are held less the optimum, or it is not yet known.
        return energy(weights)
    distance = abs2(weights[0] - gain * optimum[0])
    for k in range(1, len(weights)):
        distance += abs2(weights[k] - gain * optimum[k])
    return distance


def _size(constants: Any, distance: Value, gain: Value) -> Value:
    return constants.floor * gain * gain + constants.power * distance + TINY


def _drift(source: Any, state: Any, run: Any, batch: Any, gain: Value) -> None:
    draw_vectors(source, batch, batch.drift, 1, len(batch.drift))
    if len(run.optimum):
        add_scaled(run.optimum, 1.0, batch.drift)
    else:
        add_scaled(state.weights, -gain, batch.drift)


@outlined
def _run_optimal(rule: Any, constants: Any, state: Any, batch: Any, steps: int) -> None:
    reference = batch.sensed if len(constants.channel) else batch.inputs
    for k in range(steps - 1, -1, -1):
        x = window(reference, k * constants.hop, len(constants.wiener))
        desired = batch.residuals[k] + dot(constants.wiener, x)
        batch.optimal_errors[k] = call_rule(rule, state, x, desired, False)


@outlined
def _run_filter(
    rule: Any, constants: Any, drift: Any, states: Any, runs: Any, batch: Any, g: int, span: range
) -> None:
    """Run one group through the batch, and note its errors and distances there."""
    state, run = states[0][g], runs[g]
    gain, taps = power_of_two(-run.exponent), len(constants.wiener)
    optimum = states[1][g].weights if constants.has_optimal else run.optimum
    reference = batch.sensed if len(constants.channel) else batch.inputs
    for t, step in enumerate(span):
        k = span.stop - 1 - step
        x, desired = window(reference, k * constants.hop, taps), batch.residuals[k]
        if len(run.optimum):
            desired += dot(run.optimum, x)
        batch.distances[k] = _distance(state.weights, optimum, gain)
        for j in range(len(constants.tracked)):
            value = state.cells[constants.tracked[j]]
            value = value / gain if constants.tracked_scales[j] else value
            batch.sums[t, MEASURES + j] += where(run.present > 0, value, 0.0)
        expose = constants.exposure_interval == 1 or (step + 1) % constants.exposure_interval == 0
        batch.errors[k] = call_rule(rule, state, x, gain * desired, expose)
        if len(batch.drift):
            _drift(drift, state, run, batch, gain)


@outlined
def _run_rank_one(rule: Any, constants: Any, state: Any, run: Any, batch: Any, steps: int) -> None:
    """The same in one pass over the weights a step, which are held less the optimum."""
    weights, gain, hop = state.weights, power_of_two(-run.exponent), constants.hop
    reference = batch.sensed if len(constants.channel) else batch.inputs
    x = window(reference, (steps - 1) * hop, len(weights))
    output, distance = dot(weights, x), energy(weights)
    for k in range(steps - 1, -1, -1):
        desired = gain * batch.residuals[k]
        batch.errors[k], batch.distances[k] = desired - output, distance
        correction = call_correction(rule, state, x, desired, desired - output)
        following = window(reference, max(k - 1, 0) * hop, len(weights))
        output, distance = 0.0, 0.0
        for i in range(len(weights)):
            weights[i] = moved = weights[i] + correction * x[i].conjugate()
            output, distance = output + moved * following[i], distance + abs2(moved)
        x = following


@outlined
def _add_up(constants: Any, run: Any, batch: Any, steps: int, unit: float) -> None:
    """Add what a group did to `batch.sums`, in multiples of e^`unit`. Leave its own errors."""
    gain, log_scale = power_of_two(-run.exponent), LOG_4 * run.exponent - unit
    share = math.exp(run.log_weight + log_scale)
    optimal_errors = batch.optimal_errors if constants.has_optimal else batch.residuals
    noise_gain, peak = gain * constants.white_noise, 0.0
    for t in range(steps):
        k = steps - 1 - t
        if constants.weighted:
            run.log_weight += batch.log_ratios[k]
            share = math.exp(run.log_weight + log_scale)
        error, optimal = batch.errors[k], gain * optimal_errors[k]
        batch.errors[k] = own = error - noise_gain * batch.noise[k]
        peak = max(peak, abs2(error - optimal if constants.heavy_tails else error))

        sums, counted = batch.sums[t], share > 0
        sums[ERROR] += where(counted, share * abs2(error), 0.0)
        sums[OWN_ERROR] += where(counted, share * abs2(own), 0.0)
        sums[EXCESS] += where(counted, share * abs2(error - optimal), 0.0)
        sums[DISTANCE] += where(counted, share * batch.distances[k], 0.0)
        sums[OPTIMAL_ERROR] += share * abs2(optimal)
    run.peak = max(run.peak, peak / gain / gain)


@outlined
def _trace(constants: Any, run: Any, batch: Any, trace: Any, start: int, steps: int) -> None:
    gain = power_of_two(-run.exponent)
    for t in range(steps):
        k = steps - 1 - t
        size = _size(constants, batch.distances[k], gain)
        trace.log_sizes[start + t] = math.log(size) + LOG_4 * run.exponent
        trace.errors_per_size[start + t] = abs2(batch.errors[k]) / size


@outlined
def _measure(constants: Any, states: Any, runs: Any, g: int, status: Any) -> Value:
    """Update a group's sizes, retire its lost runs and rescale. Return the largest change."""
    state, run = states[0][g], runs[g]
    gain = power_of_two(-run.exponent)
    optimum = states[1][g].weights if constants.has_optimal else run.optimum
    size = _size(constants, _distance(state.weights, optimum, gain), gain)
    held = math.log(size)
    lost = ~(size < OVERFLOW) | (run.peak > constants.stop_above)
    if anywhere(lost):
        status.lost += total(where(lost, math.exp(run.log_weight), 0.0))
        status.overflowed |= anywhere(~(size < OVERFLOW) & (run.log_weight > -math.inf))
        run.log_weight = where(lost, -math.inf, run.log_weight)
        held = where(lost, 0.0, held)
    log_size = held + LOG_4 * run.exponent
    change = where(run.log_weight > -math.inf, abs(log_size - run.log_size), 0.0)
    run.log_size = log_size
    if len(constants.scaled_cells) and anywhere(abs(held) > 100):
        halvings = math.floor(held / LOG_4)
        factor = power_of_two(-halvings)
        for j in range(len(constants.scaled_cells)):
            state.cells[constants.scaled_cells[j]] *= factor
        run.exponent += halvings
    return highest(change)


def _next_stride(stride: int, longest: int, before: float, after: float, change: float) -> int:
    """Take a census often enough to resample in time, and to rescale before anything overflows."""
    if change > 100 or after < 0.6 * before:
        return max(stride // 2, 1)
    if change < 30 and after > 0.85 * before:
        return min(2 * stride, longest)
    return stride


@outlined
def _lead_in(rule: Any, constants: Any, sources: Any, state: Any, run: Any, batch: Any) -> None:
    """Fill one group's delay lines, and whatever memory the optimal filter has."""
    for left in range(constants.lead_in, 0, -len(batch.sums)):
        steps = min(len(batch.sums), left)
        draw_batch(constants, sources, run, batch, steps, left - steps)
        for k in range(steps if constants.weighted else 0):
            run.log_weight += batch.log_ratios[k]
        if constants.has_optimal:
            _run_optimal(rule, constants, state, batch, steps)


@outlined
def _record(batch: Any, record: Array, steps: int, unit: float, rarity: float) -> None:
    for t in range(steps):
        sums, row = batch.sums[t], record[t]
        for measure in range(MEASURES):
            whole = total(sums[measure])
            row[measure] = math.log(whole) + unit
            row[CONCENTRATION + measure] = total(abs2(sums[measure] / whole) / batch.lane_runs)
        row[RARITY] = rarity
        for j in range(len(sums) - MEASURES):
            row[TRACKED + j] = total(sums[MEASURES + j])


@Kernel
def advance(
    rules: Any,
    constants: Any,
    sources: Any,
    states: Any,
    runs: Any,
    batches: Any,
    status: Any,
    record: Array,
    traces: Any,
) -> None:
    """Fill `record`, which has a row for each step, and `traces` for the first groups.

    Plain runs always take the longest stride, so that any filter meets the same random numbers.
    """
    batch, groups, tone = batches[0], len(batches[0].chances), sources[4]
    if status.step == 0:
        for g in range(groups):
            _lead_in(rules[1], constants, sources, states[1][g], runs[g], batch)
            _measure(constants, states, runs, g, status)
        weigh(constants, tone, runs, batch, status)

    done, longest = 0, len(batch.sums)
    while done < len(record):
        steps = min(status.stride if constants.resamples else longest, len(record) - done)
        unit, change = status.unit, 0.0
        status.finite_steps += 0 if status.overflowed else steps
        for t in range(steps):
            fill(batch.sums[t], 0.0)
        for g in range(groups):
            draw_batch(constants, sources, runs[g], batch, steps, -1)
            if constants.has_optimal:
                _run_optimal(rules[1], constants, states[1][g], batch, steps)
            if constants.fused:
                _run_rank_one(rules[2], constants, states[0][g], runs[g], batch, steps)
            else:
                span = range(status.step, status.step + steps)
                _run_filter(rules[0], constants, sources[3], states, runs, batch, g, span)
            _add_up(constants, runs[g], batch, steps, unit)
            if g < status.traced_groups:
                _trace(constants, runs[g], batch, traces[g], done, steps)
            change = max(change, _measure(constants, states, runs, g, status))

        before = status.agreement
        weigh(constants, tone, runs, batch, status)
        _record(batch, record[done:], steps, unit, status.rarity)
        done += steps
        status.step += steps
        status.stride = _next_stride(status.stride, longest, before, status.agreement, change)
        if constants.resamples and 0 < status.agreement < RESAMPLE_BELOW:
            resample(constants, states, runs, batch, status)
