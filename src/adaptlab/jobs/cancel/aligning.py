"""Finding the bulk delay and the clock drift between two recordings."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.level import powers, size_of
from adaptlab.dsp.spectra import frames_of, sine_window, single, tapered_ends, transforms
from adaptlab.jobs.cancel.pair import Alignment, Pair

MAX_DRIFT = 1e-3
LEAST_SLIP = 0.03  # In samples over a piece. A filter follows less than this by itself.
LEAST_JUMP = 8  # In samples. A filter follows a smaller one by itself.
CLEAR_PEAK = 8.0  # In standard deviations. The best of a million chance lags reaches about 6.
FADED = 0.3  # A peak below this share of its usual height has gone.
MAX_ABSENCES = 4


@dataclass(frozen=True)
class Finding:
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

    def find(self, span: slice, last: Finding | None = None) -> Finding:
        """Look where the echo last was and, unless it is plainly still there, all around.

        Channels may differ in delay and take turns, so only the one that was found is followed.
        """
        if last and self.pair.channels > 1:
            pair = replace(self.pair, reference=self.pair.reference.channel(last.channel))
            return replace(replace(self, pair=pair).find(span, last), channel=last.channel)
        desired = self.pair.heard(span)[0]
        desired = desired / size_of(desired)
        expected = round((last.alignment if last else self.given).at((span.start + span.stop) / 2))
        if self.delay is not None:
            found = self._measure(span, desired, expected, keep=False)
            alignment = Alignment(self.delay, found.alignment.drift)
            return replace(found, alignment=alignment, absences=())
        found = self._measure(span, desired, expected, keep=last is not None)
        if last and found.clear and found.strength > last.strength / 2:
            return found
        lag = self._search(span, desired, expected)
        if abs(lag - expected) <= LEAST_JUMP:
            return found
        farther = self._measure(span, desired, lag, keep=False)
        # Both look at much the same lags if they are near, and then the old peak stays.
        better = farther.strength > found.strength * (2 if last and found.clear else 1)
        return farther if farther.clear and better else found

    def _reference(self, start: int, stop: int, delay: int) -> Array:
        reference = self.pair.aligned(start, stop, Alignment(delay))[0]
        return np.asarray(reference / size_of(reference))

    def _search(self, span: slice, desired: Array, centre: int) -> int:
        """The lag of the greatest correlation, with every frequency given the same say."""
        most = min(centre + self.pair.piece_length, span.stop)
        recorded = int(len(self.pair.reference) / self.pair.ratio)
        least = min(most, max(centre - self.pair.piece_length, span.start - recorded))
        start, stop = max(span.start - most, 0), min(span.stop - least, recorded)
        if stop <= start:
            return centre
        reference = self._reference(start, stop, 0)
        size = scipy.fft.next_fast_len(len(reference) + len(desired), real=True)
        fft, lags = transforms(reference, desired), np.arange(least, most + 1)
        heard = fft.forward(single(desired * tapered_ends(len(desired), 0.01)), size)
        power = np.zeros(size, np.float32)
        for channel in reference.T:
            cross = heard * fft.forward(single(channel), size).conj()
            sizes = abs(cross)
            power += powers(fft.inverse(cross / (sizes + 1e-3 * np.median(sizes) + 1e-20), size))
        power = power[(lags + start - span.start) % size]
        power = scipy.ndimage.uniform_filter1d(power, 9)  # Drift smears the peak.
        # A reference that repeats itself fits at several lags.
        lags = lags[power >= 0.8 * power.max()]
        return int(lags[abs(lags - centre).argmin()])

    def _measure(self, span: slice, desired: Array, delay: int, keep: bool) -> Finding:
        """Add up the cross-spectra of short segments, turned so as to undo the drift.

        With `keep`, a peak at `delay` is preferred to a rival of up to twice its height.
        """
        length = min(len(desired) // 4, max(4096, int(self.pair.rate or 0) // 3), 2**15)
        length = 1 << (length.bit_length() - 1)
        signals = np.column_stack([desired, self._reference(span.start, span.stop, delay)])
        fft, spectra = transforms(signals), _whitened(single(signals.T), length)
        cross, frequencies = spectra[:1] * spectra[1:].conj(), fft.frequencies(length)
        times = (np.arange(cross.shape[1]) - (cross.shape[1] - 1) / 2) * (length // 2)

        drift = _drift(cross, times, frequencies) if self.drift is None else self.drift
        cross = _turned(cross, times, frequencies, drift)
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
        return Finding(
            span,
            Alignment(delay + int(lags[peak])).bent(span.start + hop - times[0], drift),
            float(strength),
            clear,
            tuple(slice(span.start + a * hop, span.start + (b + 1) * hop) for a, b in runs),
            channel,
        )


def _whitened(signals: Array, length: int) -> Array:
    """Spectra by channel, segment and bin, of about unit size wherever there is sound."""
    tapered = frames_of(signals, length) * single(sine_window(length) ** 2)
    spectra = transforms(signals).forward(tapered)
    power = powers(spectra)
    floor = 1e-2 * power.mean(axis=1, keepdims=True) + 1e-5 * length
    return np.asarray(spectra / np.sqrt(power + floor))


def _turned(cross: Array, times: Array, frequencies: Array, drift: float) -> Array:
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
    drifts = spacing * np.arange(-(steps := int(MAX_DRIFT / spacing)), steps + 1)
    rows = np.rint(np.outer(drifts, frequencies * hop * size)).astype(int) % size
    drift = float(drifts[np.take_along_axis(turning, rows, axis=0).sum(axis=1).argmax()])

    def height(drift: float) -> float:
        return float(powers(_turned(cross, times, frequencies, drift).sum(axis=1)).sum(dtype=float))

    for step in (spacing, spacing / 2, spacing / 4):  # To the top of a parabola through three.
        below, here, above = height(drift - step), height(drift), height(drift + step)
        drift += step * np.clip((above - below) / max(4 * here - 2 * (above + below), 1e-30), -1, 1)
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
