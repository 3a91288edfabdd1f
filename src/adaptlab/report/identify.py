"""The one-page report on an identification."""

from typing import TYPE_CHECKING

from adaptlab.checks import Array
from adaptlab.files import Signal
from adaptlab.report import panels
from adaptlab.report.page import Page, label, with_players

if TYPE_CHECKING:
    from adaptlab.jobs.identify import Identification


def identification_page(
    result: "Identification", input: Signal[Array], output: Signal[Array]
) -> Page:
    rate, measured = result.rate, output.samples[: result.samples]
    outputs = {"Output": measured, "Model": result.fitted, "Residual": measured - result.fitted}
    first_input = f"Input: {input.names[0]}"
    page = Page(result.title(), f"From {label(input)} to {label(output)}").summary(result)
    page.heading("Response")
    if len(result.poles):
        steps = panels.step_response(result.weights, rate, input.names)
        page.figure(
            steps, "How the output answers when the input rises by one unit and stays there."
        )
    page.figure(panels.weights(result.weights, input.names), "The impulse response.")
    is_bode = len(result.poles) > 0 and result.frequencies[0] >= 0
    response = panels.response(result.frequencies, result.response, rate, input.names, is_bode)
    page.figure(response, "The frequency response. It means little where the input has no power.")
    page.heading("Fit")
    strips = panels.signals(outputs | {first_input: input.samples}, rate, shared=list(outputs))
    page.figure(
        strips,
        f"The model had not seen the last {result.held_out:,} samples." * bool(result.held_out),
    )
    page.figure(panels.spectra(outputs, rate), "Spectra of the output and of its two parts.")
    if result.filter:
        learning = panels.reduction(measured, result.error, rate)
        page.figure(learning, "The output's power over the error's, while the filter learned.")
    return with_players(page, output, {"Input": input.samples} | outputs)
