"""Timing recovery: the symbol clocks that a signal may have, followed through the record."""

from collections.abc import Iterator

import numpy as np
import scipy.ndimage
import scipy.signal

from adaptlab.checks import Array
from adaptlab.jobs import selection
from adaptlab.jobs.equalize import sync
from adaptlab.jobs.equalize.band_edges import MAX_OVERSAMPLING, BandEdges, RateLine
from adaptlab.jobs.equalize.clock import SymbolClock

MAX_CLOCK_OFFSET = 0.02
"""How far from a stated rate the true one is looked for."""
MOST_GUESSES = 5
BLOCK = 64
"""Symbols to each measurement of the clock's phase."""
NEGLIGIBLE = (2 * np.pi * 0.01) ** 2
"""The loss from a timing error of a hundredth of a symbol, which the equaliser takes up."""
SMOOTHING = (513, 129, 33, 9)
"""Blocks over which a wandering clock is averaged."""


def clocks(edges: BandEdges, stated: float | None, guess: bool) -> Iterator[SymbolClock]:
    """Likeliest first. Only training symbols can confirm a `guess` that has no line behind it.

    Blind, half of the true rate would do too: every other symbol opens an eye.
    """
    length = len(edges.received)
    if stated:
        near = [] if stated == 1 else [line for line in edges.lines if is_near(line, stated)]
        is_shown = bool(near) and near[0].is_clear
        yield (
            _follow(edges, near[0].rate, stated) if is_shown else SymbolClock.steady(stated, length)
        )
        return
    likely = [line for line in edges.lines if line.is_clear and line.fits_band]
    doubtful = [line for line in edges.lines if line.is_clear != line.fits_band]
    yield from (_follow(edges, line.rate, round(1 / line.rate)) for line in likely)
    yield SymbolClock.steady(1, length)
    if guess:
        # With no roll-off there is no line, but the band is as wide as the symbol rate. A channel
        # with a null at the band's edge hides the line too, and takes up to half of the band.
        seen = 1 / edges.bandwidth
        wholes = [k for k in range(2, MAX_OVERSAMPLING + 1) if seen / 2 < k < 2 + 1.5 * seen]
        wholes.sort(key=lambda whole: abs(whole - seen))
        yield from (SymbolClock.steady(whole, length) for whole in wholes[:MOST_GUESSES])
    yield from (_follow(edges, line.rate, round(1 / line.rate)) for line in doubtful)


def is_near(line: RateLine, oversampling: float) -> bool:
    return abs(line.rate * oversampling - 1) < MAX_CLOCK_OFFSET


def _follow(edges: BandEdges, rate: float, nominal: float) -> SymbolClock:
    """The simplest clock that explains the line near `rate`: nominal, offset or wandering."""
    length = len(edges.received)
    size = min(round(BLOCK / rate), length // 4)
    phasors = _phasors(edges, rate, size)
    middles = size * (np.arange(len(phasors)) + 0.5)
    # A line that is found again between the blocks gives the mean rate of the whole record.
    residue = sync.strongest_frequency(phasors) / size
    rate, phasors = rate + residue, phasors * np.exp(-2j * np.pi * residue * middles)
    level = abs(phasors).mean()

    def losses(own: Array, others: Array) -> Array:
        """Each block's phase is predicted from the other blocks alone. 1 is the line's power."""
        return 1 + selection.block_losses(own / level - np.exp(1j * np.angle(others - own)))

    candidates = {}
    if abs(rate - 1 / nominal) * size < 0.5:  # Further off, it would fold back between blocks.
        at_nominal = phasors * np.exp(2j * np.pi * (rate - 1 / nominal) * middles)
        candidates[SymbolClock.steady(nominal, length, True)] = losses(at_nominal, at_nominal.sum())
    candidates[SymbolClock.steady(1 / rate, length, True)] = losses(phasors, phasors.sum())
    for blocks in (blocks for blocks in SMOOTHING if blocks < len(phasors)):
        smooth = scipy.signal.convolve(phasors, np.hanning(blocks), "same")
        candidates[_wandering(smooth, middles, rate, length)] = losses(phasors, smooth)
    return selection.choose(candidates, candidates.__getitem__, NEGLIGIBLE).winner


def _phasors(edges: BandEdges, rate: float, size: int) -> Array:
    """The line's amplitude and phase in each block of `size` samples."""
    count = len(edges.received) // size
    within = sync.derotation(rate, np.arange(size)).astype(np.complex64)
    sums = [beat.reshape(count, size) @ within for beat in edges.beats(count * size, 1 / rate)]
    columns = np.transpose(sums) * sync.derotation(rate, size * np.arange(count))[:, None]
    # The pairs hold the line in fixed proportions, which stand out once noise is averaged down.
    smooth = scipy.ndimage.uniform_filter1d(columns, SMOOTHING[-1], axis=0)
    return np.asarray(columns @ np.linalg.eigh(smooth.conj().T @ smooth)[1][:, -1])


def _wandering(smooth: Array, middles: Array, rate: float, length: int) -> SymbolClock:
    ahead = np.unwrap(np.angle(smooth)) / (2 * np.pi)
    samples = np.r_[0, middles, length]
    symbols = rate * samples + np.pad(ahead - ahead[0], 1, "edge")
    # Where there is no signal the phase strays, so the mean rate is weighted by the line's power.
    mean_rate = rate + np.polyfit(middles, ahead, 1, w=abs(smooth))[0]
    return SymbolClock(samples, symbols, float(1 / mean_rate), is_measured=True)
