"""A reference of rare bursts that also hears the wanted signal, as an electrode by the eye does.

Least squares would settle between the blinks' path and the brain's, and remove neither. The brain
is there all the time, so its part drops out of the difference between the correlations during the
bursts and between them. That is Shalvi and Weinstein's identification by non-stationarity.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg

from adaptlab.checks import Array
from adaptlab.dsp.level import moving_mean, powers
from adaptlab.dsp.whitening import widened
from adaptlab.jobs.cancel.piece import Path, Piece
from adaptlab.jobs.cancel.regression import FOLDS, block_sums, outputs
from adaptlab.jobs.cancel.scoring import Candidate

BURST = 4.0  # In power, over the level between the bursts.
RARE = 0.25  # As a share of the time.
LEAK = 0.25  # The least excess of the gain between the bursts, or the least gain against them.


def path_of_bursts(piece: Piece) -> Candidate | None:
    """The path that removes the bursts and does least between them, if there is a leak."""
    steady = piece.detrended(piece.second)  # A baseline that shifts is loud too, but no burst.
    level = moving_mean(powers(steady.aligned).sum(axis=1), piece.second / 8)
    loud = piece.valid & (level > 2 * BURST * np.median(level[piece.valid]))
    quiet = piece.valid & ~widened(loud, piece.window.taps, piece.window.taps)
    least = FOLDS * piece.window.taps * piece.channels // 4
    if not least <= loud.sum() <= RARE * piece.valid.sum() or quiet.sum() < loud.sum():
        return None
    block = -(-len(piece.desired) // FOLDS)
    during, between = (
        block_sums(replace(steady, valid=rows), block) / rows.sum() for rows in (loud, quiet)
    )
    weights = _solved(during.sum(axis=0), between.sum(axis=0))
    # If one path explains everything, that of the bursts has a gain of one between them too.
    output = (between[:, :-1, :-1] @ weights @ weights.conj()).real
    agreement = (between[:, :-1, -1] @ weights.conj()).real
    if not output.any():
        return None
    gain = agreement.sum() / output.sum()
    error = np.linalg.norm(agreement - gain * output) / output.sum()
    if max(gain - 1, -gain) < LEAK + 3 * error:
        return None
    others = [
        _solved(*(each.sum(axis=0) - each[k] for each in (during, between)))
        for k in range(len(during))
    ]
    estimate = outputs(piece.reference, np.array(others)[..., None], block)[:, 0]
    return Candidate(
        piece.desired - estimate, Path(piece.window, weights.reshape(piece.window.taps, -1))
    )


def _solved(during: Array, between: Array) -> Array:
    """In those directions alone in which the bursts stand out."""
    background = between[:-1, :-1] + 1e-9 * during.trace().real * np.eye(len(between) - 1)
    ratios, directions = scipy.linalg.eigh(during[:-1, :-1], background)
    directions, ratios = directions[:, ratios > BURST], ratios[ratios > BURST]
    return np.asarray(
        directions @ (directions.conj().T @ (during - between)[:-1, -1] / (ratios - 1))
    )
