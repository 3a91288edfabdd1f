"""Guards against models that lower the error by eating the wanted signal.

On a narrow-band reference, weights that turn at Δ hertz make a tone Δ hertz away. A fast filter
can therefore remove a wanted tone near the reference's, and its error falls, even on samples that
it has not seen. But a path that wanders spreads the interference to both sides of the reference's
frequencies, while a wanted tone lies to one side.
"""

from dataclasses import replace

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.filters import DivergenceError
from adaptlab.jobs.cancel.piece import Piece
from adaptlab.jobs.cancel.scoring import Candidate, Score, Tracker

NOTICEABLE = 0.05  # As a share of the power.
QUIET = 0.2  # Between bursts, as a share of the mean power; and the least share of the time.
LEAK = 4.0  # In power. A path's gain for the bursts and for the rest seldom differ by so much.


def follows_the_path(run: Candidate, piece: Piece) -> bool:
    """Whether it did clearly better than it does with the reference detuned either way."""
    assert run.tracker
    score = Score.of(run.error, piece)
    shift = 1 / (
        np.pi * (run.tracker.memory or piece.second)
    )  # The edge of the band that it follows.
    for reference in _detuned(piece.reference, shift):
        try:
            rival = Score.of(run.tracker(replace(piece, reference=reference)).error, piece)
        except DivergenceError:
            continue
        if not score.clearly_beats(rival):
            return False
    return True


def eats_a_neighbour(tracker: Tracker, piece: Piece) -> bool:
    """For a filter whose memory is not known, on what a fixed path leaves.

    It does if it would halve a signal like the reference, half a hertz away and at another time,
    or if it removes something here without following the path.
    """
    neighbour = _detuned(piece.aligned, 0.5 / piece.second)[0][:, 0]
    neighbour = np.roll(neighbour, len(neighbour) // 3)
    try:
        if power(tracker(replace(piece, desired=neighbour)).error) < power(neighbour) / 2:
            return True
        run = tracker(piece)
    except DivergenceError:
        return True
    removes = power(run.error) < (1 - NOTICEABLE) * power(piece.desired)
    return removes and not follows_the_path(run, piece)


def without_leaks(candidates: list[Candidate], piece: Piece) -> list[Candidate]:
    """Drop the models that draw on the wanted signal's leak into a reference of rare bursts.

    An electrode by the eye also hears the brain. A long filter learns that between the
    blinks, which shows as a gain there far above the blinks' own. Then the first candidate stays,
    with those that remove the bursts and do least in between. In sound, echo fills the pauses.
    """
    loud, heard = (piece.loudness > 1) & piece.valid, piece.desired
    reach = 2 * min(max(each.taps for each in candidates), piece.frame // 4) + 1
    quiet = (scipy.ndimage.maximum_filter1d(piece.loudness, reach) < QUIET) & piece.valid
    if piece.is_sound or not loud.any() or quiet.mean() < QUIET:
        return candidates
    contrast = piece.loudness[quiet].mean() / piece.loudness[loud].mean()
    expected = (power(heard[loud]) - power(heard[quiet])) * contrast
    between = np.array([power((heard - each.error)[quiet]) for each in candidates])
    removed = power(heard[loud]) - np.array([power(each.error[loud]) for each in candidates])
    useful = removed > removed.max() / 2
    if not (useful.any() and between[useful].min() < LEAK * expected < between.max()):
        return candidates
    kept = useful & (between < 1.5 * between[useful].min())
    return [each for k, each in enumerate(candidates) if k == 0 or kept[k]]


def _detuned(signal: Array, shift: float) -> tuple[Array, Array]:
    """The signal with every frequency moved up by `shift` cycles a sample, and moved down."""
    angle = 2 * np.pi * shift * np.arange(len(signal))[:, None]
    if np.iscomplexobj(signal):
        quadrature: Array = -1j * signal
    else:
        size = scipy.fft.next_fast_len(len(signal), real=True)
        spectrum = scipy.fft.rfft(signal, size, axis=0)
        quadrature = scipy.fft.irfft(-1j * spectrum, size, axis=0)[: len(signal)]
    even, odd = signal * np.cos(angle), quadrature * np.sin(angle)
    return even - odd, even + odd
