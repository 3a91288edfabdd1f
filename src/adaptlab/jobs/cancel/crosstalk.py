"""Two microphones that hear each other.

The reference then holds some of the wanted talker, and a filter would learn to remove that talker.
So the wanted talker is first taken out of the reference.
"""

from dataclasses import replace

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.convolution import Convolver
from adaptlab.dsp.level import between_frames, frame_means, power, powers, size_of
from adaptlab.dsp.whitening import SHORT_ORDER, robust_whitener, whitened, with_a_past
from adaptlab.jobs.cancel.alignment import Aligner
from adaptlab.jobs.cancel.pair import Alignment, Pair
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.recording import Recording, even_pieces
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.cancel.weighted import WeightedFit

FRAME_SECONDS = 1 / 16
ROOM_FRAMES = 2
LEAST_FRAMES = 8  # Of each talker.
LEAST_CONTRAST = np.log(10)  # Between the two talkers' balances of power in the microphones.
LEAST_ROUND_TRIP = 2  # In samples. Along a path that goes only one way, the two delays cancel.


def without_crosstalk(pair: Pair) -> tuple[Pair, bool]:
    """The pair with a reference that does not hear the wanted talker, and whether it did."""
    if pair.ratio != 1 or not pair.is_sound:
        return pair, False
    given = [pair.reference.channel(k) for k in range(pair.channels)]
    channels = [_unmixed(replace(pair, reference=each)) or each for each in given]
    if channels == given:
        return pair, False
    reference = pair.reference.derived(
        lambda span: np.column_stack([each[span] for each in channels]), pair.reference.shape
    )
    return replace(pair, reference=reference), True


def _unmixed(pair: Pair) -> Recording | None:
    """None unless sound goes both ways, each talker reaching their own microphone first."""
    frame = round(FRAME_SECONDS * pair.second)
    turns = _turns(pair, frame)
    if not turns:
        return None
    near, far = turns
    back = _during(Pair(pair.desired, pair.reference, pair.rate), near, frame)
    if not (returning := Aligner(back[0], drift=0).find(back[1])).clear:
        return None
    forth = _during(pair, far, frame)
    going = Aligner(forth[0], drift=0).find(forth[1])
    delay = round(returning.alignment.delay)
    if not going.clear or going.alignment.delay + delay < LEAST_ROUND_TRIP:
        return None
    # A delay that jumps as the level changes looks the same, but is best fitted the other way.
    window = Window(-frame // 16, ROOM_FRAMES * frame)
    path, left = _fitted(Stretch.of(*back, Alignment(delay)), window)
    inverse = Stretch.of(*_during(pair, near, frame), Alignment(-delay))
    if left > 0.5 or left > 2 * _fitted(inverse, window)[1]:
        return None
    return _without(pair, Path(Window(delay + window.first, window.taps), path.weights), frame // 4)


def _turns(pair: Pair, frame: int) -> tuple[Array, Array] | None:
    """The frames in which the desired signal is the louder by far, and those of the reference."""
    count = min(len(pair.reference), len(pair.desired)) // frame
    if count < 2 * LEAST_FRAMES:
        return None
    sizes = np.zeros((2, count))
    for span in even_pieces(count, max(1, pair.piece_length // frame)):
        for row, recording in zip(sizes, (pair.desired, pair.reference), strict=True):
            block, gaps = recording.filled(span.start * frame, span.stop * frame)
            # Whitened, so that drift or a tone does not fill every frame.
            size, usable = size_of(block), with_a_past(~gaps[:, 0], SHORT_ORDER)
            block = block[:, 0] / size
            white = whitened(block, robust_whitener(block, usable, SHORT_ORDER)) * usable
            row[span] = size * np.sqrt(frame_means(powers(white), frame))
    usual = np.quantile(sizes, 0.9, axis=1, keepdims=True)
    if not usual.all():
        return None
    levels = (sizes / usual) ** 2
    loud = levels.sum(axis=0) > 0.01  # Quieter frames show the balance of the microphones' noise.
    if loud.sum() < 2 * LEAST_FRAMES:
        return None
    balance = np.log(levels[0] + 1e-4) - np.log(levels[1] + 1e-4)
    low, high = np.quantile(balance[loud], [0.03, 0.97])
    near, far = (
        loud & (balance > high - (high - low) / 3),
        loud & (balance < low + (high - low) / 3),
    )
    if high - low < LEAST_CONTRAST or min(near.sum(), far.sum()) < LEAST_FRAMES:
        return None
    return near, far


def _during(pair: Pair, chosen: Array, frame: int) -> tuple[Pair, slice]:
    """The pair with gaps for all but the chosen frames, and the piece that holds most of them."""
    spans = even_pieces(len(chosen), max(1, pair.piece_length // frame))
    best = max(spans, key=lambda span: chosen[span].sum())

    def read(span: slice) -> Array:
        frames = np.minimum(np.arange(span.start, span.stop) // frame, len(chosen) - 1)
        return np.where(chosen[frames], pair.desired[span], np.nan)

    desired = pair.desired.derived(read, pair.desired.shape)
    return replace(pair, desired=desired), slice(best.start * frame, best.stop * frame)


def _fitted(stretch: Stretch, window: Window) -> tuple[Path, float]:
    """The path in the signals' own units, and the share of the power that it leaves."""
    piece = stretch.piece(window)
    fit = WeightedFit(piece)
    fit.fit_plainly()
    fit.refine(1)
    left = power(fit.error(fit.weights) * piece.valid) / (power(piece.desired * piece.valid) or 1)
    return stretch.in_own_units(Path(window, fit.weights)), left


def _without(pair: Pair, path: Path, frame: int) -> Recording:
    """The reference less its echo of the desired signal, and silent where that was most of it."""

    def read(span: slice) -> Array:
        start, stop = (span.start // frame - 2) * frame, (span.stop // frame + 3) * frame
        reference, gaps = (each[:, 0] for each in pair.reference.filled(start, stop))
        desired = pair.desired.filled(start - path.window.stop + 1, stop - path.window.first)[0]
        rest = reference - Convolver(desired, path.window.taps).convolve(path.weights)
        unit = size_of(reference)
        after, before = (
            scipy.ndimage.uniform_filter1d(frame_means(powers(each / unit), frame), 3)
            for each in (rest, reference)
        )
        # What is left of the wanted talker, however faint, is still something to learn from.
        shares = np.clip((after / (before + 1e-30) - 0.1) / 0.2, 0, 1)
        gate = between_frames(shares, frame, stop - start)
        return np.where(gaps, np.nan, gate * rest)[span.start - start : span.stop - start]

    return pair.reference.derived(read, pair.reference.shape)
