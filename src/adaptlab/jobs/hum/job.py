"""Cancelling mains hum in a whole recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import centred, size_of
from adaptlab.dsp.whitening import flat
from adaptlab.jobs.cancel.recording import Output, Recording, Sliceable, Write, even_pieces
from adaptlab.jobs.cancel.result import Cleaning
from adaptlab.jobs.hum.harmonics import folded, nominal_frequencies
from adaptlab.jobs.hum.live import HumCanceller
from adaptlab.jobs.hum.mains import find_hum
from adaptlab.progress import progress

# Lengths of time, in cycles of the mains.
LEAST_CYCLES = 40
PIECE_CYCLES = 1500
CONTEXT_CYCLES = 100
TRACK_CYCLES = 10
MAX_PIECE_SAMPLES = 2**20


@dataclass(frozen=True, repr=False, eq=False)
class HumCancellation(Cleaning):
    """The result of `cancel_hum`.

    Attributes
    ----------
    cleaned, reduction, channels
        As in `Cancellation`.
    harmonics : tuple of int
        The multiples of the mains that were removed anywhere.
    frequency : float or None
        The mean mains frequency, or None if there is no hum.
    times, track : array
        Times in seconds wherever hum was found, and the mains frequency at each.

    Examples
    --------
    >>> signal = np.random.default_rng(0).normal(size=5000)
    >>> print(al.cancel_hum(signal, rate=1000).verdict)
    No hum was found, and the signal is left as it was.
    """

    rate: float
    harmonics: tuple[int, ...]
    times: Array
    track: Array

    @property
    def frequency(self) -> float | None:
        return float(self.track.mean()) if self.harmonics else None

    @property
    def verdict(self) -> str:
        share = 1 - 1 / max(self.reduction, 1)
        if self.harmonics:
            return f"Hum made up {'under ' * (share < 1e-3)}{max(share, 1e-3):.1%} of the power."
        if self.reduction != 1:
            return f"No lasting hum was found. Brief tones near the mains made up {share:.1%}."
        return "No hum was found, and the signal is left as it was."

    def title(self) -> str:
        return "Hum cancellation" + (", as a live system would do it" if self.causal else "")

    def derived(self) -> dict[str, Any]:
        return super().derived() | {"frequency": self.frequency}

    def findings(self) -> dict[str, str]:
        if not self.harmonics:
            return {}
        wander = f"from {self.track.min():.2f} to {self.track.max():.2f}"
        rows = {"mains": f"{self.frequency:.3f} Hz, {wander}", "harmonics": _listed(self.harmonics)}
        cycles = self.track.mean() / self.rate
        if orders := [order for order in self.harmonics if order * cycles > 0.5]:
            places = zip(orders, self.rate * folded(np.multiply(orders, cycles)), strict=True)
            rows["folded back"] = ", ".join(f"{order} at {hertz:.1f} Hz" for order, hertz in places)
        return rows


def _listed(orders: Sequence[int]) -> str:
    if len(orders) <= 16:
        return ", ".join(map(str, orders))
    return f"{len(orders)} of those from {orders[0]} to {orders[-1]}"


class _Found(NamedTuple):
    """In one piece. `samples` and `frequencies` are the track, in cycles a sample."""

    harmonics: Sequence[int]
    samples: Array
    frequencies: Array


def cancel_hum(
    signal: ArrayLike | Sliceable,
    *,
    rate: float,
    mains: float | None = None,
    causal: bool = False,
    write: Write | None = None,
) -> HumCancellation:
    """Follow the mains, and subtract those of its harmonics that are there.

    Parameters
    ----------
    signal : array of shape (n,) or (n, channels)
        Real samples, at least 40 cycles of the mains long. NaN marks a gap.
    rate : float
        Samples a second.
    mains : float, optional
        The hum's frequency in hertz, to within 2%. By default it is near 50 or 60.
    causal : bool
        Use only the past, through a `HumCanceller`.
    write : callable, optional
        As in `cancel`.

    Returns
    -------
    HumCancellation
        The cleaned signal, the mains frequency and the harmonics.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(0, 0.1, 5000)
    >>> phase = 2 * np.pi * 49.9 * np.arange(5000) / 1000
    >>> result = al.cancel_hum(noise + np.sin(phase) + 0.3 * np.sin(3 * phase), rate=1000)
    >>> round(result.frequency, 1), result.harmonics
    (49.9, (1, 3))
    """
    rate = checks.number("rate", rate, above=0)
    nominals, whole = nominal_frequencies(rate, mains), Recording("signal", signal)
    if whole.dtype.kind == "c":
        raise TypeError("hum is cancelled from real signals, and this one is complex")
    if len(whole) < LEAST_CYCLES / nominals[0]:
        seconds = LEAST_CYCLES / nominals[0] / rate
        raise ValueError(f"telling hum from the rest takes at least {seconds:.2g} s of signal")

    results, every = [], round(TRACK_CYCLES / nominals[0])
    with progress("Cancelling hum", len(whole) * whole.channels) as advance:
        for recording in whole.apart(write):
            output = Output(recording, recording.dtype, write, advance)
            if causal:
                found = list(
                    _live(recording, HumCanceller(rate, mains=mains, gaps=True), every, output)
                )
            else:
                found = list(_offline(recording, nominals, every, output))
            result = HumCancellation(
                cleaned=output.cleaned,
                samples=len(recording),
                rate=rate,
                reduction=output.reduction,
                causal=causal,
                harmonics=tuple(sorted({order for each in found for order in each.harmonics})),
                times=np.concatenate([[], *(each.samples for each in found)]) / rate,
                track=np.concatenate([[], *(each.frequencies for each in found)]) * rate,
            )
            results.append(result)
    return HumCancellation.of_channels(results)


def _offline(
    recording: Recording, nominals: list[float], every: int, output: Output
) -> Iterator[_Found]:
    context = round(CONTEXT_CYCLES / nominals[0])
    length = min(round(PIECE_CYCLES / nominals[0]), MAX_PIECE_SAMPLES)
    for span in even_pieces(len(recording), length):
        start = max(0, span.start - context)
        signal = centred(recording[start : span.stop + context])
        kept, hum = slice(span.start - start, span.stop - start), None
        gaps = np.isnan(signal) | flat(signal)
        if np.count_nonzero(~gaps) >= LEAST_CYCLES / nominals[0]:
            unit = size_of(signal[~gaps])
            hum = find_hum(np.nan_to_num(signal / unit), gaps, nominals)
        output.subtract(unit * hum.waveform[kept] if hum else np.zeros(span.stop - span.start))
        if hum:
            turns = np.diff(hum.phase[kept][::every]) / (2 * np.pi * every)
            yield _Found(hum.harmonics, span.start + every * (np.arange(len(turns)) + 0.5), turns)


def _live(
    recording: Recording, canceller: HumCanceller, every: int, output: Output
) -> Iterator[_Found]:
    for span in even_pieces(len(recording), 128 * every):
        signal, frames, harmonics, track = recording[span], [], set[int](), {}
        for start in range(0, len(signal), every):
            frames.append(canceller.process(signal[start : start + every]))
            if frequency := canceller.frequency:
                harmonics.update(canceller.harmonics)
                track[span.start + start + len(frames[-1])] = frequency / canceller.rate
        output.append(np.concatenate(frames))
        yield _Found(list(harmonics), np.array(list(track)), np.array(list(track.values())))
