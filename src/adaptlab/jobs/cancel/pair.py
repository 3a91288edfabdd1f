"""A reference and a desired signal, with the reference brought onto the other's clock."""

from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import centred
from adaptlab.dsp.resampling import resampled
from adaptlab.dsp.whitening import flat
from adaptlab.jobs.cancel.piece import SOUND_RATE
from adaptlab.jobs.cancel.recording import Recording

UNRATED_SECOND = 250  # Stands for the rate when there is none: that of a slow sensor.
LEAST_SECOND = 32  # Fewer samples teach a filter nothing.
PIECE_SECONDS = 20
PIECE_SAMPLES = 2**17, 2**21  # The fewest, and the most over all channels.


@dataclass(frozen=True)
class Alignment:
    """Sample n of the desired signal holds the echo of the reference at n − delay − drift · n."""

    delay: float = 0.0
    drift: float = 0.0

    def at(self, sample: float) -> float:
        return self.delay + self.drift * sample

    def with_drift(self, sample: float, drift: float) -> "Alignment":
        """The same delay at `sample`, and another drift. With none it is a whole number."""
        delay = self.at(sample) - drift * sample
        return Alignment(delay if drift else round(delay), drift)


@dataclass(frozen=True)
class Pair:
    reference: Recording
    desired: Recording
    rate: float | None
    ratio: float = 1.0  # Samples of the reference for each of the desired signal.
    band: tuple[float, float] | None = None  # To be cleaned, in cycles a sample.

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
        samples = resampled(self.reference.columns, first, step, stop - start) - self.reference.mean
        gaps = np.isnan(samples)
        samples[gaps] = 0
        return samples, np.asarray(gaps.any(axis=1))

    def heard(self, span: slice) -> tuple[Array, Array]:
        """The desired signal without its mean here, and its gaps and flat stretches, now zero."""
        desired = self.desired[span]
        desired = centred(np.where(flat(desired), np.nan, desired))
        return np.nan_to_num(desired), np.isnan(desired)
