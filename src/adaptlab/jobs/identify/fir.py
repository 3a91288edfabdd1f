"""The impulse response as the model: fitted in one batch, then learned by an adaptive filter."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.convolution import fir_output
from adaptlab.filters import Filter, Stream
from adaptlab.jobs import selection
from adaptlab.jobs.common import fill_delay_line
from adaptlab.jobs.identify.record import ScaledRecord
from adaptlab.jobs.request import Request, affordable

ROUNDING = 1e-8
"""Errors below this share of the output's power count as equal."""
TRIAL_SAMPLES = 50_000


class Training(NamedTuple):
    """How an adaptive filter learns the weights."""

    filter: Filter
    passes: int
    start: Array | None

    def learn(self, x: Array, y: Array) -> tuple[Stream, Array]:
        """The stream after all passes, and the error of the first."""
        stream, known, errors = self.filter.stream(self.start), self.filter.taps - 1, []
        for _ in range(self.passes):
            fill_delay_line(stream, x[:known])
            errors.append(stream.process(x[known:], y[known:]).error)
        return stream, np.concatenate([y[:known], errors[0]])


class Fir:
    """The record, with its input delayed to the first of `lags`, and their batch fit."""

    def __init__(self, record: ScaledRecord, lags: range, held_out: int) -> None:
        rest = min(record.rest, lags.stop - 1)
        self.lags, self.samples, self.held_out = lags, len(record), held_out
        self.x = np.pad(record.x, ((rest, 0), (0, 0)))[: len(record) + rest - lags.start]
        self.y = np.pad(record.y, (rest, 0))[lags.start :]
        self.split = len(self.y) - held_out
        self.rows = self.split - len(lags) + 1
        self.batch = self.fit(self.rows)

    def fit(self, rows: int) -> least_squares.Fit:
        """Least squares on the last `rows` samples before the held-out ones."""
        span = slice(self.rows - rows, self.split)
        return least_squares.fit(self.x[span], self.y[span], len(self.lags))

    def output(self, fit: least_squares.Fit) -> Array:
        return self._aligned(fir_output(fit.weights, self.x)) + fit.offset

    def learn(self, plan: Training) -> tuple[Array, Array, Array]:
        """The last weights, the output of those before the held-out samples, and the errors."""
        x, y, split = self.x, self.y - self.batch.offset, self.split
        stream, error = plan.learn(x[:split], y[:split])
        fitted = self.output(replace(self.batch, weights=stream.weights))
        error = np.concatenate([error, stream.process(x[split:], y[split:]).error])
        return stream.weights, fitted, self._aligned(error)

    def plan(self, request: Request, may_drift: bool) -> Training:
        """Try each speed on the end of the data, freezing the weights for its last quarter."""
        (taps, channels), size, n = self.batch.weights.shape, self.batch.weights.size, self.split
        filters = request.candidates(affordable(size, n), taps, channels, n)
        parameters, passes, start = filters[0].parameters(), 1, None
        needs_a_step = filters[0].speed_parameter == "step" and len(filters) > 1
        if needs_a_step and request.filter is None:
            start = self.batch.weights  # A long gradient filter would never get there by itself.
        elif needs_a_step:
            passes = int(np.clip(min(1000 * size, 4e9 / size) / n, 1, 20))
        remembers_start, noise = (
            parameters.get("forgetting") == 1,
            float(f"{self.batch.residual:.1g}"),
        )
        if remembers_start and parameters.get("regularization", 0) is None and noise < 1e-2:
            # The usual start would bias the weights by more than the noise of clean data does.
            filters[0] = filters[0].replace(regularization=max(noise, 1e-7))
        plans = [Training(each, passes, start) for each in filters]
        if len(plans) == 1 or not ((needs_a_step and start is None) or may_drift):
            return plans[0]
        trial = slice(max(n - max(TRIAL_SAMPLES, 5 * size), 0), n)
        x, y = self.x[trial], self.y[trial] - self.batch.offset
        split = taps - 1 + 3 * (len(y) - taps + 1) // 4 if self.held_out else len(y)

        def losses(plan: Training) -> Array:
            error = y - fir_output(plan.learn(x[:split], y[:split])[0].weights, x)
            return selection.block_losses(error[split if self.held_out else taps - 1 :]) + ROUNDING

        return selection.choose(plans, losses).winner

    def _aligned(self, values: Array) -> Array:
        return np.pad(values, (max(0, self.samples - len(values)), 0))[-self.samples :]
