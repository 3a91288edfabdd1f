"""A reference and a desired signal, with the reference brought onto the other's clock."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import centred, known_mean, size_of
from adaptlab.dsp.resampling import interpolate, sinc_kernels
from adaptlab.jobs.cancel.piece import SOUND_RATE, Path, Piece, Window
from adaptlab.jobs.cancel.recording import Recording

UNRATED_SECOND = 250  # Stands for the rate when there is none: that of a slow sensor.
LEAST_SECOND = 32  # Fewer samples teach a filter nothing.
PIECE_SECONDS = 20
PIECE_SAMPLES = 2**17, 2**21  # The fewest, and the most over all channels.
GAP_REACH = 64  # Lags around the bulk delay that must be known: they hold most of a path's energy.


@dataclass(frozen=True)
class Alignment:
    """Sample n of the desired signal holds the echo of the reference at n − delay − drift · n."""

    delay: float = 0.0
    drift: float = 0.0

    def at(self, sample: float) -> float:
        return self.delay + self.drift * sample

    def bent(self, sample: float, drift: float) -> "Alignment":
        """The same delay at `sample`, and another drift. With none it is a whole number."""
        delay = self.at(sample) - drift * sample
        return Alignment(delay if drift else round(delay), drift)


@dataclass(frozen=True)
class Pair:
    reference: Recording
    desired: Recording
    rate: float | None
    ratio: float = 1.0  # Samples of the reference for each of the desired signal.

    @property
    def channels(self) -> int:
        return self.reference.channels

    @property
    def is_sound(self) -> bool:
        return self.second >= SOUND_RATE

    @property
    def second(self) -> float:
        """The samples in a second, which is the shortest memory that a filter is given."""
        return max(self.rate or UNRATED_SECOND, LEAST_SECOND)

    @property
    def piece_length(self) -> int:
        """About how many samples are worked on at once."""
        wanted = max(round(PIECE_SECONDS * (self.rate or 0)), PIECE_SAMPLES[0])
        return min(wanted, int(PIECE_SAMPLES[1] / self.channels / max(self.ratio, 1)))

    def is_one_signal(self) -> bool:
        """Whether a channel of the reference is the desired signal itself."""
        length, varies = min(len(self.reference), len(self.desired)), False
        same = np.full(self.channels, self.ratio == 1)
        for start in range(0, length, self.piece_length):
            span = slice(start, min(start + self.piece_length, length))
            desired = self.desired[span][:, None]
            same &= ((self.reference.columns(span) == desired) | np.isnan(desired)).all(axis=0)
            varies |= bool(np.nan_to_num(centred(desired)).any())
            if not same.any():
                return False
        return varies

    def aligned(self, start: int, stop: int, alignment: Alignment) -> tuple[Array, Array]:
        """The reference for these samples of the desired signal, and where it was not recorded.

        It comes as columns without their means, and is zero where it was not recorded.
        """
        first = (start - alignment.at(start)) * self.ratio
        step = (1 - alignment.drift) * self.ratio
        if step == 1 and first == round(first):
            samples, gaps = self.reference.filled(round(first), round(first) + stop - start)
            return samples, np.asarray(gaps.any(axis=1))
        kernels = sinc_kernels(max(self.ratio, 1.0))
        half = kernels.shape[1] // 2
        before = math.floor(first) - half + 1
        length = math.ceil(step * (stop - start)) + 2 * half + 1
        source, gaps = self.reference.filled(before, before + length)
        result = np.empty((self.channels, stop - start), source.dtype)
        for samples, resampled in zip(np.ascontiguousarray(source.T), result, strict=True):
            interpolate(samples, kernels, first % 1, step, resampled)
        nearest = np.rint(first - before + step * np.arange(stop - start)).astype(int)
        return result.T, np.asarray(gaps[nearest].any(axis=1))

    def heard(self, span: slice) -> tuple[Array, Array]:
        """The desired signal without its mean here and with zeros for gaps, and where those are."""
        desired = centred(self.desired[span])
        return np.nan_to_num(desired), np.isnan(desired)


@dataclass(frozen=True)
class Stretch:
    """A span of a pair under one alignment, and the sizes that are divided out of its signals."""

    pair: Pair
    span: slice
    alignment: Alignment
    reference_unit: Array
    desired_unit: Array

    @classmethod
    def of(cls, pair: Pair, span: slice, alignment: Alignment) -> Self:
        """In units that give both signals a power of one here."""
        reference = centred(pair.aligned(span.start, span.stop, alignment)[0])
        return cls(pair, span, alignment, size_of(reference), size_of(pair.heard(span)[0]))

    def __len__(self) -> int:
        return int(self.span.stop - self.span.start)

    def piece(self, window: Window) -> Piece:
        desired, gaps = self.pair.heard(self.span)
        reach = max(1, min(GAP_REACH, len(self) // 16))
        near = Window(-(reach // 4), reach)
        read = window | near
        start, stop = self.span.start - read.stop + 1, self.span.stop - read.first
        reference, missing = self.pair.aligned(start, stop, self.alignment)
        valid = ~(gaps | _spoilt(missing[read.stop - near.stop :][: len(self) + reach - 1], near))
        reference = reference / self.reference_unit
        offset = known_mean(np.where(missing[:, None], np.nan, reference))
        reference[~missing] -= offset
        kind = np.result_type(reference, desired)
        reference = reference.astype(kind, copy=False)
        desired = (desired / self.desired_unit).astype(kind, copy=False)
        return Piece(reference, desired, valid, read, self.pair.second, offset).narrowed(window)

    def in_own_units(self, path: Path) -> Path:
        return Path(path.window, path.weights * (self.desired_unit / self.reference_unit))


def _spoilt(missing: Array, window: Window) -> Array:
    """The samples whose window holds a gap. It shrinks where many gaps would leave too few."""
    length = len(missing) - window.taps + 1
    reach = max(1, min(window.taps, length // (4 * int(np.diff(missing).sum()) + 1)))
    spread = scipy.ndimage.maximum_filter1d(missing, reach, origin=(reach - 1) // 2 - reach // 4)
    return np.asarray(spread[window.stop - 1 :][:length])
