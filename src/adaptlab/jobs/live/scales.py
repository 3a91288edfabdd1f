"""The lengths that a live canceller works with, which all follow from the rate."""

import math
from dataclasses import dataclass

from adaptlab.filters import RLS, Filter, FrequencyKalman

SOUND_RATE = 4000  # From here up a signal is taken for sound, whose echo lasts.
ROOM_SECONDS = 0.25
MOST_TAPS = 16_384
SENSOR_WEIGHTS = 24  # Over all channels. Slow sensors couple through short paths.
LEAST_SQUARES_SIZE = 48  # Up to this many weights, RLS costs no more than a long Kalman filter.
# Calm enough for 50 dB on a still path. The change detector sees to one that moves.
KALMAN_FORGETTING = 1 - 1e-6
# Decisions need enough samples to rest on, and memory must stay bounded at any rate.
SECOND_SAMPLES = 8000, 192_000
TICKS_A_SECOND = 128
REACH_SECONDS = 2  # Bluetooth and casting to a television take over one.


def usual_taps(rate: float | None, channels: int) -> int:
    if rate and rate >= SOUND_RATE:
        return min(2 ** round(math.log2(ROOM_SECONDS * rate)), MOST_TAPS)
    return max(1, SENSOR_WEIGHTS // channels)


def usual_filter(rate: float | None, channels: int, taps: int | None = None) -> Filter:
    taps = taps or usual_taps(rate, channels)
    if taps * channels > LEAST_SQUARES_SIZE:
        return FrequencyKalman(taps, KALMAN_FORGETTING)
    # With a much shorter memory a filter can follow the wanted signal itself, and eat it.
    memory = max(200 * taps * channels, 2000, 4 * (rate or 0))
    return RLS(taps, forgetting=1 - 1 / float(f"{memory:.1g}"))


@dataclass(frozen=True)
class Scales:
    """In samples."""

    second: int  # A real one for sound. Signals that are slower or faster are treated as sound.
    tick: int  # The spacing of decisions, which is the same however the signal is cut into frames.
    reach: int  # The longest delay that is searched.
    longest: int  # And the longest that can be held, which drift or the user may ask for.
    taps: int

    @classmethod
    def of(cls, rate: float | None, taps: int, reach: int | None, delay: int) -> "Scales":
        second = round(min(max(rate or 0, SECOND_SAMPLES[0]), SECOND_SAMPLES[1]))
        tick = 2 ** round(math.log2(second / TICKS_A_SECOND))
        reach = reach or REACH_SECONDS * second
        return cls(second, tick, reach, max(reach, delay) + second, taps)

    @property
    def lead(self) -> int:
        """Taps before the echo's peak, for a weaker direct path and converters' ringing."""
        return max(self.taps // 32, min(self.taps // 4, 32))

    @property
    def window(self) -> int:
        """The most of the desired signal that a search looks at."""
        return max(self.second // 2, self.reach // 4)

    def ticks(self, seconds: float) -> int:
        return max(1, round(seconds * self.second / self.tick))

    def memory(self, seconds: float) -> float:
        """What a sum keeps from tick to tick, to fade in this time."""
        return math.exp(-self.tick / (seconds * self.second))
