"""LMS with one tap, where the mean and every limit have a closed form for any distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special
from theory.oracles import gauss_rule

import adaptlab as al
from adaptlab.filters import constellation

LAWS = ["gaussian", "complex", "uniform", "laplace", "binary", "pam4", "qpsk", "qam16"]


def energies(signal, fine=False):
    """Values of |x|² and their probabilities: exact for moments, or `fine` for logarithms."""
    if isinstance(signal, al.Impulsive):
        values, chances = energies(al.White(), fine)
        shares = np.outer([1 - signal.probability, signal.probability], chances)
        return np.outer([signal.background, signal.impulse], values).ravel(), shares.ravel()
    name, u = signal.distribution, (np.arange(200_000) + 0.5) / 200_000
    quantiles = {
        "gaussian": lambda: special.ndtri(0.5 + u / 2) ** 2,
        "complex": lambda: -np.log(u),
        "uniform": lambda: 3 * u**2,
        "laplace": lambda: np.log(u) ** 2 / 2,
    }
    if fine:
        values = quantiles.get(name, lambda: abs(constellation(name)) ** 2)()
        return signal.power * values, np.full(len(values), 1 / len(values))
    points, chances = gauss_rule(name, 5)
    return signal.power * abs(points) ** 2, chances


@dataclass
class Case:
    step: float
    scenario: al.Scenario

    @classmethod
    def random(cls, rng):
        """Half have impulsive input, and a quarter impulsive noise."""

        def impulsive():
            impulse, chance = 10 ** rng.uniform(0.5, 5), 10 ** rng.uniform(-7, -0.5)
            return al.Impulsive(1.0, chance, impulse)

        power = 10 ** rng.uniform(-1, 1)
        signal = impulsive() if rng.random() < 0.5 else al.White(power, str(rng.choice(LAWS)))
        if isinstance(signal, al.White) and rng.random() < 0.3:
            signal = al.Independent([power], signal.distribution)
        noise = rng.choice([0.0, 1e-4, 1e-2])
        if rng.random() < 0.25:
            loud = impulsive()
            noise = al.Impulsive(1e-3, loud.probability, 10 * loud.impulse)
        scenario = al.Scenario(signal, [1.0], noise)
        limit = cls(1.0, scenario).limit(1)
        return cls(limit * rng.choice([rng.uniform(0.05, 1), rng.uniform(1, 3), 10.0]), scenario)

    def mse_db(self, steps):
        values, chances = energies(self.scenario.input)
        power, noise = chances @ values, self.scenario.noise_power
        with np.errstate(divide="ignore"):
            factor = np.log(chances @ (1 - self.step * values) ** 2)
            kick, logs = np.log(self.step**2 * power * noise), [0.0]
            for _ in range(steps - 1):
                logs.append(np.logaddexp(factor + logs[-1], kick))
            return 10 / np.log(10) * np.logaddexp(np.log(power) + np.array(logs), np.log(noise))

    def limit(self, moment):
        """The first step at which that moment of the squared weight error grows."""
        values, chances = energies(self.scenario.input, fine=not moment)

        def rate(step):
            logs = 2 * np.log(abs(1 - step * values) + 1e-300)
            return chances @ (np.expm1(moment * logs) if moment else logs)

        step = 1 / values.max()
        while rate(step := 1.1 * step) < 0:
            pass
        return optimize.brentq(rate, step / 1.1, step, xtol=1e-300, rtol=1e-9)

    def misled(self, steps, runs, seed):
        """How many steps are trusted, and how many of those are over 3 dB off."""
        filter = al.LMS(1, self.step)
        curve = al.learning_curve(filter, self.scenario, steps, runs, exact=False, rng=seed)
        with np.errstate(invalid="ignore"):
            off = abs(curve.mse_db - self.mse_db(steps)) > 3
        return curve.trusted.sum(), (curve.trusted & off).sum()

    def limits(self, seed):
        """Each sampled limit, beside the true one."""
        found = al.step_limits(al.LMS(1), self.scenario, exact=False, rng=seed)
        values, chances = energies(self.scenario.input)
        sampled = found.almost_sure, found.mean_square, found.averaging, found.mean
        true = *(self.limit(moment) for moment in range(3)), 2 / (chances @ values)
        return list(zip(sampled, true, strict=True))
