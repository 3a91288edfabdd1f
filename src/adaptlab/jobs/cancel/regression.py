"""Short paths by plain least squares, from sums over blocks: fixed ones, and ones that move."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.filters import RLS, Filter
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.scoring import Candidate

FOLDS = 8
CHUNK = 2**18  # Regressor cells at a time, which stay in the processor's cache.
BLOCKS_PER_MEMORY = 8
RIDGE = 0.2  # Of a regressor's mean energy, if the reference explains nothing.


def fixed_paths(piece: Piece, windows: Sequence[Window]) -> Iterator[Candidate]:
    """The least-squares path in each window. Its errors in a block come from the other blocks."""
    block, size = -(-len(piece.desired) // FOLDS), piece.window.taps * piece.channels
    sums = block_sums(piece, block)
    total = sums.sum(axis=0)
    ridge = 1e-12 * max(len(piece.desired), abs(total).max())
    others = np.zeros((len(sums), size, len(windows)), sums.dtype)
    paths = []
    for k, window in enumerate(windows):
        lags = window.within(piece.window)
        own = slice(lags.start * piece.channels, lags.stop * piece.channels)
        others[:, own, k] = _solved(total - sums, own, ridge)
        paths.append(Path(window, _solved(total, own, ridge).reshape(window.taps, -1)))
    for path, estimate in zip(paths, outputs(piece.reference, others, block).T, strict=True):
        yield Candidate(piece.desired - estimate, path)


@dataclass(frozen=True)
class TwoSidedRLS:
    """Least squares that forgets exponentially into the past and into the future alike.

    Half of its `memory`, in samples, lies on each side.
    """

    window: Window
    memory: float

    @property
    def filter(self) -> Filter:
        return RLS(self.window.taps, forgetting=1 - 1 / self.memory)

    def __str__(self) -> str:
        return f"two-sided RLS(taps={self.window.taps}) with a memory of {self.memory:g} samples"

    def __call__(self, piece: Piece) -> Candidate:
        """The weights glide between the edges of blocks, so that the estimate has no steps.

        Those at an edge come from all but the two blocks beside it, and cannot fit their noise.
        """
        piece = piece.narrowed(self.window)
        block = max(1, round(self.memory / BLOCKS_PER_MEMORY))
        # With a slow reference, moving weights could follow a wandering baseline.
        sums = block_sums(piece.detrended(self.memory), block)
        around = np.zeros((len(sums) + 1, *sums.shape[1:]), sums.dtype)
        fading = math.exp(-2 * block / self.memory)
        for target, source in ((around, sums), (around[::-1], sums[::-1])):
            running = np.zeros_like(sums[0])
            for k in range(2, len(around)):
                running = fading * running + source[k - 2]
                target[k] += running
        weights = _regularised(around)
        start, end = outputs(piece.original, np.stack([weights[:-1], weights[1:]], -1), block).T
        estimate = start + (end - start) * ((np.arange(len(start)) % block + 0.5) / block)
        path = Path(self.window, weights[-1].reshape(self.window.taps, -1))
        return Candidate(piece.less(estimate).desired, path, self, estimate)


def _regularised(sums: Array) -> Array:
    """Weak directions would only fit the wanted signal, so the ridge grows with its share."""
    own = slice(0, sums.shape[1] - 1)
    level = np.einsum("bii->b", sums[:, own, own]).real / own.stop
    ridge = RIDGE * (level + level.mean() / 10)[:, None, None] + 1e-30
    some = sums[::BLOCKS_PER_MEMORY]
    rough = _solved(some, own, 1e-3 * ridge[::BLOCKS_PER_MEMORY])
    explained = np.vdot(rough, some[:, own, -1]).real / (some[:, -1, -1].real.sum() + 1e-30)
    return _solved(sums, own, max(1 - explained, 1e-4) * ridge)


def _solved(sums: Array, own: slice, ridge: float | Array) -> Array:
    gram = sums[..., own, own] + ridge * np.eye(own.stop - own.start)
    return np.asarray(np.linalg.solve(gram, sums[..., own, -1:])[..., 0])


def _rows(reference: Array, taps: int, block: int) -> Iterator[tuple[slice, slice, Array]]:
    """Which blocks, which samples, and their regressors by block and row, with a spare column."""
    lines = sliding_window_view(reference, taps, axis=0)[..., ::-1].transpose(0, 2, 1)
    length, width = len(lines), lines[0].size + 1
    count, part = max(1, CHUNK // (block * width)), min(block, CHUNK // width)
    for first in range(0, -(-length // block), count):
        end = min((first + count) * block, length)
        for start in range(first * block, end, count * part):
            span = slice(start, min(start + count * part, end))
            used = span.stop - start
            rows = np.zeros((used + -used % part, width), reference.dtype)
            rows[:used, :-1] = lines[span].reshape(used, -1)
            yield slice(first, first + len(rows) // part), span, rows.reshape(-1, part, width)


def block_sums(piece: Piece, block: int) -> Array:
    """For each block, XᴴX with Xᴴy as its last column."""
    width = piece.window.taps * piece.channels + 1
    sums = np.zeros((-(-len(piece.desired) // block), width, width), piece.desired.dtype)
    for blocks, span, rows in _rows(piece.reference, piece.window.taps, block):
        rows.reshape(-1, width)[: span.stop - span.start, -1] = piece.desired[span]
        rows.reshape(-1, width)[np.flatnonzero(~piece.valid[span])] = 0
        sums[blocks] += rows.conj().transpose(0, 2, 1) @ rows
    return sums


def outputs(reference: Array, weights: Array, block: int) -> Array:
    """One column of output for each column of the weights, which differ from block to block."""
    taps = weights.shape[1] // reference.shape[1]
    result = np.empty((len(reference) - taps + 1, weights.shape[2]), weights.dtype, order="F")
    for blocks, span, rows in _rows(reference, taps, block):
        product = rows[..., :-1] @ weights[blocks]
        result[span] = product.reshape(-1, weights.shape[2])[: span.stop - span.start]
    return result
