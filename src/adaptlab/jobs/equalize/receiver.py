"""What an equaliser is fed: the signal in rows of one symbol, without its offset and carrier."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.equalize import sync
from adaptlab.jobs.equalize.alphabet import Alphabet
from adaptlab.jobs.equalize.clock import SymbolClock

FEWEST_SYMBOLS = 64
TRIAL_SYMBOLS = 10_000
"""Every choice is made on the first symbols, so that it costs the same for any length."""


@dataclass(frozen=True, eq=False)
class Receiver:
    """The front end for one stream of symbols.

    A row holds the samples of one symbol period, newest first, for every polarisation. So a
    fractionally spaced equaliser, and one output of a butterfly, is a filter of several channels.
    """

    samples: Array
    """Resampled to the clock, with a column a polarisation."""
    clock: SymbolClock
    alphabet: Alphabet
    first: int
    """The row of the first symbol."""
    count: int
    trial: int
    """The symbols that choices are made on."""
    gain: float
    carrier: float = 0.0
    """In cycles a symbol."""
    offset: Array | float = 0.0

    @classmethod
    def starting_at(
        cls, first: int, samples: Array, clock: SymbolClock, alphabet: Alphabet
    ) -> Self:
        """The trial ends if the level drops by 6 dB for good, and the gain gives it unit power."""
        powers = symbol_powers(samples[first * clock.phases :], clock, TRIAL_SYMBOLS)
        trial = int(np.cumsum(powers - powers[:FEWEST_SYMBOLS].mean() / 4).argmax()) + 1
        trial = min(max(trial, FEWEST_SYMBOLS), len(powers))
        gain = float(powers[:trial].mean() or 1) ** -0.5
        return cls(samples, clock, alphabet, first, clock.count - first, trial, gain)

    @property
    def splits_parts(self) -> bool:
        """Real symbols in a complex signal show twice, in its real and its imaginary part."""
        return self.alphabet.is_real and np.iscomplexobj(self.samples)

    @property
    def ends_early(self) -> bool:
        """Whether the signal stops before the recording does."""
        return self.first + self.count < self.clock.count

    @property
    def channels(self) -> int:
        return int(self.clock.phases * self.samples.shape[1] * (1 + self.splits_parts))

    def rows(self, start: int, stop: int) -> Array:
        """Counted from the first symbol's. Outside the recording they are zero."""
        phases = self.clock.phases
        low, high = np.clip([start, stop], -self.first, self.clock.count - self.first)
        part = self.samples[(self.first + low) * phases : (self.first + high) * phases]
        part = (part - self.offset) * self.gain
        if self.carrier:
            times = np.arange(low * phases, high * phases)[:, None]
            part *= sync.derotation(self.carrier / phases, times)
        width = phases * part.shape[1]
        rows = part.reshape(high - low, phases, part.shape[1])[:, ::-1].reshape(high - low, width)
        if self.splits_parts:
            rows = np.hstack([rows.real, rows.imag])
        early = int(np.clip(low - start, 0, stop - start))
        return np.pad(rows, ((early, stop - start - early - len(rows)), (0, 0)))

    def window(self, taps: int, lookahead: int, count: int) -> Array:
        """The rows that `count` symbols need, the first `taps - 1` to fill the delay line."""
        return self.rows(lookahead - taps + 1, lookahead + count)

    def retuned(self, change: float) -> Self:
        """With the carrier offset changed, in cycles a symbol."""
        carrier = self.carrier + change
        # Under a hundredth of a turn in the whole trial is the estimate's own error.
        return replace(self, carrier=carrier if abs(carrier) * self.trial > 0.01 else 0.0)

    def impulse_response(self, weights: Array) -> Array:
        """The weights as one FIR filter for each polarisation of the recording."""
        if self.splits_parts:
            real, imaginary = np.hsplit(weights, 2)
            weights = real - 1j * imaginary
        filters = self.gain * weights.reshape(-1, self.samples.shape[1])
        return self.clock.filter_for_recording(filters)


def symbol_powers(samples: Array, clock: SymbolClock, most: int) -> Array:
    """The mean power in each symbol period, of the first `most`."""
    periods = samples[: most * clock.phases].reshape(-1, clock.phases * samples.shape[1])
    return np.asarray((abs(periods) ** 2).mean(axis=1))
