"""A scenario with more or less noise or drift, of the same kind."""

import math
from dataclasses import replace

import numpy as np

from adaptlab import checks
from adaptlab.scenarios import (
    AR,
    ARMA,
    Generated,
    Impulsive,
    Process,
    Recorded,
    Scenario,
    Tones,
    White,
)

VARIED = "noise", "drift"


def varied(scenario: Scenario, name: str, value: float) -> Scenario:
    """With noise of this power, or drift of this mean variance per step and tap."""
    if isinstance(scenario, Generated):
        raise ValueError(f"a generated scenario draws its own {name}, so it can't be varied")
    value = checks.number(name, value, least=0)
    if name == "drift":
        drift = np.asarray(scenario.drift)
        shaped = drift.ndim and drift.any()
        return replace(
            scenario, drift=drift * value / drift.diagonal().real.mean() if shaped else value
        )
    if scenario.channel is not None and scenario.noise == 0:  # As in `Scenario.equalization`.
        return replace(scenario, reference_noise=_at_power(scenario.reference_noise, value))
    return replace(scenario, noise=_at_power(scenario.noise, value))


def _at_power(noise: float | Process, power: float) -> float | Process:
    if not (power and isinstance(noise, Process)):
        return power
    if isinstance(noise, White | AR | ARMA):
        return replace(noise, power=power)
    if 0 < (before := float(noise.autocorrelation(1)[0].real)) < math.inf:
        factor = power / before
        match noise:
            case Impulsive(background, probability, impulse):
                return Impulsive(factor * background, probability, factor * impulse)
            case Tones(_, powers, floor):
                return replace(noise, powers=factor * np.asarray(powers), noise=factor * floor)
            case Recorded():
                return replace(noise, samples=math.sqrt(factor) * noise.loop)
    raise ValueError(f"the scenario's noise has a power of {before:g}, which can't be scaled")
