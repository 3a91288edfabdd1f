"""The steady excess error of CMA, by the energy argument of Mai and Sayed.

The output is taken to be a multiple of the symbol plus a Gaussian remainder, which holds the noise
and the interference that the Wiener equaliser leaves, and the excess error itself. With no
remainder this is their formula.
"""

from dataclasses import replace

import numpy as np

from adaptlab.filters import CMA, Filter
from adaptlab.filters.blind import RELATIVE_STEP
from adaptlab.filters.rule import describe
from adaptlab.scenarios import Generated, Scenario, White, distribution
from adaptlab.theory.errors import NoTheory

_ROUNDS = 200


def symbol_recovery(f: Filter, scenario: Scenario) -> Scenario | None:
    """The scenario whose desired signal is the symbol that a prepared blind filter starts nearest.

    It is None unless the input is symbols, and the channel stands still.
    """
    source = scenario.input
    if isinstance(scenario, Generated) or scenario.channels > 1 or scenario.drifts:
        return None
    if not isinstance(source, White) or distribution(source.distribution).points is None:
        return None
    weights = describe(f).initial_state()["weights"]
    response = np.convolve(
        weights, np.asarray([1] if scenario.channel is None else scenario.channel)
    )
    pulse = np.zeros(int(abs(response).argmax()) + 1, complex if scenario.is_complex else float)
    pulse[-1] = source.power**-0.5  # A blind filter gives its output unit power.
    return replace(scenario, plant=pulse, noise=0.0, jump=None)


def steady_excess(f: CMA, scenario: Scenario) -> tuple[float, float]:
    """The excess over the Wiener equaliser's error: from gradient noise, and from CMA's gain.

    `f` is prepared, and `scenario` is from `symbol_recovery`.
    """
    assert isinstance(scenario.input, White)
    symbols, floor = distribution(scenario.input.distribution), scenario.minimum_mse(f.taps)
    parts = 2 if symbols.is_complex else 1
    if f.leak or (scenario.is_complex and not symbols.is_complex):
        raise NoTheory("the formula for CMA allows no leak, nor real symbols in complex signals")
    gaussian = 1 + 2 / parts, (1 + 2 / parts) * (1 + 4 / parts)  # E|z|⁴ and E|z|⁶
    fourth, sixth = symbols.kurtosis, symbols.moment(3, 3).real
    load = f.step * f.taps * scenario.reference_power(f.taps) if f.step else RELATIVE_STEP
    noise, output = 0.0, 1 - floor  # The Wiener equaliser's output power.
    for _ in range(_ROUNDS):
        # Moments of the output at unit power, of which the symbol has the share a.
        b = floor + (1 - floor) * noise
        a = 1 - b
        m4 = a**2 * fourth + gaussian[0] * b * (2 * a + b)
        m6 = a**3 * sixth + b * (3 + 12 / parts) * (a**2 * fourth + gaussian[0] * a * b)
        m6 += gaussian[1] * b**3
        power = f.modulus / m4  # Where the mean update along the weights is zero.
        slope = power * (gaussian[0] - m4)
        noise_gain = power**2 * (m6 - m4**2)
        noise, before = load * noise_gain / (2 * slope), noise
        if not 0 <= noise < 0.5:
            return np.inf, np.inf
        if abs(noise - before) <= 1e-12 * noise:
            break
    return power * noise, (np.sqrt(power * (1 - noise)) - np.sqrt(output)) ** 2
