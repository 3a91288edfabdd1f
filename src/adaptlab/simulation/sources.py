"""Turns the description of a signal into the constants and kernels that draw it."""

from typing import Any

import numpy as np
import scipy
from numba import types
from scipy import fft, linalg

from adaptlab.checks import Array
from adaptlab.compiled.kernels import LanesKernel
from adaptlab.compiled.lanes import COMPLEX, REAL
from adaptlab.compiled.records import Record
from adaptlab.scenarios import Independent, distribution
from adaptlab.scenarios.distributions import Distribution, Family
from adaptlab.scenarios.process import Recipe, Source
from adaptlab.simulation import signals

_LOUD_IMPULSES = 3.0  # Weighted by its square, a Gaussian sample has this many times its power.
_CLUSTERING = 0.5  # The chance that an impulse follows another, which draws rows of any length.
_OTHER_FAMILIES = {Family.UNIFORM: signals.flat, Family.LAPLACE: signals.laplace}


def can_tilt(signal: Source) -> bool:
    """Whether it has a density that can be bent towards loud samples."""
    recipe = signal.recipe()
    return recipe.is_linear and (
        recipe.distribution is None or recipe.distribution.family != Family.DISCRETE
    )


def can_shift(signal: Source) -> bool:
    """Whether it is made of Gaussian innovations, and passes through a delay line."""
    recipe = signal.recipe()
    is_gaussian = recipe.distribution is not None and recipe.distribution.is_gaussian
    return recipe.is_linear and is_gaussian and not isinstance(signal, Independent)


def source_record(
    signal: Source, dtype: type, tilt: float = 1, chance: float = 0, clustered: bool = False
) -> Record:
    """With `tilt`, samples are drawn louder: unbounded ones at that many times their power.

    Impulses are drawn with at least that `chance`. If `clustered`, one is likely to follow another.
    """
    recipe = signal.recipe()
    innovations = recipe.distribution or distribution(
        "complex" if dtype is np.complex128 else "gaussian"
    )
    feedback = recipe.feedback
    table = innovations.points if recipe.recording is None else recipe.recording
    proposal, widening = (
        _tilted(feedback, tilt) if len(feedback) and tilt != 1 else (feedback, tilt)
    )
    spread = np.sqrt(widening)
    log_normaliser = np.log(widening) / (1 if innovations.is_complex else 2)
    if (
        innovations.family == Family.UNIFORM and tilt != 1
    ):  # The density goes as exp(spread · |x| / bound).
        spread = 2.5 * np.log(tilt)
        log_normaliser = np.log(np.expm1(spread) / spread)
    white = _white_kernels(recipe, innovations, dtype)
    kernels = white + _shaping_kernels(recipe, isinstance(signal, Independent), tilt != 1)
    deviation = np.sqrt(recipe.power)
    constants = {
        "kernels": np.zeros(len(kernels), int),
        "white_kernels": len(white),
        "family": int(innovations.family),
        "circular": innovations.is_complex,
        "table": np.asarray([] if table is None else table, dtype).ravel(),
        "channels": 1 if table is None else table[0].size,
        "deviation": deviation,
        "gaussian_scale": (1 if recipe.impulses[0] else deviation)
        * 0.5 ** (innovations.is_complex / 2),
        **_mixture(recipe, tilt, chance, clustered),
        "stability": float(recipe.stability),
        "feedback": feedback.astype(dtype),
        "feedforward": recipe.feedforward.astype(dtype),
        "resonances": 2 * np.cos(2 * np.pi * recipe.frequencies),
        "mixing": recipe.mixing.astype(dtype),
        "proposal": proposal.astype(dtype),
        "spread": spread,
        "log_normaliser": log_normaliser,
    }
    source = Record(constants)
    samples, reals = (
        types.Array(k, 1, "C") for k in (COMPLEX if dtype is np.complex128 else REAL, REAL)
    )
    kinds = source._numba_type_, samples, reals, samples, reals
    source["kernels"] = [kernel.address(*kinds) for kernel in kernels]
    return source


def _white_kernels(recipe: Recipe, innovations: Distribution, dtype: type) -> list[LanesKernel]:
    if recipe.recording is not None:
        return [signals.recording]
    if recipe.stability < 2:
        return [signals.stable]
    if not (recipe.power or recipe.impulses[0]):
        return [signals.silence]
    if innovations.family != Family.GAUSSIAN:
        return [_OTHER_FAMILIES.get(innovations.family, signals.discrete)]
    is_narrower = dtype is np.complex128 and not innovations.is_complex
    return [signals.gaussian, *[signals.real_part] * is_narrower]


def _shaping_kernels(recipe: Recipe, vectors: bool, tilted: bool) -> list[LanesKernel]:
    if recipe.impulses[0]:
        return [signals.impulses]
    if vectors:
        return [signals.louder_vectors] * tilted + [signals.mix_vectors] * bool(len(recipe.mixing))
    colour = [signals.colour_louder] if tilted else [signals.colour] * bool(len(recipe.feedback))
    return colour + [signals.tones] * bool(len(recipe.frequencies))


def _mixture(recipe: Recipe, tilt: float, chance: float, clustered: bool) -> dict[str, Any]:
    """How to draw the background and the impulses, with the impulses at `tilt` times their power.

    The density of each is multiplied by the same exp(θ |x|²), so a faint background hardly changes.
    Pairs are for the background and an impulse; `chances` for the sample after each.
    """
    rare, loud = recipe.impulses
    powers, chances, widening = np.array([recipe.power, loud]), np.full(2, rare), np.ones(2)
    if rare and loud:
        widening = 1 / (1 - (1 - 1 / tilt) * powers / loud)
    if 0 < rare < chance:
        chances[:], widening[1] = chance, max(widening[1], _LOUD_IMPULSES)
    if rare and chance and clustered:
        chances[1] = max(rare, _CLUSTERING)
    return {
        "chances": chances,
        "deviations": np.sqrt(powers * widening),
        "widening": widening,
        "log_widening": np.log(widening),
        "log_odds_quiet": np.log((1 - rare) / (1 - chances)),
        "log_odds_loud": np.log(rare / chances) if rare else np.zeros(2),
    }


def _tilted(feedback: Array, tilt: float) -> tuple[Array, float]:
    """The AR process with density ∝ exp(θ Σ|x|²) times this one's, at `tilt` times the power.

    Its spectrum is 1 / (1/S − θ), so the extra power goes where the signal is already strongest.
    Return its coefficients, and the ratio of the innovations' powers.
    """
    inverse = abs(fft.fft(np.concatenate([[1], -feedback]), 2**15)) ** 2
    wanted = np.mean(1 / inverse) * tilt
    lowest = inverse.min()
    theta = scipy.optimize.brentq(
        lambda share: np.mean(1 / (inverse - share * lowest)) - wanted, 0, 1 - 1e-12
    )
    correlation = fft.ifft(1 / (inverse - theta * lowest))[: len(feedback) + 1]
    correlation = correlation if np.iscomplexobj(feedback) else correlation.real
    proposal = linalg.solve_toeplitz(correlation[:-1], correlation[1:])
    return proposal, float((correlation[0] - np.vdot(correlation[1:], proposal)).real)
