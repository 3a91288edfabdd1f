"""Whether a path moves, or a wanted signal only makes it seem to.

On a narrow-band reference, weights that turn at Δ hertz make a tone Δ hertz away. A tracker can
therefore remove a wanted tone near the reference's, and its error falls, even on samples that it
has not seen. But a path that wanders spreads the interference to both sides of the reference's
frequencies, while a wanted tone lies to one side.
"""

import math

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import power, powers
from adaptlab.dsp.spectra import single, stft
from adaptlab.jobs.cancel.piece import Path, Piece
from adaptlab.jobs.cancel.weighted import CELL, DISTORTION

WORTH_FOLLOWING = 0.1  # As a share of the error: half a decibel.
LEAST_FRAMES = 16
SIDE_FRAMES = 32  # Half a minute of frames tells the sides apart from about 0.03 Hz.
TONE_FRAMES = 8
ONE_SIDED = 0.75  # A wanted tone gives one or more, and a gain that wanders freely under a half.
DOUBTFUL = 0.2  # A pulse that keeps crossing a stride gives more, and a tone that swells far less.
SUBSTANTIAL = 0.4  # Of what a tracker adds. A fixed path that removes this much wins a doubt.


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
    for weights in (1, explained / (explained + left / DISTORTION + 1e-20)):
        # Frames two apart do not overlap.
        products = (weights * cross)[:, 2:] * (weights * cross)[:, :-2].conj()
        kept, whole = products.real.sum(axis=(1, 2)), abs(products).sum(axis=(1, 2))
        if (kept > WORTH_FOLLOWING * whole).any():
            return True
    return False


def could_be_wanted(piece: Piece, before: Array, after: Array) -> bool:
    """Whether a tracker's gain, between these errors, lies to one side of a reference tone."""
    length = 2 ** round(math.log2(max(min(2 * piece.second, len(before) / LEAST_FRAMES), 4)))
    errors, reference = (
        stft(single(each * piece.valid), length)
        for each in (np.array([before, after]), piece.aligned.T)
    )
    level = powers(reference).sum(axis=0) + 1e-30
    # Frames two apart do not overlap, so only a tone keeps its phase between them.
    turns = (reference * np.roll(reference, 2, axis=1).conj()).sum(axis=0)
    kept, whole = (
        scipy.ndimage.convolve1d(each, np.ones(TONE_FRAMES), axis=0)
        for each in (turns, (level + np.roll(level, 2, axis=0)) / 2)
    )
    tonality = abs(kept) / whole
    carrier = reference.conj() * (tonality / np.sqrt(level))
    sidebands = stft((errors[:, None] * carrier).transpose(0, 1, 3, 2), SIDE_FRAMES)
    # Summed over the bins first, since a tone between two has more of one sideband in each.
    excess = powers(sidebands).sum(axis=(1, 2)) @ np.sign(np.fft.fftfreq(SIDE_FRAMES)) / SIDE_FRAMES
    one_sided = abs(excess[0] - excess[1]).sum() / (powers(errors[0] - errors[1]).sum() + 1e-30)
    explained, gained = (
        power(each[piece.valid]) for each in (piece.heard - before, before - after)
    )
    return bool(one_sided > (DOUBTFUL if explained > SUBSTANTIAL * gained else ONE_SIDED))
