"""The impulse response as the model: fitted in one batch, then learned by an adaptive filter."""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.filters import Filter, Stream
from adaptlab.jobs import choosing, selection
from adaptlab.jobs.choosing import Request
from adaptlab.jobs.identify.record import Record

ROUNDING = 1e-8
"""Errors below this share of the output's power count as equal."""
TRIAL_SAMPLES = 50_000
TRACKING_MARGIN = 0.5
"""Tracking costs accuracy on a system that stands still, so it must win by this share."""


@dataclass(frozen=True)
class Learned:
    """An adaptive filter's run through the record. Signals are as long as the record."""

    filter: Filter
    passes: int
    started_from_batch: bool
    weights: Array
    """At the record's end."""
    fitted: Array
    """The output of the weights as they were before the held-out samples."""
    error: Array


class Fir:
    """The record, with its input delayed to the first of `lags`, and their batch fit.

    `rest` is input from before the record. The last `held_out` samples enter no batch fit.
    """

    def __init__(self, record: Record, lags: range, rest: Array, held_out: int) -> None:
        rest = rest[: lags.stop - 1]
        self.lags, self.samples, self.held_out = lags, len(record), held_out
        self.x = np.concatenate([rest, record.x])[: len(record) + len(rest) - lags.start]
        self.y = np.pad(record.y, (len(rest), 0))[lags.start :]
        self.split = len(self.y) - held_out
        self.rows = self.split - len(lags) + 1
        self.batch = self.fit(self.rows)

    def fit(self, rows: int) -> least_squares.Fit:
        """Least squares on the last `rows` samples before the held-out ones."""
        span = slice(self.rows - rows, self.split)
        return least_squares.fit(self.x[span], self.y[span], len(self.lags))

    def output(self, fit: least_squares.Fit) -> Array:
        return self._aligned(least_squares.convolve(fit.weights, self.x)) + fit.offset

    def learn(self, request: Request, may_drift: bool) -> Learned:
        x, y, split = self.x, self.y - self.batch.offset, self.split
        plan = _choose_plan(request, x[:split], y[:split], self.batch, self.held_out > 0, may_drift)
        stream, error = plan.learn(x[:split], y[:split])
        fitted = self.output(replace(self.batch, weights=stream.weights))
        error = np.concatenate([error, stream.process(x[split:], y[split:]).error])
        weights, from_batch = stream.weights, plan.start is not None
        return Learned(plan.filter, plan.passes, from_batch, weights, fitted, self._aligned(error))

    def _aligned(self, values: Array) -> Array:
        return np.pad(values, (max(0, self.samples - len(values)), 0))[-self.samples :]


@dataclass(frozen=True)
class _Plan:
    filter: Filter
    passes: int
    start: Array | None

    def learn(self, x: Array, y: Array) -> tuple[Stream, Array]:
        """The stream after all passes, and the error of the first."""
        stream, known = self.filter.stream(self.start), self.filter.taps - 1

        def one_pass() -> Array:
            choosing.fill_delay_line(stream, x[:known])
            return stream.process(x[known:], y[known:]).error

        error = np.concatenate([y[:known], one_pass()])
        for _ in range(self.passes - 1):
            one_pass()
        return stream, error


def _choose_plan(
    request: Request,
    x: Array,
    y: Array,
    yardstick: least_squares.Fit,
    testable: bool,
    may_drift: bool,
) -> _Plan:
    """Try each speed on the end of the data, freezing the weights for its last quarter."""
    (taps, channels), size = yardstick.weights.shape, yardstick.weights.size
    candidates = request.candidates(choosing.affordable(size, len(y)), taps, channels, len(y))
    parameters, passes, start = candidates[0].parameters(), 1, None
    needs_a_step = candidates[0].speed_parameter == "step" and len(candidates) > 1
    if needs_a_step and request.filter is None:
        start = yardstick.weights  # A long gradient filter would never get there by itself.
    elif needs_a_step:
        passes = int(np.clip(min(1000 * size, 4e9 / size) / len(y), 1, 20))
    remembers_start = parameters.get("forgetting") == 1
    noise = float(f"{yardstick.residual:.1g}")
    if remembers_start and parameters.get("regularization", 0) is None and noise < 1e-2:
        # The usual start would bias the weights by more than the noise of clean data does.
        candidates[0] = candidates[0].replace(regularization=max(noise, 1e-7))
    must_converge = needs_a_step and start is None
    if len(candidates) == 1 or not (must_converge or may_drift):
        return _Plan(candidates[0], passes, start)

    trial = slice(-max(TRIAL_SAMPLES, 5 * size), None)
    x, y = x[trial], y[trial]
    split = taps - 1 + 3 * (len(y) - taps + 1) // 4 if testable else len(y)

    def losses(candidate: Filter) -> Array:
        weights = _Plan(candidate, passes, start).learn(x[:split], y[:split])[0].weights
        error = y - least_squares.convolve(weights, x)
        return selection.block_losses(error[split if testable else taps - 1 :]) + ROUNDING

    return _Plan(selection.choose(candidates, losses).winner, passes, start)
