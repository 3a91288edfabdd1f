"""Muting the echo that the filter leaves, band by band."""

from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, copy, fill
from adaptlab.compiled.records import Record
from adaptlab.filters.block.partitioned import unfold
from adaptlab.filters.block.transform import backward, forward, plan
from adaptlab.jobs.live.guard import REPORT_SECONDS, TINY

HOP_SECONDS = 0.008  # Half of the window, and so of the latency. Memories below are per hop.
REVERBERATION = 0.85  # The echo's power falls no faster than this: 60 dB in 0.7 s.
SPREAD = 0.15  # The share of its mean power that distortion and sidelobes put in every bin.
SMOOTHING = 0.66  # Of the error's power. Less would let single bins flicker through.
NOISE_SMOOTHING, NOISE_RISE = 0.8, 1.005  # The floor is a minimum that may climb 3 dB a second.
NOISE_MARGIN = 3.0  # The mean of noise, over the minimum of its smoothed power.
AUDIBLE = 10.0  # An echo this far above the noise shows how much of it leaks past the filter.
# That leak follows a quantile of the error over the echo, and almost stands still under a talker.
LEAK_RISE, LEAK_FALL, UNDER_TALKER = 0.03, 0.03, 0.025
FIRST_LEAK, LEAST_LEAK = 0.1, 1e-4
# A talker is present if half of the error lies above the most that the echo could leave. That is
# a wide margin on the leak, but between 17 and 5 dB below the echo whatever the leak.
LEAK_MARGIN, LEAST_CEILING, MOST_CEILING = 20.0, 0.02, 0.3
# Each hop with a talker keeps the gate open for some more. A click earns little, and speech 0.8 s.
HOLD_EARNED, LONGEST_HOLD = 10, 100
OVERDRIVE = 1000.0  # With nobody talking, a bin is muted unless the error is this far above echo.
LEAST_GAIN = 0.003  # -50 dB.
RUMBLE_HERTZ = 150.0  # Below this, a surge is more often a draught or a knock than a voice.
LOUDEST_ECHO = 3.0  # An echo that has not been found is taken to have up to this power gain.
REDUCTION_MEMORY = 1 - HOP_SECONDS / REPORT_SECONDS


class Suppressor:
    """Weighted overlap-add, with a Wiener gain under a talker and a gate when there is none."""

    def __init__(self, rate: float) -> None:
        hop = int(HOP_SECONDS * rate)
        self.latency, bins = 2 * hop - 1, 1 << (hop - 1).bit_length()
        tables = plan(bins, real=True)
        frequencies = rate * tables.frequencies
        powers = {name: np.zeros(bins) for name in ("echo", "error", "smooth", "scratch")}
        self._state = Record(
            vars(tables)
            | powers
            | dict.fromkeys(("before", "after"), TINY)
            | {
                "window": np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)),
                "inputs": np.zeros((3, 2 * hop)),  # The error, the estimate, and the output so far.
                "spectra": np.zeros((2, bins), complex),
                "muted": np.zeros(2 * hop),  # What is to be taken from the samples in `inputs`.
                "finished": np.zeros(hop),
                "noise": np.full(bins, np.inf),
                "leak": np.full(bins, FIRST_LEAK),
                "voiced": (frequencies > RUMBLE_HERTZ).astype(float),
                "position": 0,
                "hold": 0,
            }
        )
        self._leak, nothing = self._state["leak"], np.empty(0)
        self._run = _run.specialised(self._state, nothing, nothing, nothing, nothing, 0.0)

    @property
    def reduction(self) -> float:
        return float(self._state["before"] / self._state["after"])

    def expect_bursts(self) -> None:
        """Allow for a filter that may now leave far more than it lately has."""
        np.maximum(self._leak, MOST_CEILING / LEAK_MARGIN, out=self._leak)

    def suppress(
        self, desired: Array, error: Array, cleaned: Array, output: Array, unmodelled: float
    ) -> None:
        """Replace `output` by its suppressed samples from `latency` earlier.

        `cleaned` is `output` without its offset, and `desired - error` is the filter's estimate.
        `unmodelled` is the power of any reference whose echo the filter may know nothing of.
        """
        self._run(self._state, desired, error, cleaned, output, unmodelled)


@Kernel
def _run(
    state: Any, desired: Array, error: Array, cleaned: Array, output: Array, unmodelled: float
) -> None:
    hop, inputs, position = len(state.finished), state.inputs, state.position
    for n in range(len(output)):
        at = hop + position
        inputs[0, at], inputs[1, at], inputs[2, at] = cleaned[n], desired[n] - error[n], output[n]
        position += 1
        if position == hop:
            _finish_hop(state, unmodelled)
            position = 0
        output[n] = state.finished[position]
    state.position = position


@outlined
def _finish_hop(state: Any, unmodelled: float) -> None:
    window, hop, bins = state.window, len(state.finished), len(state.echo)
    for row in range(2):
        cells, samples = state.spectra[row], state.inputs[row]
        fill(cells, 0.0)
        for n in range(2 * hop):  # The frame's second half goes into the imaginary parts.
            cells[n & (bins - 1)] += window[n] * samples[n] * (1j if n >= bins else 1)
        forward(cells, state.factors)
    _follow_powers(state)
    _keep_echo(state, unmodelled * hop * bins)  # The window's energy is `hop`.
    muted, cells = state.muted, state.spectra[0]
    backward(cells, state.factors)
    for n in range(2 * hop):
        muted[n] += window[n] * unfold(cells, n, 0.0) * (1 / bins)
    for n in range(hop):
        state.finished[n] = state.inputs[2, n] - muted[n]
        muted[n], muted[hop + n] = muted[hop + n], 0.0
    for row in range(3):
        copy(state.inputs[row, :hop], state.inputs[row, hop:])


def _spread_powers(state: Any, spectrum: Array) -> None:
    """Fill `scratch` with the power at each bin and its neighbours."""
    for k in range(len(spectrum)):
        beside = abs2(spectrum[state.below[k]]) + abs2(spectrum[state.above[k]])
        state.scratch[k] = 0.5 * abs2(spectrum[k]) + 0.25 * beside + TINY


def _follow_powers(state: Any) -> None:
    latest, echo, error = state.scratch, state.echo, state.error
    smooth, noise = state.smooth, state.noise
    _spread_powers(state, state.spectra[1])
    everywhere = SPREAD * latest.sum() / len(latest)
    for k in range(len(latest)):
        power = latest[k] + everywhere
        echo[k] = max(power, REVERBERATION * echo[k] + (1 - REVERBERATION) * power)
    _spread_powers(state, state.spectra[0])
    for k in range(len(latest)):
        error[k] = SMOOTHING * error[k] + (1 - SMOOTHING) * latest[k]
        smooth[k] = NOISE_SMOOTHING * smooth[k] + (1 - NOISE_SMOOTHING) * latest[k]
        # Exact silence must not pin the floor so low that it can never climb back.
        noise[k] = min(max(NOISE_RISE * noise[k], 1e-9 * smooth[k]), smooth[k])


def _keep_echo(state: Any, unmodelled: float) -> None:
    """Leave in the error's spectrum only the part that is to be muted."""
    echo, error, noise = state.echo, state.error, state.noise
    leak, cells = state.leak, state.spectra[0]
    excess = total = 0.0
    for k in range(len(echo)):
        ceiling = min(LEAK_MARGIN * leak[k] + LEAST_CEILING, MOST_CEILING) * echo[k]
        excess += state.voiced[k] * max(error[k] - ceiling - NOISE_MARGIN * noise[k], 0.0)
        total += error[k]
    blind = total < LOUDEST_ECHO * unmodelled
    talker = excess > 0.5 * total and not blind
    state.hold = min(state.hold + HOLD_EARNED, LONGEST_HOLD) if talker else max(state.hold - 1, 0)

    pace, overdrive = (UNDER_TALKER, 1.0) if state.hold else (1.0, OVERDRIVE)
    before = after = TINY
    for k in range(len(echo)):
        residual = leak[k] * echo[k]
        if echo[k] > AUDIBLE * noise[k]:
            step = LEAK_RISE if error[k] > residual + NOISE_MARGIN * noise[k] else -LEAK_FALL
            leak[k] = min(max(leak[k] * (1 + pace * step), LEAST_LEAK), 1.0)
        share = 1 - LEAST_GAIN if blind else min(overdrive * residual / error[k], 1 - LEAST_GAIN)
        before, after = before + abs2(cells[k]), after + abs2(cells[k]) * (1 - share) ** 2
        cells[k] *= share
    state.before = REDUCTION_MEMORY * state.before + before
    state.after = REDUCTION_MEMORY * state.after + after
