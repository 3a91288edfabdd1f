"""Long transforms, for the work that is done now and then beside the filter."""

from typing import Any

import numpy as np
import scipy.fft

from adaptlab.checks import Array


class Transform:
    """Of real or complex rows, in single precision, at a quick size of at least `length`.

    Single precision halves the cost, and has little range: bring samples near to one first.
    """

    def __init__(self, length: int, dtype: np.dtype[Any]) -> None:
        self.size, real = scipy.fft.next_fast_len(length, real=True), dtype.kind != "c"
        self.dtype = np.dtype(np.float32 if real else np.complex64)
        self._forward: Any = scipy.fft.rfft if real else scipy.fft.fft
        self._backward: Any = scipy.fft.irfft if real else scipy.fft.ifft

    def forward(self, rows: Array) -> Array:
        return np.asarray(self._forward(rows.astype(self.dtype, copy=False), self.size))

    def backward(self, spectra: Array) -> Array:
        return np.asarray(self._backward(spectra, self.size))

    def convolved(self, inputs: Array, weights: Array) -> Array:
        """The outputs of filters whose delay lines are full. Rows are paired by broadcasting."""
        outputs = self.backward(self.forward(inputs) * self.forward(weights))
        return outputs[..., weights.shape[-1] - 1 : inputs.shape[-1]]
