"""Iterating a linear recursion of moments, with its scale carried as a logarithm."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.progress import progress

LOG_TINY = -700.0  # Stands for ln 0, which times zero would be NaN. Floats end near e⁻⁷⁰⁸.
_BLOCK_DOUBLINGS = 7  # A stride of 128 steps makes the cost of Python's loop negligible.
_LARGEST_DENSE = 600  # Beyond it, the cubic cost of squaring the matrix outweighs that saving.


def log_power(values: Array | float) -> Array:
    """The natural log of a power, which may be zero, or rounded to just below it."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.maximum(values, 0)))


def log_filter(log_pole: float, log_start: float, log_inputs: Array) -> Array:
    """ln y, where y[0] = start and y[n + 1] = pole · y[n] + inputs[n], none of them negative."""
    growth = max(log_pole, LOG_TINY) * np.arange(len(log_inputs))
    return np.asarray(
        growth + np.logaddexp.accumulate(np.append(log_start, log_inputs[:-1]) - growth)
    )


def sparse_times(steps: int, dense: int) -> Array:
    """The first `dense` steps, then steps 1% apart: enough to interpolate a smooth curve's log."""
    dense = min(dense, steps)
    later = np.geomspace(dense, steps, 2 + int(100 * math.log(steps / dense))).round() - 1
    return np.union1d(np.arange(dense), later.astype(int))


def strides(size: int, steps: int) -> bool:
    """Whether it pays to form the recursion's matrix and take many steps at a time."""
    return size <= _LARGEST_DENSE and steps > 2000 + 4 * size


@dataclass(frozen=True, eq=False)
class Recursion:
    """state ← state + change(state) + forcing, read through the rows of `outputs`."""

    change: Callable[[Array], Array]
    start: Array
    forcing: Array
    outputs: Array

    def log_outputs(self, steps: int) -> Array:
        """Natural logs of the outputs, one row per output, before each of `steps` updates."""
        # A last entry holds the constant 1, so that the forcing is rescaled with the state.
        state = np.append(self.start, float(self.forcing.any()))
        readers = np.pad(self.outputs, ((0, 0), (0, 1)))[None]
        stride = _Stride(self._advance, 0.0, readers, np.zeros((1, 1)))
        if strides(len(state), steps):
            stride = self._long_stride(readers)
        length = len(stride.readers)
        count = -(-steps // length)
        values, scales = np.empty((count, length, len(self.outputs))), np.empty(count)
        scale = 0.0
        with progress("Iterating the moments", count) as advance:
            for index in range(count):
                state, gained = _normalised(state)
                scales[index] = scale = scale + gained
                values[index] = stride.readers @ state
                state, scale = stride.advance(state), scale + stride.log_gain
                advance(1)
        logs = log_power(values) + stride.log_reader_gains + scales[:, None, None]
        return np.asarray(logs.reshape(-1, len(self.outputs))[:steps].T)

    def _advance(self, state: Array) -> Array:
        following = state.copy()
        following[:-1] += self.change(state[:-1]) + state[-1] * self.forcing
        return following

    def _long_stride(self, readers: Array) -> "_Stride":
        matrix = np.column_stack([self._advance(unit) for unit in np.eye(len(self.start) + 1)])
        matrix[-1, -1] = self.forcing.any()
        matrix, log_gain = _normalised(matrix)
        gains = np.zeros((1, 1))
        for _ in range(_BLOCK_DOUBLINGS):
            readers = np.concatenate([readers, readers @ matrix])
            gains = np.concatenate([gains, gains + log_gain])
            matrix, gained = _normalised(matrix @ matrix)
            log_gain = 2 * log_gain + gained
        return _Stride(matrix.__matmul__, log_gain, readers, gains)


@dataclass(frozen=True, eq=False)
class _Stride:
    """Several steps as one: a map across them all, and a reader for each step inside."""

    advance: Callable[[Array], Array]
    log_gain: float
    readers: Array
    log_reader_gains: Array


def _normalised(values: Array) -> tuple[Array, float]:
    peak = float(abs(values).max()) or 1.0
    return values / peak, math.log(peak)
