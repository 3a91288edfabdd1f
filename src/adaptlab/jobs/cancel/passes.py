"""Running a filter over a piece, forwards and backwards, and merging what the two passes find.

Both errors are a priori. One pass has learned from the past and the other from the future, so
their mistakes partly cancel, and next to a change of path one of them is always converged.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import frame_means, powers
from adaptlab.filters import Filter, FrequencyKalman, Stream
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.scoring import Candidate

MERGE_FRAMES = 2  # How quickly the balance between two estimates may change.
HARM_FRAMES = 16


class _MirroredKalman(FrequencyKalman):
    """Played backwards, an echo swells instead of dying away."""

    @property
    def profile(self) -> Array:
        return super().profile[::-1].copy()


@dataclass(frozen=True)
class TwoPasses:
    """Any adaptive filter, run both ways."""

    window: Window
    filter: Filter
    memory = None

    def __str__(self) -> str:
        return f"{self.filter} forwards and backwards"

    def __call__(self, piece: Piece) -> Candidate:
        piece, mirrored = piece.narrowed(self.window), self.filter
        if type(mirrored) is FrequencyKalman:
            mirrored = _MirroredKalman(**mirrored.parameters())
        stream = self.filter.stream()
        forward = _errors(stream, piece.reference, piece.desired, piece.valid)
        backward = _errors(
            mirrored.stream(), piece.reference[::-1], piece.desired[::-1], piece.valid[::-1]
        )
        error = merged(merged(forward, backward[::-1], piece), piece.desired, piece)
        return Candidate(error, Path(self.window, stream.weights), self)


def _errors(stream: Stream, reference: Array, desired: Array, valid: Array) -> Array:
    line = len(reference) - len(desired)
    desired, valid = np.pad(desired, (line, 0)), np.pad(valid, (line, 0))
    edges = [0, *np.flatnonzero(np.diff(valid)) + 1, len(valid)]
    errors = []
    for start, stop in pairwise(edges):
        stream.frozen = not valid[start]
        errors.append(stream.process(reference[start:stop], desired[start:stop]).error)
    return np.concatenate(errors)[line:]


def merged(first: Array, second: Array, piece: Piece) -> Array:
    """The error of the best mix of two estimates. Quiet frames show echo, and count most.

    A frame's balance comes from the frames around it, so that it cannot fit the wanted signal.
    """
    gap, frame = second - first, piece.frame
    counted = gap * piece.valid
    say = 1 / (frame_means(powers(first) + powers(second), frame) + 1e-30)
    offsets = np.arange(-4 * MERGE_FRAMES, 4 * MERGE_FRAMES + 1)
    kernel = np.exp(-0.5 * (offsets / MERGE_FRAMES) ** 2) * (offsets != 0)
    agreement, spread = (
        scipy.ndimage.convolve1d(say * frame_means(values, frame), kernel, mode="constant")
        for values in ((second * counted.conj()).real, powers(counted))
    )
    return np.asarray(second - _by_sample((agreement + 1e-30) / (spread + 2e-30), piece) * gap)


def harmless(error: Array, piece: Piece) -> Array:
    """The estimate behind an error, faded out where subtracting it would add power."""
    after, before = (
        scipy.ndimage.gaussian_filter1d(
            frame_means(powers(each) * piece.valid, piece.frame), HARM_FRAMES
        )
        for each in (error, piece.heard)
    )
    share = (1.5 - after / (before + 1e-30)) / 0.4  # All of it up to +0.4 dB, none from +1.8.
    return np.asarray(_by_sample(share, piece) * (piece.heard - error))


def _by_sample(shares: Array, piece: Piece) -> Array:
    middles = piece.frame * (np.arange(len(shares)) + 0.5)
    return np.asarray(np.interp(np.arange(len(piece.desired)), middles, shares.clip(0, 1)))
