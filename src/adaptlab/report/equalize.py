"""The one-page report on an equalization."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from adaptlab.checks import Array
from adaptlab.files import Signal
from adaptlab.report import panels
from adaptlab.report.page import Page, label, with_players
from adaptlab.report.style import figure

if TYPE_CHECKING:
    from adaptlab.jobs.equalize import Equalization


def equalization_page(result: "Equalization", received: Signal[Array]) -> Page:
    page = Page("Equalization", label(received)).summary(result)
    outputs = result.symbols.shape[1] if result.symbols.ndim == 2 else 1
    for k in range(outputs):
        symbols, decisions = _column(result.symbols, k), _column(result.decisions, k)
        page.heading(f"Polarisation {k + 1}" if outputs > 1 else "Symbols")
        scatter = constellation_figure(result, received.samples, k)
        page.figure(scatter, "The last symbols. Crosses mark the constellation.")
        quality = panels.reduction(decisions, symbols - decisions, result.rate)
        quality.axes[0].set_ylabel("Modulation error ratio (dB)")
        page.figure(quality, "The symbols' power over that of their distance from the decisions.")
    parts = {
        "Received, one sample a symbol": _column(_sampled(result, received.samples), 0),
        "Equalized": _column(result.symbols, 0),
    }
    page.heading("Signals" + " of the first polarisation" * (outputs > 1))
    page.figure(panels.signals(parts, result.rate), "The real parts.")
    page.figure(panels.spectra(parts, result.rate), "An equalized signal has a flat spectrum.")
    if not isinstance(result.oversampling, int):
        page.heading("Symbol clock").figure(
            clock_figure(result), "A straight line is a steady clock, and its slope the offset."
        )
    page.heading("Filter")
    for k in range(outputs):
        weights = result.weights[..., k] if outputs > 1 else result.weights
        whose = f" of polarisation {k + 1}" * (outputs > 1)
        page.figure(panels.weights(weights, received.names), f"The last weights{whose}.")
    if result.feedback.size:
        feedback = panels.weights(
            result.feedback, ["Polarisation 1", "Polarisation 2"], first_lag=1
        )
        feedback.axes[0].set_xlabel("Lag (symbols)")
        page.figure(feedback, "The feedback: so much of each past decision is subtracted.")
    return with_players(page, received, {"Received": received.samples})


def constellation_figure(result: "Equalization", received: Array, output: int = 0) -> Figure:
    """One polarisation before and after, without the symbols that the record's end cuts short."""
    symbols = _column(result.symbols, output)
    whole = symbols[: max(len(symbols) - result.filter.taps, 1)]
    return panels.constellation(_column(_sampled(result, received), output), whole, result.points)


def clock_figure(result: "Equalization") -> Figure:
    """How late each symbol is, against the nominal rate or, with none, the mean one."""
    nominal = result.oversampling / (1 + (result.clock_offset or 0))
    shown = np.linspace(0, len(result.instants) - 1, panels.POINTS).astype(int)
    late = (result.instants[shown] - result.instants[0]) / nominal - shown
    with figure(panels.WIDTH, 2.5) as drawing:
        axes = drawing.subplots()
        axes.plot(shown, late.round(6))
        axes.set(xlabel="Symbol", ylabel="Delay (symbols)")
        axes.set_title(f"Against {nominal:.7g} samples a symbol", fontsize=9.5)
        axes.margins(x=0)
    return drawing


def _sampled(result: "Equalization", received: Array) -> Array:
    return received.take(np.rint(result.instants).astype(int), axis=0, mode="clip")


def _column(values: Array, k: int) -> Array:
    return values.reshape(len(values), -1)[:, k]
