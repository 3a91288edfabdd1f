"""A quick test of whether a long path moves, which saves running a filter on one that does not."""

import scipy.ndimage

from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import single, stft
from adaptlab.jobs.cancel.piece import Path, Piece
from adaptlab.jobs.cancel.weighted import CELL, DISTORTION

WORTH_FOLLOWING = 0.1  # As a share of the error: half a decibel.
LEAST_FRAMES = 16


def may_move(path: Path, piece: Piece) -> bool:
    """Whether the error that the path leaves keeps its phase to the reference for a while.

    Noise does not. The share that does is about what a tracker could remove. It is measured on
    all of the error, and again on the cells that no second talker fills.
    """
    length = 1 << (max(path.window.stop, int(piece.second) // 4, 64) - 1).bit_length()
    if len(piece.desired) < LEAST_FRAMES * length / 2:
        return True
    error, estimate, reference = (
        stft(single(each * piece.valid), length)
        for each in (piece.desired, piece.removed, piece.aligned.T)
    )
    left, explained = (
        scipy.ndimage.uniform_filter(powers(each), CELL) for each in (error, estimate)
    )
    sizes = abs(reference)
    cross = error * reference.conj() / (sizes + 1e-2 * sizes.mean(axis=1, keepdims=True) + 1e-20)
    for say in (1, explained / (explained + left / DISTORTION + 1e-20)):
        # Frames two apart do not overlap.
        products = (say * cross)[:, 2:] * (say * cross)[:, :-2].conj()
        kept, whole = products.real.sum(axis=(1, 2)), abs(products).sum(axis=(1, 2))
        if (kept > WORTH_FOLLOWING * whole).any():
            return True
    return False
