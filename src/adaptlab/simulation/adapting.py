"""The driver's passes that run a filter over `batch`, and leave its errors and distances there."""

from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import power_of_two
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.kernels import Kernel, LanesKernel
from adaptlab.compiled.primitives import abs2, add_scaled, dot, energy, where
from adaptlab.compiled.views import window
from adaptlab.filters.rule.lanes import call_correction, call_rule
from adaptlab.simulation.driver import MEASURES, distance_of
from adaptlab.simulation.look_ahead import run_ahead
from adaptlab.simulation.signals import draw


def _rule(addresses: Array) -> tuple[int, int]:
    return addresses[0], addresses[1]


@LanesKernel
def optimal_filter(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    reference = batch.sensed if len(plan.channel) else batch.inputs
    for k in range(len(span) - 1, -1, -1):
        x = window(reference, k * plan.hop, len(plan.wiener))
        desired = batch.residuals[k] + dot(plan.wiener, x)
        batch.optimal_errors[k] = call_rule(_rule(plan.optimal_rule), states[1], x, desired, False)


@LanesKernel
def any_rule(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    state, gain, taps = states[0], power_of_two(-run.exponent), len(plan.wiener)
    optimum = states[1].weights if plan.has_optimal else run.optimum
    reference = batch.sensed if len(plan.channel) else batch.inputs
    for step in span:
        k = span.stop - 1 - step
        x, desired = window(reference, k * plan.hop, taps), batch.residuals[k]
        if len(run.optimum):
            desired += dot(run.optimum, x)
        if step == span.start or step % plan.exposure_interval == 0:
            distance = distance_of(state.weights, optimum, gain)
        batch.distances[k] = distance
        for j in range(len(plan.tracked)):
            value = state.cells[plan.tracked[j]]
            value = value / gain if plan.tracked_scales[j] else value
            batch.sums[step - span.start, MEASURES + j] += where(run.present > 0, value, 0.0)
        expose = plan.exposure_interval == 1 or (step + 1) % plan.exposure_interval == 0
        batch.errors[k] = call_rule(_rule(plan.rule), state, x, gain * desired, expose)
        if len(batch.drift):
            spare = window(batch.spare, 0, len(batch.drift))
            draw(plan.drift, spare, batch.words, batch.drift, batch.log_ratios)
            if len(run.optimum):
                add_scaled(run.optimum, 1.0, batch.drift)
            else:
                add_scaled(state.weights, -gain, batch.drift)


@LanesKernel
def rank_one(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """In one sweep a step over the weights, which are held less the optimum.

    After `look_ahead`, it runs only the steps that were left over.
    """
    steps = len(span) % BLOCK if len(batch.overlaps) else len(span)
    if not steps:
        return
    rule, weights, gain = _rule(plan.correction), states[0].weights, power_of_two(-run.exponent)
    reference, hop = batch.sensed if len(plan.channel) else batch.inputs, plan.hop
    x = window(reference, (steps - 1) * hop, len(weights))
    output, distance = dot(weights, x), energy(weights)
    for k in range(steps - 1, -1, -1):
        desired = gain * batch.residuals[k]
        batch.errors[k], batch.distances[k] = desired - output, distance
        correction = call_correction(rule, states[0], x, desired, desired - output)
        following = window(reference, max(k - 1, 0) * hop, len(weights))
        output, distance = 0.0, 0.0
        for i in range(len(weights)):
            weights[i] = moved = weights[i] + correction * x[i].conjugate()
            output, distance = output + moved * following[i], distance + abs2(moved)
        x = following


@Kernel  # Its sums stay in registers only if it is optimised again.
def look_ahead(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    reference = batch.sensed if len(plan.channel) else batch.inputs
    left_over, most = len(span) % BLOCK, len(batch.overlaps) // BLOCK
    for stop in range(len(span), left_over, -most):
        places = range(max(stop - most, left_over), stop)
        run_ahead(_rule(plan.measured_correction), states[0], run, batch, reference, places)
