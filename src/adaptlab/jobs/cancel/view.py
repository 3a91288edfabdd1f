"""The view in which a pair of signals is fitted and judged.

Whitening a signal by its own spectrum would also flatten the interference, and raise the noise of
the reference. So only what the two signals do not share is turned down, and only where it is louder
than at the frequencies which they do share.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp import whitening
from adaptlab.dsp.level import bridged, powers
from adaptlab.dsp.spectra import coherence, information, segment_spectra, transforms
from adaptlab.dsp.whitening import ORDER, SHORT_ORDER, View, widened, with_a_past
from adaptlab.jobs.cancel.pair import Pair
from adaptlab.jobs.cancel.trimming import Threshold, trimmed

SEGMENTS = 32  # The fewest that a spectrum is averaged over.
MOST_SEGMENTS = 128
LONGEST_SEGMENT = 4096
PRESUMED = 0.005  # Information for each bin that the reference is presumed to share, in nats.
LOUD = 0.9  # The quantile of the shared spectrum that counts as the interference's level.
KNEE = 100.0  # In power. What lies less far above the interference, as a talker may, mostly stays.
DEEPEST = 1e12  # The range over which a whitener can be found in double precision.


@dataclass(frozen=True, eq=False)
class PairView(View):
    """`kept` is of the desired signal, and `thresholds` find glitches in each reference channel."""

    thresholds: list[Threshold]

    @classmethod
    def between(cls, pair: Pair, signals: Array, known: Array) -> Self:
        """From rows of the desired signal and the reference's channels, and where each is known."""
        length = segment_length(signals.shape[1])
        trimmings = trimmed(
            signals, known, _order(known, min(SHORT_ORDER, length // 2)), length, pair.is_sound
        )
        trusted = known & ~np.array([trimming.dropped for trimming in trimmings])
        order = _order(trusted, max(length // 4, min(ORDER, length // 2)))
        whole = np.array(list(map(bridged, signals, ~trusted)))
        spectrum, drifts = _unshared(
            whole - whole.mean(axis=1, keepdims=True), trusted.all(axis=0), length, pair.band
        )
        if spectrum.max() < 2:
            order = 0  # Nothing towers over the interference.
        whitener = whitening.whitener_for(spectrum, order, real=signals.dtype.kind != "c")
        # With the gain of a spectrum's whitener at one where that spectrum is at its floor.
        whitener = whitener / np.exp(np.log(spectrum).mean() / 2)
        if drifts and order:
            whitener -= whitener.mean()  # Any ramp fits any other, on held-out samples too.
        return cls(
            whitener,
            with_a_past(trusted[0], order),
            [trimming.threshold for trimming in trimmings[1:]],
        )

    def scaled(self, factors: Array) -> Self:
        """For a reference whose channels have been multiplied by these."""
        pairs = zip(self.thresholds, factors, strict=True)
        return replace(
            self, thresholds=[Threshold(a, size * factor) for (a, size), factor in pairs]
        )

    def glitches(self, reference: Array, known: Array) -> Array:
        """The rows of the whitened reference that an outlier reaches."""
        pairs = zip(self.thresholds, reference.T, strict=True)
        outliers = np.any([threshold.exceeded(each, known) for threshold, each in pairs], axis=0)
        return widened(outliers, 0, self.order)


def segment_length(samples: int) -> int:
    return min(1 << max(samples // SEGMENTS, 8).bit_length() - 1, LONGEST_SEGMENT)


def _order(trusted: Array, most: int) -> int:
    """Each gap costs as many rows as the whitener is long."""
    return min(
        most, trusted.shape[1] // (2 * int(np.count_nonzero(np.diff(trusted.all(axis=0)))) + 1)
    )


def _unshared(
    signals: Array, trusted: Array, length: int, band: tuple[float, float] | None
) -> tuple[Array, bool]:
    """One, plus whatever towers over the level that the signals share; and whether they drift."""
    # Any two signals that drift seem to share that, so it is kept apart.
    trends = scipy.ndimage.uniform_filter1d(signals, 2 * length)
    drift, spectra = segment_spectra(
        np.array([trends, signals - trends]), length, MOST_SEGMENTS, trusted
    )
    agreement, clear = coherence(spectra[1:], spectra[0])
    agreement *= clear | (agreement > 0.5)  # One loud vowel is too little to be clear.
    levels = powers(spectra).mean(axis=1) + 1e-30
    frequencies, (low, high) = abs(transforms(signals).frequencies(length)), band or (0, 0.5)
    inside = (frequencies > low - 1 / length) & (frequencies < high + 1 / length)
    # A path that moves shows no coherence, but lies where the reference is loud.
    played = levels[1:] * inside
    presumed = PRESUMED * inside.sum() * played / played.sum(axis=1, keepdims=True)
    weights = (information(agreement) * inside + presumed).sum(axis=0)
    usual = np.quantile(levels, LOUD, axis=1, weights=weights, method="inverted_cdf")
    shared = levels * np.vstack([agreement.max(axis=0), agreement])
    excess = (levels - shared + powers(drift).mean(axis=1)) / (usual[:, None] + shared)
    drifts = (powers(drift[..., 0]).mean(axis=1) > 10 * (usual + shared[:, 0])).any()
    excess = excess[0] + excess[1:].mean(axis=0)
    return np.asarray(np.minimum(1 + excess**2 / (KNEE + excess), DEEPEST)), bool(drifts)
