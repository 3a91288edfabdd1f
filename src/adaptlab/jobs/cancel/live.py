"""Cancelling from the past alone: a loop over a `Canceller`."""

from collections.abc import Callable

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.resampling import resampled
from adaptlab.jobs.cancel.recording import Recording
from adaptlab.jobs.live import Canceller
from adaptlab.jobs.live.scales import usual_filter
from adaptlab.jobs.request import Request

PIECE = 2**14  # Samples read at a time.
# Two recorders may have been started well apart, so files are searched further than a call is.
LONGEST_DELAY_SECONDS = 20
LONGEST_DELAY_SAMPLES = 2**17, 2**21  # The fewest, and the most over all channels.


def cancel_live(
    reference: Recording,
    desired: Recording,
    write: Callable[[Array], object],
    *,
    rate: float | None,
    ratio: float = 1.0,
    request: Request,
    delay: int | None = None,
    drift: float | None = None,
    suppress: bool = False,
) -> Canceller:
    """Hand the cleaned signal to `write` piece by piece, with the canceller's latency taken off.

    `ratio` is the reference's rate over `rate`. In either signal NaN marks a gap.
    """
    length, channels = len(desired), reference.channels
    filter = usual_filter(rate, channels, request.taps)
    if request.filter or request.step or request.forgetting:
        # There is no trying them first, so take the one that is neither slowest nor fastest.
        speeds = request.candidates(filter.name, filter.taps, channels, LONGEST_DELAY_SAMPLES[0])
        filter = speeds[len(speeds) // 2]
    reach = max(round(LONGEST_DELAY_SECONDS * (rate or 0)), LONGEST_DELAY_SAMPLES[0])
    dtype = np.result_type(reference.dtype, desired.dtype, float)
    canceller = Canceller(
        rate,
        channels,
        suppress,
        filter=filter,
        delay=None if delay is None else min(delay, length),
        drift=drift,
        max_delay=min(reach, length, LONGEST_DELAY_SAMPLES[1] // channels),
        dtype=dtype,
        gaps=True,
    )
    for start in range(0, length + canceller.latency, PIECE):
        stop = min(start + PIECE, length + canceller.latency)
        heard = desired.columns(slice(start, stop))[:, 0].astype(dtype)
        played = resampled(reference.columns, start * ratio, ratio, stop - start)
        cleaned = canceller.process(played, heard)
        write(cleaned[max(canceller.latency - start, 0) :])
    return canceller
