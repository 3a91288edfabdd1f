"""Whether a model can be trusted, and if not, the first reason why.

Three things must be so. The input carries something of its own. It explains the output, and
nothing of what the model leaves. And the models that fit about as well agree with this one.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs.common import counted
from adaptlab.jobs.identify.candidates import Candidates
from adaptlab.jobs.identify.feedback import Loop
from adaptlab.jobs.identify.fir import ROUNDING, Fir
from adaptlab.jobs.identify.lags import EARLY_MARGIN, arrivals
from adaptlab.jobs.identify.model import Model
from adaptlab.jobs.identify.record import SHORT_STRETCH, ScaledRecord, excited_part, is_narrow_band
from adaptlab.jobs.selection import block_losses, gain

UNEXPLAINED = 0.25
"""The largest share of the output's variance that a model may leave, without feedback."""
BEHIND_DB = 1.0
"""A rival that is better by less says nothing against a model."""
NEGLIGIBLE = 1e-5
"""Nor does one that removes an error below this share of the output's power."""
UNCERTAIN = 0.07
"""The most by which a step response may be in doubt, as a share of its size."""
_CUT_OFF = "The response goes on past the last tap: {}. Use more taps, poles or a longer record."


def faults(candidates: Candidates, model: Model, fitted: Array, loop: Loop | None) -> Iterator[str]:
    """`fitted` is the model's output before it saw the held-out samples."""
    data, peak = candidates.record, candidates.peak or 0
    if model.residual < ROUNDING and any(power(x - data.y) < 1e-24 for x in data.x.T):
        yield "The input and the output are the same signal. Were the right columns chosen?"
    if not data.rest and is_narrow_band(data.x):
        yield "The input is narrow-band, so the response is known only at its frequencies."
    if loop and not loop.is_excited:
        yield (
            "The input follows from the output, and carries nothing of its own. If a controller "
            "set it, move the set point. If not, swap the two, or say that there is no feedback."
        )
    if (misfit := candidates.misfit(fitted)) is None:
        yield "No stretch of this record could be held out, so the model is unchecked."
    # A calm ending has little variance, so it cannot condemn a model that fits the whole record.
    error = power((data.y - fitted)[candidates.split :])
    unexplained = min(misfit or 0, max(error, model.residual))
    uncertainty = _uncertainty(candidates, model)
    # A good controller leaves little for the input to explain, even by the true model.
    is_poor = unexplained > UNEXPLAINED and not (loop and 0 < uncertainty < UNCERTAIN)
    if is_poor and peak < -1:
        yield f"The output leads the input by {counted(-peak)}. Are the two swapped?"
    if is_poor and peak >= len(model.weights):
        yield f"The output follows the input by {peak} samples, past the last tap. Use more taps."
    if loop and model.step_errors is None:
        yield (
            "The input reacts to the output, as under feedback, and this model cannot allow for "
            "that, so it is biased. Leave the model's form to be chosen, or open the loop."
        )
    if not loop and min(unexplained, model.residual) > 1 - UNEXPLAINED:
        yield "The input explains next to nothing of the output, so the model means little."
    yield from _in_residual(candidates, model, replace(data, y=data.y - fitted), loop)
    if is_poor and not loop:
        share = f"{min(unexplained, 1):.0%} of the output is unexplained"
        yield f"{share}: noise, another input, or a system that is nonlinear or has changed."
    if not loop and min(misfit or 0, 5 * unexplained) > UNEXPLAINED:
        yield "The record ends in moves that are small beside its noise, so the model is unchecked."
    # The response of a pole whose time constant is the record's length has this much left.
    size = abs(model.weights[:, ~model.integrates])
    if uncertainty and (size[len(data) * 9 // 10 :].sum(axis=0) > 0.4 * size.sum(axis=0)).any():
        yield "The response outlasts the record, so its gain is a guess. Record for longer."
    if uncertainty > UNCERTAIN:
        advice = "Record for longer, or move the input further and more slowly."
        yield f"The step response is uncertain by {uncertainty:.0%}. {advice}"


def _uncertainty(candidates: Candidates, model: Model) -> float:
    """The step response's relative error, within the model's form and between rival forms."""
    if model.step_errors is None:
        return 0.0
    steps = model.weights[: len(candidates.record) // (1 + model.integrates.any())].cumsum(axis=0)
    variance = power(model.step_errors[: len(steps)]) + candidates.search.disagreement(steps)
    return math.sqrt(variance / (power(steps) + 1e-300)) + 1e-300


def _in_residual(
    candidates: Candidates, model: Model, left: ScaledRecord, loop: Loop | None
) -> Iterator[str]:
    """What the input still explains of the residual `left`."""
    window, size, is_fir = candidates.fir.lags, abs(model.weights), model.step_errors is None
    ours, batch = (
        candidates.losses(candidates.record.y - left.y),
        candidates.losses(candidates.batch.output),
    )
    if not loop and (db := _clear_gain(ours, batch)):
        yield f"This model is {db:.1f} dB behind batch least squares on the held-out samples."
    if is_fir and (candidates.taps or size[-1].max() > size.max() / 10):
        span = range(window.start, window.stop + len(window) + EARLY_MARGIN)
        change, db = _correction(left, span, candidates.fir.held_out)
        if db:
            yield _CUT_OFF.format(f"a longer one fits {db:.1f} dB better")
        ours = np.pad(model.weights[window.start :], ((0, len(change)), (0, 0)))[: len(change)]
        if 2 * abs(excited_part(change, left.x)).max() > abs(excited_part(ours, left.x)).max():
            yield _CUT_OFF.format("a longer one fits as well, and differs")
    known = left[window.stop if is_fir else max(path.dead_time for path in model.paths) :]
    lag, least = arrivals(known.most_active(16 * SHORT_STRETCH))[0], int(bool(loop))
    if lag is not None and lag >= least:
        span = range(max(lag - EARLY_MARGIN, least), lag + 4 * EARLY_MARGIN)
        if db := _correction(left, span, candidates.fir.held_out)[1]:
            words = f"the input still explains {db:.1f} dB of the residual, near lag {lag}"
            yield (
                _CUT_OFF.format(words)
                if lag >= len(size)
                else f"The model's form is wrong: {words}."
            )


def _correction(left: ScaledRecord, span: range, held_out: int) -> tuple[Array, float]:
    """Ljung's model-error model, a response from input to residual, and its gain when held out."""
    span = span[: max((len(left) - held_out - span.start) // (2 * left.x.shape[1] + 1), 0)]
    if not span:
        return 0 * left.x[:1], 0.0
    fir = Fir(left, span, held_out)
    errors = left.y, left.y - fir.output(fir.batch)
    return fir.batch.weights, _clear_gain(*(block_losses(each[-held_out:]) for each in errors))


def _clear_gain(before: Array, after: Array) -> float:
    """By how many decibels the losses fell, if clearly, and otherwise 0."""
    fall = gain(after + NEGLIGIBLE, before + NEGLIGIBLE)
    return fall.db if fall.at_least > 0 and fall.db > BEHIND_DB else 0.0
