"""Whether a model can be trusted, and if not, the first reason why."""

import math
from dataclasses import dataclass

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs import selection
from adaptlab.jobs.choosing import counted
from adaptlab.jobs.identify import record
from adaptlab.jobs.identify.contest import Contest
from adaptlab.jobs.identify.fir import ROUNDING
from adaptlab.jobs.identify.model import Model
from adaptlab.jobs.selection import Gain, block_losses

POOR_FIT_DB = 6.0
"""Below this, over a quarter of the output is unexplained."""
BEHIND_DB = 1.0
"""A rival that is better by less says nothing against a model."""
UNCERTAIN = 0.1
"""The standard error of a step response over half the record, as a share of its size."""
NEGLIGIBLE = 1e-5
"""Nor does one that removes an error below this share of the output's power."""


@dataclass(frozen=True)
class Evidence:
    contest: Contest
    model: Model
    fitted: Array
    """The model's output before it saw the held-out samples."""
    feedback: bool
    loop: Gain | None
    """What the input adds to a prediction of the output, if the model allows for feedback."""

    def misfit(self, output: Array) -> float | None:
        """The power of its error over the output's variance, on the held-out samples."""
        held_out = slice(self.contest.split, None)
        y = self.contest.record.y[held_out]
        if not len(y) or y.var() < 1e-20:
            return None
        return power(y - output[held_out]) / float(y.var())

    def fit(self) -> Gain:
        y = self.contest.record.y[self.contest.split :]
        error = y - self.fitted[self.contest.split :]
        return selection.gain(block_losses(error), block_losses(y - y.mean()))

    def is_beaten_by(self, output: Array) -> float:
        """By how many decibels, if clearly, and otherwise 0."""
        ours, theirs = (self.contest.losses(each) + NEGLIGIBLE for each in (self.fitted, output))
        gain = selection.gain(theirs, ours)
        return gain.db if gain.at_least > 0 and gain.db > BEHIND_DB else 0.0


def judge(evidence: Evidence) -> tuple[bool, str]:
    for check in (
        _misleading_record,
        _untested,
        _misplaced,
        _feedback,
        _truncated,
        _poor_fit,
        _uncertain,
    ):
        if fault := check(evidence):
            return False, fault
    remarks = " It allows for the feedback in the data." * evidence.feedback
    remarks += " The plant integrates, so its response never dies out." * evidence.model.integrates
    return True, "The model holds on samples that it did not learn from." + remarks


def _misleading_record(evidence: Evidence) -> str | None:
    """What makes even a perfect fit misleading."""
    x, y = evidence.contest.record.x, evidence.contest.record.y
    if evidence.model.residual < ROUNDING and any(power(each - y) < 1e-24 for each in x.T):
        return "The input and the output are the same signal. Were the right columns chosen?"
    if not evidence.contest.record.at_rest and record.is_narrow_band(x):
        return "The input is narrow-band, so the response is known only at its frequencies."
    return None


def _untested(evidence: Evidence) -> str | None:
    if evidence.misfit(evidence.fitted) is None:
        return "No stretch of this record could be held out, so the model is unchecked."
    return None


def _misplaced(evidence: Evidence) -> str | None:
    peak = evidence.contest.peak
    if peak is None or evidence.loop or evidence.fit().db >= POOR_FIT_DB:
        return None
    if peak < 0:
        return f"The output leads the input by {counted(-peak)}. Are the two swapped?"
    if peak >= len(evidence.model.weights):
        return f"The output follows the input by {peak} samples, past the last tap. Use more taps."
    return None


def _feedback(evidence: Evidence) -> str | None:
    if evidence.feedback and not evidence.loop:
        return (
            "The input reacts to the output, as under feedback, and this model cannot allow for "
            "that, so it is biased. Leave the model's form to be chosen, or open the loop."
        )
    return None


def _truncated(evidence: Evidence) -> str | None:
    model, contest = evidence.model, evidence.contest
    if len(model.poles):
        size, samples = abs(model.weights), len(contest.record)
        # The response of a pole whose time constant is the record's length has this much left.
        late = size[samples * 9 // 10 :].sum(axis=0) > 0.4 * size.sum(axis=0)
        if late.any() and not model.integrates:
            return "The response outlasts the record, so its gain is a guess. Record for longer."
        return None
    longer = contest.longer(evidence.fitted)
    if longer is not None and (behind := evidence.is_beaten_by(longer)):
        return (
            f"The response goes on past the last tap: a longer one fits {behind:.1f} dB better. "
            "Use more taps, or a longer record."
        )
    return None


def _poor_fit(evidence: Evidence) -> str | None:
    fit = evidence.loop or evidence.fit()
    if not evidence.loop and (behind := evidence.is_beaten_by(evidence.contest.batch.output)):
        return f"This model is {behind:.1f} dB behind batch least squares on the held-out samples."
    if fit.at_least <= 0 and (evidence.loop or fit.db < BEHIND_DB):
        return "The input explains next to nothing of the output, so the model means little."
    if fit.db < POOR_FIT_DB and not evidence.loop:
        return (
            f"{10 ** (-fit.db / 10):.0%} of the output is unexplained: noise, another input, or a "
            "nonlinear system."
        )
    return None


def _uncertain(evidence: Evidence) -> str | None:
    model = evidence.model
    if model.step_errors is None:
        return None
    span = slice(len(evidence.contest.record) // 2)
    share = math.sqrt(power(model.step_errors[span]) / power(model.weights[span].cumsum(axis=0)))
    if share > UNCERTAIN:
        return (
            f"The step response is uncertain by {share:.0%}. Record for longer, or move the input "
            "further and more slowly."
        )
    return None
