"""The one-page report on an equalization."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from adaptlab.checks import Array
from adaptlab.files import Signal
from adaptlab.report import panels
from adaptlab.report.page import Page, label, with_players

if TYPE_CHECKING:
    from adaptlab.jobs.equalize import Equalization


def equalization_page(result: "Equalization", received: Signal[Array]) -> Page:
    page = Page("Equalization", label(received)).summary(result)
    page.heading("Symbols")
    sampled = received.samples[result.delay :: result.oversampling]
    scatter = constellation_figure(result, received.samples)
    page.figure(scatter, "The last symbols. Crosses mark the constellation.")
    error = result.symbols - result.decisions
    learning = panels.reduction(result.decisions, error, result.rate)
    page.figure(learning, "The symbols' power over that of their distance from the decisions.")
    parts = {"Received, one sample a symbol": sampled, "Equalized": result.symbols}
    page.figure(panels.signals(parts, result.rate), "The real parts.")
    page.figure(panels.spectra(parts, result.rate), "An equalized signal has a flat spectrum.")
    page.heading("Filter")
    page.figure(panels.weights(result.weights), "The last weights.")
    return with_players(page, received, {"Received": received.samples})


def constellation_figure(result: "Equalization", received: Array) -> Figure:
    sampled = received[result.delay :: result.oversampling]
    whole = result.symbols[: max(len(result.symbols) - result.filter.taps, 1)]
    return panels.constellation(sampled, whole, result.points)
