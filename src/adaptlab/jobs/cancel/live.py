"""Cancelling from the past alone: a loop over a `Canceller`."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.resampling import interpolate, sinc_kernels
from adaptlab.jobs.choosing import Request
from adaptlab.jobs.live import Canceller
from adaptlab.jobs.live.scales import usual_filter

PIECE = 2**14  # Samples read at a time.
# Two recorders may have been started well apart, so files are searched further than a call is.
LONGEST_DELAY_SECONDS = 20
LONGEST_DELAY_SAMPLES = 2**17, 2**21  # The fewest, and the most over all channels.


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, span: slice, /) -> Array: ...


def cancel_live(
    reference: Source,
    desired: Source,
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
    length, channels = desired.shape[0], math.prod(reference.shape[1:])
    filter = usual_filter(rate, channels, request.taps)
    if request.filter or request.step or request.forgetting:
        # There is no trying them first, so take the one that is neither calmest nor liveliest.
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
        heard = _padded(desired, start, stop)[:, 0].astype(dtype)
        cleaned = canceller.process(_resampled(reference, start, stop, ratio), heard)
        write(cleaned[max(canceller.latency - start, 0) :])
    return canceller


def _padded(source: Source, start: int, stop: int) -> Array:
    """These samples in columns, with a gap where there are none."""
    shape = stop - start, math.prod(source.shape[1:])
    samples = np.full(shape, np.nan, np.result_type(source.dtype, float))
    if (low := max(start, 0)) < (high := min(stop, source.shape[0])):
        samples[low - start : high - start] = source[low:high].reshape(high - low, -1)
    return samples


def _resampled(reference: Source, start: int, stop: int, ratio: float) -> Array:
    """The reference for these samples of the desired signal."""
    if ratio == 1:
        return _padded(reference, start, stop)
    kernels, first = sinc_kernels(max(ratio, 1.0)), start * ratio
    before = math.floor(first) - kernels.shape[1] // 2 + 1
    source = _padded(reference, before, math.ceil(stop * ratio) + kernels.shape[1])
    result = np.empty((source.shape[1], stop - start), source.dtype)
    for samples, row in zip(np.ascontiguousarray(source.T), result, strict=True):
        interpolate(samples, kernels, first % 1, ratio, row)
    return result.T
