"""Independence theory for any law w ← (1 − step · leak) w + correction(x, e) · conj(x).

The a priori excess error is taken to be Gaussian, as by Al-Naffouri and Sayed. The correction
then acts through its slope and its power, which depend on the excess MSE ξ alone.
They give each mode its mean gain and its noise gain, which are tabulated here for `LawRecursion`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import LMS
from adaptlab.scenarios import Distribution, Scenario
from adaptlab.theory.coordinates import Coordinates
from adaptlab.theory.correlation import persistence, renewal_rate
from adaptlab.theory.error_density import ErrorDensity, Grid
from adaptlab.theory.independent import Modal
from adaptlab.theory.law import Law, is_signed
from adaptlab.theory.law_recursion import SPACING, LawRecursion, Table
from adaptlab.theory.regressors import Regressors
from adaptlab.theory.width import Width

_PROBED_ERRORS = 96
# For real and for complex errors: how many regressors and errors a correction is called on.
_SEPARABLE = {1: (1, 2048), 2: (1, 128**2)}
_INSEPARABLE = {1: (96, 256), 2: (24, 40**2)}


@dataclass(frozen=True, eq=False)
class AnyLaw:
    """The theory of one law in one scenario, at the law's own step or any other."""

    law: Law
    coordinates: Coordinates
    regressors: Regressors
    density: ErrorDensity
    levels: Array
    renewal: float  # As in `persistence`.

    @classmethod
    def of(
        cls, f: LMS, scenario: Scenario, coordinates: Coordinates, entries: Distribution, top: float
    ) -> Self:
        """`f` is prepared, and `top` is an excess MSE that must be covered."""
        parts = 2 if scenario.is_complex or f.is_complex else 1
        density = ErrorDensity.of(scenario, scenario.minimum_mse(f.taps), parts)
        top = 100 * (max(top, scenario.desired_power, density.powers.max()) or 1.0)
        quietest = density.powers.min()  # Far below the noise, the level makes no difference.
        lowest = max(1e-5 * quietest, 1e-30 * top) if quietest else 1e-14 * top
        levels = np.exp(np.arange(math.log(lowest), math.log(top), SPACING))
        regressors = Regressors.of(coordinates, entries, is_signed(f), _tonal(scenario, f.taps))
        turns = np.arange(_PROBED_ERRORS)
        errors = np.geomspace(math.sqrt(lowest), 10 * math.sqrt(top), _PROBED_ERRORS)
        errors = errors * ((-1.0) ** turns if parts == 1 else np.exp(2.4j * turns))
        values = regressors.values.astype(errors.dtype)
        values.flags.writeable = False
        renewal = renewal_rate(scenario, f.taps)
        return cls(Law(f, values, errors), coordinates, regressors, density, levels, renewal)

    @property
    def is_modal(self) -> bool:
        """Whether its errors die away as a sum of exponentials, as those of LMS do."""
        return not self.law.filter.leak and self.law.is_linear and self.law.is_proportional

    def modal(self) -> Modal:
        gains = self._gains(self.law.errors[:1]) / self.law.errors[0] / self.law.filter.step
        sample, gains = self.regressors, gains.real
        mean_gain = sample.mean(gains, sample.mean_gains)
        noise_gain = sample.mean(gains**2, sample.update_powers)
        if mean_gain.min() <= 0:
            self.law.refuse("its gain is not positive")
        own, overlap = sample.overlaps(gains**2)
        held = persistence(sample, gains, self.renewal)
        return Modal(
            replace(self.coordinates, gains=mean_gain),
            own,
            noise_gain / mean_gain**2,
            overlap,
            held,
        )

    def _gains(self, error: Array) -> Array:
        return self.law.corrections(self.law.regressors, error)[:, 0]

    @cached_property
    def _form(self) -> tuple[Array, Grid, Array, Array]:
        """Regressor m's correction is Σ weights[g, m] f_g(e), with each f_g known on a grid.

        This gives the weights, the grid, those values, and their unit at each level.
        """
        law, density, levels = self.law, self.density, self.levels
        groups, size = (_SEPARABLE if law.pivot else _INSEPARABLE)[density.parts]
        if law.pivot:
            chosen, error = law.pivot
            weights = (self._gains(error) / law.corrections(chosen, error)).real
        else:  # Regressors of like energy are all given the correction of the middle one.
            count = len(law.regressors)
            chosen = law.regressors[(np.arange(1, 2 * groups, 2) * count) // (2 * groups)]
            weights = np.eye(groups)[:, np.arange(count) * groups // count]
        finest = math.sqrt(max(levels[0], density.powers.min() / 16))
        largest, units = 10 * math.sqrt(levels[-1]), np.ones(len(levels))
        if law.follows_spread:
            coarse = Grid.spanning(
                finest, largest, 48**2 if density.parts == 2 else 512, density.parts
            )
            units = density.typical_sizes(coarse, levels)
            finest, largest = 0.25, 10 * np.max(np.sqrt(levels + density.powers.max()) / units)
        grid = Grid.spanning(finest, largest, size, density.parts)
        return weights, grid, law.corrections(chosen, grid.errors), units

    @cached_property
    def _width(self) -> Width | None:
        if not self.law.follows_spread:
            return None
        _, grid, values, units = self._form
        return Width(self.density, grid, values, self.levels[::4], units[::4])

    @cached_property
    def _table(self) -> Table:
        (weights, grid, values, units), sample, levels = self._form, self.regressors, self.levels
        slopes, powers = self.density.moments(grid, values, levels, units)
        totals = np.maximum(powers.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        own, overlap = sample.overlaps(np.mean(powers / totals, axis=0) @ weights**2)
        mean_gain = slopes @ sample.mean(weights, sample.mean_gains)
        noise_gain = (powers @ sample.mean(weights**2, sample.update_powers)).T
        logs = np.log(levels)
        # Each mode's noise gain is that at the excess error which its updates meet.
        met, noise = np.outer(levels, overlap.clip(1e-6)), self.density.power
        noise_gain = np.transpose(
            [np.interp(at, logs, row) for at, row in zip(np.log(met).T, noise_gain, strict=True)]
        )
        growth = noise_gain + (noise + met) * np.gradient(noise_gain, SPACING, axis=0) / met
        rows = np.stack([mean_gain, (own - overlap) * growth, noise_gain], 1)
        held = persistence(sample, slopes[0] @ weights, self.renewal)
        return Table(levels, rows, overlap, noise, held)

    def reread(self, step: float | None) -> Self:
        return (
            replace(self, law=self.law.at(step)) if step and step != self.law.filter.step else self
        )

    def overshoot(self, times: float) -> float:
        """The chance that a linear law's update removes more than so many times its error."""
        gains = (self._gains(self.law.errors[:1]) / self.law.errors[0]).real
        return float(np.mean(gains * self.regressors.mean_gains.sum(axis=1) > times))

    def runaway(self, excess: float) -> float:
        """The chance of an error so large that its update makes it larger, as any larger would."""
        if self.law.follows_spread:  # Its width grows with the error.
            return 0.0
        (weights, grid, values, _), sample = self._form, self.regressors
        order = np.argsort(abs(grid.errors))
        sizes, energies = abs(grid.errors[order]), sample.mean_gains.sum(axis=1)
        chances = np.zeros(len(energies))
        for gains, corrections in zip(weights, values, strict=True):
            least = np.minimum.accumulate((abs(corrections[order]) / sizes)[::-1])[::-1]
            if least[-1] > 2 * least[len(least) // 2]:  # It grows faster than the error.
                overshoots = np.searchsorted(least, 2 / (gains * energies).clip(1e-300))
                limits = np.append(sizes, np.inf)[overshoots]
                chances += self.density.beyond(limits, 1e-300 + excess * energies / energies.mean())
        return float(chances.mean())

    def at(self, step: float | None) -> LawRecursion:
        """A law that is not in proportion to its step must be read again."""
        own, leak = self.law.filter.step, (step or 0.0) * self.law.filter.leak
        if step is None or own is None or step == own:
            return LawRecursion(self.coordinates, self._table, self._width, 1.0, leak)
        if self.law.is_proportional:
            return LawRecursion(self.coordinates, self._table, self._width, step / own, leak)
        return self.reread(step).at(step)


def _tonal(scenario: Scenario, taps: int) -> int:
    """How many modes hold tones of constant energy. A real tone must turn within the filter."""
    frequencies = scenario.input.recipe().frequencies
    if scenario.input.is_complex:
        return len(frequencies)
    return 2 * int(np.sum(taps * abs(np.sin(2 * np.pi * frequencies)) > 2))
