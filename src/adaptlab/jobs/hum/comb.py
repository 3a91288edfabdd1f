"""A live comb: an oscillator locked to the mains, and the amplitude of each of its harmonics.

Once a cycle, the error without its baseline is demodulated over the last two cycles, and each
line takes the result as a measurement. Times here are in cycles of the mains.
"""

import cmath
import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, add_conjugate, add_scaled, dot
from adaptlab.compiled.records import Record
from adaptlab.jobs.hum.harmonics import FAINT, TOLERANCE, TOWERING, are_mains, folded, harmonics_of
from adaptlab.jobs.hum.line import PERSISTENT, clip, measure, new_line, turn_tones
from adaptlab.jobs.hum.notch import new_notch, notched, retune
from adaptlab.jobs.hum.smoother import new_smoother, smooth

WANDER = 1e-4  # Radians a cycle by which the speed strays each cycle: 0.04 Hz/s, a restless grid.
LEAST_GAIN, MOST_GAIN = 0.1, 0.45  # Of the phase. With more, the window's delay would make it ring.
DAMPING = 0.3  # The speed's gain over the phase's.
LOCK_NOISE = 10.0  # Below this ratio of hum to noise, the oscillator is steered more gently.
MIRRORED = 0.03
POLES = 3  # Of the high-pass filter, at a quarter of the mains.


def new_comb(frequency: float) -> Record:
    """The state for hum near `frequency` cycles a sample."""
    orders, hop = harmonics_of(frequency), round(1 / frequency)
    orders = orders[folded(orders * frequency) > frequency / 4]  # Below lie the heart's harmonics.
    pole, back = math.exp(-np.pi * frequency / 2), np.exp(-2j * np.pi * frequency * orders)
    state: dict[str, Any] = {"orders": orders.astype(float), "hop": hop, "pole": pole}
    state["scales"] = 2 / hop * ((1 - pole * back) / (pole - pole * back)) ** POLES
    state["scales"] /= 1 + (folded(2 * orders * frequency) < frequency / 4)  # Seen with its image.
    state["baselines"] = np.full((3, POLES), np.nan)  # Of the signal, and of each error.
    state |= {"lines": [new_line()] * len(orders), "is_there": np.zeros(len(orders))}
    state |= dict.fromkeys(("nominal", "speed"), 2 * np.pi * frequency)
    state |= dict.fromkeys(("phase", "merit", "locked", "before", "after", "second", "last"), 0.0)
    state |= {"usual": 0.0, "nudge": 0.0, "position": 0, "missing": 0, "repeats": 0, "blank": 1}
    for name in ("carriers", "turns", "rising", "falling", "risen", "amplitudes", "earlier"):
        state[name] = np.zeros(len(orders), complex)
    state |= {name: np.zeros(len(orders), complex) for name in ("smoothed", "glides")}
    state |= {"smoothers": [new_smoother()] * len(orders), "used": 0}
    return Record(state | {"notch": new_notch(len(orders))})


@Kernel
def cancel(combs: Any, signal: Array) -> None:
    """From each sample, subtract the hum that the comb with the most of it has predicted."""
    for n in range(len(signal)):
        best, merit = 0.0, -1.0
        for comb in combs:
            hum = _predict(comb, signal[n])
            if comb.merit > merit:
                best, merit = hum, comb.merit
        signal[n] -= best


def _predict(comb: Any, sample: float) -> float:
    carriers, turns = comb.carriers, comb.turns
    if comb.position == 0:
        for k in range(len(carriers)):
            carriers[k] = cmath.rect(1.0, comb.orders[k] * comb.phase)
            turns[k] = cmath.rect(1.0, comb.orders[k] * comb.speed)
        retune(comb)
    hum = dot(comb.amplitudes, carriers).real
    comb.repeats, comb.last = (comb.repeats + 1) * (sample == comb.last), sample
    if math.isnan(sample) or comb.repeats > comb.hop:  # A gap, or a recorder that has stuck.
        if comb.notch.share:
            notched(comb, hum, 0.0)
        hum, comb.missing = 0.0, comb.missing + 1
    else:
        error = _high_passed(comb.baselines[1], comb.pole, sample - hum)
        share = (comb.position + 0.5) / comb.hop
        add_conjugate(comb.rising, complex(share * error), carriers)
        add_conjugate(comb.falling, complex((1 - share) * error), carriers)
        if comb.notch.share:
            error = _high_passed(comb.baselines[2], comb.pole, sample - comb.notch.predicted)
            hum = notched(comb, hum, error)
        else:
            hum = dot(comb.smoothed[: comb.used], carriers[: comb.used]).real
            for k in range(POLES if comb.position == comb.hop - 1 else 0):
                comb.baselines[2, k] = comb.baselines[1, k]
        if _is_louder(comb, _high_passed(comb.baselines[0], comb.pole, sample), error):
            hum = 0.0
    for k in range(len(carriers)):
        carriers[k] *= turns[k]
    add_scaled(comb.smoothed[: comb.used], 1.0, comb.glides[: comb.used])
    comb.position += 1
    if comb.position == comb.hop:
        if 2 * comb.missing > comb.hop:
            comb.blank = 2  # The windows that hold this cycle.
        _end_cycle(comb)
        comb.position, comb.missing, comb.blank = 0, 0, max(comb.blank - 1, 0)
    return float(hum)


def _high_passed(baselines: Array, pole: float, value: float) -> float:
    for k in range(POLES):
        baselines[k] = value if math.isnan(baselines[k]) else value + pole * (baselines[k] - value)
        value -= baselines[k]
    return value


def _is_louder(comb: Any, before: float, after: float) -> bool:
    """Whether subtracting has clearly done harm in the last cycle, as when the hum stops."""
    rate = 1.5 / (comb.hop + 2)
    comb.before += rate * (before * before - comb.before)
    comb.after += rate * (after * after - comb.after)
    comb.usual += rate / 32 * (min(comb.after, 4 * comb.before) - comb.usual)
    return bool(comb.after > 2 * max(comb.before, 3 * comb.usual))


def _end_cycle(comb: Any) -> None:
    lead, turn, information, merit, loudest, second = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    is_hum = are_mains(comb.orders, comb.is_there, comb.speed / comb.nominal - 1)
    for k in range(len(comb.orders)):
        order, amplitude, line = comb.orders[k], comb.amplitudes[k], comb.lines[k]
        seen = comb.scales[k] * (comb.risen[k] + comb.falling[k])
        seen += (amplitude + comb.earlier[k]) / 2
        comb.risen[k], comb.earlier[k] = comb.rising[k], amplitude
        comb.rising[k] = comb.falling[k] = 0
        if comb.blank:
            continue
        height = order * comb.speed / math.pi  # In halves of the rate.
        is_mirrored = abs(height - 1) < MIRRORED  # There a line beats with its own image.
        if is_mirrored:  # Only one part of its amplitude shows at a time, so a trend is unstable.
            line.slope = 0j
        leads = k == 0 or is_mirrored
        noise = measure(line, comb.lines[0], leads, seen, _max_gain(comb, k))
        # A new line must stand clear of what aliases onto it, and a folded one of its surroundings.
        size, least = abs2(line.amplitude), 8 * FAINT * comb.after + 3 * noise * (height > 1)
        if amplitude != 0:  # An old one stays until it sinks into the noise of its average.
            least = line.noise / 32
        is_there = line.support > PERSISTENT and size > least
        if k == 0 or height < 1 - MIRRORED:
            comb.is_there[k] = is_there
            is_hum = is_hum or comb.is_there[0] > 0
            loudest, second = max(loudest, line.usual), max(second, min(loudest, line.usual))
            lead += order * (line.seen * amplitude.conjugate()).imag / noise
            turn += order * (line.amplitude * amplitude.conjugate()).imag / noise
            information += order * order * abs2(amplitude) / noise
        # A tone may lie on a harmonic. It is known by being far too loud.
        is_tone = size > 2 * loudest if height > 1 else order > 3 and size > TOWERING * comb.second
        comb.amplitudes[k] = line.amplitude if is_hum and is_there and not is_tone else 0
        merit += math.log(1 + abs2(comb.amplitudes[k]) / line.noise)
    if not comb.blank:
        comb.merit, comb.second = comb.merit + (merit - comb.merit) / 8, second
    weight = 1 / (information + LOCK_NOISE)
    _steer(comb, weight * lead, weight * turn, information)


def _steer(comb: Any, lead: float, turn: float, information: float) -> None:
    """The hum leads the oscillator by `lead` radians, and its amplitudes have turned by `turn`.

    The loop is as wide as a Kalman filter's would be, so many strong harmonics make it quick. At
    first, the frequency is a mean over the time for which the oscillator has been locked.
    """
    probabilities = comb.lines[0].probabilities
    changing = probabilities[0] + probabilities[1] / 4
    comb.locked += information / (information + LOCK_NOISE) - LEAST_GAIN * changing * comb.locked
    width = clip(math.sqrt(2 * WANDER * math.sqrt(2 * information)), LEAST_GAIN, MOST_GAIN)
    nudge = width * clip(lead, -0.5, 0.5)
    comb.phase = (comb.phase + comb.hop * comb.speed + nudge) % (2 * math.pi)
    gain = max(DAMPING * width, 1 / (comb.locked + 8))
    speed = comb.speed + gain * (nudge + clip(turn, -0.25, 0.25)) / comb.hop
    speed = clip(speed, (1 - TOLERANCE) * comb.nominal, (1 + TOLERANCE) * comb.nominal)
    speedup = comb.hop * (speed - comb.speed)
    shift = (comb.nudge + nudge + speedup) / 2  # Of the next measurement, which spans two cycles.
    for k in range(len(comb.orders)):
        if comb.amplitudes[k] != 0:  # Until a harmonic is found, its tone may be itself.
            turn_tones(comb.lines[k], -comb.orders[k] * shift, -comb.orders[k] * speedup)
    smooth(comb, nudge, speedup)
    comb.speed, comb.nudge = speed, nudge


def _max_gain(comb: Any, k: int) -> float:
    """The fastest rate at which a line would not fight with one of lower order.

    That is their distance in multiples of the mains, after folding.
    """
    order, rate = comb.orders[k], 2 * math.pi / comb.speed
    max_gain = 1.0
    for j in range(k if 2 * order > rate else 0):
        max_gain = min(max_gain, _distance(order - comb.orders[j], rate))
        max_gain = min(max_gain, _distance(order + comb.orders[j], rate))
    return float(max_gain)


def _distance(frequency: float, rate: float) -> float:
    return abs(frequency - rate * math.floor(frequency / rate + 0.5))
