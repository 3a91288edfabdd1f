"""Finding the hum in a piece of signal.

Each harmonic is shifted to zero frequency and averaged over a few cycles, which leaves a slow
complex amplitude. All the fitting is done on those, and on a signal without its baseline.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.ndimage
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.guard import harmless_by_band, harmless_by_line
from adaptlab.dsp.level import between_frames, bridged, frame_means, power
from adaptlab.dsp.whitening import View
from adaptlab.jobs.hum import amplitudes
from adaptlab.jobs.hum.amplitudes import TINY, WIDTHS, lines_in, precisions, smoothed
from adaptlab.jobs.hum.carriers import demodulated, modulated
from adaptlab.jobs.hum.frequency import FIRST_HARMONICS, search, wander
from adaptlab.jobs.hum.harmonics import TOWERING, are_mains, folded, harmonics_of

FRAME_CYCLES = 2  # Between amplitudes. Their windows are twice as long, and null other harmonics.
MOST_ROUNDS = 3


@dataclass(frozen=True)
class Hum:
    waveform: Array
    harmonics: list[int]
    phase: Array  # Of the fundamental, at each sample.


def find_hum(signal: Array, gaps: Array, nominals: Sequence[float]) -> Hum | None:
    """The hum in a signal, near one of some frequencies given in cycles a sample."""
    cycle = round(1 / nominals[0])
    seen = rest = _detrended(signal, gaps, cycle)
    gain = _levelling(seen, cycle)
    frequency, deviation, shown = search(gain * seen, nominals)
    orders = harmonics_of(frequency)
    if not are_mains(orders, np.isin(orders, shown), deviation):
        return None
    lines, hum = _Lines(seen, gaps, frequency, shown, cycle), np.zeros(len(signal))

    # A line that has folded back may lie beside another, so each zone is fitted to what the others
    # leave. Steady lines come first, lest one amplitude be made to follow the beat of two.
    zones = np.floor(2 * frequency * orders)
    for widths in [WIDTHS[:1]] * int(zones.any()) + [WIDTHS] * MOST_ROUNDS:
        before, queue = power(gain * rest), [0]
        for zone in queue:
            hum += lines.refit(rest, np.flatnonzero(zones == zone), widths)
            if not are_mains(orders, lines.present & np.isin(orders, shown), deviation):
                return None
            rest = _detrended(signal - hum, gaps, cycle)
            if zone == 0 and len(rows := np.flatnonzero(zones)):
                queue += sorted(set(zones[rows[lines.examine(rest, rows)[0]]]))
        is_coupled = len(queue) > 1 or gaps.any() or lines.images[lines.present].min() < 0.2
        if len(widths) > 1 and (not is_coupled or power(gain * rest) > before / 1.2):
            break
    sizes = np.linalg.norm(lines.fitted, axis=0)
    if is_stepped := np.any(abs(sizes[4:] - sizes[:-4]) > 0.2 * sizes[4:]):
        hum *= _sharpening(seen, seen - rest, lines.hop, cycle)
    for guard in (harmless_by_band, harmless_by_line):  # A band hides what lies beside loud hum.
        hum = guard(bridged(signal, gaps), bridged(hum, gaps), View(np.ones(1), ~gaps))
    if is_stepped:
        is_low = scipy.ndimage.minimum_filter1d(sizes, 25) < sizes.max() / 20
        is_louder = _is_louder(seen, _detrended(signal - hum, gaps, cycle), cycle)
        hum *= ~(is_louder & (_by_sample(is_low, lines.hop, len(hum)) > 0))
    return Hum(hum * ~gaps, orders[lines.present].tolist(), lines.phase)


class _Lines:
    """The mains' phase, and the amplitudes of its harmonics with a row for each."""

    def __init__(self, seen: Array, gaps: Array, frequency: float, shown: Array, cycle: int):
        self.orders, self.hop = harmonics_of(frequency), round(FRAME_CYCLES / frequency)
        self.frequencies = frequency * self.orders
        self.images = self.hop * folded(2 * self.frequencies)  # How far off, in cycles a frame.
        self.passed = 1 - scipy.special.diric(2 * np.pi * self.frequencies[:, None], cycle) ** 2
        shares = frame_means(~gaps, self.hop)
        self.shares = np.maximum((shares[:-1] + shares[1:]) / 2, 1e-3)
        self.known = self.shares**4
        self.fitted = np.zeros((len(self.orders), len(self.known)), complex)
        self.present = np.zeros(len(self.orders), bool)
        # While the hum is off the phase is a guess, and a harmonic multiplies its error.
        self.may_stray = (self.orders < 3) | np.isin(self.orders, shown)
        self.phase = 2 * np.pi * frequency * np.arange(len(seen))
        guides = self.orders[self.frequencies < 0.49][: 4 * FIRST_HARMONICS]
        self._track(seen, np.intersect1d(guides, shown))
        if shown[-1] > FIRST_HARMONICS / 2:  # They may go on, and higher ones show more.
            self._track(seen, guides[self.examine(seen, guides - 1)[0] | np.isin(guides, shown)])

    def _track(self, seen: Array, guides: Array) -> None:
        frames = demodulated(seen, self.phase, guides, self.hop)
        beyond = wander(frames, guides, self.known, may_fold=self.frequencies[-1] > 0.5)
        self.phase += np.cumsum(_by_sample(np.gradient(beyond) / self.hop, self.hop, len(seen)))

    def examine(self, rest: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Which of these rows hold hum, then their frames and the frames' precisions."""
        left = demodulated(rest, self.phase, self.orders[rows], self.hop) / self.passed[rows]
        frames = self.fitted[rows] + left / self.shares
        weights = precisions(frames, self.known)
        is_line, is_alone = lines_in(frames, weights, self.may_stray[rows])
        levels = abs(np.average(frames, 1, weights))
        # A tone may lie on a harmonic. It is known by being far too loud, or by its neighbours.
        if rows[0] == 0:
            is_line &= (rows < 3) | (levels**2 < TOWERING * np.sort(levels)[-2:][0] ** 2)
        else:
            is_line &= (is_alone | (self.images[rows] < 0.1)) & (levels < abs(self.fitted).max())
        return self.present[rows] | is_line, frames, weights

    def refit(self, rest: Array, rows: Array, widths: Array) -> Array | float:
        """Fit those of the rows that hold hum, and return the change in the waveform."""
        is_there, frames, weights = self.examine(rest, rows)
        if not len(rows := rows[is_there]):
            return 0.0
        frames, weights = amplitudes.without_tones(frames[is_there], weights[is_there], self.known)
        weights = amplitudes.without_notes(frames, weights, self.orders[rows])
        change = amplitudes.followed(frames, weights, widths) - self.fitted[rows]
        # Near half the rate a line meets its own image, and is counted twice.
        change /= 1 + np.exp(-2 * (np.pi * widths[-1] * self.images[rows, None]) ** 2)
        self.fitted[rows], self.present[rows] = self.fitted[rows] + change, True
        return modulated(change, self.phase, self.orders[rows], self.hop)


def _levelling(seen: Array, cycle: int) -> Array:
    """A gain that brings loud stretches down to the usual level, and bursts far below it."""
    levels = np.sqrt(frame_means(seen**2, cycle)) + TINY
    around = scipy.ndimage.median_filter(levels, 15)
    calm = np.minimum(1, 2 * around / scipy.ndimage.maximum_filter1d(levels, 3)) ** 2
    gains = calm / np.maximum(smoothed(around, 3), max(np.median(levels), 1e-7 * around.max()))
    return between_frames(gains, cycle, len(seen))


def _sharpening(seen: Array, hum: Array, hop: int, cycle: int) -> Array:
    """Frames smear a step in the hum's size. This gain puts it where the samples show it."""
    sizes = np.sqrt(np.convolve(frame_means(hum**2, hop), [0.5, 0.5], "valid"))
    nearby = sliding_window_view(np.pad(sizes, 4, "edge"), 9).T / (sizes + TINY)
    low, high = (_by_sample(each, hop, len(seen)) for each in (nearby.min(0), nearby.max(0)))
    total, common, own = (_baseline(each, cycle) for each in (seen**2, seen * hum, hum**2))
    gain = np.clip(common / (abs(own) + TINY), low, np.minimum(high, 3))
    before, after = (abs(total - 2 * each * common + each**2 * own) for each in (1, gain))
    return np.asarray(1 + np.clip(before / (after + TINY) - 1.2, 0, 1) * (gain - 1))


def _is_louder(seen: Array, rest: Array, cycle: int) -> Array:
    """Whether subtracting doubles the power of any cycle that holds the sample.

    Only beside a switch is that harm. Elsewhere the hum may be cancelling a wanted tone for a time.
    """
    before, after = scipy.ndimage.uniform_filter1d([seen**2, rest**2], cycle | 1)
    return np.asarray(scipy.ndimage.maximum_filter1d(after > 2 * before, cycle | 1))


def _by_sample(frames: Array, hop: int, length: int) -> Array:
    return np.asarray(np.interp(np.arange(length), hop * np.arange(1, len(frames) + 1), frames))


def _baseline(values: Array, cycle: int) -> Array:
    """A triangular average over two cycles, which has a double null at each harmonic."""
    once = scipy.ndimage.uniform_filter1d(values, cycle)
    return np.asarray(scipy.ndimage.uniform_filter1d(once, cycle, origin=cycle % 2 - 1))


def _detrended(signal: Array, gaps: Array, cycle: int) -> Array:
    """Without drift and rumble, and zero in the gaps."""
    signal = bridged(signal, gaps)
    return np.asarray((signal - _baseline(signal, cycle)) * ~gaps)
