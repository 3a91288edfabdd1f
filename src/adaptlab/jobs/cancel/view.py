"""The view in which a pair of signals is fitted and judged.

Whitening a signal by its own spectrum would also flatten the interference, and raise the noise of
the reference. So only what the two signals do not share is turned down, and only where it is louder
than at the frequencies which they do share. Likewise an outlier is dropped only if the signals
agree better without it: a spike is, and a blink or a clap is not.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp import whitening
from adaptlab.dsp.level import powers, size_of
from adaptlab.dsp.spectra import segment_spectra, single, transforms
from adaptlab.dsp.whitening import ORDER, OUTLIER, SHORT_ORDER, View, whitened, widened, with_a_past
from adaptlab.jobs.cancel.pair import Pair

SEGMENTS = 32  # The fewest that a spectrum is averaged over.
MOST_SEGMENTS = 128
LONGEST_SEGMENT = 4096
REACH = 8  # Samples on each side of an outlier that go with it.
SURROUNDINGS = 256  # In samples.
PRESUMED = 0.005  # Information for each bin that the reference is presumed to share, in nats.
LOUD = 0.9  # The quantile of the shared spectrum that counts as the interference's level.
RUNGS = 4.0 ** np.arange(1, 6)  # How far below its peak a signal may be trimmed.
# The least gain in shared information that is worth trimming for. An outlier in the desired signal
# only adds scatter to a fit, while one in the reference shrinks the whole path.
TRIM_DESIRED, TRIM_REFERENCE = 2.0, 1.1
ALL_THERE_IS = 20.0  # Outliers that share this many times what the rest does are the signal.
BRIEF = 0.02  # As a share of the time.
KNEE = 100.0  # In power. What lies less far above the interference, as a talker may, mostly stays.
DEPTH = 1000.0  # What lies far above it ends this far below it.
DEEPEST = 1e12  # The range over which a whitener can be found in double precision.


class Limit(NamedTuple):
    """A sample is an outlier if the output of a whitener passes a size there."""

    whitener: Array
    size: float

    def exceeded(self, signal: Array, known: Array) -> Array:
        if self.size == np.inf:
            return np.zeros(len(signal), bool)
        white = whitened(signal, self.whitener) * with_a_past(known, len(self.whitener) - 1)
        return widened(abs(white) > self.size, REACH, REACH)


@dataclass(frozen=True, eq=False)
class PairView(View):
    """`kept` is of the desired signal, and `limits` find glitches in each reference channel."""

    limits: list[Limit]

    @classmethod
    def between(cls, pair: Pair, signals: Array, known: Array) -> Self:
        """From rows of the desired signal and the reference's channels, and where each is known."""
        count = signals.shape[1]
        length = min(1 << max(count // SEGMENTS, 8).bit_length() - 1, LONGEST_SEGMENT)
        rungs = _trimmed(
            signals, known, _order(known, min(SHORT_ORDER, length // 2)), length, pair.is_sound
        )
        sound = known & ~np.array([rung.dropped for rung in rungs])
        order = _order(sound, max(length // 4, min(ORDER, length // 2)))
        spectrum, drifts = _unshared(_bridged(signals, sound), sound.all(axis=0), length, pair.band)
        if spectrum.max() < 2:
            order = 0  # Nothing towers over the interference.
        whitener = whitening.whitener_for(spectrum, order, real=signals.dtype.kind != "c")
        # With the gain of a spectrum's whitener at one where that spectrum is at its floor.
        whitener = whitener / np.exp(np.log(spectrum).mean() / 2)
        if (
            drifts and order
        ):  # A zero at DC, where a ramp would have too little freedom to be judged.
            whitener -= whitener.mean()
        return cls(whitener, with_a_past(sound[0], order), [rung.limit for rung in rungs[1:]])

    def scaled(self, factors: Array) -> Self:
        """For a reference whose channels have been multiplied by these."""
        pairs = zip(self.limits, factors, strict=True)
        return replace(self, limits=[Limit(a, size * factor) for (a, size), factor in pairs])

    def glitches(self, reference: Array, known: Array) -> Array:
        """The rows of the whitened reference that an outlier reaches."""
        pairs = zip(self.limits, reference.T, strict=True)
        wild = np.any([limit.exceeded(each, known) for limit, each in pairs], axis=0)
        return widened(wild, 0, self.order)


def _order(sound: Array, most: int) -> int:
    """Each gap costs as many rows as the whitener is long."""
    return min(most, sound.shape[1] // (2 * int(np.count_nonzero(np.diff(sound.all(axis=0)))) + 1))


def _unshared(
    signals: Array, sound: Array, length: int, band: tuple[float, float] | None
) -> tuple[Array, bool]:
    """One, plus whatever towers over the level that the signals share; and whether they drift."""
    # Any two signals that drift seem to share that, so it is kept apart.
    trends = scipy.ndimage.uniform_filter1d(signals, 2 * length)
    drift, spectra = segment_spectra(
        np.array([trends, signals - trends]), length, MOST_SEGMENTS, sound
    )
    coherence, clear = _coherence(spectra[1:], spectra[0])
    coherence *= clear | (coherence > 0.5)  # One loud vowel is too little to be clear.
    levels = powers(spectra).mean(axis=1) + 1e-30
    frequencies, (low, high) = abs(transforms(signals).frequencies(length)), band or (0, 0.5)
    inside = (frequencies > low - 1 / length) & (frequencies < high + 1 / length)
    # A path that moves shows no coherence, but lies where the reference is loud.
    played = levels[1:] * inside
    presumed = PRESUMED * inside.sum() * played / played.sum(axis=1, keepdims=True)
    weights = (_information(coherence) * inside + presumed).sum(axis=0)
    usual = np.quantile(levels, LOUD, axis=1, weights=weights, method="inverted_cdf")
    shared = levels * np.vstack([coherence.max(axis=0), coherence])
    excess = (levels - shared + powers(drift).mean(axis=1)) / (usual[:, None] + shared)
    drifts = (powers(drift[..., 0]).mean(axis=1) > 10 * (usual + shared[:, 0])).any()
    excess = excess[0] + excess[1:].mean(axis=0)
    return np.asarray(np.minimum(1 + excess**2 / (KNEE + excess / DEPTH), DEEPEST)), bool(drifts)


class _Rung(NamedTuple):
    limit: Limit
    dropped: Array
    white: Array  # What is left.


def _trimmed(signals: Array, known: Array, order: int, length: int, is_sound: bool) -> list[_Rung]:
    """The least trimming of each signal with which they share about as much as they can."""
    ladders = [
        _ladder(signals[k], known[k], order, brief=is_sound and k == 0) for k in range(len(signals))
    ]
    if all(len(ladder) == 1 for ladder in ladders):
        return [ladder[0] for ladder in ladders]
    heard, *played = (
        segment_spectra(np.array([rung.white for rung in ladder]), length, signals.shape[1])
        for ladder in ladders
    )
    tables = [_coherence(each[:, None], heard) for each in played]
    shared = [_information(coherence * clear).sum(axis=-1) for coherence, clear in tables]
    most = max(each.max() for each in shared)
    # A few claps in both are too few to be clear, and may be all that there is.
    whole = max((coherence[0, 0] for coherence, _ in tables), key=np.mean)
    if whole.mean() > 0.5 and _information(whole).sum() > ALL_THERE_IS * most:
        return [ladder[0] for ladder in ladders]
    if not most:  # The path moves, or there is none.
        return [[each for each in ladder if each.dropped.mean() <= BRIEF][-1] for ladder in ladders]

    def first_good(scores: Array, factor: float) -> int:
        return int(np.argmax(factor * scores >= scores.max()))

    first = first_good(np.sum([each.max(axis=0) for each in shared], axis=0), TRIM_DESIRED)
    chosen = [first, *(first_good(each[:, first], TRIM_REFERENCE) for each in shared)]
    return [ladder[k] for ladder, k in zip(ladders, chosen, strict=True)]


def _ladder(signal: Array, known: Array, order: int, brief: bool) -> list[_Rung]:
    """The whitened signal whole, and then trimmed ever further.

    A `brief` outlier also stands out from its surroundings, which a second talker does not.
    """
    usable = with_a_past(known, order)
    whitener = whitening.robust_whitener(signal, usable, order)
    white = whitened(signal, whitener) * usable
    sizes, least = abs(white), OUTLIER * whitening.usual_size(white[usable])
    rungs = [_Rung(Limit(whitener, np.inf), sizes < 0, single(white / (sizes.max() or 1)))]
    if brief and sizes.max() > least:
        blocks = np.pad(sizes, (0, -len(sizes) % SURROUNDINGS)).reshape(-1, SURROUNDINGS)
        around = scipy.ndimage.maximum_filter1d(np.sort(blocks)[:, 3 * SURROUNDINGS // 4], 3)
        sizes *= sizes > OUTLIER * np.repeat(around, SURROUNDINGS)[: len(sizes)]
    for size in np.maximum(sizes.max() / RUNGS, least):
        dropped = widened(sizes > size, REACH, REACH)
        if np.count_nonzero(dropped) > np.count_nonzero(rungs[-1].dropped):
            left = white * ~dropped
            rungs.append(_Rung(Limit(whitener, size), dropped, single(left / size_of(left))))
        if size == least:
            break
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
    """Centred, with a straight line across whatever is not sound, so that it leaves no step."""
    signals = signals.copy()
    for signal, good in zip(signals, sound, strict=True):
        if good.any() and not good.all():
            signal[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), signal[good])
            signal -= signal[good].mean()
    return signals
