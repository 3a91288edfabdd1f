"""Affine projection, for a filter much longer than its order and than the input's correlation.

The Gram matrix X Xᴴ is then near its mean, and the update is a fixed linear filter of the error.
Part of each update comes straight back in the next few errors, since their regressors are
correlated with the last ones. That loop is solved frequency by frequency, and what remains is a
slow error at each frequency, which decays like a mode of NLMS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, linalg
from scipy.special import logsumexp

from adaptlab.checks import Array
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.correlation import persistence
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.moments import Moments, Steady, log_factor, root_near
from adaptlab.theory.recursion import LOG_TINY, log_power, sparse_times
from adaptlab.theory.regressors import Regressors

_ONSET = 64  # Steps for which the loop is followed as it builds up.


@dataclass(frozen=True, eq=False)
class Projection(Moments):
    coordinates: Coordinates
    order: int
    regularization: float
    spectrum: Array  # The input's, on an even grid of frequencies.
    energy_spread: float  # tr R · E[1 / ‖x‖²]: quiet regressors let in more noise.
    persistence: Callable[[float], float]  # A factor on that, as for NLMS.

    @classmethod
    def of(
        cls,
        covariance: Array,
        order: int,
        regularization: float,
        sample: Regressors,
        renewal: float,
    ) -> Self:
        taps, lags, coordinates = len(covariance), covariance[0], sample.coordinates
        if taps < 2 * order + 2 or len(coordinates.gains) < taps:
            raise NoTheory(
                "the formula for affine projection needs at least 2 · order + 2 taps, all excited"
            )
        # The spectrum of greatest entropy that has these lags.
        predictor = linalg.solve_toeplitz(lags.conj(), np.eye(taps)[0]).conj()
        spectrum = predictor[0].real / abs(fft.fft(predictor.conj(), max(4 * taps, 1024))) ** 2
        if not math.isclose(spectrum.mean(), lags[0].real, rel_tol=0.01):
            raise NoTheory("the formula for affine projection needs an input without tones")
        energies = regularization + sample.squares @ coordinates.gains
        energy_spread = float(energies.mean() * np.mean(1 / energies))
        held = persistence(sample, 1 / energies, renewal)
        return cls(coordinates, order, regularization, spectrum, energy_spread, held)

    @property
    def taps(self) -> int:
        return len(self.coordinates.gains)

    def _noise_gain(self, step: float) -> float:
        """Each sample is used `order` times, which makes one larger step."""
        removed = 1 - max(1 - step, 0) ** self.order
        return self.energy_spread * self.persistence(max(removed, step))

    def _loop(self, step: float) -> tuple[Array, Array, Array]:
        """At each frequency: the loop's response, and the slow error's decay and its feed."""
        order, size, lags = self.order, len(self.spectrum), fft.ifft(self.spectrum)
        gram = self.taps * linalg.toeplitz(lags[:order].conj())
        inverse = np.linalg.inv(gram + self.regularization * np.eye(order))
        # The errors of the older rows are what the last update left of them.
        carried = np.eye(order, k=-1) @ (np.eye(order) - step * gram @ inverse)
        errors = [np.eye(order, dtype=complex)[0]]
        for _ in range(order - 1):
            errors.append(carried @ errors[-1])
        amounts = step * fft.fft(inverse @ np.transpose(errors), size)
        later = np.array([lags[row : row + size // 2] for row in range(order)])
        later[:, 0] = 0
        response = 1 / (1 + self.taps * np.sum(fft.fft(later, size) * amounts, axis=0))
        advances = fft.fft(np.eye(order), size).conj()
        gain = self.taps * self.spectrum * response * np.sum(advances * amounts, axis=0)
        return response, (2 * gain.real - abs(gain) ** 2) / self.taps, abs(gain) ** 2 / self.taps

    def rate(self, step: float) -> float:
        return float(log_factor(-self._loop(step)[1].min()))

    def limit(self) -> float:
        return root_near(lambda step: -self._loop(step)[1].min(), 1.0, rtol=1e-9)

    def steady(self, step: float) -> Steady | None:
        response, decay, feed = self._loop(step)
        if decay.min() <= 0:
            return None
        noise = np.mean(abs(response) ** 2 * feed / decay + abs(response - 1) ** 2)
        area = fft.ifft(abs(response) ** 2 * self.spectrum / decay)[: self.taps]
        return Steady(self._noise_gain(step) * float(noise), linalg.toeplitz(area))

    def log_curves(
        self, step: float, plant: Array, noise: float, drift: Array, steps: int
    ) -> Array:
        (response, decay, feed), size = self._loop(step), len(self.spectrum)
        noise, walk = self._noise_gain(step) * noise, np.zeros(size, complex)
        for lag in range(1 - self.taps, self.taps):
            walk[lag] = np.trace(drift, -lag)
        start = self.spectrum * abs(fft.fft(plant, size)) ** 2
        force = noise * feed + self.spectrum * fft.fft(walk).real
        times = sparse_times(max(steps, _ONSET), _ONSET)
        rates = np.maximum(log_factor(-decay), LOG_TINY)
        growth = np.outer(times, rates)
        summed = np.maximum(growth, 0) + log_power(-np.expm1(-abs(growth)) / abs(decay))
        slow = np.logaddexp(log_power(start) + growth, log_power(force) + summed)
        built = np.tile(response, (len(times), 1))
        built[:_ONSET] = fft.fft(np.tri(_ONSET) * fft.ifft(response)[:_ONSET], size)
        quick = log_power(noise * abs(built - 1) ** 2)
        excess = np.logaddexp(slow + log_power(abs(built) ** 2), quick)
        logs = logsumexp([excess, slow - np.log(self.spectrum)], axis=2) - math.log(size)
        return np.array([np.interp(np.arange(steps), times, each) for each in logs])
