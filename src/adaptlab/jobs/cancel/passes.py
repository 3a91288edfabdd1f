"""Running a filter over a piece, forwards and backwards, and merging what the two passes find.

Both errors are a priori. One pass has learned from the past and the other from the future, so
their mistakes partly cancel, and next to a change of path one of them is always converged.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import between_frames, frame_means, powers, size_of
from adaptlab.dsp.spectra import transforms
from adaptlab.filters import Filter, FrequencyKalman, Stream
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.scoring import Candidate

MERGE_FRAMES = 2  # How quickly the balance between two estimates may change.
NOTCH = 0.03  # In power. What the view turns down further than this stays down for a filter.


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

    def __str__(self) -> str:
        return f"{self.filter} forwards and backwards"

    def __call__(self, piece: Piece) -> Candidate:
        piece, mirrored = piece.narrowed(self.window), self.filter
        if type(mirrored) is FrequencyKalman:
            mirrored = _MirroredKalman(**mirrored.parameters())
        # The filter's output must be fit to subtract, so it cannot run on whitened signals.
        desired = _unwhitened(piece.desired * piece.valid, piece.whitener)
        heard = size_of(
            (desired + _unwhitened(piece.removed * piece.valid, piece.whitener))[piece.valid]
        )
        sizes = size_of(piece.original[-len(desired) :][piece.valid])
        reference, desired, stream = piece.original / sizes, desired / heard, self.filter.stream()
        forward = _errors(stream, reference, desired, piece.valid)
        backward = _errors(mirrored.stream(), reference[::-1], desired[::-1], piece.valid[::-1])
        estimate = heard * (
            desired - merged(merged(forward, backward[::-1], piece), desired, piece)
        )
        path = Path(self.window, stream.weights * (heard / sizes))
        return Candidate(piece.less(estimate).desired, path, self, estimate)


def _unwhitened(signal: Array, whitener: Array) -> Array:
    fft, size = transforms(signal, whitener), scipy.fft.next_fast_len(len(signal) + 1024, real=True)
    response = fft.forward(whitener, size)
    inverse = response.conj() / np.maximum(powers(response), NOTCH)
    return np.asarray(fft.inverse(fft.forward(signal, size) * inverse, size)[: len(signal)])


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
    weights = 1 / (frame_means(powers(first) + powers(second), frame) + 1e-30)
    offsets = np.arange(-4 * MERGE_FRAMES, 4 * MERGE_FRAMES + 1)
    kernel = np.exp(-0.5 * (offsets / MERGE_FRAMES) ** 2) * (offsets != 0)
    agreement, spread = (
        scipy.ndimage.convolve1d(weights * frame_means(values, frame), kernel, mode="constant")
        for values in ((second * counted.conj()).real, powers(counted))
    )
    shares = ((agreement + 1e-30) / (spread + 2e-30)).clip(0, 1)
    return np.asarray(second - between_frames(shares, frame, len(gap)) * gap)
