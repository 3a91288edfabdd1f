"""The view in which a pair of signals is fitted and judged.

Whitening a signal by its own spectrum would also flatten the interference, and raise the noise of
the reference. So only what the two signals do not share is turned down, and only where it is louder
than at the frequencies which they do share. Likewise an outlier is dropped only if the signals
agree better without it: a spike is, and a blink or a clap is not.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp import whitening
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import segment_spectra, single, transforms
from adaptlab.dsp.whitening import ORDER, OUTLIER, View, whitened, widened, with_a_past

SEGMENTS = 32  # The fewest that a spectrum is averaged over.
LONGEST_SEGMENT = 1024
RUNGS = 4.0 ** np.arange(1, 6)  # How far below its peak a signal may be trimmed.
WORTH_TRIMMING = 1.1  # The least gain in shared information.
BRIEF = 0.02  # As a share of the time.
REFERENCE_HEADROOM = 10.0  # In power. A path may well have so much less gain in some band.


class Limit(NamedTuple):
    """A sample is an outlier if the output of a whitener passes a size there."""

    whitener: Array
    size: float

    def exceeded(self, signal: Array, known: Array) -> Array:
        if self.size == np.inf:
            return np.zeros(len(signal), bool)
        order = len(self.whitener) - 1
        wild = with_a_past(known, order) & (abs(whitened(signal, self.whitener)) > self.size)
        return widened(wild, order // 4, order)


@dataclass(frozen=True, eq=False)
class PairView(View):
    """`kept` is of the desired signal, and `limits` find glitches in each reference channel."""

    limits: list[Limit]

    @classmethod
    def between(cls, signals: Array, known: Array, band: tuple[float, float] | None = None) -> Self:
        """From rows of the desired signal and the reference's channels, and where each is known."""
        count = signals.shape[1]
        edges = np.count_nonzero(np.diff(known.all(axis=0)))
        length = min(1 << max(count // SEGMENTS, 8).bit_length() - 1, LONGEST_SEGMENT)
        # Each gap costs as many rows as the whitener is long.
        order = min(ORDER, length // 2, count // (2 * edges + 1))
        limits = _limits(signals, known, order, length)
        sound = np.array(
            [k & ~c.exceeded(s, k) for c, s, k in zip(limits, signals, known, strict=True)]
        )
        spectra = segment_spectra(_bridged(signals, sound), length, 128, sound.all(axis=0))
        frequencies = abs(transforms(signals).frequencies(length))
        low, high = band or (0, 0.5)
        inside = (frequencies > low - 1 / length) & (frequencies < high + 1 / length)
        spectrum = _unshared(spectra, inside)
        whitener = whitening.whitener_for(spectrum, order, real=signals.dtype.kind != "c")
        # With the gain of a spectrum's whitener at one where that spectrum is at its floor.
        whitener = whitener / np.exp(np.log(spectrum).mean() / 2)
        return cls(whitener, with_a_past(known[0], order) & sound[0], limits[1:])

    def scaled(self, factors: Array) -> Self:
        """For a reference whose channels have been multiplied by these."""
        pairs = zip(self.limits, factors, strict=True)
        return replace(self, limits=[Limit(a, size * factor) for (a, size), factor in pairs])

    def glitches(self, reference: Array, known: Array) -> Array:
        pairs = zip(self.limits, reference.T, strict=True)
        return np.asarray(np.any([limit.exceeded(each, known) for limit, each in pairs], axis=0))


def _unshared(spectra: Array, inside: Array) -> Array:
    """What the signals do not share, over its usual level where they share most, plus one."""
    coherence, clear = _coherence(spectra[1:], spectra[0])
    levels = powers(spectra).mean(axis=1) + 1e-30
    levels += 1e-13 * levels.max(axis=1, keepdims=True)
    left = levels[0] * (1 - coherence.max(axis=0))
    weights = _information(coherence * clear) * inside
    if (
        not weights.any()
    ):  # A path that moves shows no coherence, but lies where the reference does.
        weights = levels[1:] * inside / (levels[1:] * inside).sum(axis=1, keepdims=True)
    floor = np.exp(np.average(np.log(left), weights=weights.sum(axis=0)))
    usual = np.exp(np.log(levels[1:]) @ weights.sum(axis=0) / weights.sum())
    stray = (levels[1:] * (1 - coherence) / usual[:, None]).mean(axis=0)
    return np.asarray(1 + left / floor + stray / REFERENCE_HEADROOM)


def _limits(signals: Array, known: Array, order: int, length: int) -> list[Limit]:
    """The least trimming of each signal with which they share about as much as they can."""
    ladders = [_ladder(*each, order) for each in zip(signals, known, strict=True)]
    if all(len(ladder) == 1 for ladder in ladders):
        return [ladder[0].limit for ladder in ladders]
    heard, *played = (
        segment_spectra(np.array([rung.white for rung in ladder]), length, signals.shape[1])
        for ladder in ladders
    )
    tables = [_coherence(each[:, None], heard) for each in played]
    shared = [_information(coherence * clear).sum(axis=-1) for coherence, clear in tables]
    if not any(each.any() for each in shared):
        # A few clicks in both are too few to be clear, and may be all that there is.
        if max(coherence[0, 0].mean() for coherence, _ in tables) > 0.5:
            return [ladder[0].limit for ladder in ladders]
        return [[each.limit for each in ladder if each.share <= BRIEF][-1] for ladder in ladders]

    def first_good(scores: Array) -> int:
        return int(np.argmax(WORTH_TRIMMING * scores >= scores.max()))

    first = first_good(np.sum([each.max(axis=0) for each in shared], axis=0))
    chosen = [first, *(first_good(each[:, first]) for each in shared)]
    return [ladder[k].limit for ladder, k in zip(ladders, chosen, strict=True)]


class _Rung(NamedTuple):
    limit: Limit
    white: Array
    share: float  # Of the samples, that it drops.


def _ladder(signal: Array, known: Array, order: int) -> list[_Rung]:
    """The whitened signal whole, and then trimmed ever further."""
    whitener, usable = View.of(signal, known, order).whitener, with_a_past(known, order)
    white = whitened(signal, whitener) * usable
    sizes, least = abs(white), OUTLIER * whitening.usual_size(white[usable])
    peak = sizes.max()
    rungs = [_Rung(Limit(whitener, np.inf), single(white / (peak or 1)), 0.0)]
    for size in np.unique(np.maximum(peak / RUNGS, least))[::-1] if peak > least else ():
        dropped = widened(sizes > size, order // 4, order)
        if dropped.mean() > rungs[-1].share:
            rungs.append(
                _Rung(Limit(whitener, size), single(white * ~dropped / size), dropped.mean())
            )
    return rungs


def _coherence(first: Array, second: Array) -> tuple[Array, Array]:
    """The squared coherence of spectra by segment and bin, and where chance could not give it."""
    cross = first * second.conj()
    total = powers(cross.sum(axis=-2)).astype(float)
    energies = (powers(each).sum(axis=-2, dtype=float) for each in (first, second))
    coherence = np.minimum(total / (next(energies) * next(energies) + 1e-300), 1 - 1e-6)
    # By chance this ratio is exponential with a mean of one, however uneven the segments are.
    return coherence, total > (np.log(total.size) + 4) * powers(cross).sum(axis=-2)


def _information(coherence: Array) -> Array:
    return np.asarray(-np.log1p(-coherence))


def _bridged(signals: Array, sound: Array) -> Array:
    """With a straight line across whatever is not sound, so that it leaves no step."""
    signals = signals.copy()
    for signal, good in zip(signals, sound, strict=True):
        if good.any() and not good.all():
            signal[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), signal[good])
    return signals
