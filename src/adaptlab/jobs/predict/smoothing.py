"""Exponential smoothing of level, trend and season: LMS with a weight and a step for each.

    error = x[n] − (level + φ trend + pattern[n mod season])
    level ← level + φ trend + α error,   trend ← φ trend + β error,   pattern[…] += γ error

A gap has no error, so the weights coast through it.
"""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel

LEVEL_STEPS = (0.003, 0.01, 0.03, 0.06, 0.1, 0.16, 0.22, 0.3, 0.4, 0.55, 0.7, 0.85, 1)
TRENDS = ((0, 0), (0, 1), (0.1, 0.98), (0.3, 0.98), (0.3, 0.9), (0.8, 0.85))
"""β / α and φ: no trend, a steady one, and damped ones that change."""
SEASON_STEPS = (0, 0.1, 0.3, 1)
"""γ / (1 − α)."""
GRID = np.array(
    [(a, b * a, g * (1 - a), phi) for g in SEASON_STEPS for b, phi in TRENDS for a in LEVEL_STEPS]
).T
MEMORIES = 8
"""A level is not trusted to hold for longer than the record over this."""
ROUNDING = 1e-20


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The steps α, β and γ with the damping φ, and a start from the first `known` samples."""

    steps: Array
    pattern: Array
    known: int = 1
    trend: complex = 0.0
    parameters: float = 0.0

    @property
    def season(self) -> int:
        return len(self.pattern) if len(self.pattern) > 1 else 0

    def __str__(self) -> str:
        alpha, beta, gamma, phi = self.steps.round(3)
        parts = [f"level (step {alpha:.2g})"] + [f"trend (step {beta:.2g})"] * bool(phi)
        parts += [f"season of {self.season} (step {gamma:.2g})"] * bool(self.season)
        return f"smoothing of {', '.join(parts)}"

    def started(self, x: Array) -> "Smoothing":
        """For a signal that begins with `x`."""
        trend, pattern = _decompose(x, len(self.pattern))
        return replace(self, pattern=pattern, trend=trend, known=len(x))

    def run(self, x: Array, ahead: int) -> tuple[Array, Array]:
        """Each sample and `ahead` more, from those `ahead` earlier.

        Also the sum of squared errors one sample ahead, for each column that `steps` may have.
        """
        steps = np.ascontiguousarray(self.steps).reshape(4, -1)
        state = np.zeros((2 + len(self.pattern), steps.shape[1]), x.dtype)
        state[1], state[2:] = self.trend * (steps[3] > 0), self.pattern[:, None]
        predicted, squares = np.empty(len(x) + ahead, x.dtype), np.zeros(steps.shape[1])
        _smooth(x, self.known, steps, state, predicted, squares)
        return predicted, squares


def fit(x: Array, season: int) -> tuple[float, Smoothing]:
    """The least corrected Akaike criterion on the grid, and the mean steps by Akaike's weights.

    On a short record that mean forecasts better than the best point does.
    """
    known = np.count_nonzero(~np.isnan(x))
    grid = GRID if season else GRID[:, : len(TRENDS) * len(LEVEL_STEPS)]
    grid = grid[:, grid[0] >= min(MEMORIES / known, 0.5)]
    trend, pattern = _decompose(x, season or 1)
    squares = Smoothing(grid, pattern, len(x), trend).run(x, 1)[1]
    sizes = (grid[1:] > 0).sum(axis=0) + len(pattern) + 1
    penalties = 2 * sizes / np.maximum(known - sizes - 1, 0.1)
    scores = known * (np.log(squares / known + ROUNDING) + penalties)
    weights = np.exp((scores.min() - scores) / 2)
    share = weights @ (grid[3] > 0) / weights.sum()
    if share < 0.25:  # So that an unlikely trend is neither followed nor reported.
        weights, share = weights * (grid[3] == 0), 0.0
    weights /= weights.sum()
    steps = grid @ weights / [1, 1, 1, share or 1]
    return scores.min(), Smoothing(steps, pattern, len(x), trend, weights @ sizes)


def _decompose(x: Array, season: int) -> tuple[complex, Array]:
    """The mean change a sample, and the mean pattern about each season's own level."""
    changes = x[season:] - x[:-season]
    changes = changes[~np.isnan(changes)]
    trend, pattern = changes.sum() / (season * max(len(changes), 1)), np.zeros(season, x.dtype)
    if season > 1:
        table = np.concatenate([x - trend * np.arange(len(x)), np.full(-len(x) % season, np.nan)])
        known = (~np.isnan(table)).reshape(-1, season)
        table = np.where(known, table.reshape(-1, season), 0)
        rows, columns = np.maximum(known.sum(1), 1), np.maximum(known.sum(0), 1)
        by_row, by_column = table.sum(1), table.sum(0)
        for _ in range(8):  # Backfitting. Whole seasons with no gaps would need one round.
            pattern = (by_column - ((by_row - known @ pattern) / rows) @ known) / columns
    return trend, pattern


@Kernel
def _smooth(
    x: Array, known: int, steps: Array, state: Array, predicted: Array, squares: Array
) -> None:
    """Every column of `steps` at once, in vector code. The predictions are those of the first."""
    alpha, beta, gamma, phi = steps[0], steps[1], steps[2], steps[3]
    level, trend, season, ahead = state[0], state[1], len(state) - 2, len(predicted) - len(x)
    count, reach = 0, 0.0
    for n in range(known - 1, -1, -1):  # Backcasting finds the first level.
        if x[n] == x[n]:
            count, rest = count + 1, x[n] - state[2 + n % season, 0]
            for k in range(len(level)):
                level[k] += max(alpha[k], 1 / count) * (rest - (n + 1) * trend[k] - level[k])
    for n in range(ahead):
        reach = phi[0] * (1 + reach)
        predicted[n] = level[0] + reach * trend[0] + state[2 + n % season, 0]
    for n in range(len(x)):
        sample, pattern = x[n], state[2 + n % season]
        for k in range(len(level)):
            slope = phi[k] * trend[k]
            error = sample - level[k] - slope - pattern[k] if sample == sample else 0.0
            level[k] += slope + alpha[k] * error
            trend[k] = slope + beta[k] * error
            pattern[k] += gamma[k] * error
            squares[k] += error.real**2 + error.imag**2
        predicted[n + ahead] = level[0] + reach * trend[0] + state[2 + (n + ahead) % season, 0]
