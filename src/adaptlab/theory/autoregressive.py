"""Second moments of LMS on a delay line of real Gaussian AR(1) samples, with nothing assumed.

The input is a Markov chain, so E[v vᵀ; the last samples] obeys a linear recursion. The samples are
put on an even grid. The trapezoid rule converges faster than any power on a Gaussian, so a spacing
of 0.8 innovations is exact to about seven digits.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import toeplitz
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from adaptlab.checks import Array
from adaptlab.theory.closure import Closure
from adaptlab.theory.delay_line import DelayLine

_SPACING = 0.8  # In deviations of the innovation.
_MOVES = 12  # Grid points to either side of the prediction: 9.6 deviations of the innovation.
_LARGEST_POLE = 0.99  # Beyond it, the loud level is too improbable for a float to hold.
_MOST_ENTRIES = 1_000_000  # In each matrix. A limit then takes a few seconds at most.


def _half_width(pole: float) -> int:
    """Grid points to either side of zero. It must hold the loud level that carries the mean."""
    # In deviations. At the limit that level is √(5.1 S) or less, where S is the spectrum's peak.
    # Seven deviations more leave out a negligible share of it.
    level = math.sqrt(5.2 * (1 + abs(pole)) / (1 - abs(pole)))
    return math.ceil((level + 7) / (_SPACING * math.sqrt(1 - pole**2)))


def _entries(pole: float, taps: int) -> int:
    paths = (2 * _half_width(pole) + 1) * (2 * _MOVES + 1) ** max(taps - 1, 1)
    return int(paths * (taps * (taps + 1) // 2) ** 2)


def is_quick(pole: float, taps: int) -> bool:
    return taps <= 3 and abs(pole) <= _LARGEST_POLE and _entries(pole, taps) <= _MOST_ENTRIES


@dataclass(frozen=True)
class AutoregressiveLine(DelayLine):
    pole: float = 0.0

    @property
    def closure(self) -> Closure:
        return _close(self.pole, self.taps)

    @property
    def weakest_mode(self) -> float:
        return float(np.linalg.eigvalsh(toeplitz(self.pole ** np.arange(self.taps)))[0])

    @property
    def spectral_peak(self) -> float:
        return (1 + abs(self.pole)) / (1 - abs(self.pole))

    def seconds(self, steps: int) -> float:
        entries = _entries(self.pole, self.taps)
        return 2e-7 * entries + steps * (2e-5 + 1.5e-9 * entries)

    def _solve(self, matrix: csr_array, target: Array, conditioning: float) -> Array:
        return np.asarray(spsolve(matrix.tocsc(), target))


def _paths(pole: float, length: int) -> Array:
    """Each likely stretch of grid points, newest first."""
    half = _half_width(pole)
    paths, moves = np.arange(-half, half + 1)[:, None], np.arange(-_MOVES, _MOVES + 1)
    for _ in range(length - 1):
        newest = np.rint(pole * paths[:, :1]).astype(int) + moves
        paths = np.column_stack([newest.ravel(), paths.repeat(len(moves), axis=0)])
        paths = paths[abs(paths[:, 0]) <= half]
    return paths


def _log_probability(pole: float, values: Array) -> Array:
    """Of the grid's cell around each stretch of samples."""
    spread = math.sqrt(1 - pole**2)
    innovations = (values[:, :-1] - pole * values[:, 1:]) / spread
    squares = values[:, -1] ** 2 + (innovations**2).sum(axis=1)
    log_cell = values.shape[1] * math.log(_SPACING / math.sqrt(2 * math.pi)) + math.log(spread)
    return np.asarray(log_cell - squares / 2)


@lru_cache(maxsize=4)
def _close(pole: float, taps: int) -> Closure:
    """The equations for unit power. A state is the samples that the next regressor will keep.

    Each moment is held over the root of its state's probability. That balances the matrix, whose
    entries would otherwise span more orders of magnitude than an eigenvalue solver can follow.
    """
    paths, spacing = _paths(pole, max(taps, 2)), _SPACING * math.sqrt(1 - pole**2)
    ends = np.concatenate([paths[:, 1:], paths[:, :-1]])
    states, indices = np.unique(ends, axis=0, return_inverse=True)
    (before, after), count, values = indices.reshape(2, -1), len(states), spacing * paths
    log_path = _log_probability(pole, values)
    log_root = _log_probability(pole, spacing * states) / 2
    leaving, arriving = (np.exp(log_path - log_root[state]) for state in (before, after))
    moving, root = np.exp(log_path - log_root[before] - log_root[after]), np.exp(log_root)

    rows, columns = np.triu_indices(taps)
    size, x = len(rows), values[:, :taps]
    basis = np.zeros((size, taps, taps))  # The symmetric matrix that each moment stands for.
    basis[np.arange(size), rows, columns] = basis[np.arange(size), columns, rows] = 1
    outer = x[:, :, None] * x[:, None, :]
    once = np.einsum("pik,mkj->pijm", outer, basis)
    excess = np.einsum("pij,mij->pm", outer, basis)
    blocks = (
        np.broadcast_to(np.eye(size), (len(x), size, size)),
        -(once[:, rows, columns] + once[:, columns, rows]),
        outer[:, rows, columns, None] * excess[:, None, :],
    )
    into, out_of = (state[:, None] * size + np.arange(size) for state in (after, before))
    targets, sources = map(np.ravel, np.broadcast_arrays(into[..., None], out_of[:, None]))
    shape, places = (count * size, count * size), (targets, sources)
    same, linear, quadratic = (
        csr_array(((block * moving[:, None, None]).ravel(), places), shape) for block in blocks
    )

    def gathered(states: Array, terms: Array) -> Array:
        return np.bincount(states.ravel(), terms.ravel(), count * size)

    return Closure(
        change=(csr_array(same - eye_array(count * size)), linear, quadratic),
        rows=np.tile(rows, count),
        columns=np.tile(columns, count),
        lift=root.repeat(size),
        noise=gathered(into, arriving[:, None] * outer[:, rows, columns]),
        outputs=np.array(
            [gathered(out_of, leaving[:, None] * excess), np.outer(root, rows == columns).ravel()]
        ),
    )
