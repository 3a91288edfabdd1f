"""The loud tone that carries the true mean on Gaussian input, and how to draw input near it.

A Gaussian signal holds a tone of power s² S(ω) with probability exp(−s² / 2) a step, or exp(−s²)
if it is complex. If the filter's error grows faster than that on some tone, the mean diverges.
Tones are cheapest where the spectrum S peaks. The filter itself is asked how fast it grows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import fft

from adaptlab.checks import Array
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.rule.lanes import LanesRule
from adaptlab.scenarios import Scenario

_GRID = 8192  # Frequencies: enough to find the peak of a pole at radius 0.999.
_USUAL_STRENGTH = 2.3  # The best s for LMS at its mean-square limit, whatever the input.
_LEAST_GROWTH = 0.02  # A bounded error can creep up by less than this, in nepers a step.
_LONGEST_MEMORY = 2048  # Of the input, in samples. Any shorter guess is still unbiased.


@dataclass(frozen=True)
class Tone:
    frequency: float = 0.0  # Radians a sample.
    strength: float = 0.0  # s, the root mean square of the shift in units of the innovation's.
    rate: float = -math.inf  # The log growth a step of the moment, as far as this tone carries it.


def loudest_tone(rule: LanesRule, scenario: Scenario, moment: float = 1.0) -> Tone:
    """The tone whose growth best repays its rarity. It has no strength if errors never grow."""
    frequencies = 2 * np.pi * np.arange(_GRID) / _GRID
    response = _spectrum(scenario, _GRID)
    is_complex = scenario.input.is_complex
    gains = abs(response) * _deviation(scenario)
    if not is_complex:
        frequencies, gains = frequencies[: _GRID // 2 + 1], gains[: _GRID // 2 + 1]

    def growth(places: Array, strengths: Array) -> Array:
        angles = np.outer(frequencies[places], np.arange(_duration(rule)))
        tones = np.exp(1j * angles)
        if not is_complex:
            tones = tones.real * _crest(frequencies[places])[:, None]
        return _growth(rule, scenario, tones * (strengths * gains[places])[:, None])

    # The spectrum's ends, and its peak within each of as many bands as there are lanes to spare.
    bands = np.array_split(np.arange(len(gains)), WIDTH - 2)
    places = np.array([0, _GRID // 2, *(band[gains[band].argmax()] for band in bands)])
    usual = _USUAL_STRENGTH * math.sqrt(max(moment, 0.25))
    found = growth(places, np.full(WIDTH, usual))
    place = places[found.argmax()] if found.max() > _LEAST_GROWTH else gains.argmax()

    best = Tone(strength=usual)
    for ratio in (4.0, 1.2):  # A coarse search, then a fine one.
        strengths = best.strength * np.geomspace(1 / ratio, ratio, WIDTH)
        found = growth(np.full(WIDTH, place), strengths)
        cost = strengths**2 / (1 if is_complex else 2)
        rates = np.where(found > _LEAST_GROWTH, moment * found - cost, -math.inf)
        if rates.max() == -math.inf:
            return Tone()
        best = Tone(float(frequencies[place]), float(strengths[rates.argmax()]), float(rates.max()))
    return best


def tone_constants(tone: Tone, scenario: Scenario, taps: int) -> dict[str, Any]:
    """What `draws` needs to shift the input, and `resampling` to foresee what the shift will do."""
    to_come = _share_to_come(tone.frequency, scenario, taps) if tone.strength else np.zeros(0)
    is_complex, deviation = scenario.input.is_complex, _deviation(scenario)
    amplitude = tone.strength * (1.0 if is_complex else float(_crest(np.array(tone.frequency))))
    coupling = (2 if is_complex else 1) * amplitude / deviation if amplitude else 0.0
    turns = np.exp(1j * tone.frequency * np.arange(len(to_come)))
    return {
        "amplitude": amplitude * deviation,
        "coupling": coupling,
        "pole": np.exp(1j * tone.frequency) * (1 - 1 / (2 + abs(to_come).sum())),
        "foresight": coupling * to_come * turns,
        # The likeliest way to be loud at the start is to have grown so over the input's memory.
        "ramp": abs(to_come).clip(max=1),
    }


def _share_to_come(frequency: float, scenario: Scenario, taps: int) -> Array:
    """How much of an innovation's effect on the tone in the regressor is left after k steps."""
    length = scenario.span(taps) + _LONGEST_MEMORY
    response = fft.ifft(_spectrum(scenario, 8 * length))[:length]
    in_line = np.cumsum(response * np.exp(-1j * frequency * np.arange(length)))
    in_line[taps:] -= in_line[:-taps].copy()
    left = 1 - np.cumsum(in_line) / in_line.sum()
    return np.asarray(left[: 1 + np.flatnonzero(abs(left) > 0.02).max(initial=-1)])


def _spectrum(scenario: Scenario, points: int) -> Array:
    """The response from the input's innovations to the reference, round the unit circle."""
    recipe, delay = scenario.input.recipe(), np.exp(-2j * np.pi * np.arange(points) / points)
    channel = [1.0] if scenario.channel is None else scenario.channel
    zeros = np.convolve(np.asarray(channel), np.append(1, recipe.feedforward))
    return np.asarray(polyval(delay, zeros) / polyval(delay, np.append(1, -recipe.feedback)))


def _deviation(scenario: Scenario) -> float:
    recipe = scenario.input.recipe()
    return math.sqrt(max(recipe.power, recipe.impulses[1]))


def _crest(frequencies: Array) -> Array:
    """The amplitude of a real tone of unit power."""
    return np.where(abs(np.sin(frequencies)) < 1e-9, 1.0, math.sqrt(2))


def _duration(rule: LanesRule) -> int:
    """Long enough to fill the delay line, and to pass through any block or path several times."""
    memory = rule.numbers - rule.filter.taps
    return rule.filter.taps + 63 + min(2 * memory, 2048)


def _growth(rule: LanesRule, scenario: Scenario, tones: Array) -> Array:
    """The log growth a step of the squared error on each tone, once the desired signal stops."""
    steps = tones.shape[1] - rule.filter.taps + 1
    desired = np.zeros((WIDTH, steps))
    desired[:, : steps // 4] = np.random.default_rng(0).standard_normal(steps // 4)
    desired *= math.sqrt(scenario.tamed.desired_power or rule.filter.signal.power)
    errors = rule.replay(LanesRecord(rule.initial_state(), WIDTH), tones[..., None], desired)
    with np.errstate(all="ignore"):
        peaks = np.maximum.accumulate(2 * np.log(abs(errors)), axis=1)
        last = np.maximum((peaks < math.inf).sum(axis=1) - 1, 1)  # Before any overflow.
        lanes = np.arange(WIDTH)
        rise = (peaks[lanes, last] - peaks[lanes, last // 2]) / (last - last // 2)
    return np.asarray(np.nan_to_num(rise, posinf=0.0))
