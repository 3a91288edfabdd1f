"""A fixed path of any length, by batch least squares weighted in time and frequency.

Each cell of the error's spectrogram counts in inverse proportion to its power, so a second talker,
a heartbeat or a wandering baseline hardly disturbs the fit. The weights and the path are revised
in turn. The path moves by conjugate gradients, with the weighted reference's correlation matrix
as the preconditioner.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from adaptlab.checks import Array
from adaptlab.dsp.convolution import Convolver
from adaptlab.dsp.level import powers
from adaptlab.dsp.spectra import istft, single, stft
from adaptlab.dsp.toeplitz import Toeplitz
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.scoring import TOLERANCE, Candidate

STEPS = 3  # In each round of reweighting.
CELL = 3, 5  # Frames and bins over which a power is measured. Fewer would let noise set weights.
QUIET = 0.1  # No cell counts for more than one this far below its bin's mean during echo.
DISTORTION = 0.03  # Error 15 dB below the estimate is taken for its distortion, not for a talker.
FOLD_BLOCKS = 16
PRIOR_TAPS = 0.125  # The path's energy is expected to be spread over this share of its length.
ALIVE = 30.0  # In variances. Ill-determined weights that cancel each other reach about 10.
PENALTY = 6.0  # What a weight must earn, in variances. Reweighting flatters Akaike's 2.


class _Weighting(NamedTuple):
    cells: Array
    matrix: Toeplitz


class WeightedFit:
    """Its `weights` improve with each call of `fit_plainly` and then `refine`."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self._frame = piece, 2 * piece.frame
        self._line = Convolver(single(piece.reference), piece.window.taps)
        self._desired = single(piece.desired)
        self._heard = self._spectra(self._desired)
        self._aligned = single(piece.aligned.T) * piece.valid
        self._ridge = PRIOR_TAPS * piece.window.taps
        self.weights = np.zeros((piece.window.taps, piece.channels), piece.desired.dtype)

    def error(self, weights: Array) -> Array:
        return np.asarray(self._desired - self._line.convolve(weights))

    def fit_plainly(self) -> Array:
        """Start with every cell counting alike, and return the error."""
        self.weights = self._plain(np.ones(1, bool))
        return self.error(self.weights)

    def refine(self, rounds: int) -> None:
        for _ in range(rounds):
            error = self._spectra(self.error(self.weights))
            left, explained = (
                scipy.ndimage.uniform_filter(powers(each) * (2 / self._frame), CELL)
                for each in (error, self._heard - error)
            )
            echo = explained + 1e-30
            usual = np.minimum(left.mean(axis=0), (echo * left).sum(axis=0) / echo.sum(axis=0))
            floor = QUIET * usual + 1e-3 * usual.mean() + 1e-14
            cells = 1 / (np.maximum(left - DISTORTION * explained, 0) + floor)
            # Scaled so that a change of one in the loss is what a weight gains by chance.
            mass = cells * (explained + 1e-3 * left)
            cells /= np.maximum((mass * cells * left).sum(axis=0) / (mass.sum(axis=0) + 1e-30), 1)
            self._weighting = self._weighted(cells)
            self.weights = self._solved(self._weighting, self.weights, STEPS)

    def candidates(self) -> list[Candidate]:
        """The weighted path, and the plain one, which does better beside a wanted tone.

        Each has the error, in alternate blocks, of a path that was fitted to the others alone.
        """
        cells, hop = self._weighting.cells, self._frame // 2
        block = max(len(cells) // FOLD_BLOCKS, 4)
        errors = np.empty((2, len(self._desired)), self._desired.dtype)
        mean = np.zeros_like(self.weights)
        for fold in range(2):
            tested = np.arange(len(cells)) // block % 2 == fold
            trained = ~(tested | np.roll(tested, 1))  # A frame also covers the hop before it.
            plain = self._plain(trained)
            weights = self._solved(self._weighted(cells * trained[:, None]), plain, STEPS - 1)
            where = np.repeat(tested, hop)[: len(self._desired)]
            np.copyto(errors, [self.error(weights), self.error(plain)], where=where)
            mean += plain / 2
        return [
            Candidate(error, Path(self._piece.window, weights))
            for error, weights in zip(errors, (self.weights, mean), strict=True)
        ]

    def trimmed(self) -> Path:
        """The lags that earn their place."""
        wide, slack = self._piece.window, TOLERANCE * len(self._desired)

        def shortest(windows: Iterable[Window]) -> Path:
            least = math.inf
            for window in windows:
                trial, lost, freedom = self._within(window)
                if lost > least + slack:  # Anything shorter is worse still.
                    break
                if (cost := lost + PENALTY * freedom) <= least + slack:
                    path, least = trial, min(least, cost)
            return path

        ends = (Window(wide.first, stop - wide.first) for stop in _halvings(wide.stop, 1))
        stop = shortest(ends).window.stop
        return shortest(Window(-lead, lead + stop) for lead in _halvings(-wide.first, 0))

    def best_of(self, windows: Iterable[Window]) -> Path:
        return min(map(self._within, windows), key=lambda each: each[1])[0]

    def _within(self, window: Window) -> tuple[Path, float, float]:
        """The path on fewer lags, what that loses on a quadratic model, and its free weights."""
        matrix, lags = self._weighting.matrix, window.within(self._piece.window)
        right, part = matrix @ self.weights, matrix.shortened(window.taps)
        weights = self.weights[lags] + part.solve(right[lags] - part @ self.weights[lags])
        lost = np.vdot(self.weights, right) - np.vdot(weights, 2 * right[lags] - part @ weights)
        return Path(window, weights), float(lost.real), part.freedom

    def overflows(self) -> tuple[bool, bool]:
        """Whether the path is still alive near its first lags, and near its last.

        The very ends are passed over: they make up for whatever lies beyond them.
        """
        window = self._piece.window
        parts = self.weights[: -window.first // 2], self.weights[::-1][: window.stop // 4]
        inner = parts[0][len(parts[0]) // 2 :], parts[1][len(parts[1]) // 2 :][::-1]
        before, after = (
            len(part) > 0
            and np.vdot(part, self._weighting.matrix.shortened(len(part)) @ part).real
            > max(ALIVE * part.size, 0.05 * len(self._desired))
            for part in inner
        )
        return bool(before), bool(after)

    def _plain(self, frames: Array) -> Array:
        """From equal weights the steps converge far sooner. Half the power is taken for noise."""
        weighting = self._weighted(2 * frames[:, None].astype(np.float32))
        return self._solved(weighting, np.zeros_like(self.weights), STEPS - 1)

    def _spectra(self, signal: Array) -> Array:
        return stft(signal * self._piece.valid, self._frame)

    def _weighted(self, cells: Array) -> _Weighting:
        reference = istft(np.sqrt(cells) * stft(self._aligned, self._frame), self._aligned)
        return _Weighting(cells, Toeplitz.of(reference.T, len(self.weights), self._ridge))

    def _solved(self, weighting: _Weighting, weights: Array, steps: int) -> Array:
        def weighed(signal: Array) -> Array:
            spectra = weighting.cells * self._spectra(signal)
            return np.asarray(istft(spectra, signal) * self._piece.valid)

        gradient = self._line.correlate(weighed(self.error(weights))) - self._ridge * weights
        earlier: list[tuple[Array, Array]] = []
        for _ in range(steps):
            direction = weighting.matrix.solve(gradient)
            for other, product in earlier:
                direction = (
                    direction - np.vdot(product, direction) / np.vdot(product, other) * other
                )
            product = self._line.correlate(weighed(self._line.convolve(direction)))
            product = product + self._ridge * direction
            if not (curvature := np.vdot(direction, product).real) > 0:
                break
            step = np.vdot(direction, gradient) / curvature
            weights, gradient = weights + step * direction, gradient - step * product
            earlier.append((direction, product))
        return weights


def _halvings(most: int, least: int) -> list[int]:
    """`most`, half of it, and so on."""
    return sorted({most >> k for k in range(most.bit_length())} | {least}, reverse=True)
