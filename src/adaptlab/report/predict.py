"""The one-page report on a prediction."""

from typing import TYPE_CHECKING

from adaptlab.checks import Array
from adaptlab.files import Signal
from adaptlab.report import panels
from adaptlab.report.page import Page, label, with_players

if TYPE_CHECKING:
    from adaptlab.jobs.predict import Prediction


def prediction_page(result: "Prediction", signal: Signal[Array]) -> Page:
    names = ("Lines", "Broadband rest") if result.enhance else ("Prediction", "Error")
    parts = {"Signal": signal.samples, names[0]: result.predicted, names[1]: result.error}
    page = Page(result.title(), label(signal)).summary(result)
    if result.lower is not None and result.upper is not None:
        coming = panels.forecast(
            signal.samples, result.forecast, result.lower, result.upper, result.rate
        )
        page.heading("Forecast").figure(coming, "The signal's end, and what should follow it.")
    page.heading("Signals")
    strips = panels.signals(parts, result.rate, shared=list(parts))
    page.figure(strips, f"The last {result.scored:,} samples are scored.")
    page.figure(panels.spectra(parts, result.rate), "Spectra of the signal and of its two parts.")
    page.heading("Learning")
    learning = panels.reduction(signal.samples, result.error, result.rate)
    page.figure(learning, "The signal's power over the error's.")
    if result.filter:
        page.figure(panels.weights(result.weights, first_lag=result.ahead), "The last weights.")
    return with_players(page, signal, parts)
