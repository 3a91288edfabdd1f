"""Compiled code that draws one signal for a group of runs.

A signal is made by a few kernels in turn, such as `gaussian` and then `colour`. Each works in place
on `out`, which runs backwards in time, and keeps what it needs of the past in `memory`. One that
draws from a proposal adds the log of each sample's likelihood ratio to `log_ratios`.
"""

import math
from typing import Any

from adaptlab.checks import Array
from adaptlab.compiled.across import look_up, parts
from adaptlab.compiled.kernels import LanesKernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, dot, fill, push, scale, where
from adaptlab.compiled.random import fill_normal, uniform
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.views import window
from adaptlab.scenarios.distributions import Family

# Code that names both `Family` and `.real` seems to read `Family.real`, and could not be cached.
_UNIFORM, _LAPLACE = int(Family.UNIFORM), int(Family.LAPLACE)


def draw(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """Continue a signal."""
    for k in range(len(source.kernels)):
        call_through((source.kernels[k],), (source, memory, words, out, log_ratios))


@LanesKernel
def silence(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    fill(out, 0.0)


@LanesKernel
def gaussian(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    fill_normal(words, parts(out))
    if source.gaussian_scale != 1:
        scale(parts(out), source.gaussian_scale)


@LanesKernel
def real_part(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    for k in range(len(out)):
        out[k] = out[k].real


@LanesKernel
def flat(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    for k in range(len(out)):
        out[k] = (uniform(words) - 0.5) * (source.deviation * math.sqrt(12))


@LanesKernel
def laplace(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    for k in range(len(out)):
        out[k] = math.log(uniform(words) / uniform(words)) * (source.deviation * math.sqrt(0.5))


@LanesKernel
def discrete(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    for k in range(len(out)):
        out[k] = look_up(source.table, uniform(words) * len(source.table)) * source.deviation


@LanesKernel
def stable(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """Symmetric α-stable, by Chambers, Mallows and Stuck."""
    alpha = source.stability
    for k in range(len(out)):
        angle, exponential = math.pi * (uniform(words) - 0.5), -math.log(uniform(words))
        tail = (1 - alpha) * math.log(math.cos((1 - alpha) * angle) / exponential)
        unit = math.sin(alpha * angle) * math.exp((tail - math.log(math.cos(angle))) / alpha)
        out[k] = unit * (source.deviation * math.sqrt(0.5))


@LanesKernel
def recording(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    position = memory[0].real
    for k in range(len(out) - 1, -1, -1):
        out[k] = look_up(source.table, position)
        position += source.channels  # They are interleaved.
        position = where(position < len(source.table), position, position - len(source.table))
    memory[0] = position


@LanesKernel
def impulses(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """Scale each sample as the background or an impulse. `memory` holds which the last one was."""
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


def _colouring(tilted: bool) -> LanesKernel:
    def colour(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
        """Turn innovations into samples."""
        for k in range(len(out) - 1, -1, -1):
            sample = dot(source.proposal, memory) + (_louder(source, out[k]) if tilted else out[k])
            if tilted:
                log_ratios[k] += log_ratio(source, out[k], sample - dot(source.feedback, memory))
            out[k] = sample + dot(source.feedforward, memory)
            if len(source.feedback):
                push(memory, sample)

    return LanesKernel(colour)


colour, colour_louder = _colouring(tilted=False), _colouring(tilted=True)


@LanesKernel
def tones(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    for tone in range(len(source.resonances)):
        last, before = memory[2 * tone], memory[2 * tone + 1]
        for k in range(len(out) - 1, -1, -1):
            last, before = source.resonances[tone] * last - before, last
            out[k] += last
        memory[2 * tone], memory[2 * tone + 1] = last, before


@LanesKernel
def louder_vectors(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    """For independent vectors, which lie end to end. `memory` is spare, and as long as one."""
    size = len(memory)
    for k in range(len(out) // size):
        for i in range(k * size, (k + 1) * size):
            drawn, out[i] = out[i], _louder(source, out[i])
            log_ratios[k] += log_ratio(source, drawn, out[i])


@LanesKernel
def mix_vectors(source: Any, memory: Array, words: Array, out: Array, log_ratios: Array) -> None:
    size = len(memory)
    for start in range(0, len(out), size):
        copy(memory, window(out, start, size))
        for i in range(size):
            out[start + i] = dot(source.mixing[i], memory)


def _louder(source: Any, drawn: Value) -> Value:
    """A sample of the tilted density: stretched, or if it is bounded, pushed towards its bounds."""
    if source.family != _UNIFORM:
        return source.spread * drawn
    bound = source.deviation * math.sqrt(3)
    quantile = abs(drawn) * (math.expm1(source.spread) / bound)
    return math.copysign(math.log(1 + quantile), drawn.real) * (bound / source.spread)


def log_ratio(source: Any, drawn: Value, innovation: Value) -> Value:
    """ln(true density / proposed density) of a sample made from `drawn`, with this innovation."""
    if source.family == _UNIFORM:
        exponent = abs(innovation) * (-source.spread / (source.deviation * math.sqrt(3)))
    elif source.family == _LAPLACE:
        exponent = (abs(drawn) - abs(innovation)) * (math.sqrt(2) / source.deviation)
    else:
        precision = (1.0 if source.circular else 0.5) / source.deviation**2
        exponent = (abs2(drawn) - abs2(innovation)) * precision
    return exponent + source.log_normaliser
