"""Partitioned overlap-save: all that the frequency-domain filters share.

The weights are cut into partitions one block long. Spectra are kept in matrices with a row
for each frequency bin and a column for each partition of each channel, the newest first.
"""

from dataclasses import field
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, copy, delay, dot, fill, from_parts
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.filters.base import Filter, State
from adaptlab.filters.block.transform import Plan, backward, forward, plan
from adaptlab.filters.rule import Rule
from adaptlab.filters.streaming.passes import adapting, regressor

WORTH_A_TRANSFORM = 12  # Fewer outputs than this are quicker to find as dot products.


class Partitioned(Filter):
    """A filter that adapts in the frequency domain. A subclass defines `correct`.

    The weights stay in the time domain, and only the part of a correction that lies within them
    is applied (the full gradient constraint). The output is therefore their plain convolution with
    the reference, with no latency, whether it is found sample by sample or for a block at once.
    """

    block: int | None = field(default=None, kw_only=True)

    normalized = True
    needs_delay_line = True

    def correct(self, state: State, spectra: Array, powers: Array) -> None:
        """Overwrite `state.response` with the spectra of the change to be made to the weights.

        `spectra` and `powers` are the reference's, which several filters may share, and
        `state.residual` is the spectrum of the block's errors.
        """
        raise NotImplementedError

    @property
    def hop(self) -> int:
        """The block length in force: up to 128 samples, or more to keep to 32 partitions."""
        whole = 1 << (self.taps - 1).bit_length()
        return self.block or min(whole, max(128, whole // 32))

    @property
    def frame(self) -> int:
        """The length of the transform, which holds two blocks."""
        return 2 << (self.hop - 1).bit_length()

    @property
    def bins(self) -> int:
        return (
            self.frame if np.issubdtype(self.signal.dtype, np.complexfloating) else self.frame // 2
        )

    @property
    def channels(self) -> int:
        return self.signal.channels

    @property
    def partitions(self) -> int:
        return -(-self.taps // self.hop)

    @property
    def columns(self) -> int:
        return self.partitions * self.channels

    @property
    def complex_type(self) -> np.dtype[Any]:
        """Of spectra, in the signal's precision."""
        return np.result_type(self.signal.dtype, np.complex64)

    @property
    def real_type(self) -> np.dtype[Any]:
        return np.finfo(self.signal.dtype).dtype

    @property
    def _plan(self) -> Plan:
        return plan(self.bins, real=self.bins < self.frame)

    @property
    def factors(self) -> Array:
        return self._plan.factors.astype(self.complex_type)

    @property
    def shrinkage(self) -> Value:
        """What undoes the growth in a transform and its inverse."""
        return self.real_type.type(1 / self.bins)

    @property
    def below(self) -> Array:
        return self._plan.below

    @property
    def above(self) -> Array:
        return self._plan.above

    def start(self) -> dict[str, Any]:
        cells = self.bins, self.columns
        return {
            "position": -1,  # Within the block; negative until the delay line has been read.
            "inputs": self.zeros(2 * self.hop, self.channels),  # The last block, then this one.
            "errors": self.zeros(self.hop),
            "newest": np.zeros((self.bins, self.channels), self.complex_type),
            "residual": np.zeros(self.bins, self.complex_type),
            "spectra": np.zeros(cells, self.complex_type),
            "powers": np.zeros(cells, self.real_type),
            "response": np.zeros(cells, self.complex_type),
        }

    def resume(self, state: Record) -> None:
        state["position"] = -1

    def _describe(self) -> Rule:
        rule = super()._describe()
        return rule.but(stream_kernel=_adapt_by_blocks, stream_methods=("update_many",))

    def update(self, state: State, x: Array, desired: Value) -> Value:
        if state.position < 0:
            self.catch_up(state, x)
        error = desired - dot(state.weights, x)
        copy(state.inputs[self.hop + state.position], x)
        state.errors[state.position] = error
        state.position += 1
        if state.position == self.hop:
            self.transform_inputs(state)
            self.adapt(state)
        return error

    def update_many(self, state: State, x: Array, desired: Array, error: Array) -> None:
        """The same as `update` on several samples of one block, whose inputs are newest first."""
        first, count, channels = state.position, len(desired), self.channels
        for n in range(count):
            copy(
                state.inputs[self.hop + first + n], window(x, (count - 1 - n) * channels, channels)
            )
        self.transform_inputs(state)  # The block's later inputs are stale, and reach no output yet.
        self.convolve(state, state.spectra)
        for n in range(count):
            error[n] = desired[n] - unfold(state.residual, self.hop + first + n, desired[n])
            state.errors[first + n] = error[n]
        state.position += count
        if state.position == self.hop:
            self.adapt(state)

    def convolve(self, state: State, spectra: Array) -> None:
        """Leave in `residual` a frame whose second half is the block's output so far."""
        output = state.residual
        for k in range(self.bins):
            output[k] = dot(state.response[k], spectra[k]) * self.shrinkage
        backward(output, self.factors)

    @outlined
    def catch_up(self, state: State, x: Array) -> None:
        """Derive the spectra from a delay line, and weights, that were there before."""
        for blocks_ago in range(self.partitions, 0, -1):
            for n in range(self.hop):
                age, inputs = blocks_ago * self.hop - n, state.inputs[self.hop + n]
                for c in range(self.channels):
                    inputs[c] = x[age * self.channels + c] if age < self.taps else 0.0
            self.transform_inputs(state)
            self.begin_block(state)
        self.transform_weights(state)

    def transform_weights(self, state: State) -> None:
        fill(state.response.reshape(-1), 0.0)
        self.constrain(state)

    @outlined
    def begin_block(self, state: State) -> None:
        """Age the inputs by a block, and their spectra by a partition."""
        inputs, half = state.inputs.reshape(-1), self.hop * self.channels
        copy(window(inputs, 0, half), window(inputs, half, half))
        delay(state.spectra.reshape(-1), self.channels)
        delay(state.powers.reshape(-1), self.channels)
        state.position = 0

    @outlined
    def transform_inputs(self, state: State) -> None:
        """Put the spectra of the last block and this one in the first partition's columns."""
        newest = state.newest
        fold(newest.reshape(-1), state.inputs.reshape(-1), 0)
        forward(newest.reshape(-1), self.factors)
        for c in range(self.channels):
            column = newest[:, c]
            for k in range(self.bins):
                state.spectra[k, c] = column[k]
                state.powers[k, c] = self.power_around(column, k)

    def power_around(self, spectrum: Array, k: int) -> Value:
        """The power at a bin and its neighbours, which a half-empty frame mixes with it."""
        beside = abs2(spectrum[self.below[k]]) + abs2(spectrum[self.above[k]])
        return 0.5 * abs2(spectrum[k]) + 0.25 * beside

    @outlined
    def adapt(self, state: State) -> None:
        fold(state.residual, state.errors, self.hop)
        forward(state.residual, self.factors)
        self.correct(state, state.spectra, state.powers)
        backward(state.response.reshape(-1), self.factors)
        self.constrain(state)
        self.begin_block(state)

    @outlined
    def constrain(self, state: State) -> None:
        """Add the part of `response` that lies within the weights; refill it with their spectra."""
        channels, hop, scale = self.channels, self.hop, self.shrinkage
        for partition in range(self.partitions):
            for c in range(channels):
                taps = state.weights[partition * hop * channels + c :: channels][:hop]
                column = state.response[:hop, partition * channels + c]
                for n in range(len(taps)):
                    taps[n] += scale * from_parts(taps[n], column[n].real, column[n].imag)
                    column[n] = taps[n]
                fill(column[len(taps) :], 0.0)
        fill(state.response[hop:].reshape(-1), 0.0)
        forward(state.response.reshape(-1), self.factors)


def fold(cells: Array, samples: Array, start: int) -> None:
    """Lay samples into an empty frame from `start` on. Real ones overflow into imaginary parts."""
    fill(cells, 0.0)
    fitting = min(len(samples), len(cells) - start)
    copy(window(cells, start, fitting), samples)
    for i in range(len(samples) - fitting):
        cells[i] += 1j * samples[fitting + i]


def unfold(cells: Array, n: int, example: Value) -> Value:
    """Sample `n` of a frame, as a number of the same kind as `example`."""
    cell = cells[n] if n < len(cells) else -1j * cells[n - len(cells)]
    return from_parts(example, cell.real, cell.imag)


@adapting
def _adapt_by_blocks(
    rule: Any, state: Any, work: Any, line: Array, desired: Array, error: Array, history: Array
) -> None:
    n, hop = 0, len(state.errors)
    while n < len(desired):
        count = min(hop - state.position, len(desired) - n)
        if state.position >= 0 and count >= WORTH_A_TRANSFORM:
            x = window(regressor(work, line, n + count - 1), 0, count * work.channels)
            rule.update_many(state, x, window(desired, n, count), window(error, n, count))
            n += count
        else:
            error[n] = rule.update(state, regressor(work, line, n), desired[n])
            n += 1
