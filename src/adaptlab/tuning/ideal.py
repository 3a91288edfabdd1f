"""The ideal filter of a comparison, LMS/Newton, from theory. Its step costs the taps squared."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from adaptlab import theory
from adaptlab.filters import LMSNewton
from adaptlab.results import Estimate, LearningCurve
from adaptlab.scenarios import Generated, Independent, Scenario
from adaptlab.simulation.speed import rounded
from adaptlab.tuning.learning import NO_LEARNING, Learning

METHOD = "from theory, as if the regressors were independent and Gaussian"
_LONGEST_SIMULATED = 32, 64  # Weights: with white noise and input of a steady level; otherwise.


def is_from_theory(scenario: Scenario, taps: int) -> bool:
    """Whether simulating it would dominate. That is borne longer where theory is far off."""
    if isinstance(scenario, Generated):
        return False
    recipe = scenario.input.recipe()
    is_usual = recipe.is_linear and not recipe.impulses[0] and scenario.has_white_noise
    return taps * scenario.channels > _LONGEST_SIMULATED[not is_usual]


class Ideal:
    """Whitened, all its modes are alike, so its excess error is one exponential."""

    def __init__(self, scenario: Scenario, taps: int, target: float) -> None:
        covariance, floor = scenario.covariance(taps), scenario.minimum_mse(taps)
        gaussian = "complex" if scenario.is_complex else "gaussian"
        self._model = Scenario(Independent(covariance, gaussian), scenario.wiener(taps), floor)
        newton = LMSNewton(len(covariance))
        # With g = step · λ_ave, the misadjustment is g N / (2 − g (N + 2)), or N + 1 if complex.
        gain = 2 * target / (newton.taps + target * (newton.taps + 2 - scenario.is_complex))
        step = rounded(gain / covariance.diagonal().real.mean())
        self._newton, self.filter = newton.replace(step=step), LMSNewton(taps, step)
        self.misadjustment = Estimate(target, 0.0, METHOD)
        self.floor = Estimate(floor, 0.0, "the Wiener filter's", exact=True)

    @cached_property
    def learning(self) -> Learning:
        steady = self.misadjustment.value * self.floor.value
        height = self._model.desired_power - self.floor.value
        if not steady < height:
            return NO_LEARNING
        rate = float(theory.modes(self._newton, self._model).rates[0])
        time = (1 - steady / height) / -math.expm1(rate)
        settling = max(np.ceil(math.log(steady / (height - steady)) / rate), 0.0)
        return Learning(Estimate(time, 0.0, METHOD), Estimate(float(settling), 0.0, METHOD))

    def curve(self, steps: int) -> LearningCurve:
        curve = theory.learning_curve(self._newton, self._model, steps)
        return replace(
            curve, label=str(self.filter), exact=False, verdict=f"Approximate: {METHOD}."
        )
