"""Which outliers of a pair of signals to drop.

Each signal is trimmed at ever lower thresholds, and outliers go only if the two agree better
without them. So a spike goes, and a blink, a heartbeat or a clap that both signals have stays.
"""

from typing import NamedTuple

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import size_of
from adaptlab.dsp.spectra import coherence, information, segment_spectra, single
from adaptlab.dsp.whitening import (
    OUTLIER,
    robust_whitener,
    usual_size,
    whitened,
    widened,
    with_a_past,
)

REACH = 8  # Samples on each side of an outlier that go with it.
SURROUNDINGS = 256  # In samples.
DEPTHS = 4.0 ** np.arange(1, 6)  # How far below its peak a signal may be trimmed.
# The least gain in shared information that is worth trimming for. An outlier in the desired signal
# only adds scatter to a fit, while one in the reference shrinks the whole path.
TRIM_DESIRED, TRIM_REFERENCE = 2.0, 1.1
ALL_THERE_IS = 20.0  # Outliers that share this many times what the rest does are the signal.
BRIEF = 0.02  # As a share of the time.


class Threshold(NamedTuple):
    """A sample is an outlier if the output of a whitener passes a size there."""

    whitener: Array
    size: float

    def exceeded(self, signal: Array, known: Array) -> Array:
        if self.size == np.inf:
            return np.zeros(len(signal), bool)
        white = whitened(signal, self.whitener) * with_a_past(known, len(self.whitener) - 1)
        return widened(abs(white) > self.size, REACH, REACH)


class Trimming(NamedTuple):
    """A whitened signal, trimmed at one threshold."""

    threshold: Threshold
    dropped: Array
    white: Array  # What is left.


def trimmed(
    signals: Array, known: Array, order: int, length: int, is_sound: bool
) -> list[Trimming]:
    """The least trimming of each signal with which they share about as much as they can."""
    ladders = [
        _ladder(signals[k], known[k], order, brief=is_sound and k == 0) for k in range(len(signals))
    ]
    if all(len(ladder) == 1 for ladder in ladders):
        return [ladder[0] for ladder in ladders]
    heard, *played = (
        segment_spectra(np.array([trimming.white for trimming in ladder]), length, signals.shape[1])
        for ladder in ladders
    )
    tables = [coherence(each[:, None], heard) for each in played]
    shared = [information(each * clear).sum(axis=-1) for each, clear in tables]
    most = max(each.max() for each in shared)
    # A few claps in both are too few to be clear, and may be all that there is.
    whole = max((each[0, 0] for each, _ in tables), key=np.mean)
    if whole.mean() > 0.5 and information(whole).sum() > ALL_THERE_IS * most:
        return [ladder[0] for ladder in ladders]
    if not most:  # The path moves, or there is none.
        return [[each for each in ladder if each.dropped.mean() <= BRIEF][-1] for ladder in ladders]

    def first_good(scores: Array, factor: float) -> int:
        return int(np.argmax(factor * scores >= scores.max()))

    first = first_good(np.sum([each.max(axis=0) for each in shared], axis=0), TRIM_DESIRED)
    chosen = [first, *(first_good(each[:, first], TRIM_REFERENCE) for each in shared)]
    return [ladder[k] for ladder, k in zip(ladders, chosen, strict=True)]


def _ladder(signal: Array, known: Array, order: int, brief: bool) -> list[Trimming]:
    """The whitened signal whole, and then trimmed ever further.

    A `brief` outlier also stands out from its surroundings, which a second talker does not.
    """
    usable = with_a_past(known, order)
    whitener = robust_whitener(signal, usable, order)
    white = whitened(signal, whitener) * usable
    sizes, least = abs(white), OUTLIER * usual_size(white[usable])
    trimmings = [
        Trimming(Threshold(whitener, np.inf), sizes < 0, single(white / (sizes.max() or 1)))
    ]
    if brief and sizes.max() > least:
        blocks = np.pad(sizes, (0, -len(sizes) % SURROUNDINGS)).reshape(-1, SURROUNDINGS)
        around = scipy.ndimage.maximum_filter1d(np.sort(blocks)[:, 3 * SURROUNDINGS // 4], 3)
        sizes *= sizes > OUTLIER * np.repeat(around, SURROUNDINGS)[: len(sizes)]
    for size in np.maximum(sizes.max() / DEPTHS, least):
        dropped = widened(sizes > size, REACH, REACH)
        if np.count_nonzero(dropped) > np.count_nonzero(trimmings[-1].dropped):
            left = white * ~dropped
            trimmings.append(
                Trimming(Threshold(whitener, size), dropped, single(left / size_of(left)))
            )
        if size == least:
            break
    return trimmings
