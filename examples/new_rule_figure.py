"""A paper's figure for a new rule: learning curves beside two rivals, and its steady state."""

import matplotlib.pyplot as plt
import numpy as np

import adaptlab as al
from adaptlab.rules import add_conjugate, dot, energy


class ClippedNLMS(al.Filter):
    """NLMS whose error is softly limited, so that an impulse can't throw the weights far."""

    step: float = 0.5
    limit: float = 0.2

    normalized = True

    def update(self, state, x, desired):
        error = desired - dot(state.weights, x)
        limited = error / (1 + abs(error) / self.limit)
        add_conjugate(state.weights, self.step * limited / (1e-3 + energy(x)), x)
        return error


clicks = al.Impulsive(background=1e-3, probability=0.01, impulse=10)
scenario = al.Scenario(al.AR([0.5]), plant=np.hanning(18)[1:-1] / 2.5, noise=clicks)
filters = [al.NLMS(16, 0.5), al.SignError(16, 0.002), ClippedNLMS(16, 0.5)]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
al.learning_curves(filters, scenario, steps=1500, runs=2000, rng=0).plot(
    left, metric="misalignment"
)
al.sweep(ClippedNLMS(16), scenario, step=[0.1, 0.2, 0.5, 1.0], rng=0).plot(right)
figure.savefig("new-rule.png", dpi=150)
