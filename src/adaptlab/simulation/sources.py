"""Turns the description of a signal into the constants that `draws` works from."""

from typing import Any

import numpy as np
from scipy import fft, linalg, optimize

from adaptlab.checks import Array
from adaptlab.scenarios import Independent, distribution
from adaptlab.scenarios.distributions import Law
from adaptlab.scenarios.process import Recipe, Source

_LOUD_IMPULSES = 3.0  # Weighted by its square, a Gaussian sample has this many times its power.
_CLUSTERING = 0.5  # The chance that an impulse follows another, which draws rows of any length.


def can_tilt(signal: Source) -> bool:
    """Whether it has a density that can be bent towards loud samples."""
    recipe = signal.recipe()
    return recipe.is_linear and (recipe.law is None or recipe.law.law != Law.DISCRETE)


def can_shift(signal: Source) -> bool:
    """Whether it is made of Gaussian innovations, and passes through a delay line."""
    recipe = signal.recipe()
    is_gaussian = recipe.law is not None and recipe.law.is_gaussian
    return recipe.is_linear and is_gaussian and not isinstance(signal, Independent)


def source_constants(
    signal: Source, dtype: type, tilt: float = 1, chance: float = 0, clustered: bool = False
) -> dict[str, Any]:
    """With `tilt`, samples are drawn louder: unbounded ones at that many times their power.

    Impulses are drawn with at least that `chance`. If `clustered`, one is likely to follow another.
    """
    recipe = signal.recipe()
    law = recipe.law or distribution("complex" if dtype is np.complex128 else "gaussian")
    feedback, table = recipe.feedback, law.points if recipe.recording is None else recipe.recording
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
        "recorded": recipe.recording is not None,
        "table": np.asarray([] if table is None else table, dtype).ravel(),
        "channels": 1 if table is None else table[0].size,
        "deviation": np.sqrt(recipe.power),
        **_mixture(recipe, tilt, chance, clustered),
        "stability": float(recipe.stability),
        "feedback": feedback.astype(dtype),
        "feedforward": recipe.feedforward.astype(dtype),
        "resonances": 2 * np.cos(2 * np.pi * recipe.frequencies),
        "mixing": recipe.mixing.astype(dtype),
        "proposal": proposal.astype(dtype),
        "tilted": tilt != 1,
        "spread": spread,
        "log_normaliser": log_normaliser,
    }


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
        "rare": float(rare),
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
    theta = optimize.brentq(
        lambda share: np.mean(1 / (inverse - share * lowest)) - wanted, 0, 1 - 1e-12
    )
    correlation = fft.ifft(1 / (inverse - theta * lowest))[: len(feedback) + 1]
    correlation = correlation if np.iscomplexobj(feedback) else correlation.real
    proposal = linalg.solve_toeplitz(correlation[:-1], correlation[1:])
    return proposal, float((correlation[0] - np.vdot(correlation[1:], proposal)).real)
