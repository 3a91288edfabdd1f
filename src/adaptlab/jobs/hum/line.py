"""One harmonic's complex amplitude, followed live from a measurement each cycle of the mains.

Four averages of different lengths are mixed by how well each has lately predicted it, as in an
interacting multiple model filter. So the line is narrow while the hum is steady, and wide while it
changes. Noise is read from the measurements' differences, in which steady hum has no part.
"""

import cmath
import math
from typing import Any

import numpy as np

from adaptlab.compiled.primitives import abs2

RATES = 1 / 2, 1 / 8, 1 / 32, 1 / 128  # For shaking, for breathing, and two for steady hum.
BREATH, STEADY = 1, 2
SLOPE_RATE, SLOPE_LEAK = 0.1, 0.02  # The average for breathing has a trend, well damped.
TRANSITION = 1e-3  # The chance, each cycle, that another average has become the right one.
JUMP = 30.0  # Times the noise, for a new amplitude to be taken at once.
PERSISTENT = 25.0  # A line that lasts so many cycles is not a vowel.
CREEP = 1.05  # A line's usual power moves by this each cycle, which is 10 dB a second.
TONES, TONE_RATE = 2, 1 / 8
TONE_FIT = 1 / 8  # The share of the power that a tone must predict, to be set aside.
NEAR = 0.2  # In radians a cycle. Whatever turns more slowly is taken for part of the line.
CROSSING, LONGEST_SWEEP = 60, 400  # Cycles in which a sweep seems to stand still, and to pass.
TINY = 1e-300


def new_line() -> dict[str, Any]:
    line: dict[str, Any] = {"averages": np.zeros(4, complex), "variances": np.zeros(4)}
    line |= {
        "probabilities": np.full(4, 0.25),
        "tones": [{"last": 0j, "turn": 0j, "fit": 0.0}] * TONES,
    }
    line |= dict.fromkeys(("amplitude", "earlier", "seen", "slope", "centre"), 0j)
    line["sweep"] = dict.fromkeys(("seen", "step", "product"), 0j) | {"power": 0.0}
    line["sweep"] |= dict.fromkeys(("since_circling", "since_jump", "hold"), 0)
    return line | dict.fromkeys(("noise", "move", "support", "usual", "jumped"), 0.0)


def measure(line: Any, leader: Any, leads: bool, seen: complex, max_gain: float) -> float:
    """Learn from a measurement, with a gain of at most `max_gain`, and return its noise.

    A vowel or a note can pass for a change in a harmonic, but not for one in the fundamental. So a
    harmonic changes quickly only while that `leader` does.
    """
    is_swept = leads and _is_swept(line, seen)
    for j in range(TONES):
        seen -= _tone(line.tones[j], seen - line.centre)
    move, miss, size = abs2(seen - line.seen) / 2, abs2(seen - line.amplitude), abs2(seen)
    if is_swept:
        line.seen = line.amplitude
        return float(line.noise + size)
    if line.noise == 0:  # The first sound, which may well be all hum.
        line.noise, line.usual, line.jumped = move / JUMP / 8, size, 8
        line.variances.fill(move)
    # A spike or a burst moves every measurement. After a step in the hum they agree again.
    noise, mean = 2 * line.noise + (move + line.move) / 2 + TINY, (seen + line.seen) / 2
    line.noise += (min(move, 5 * line.noise) - line.noise) / 8
    line.seen, line.move, line.jumped = seen, move + line.move / 6, max(line.jumped - 1, 0)
    line.centre += (seen - line.centre) / 16 * min(1, 9 * (line.usual + line.noise) / (size + TINY))
    line.usual *= CREEP if abs2(line.centre) > line.usual else 1 / CREEP
    if leader.jumped and not leads:
        line.usual = max(line.usual, size)
    is_free = leads or leader.jumped > 0
    least = noise * (JUMP if leads else JUMP / 2)
    if is_free and max_gain > RATES[BREATH] and abs2(mean - line.amplitude) > least:
        line.averages.fill(mean)
        line.variances.fill(noise)
        line.amplitude = line.earlier = line.centre = mean
        line.usual, line.slope, line.jumped = abs2(mean) + noise, 0j, 4
        line.support = 2 * PERSISTENT if abs2(mean) > JUMP * noise / 2 else 0.0
    elif is_free or size < 9 * line.usual + 4 * noise:
        # Support grows while subtracting would have made this band quieter.
        left = abs2(seen - (line.amplitude + line.earlier) / 2)
        gain = clip(3 * math.log((noise + size) / (noise + left)), -1, 12 if is_free else 1)
        line.support, line.earlier = clip(line.support + gain, 0, 2 * PERSISTENT), line.amplitude
        _average(line, seen, noise, miss, max_gain)
        _mix(line, 1.0 if leads else leader.probabilities[0] + leader.probabilities[BREATH])
    return float(noise + miss) / 3


def turn_tones(line: Any, phase: float, speed: float) -> None:
    """Steering the oscillator turns the tones too, as the line sees them.

    Unless that is allowed for, a loud tone leaks into the line and steers the oscillator again.
    """
    for j in range(TONES):
        tone = line.tones[j]
        if tone.fit > TONE_FIT:
            tone.last *= cmath.rect(1.0, phase)
            tone.turn *= cmath.rect(1.0, speed)


def clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def _is_swept(line: Any, seen: complex) -> bool:
    """Whether a sweep is passing, which would look like a swell as it crosses the line.

    On its way there it carries the measurements round in circles, as hum never does. A tone that
    stays is no sweep, so the circling must be new, and it holds the line only for so long.
    """
    sweep, step = line.sweep, seen - line.sweep.seen
    sweep.product += (step * sweep.step.conjugate() - sweep.product) / 4
    sweep.power += ((abs2(step) + abs2(sweep.step)) / 2 - sweep.power) / 4
    sweep.seen, sweep.step, sweep.hold = seen, step, sweep.hold - 1
    sweep.since_jump = 0 if line.jumped else sweep.since_jump + 1
    sweep.since_circling += 1
    turn = sweep.product / (sweep.power + TINY)
    is_circle = abs2(turn) > 0.7 and turn.real > 0.3 and abs(turn.imag) > NEAR
    if is_circle and sweep.power > turn.imag**2 * abs2(line.amplitude) / 4:  # Half the hum's size.
        if min(sweep.since_circling, sweep.since_jump) > CROSSING and line.support > PERSISTENT:
            sweep.hold = LONGEST_SWEEP
        sweep.since_circling = 0
    return bool(sweep.hold > 0 and sweep.since_circling < CROSSING)


def _tone(tone: Any, rest: complex) -> complex:
    """An adaptive notch: the part of `rest` that a tone beside the line predicts, if any does."""
    if _unit(tone.turn).real > math.cos(NEAR):  # It has found the line itself, and must look again.
        tone.turn, tone.fit = -tone.turn / 8, 0.0
    predicted, is_tone = tone.last * _unit(tone.turn), tone.fit > TONE_FIT
    latest, miss = predicted + TONE_RATE * (rest - predicted), abs2(rest - predicted) + TINY
    tone.turn += TONE_RATE / 2 * (_unit(latest * tone.last.conjugate()) - tone.turn)
    tone.fit += TONE_RATE / 2 * ((abs2(rest) - miss) / (abs2(predicted) + miss) - tone.fit)
    tone.last = latest
    return complex(predicted) if is_tone else 0j


def _unit(value: complex) -> complex:
    return value * (1 / math.sqrt(abs2(value) + TINY))


def _average(line: Any, seen: complex, noise: float, miss: float, max_gain: float) -> None:
    """Revise each average and its probability, by Student's law, which allows for bursts."""
    averages, probabilities, variances = line.averages, line.probabilities, line.variances
    total = TINY
    for m in range(len(RATES)):
        error = seen - averages[m]
        probabilities[m] *= min((noise + miss) / (noise + abs2(error)), 1e30) ** 3 * (
            RATES[m] <= max_gain
        )
        total += probabilities[m]
        # Hum changes by a share of its own size, so a louder burst cannot move an average.
        prior = min(variances[m] / (1 - RATES[m]), line.usual / 64)
        scatter = noise + miss * (m >= STEADY)
        gain = min(prior / (prior + scatter), max_gain)
        averages[m] += gain * error
        variances[m] = min((1 - gain) ** 2 * prior + gain**2 * scatter, 1e3 * scatter)
        if m == BREATH:
            line.slope += SLOPE_RATE * min(gain, RATES[m]) * error - SLOPE_LEAK * line.slope
            averages[m] += line.slope
    for m in range(len(RATES)):
        probabilities[m] /= total


def _mix(line: Any, changing: float) -> None:
    """Mix the averages, and start any that has fallen out of favour again from the mix."""
    averages, probabilities, variances = line.averages, line.probabilities, line.variances
    mixed, log_variance, total = 0j, 0.0, 0.0
    steady, odds = (
        probabilities[STEADY] + probabilities[STEADY + 1],
        changing / max(1 - changing, 1e-12),
    )
    for m in range(len(RATES)):
        share = probabilities[m] + 1e-12 if m >= STEADY else min(probabilities[m], odds**3 * steady)
        mixed += share * averages[m]
        log_variance += share * math.log(variances[m] + TINY)
        total += share
    line.amplitude, variance = mixed / total, math.exp(log_variance / total)
    for m in range(len(RATES)):
        probabilities[m] += TRANSITION
        averages[m] += TRANSITION / probabilities[m] * (line.amplitude - averages[m])
        variances[m] += TRANSITION / probabilities[m] * (variance - variances[m])
