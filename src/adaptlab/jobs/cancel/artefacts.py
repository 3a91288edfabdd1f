"""Steps and steady tones that only the reference has, which are taken out of it before any fit.

A filter could keep them from its output only by a wide notch, and the interference there would
stay. Each is fitted, and goes if the two signals are more coherent without it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.polynomial.legendre import legval, legvander

from adaptlab.checks import Array
from adaptlab.dsp.least_squares import regress
from adaptlab.dsp.level import centred, frame_means, powers, size_of
from adaptlab.dsp.resampling import resampled
from adaptlab.dsp.spectra import coherence, information, segment_spectra, sine_window, transforms
from adaptlab.jobs.cancel.pair import Alignment, Pair
from adaptlab.jobs.cancel.recording import even_pieces
from adaptlab.jobs.cancel.view import segment_length

Waveform = Callable[[Array], Array]  # Its values at some samples of the reference, in order.

SIDE = 256  # Samples that show the level on each side of a step. As many bins lie around a tone.
MOST = 8  # Steps, and tones, in one channel of a piece.
CLEAR_STEP = 2  # Times the spread of the samples on both sides.
CLEAR_TONE = 100  # Times the median power of the bins around it.
FRAMES, DEGREE = 512, 63  # Of a tone's complex amplitude, and of the polynomial that follows it.
WORTHWHILE = 1.0  # In nats, summed over the bins.


def without_artefacts(pair: Pair, alignment_near: Callable[[slice], Alignment]) -> Pair:
    """`alignment_near` gives the alignment for a span of the desired signal."""
    source, found = pair.reference, list[tuple[int, Array, Waveform]]()
    if len(source) < 8 * SIDE:
        return pair
    for span in even_pieces(len(source), round(pair.piece_length * pair.ratio)):
        alignment = alignment_near(slice(span.start / pair.ratio, span.stop / pair.ratio))
        first, pace = span.start / pair.ratio + alignment.delay, 1 - alignment.drift
        n = np.arange(span.start, span.stop)
        heard = cache(
            partial(resampled, pair.desired.columns, first / pace, 1 / (pace * pair.ratio), len(n))
        )
        for k, channel in enumerate(centred(source.columns(span)).T):
            unit = size_of(np.nan_to_num(channel))
            found += [(k, unit, each) for each in _unshared(channel / unit, n, heard)]

    def read(span: slice) -> Array:
        block = source.columns(span).copy()
        for k, unit, waveform in found:
            block[:, k] -= unit * waveform(np.arange(span.start, span.stop))
        return block

    return replace(pair, reference=source.derived(read, source.shape)) if found else pair


def _unshared(channel: Array, n: Array, heard: Callable[[], Array]) -> Iterator[Waveform]:
    """`heard` gives the desired signal at the reference's samples `n`."""

    def shared(signal: Array) -> float:
        both = np.nan_to_num(centred(np.c_[signal, heard()]))
        both, length = (both / size_of(both)).T, segment_length(len(n))
        # A step between two segments would hardly show in either.
        spectra = np.hstack(
            [segment_spectra(both[:, k:], length, len(n)) for k in (0, length // 4)]
        )
        return float(information(np.prod(coherence(*spectra), axis=0)).sum())

    for find in _step, _tone, _step:  # Either can hide the other.
        for _ in range(MOST):
            if not (waveform := find(channel, n)):
                break
            rest = centred(channel - waveform(n))
            if shared(rest) < shared(channel) + WORTHWHILE:
                break
            channel = rest
            yield waveform


def _step(channel: Array, n: Array) -> Waveform | None:
    """Where the means on the two sides differ most, if the signal leaps there."""
    sums = np.cumsum(np.nan_to_num(channel))
    jumps = sums[2 * SIDE :] - 2 * sums[SIDE:-SIDE] + sums[: -2 * SIDE]
    middle = SIDE + 1 + int(abs(jumps).argmax())
    leaps = np.nan_to_num(abs(np.diff(channel[middle - SIDE // 8 - 1 : middle + SIDE // 8])))
    at = middle - SIDE // 8 + int(leaps.argmax())
    before, after = channel[max(at - SIDE, 0) : at], channel[at : at + SIDE]
    size = after.mean() - before.mean()
    spread = size_of(np.r_[before - before.mean(), after - after.mean()])
    if not min(abs(size), 4 * leaps.max()) > CLEAR_STEP * spread:
        return None
    start = n[at]
    return lambda n: size * (n >= start)


def _tone(channel: Array, n: Array) -> Waveform | None:
    """The line that stands highest above its surroundings, however slowly it wanders."""
    known, fft = ~np.isnan(channel), transforms(channel)
    channel = np.where(known, channel, 0)
    power = powers(fft.forward(channel * sine_window(len(n)) ** 2))
    blocks = power[: len(power) // SIDE * SIDE].reshape(-1, SIDE)
    heights = (blocks / (np.median(blocks, axis=1, keepdims=True) + 1e-6)).ravel()
    frequencies = fft.frequencies(len(n))[: len(heights)]
    heights[abs(frequencies) * len(n) < SIDE] = 0  # Drift stands as high.
    if heights.max() < CLEAR_TONE:
        return None
    knots = np.linspace(n[0], n[-1], 4 * FRAMES)
    tone = _Tone(frequencies[heights.argmax()], knots, 0j * knots, np.iscomplexobj(channel))
    for _ in range(3):  # The tone's own image disturbs the first fit, which is also off tune.
        tone = tone.refitted(n, known * (channel - tone(n)), known)
    return tone


@dataclass(frozen=True)
class _Tone:
    """A carrier in cycles a sample, and its complex amplitudes at some samples."""

    frequency: float
    knots: Array
    amplitudes: Array
    is_complex: bool

    def __call__(self, n: Array) -> Array:
        if n[0] > self.knots[-1] or n[-1] < self.knots[0]:
            return np.zeros(1)
        wave = np.interp(n, self.knots, self.amplitudes, 0, 0) * self._carrier(n)
        return np.asarray(wave if self.is_complex else 2 * wave.real)

    def refitted(self, n: Array, rest: Array, known: Array) -> "_Tone":
        """Retuned, with the polynomial amplitude that Schwarz's criterion picks."""
        turn = np.angle(np.vdot(self.amplitudes[:-1], self.amplitudes[1:])) / (2 * np.pi)
        tuned = replace(self, frequency=self.frequency + turn / (self.knots[1] - self.knots[0]))
        whole = rest + known * np.interp(n, self.knots, self.amplitudes) * self._carrier(n)
        frames, shares, places = (
            frame_means(each, len(n) // FRAMES)
            for each in (whole / tuned._carrier(n), known, np.linspace(-1, 1, len(n)))
        )
        rows = legvander(places, DEGREE).T * shares + 0j
        series = regress(rows, frames, penalty=np.log(2 * len(frames)))
        places = np.linspace(-1, 1, len(self.knots))
        return replace(tuned, amplitudes=legval(places, np.append(series, 0)))

    def _carrier(self, n: Array) -> Array:
        return np.asarray(np.exp(2j * np.pi * self.frequency * (n - self.knots[0])))
