"""The one-page report on a prediction."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from adaptlab.checks import Array
from adaptlab.files import Signal, Time
from adaptlab.report import panels
from adaptlab.report.page import Page, label, with_players
from adaptlab.report.style import literal

if TYPE_CHECKING:
    from adaptlab.jobs.predict import Prediction

_DATE_UNITS = {"Y": 360 * 86_400, "M": 28 * 86_400, "D": 86_400, "m": 60, "s": 1, "us": 0}


def prediction_page(result: "Prediction", signal: Signal[Array]) -> Page:
    passed_over = np.isnan(signal.samples)
    passed_over[list(result.spikes)] = True
    samples = np.where(passed_over, result.predicted, signal.samples)
    names = ("Lines", "Broadband rest") if result.enhance else ("Prediction", "Error")
    parts = {"Signal": samples, names[0]: result.predicted, names[1]: samples - result.predicted}
    time, rate = signal.time, None if signal.time else result.rate
    page = Page(result.title(), label(signal)).summary(result)
    if result.lower is not None and result.upper is not None:
        coming = panels.forecast(samples, result.forecast, result.lower, result.upper, rate)
        page.heading("Forecast")
        page.figure(_timed(coming, time), "The signal's end, and what should follow it.")
    page.heading("Signals")
    caption = f"The last {result.scored:,} samples are scored."
    caption += " Gaps and spikes are drawn as their predictions." * bool(passed_over.any())
    page.figure(_timed(panels.signals(parts, rate, shared=list(parts)), time), caption)
    page.figure(panels.spectra(parts, result.rate), "Spectra of the signal and of its two parts.")
    page.heading("Learning")
    learning = panels.reduction(samples, parts[names[1]], rate)
    page.figure(_timed(learning, time), "The signal's power over the error's.")
    if result.filter:
        page.figure(panels.weights(result.weights, first_lag=result.ahead), "The last weights.")
    return with_players(page, signal, parts)


def _timed(drawing: Figure, time: Time | None) -> Figure:
    """With the table's own times on an axis that counts samples. Past its end, they run on."""
    if time is None:
        return drawing
    is_written = time.written.dtype.kind == "f" and not time.dated
    values, axes = time.written if is_written else time.values, drawing.axes[-1]
    step = (values[-1] - values[0]) / (len(values) - 1)
    unit = next(unit for unit, seconds in _DATE_UNITS.items() if step >= seconds)

    def tick(row: float, _: object) -> str:
        nearest = int(np.clip(row, 0, len(values) - 1))
        value = values[nearest] + (row - nearest) * step
        if not time.dated:
            return f"{value:.10g}"
        slack = 5 * 86_400 * (row > nearest and unit in "YM")  # Months and years differ in length.
        return str(np.datetime64(round(1e6 * (value + slack)), "us").astype(f"M8[{unit}]"))

    axes.locator_params("x", integer=True, nbins=4 if time.dated and step < 86_400 else 8)
    axes.xaxis.set_major_formatter(tick)
    axes.set_xlabel(literal(time.name) if is_written or time.dated else "Time (s)")
    return drawing
