"""The driver's passes that draw a scenario's signals into `batch`.

They leave the regressors in `inputs`, or in `sensed` if the filter does not see the input itself,
and the errors that the Wiener filter would make in `residuals`. Every array of samples runs
backwards in time, so that a regressor is a slice of it.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel, LanesKernel
from adaptlab.compiled.primitives import abs2, copy, from_parts
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.views import window
from adaptlab.simulation.look_ahead import add_response
from adaptlab.simulation.signals import draw, log_ratio


def exchange(line: Array, samples: Array, steps: int) -> None:
    """Put a run's delay line behind `steps` new samples, and keep the newest for next time."""
    copy(window(samples, steps, len(line)), line)
    copy(line, samples)


@LanesKernel
def independent(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    vectors = window(batch.inputs, 0, len(span) * plan.hop)
    draw(plan.input, window(batch.spare, 0, plan.hop), batch.words, vectors, batch.log_ratios)


@LanesKernel
def one_channel(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    samples = window(batch.inputs, 0, len(span))
    draw(plan.input, run.input_memory, batch.words, samples, batch.log_ratios)
    exchange(run.inputs, batch.inputs, len(span))


@LanesKernel
def channels(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """Interleave independent copies of a signal."""
    order, samples = len(run.input_memory) // plan.hop, window(batch.noise, 0, len(span))
    for c in range(plan.hop):
        memory = window(run.input_memory, c * order, order)
        draw(plan.input, memory, batch.words, samples, batch.log_ratios)
        for k in range(len(span)):
            batch.inputs[k * plan.hop + c] = samples[k]
    exchange(run.inputs, batch.inputs, len(span) * plan.hop)


@LanesKernel
def shifted(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """One channel, with a tone added to its innovations in the phase that each run already has.

    Following the run's own phase lets one proposal cover every phase, and both signs.
    """
    source, tone, samples = plan.input, plan.tone, window(batch.inputs, 0, len(span))
    arguments = source, run.input_memory, batch.words, samples, batch.log_ratios
    for k in range(source.white_kernels):
        call_through((source.kernels[k],), arguments)
    for k in range(len(span) - 1, -1, -1):
        lag = k - span.stop  # Steps of the lead-in that are left after this one.
        ramp = 1.0 if span.start >= 0 else tone.ramp[lag] if lag < len(tone.ramp) else 0.0
        run.phasor *= tone.pole
        pull = run.phasor * (ramp * tone.coupling)
        shift = pull * (ramp * tone.amplitude / math.sqrt(1 + abs2(pull)))
        drawn = samples[k]
        innovation = drawn + from_parts(drawn, shift.real, shift.imag * source.circular)
        batch.log_ratios[k] = log_ratio(source, drawn, innovation)
        samples[k] = batch.innovations[k] = innovation
        run.phasor += innovation
    for k in range(source.white_kernels, len(source.kernels)):
        call_through((source.kernels[k],), arguments)
    exchange(run.innovations, batch.innovations, len(span))
    exchange(run.inputs, batch.inputs, len(span))


@LanesKernel
def sense(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """The reference, where it is the input through a channel and with noise of its own."""
    sensed = window(batch.sensed, 0, len(span))
    draw(plan.sensor, run.sensor_memory, batch.words, sensed, batch.log_ratios)
    add_response(sensed, plan.channel, batch.inputs, 1)
    exchange(run.sensed, batch.sensed, len(span))


@LanesKernel
def noise(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    samples = window(batch.noise, 0, len(span))
    draw(plan.noise, run.noise_memory, batch.words, samples, batch.log_ratios)
    copy(window(batch.residuals, 0, len(span)), samples)


@Kernel  # As for `adapting.look_ahead`.
def misfit(plan: Any, states: Any, run: Any, batch: Any, span: range) -> None:
    """Add what the Wiener filter can't explain of the plant's output."""
    residuals = window(batch.residuals, 0, len(span))
    add_response(residuals, plan.misfit_of_input, batch.inputs, plan.hop)
    add_response(residuals, plan.misfit_of_sensed, batch.sensed, 1)
