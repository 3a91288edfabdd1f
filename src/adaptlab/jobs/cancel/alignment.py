"""DelayEstimate the bulk delay and the clock drift between two recordings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.delay import innovations, phase_correlation
from adaptlab.dsp.level import frame_means, powers, size_of
from adaptlab.dsp.spectra import frames_of, sine_window, single, transforms, vertex
from adaptlab.jobs.cancel.pair import Alignment, Pair

MAX_DRIFT = 5e-3
FINE_DRIFT = 1e-3  # Past this, a segment slips too far within itself and must be resampled first.
EXCERPT = 2048  # Samples that are stretched to each drift in turn, of a piece cut to 16 times that.
LEAST_SLIP = 0.03  # In samples over a piece. A filter follows less than this by itself.
LEAST_JUMP = 8  # In samples. A filter follows a smaller one by itself.
CLEAR_PEAK = 8.0  # In standard deviations. The best of a million chance lags reaches about 6.
FADED = 0.3  # A peak below this share of its usual height has gone.
MAX_ABSENCES = 4


@dataclass(frozen=True)
class DelayEstimate:
    span: slice
    alignment: Alignment
    strength: float  # About zero by chance, and one if every segment holds nothing but echo.
    clear: bool
    absences: tuple[slice, ...]  # Where the echo's peak is missing, though there is sound.
    channel: int  # Of the reference, whose peak it is.

    @property
    def middle(self) -> int:
        return int(self.span.start + self.span.stop) // 2


@dataclass(frozen=True)
class Aligner:
    """`delay` and `drift` are the caller's, if given."""

    pair: Pair
    delay: float | None = None
    drift: float | None = None

    @property
    def given(self) -> Alignment:
        return Alignment(self.delay or 0.0, self.drift or 0.0)

    def find(self, span: slice, last: DelayEstimate | None = None) -> DelayEstimate:
        """Look where the echo last was and, unless it is plainly still there, all around.

        Channels may differ in delay and take turns, so only the one that was found is followed.
        """
        if last and self.pair.channels > 1:
            pair = replace(self.pair, reference=self.pair.reference.channel(last.channel))
            return replace(replace(self, pair=pair).find(span, last), channel=last.channel)
        samples, gaps = self.pair.heard(span)
        desired = _White(*innovations(samples / size_of(samples), ~gaps))
        expected = last.alignment if last else self.given
        found = self._measure(span, desired, expected, keep=self.delay is None) if last else None
        if not (found and last and found.clear and found.strength > last.strength / 2):
            for other in self._searches(span, desired.samples, expected, found):
                farther = self._measure(span, desired, other, keep=False)
                # Both look at much the same lags if they are near, and then the old peak stays.
                least = found.strength * (2 if last else 1) if found and found.clear else -np.inf
                if farther.clear and farther.strength > least:
                    found = farther
        found = found or self._measure(span, desired, expected, keep=False)
        if found.clear and abs(found.alignment.drift - expected.drift) > FINE_DRIFT / 2:
            found = self._measure(span, desired, found.alignment, keep=True)  # Now without a smear.
        if self.delay is None:
            return found
        return replace(found, alignment=Alignment(self.delay, found.alignment.drift), absences=())

    def _reference(self, start: int, stop: int, alignment: Alignment) -> "_White":
        samples, gaps = self.pair.aligned(start, stop, alignment)
        columns = (innovations(each, ~gaps) for each in (samples / size_of(samples)).T)
        return _White(*map(np.transpose, zip(*columns, strict=True)))

    def _searches(
        self, span: slice, desired: Array, expected: Alignment, found: DelayEstimate | None
    ) -> Iterator[Alignment]:
        """The best delay at the expected drift and, if none was `found` before, over all drifts."""
        expected = _rough(expected, span)
        reach = self.pair.piece_length
        # As far as a piece to either side, where the reference was recorded.
        ends = (np.array([0, len(self.pair.reference) / self.pair.ratio]) + expected.delay) / (
            1 - expected.drift
        )
        start, stop = max(span.start - reach, int(ends[0])), min(span.stop + reach, int(ends[1]))
        if stop - start < LEAST_JUMP:
            return
        reference = self._reference(start, stop, expected).samples
        if self.delay is None:
            lags = np.arange(max(-reach, span.start - stop), min(reach, span.stop - start) + 1)
            power = phase_correlation(reference, desired, lags + start - span.start)
            power = scipy.ndimage.uniform_filter1d(power, 9)  # Drift smears the peak.
            # A reference that repeats itself fits at several lags.
            lags = lags[power >= 0.8 * power.max()]
            if abs(lag := int(lags[abs(lags).argmin()])) > LEAST_JUMP or not found:
                yield replace(expected, delay=expected.delay + lag)
        near = reference[max(span.start - start, 0) : max(span.stop - start, 0)]
        if not found and self.drift is None and len(near) >= EXCERPT:
            sample, lag, drift = _stretched_search(near, desired)
            delay = expected.delay + lag - max(start - span.start, 0)
            if abs(drift) > FINE_DRIFT / 2:
                yield Alignment(delay).with_drift(span.start + sample, drift)

    def _measure(
        self, span: slice, desired: "_White", guess: Alignment, keep: bool
    ) -> DelayEstimate:
        """Add up the cross-spectra of short segments, turned so as to undo the drift.

        With `keep`, a peak at the `guess` is preferred to a rival of up to twice its height.
        """
        length = min(len(desired.samples) // 4, max(4096, int(self.pair.rate or 0) // 3), 2**15)
        length = 1 << (length.bit_length() - 1)
        guess = _rough(guess, span)
        reference = self._reference(span.start, span.stop, guess)
        signals = np.vstack([desired.samples, reference.samples.T])
        fft, spectra = transforms(signals), _whitened(signals, length)
        # Each whitener has turned the phase, which would move the peak.
        turn = (
            fft.forward(reference.whitener.T, length) * fft.forward(desired.whitener, length).conj()
        )
        cross = spectra[:1] * spectra[1:].conj() * single(np.exp(1j * np.angle(turn)))[:, None]
        frequencies = fft.frequencies(length)
        times = (np.arange(cross.shape[1]) - (cross.shape[1] - 1) / 2) * (length // 2)

        drift = (
            _drift(cross, times, frequencies) if self.drift is None else self.drift - guess.drift
        )
        cross = _derotated(cross, times, frequencies, drift)
        total, chance = cross.sum(axis=1), powers(cross).sum(axis=2, dtype=float)
        strength = (powers(total).sum(dtype=float) / (chance.sum() or 1) - 1) / len(times)
        lags = np.arange(-length // 4, length // 4)
        response = fft.inverse(total)[:, lags]
        heights = np.linalg.norm(response, axis=0)
        deviation = np.median(abs(response)) / 0.6745 * np.sqrt(len(total))
        clear = bool(heights.max() > CLEAR_PEAK * deviation)
        peak = np.argmax(heights * (1 + keep * (abs(lags) <= LEAST_JUMP)))

        channel = int(abs(response[:, peak]).argmax())
        shares = np.exp(2j * np.pi * frequencies * lags[peak]).astype(np.complex64)
        presence = (np.sign(response[channel, peak]).conj() * (cross[channel] @ shares)).real
        runs = _absences(presence, chance[channel]) if clear else []
        hop = length // 2
        middle = span.start + hop - times[0]
        alignment = Alignment(guess.at(middle) + int(lags[peak]) * (1 - guess.drift))
        total_drift = guess.drift + drift * (1 - guess.drift) if self.drift is None else self.drift
        return DelayEstimate(
            span,
            alignment.with_drift(middle, total_drift),
            float(strength),
            clear,
            tuple(slice(span.start + a * hop, span.start + (b + 1) * hop) for a, b in runs),
            channel,
        )


class _White(NamedTuple):
    samples: Array
    whitener: Array


def _rough(alignment: Alignment, span: slice) -> Alignment:
    """Without a drift that is small enough to be measured with no resampling."""
    if abs(alignment.drift) > FINE_DRIFT / 2:
        return alignment
    return alignment.with_drift((span.start + span.stop) / 2, 0.0)


def _stretched_search(reference: Array, desired: Array) -> tuple[int, int, float]:
    """Where the reference's loudest excerpt is heard, with what lag, and at what drift.

    Low frequencies need few drifts to be tried, so both signals are averaged down first.
    """
    factor = max(1, len(desired) // (16 * EXCERPT))
    columns, desired = (
        [frame_means(each, factor) for each in reference.T],
        frame_means(desired, factor),
    )
    loudness = scipy.ndimage.uniform_filter1d(powers(np.array(columns)).sum(axis=0), EXCERPT)
    edge = len(loudness) // 4
    start = max(edge + int(loudness[edge:-edge].argmax()) - EXCERPT // 2, 0)
    most, best = math.ceil(MAX_DRIFT * EXCERPT), (-1.0, 0, 0.0)
    for drift in np.arange(-most, most + 1) / EXCERPT:
        places = start + (1 - drift) * np.arange(EXCERPT)
        excerpt = np.transpose([np.interp(places, np.arange(len(each)), each) for each in columns])
        power = phase_correlation(single(excerpt), desired, np.arange(len(desired)))
        best = max(best, (float(power.max()), int(power.argmax()), float(drift)))
    _, heard, drift = best
    return factor * heard, factor * (heard - start), drift


def _whitened(signals: Array, length: int) -> Array:
    """Spectra by channel, segment and bin, of about unit size wherever there is sound."""
    tapered = frames_of(signals, length) * single(sine_window(length) ** 2)
    spectra = transforms(signals).forward(tapered)
    power = powers(spectra)
    floor = 1e-2 * power.mean(axis=1, keepdims=True) + 1e-5 * length
    return np.asarray(spectra / np.sqrt(power + floor))


def _derotated(cross: Array, times: Array, frequencies: Array, drift: float) -> Array:
    if not drift:
        return cross
    angles = np.outer(2 * np.pi * drift * times, frequencies).astype(np.float32)
    return np.asarray(cross * (np.cos(angles) + 1j * np.sin(angles)))


def _drift(cross: Array, times: Array, frequencies: Array) -> float:
    """The drift that adds the segments up best, or zero if none does clearly better.

    Drift turns each bin at a steady rate, so one transform along time tries every drift at once.
    """
    every = max(1, len(frequencies) // 512)
    cross, frequencies = cross[..., ::every], frequencies[::every]
    size, hop, duration = 4 * len(times), times[1] - times[0], times[-1] - times[0]
    turning = powers(scipy.fft.ifft(cross, size, axis=1)).sum(axis=0)
    spacing = 0.5 / duration
    drifts = spacing * np.arange(-(steps := int(FINE_DRIFT / spacing)), steps + 1)
    rows = np.rint(np.outer(drifts, frequencies * hop * size)).astype(int) % size
    drift = float(drifts[np.take_along_axis(turning, rows, axis=0).sum(axis=1).argmax()])

    def height(drift: float) -> float:
        return float(
            powers(_derotated(cross, times, frequencies, drift).sum(axis=1)).sum(dtype=float)
        )

    for step in (spacing, spacing / 2, spacing / 4):  # To the top of a parabola through three.
        below, here, above = height(drift - step), height(drift), height(drift + step)
        drift += step * vertex(below, here, above, most=1)
    worthwhile = abs(drift) * duration > LEAST_SLIP and height(drift) > 1.001 * height(0.0)
    return float(drift) if worthwhile else 0.0


def _absences(presence: Array, variances: Array) -> list[tuple[int, int]]:
    """Runs of segments in which the peak falls well short of what their sound would give."""
    expected = variances * np.maximum(presence, 0).sum() / variances.sum()
    shortfall, runs = FADED * expected - presence, []
    for _ in range(MAX_ABSENCES):
        sums = np.r_[0, np.cumsum(shortfall)]
        stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
        start = int(sums[: stop + 1].argmin())
        missed, noise = expected[start:stop].sum(), np.sqrt(variances[start:stop].sum())
        if stop - start < 3 or missed < CLEAR_PEAK * noise:
            break
        runs.append((start, stop))
        shortfall[start:stop] = -expected.sum()
    return runs
