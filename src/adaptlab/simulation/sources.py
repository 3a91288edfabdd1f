"""Turns the description of a signal into the constants and the memory that `draws` works from."""

from typing import Any

import numpy as np
from scipy import fft, linalg, optimize

from adaptlab.checks import Array
from adaptlab.scenarios import (
    AR,
    Impulsive,
    Independent,
    Process,
    Recorded,
    Tones,
    White,
    distribution,
)
from adaptlab.scenarios.distributions import Law
from adaptlab.scenarios.signals import square_root


def can_tilt(signal: Process | Independent) -> bool:
    """Whether it has a density that can be bent towards loud samples."""
    laws = Law.GAUSSIAN, Law.LAPLACE, Law.UNIFORM
    return (
        isinstance(signal, White | AR | Independent)
        and distribution(signal.distribution).law in laws
    )


def can_shift(signal: Process | Independent) -> bool:
    """Whether it is made of Gaussian innovations, and passes through a delay line."""
    return isinstance(signal, White | AR) and distribution(signal.distribution).is_gaussian


def source_constants(signal: Process | Independent, dtype: type, tilt: float = 1) -> dict[str, Any]:
    """With `tilt`, samples are drawn louder: unbounded ones at that many times their power."""
    default = "complex" if dtype is np.complex128 else "gaussian"
    law = distribution(getattr(signal, "distribution", default))
    nothing = np.zeros(0)
    table = nothing if law.points is None else law.points
    feedback, resonances, mixing = nothing, nothing, np.zeros((0, 0))
    power, rare, loud = 1.0, 0.0, 0.0
    match signal:
        case White():
            power = signal.power
        case Impulsive():
            power, rare, loud = signal.background, signal.probability, signal.impulse
        case AR():
            power, feedback = signal.innovation_power, signal.feedback
        case Tones():
            power, resonances = signal.noise, 2 * np.cos(2 * np.pi * np.asarray(signal.frequencies))
        case Recorded():
            table = signal.loop
        case Independent() if np.array_equal(
            signal.matrix, signal.power * np.eye(len(signal.matrix))
        ):
            power = signal.power
        case Independent():
            mixing = square_root(signal.matrix)

    proposal, widening = (
        _tilted(feedback, tilt) if len(feedback) and tilt != 1 else (feedback, tilt)
    )
    spread, log_normaliser = np.sqrt(widening), np.log(widening) / (1 if law.is_complex else 2)
    if law.law == Law.UNIFORM and tilt != 1:  # The density goes as exp(spread · |x| / bound).
        spread = 2.5 * np.log(tilt)
        log_normaliser = np.log(np.expm1(spread) / spread)
    return {
        "law": int(law.law),
        "circular": law.is_complex,
        "recorded": isinstance(signal, Recorded),
        "table": np.asarray(table, dtype),
        "deviation": np.sqrt(power),
        "rare": float(rare),
        "loud_deviation": np.sqrt(loud),
        "feedback": feedback.astype(dtype),
        "resonances": resonances,
        "mixing": mixing.astype(dtype),
        "proposal": proposal.astype(dtype),
        "tilted": tilt != 1,
        "spread": spread,
        "log_normaliser": log_normaliser,
    }


def _tilted(feedback: Array, tilt: float) -> tuple[Array, float]:
    """The AR process with density ∝ exp(θ Σ|x|²) times this one's, at `tilt` times the power.

    Its spectrum is 1 / (1/S − θ), so the extra power goes where the signal is already strongest.
    Return its coefficients, and the ratio of the innovations' powers.
    """
    inverse = abs(fft.fft(np.concatenate([[1], -feedback]), 2**15)) ** 2
    wanted = np.mean(1 / inverse) * tilt
    lowest = inverse.min()
    theta = optimize.brentq(
        lambda share: np.mean(1 / (inverse - share * lowest)) - wanted, 0, 1 - 1e-12
    )
    correlation = fft.ifft(1 / (inverse - theta * lowest))[: len(feedback) + 1]
    correlation = correlation if np.iscomplexobj(feedback) else correlation.real
    proposal = linalg.solve_toeplitz(correlation[:-1], correlation[1:])
    return proposal, float((correlation[0] - np.vdot(correlation[1:], proposal)).real)


def stationary_memory(signal: Process | Independent, runs: int, rng: np.random.Generator) -> Array:
    """What each run remembers of the signal at its start, with shape (runs, anything)."""
    match signal:
        case AR():
            shape = runs, len(signal.feedback)
            draws: Array = rng.normal(size=shape)
            if signal.is_complex:
                draws = (draws + 1j * rng.normal(size=shape)) / np.sqrt(2)
            memory: Array = draws @ square_root(signal.covariance_of(shape[1])).T
            return memory
        case Tones():
            frequencies, powers = np.asarray(signal.frequencies), np.asarray(signal.powers)
            turns = rng.random((runs, len(powers), 1)) - np.outer(frequencies, [0, 1])
            tones: Array = (np.sqrt(powers)[:, None] * np.exp(2j * np.pi * turns)).reshape(runs, -1)
            return tones if signal.is_complex else np.sqrt(2) * tones.real
        case Recorded():
            # Each start is uniform, and together they cover the recording evenly.
            places: Array = (rng.permutation(runs) + rng.random()) / runs * len(signal.loop)
            return places[:, None] // 1
    return np.zeros((runs, 0))
