"""The evidence on one stream of symbols: errors where the truth is known, the eye elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import scipy.signal

from adaptlab.checks import Array
from adaptlab.jobs.equalize.alphabet import Alphabet
from adaptlab.jobs.equalize.equalizer import NO_SYMBOLS
from adaptlab.jobs.equalize.tracking import Tracked

FEWEST_SCORED = 8
STRETCH = 128
"""Symbols that are judged together: enough to know the noise's power within a tenth."""
SHUT = 0.05
"""The expected error rate above which decisions no longer hold an equaliser in place."""
OPENING = 8
"""Stretches in which an equaliser has its chance to lock."""
MATCHED_SYMBOLS = 20_000
"""Of the known symbols, those that a blind output is aligned by."""
ENDING = 16
"""Symbols at the end, which the channel smears or leaves empty: they are kept, but not scored."""


@dataclass(frozen=True)
class Match:
    """Symbol `origin + k` of an output, times `rotation`, is known symbol `k`."""

    origin: int = 0
    rotation: complex = 1
    strength: float = 0.0


@dataclass(frozen=True, eq=False)
class Score:
    tracked: Tracked
    sent: Array
    match: Match

    @cached_property
    def span(self) -> range:
        """Not training symbols, nor those at either end for which the filter lacks samples."""
        tracked = self.tracked
        first = max(len(tracked.known) or tracked.start.taps, self.match.origin)
        stop = tracked.whole - ENDING
        return range(first, stop) if stop - first >= FEWEST_SCORED else range(tracked.whole)

    @cached_property
    def checked(self) -> range:
        """The part of the span whose symbols are known, and were not learned from."""
        first = max(self.span.start, len(self.tracked.known), self.match.origin)
        stop = min(self.span.stop, self.match.origin + len(self.sent))
        return range(first, stop if stop - first >= FEWEST_SCORED else first)

    def truth(self, part: range) -> Array:
        known = self.sent[part.start - self.match.origin : part.stop - self.match.origin]
        return np.asarray(known / self.match.rotation)

    @cached_property
    def wrong(self) -> Array:
        """For each checked symbol, whether its decision is wrong."""
        truth = self.tracked.receiver.alphabet.decide(self.truth(self.checked))
        return np.asarray(within(self.tracked.decisions, self.checked) != truth)

    @property
    def errors(self) -> Array:
        """The output's distance from the checked symbols or, with none, from its decisions."""
        if self.checked:
            return np.asarray(within(self.tracked.symbols, self.checked) - self.truth(self.checked))
        return within(self.tracked.symbols - self.tracked.decisions, self.span)

    @cached_property
    def edges(self) -> Array:
        """Where each stretch of the span starts, and where the last one stops."""
        count = max(1, len(self.span) // STRETCH)
        return np.linspace(self.span.start, self.span.stop, count + 1).astype(int)

    def by_stretch(self, values: Array) -> Array:
        sums = np.add.reduceat(values[: self.span.stop], self.edges[:-1])
        return np.asarray(sums / np.diff(self.edges))

    @cached_property
    def expected(self) -> Array:
        """The error rate that each stretch's eye lets one expect."""
        tracked = self.tracked
        # Weights that were fitted to these same decisions make them look nearer than they are.
        fitted = tracked.start.size / tracked.receiver.trial
        mse = self.by_stretch(tracked.squared_errors) / (1 - min(fitted, 0.5)) ** 2
        return tracked.error_rate(mse)

    @cached_property
    def rates(self) -> Array:
        """Each stretch's error rate: counted where the symbols are known, else expected."""
        risks = np.pad(self.expected.repeat(np.diff(self.edges)), (self.span.start, 0))
        within(risks, self.checked)[:] = self.wrong
        return self.by_stretch(risks)

    @cached_property
    def error_rate(self) -> float:
        return float(np.average(self.rates, weights=np.diff(self.edges)))


def signal_end(tracked: Tracked) -> int | None:
    """The symbols to keep, if after some point there is nothing but noise."""
    score, receiver = Score(tracked, NO_SYMBOLS, Match()), tracked.receiver
    is_open = score.expected < SHUT
    if not is_open.any():
        return None
    opens = int(is_open.argmax())
    shuts = opens + int(np.append(is_open[opens:], False).argmin())
    start, equalizer = int(score.edges[shuts - 1]), tracked.start
    noise = np.median(score.by_stretch(tracked.squared_errors)[opens:shuts])
    quiet = np.clip(2 * noise, 0.01, 0.4)  # A signal 20 dB down has ended, however clean the link.
    window = receiver.window(equalizer.taps, equalizer.lookahead + start, receiver.count - start)
    powers = abs(equalizer.forward(window)) ** 2
    length = int(np.cumsum(powers - quiet).argmax())
    has_ended = length < 4 * STRETCH and length + ENDING < len(powers)
    return start + length + ENDING // 2 if has_ended else None


def within(values: Array, part: range) -> Array:
    return values[part.start : part.stop]


def best_match(symbols: Array, sent: Array, alphabet: Alphabet) -> Match:
    """A blind equaliser cannot know the delay, nor which way up the constellation stands."""
    sent = sent[:MATCHED_SYMBOLS]
    agreement = scipy.signal.correlate(symbols, sent)
    peak = int(abs(agreement).argmax())
    rotations = np.exp(2j * np.pi * np.arange(alphabet.symmetry) / alphabet.symmetry)
    rotation = rotations[(rotations * agreement[peak]).real.argmax()]
    rotation = round(rotation.real) if alphabet.is_real else complex(rotation)
    return Match(
        peak - len(sent) + 1, rotation, abs(agreement[peak]) / min(len(symbols), len(sent))
    )


def matched(outputs: Sequence[Tracked], sent: Array) -> list[Score]:
    """For each column of `sent`, the blind output that carries it."""
    scores = [
        [
            Score(out, column, best_match(out.symbols, column, out.receiver.alphabet))
            for out in outputs
        ]
        for column in sent.T
    ]
    orders = permutations(range(len(outputs)), len(scores))
    pairings = ([row[k] for row, k in zip(scores, order, strict=True)] for order in orders)
    return max(pairings, key=lambda pairing: sum(score.match.strength for score in pairing))
