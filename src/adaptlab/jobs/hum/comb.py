"""A live comb: an oscillator locked to the mains, and the amplitude of each of its harmonics.

Once a cycle, the error is demodulated over the last two cycles. Four averages of different
lengths follow each amplitude, and they are mixed by how well each has lately predicted it, as in
an interacting multiple model filter. So a line is narrow while the hum is steady, and wide just
after it has changed. Times here are in cycles of the mains.
"""

import math
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, add_conjugate, dot
from adaptlab.compiled.records import Record
from adaptlab.dsp.spectra import sine_window
from adaptlab.jobs.hum.harmonics import TOLERANCE, folded, harmonics_of

RATES = 1 / 2, 1 / 8, 1 / 32, 1 / 128  # For a switch, for breathing, and two for steady hum.
SWITCH, BREATH, STEADY = 0, 1, 2
SLOPE_RATE, SLOPE_LEAK = 0.012, 0.02  # The average for breathing has a trend, well damped.
SWITCHING = 1e-3  # The chance, each cycle, that another average has become the right one.
TAILS = 3.0  # The power in Student's law for prediction errors, whose tails allow for bursts.
NOISE_RATE = 1 / 8
NOISE_CLIP = 5.0  # The noise grows so slowly that a change in the hum still stands out from it.
EVIDENT, MOST_EVIDENCE = 8.0, 30.0  # Logs of likelihood ratios for a line against none.
PERSISTENT = 25  # A line that lasts so long is not a vowel.
WANDER = 1e-4  # Radians a cycle by which the speed strays each cycle: 0.04 Hz/s, a restless grid.
LEAST_GAIN, MOST_GAIN = 0.1, 0.45  # Of the phase. With more, the window's delay would make it ring.
DAMPING = 0.3  # The speed's gain over the phase's.
LOCK_NOISE = 10.0  # Below this ratio of hum to noise, the oscillator is steered more gently.
BASELINE_RATE = 0.6  # A high-pass filter at a tenth of the mains.
TINY = 1e-300


def new_comb(frequency: float) -> Record:
    """The state for hum near `frequency` cycles a sample."""
    orders, hop = harmonics_of(frequency), round(1 / frequency)
    orders = orders[folded(orders * frequency) > frequency / 4]  # Below lie the heart's harmonics.
    lines, following = len(orders), BASELINE_RATE / hop
    back = np.exp(-2j * np.pi * frequency * orders)
    state: dict[str, Any] = {
        "orders": orders.astype(float),
        "window": sine_window(2 * hop)[:hop] ** 2,
        "following": following,
        "scales": 2 / hop * (1 - (1 - following) * back) / (1 - back),  # They undo the high pass.
        "rates": np.array(RATES),
        "averages": np.zeros((lines, len(RATES)), complex),
        "variances": np.zeros((lines, len(RATES))),
        "chances": np.tile([SWITCHING, SWITCHING, 0.5, 0.5], (lines, 1)),
        "nominal": 2 * np.pi * frequency,
        "speed": 2 * np.pi * frequency,
        "position": 0,
        "missing": 0,
        "blank": 1,  # Half of the first window lies before the signal.
        "baseline": math.nan,
    }
    state |= dict.fromkeys(("phase", "merit", "locked"), 0.0)
    state |= dict.fromkeys(("noise", "evidence", "support", "unrest"), np.zeros(lines))
    for name in ("carriers", "turns", "rising", "falling", "risen"):  # Demodulation.
        state[name] = np.zeros(lines, complex)
    for name in ("slopes", "mixed", "amplitudes", "earlier"):  # The last two are subtracted.
        state[name] = np.zeros(lines, complex)
    return Record(state)


@Kernel
def follow(state: Any, signal: Array, hum: Array, merit: Array) -> None:
    """Predict the hum at each sample from those before it, and say how much hum there is."""
    carriers, turns = state.carriers, state.turns
    for n in range(len(signal)):
        if state.position == 0:
            for k in range(len(carriers)):
                carriers[k] = _unit(state.orders[k] * state.phase)
                turns[k] = _unit(state.orders[k] * state.speed)
        if math.isnan(state.baseline):
            state.baseline = signal[n]
        hum[n], merit[n] = dot(state.amplitudes, carriers).real, state.merit
        error = signal[n] - hum[n] - state.baseline
        if math.isnan(error):
            error = 0.0
            state.missing += 1
        state.baseline += state.following * error
        share = state.window[state.position]
        add_conjugate(state.rising, complex(share * error), carriers)
        add_conjugate(state.falling, complex((1 - share) * error), carriers)
        for k in range(len(carriers)):
            carriers[k] *= turns[k]
        state.position += 1
        if state.position == len(state.window):
            if 2 * state.missing > state.position:
                state.blank = 2  # The windows that hold this cycle.
            _end_cycle(state)
            state.position = state.missing = 0
            state.blank = max(state.blank - 1, 0)


def _unit(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


def _clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def _end_cycle(state: Any) -> None:
    lead, turn, information, merit = 0.0, 0.0, 0.0, 0.0
    for k in range(len(state.orders)):
        order, amplitude = state.orders[k], state.amplitudes[k]
        left = state.scales[k] * (state.risen[k] + state.falling[k])
        seen = left + 0.5 * (amplitude + state.earlier[k])
        state.risen[k], state.earlier[k] = state.rising[k], amplitude
        state.rising[k] = state.falling[k] = 0
        if state.blank:
            continue
        room = _room(state, k)
        noise = _weigh(state, k, seen, room)
        _move(state, k, seen, noise, room)
        _mix(state, k)
        merit += math.log(1 + abs2(amplitude) / state.noise[k])
        sudden = min(state.evidence[0], state.evidence[k]) > EVIDENT
        has_folded = order * state.speed > math.pi  # Then it is no vowel, and no guide either.
        there = sudden or state.support[k] > (PERSISTENT / 2 if has_folded else PERSISTENT)
        if not has_folded:
            lead += order * (seen * amplitude.conjugate()).imag / noise
            turn += order * (state.mixed[k] * amplitude.conjugate()).imag / noise
            information += order * order * abs2(amplitude) / noise
        state.amplitudes[k] = state.mixed[k] if there else 0
    state.merit += 0.0 if state.blank else NOISE_RATE * (merit - state.merit)
    weight = 1 / (information + LOCK_NOISE)
    _steer(state, weight * lead, weight * turn, information)


def _steer(state: Any, lead: float, turn: float, information: float) -> None:
    """The hum leads the oscillator by `lead` radians, and its amplitudes have turned by `turn`.

    The loop is as wide as a Kalman filter's would be, so many strong harmonics make it quick. At
    first, the frequency is a mean over the time for which the oscillator has been locked.
    """
    hop, unrest = len(state.window), state.chances[0, SWITCH] + state.chances[0, BREATH] / 4
    state.locked += information / (information + LOCK_NOISE) - LEAST_GAIN * unrest * state.locked
    width = _clip(math.sqrt(2 * WANDER * math.sqrt(2 * information)), LEAST_GAIN, MOST_GAIN)
    nudge = width * _clip(lead, -0.5, 0.5)
    state.phase += hop * state.speed + nudge
    state.phase -= 2 * math.pi * math.floor(state.phase / (2 * math.pi))
    gain = max(DAMPING * width, 1 / (state.locked + 8))
    speed = state.speed + gain * (nudge + _clip(turn, -0.25, 0.25)) / hop
    state.speed = _clip(speed, (1 - TOLERANCE) * state.nominal, (1 + TOLERANCE) * state.nominal)


def _room(state: Any, k: int) -> float:
    """The fastest rate at which a line would not fight with one of lower order, or its image.

    That is their distance in multiples of the mains, after folding.
    """
    order, rate = state.orders[k], 2 * math.pi / state.speed
    room = max(_distance(2 * order, rate), state.rates[BREATH])
    for j in range(k if 2 * order > rate else 0):
        room = min(room, _distance(order - state.orders[j], rate))
        room = min(room, _distance(order + state.orders[j], rate))
    return float(room)


def _distance(frequency: float, rate: float) -> float:
    return abs(frequency - rate * math.floor(frequency / rate + 0.5))


def _weigh(state: Any, k: int, seen: complex, room: float) -> float:
    """Revise the chances of a line, and of each of its averages. Return the noise in `seen`."""
    averages, chances = state.averages[k], state.chances[k]
    miss = abs2(seen - state.mixed[k])
    if state.noise[k] <= 1e-12 * miss:  # The first sound, which may well be all hum.
        state.noise[k] = miss / 30
        for m in range(len(averages)):
            state.variances[k, m] = miss
    spread, ratio = (TAILS - 1) * state.noise[k] + TINY, TINY
    for m in range(len(averages)):
        better = min((spread + abs2(seen)) / (spread + abs2(seen - averages[m])), 1e30)
        chances[m] *= math.pow(better, TAILS) if state.rates[m] <= room else 0.0
        ratio += chances[m]
    for m in range(len(averages)):
        chances[m] /= ratio
    news = math.log(ratio)
    state.evidence[k] = _clip(state.evidence[k] + news, 0.0, MOST_EVIDENCE)
    state.support[k] = _clip(state.support[k] + _clip(news, -1.0, 1.0), 0.0, 2.0 * PERSISTENT)
    state.unrest[k] += (chances[SWITCH] + chances[BREATH] - state.unrest[k]) / (2 * PERSISTENT)
    state.noise[k] += NOISE_RATE * (min(miss, NOISE_CLIP * state.noise[k]) - state.noise[k]) + TINY
    return float((spread + miss) / TAILS)


def _move(state: Any, k: int, seen: complex, noise: float, room: float) -> None:
    """The steady averages give each cycle a say in inverse proportion to its noise."""
    averages, variances = state.averages[k], state.variances[k]
    state.slopes[k] += SLOPE_RATE * (seen - averages[BREATH]) - SLOPE_LEAK * state.slopes[k]
    for m in range(len(averages)):
        prior = variances[m] / (1 - state.rates[m])
        gain = min(prior / (prior + noise) if m >= STEADY else state.rates[m], room)
        averages[m] += gain * (seen - averages[m])
        variances[m] = min((1 - gain) * (1 - gain) * prior + gain * gain * noise, 1e3 * noise)
    averages[BREATH] += state.slopes[k]


def _mix(state: Any, k: int) -> None:
    """Mix the averages, and start any that has fallen out of favour again from the mix."""
    averages, chances, variances = state.averages[k], state.chances[k], state.variances[k]
    mixed, log_variance, total = 0j, 0.0, 0.0
    for m in range(len(averages)):
        say = chances[m] + 1e-12 * (m >= STEADY)
        if k and m < STEADY:
            # A vowel can pass for a quick change in a harmonic, but not for a lasting one, nor
            # for one in the fundamental.
            unrest = state.chances[0, SWITCH]
            if m == BREATH:
                unrest = max(unrest + state.chances[0, BREATH], state.unrest[k])
            odds = unrest / max(1 - unrest, 1e-12)
            say = min(say, odds * odds * odds * (chances[STEADY] + chances[STEADY + 1]))
        mixed += say * averages[m]
        log_variance += say * math.log(variances[m] + TINY)
        total += say
    state.mixed[k], variance = mixed / total, math.exp(log_variance / total)
    for m in range(len(averages)):
        chances[m] += SWITCHING
        averages[m] += SWITCHING / chances[m] * (state.mixed[k] - averages[m])
        variances[m] += SWITCHING / chances[m] * (variance - variances[m])
