"""The one-page report on a cancellation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from adaptlab.checks import Array
from adaptlab.files import Frames, Signal
from adaptlab.jobs.cancel import Cancellation
from adaptlab.jobs.cancel.recording import Recording
from adaptlab.jobs.cancel.result import Cleaning
from adaptlab.jobs.hum import HumCancellation
from adaptlab.report import panels
from adaptlab.report.channels import MOST_IN_FULL, Overview
from adaptlab.report.page import Page, label, with_players
from adaptlab.report.style import figure


def cancellation_page(
    results: Sequence[Cleaning],
    reference: Signal[Array | Frames] | None,
    desired: Signal[Array | Frames],
    cleaned: Array | Frames,
) -> Page:
    """A summary for each channel of the desired signal, and figures for the first."""
    first, rate = results[0], results[0].rate
    removed = label(reference) if reference else "mains hum"
    page = Page(first.title(), f"Removing {removed} from {label(desired)}")
    if len(results) > MOST_IN_FULL:
        page.summary(Overview(results, desired.names))
    else:
        for result, name in zip(results, desired.names, strict=True):
            (page.heading(name) if results[1:] else page).summary(result)

    given, cleaned = _gapless(desired.samples), _gapless(cleaned, like=desired.samples)
    parts = {"Desired": given, "Cleaned": cleaned, "Removed": _difference(given, cleaned)}
    alongside = {}
    if reference and reference.rate == rate:
        alongside[f"Reference: {reference.names[0]}"] = _gapless(reference.samples)
    page.heading(f"Signals: {desired.names[0]}")
    strips = panels.signals(parts | alongside, rate, shared=list(parts))
    page.figure(strips, "The desired signal and its two parts share one scale.")
    page.figure(panels.spectra(parts, rate), "Spectra of the desired signal and of its two parts.")
    page.figure(
        _without_gaps(panels.reduction(given, cleaned, rate), desired.samples, rate),
        "The desired signal's power over the cleaned one's. Whatever is meant to stay limits it.",
    )
    if isinstance(first, Cancellation) and reference and first.explained:
        path = panels.weights(first.weights, reference.names, round(first.delay) - first.lead)
        page.heading("Filter").figure(path, "The path from the reference, bulk delay included.")
        if first.jumps:
            page.figure(_delays(first), "The delay of the echo, and where it jumped.")
    if isinstance(first, HumCancellation) and first.harmonics:
        page.heading("Mains").figure(_track(first), "The frequency, wherever hum was found.")
    return with_players(page, replace(desired, rate=rate), parts)


def _gapless(samples: Array | Frames, like: Array | Frames | None = None) -> Frames:
    """With its gaps at its mean, or at that of another signal, so that it can be drawn."""
    recording = Recording("signal", samples)
    mean = (recording if like is None else Recording("signal", like)).mean

    def read(start: int, stop: int) -> Array:
        block = recording.columns(slice(start, stop))
        return np.where(np.isnan(block), mean, block)

    channels = tuple(range(recording.channels))
    return Frames(read, len(recording), channels, recording.dtype, None, "the signal")


def _without_gaps(drawing: Figure, samples: Array | Frames, rate: float | None) -> Figure:
    """Break the figure's last line wherever the signal has a gap."""
    axes = drawing.axes[0]
    times, values = np.asarray(axes.lines[-1].get_xydata()).T
    places = np.minimum(times * (rate or 1), len(samples) - 1).astype(int)
    gaps = [np.isnan(samples[k : k + 1]).flat[0] for k in places]
    axes.lines[-1].set_ydata(np.where(gaps, np.nan, values))
    axes.relim()
    axes.autoscale_view(scalex=False)
    return drawing


def _difference(minuend: Array | Frames, subtrahend: Array | Frames) -> Frames:
    def read(start: int, stop: int) -> Array:
        return np.reshape(minuend[start:stop] - subtrahend[start:stop], (stop - start, -1))

    channels = tuple(range(int(np.prod(minuend.shape[1:]))))
    return Frames(read, len(minuend), channels, subtrahend.dtype, None, "the removed part")


def _delays(result: Cancellation) -> Figure:
    starts, delays = np.transpose([(0, result.delay), *result.jumps])
    stops, rate = np.r_[starts[1:], result.samples], result.rate or 1
    with figure(panels.WIDTH, 2.5) as drawing:
        axes = drawing.subplots()
        ends = np.c_[delays, delays + result.drift * (stops - starts)]
        axes.plot(np.c_[starts, stops].ravel() / rate, ends.ravel())
        axes.set(xlabel="Time (s)" if result.rate else "Sample", ylabel="Delay (samples)")
        axes.margins(x=0)
    return drawing


def _track(result: HumCancellation) -> Figure:
    with figure(panels.WIDTH, 2.5) as drawing:
        axes = drawing.subplots()
        axes.plot(result.times, result.track, ".", markersize=3)
        axes.set(xlabel="Time (s)", ylabel="Frequency (Hz)", xlim=(0, result.samples / result.rate))
        axes.ticklabel_format(axis="y", useOffset=False)
    return drawing
