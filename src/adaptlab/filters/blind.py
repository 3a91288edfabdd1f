"""Blind equalisers: LMS towards a target that is made from the output itself."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, anywhere, dot, energy, from_parts, scale, where
from adaptlab.compiled.records import Record
from adaptlab.filters.base import State
from adaptlab.filters.constellations import Deciding, nearest
from adaptlab.filters.gradient import LMS

RELATIVE_STEP = 0.02  # The default step, times the regressor's mean energy.
CALIBRATION = 200  # Samples over which a stream measures its level, to size the first weights.
LOUDEST = 4.0  # Even a closed eye, which is Gaussian, passes this once in 16,000 samples.


class Blind(Deciding, LMS):
    """Starts from a spike at the centre tap. Given a desired signal, it trains on that instead.

    Symbols have unit power. A given `step` is the textbook's, with a spike of 1. Left out, the
    step and the spike follow the signal's level, and the weights shrink rather than let an output
    pass `LOUDEST`.
    """

    constellation: str | None = field(default=None, kw_only=True)

    needs_step = False

    @property
    def automatic(self) -> bool:
        return self.step is None

    follows_level = automatic

    @property
    def given_step(self) -> float:
        return self.step or 0.0

    @property
    def strongest_pull(self) -> float:
        """A bound on modulus − |y|², which keeps the automatic step stable on any signal."""
        return -0.5 / RELATIVE_STEP if self.automatic else -math.inf

    def start(self) -> dict[str, Any]:
        power, centre = self.signal.power if self.automatic else 1.0, self.signal.centre
        weights = self.zeros(self.size)
        weights[self.taps // 2 * self.signal.channels if centre is None else centre] = power**-0.5
        level_known = not self.automatic or self.signal.covariance is not None
        seen = CALIBRATION if level_known else 1
        return {"weights": weights, "power": power, "seen": seen, "loudest": LOUDEST}

    def load_weights(self, state: Record, weights: Array) -> None:
        state["weights"], state["seen"] = weights, CALIBRATION

    def gain(self, state: State, x: Array, error: Value) -> Value:
        if self.automatic:
            return 2 * RELATIVE_STEP / (len(x) * state.reference_power + energy(x))
        return self.given_step

    def retention(self, state: State) -> Value:
        usual = RELATIVE_STEP / (self.size * state.reference_power)
        return 1 - self.leak * (usual if self.automatic else self.given_step)

    def update_outputs(
        self, state: State, x: Array, desired: Array, error: Array, blind: bool
    ) -> None:
        output = dot(state.weights, x)
        if not blind:  # Training on a signal that is not made of symbols must be free to match it.
            state.loudest = max(state.loudest, 2 * math.sqrt(abs2(desired[0])))
        too_loud = abs2(output) > state.loudest**2
        if self.automatic and anywhere(too_loud):
            shrinking = where(too_loud, state.loudest / abs(output), 1.0)
            scale(state.weights, shrinking)
            output *= shrinking
        if blind:
            desired[0] = self.blind_target(output)
        error[0] = desired[0] - output
        self.descend(state, self.correction(state, x, desired[0], error[0]), x)
        if state.seen < CALIBRATION:
            state.seen += 1
            power = state.power + (abs2(x[0]) - state.power) / state.seen
            scale(state.weights, math.sqrt(state.power / power))
            state.power = power

    def towards_modulus(self, y: Value, modulus: float) -> Value:
        return y + y * max(modulus - abs2(y), self.strongest_pull)


def dispersion(symbols: Array) -> float:
    """Godard's constant E|s|⁴ / E|s|², which makes the right gain a resting point."""
    return float(np.sum(abs(symbols) ** 4) / np.sum(abs(symbols) ** 2)) if symbols.any() else 0.0


class CMA(Blind):
    """The constant-modulus algorithm: e = y (R − |y|²), with R = E|s|⁴ / E|s|².

    It is deaf to phase, so its output may be rotated by any angle.

    Parameters
    ----------
    taps, leak
        As in `LMS`. The weights start as a spike at the centre tap.
    step : float, optional
        Left out, the step and the spike follow the signal's level, and the output is kept within 4.
    constellation : str, optional
        Left out, it is BPSK for a real signal and QPSK for a complex one.

    References
    ----------
    D. N. Godard, "Self-recovering equalization and carrier tracking in two-dimensional data
    communication systems", IEEE Transactions on Communications 28(11), 1980.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 5000)
    >>> output = al.CMA(11).run(np.convolve(sent, [1, 0.3])[:5000]).output
    >>> np.allclose(output[-100:], sent[-105:-5], atol=0.05)
    True
    """

    name = "cma"

    @property
    def modulus(self) -> float:
        return dispersion(self.symbols)

    def blind_target(self, output: Value) -> Value:
        return self.towards_modulus(output, self.modulus)


class MultiModulus(Blind):
    """CMA on the real and imaginary parts apart, which also turns square QAM upright.

    Parameters
    ----------
    taps, step, leak, constellation
        As in `CMA`.

    References
    ----------
    J. Yang, J.-J. Werner and G. A. Dumont, "The multimodulus blind equalization and its generalized
    algorithms", IEEE Journal on Selected Areas in Communications 20(5), 2002.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 5000)
    >>> output = al.MultiModulus(11).run(np.convolve(sent, [1, 0.3])[:5000]).output
    >>> np.allclose(output[-100:], sent[-105:-5], atol=0.05)
    True
    """

    name = "mma"

    @property
    def moduli(self) -> Array:
        return np.array([dispersion(self.symbols.real), dispersion(self.symbols.imag)])

    def blind_target(self, output: Value) -> Value:
        real = self.towards_modulus(output.real, self.moduli[0])
        return from_parts(output, real, self.towards_modulus(output.imag, self.moduli[1]))


class DecisionDirected(Blind):
    """LMS towards the nearest symbol. Most decisions must be right: train it, or give weights.

    Parameters
    ----------
    taps, step, leak, constellation
        As in `CMA`.

    References
    ----------
    R. W. Lucky, "Techniques for adaptive equalization of digital communication systems", Bell
    System Technical Journal 45(2), 1966.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 5000)
    >>> output = al.DecisionDirected(11).run(np.convolve(sent, [1, 0.3])[:5000]).output
    >>> np.allclose(output[-100:], sent[-105:-5], atol=0.05)
    True
    """

    name = "dd"

    def blind_target(self, output: Value) -> Value:
        return nearest(output, self.symbols)
