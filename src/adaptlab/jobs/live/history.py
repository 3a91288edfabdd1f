"""The recent past of the signals, addressed by sample number, in bounded memory.

Each row is a ring that is written twice, end to end. Any span is then contiguous, and no sample
number, however wrong, leads outside the row.
"""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined, with_arrays
from adaptlab.compiled.primitives import abs2, copy
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.jobs.live.scales import Scales

MEAN_MEMORY = 2.0**19  # In samples. So long that taking out the mean leaves every echo whole.
TINY = 1e-300  # Keeps fading sums clear of subnormal numbers, which are slow.
# An offset is there from the start, and clear of chance by so many standard errors. A mean that
# comes later is part of the signal. Left uncancelled, its echo would run away in a loop.
START, CHANCE = 1024, 10.0
DROPOUT = 8  # This many zeros in a row are no signal: the microphone is muted, or a buffer lost.


def new_history(channels: int, microphones: int, scales: Scales, dtype: np.dtype[Any]) -> Record:
    heard = scales.window + 2 * scales.second
    return Record(
        {
            "reference": np.zeros((channels, 2 * (heard + scales.longest + scales.taps)), dtype),
            "desired": np.zeros((microphones, 2 * heard), dtype),
            "known": np.zeros((microphones, 2 * heard), np.float32),  # Zero in a gap, or else one.
            "means": np.zeros(channels + microphones, dtype),
            "variances": np.zeros(channels + microphones),
            "limits": np.zeros(channels + microphones),
            "counts": np.zeros(channels + microphones),
            "zeros": np.zeros(microphones, int),
            "end": 0,  # The desired samples so far.
            "skew": 0,  # The reference samples so far, less those.
        }
    )


def span(rows: Array, start: int, stop: int) -> Array:
    """These samples of each row."""
    first = start % (rows.shape[-1] // 2)
    return rows[..., first : first + stop - start]


@with_arrays
def part(row: Array, start: int, count: int) -> Array:
    """The same of one row, in compiled code."""
    return window(row, start % (len(row) // 2), count)


@outlined
def record(history: Any, reference: Array, desired: Array) -> None:
    """Add a frame, with channels in columns, less the offset of each.

    A gap in the reference is taken for its mean. One in the desired signal holds the last sample.
    """
    channels, end = len(history.reference), history.end
    for c in range(channels):
        _centre(history, c, reference[:, c], history.reference[c], end + history.skew)
    for m in range(len(history.desired)):
        row, zeros = history.desired[m], history.zeros[m]
        _centre(history, channels + m, desired[:, m], row, end)
        samples, known = part(row, end - 1, len(desired) + 1), part(history.known[m], end, 0)
        for n in range(len(desired)):
            zeros = zeros + 1 if desired[n, m] == 0 else 0
            known[n] = zeros < DROPOUT and desired[n, m] == desired[n, m]
            if not known[n]:
                samples[n + 1] = samples[n]
        history.zeros[m] = zeros
        _mirror(row, end - 1, len(desired) + 1)
        _mirror(history.known[m], end, len(desired))
    history.end, history.skew = end + len(desired), history.skew + len(reference) - len(desired)


@outlined
def _centre(history: Any, which: int, samples: Array, row: Array, start: int) -> None:
    mean, variance, seen = history.means[which], history.variances[which], history.counts[which]
    centred, most = part(row, start, len(samples)), history.limits[which]
    for n in range(len(samples)):
        known = samples[n] == samples[n]
        if known and (seen or samples[n] != 0):
            seen = min(seen + 1, MEAN_MEMORY)
            mean += (samples[n] - mean) * (1 / seen)
            if seen <= START:
                variance += (abs2(samples[n] - mean) - variance) * (1 / seen)
                share = seen * abs2(mean) / (seen * abs2(mean) + CHANCE**2 * variance + TINY)
                most = abs(mean) * (2 * share if seen == START else share)
        offset = mean if abs2(mean) <= most**2 else mean * (most / abs(mean))
        centred[n] = samples[n] - offset if known else 0.0
    history.means[which], history.variances[which], history.counts[which] = mean, variance, seen
    history.limits[which] = most
    _mirror(row, start, len(samples))


def _mirror(row: Array, start: int, count: int) -> None:
    """Bring the other copy of a `part` up to date."""
    size = len(row) // 2
    first = start % size
    inside = min(count, size - first)
    copy(window(row, first + size, inside), window(row, first, inside))
    copy(window(row, 0, count - inside), window(row, size, count - inside))
