"""Reading a signal between its samples. Polyphase resamplers cannot do a few ppm."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import dot
from adaptlab.compiled.views import window
from adaptlab.dsp.level import known_mean

SINC_ZEROS = 32  # On each side of the interpolator's centre.
SINC_PHASES = 256  # With straight lines between them, the error is below -90 dB.
KAISER_SHAPE = 7.0  # Side lobes near -70 dB.


@cache
def sinc_kernels(stretch: float = 1.0, zeros: int = SINC_ZEROS) -> Array:
    """A windowed sinc for each fraction of a sample, stretched so that nothing aliases."""
    half = math.ceil(zeros * stretch)
    offsets = np.arange(1 - half, half + 1) - np.linspace(0, 1, SINC_PHASES + 1)[:, None]
    kernels = np.sinc(offsets / stretch) * np.i0(KAISER_SHAPE * np.sqrt(1 - (offsets / half) ** 2))
    return np.asarray(kernels / kernels.sum(axis=1, keepdims=True))


def sample_at(source: Array, kernels: Array, place: float) -> Value:
    """The signal at `place`, counted from the last sample under the first half of a kernel."""
    position = place * SINC_PHASES
    whole = int(position)
    phase, samples = whole % SINC_PHASES, window(source, whole // SINC_PHASES, kernels.shape[1])
    early, late = dot(kernels[phase], samples), dot(kernels[phase + 1], samples)
    return early + (position - whole) * (late - early)


@Kernel
def interpolate(source: Array, kernels: Array, first: float, step: float, result: Array) -> None:
    """Sample `source` at `first + n * step`. It must reach a kernel's length past the last."""
    for n in range(len(result)):
        result[n] = sample_at(source, kernels, first + n * step)


def resampled(read: Callable[[slice], Array], first: float, step: float, count: int) -> Array:
    """The columns that `read` gives, at `first + n * step`, filtered so that nothing aliases.

    NaN marks a gap, and the gap comes out no wider.
    """
    if step == 1 and first == round(first):
        return read(slice(round(first), round(first) + count))
    # A drifting clock changes the step too little to need a kernel of its own.
    kernels = sinc_kernels(max(round(step, 2), 1.0))
    start = math.floor(first) - kernels.shape[1] // 2 + 1
    source = read(slice(start, start + math.ceil(step * count) + kernels.shape[1] + 1))
    gaps = np.isnan(source)
    result = np.empty((source.shape[1], count), source.dtype)
    for samples, row in zip(np.where(gaps, known_mean(source), source).T, result, strict=True):
        interpolate(np.ascontiguousarray(samples), kernels, first % 1, step, row)
    if gaps.any():
        result.T[gaps[np.rint(first - start + step * np.arange(count)).astype(int)]] = np.nan
    return result.T
