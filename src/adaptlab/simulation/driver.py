"""The compiled loop that advances a population of weighted runs.

Runs go a group of lanes at a time, for a stride of steps, so that a group's state stays in the
fastest cache. Between strides the runs are weighed, and resampled if a few carry the mean.

A run's *size* is minimum MSE + input power · |weight error|². A linear filter's run is held
divided by 2^`exponent`, so that no size overflows or underflows.

For each stride a group goes through a list of *passes*, from `draws.py` and `adapting.py`. They are
called through pointers, so each is compiled once, and only if some `plan` needs it. They get the
`span` of steps, which are negative during the lead-in.

`states` is a pair: the filter's, and the *optimal filter's*, which is the same structure held at
its best weights. The second runs only where the Wiener filter can't stand in for it.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import highest, power_of_two, total
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import LanesKernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, fill, where
from adaptlab.compiled.record_type import call_through
from adaptlab.simulation.resampling import weigh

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


def distance_of(weights: Array, optimum: Array, gain: Value) -> Value:
    distance = 0.0
    if len(optimum) == len(weights):
        for k in range(len(weights)):
            distance += abs2(weights[k] - gain * optimum[k])
    else:  # They are held less the optimum, or it is not yet known.
        for k in range(len(weights)):
            distance += abs2(weights[k])
    return distance


def _size(plan: Any, distance: Value, gain: Value) -> Value:
    return plan.floor * gain * gain + plan.power * distance + TINY


@outlined
def _add_up(plan: Any, run: Any, batch: Any, steps: int, unit: float) -> None:
    """Add what a group did to `batch.sums`, in multiples of e^`unit`. Leave its own errors."""
    gain, log_scale = power_of_two(-run.exponent), LOG_4 * run.exponent - unit
    share = math.exp(run.log_weight + log_scale)
    optimal_errors = batch.optimal_errors if plan.has_optimal else batch.residuals
    noise_gain, peak = gain * plan.white_noise, 0.0
    for t in range(steps):
        k = steps - 1 - t
        if plan.weighted:
            run.log_weight += batch.log_ratios[k]
            share = math.exp(run.log_weight + log_scale)
        error, optimal = batch.errors[k], gain * optimal_errors[k]
        batch.errors[k] = own = error - noise_gain * batch.noise[k]
        peak = max(peak, abs2(error - optimal if plan.heavy_tails else error))

        sums, counted = batch.sums[t], share > 0
        sums[ERROR] += where(counted, share * abs2(error), 0.0)
        sums[OWN_ERROR] += where(counted, share * abs2(own), 0.0)
        sums[EXCESS] += where(counted, share * abs2(error - optimal), 0.0)
        sums[DISTANCE] += where(counted, share * batch.distances[k], 0.0)
        sums[OPTIMAL_ERROR] += share * abs2(optimal)
    run.peak = max(run.peak, peak / gain / gain)


@outlined
def _trace(plan: Any, run: Any, batch: Any, trace: Any, start: int, steps: int) -> None:
    gain = power_of_two(-run.exponent)
    for t in range(steps):
        k = steps - 1 - t
        size = _size(plan, batch.distances[k], gain)
        trace.log_sizes[start + t] = math.log(size) + LOG_4 * run.exponent
        trace.errors_per_size[start + t] = abs2(batch.errors[k]) / size


@outlined
def _measure(plan: Any, states: Any, runs: Any, g: int, status: Any) -> Value:
    """Update a group's sizes, retire its lost runs and rescale. Return the largest change."""
    state, run = states[0][g], runs[g]
    gain = power_of_two(-run.exponent)
    optimum = states[1][g].weights if plan.has_optimal else run.optimum
    size = _size(plan, distance_of(state.weights, optimum, gain), gain)
    log_scaled = math.log(size)
    lost = ~(size < OVERFLOW) | (run.peak > plan.stop_above)
    if anywhere(lost):
        status.lost += total(where(lost, math.exp(run.log_weight), 0.0))
        status.overflowed |= anywhere(~(size < OVERFLOW) & (run.log_weight > -math.inf))
        run.log_weight = where(lost, -math.inf, run.log_weight)
        log_scaled = where(lost, 0.0, log_scaled)
    log_size = log_scaled + LOG_4 * run.exponent
    change = where(run.log_weight > -math.inf, abs(log_size - run.log_size), 0.0)
    run.log_size = log_size
    if len(plan.scaled_cells) and anywhere(abs(log_scaled) > 100):
        halvings = math.floor(log_scaled / LOG_4)
        factor = power_of_two(-halvings)
        for j in range(len(plan.scaled_cells)):
            state.cells[plan.scaled_cells[j]] *= factor
        run.exponent += halvings
    return change


@outlined
def _record(batch: Any, record: Array, start: int, steps: int, unit: float, rarity: float) -> None:
    for t in range(steps):
        sums, row = batch.sums[t], record[start + t]
        for measure in range(MEASURES):
            whole = total(sums[measure])
            row[measure] = math.log(whole) + unit
            row[CONCENTRATION + measure] = total(abs2(sums[measure] / whole) / batch.lane_runs)
        row[RARITY] = rarity
        for j in range(len(sums) - MEASURES):
            row[TRACKED + j] = total(sums[MEASURES + j])


@outlined
def _run(passes: Array, plan: Any, states: Any, runs: Any, batch: Any, g: int, span: range) -> None:
    for k in range(len(span) if plan.weighted else 0):
        batch.log_ratios[k] = 0.0
    for k in range(len(passes)):
        call_through((passes[k],), (plan, (states[0][g], states[1][g]), runs[g], batch, span))
    if plan.weighted and span.start < 0:  # Later, a run pays for each sample as it is counted.
        for k in range(len(span)):
            runs[g].log_weight += batch.log_ratios[k]


@LanesKernel
def advance(
    kernels: tuple[Array, Array, int],
    plan: Any,
    states: Any,
    runs: Any,
    batches: Any,
    status: Any,
    record: Array,
    traces: Any,
) -> None:
    """Fill `record`, which has a row for each step, and `traces` for the first groups.

    `kernels` holds the addresses of the passes for the lead-in, of those after it, and of
    `resampling.steer` if runs are cloned. Plain runs always take the longest stride, so that any
    filter meets the same random numbers.
    """
    (lead_in, passes, steer), batch = kernels, batches[0]
    groups, longest = len(batch.chances), len(batch.sums)
    if status.step == 0:
        for g in range(groups):
            for start in range(-plan.lead_in, 0, longest):
                _run(lead_in, plan, states, runs, batch, g, range(start, min(start + longest, 0)))
            _measure(plan, states, runs, g, status)
        weigh(plan, runs, batch, status)

    done = 0
    while done < len(record):
        steps = min(status.stride if steer else longest, len(record) - done)
        unit, change = status.unit, 0.0
        status.finite_steps += 0 if status.overflowed else steps
        for t in range(steps):
            fill(batch.sums[t], 0.0)
        for g in range(groups):
            _run(passes, plan, states, runs, batch, g, range(status.step, status.step + steps))
            _add_up(plan, runs[g], batch, steps, unit)
            if g < status.traced_groups:
                _trace(plan, runs[g], batch, traces[g], done, steps)
            change = max(change, _measure(plan, states, runs, g, status))

        status.last_effective_share, status.change = status.effective_share, highest(change)
        weigh(plan, runs, batch, status)
        _record(batch, record, done, steps, unit, status.rarity)
        done += steps
        status.step += steps
        if steer:
            call_through((steer,), (plan, states, runs, batch, status))
