"""The running mean of |e| by which a law may set its width, as it lags behind a falling error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from adaptlab.checks import Array
from adaptlab.theory.error_density import ErrorDensity, Grid

_MEMORY = 32  # Steps, as in `typical_size`.
_LAGS = np.log(2) * np.arange(-1, 5, 0.5)  # Logs of the mean over its settled value.


@dataclass(frozen=True, eq=False)
class Width:
    density: ErrorDensity
    grid: Grid
    values: Array  # The law's corrections on the grid, for a mean of 1.
    levels: Array  # Of the excess MSE.
    means: Array  # Where the mean settles at each.

    def settled(self, level: float) -> float:
        """Beyond the levels, the error is all excess or all noise."""
        inside = min(max(level, self.levels[0]), self.levels[-1])
        mean = math.exp(np.interp(math.log(inside), np.log(self.levels), np.log(self.means)))
        all_noise = level < inside and self.density.powers.all()
        return mean if all_noise else mean * math.sqrt(level / inside)

    def followed(self, mean: float, level: float, steps: int) -> float:
        settled = self.settled(level)
        return settled + (mean - settled) * (1 - 1 / _MEMORY) ** steps

    def factors(self, level: float, mean: float) -> tuple[float, float]:
        """On the law's slope and power, where the mean has not settled."""
        place = np.log([mean]) - np.log(self.settled(level)), np.log([level])
        slope, power = (math.exp(spline(*place).item()) for spline in self._log_factors)
        return slope, power

    @cached_property
    def _log_factors(self) -> "list[scipy.interpolate.RectBivariateSpline]":
        moments = [
            self.density.moments(self.grid, self.values, self.levels, self.means * math.exp(lag))
            for lag in _LAGS
        ]
        logs = np.log(np.mean(moments, axis=-1).clip(1e-200))
        logs -= logs[np.searchsorted(_LAGS, 0)].copy()
        return [
            scipy.interpolate.RectBivariateSpline(
                _LAGS, np.log(self.levels), logs[:, k], kx=1, ky=1
            )
            for k in (0, 1)
        ]
