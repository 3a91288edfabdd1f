"""Compiled code that draws a scenario's signals for one group of runs.

Every array of samples here runs backwards in time, so that a regressor is a slice of it.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import look_up, parts
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, dot, fill, from_parts, push, scale, where
from adaptlab.compiled.random import fill_normal, uniform
from adaptlab.compiled.views import window
from adaptlab.scenarios.distributions import Law


@outlined
def _draw_gaussian(circular: bool, deviation: float, words: Array, out: Array) -> None:
    fill_normal(words, parts(out))
    if deviation != 1 or circular:
        scale(parts(out), deviation * math.sqrt(0.5) if circular else deviation)
    if len(parts(out)) > len(out) and not circular:
        for k in range(len(out)):
            out[k] = out[k].real


def _stable(alpha: float, words: Array) -> Value:
    """Symmetric α-stable at unit scale, by Chambers, Mallows and Stuck."""
    angle, exponential = math.pi * (uniform(words) - 0.5), -math.log(uniform(words))
    tail = (1 - alpha) * math.log(math.cos((1 - alpha) * angle) / exponential)
    return math.sin(alpha * angle) * math.exp((tail - math.log(math.cos(angle))) / alpha)


@outlined
def draw_white(source: Any, words: Array, out: Array) -> None:
    """Fill `out` with independent samples."""
    deviation = source.deviation
    if source.stability < 2:
        for k in range(len(out)):
            out[k] = _stable(source.stability, words) * (deviation * math.sqrt(0.5))
    elif deviation == 0:
        fill(out, 0.0)
    elif source.law == Law.GAUSSIAN:
        _draw_gaussian(source.circular, deviation, words, out)
    elif source.law == Law.UNIFORM:
        for k in range(len(out)):
            out[k] = (uniform(words) - 0.5) * (deviation * math.sqrt(12))
    elif source.law == Law.LAPLACE:
        for k in range(len(out)):
            out[k] = math.log(uniform(words) / uniform(words)) * (deviation * math.sqrt(0.5))
    else:
        for k in range(len(out)):
            out[k] = look_up(source.table, uniform(words) * len(source.table)) * deviation


@outlined
def _draw_impulses(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """Each sample is of the background or an impulse. `memory` holds which the last one was."""
    _draw_gaussian(source.circular, 1.0, words, out)
    shape, last = 1.0 if source.circular else 0.5, memory[0].real > 0
    for k in range(len(out) - 1, -1, -1):
        loud = uniform(words) < _of(source.chances, last)
        odds = where(loud, _of(source.log_odds_loud, last), _of(source.log_odds_quiet, last))
        excess = (_of(source.widening, loud) - 1) * abs2(out[k])
        log_ratios[k] += odds + shape * (_of(source.log_widening, loud) - excess)
        out[k] *= _of(source.deviations, loud)
        last = loud
    memory[0] = where(last, 1.0, 0.0)


def _of(pair: Array, loud: Value) -> Value:
    return where(loud, pair[1], pair[0])


@outlined
def draw_vectors(source: Any, batch: Any, out: Array, count: int, size: int) -> None:
    """Fill `out` with independent vectors, end to end."""
    draw_white(source, batch.words, window(out, 0, count * size))
    for k in range(count if source.tilted else 0):
        batch.log_ratios[k] = 0.0
        for i in range(k * size, (k + 1) * size):
            drawn, out[i] = out[i], _louder(source, out[i])
            batch.log_ratios[k] += _log_ratio(source, drawn, out[i])
    for k in range(count if len(source.mixing) else 0):
        copy(window(batch.spare, 0, size), window(out, k * size, size))
        for i in range(size):
            out[k * size + i] = dot(source.mixing[i], batch.spare)


def _louder(source: Any, drawn: Value) -> Value:
    """A sample of the tilted law: stretched, or if it is bounded, pushed towards its bounds."""
    if source.law != Law.UNIFORM:
        return source.spread * drawn
    bound = source.deviation * math.sqrt(3)
    quantile = abs(drawn) * (math.expm1(source.spread) / bound)
    return math.copysign(math.log(1 + quantile), drawn.real) * (bound / source.spread)


def _log_ratio(source: Any, drawn: Value, innovation: Value) -> Value:
    """ln(true density / proposed density) of a sample made from `drawn`, with this innovation."""
    if source.law == Law.UNIFORM:
        exponent = abs(innovation) * (-source.spread / (source.deviation * math.sqrt(3)))
    elif source.law == Law.LAPLACE:
        exponent = (abs(drawn) - abs(innovation)) * (math.sqrt(2) / source.deviation)
    else:
        precision = (1.0 if source.circular else 0.5) / source.deviation**2
        exponent = (abs2(drawn) - abs2(innovation)) * precision
    return exponent + source.log_normaliser


@outlined
def _shift(source: Any, tone: Any, run: Any, batch: Any, steps: int, before_start: int) -> None:
    """Add a tone to the innovations in `batch.inputs`, in the phase that each run already has.

    Following the run's own phase lets one proposal cover every phase, and both signs.
    """
    for k in range(steps - 1, -1, -1):
        lag = before_start + k
        ramp = 1.0 if before_start < 0 else tone.ramp[lag] if lag < len(tone.ramp) else 0.0
        run.phasor *= tone.pole
        pull = run.phasor * (ramp * tone.coupling)
        shift = pull * (ramp * tone.amplitude / math.sqrt(1 + abs2(pull)))
        drawn = batch.inputs[k]
        innovation = drawn + from_parts(drawn, shift.real, shift.imag * source.circular)
        batch.log_ratios[k] = _log_ratio(source, drawn, innovation)
        batch.inputs[k] = batch.innovations[k] = innovation
        run.phasor += innovation
    _exchange(run.innovations, batch.innovations, steps)


@outlined
def draw_signal(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """Continue a signal. If it is tilted, what each sample costs is added to `log_ratios`."""
    if source.recorded:
        position = memory[0].real
        for k in range(len(out) - 1, -1, -1):
            out[k] = look_up(source.table, position)
            position += source.channels  # They are interleaved.
            position = where(position < len(source.table), position, position - len(source.table))
        memory[0] = position
    elif source.rare:
        _draw_impulses(source, memory, words, out, log_ratios)
    else:
        draw_white(source, words, out)
        _colour(source, memory, out, log_ratios)


@outlined
def _colour(source: Any, memory: Array, out: Array, log_ratios: Array) -> None:
    """Turn the innovations in `out` into samples."""
    newest_last = range(len(out) - 1, -1, -1)
    tilted, order = source.tilted, len(source.feedback)
    if tilted or order:
        for k in newest_last:
            sample = dot(source.proposal, memory) + (_louder(source, out[k]) if tilted else out[k])
            if tilted:
                log_ratios[k] += _log_ratio(source, out[k], sample - dot(source.feedback, memory))
            out[k] = sample + dot(source.feedforward, memory)
            if order:
                push(memory, sample)
    for tone in range(len(source.resonances)):
        last, before = memory[2 * tone], memory[2 * tone + 1]
        for k in newest_last:
            last, before = source.resonances[tone] * last - before, last
            out[k] += last
        memory[2 * tone], memory[2 * tone + 1] = last, before


def _draw_channels(source: Any, run: Any, batch: Any, steps: int, channels: int) -> None:
    """Interleave independent copies of a signal."""
    order, samples = len(run.input_memory) // channels, window(batch.noise, 0, steps)
    for c in range(channels):
        memory = window(run.input_memory, c * order, order)
        draw_signal(source, memory, batch.words, samples, batch.log_ratios)
        for k in range(steps):
            batch.inputs[k * channels + c] = samples[k]


def _exchange(line: Array, samples: Array, steps: int) -> None:
    """Put a run's delay line behind `steps` new samples, and keep the newest for next time."""
    copy(window(samples, steps, len(line)), line)
    copy(line, samples)


@outlined
def draw_batch(
    constants: Any, sources: Any, run: Any, batch: Any, steps: int, before_start: int
) -> None:
    """Draw the next regressors into `batch`, and the errors that the Wiener filter would make.

    `before_start` is how much of the lead-in is left after these steps, or -1 once it is over.
    """
    signal, noise, sensor, _, tone = sources
    words, ratios, inputs = batch.words, batch.log_ratios, batch.inputs
    if constants.weighted:
        fill(window(ratios, 0, steps), 0.0)
    if constants.independent:
        draw_vectors(signal, batch, inputs, steps, constants.hop)
    else:
        if tone.amplitude:
            draw_white(signal, words, window(inputs, 0, steps))
            _shift(signal, tone, run, batch, steps, before_start)
            _colour(signal, run.input_memory, window(inputs, 0, steps), ratios)
        elif constants.hop == 1:
            draw_signal(signal, run.input_memory, words, window(inputs, 0, steps), ratios)
        else:
            _draw_channels(signal, run, batch, steps, constants.hop)
        _exchange(run.inputs, inputs, steps * constants.hop)
        _exchange(run.log_ratios, ratios, steps)
    if len(constants.channel):
        draw_signal(sensor, run.sensor_memory, words, window(batch.sensed, 0, steps), ratios)
        for k in range(steps):
            batch.sensed[k] += dot(constants.channel, window(inputs, k, len(constants.channel)))
        _exchange(run.sensed, batch.sensed, steps)
    draw_signal(noise, run.noise_memory, words, window(batch.noise, 0, steps), ratios)
    copy(window(batch.residuals, 0, steps), batch.noise)
    if not constants.fits:
        reference = batch.sensed if len(constants.channel) else inputs
        plant, wiener = constants.plant, constants.wiener
        for k in range(steps):
            response = dot(plant, window(inputs, k * constants.hop, len(plant)))
            explained = dot(wiener, window(reference, k * constants.hop, len(wiener)))
            batch.residuals[k] += response - explained
